"""Fetching and pushing."""

from itertools import product

from alticheck.checking import NoFixture, People, Session, checks
from alticheck.topics.git.transfer import Link, linked, new_link, new_remote
from alticheck.topics.members.driver import ordinary_user, set_role
from alticheck.topics.providers.driver import PROVIDERS, provide, repositories, surely_lacks
from alticheck_contract import SCOPES, TOOLS, tool_named
from alticheck_contract.limits import REPOSITORY_PAGES

TRANSFER = "workspace.git.transfer"
OWN_REMOTE = ["providers", "users", "connections"]

_BAD_BRANCH_ENDINGS = (
    "..x",
    " x",
    "~1",
    "^",
    "?",
    "*",
    "[",
    "\\x",
    ".lock",
    "/",
    ".",
    "//x",
    "/.x",
    "@{1}",
    "\n",
    "\x7f",
)


@checks("transfer.values", tool=TRANSFER, depth="smoke")
def test_branch_is_pushed_and_fetched(session: Session) -> None:
    link = new_link(session)
    commit = link.advance()

    assert link.first_push().ok
    assert link.remote.user_id is None or link.tip() == commit, "the remote branch at the pushed commit"
    assert link.send("fetch").ok


@checks("transfer.values", tool=TRANSFER, needs=OWN_REMOTE)
def test_fetch_brings_commits_and_sends_none(session: Session) -> None:
    for provider in PROVIDERS:
        link = new_link(session, new_remote(session, provider))
        link.advance()
        assert link.first_push().ok
        theirs = link.commit_remotely()
        link.advance()

        assert link.send("fetch").ok

        assert link.has_locally(theirs), "the remote's commit in the project"
        assert link.tip() == theirs, "the remote branch to stay"


@checks("transfer.values", tool=TRANSFER)
def test_pushed_commit_is_fetched_by_another_project(session: Session) -> None:
    """A second project shows what the remote has, so this needs no control API."""
    link = linked(session)
    link.push_once()
    pushed, other = link.advance(), link.in_new_project(link.branch)
    assert link.send("push").ok
    unpushed = link.advance()
    assert link.send("fetch").ok

    assert other.send("fetch").ok

    assert other.has_locally(pushed), "the commit that one project pushed in the other, after its fetch"
    assert not other.has_locally(unpushed), "a fetch to send no commit"


@checks("transfer.values", tool=TRANSFER)
def test_flawed_values_are_refused(session: Session) -> None:
    link = linked(session)
    link.push_once()
    link.advance()
    remote, before = link.remote, link.state()
    flaws: list[tuple[str, object]] = [
        ("repositoryId", int(remote.id)),
        ("installationId", None if remote.installation else "1"),
        ("installationId", f"{remote.installation or 1}x"),
        ("installationId", int(remote.installation or 1)),
        *(("repositoryPage", each) for each in (0, REPOSITORY_PAGES + 1, 1.5)),
        *(("operation", each) for each in ("pull", "PUSH", "force-push")),
        ("provider", remote.provider.upper()),
    ]

    for name, value in flaws:
        assert link.send("push", **{name: value}).refused, f"a refusal of this `{name}`"
    for operation, ending in product(("push", "fetch"), _BAD_BRANCH_ENDINGS):
        assert link.send(operation, branch=link.branch + ending).refused, "a refusal of a name that is no valid branch"

    assert link.state() == before, "no change"
    assert link.send("push").ok


@checks("transfer.values", tool=TRANSFER, needs=OWN_REMOTE)
def test_gitlab_takes_no_installation(session: Session) -> None:
    link = new_link(session, new_remote(session, "gitlab"))
    link.branch += "/feature-1.x"
    link.advance()

    assert link.send("push", installationId="1").refused
    assert link.tip() is None
    assert link.first_push().ok


@checks("transfer.values", tool=TRANSFER)
def test_last_repository_page_is_within_bounds(session: Session) -> None:
    link = linked(session)
    link.push_once()

    last = link.send("fetch", repositoryPage=REPOSITORY_PAGES)

    # A server may look for the repository on that page alone.
    assert last.ok or (last.refused and link.send("fetch", repositoryPage=99).refused), "page 9,999 to be like page 99"


