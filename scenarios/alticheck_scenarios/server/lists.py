"""Identity, and the lists of projects and files."""

import re
from contextlib import suppress
from itertools import islice

from alticheck.checking import Blocked, People, Project, Scratch, Session, Untested, checks, checks_together
from alticheck.dialect import Node, kinds
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.outcomes import Crashed, Violation
from alticheck.resources.existing import any_project
from alticheck.resources.files import FILES, LIST_MANIFEST
from alticheck.resources.identity import ids_in, named_organization
from alticheck.resources.projects import (
    NEXT_CURSOR,
    PROJECTS,
    id_of,
    is_listed,
    listed_projects,
    project_pages,
    unshown_update,
)
from alticheck.resources.session import Connection
from alticheck.topics.replies import values_named
from alticheck.topics.witnesses import CLAUSE_OF, follow_a_file
from alticheck_contract.codes import NDA_PROTECTED
from alticheck_contract.limits import FILE_PAGE_ITEMS, PROJECT_PAGE_ITEMS

_PAGES_TO_READ = 20
_PROJECTS_TO_OPEN = 70
_LISTING_SECONDS = 10
_LEAVING = re.compile(r"delet|archiv|remov", re.IGNORECASE)


@checks("access.identity", tool="cloud.identity", depth="smoke")
def test_identity_names_account_and_organization(session: Session) -> None:
    first, second = (session.owner.call("cloud.identity") for _ in range(2))

    assert first.ok
    assert len(ids_in(first) & ids_in(second)) >= 2, "an account id and an organization id, the same on each call"


@checks("access.identity", tool="cloud.identity")
def test_identity_names_the_organization_of_a_new_project(session: Session, project: Project) -> None:
    organization = named_organization(project.details()) if session.guard.owns(project.id) else None
    if organization is None:
        raise Untested("no new project shows its organization's id")

    identity = session.owner.call("cloud.identity")

    assert identity.ok
    assert identity.holds(organization), "the organization in which the connection creates projects"
    assert named_organization(identity) in (None, organization), "the organization's id under its own name"


@checks("access.identity", tool="cloud.identity")
def test_identity_is_not_taken_from_arguments(session: Session) -> None:
    session.owner.call("cloud.identity").require()

    for name in ("accountId", "userId", "organizationId"):
        claimed = session.guard.unused_id()
        reply = session.owner.call("cloud.identity", {name: claimed})
        assert reply.refused or not reply.require().holds(claimed), "the connection's own ids"


@checks("access.identity", tool="cloud.identity")
def test_identity_follows_the_connection(session: Session, people: People) -> None:
    mine = session.owner.call("cloud.identity")

    theirs = people.outsider().call("cloud.identity")

    assert theirs.ok
    own = {each for each in leaves(theirs.data) if each and not mine.holds(each)}
    assert len(own) >= 2, "another account and organization for a user of another organization"
    if people.can_make and "outsider" not in session.plan.settings.identities:
        assert theirs.holds(people.founder().user_id), "the user's own id"
        assert theirs.holds(people.founder().organization_id), "the user's own organization"


@checks("access.identity", tool="cloud.identity")
def test_colleagues_have_an_account_each(session: Session, people: People) -> None:
    mine = session.owner.call("cloud.identity")
    colleague = people.colleague("editor")

    first, second = (colleague.connection.call("cloud.identity") for _ in range(2))

    assert first.ok
    assert any(colleague.user_id in str(each) for each in leaves(first.data)), "the user's own id"
    assert any(second.holds(each) and not mine.holds(each) for each in leaves(first.data)), "another account"


@checks("list.projects-page", "list.cursor", tool="workspaces.list", depth="smoke")
def test_projects_come_in_pages(session: Session) -> None:
    assert session.owner.call("workspaces.list").ok

    listed = 0
    for page in islice(project_pages(session.owner), _PAGES_TO_READ):
        listed += len(page.items(PROJECTS))
        assert len(page.items(PROJECTS)) <= PROJECT_PAGE_ITEMS
        assert page[NEXT_CURSOR] is None or kinds.scalar(page[NEXT_CURSOR]), "`nextCursor` to be a cursor or null"
    if listed <= PROJECT_PAGE_ITEMS:  # too few to overfill a page
        session.credit_only("workspaces.list", "list.cursor")


