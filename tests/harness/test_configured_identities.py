"""What other users' tokens and a fixture repository show on a server that has no control API."""

import pytest

from alticheck_simulator.defects import defect
from alticheck_simulator.git.hosting import Hosting

EVERYONE = ("admin", "editor", "viewer", "outsider")
IAM = "member-pages/iam-needs-an-owner-or-administrator"


def check(server, *checks, identities=EVERYONE, caller="owner", repository=False, allow="all"):
    lines = [f'[identities.{name}]\ntoken_env = "{name.upper()}"' for name in identities]
    if repository:
        world = server.cloud.world
        account = world.state(Hosting).accounts[world.named_user("owner").id, "github"]
        installation, remotes = next(iter(account.installations.items()))
        lines += [
            f'[fixtures.repository]\nprovider = "github"\nid = "{remotes[0].id}"\ninstallation_id = "{installation}"'
        ]
    (server.folder / "alticheck.toml").write_text("\n".join(lines))
    tokens = {name.upper(): server.cloud.tokens[name] for name in identities}
    selection = [word for each in checks for word in ("--check", each)]
    return server.run("check", "--allow", allow, *selection, ALTICHECK_TOKEN=server.cloud.tokens[caller], **tokens)


CASES = [
    ("members/iam-open-to-members", IAM, ["editor"]),
    ("members/iam-closed-to-administrators", IAM, ["admin"]),
    ("members/iam-refused-to-everyone", IAM, ["admin"]),
    ("members/iam-of-the-first-organization", "member-pages/outsider-gets-no-iam-of-this-organization", ["outsider"]),
    ("members/iam-lists-no-ordinary-member", "member-pages/iam-lists-the-known-users", ["viewer"]),
    ("members/everyone-sees-the-owners-devices", "member-pages/devices-are-the-callers-own", ["editor"]),
    ("members/everyone-sees-candidates", "members/only-owners-see-candidates", ["editor"]),
    ("diagnostics/viewer-may-append", "diagnostics/editor-appends-and-viewer-does-not", ["editor"]),
    ("diagnostics/editor-may-delete", "diagnostics-removal/only-an-owner-deletes", ["viewer"]),
    ("providers/anyones-installation-listed", "providers/another-users-installation-lists-nothing", ["outsider"]),
    ("providers/repositories-always-empty", "providers/known-repository-is-listed", []),
    ("providers/listing-fetches", "providers/listing-transfers-no-file[git.repositories.list]", []),
    ("transfer/push-sends-nothing", "transfer/pushed-commit-is-fetched-by-another-project", []),
    ("transfer/invalid-branch-accepted", "transfer/flawed-values-are-refused", []),
    ("transfer/push-forced-and-refused", "transfer/push-from-an-unrelated-project-replaces-nothing", []),
    (
        "transfer/another-members-connection-used",
        "transfer/member-does-not-transfer-on-anothers-authorization",
        ["editor"],
    ),
]


@pytest.mark.parametrize(("name", "check_id", "identities"), CASES, ids=[each[0] for each in CASES])
def test_defect_is_caught_without_the_control_api(serve, name, check_id, identities):
    planted = defect(name)

    ran = check(serve(modifiers=[planted]), check_id, identities=identities, repository=True)

    assert ran.code == 1
    assert ran.tools("fail") == {planted.tool}
    assert ran.failed_clauses & set(planted.clauses)


def test_correct_server_passes_those_checks(serve):
    checks = {each[1] for each in CASES} - {"providers/listing-transfers-no-file[git.repositories.list]"}

    ran = check(serve(), *checks, repository=True)

    assert ran.code == 0
    assert set(ran.verdicts.values()) == {"pass"}


def test_owner_who_gets_iam_does_not_test_who_is_refused(serve):
    ran = serve().run("check", "--allow", "none", "--tool", "altifigence.organization.iam.get")

    assert ran.tools("pass") == {"organization.iam.get"}
    assert not any("org.iam-authority" in each["clauses"] for each in ran.checks("pass"))


def test_administrator_reads_iam_for_a_caller_who_is_an_ordinary_member(serve):
    smoke = "member-pages/list-has-at-most-thirty-entries-by-default[organization.iam.get]"

    ran = check(serve(), smoke, identities=["admin"], caller="editor", allow="none")

    assert ran.verdicts[smoke] == "pass"


def test_administrator_named_as_the_editor_fails_no_tool(serve):
    server = serve()
    server.cloud.world.named_user("editor").role = "admin"

    ran = check(server, IAM, identities=["editor"], allow="none")

    assert ran.verdicts[IAM] == "blocked"


def test_provider_that_is_refused_though_the_settings_name_a_repository_fails(serve):
    server = serve()
    world = server.cloud.world
    world.state(Hosting).accounts[world.named_user("owner").id, "github"].connected = False

    ran = check(server, "providers/own-lists-come-in-pages", identities=[], repository=True, allow="none")

    assert "git.installations.list" in ran.tools("fail")
    assert ran.checks("untested") == []


def test_providers_are_listed_by_another_user_where_the_caller_has_none(serve):
    server = serve(modifiers=[defect("providers/repositories-page-of-31")])
    server.cloud.world.tokens["admin"], caller = server.cloud.tokens["owner"], "editor"

    ran = check(server, "providers/own-lists-come-in-pages", identities=["admin"], caller=caller, allow="none")

    assert ran.tools("fail") == {"git.repositories.list"}