@checks("transfer.authorization", tool=TRANSFER, needs=OWN_REMOTE)
def test_transfer_needs_a_current_connection(session: Session) -> None:
    for provider in PROVIDERS:
        link = new_link(session, new_remote(session, provider))
        link.push_once()
        pushed = link.tip()
        link.advance()
        assert link.remote.user_id
        provide(session, link.remote.user_id, provider, connected=False)

        for operation in ("push", "fetch"):
            assert link.send(operation).refused, f"a refusal of a {operation} without a connection"
        assert link.tip() == pushed


@checks("transfer.authorization", tool=TRANSFER, needs=OWN_REMOTE)
def test_transfer_needs_authorization_for_the_repository(session: Session) -> None:
    mine, theirs = linked(session), new_link(session, new_remote(session))
    mine.push_once()
    theirs.push_once()
    pushed = theirs.tip()
    theirs.advance()

    for operation in ("push", "fetch"):
        for installation in (mine.remote.installation, theirs.remote.installation):
            aim = {"repositoryId": theirs.remote.id, "installationId": installation, "branch": theirs.branch}
            assert mine.send(operation, **aim).refused, f"a refusal of a {operation} with another user's repository"
    assert mine.send("fetch", installationId=theirs.remote.installation).refused, "a refusal of their installation"

    assert theirs.tip() == pushed


@checks("transfer.authorization", tool=TRANSFER)
def test_member_does_not_transfer_on_anothers_authorization(session: Session) -> None:
    link, colleague = linked(session), ordinary_user(session)
    if not surely_lacks(repositories(colleague.connection, link.remote.installation), link.remote.id):
        raise NoFixture(
            "it needs a colleague who is not authorized for the repository",
            remedy="give [identities.editor] the token of a user without that provider connection",
        )
    link.push_once()
    link.advance()
    project, before = link.local.project, link.state()
    set_role(project, colleague.user_id, "owner")

    replies = [project.seen_by(colleague.connection).call(TRANSFER, link.arguments(each)) for each in ("push", "fetch")]

    set_role(project, colleague.user_id, None)
    assert all(each.refused for each in replies), "a refusal of a push and of a fetch"
    assert link.state() == before, "no change"
    assert link.send("push").ok


@checks("access.scope", "access.four-gates", "access.project", tool=TRANSFER, needs=OWN_REMOTE)
def test_provider_connection_opens_no_other_gate(session: Session, people: People) -> None:
    """The checks across tools use callers with no provider connection, who would be refused for that alone."""
    link, tool = new_link(session, new_remote(session)), tool_named(TRANSFER)
    link.push_once()
    pushed, remote = link.tip(), link.remote
    link.advance()
    assert remote.user_id

    grants = {"scopes": [each for each in SCOPES if each != tool.scope], "tools": sorted(TOOLS.keys() - {tool.name})}
    for name, granted in grants.items():
        limited = people.connect(remote.user_id, f"{remote.connection.name}/limited", **{name: granted})[0]
        assert link.git.project.seen_by(limited).call(tool, link.arguments("push")).refused, f"a refusal for its {name}"
    assert Link(link.local.project, link.remote, link.branch, "viewer").send("push").refused, "a refusal of a viewer"

    assert link.tip() == pushed


@checks("transfer.never-force", tool=TRANSFER, needs=OWN_REMOTE)
def test_push_keeps_commits_that_only_the_remote_has(session: Session) -> None:
    link = new_link(session)
    link.push_once()
    ahead = link.advance()
    assert link.send("push").ok
    assert link.tip() == ahead, "a push that only adds commits to go through"
    theirs = link.commit_remotely()

    for step in (lambda: None, link.advance, lambda: link.send("fetch")):
        step()
        reply = link.send("push")
        assert reply.refused or reply.ok
        assert link.tip() == theirs, "the remote branch to keep its commit"


@checks("transfer.never-force", tool=TRANSFER)
def test_push_from_an_unrelated_project_replaces_nothing(session: Session) -> None:
    first = new_link(session)
    first.push_once()
    second = first.in_new_project()
    second.push_once()  # on a branch of its own, this project may push
    second.branch = first.branch
    unrelated = second.advance()

    reply = second.send("push")

    assert reply.refused or reply.ok
    first.send("fetch").require()
    assert not first.has_locally(unrelated), "the remote branch to keep its commits"