@checks("list.projects-page", "list.cursor", tool="workspaces.list", alone=True)
def test_more_than_a_page_of_projects_is_listed_whole(session: Session, scratch: Scratch) -> None:
    before = _listed_ids(session, leaving_out="alticheck-")
    # Under a limit, shared projects give way to new ones.
    made = scratch.standing_ids() if session.plan.max_projects is None else []
    enough = PROJECT_PAGE_ITEMS + 2 - len(set(before))
    try:
        if len(made) < enough:
            made.append(scratch.bare().id)
            scratch.are_free()
        made += [scratch.bare().id for _ in range(enough - len(made))]
    except Crashed:
        raise
    except Blocked as refusal:
        raise Untested("the account cannot have more than a page of projects", remedy="raise its quota") from refusal
    if not _puts_a_page_edge_among_known_projects(session, scratch, made):
        session.advise("No page ended among projects that the run knows, so a cursor that skips one would not show.")

    def faults() -> list[str]:
        listed = _listed_ids(session)
        lost = [each for each in before if each not in listed and Project(session.owner, each).details().succeeded]
        repeated = [each for each in set(listed) if listed.count(each) > 1]
        return [each for each in made if each not in listed] + lost + repeated

    # Someone else's change between two pages can shift them, so only a fault that lasts counts.
    assert session.pace.poll(lambda: not faults(), "a settled project list", _LISTING_SECONDS), (
        "every project exactly once"
    )
    assert max(len(page.items(PROJECTS)) for page in project_pages(session.owner)) <= PROJECT_PAGE_ITEMS


@checks("list.projects-page", tool="workspaces.list")
def test_every_listed_project_is_accessible(session: Session) -> None:
    any_project(session).details().require()

    _assert_listed_projects_open(session.owner)


def _assert_listed_projects_open(connection: Connection) -> None:
    """Scratch projects come and go, so they are left out."""
    others = (each for each in listed_projects(connection) if not each.mentions("alticheck-"))
    for entry in islice(others, _PROJECTS_TO_OPEN):
        project = Project(connection, id_of(entry, connection))
        details = project.details()
        if not details.refused:
            details.require()
        elif not (_is_leaving(entry) or details.has_code(NDA_PROTECTED)):
            assert not is_listed(connection, project.id), "only projects that workspaces.get gives"


def _is_leaving(entry: Node) -> bool:
    shown = ((path, value) for path, value in walk(entry.data) if value and not isinstance(value, dict | list))
    states = ((path, value) for path, value in shown if not is_named(path, ("*name", "*title", "slug", "description")))
    return any(_LEAVING.search(f"{path} {value}") and not is_named(path, ("can*",)) for path, value in states)


@checks("list.projects-page", "access.project", tool="workspaces.list")
def test_outsider_does_not_see_the_project(session: Session, people: People) -> None:
    outsider, project = people.outsider(), any_project(session)
    assert session.pace.poll(lambda: is_listed(session.owner, project.id), "a listed project", _LISTING_SECONDS), (
        "the caller's project"
    )

    assert not is_listed(outsider, project.id), "no project of another organization"


@checks("list.projects-page", tool="workspaces.list")
def test_colleague_sees_only_projects_that_open_for_them(scratch: Scratch, people: People) -> None:
    colleague = (people.stranger() if people.can_make else people.colleague("editor")).connection
    project = scratch.shared() if people.can_make else scratch.bare()  # one of which they are no member

    details = colleague.call("workspaces.get", {"projectId": project.id})

    if details.refused:
        assert not is_listed(colleague, project.id), "no project that the caller cannot open"
    else:
        details.require()
    _assert_listed_projects_open(colleague)


