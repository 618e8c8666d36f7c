import pytest

from alticheck.calls.guard import Guard, OutOfBounds
from alticheck.outcomes import Untested
from alticheck.plan import Plan
from alticheck.settings import FixtureProject, FixtureRepository, Fixtures, Settings
from alticheck_contract import tool_named

MARKER = "alticheck-0000abcd"
PUSH = {"projectId": "own", "repositoryId": "7", "branch": f"{MARKER}/x"}


@pytest.fixture
def guard():
    fixtures = Fixtures(
        project=FixtureProject(id="spare", disposable=True),
        nda_project=FixtureProject(id="kept"),
        repository=FixtureRepository(provider="gitlab", id="7"),
    )
    guard = Guard(Plan(run_id="0000abcd", settings=Settings(fixtures=fixtures)))
    guard.projects.add("own")
    guard.users.add("fixture-user")
    guard.ai_slots.add(("owner", "empty"))
    return guard


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("projects.delete", {"projectId": "OWN"}),
        ("projects.update", {"projectId": ["own"]}),
        ("projects.update", {"projectId": "spare"}),
        ("projects.create", {"name": "a", "slug": MARKER}),
        ("workspace.file.write", {"projectId": "own", "path": f"../{MARKER}.txt"}),
        ("workspace.file.read", {"projectId": "anyone's"}),
        ("workspace.git.transfer", PUSH),
        ("project.members.add", {"projectId": "own", "userId": "fixture-user"}),
        ("ai.credentials.remove", {"provider": "empty"}),
    ],
)
def test_admitted(guard, tool, arguments):
    assert guard.admit(tool_named(tool), arguments, "owner") is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("projects.delete", {"projectId": "other"}),
        ("projects.delete", {}),
        ("projects.delete", {"projectId": None}),
        ("projects.delete", {"projectId": []}),
        ("projects.delete", {"projectId": ["own", "other"]}),
        ("projects.create", {"name": "unmarked"}),
        ("projects.create", {"name": MARKER, "projectId": "other"}),
        ("workspace.file.write", {"projectId": "own", "path": "../other/README.md"}),
        ("workspace.file.rename", {"projectId": "own", "from": "a", "to": "/a"}),
        ("workspace.search.replace", {"projectId": "own", "files": [{"path": "..\\a"}]}),
        ("workspace.git.transfer", PUSH | {"branch": "main"}),
        ("workspace.git.transfer", PUSH | {"branch": f"{MARKER}:main"}),
        ("workspace.git.transfer", PUSH | {"repositoryId": "8"}),
        ("project.members.add", {"projectId": "own", "userId": "real-person"}),
        ("ai.credentials.remove", {"provider": "has-a-key"}),
        ("ai.credentials.remove", {}),
    ],
)
def test_stopped(guard, tool, arguments):
    with pytest.raises(OutOfBounds):
        guard.admit(tool_named(tool), arguments, "owner")


@pytest.mark.parametrize(("tool", "project"), [("projects.update", "kept"), ("projects.delete", "spare")])
def test_fixture_is_changed_only_if_disposable_and_never_deleted(guard, tool, project):
    with pytest.raises(Untested):
        guard.admit(tool_named(tool), {"projectId": project}, "owner")


@pytest.mark.parametrize("scope", [{"scope": "ide"}, {"scope": "PROJECT"}, {"scope": ["project"]}, {}])
def test_scope_that_may_reach_a_real_users_ide_settings_needs_its_permission(scope):
    guard, update = Guard(Plan(allow=["write"])), tool_named("workspace.settings.update")
    guard.projects.add("own")
    guard.made_accounts.add("made")

    guard.admit(update, {"projectId": "own", "scope": "project"}, "owner")
    guard.admit(update, {"projectId": "own", **scope}, "made")
    with pytest.raises(Untested) as withheld:
        guard.admit(update, {"projectId": "own", **scope}, "owner")

    assert withheld.value.permission == "settings"