@checks("access.project", tool="workspaces.get", depth="smoke")
def test_details_are_those_of_the_project(session: Session) -> None:
    project = any_project(session)

    details = project.details()

    assert details.ok
    assert details.holds(project.id), "the project's id"
    assert project.states(), "the state of the workspace"


@checks("access.project", tool="workspaces.get")
def test_details_follow_an_update(session: Session, project: Project) -> None:
    names = values_named(project.details().data, "*name", "*title", "label")
    if not any(session.plan.marker in str(each) for each in names):
        raise Untested("the details show no name that the run gave")
    name = session.unique()

    project.do("projects.update", {"name": name})

    if not project.details().holds(name):
        raise unshown_update(project, name)


@checks("list.files-page", "list.cursor", tool="workspace.files.list", depth="smoke")
def test_files_come_in_pages_with_the_manifest(session: Session) -> None:
    project = any_project(session)
    assert project.call("workspace.files.list").ok

    for page in islice(project.file_pages(), _PAGES_TO_READ):
        assert len(page.items(FILES)) <= FILE_PAGE_ITEMS
        assert kinds.sha256(page[LIST_MANIFEST]), "a full SHA-256 as `manifestVersion`"
        assert page[NEXT_CURSOR] is None or kinds.scalar(page[NEXT_CURSOR]), "`nextCursor` to be a cursor or null"


@checks_together({tool: [clause] for tool, clause in CLAUSE_OF.items()}, basic=True)
def test_list_and_read_follow_each_change(project: Project) -> None:
    try:
        follow_a_file(project)
    except Violation as violation:
        project.session.record.outcomes[violation.tool.name] = violation


@checks("list.files-page", "list.cursor", tool="workspace.files.list")
def test_more_than_a_page_of_files_is_listed_whole(fresh_project: Project) -> None:
    project = fresh_project
    present = project.paths()
    # These sort differently by bytes, by locale and by number, which a cursor has to survive.
    shapes = ["a{}.txt", "B{}.txt", "rtl/{}.sv", "rtl-{}.sv", "_{}.txt", "Z/{}/z.v", "rtl.{}"]
    names = [shapes[each % len(shapes)].format(each) for each in range(FILE_PAGE_ITEMS + 2 - len(present))]

    for batch in (names[:-2], names[-2:-1], names[-1:]):  # a full page, one past it, and two
        project.write_all(dict.fromkeys(batch, "x"))
        present += batch
        pages = list(project.file_pages())

        assert max(len(page.items(FILES)) for page in pages) <= FILE_PAGE_ITEMS
        assert sorted(path for page in pages for path in project.paths_on(page)) == sorted(present)
        assert len({page[LIST_MANIFEST] for page in pages}) == 1, "the same `manifestVersion` on every page"


@checks("list.files-page", tool="workspace.files.list")
def test_file_list_holds_only_this_project(project: Project, fresh_project: Project) -> None:
    theirs = project.write(project.new_path(), "elsewhere")
    ours = fresh_project.write(fresh_project.new_path("deep/er/and/deeper.txt"), "here")

    manifest, paths = fresh_project.snapshot()

    assert ours.path in paths
    assert theirs.path not in paths
    assert manifest == ours.manifest


def _puts_a_page_edge_among_known_projects(session: Session, scratch: Scratch, made: list[str]) -> bool:
    """Try to make a page end among projects that the run made or has already listed, where a skipped one would show.

    If new projects are listed last, that takes enough of them to start another page. They are made only if free.
    """
    with suppress(Untested, Blocked):
        earlier = scratch.standing_ids()
        for _ in range(PROJECT_PAGE_ITEMS + 3):
            pages = list(project_pages(session.owner))
            if any(page.holds(each) for page in pages[:-1] for each in made if each not in earlier):
                return True
            if not set(made) <= set(earlier) and not (session.plan.max_projects is None and scratch.are_free()):
                break
            made.append(scratch.bare().id)
    return False


def _listed_ids(session: Session, leaving_out: str | None = None) -> list[str]:
    entries = listed_projects(session.owner)
    return [id_of(each, session.owner) for each in entries if leaving_out is None or not each.mentions(leaving_out)]
