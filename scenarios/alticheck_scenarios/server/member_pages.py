"""The lists of members, candidates, users and devices."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from alticheck.checking import OMIT, Blocked, Connection, NoFixture, People, Project, Scratch, Session, Untested, checks
from alticheck.dialect import Node
from alticheck.dialect.fields import walk
from alticheck.dialect.shapes import Shape
from alticheck.resources.existing import any_project, other_projects
from alticheck.resources.identity import account_id
from alticheck.topics.members import driver as lists
from alticheck.topics.members.driver import DEVICE_USER, DEVICES, IAM, Listing
from alticheck_contract import Tool
from alticheck_contract.limits import MEMBER_DEFAULT_ITEMS, MEMBER_PAGE_ITEMS

T = TypeVar("T")
R = TypeVar("R")

LIST = "project.members.list"
PAGED = [LIST, IAM, DEVICES]
OWN_ORGANIZATION = ["users", "connections"]

_PROJECTS_TO_TRY = 12
_SMALL_PAGES = 4
_MOST_PAGES = 100


class _LargeOrganization:
    """An organization with more than a page of members, of candidates, and of its owner's devices."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.owner = session.kept(People).make(None, "owner", devices=MEMBER_PAGE_ITEMS + 1)
        body = {"organizationId": self.owner.organization_id, "devices": 1}
        made = [session.control.request("users", "POST", "/users", body) for _ in range(2 * MEMBER_PAGE_ITEMS + 2)]
        self.users = [str(each["userId"]) for each in made]
        session.guard.users.update(self.users)
        self.members, self.candidates = self.users[::2], self.users[1::2]

    def project(self, scratch: Scratch) -> Project:
        with self._session.acting_as(self.owner.connection, Scratch):
            return scratch.shared(self._admit)

    def _admit(self, project: Project) -> None:
        for user in self.members:
            lists.set_role(project, user, "viewer")


def _own_lists(session: Session, tool: Tool) -> list[Listing]:
    if tool.short == LIST:
        project = any_project(session)
        return [lists.members(project), lists.candidates(project)]
    return [_users(session) if tool.short == IAM else lists.devices(session.owner)]


def _users(session: Session) -> Listing:
    reader = lists.iam_reader(session)
    if reader is not session.owner:
        assert lists.try_iam(reader).ok, "IAM for the identity `admin`"
    return lists.users(reader)


def _ids(listing: Listing, limit: int, most: int = 20) -> list[str]:
    found: list[str] = []
    for page in listing.pages(limit, most):
        assert len(listing.ids(page)) <= (MEMBER_DEFAULT_ITEMS if limit is OMIT else limit)
        found += listing.ids(page)
    return found


def _assert_same_at_any_page_size(listing: Listing) -> int:
    """Whatever the page size, the list is the same. Returns how many entries were seen."""
    largest = listing.page(MEMBER_PAGE_ITEMS)
    assert largest.ok
    if len(listing.ids(largest)) > 1:
        single = listing.page(1)
        assert len(listing.ids(single)) == 1
        listing.locate_cursor(single, listing.ids(largest)[1])
    whole = _ids(listing, MEMBER_PAGE_ITEMS, 3)
    assert len(set(whole)) == len(whole), "every entry on one page only"
    if len(whole) > 1:
        assert _ids(listing, 1, _SMALL_PAGES) == whole[:_SMALL_PAGES]
    if 2 < len(whole) <= MEMBER_PAGE_ITEMS:
        walked = _ids(listing, len(whole) - 1)
        assert walked[: len(whole)] == whole
    default, thirty = (listing.ids(listing.page(each)) for each in (OMIT, MEMBER_DEFAULT_ITEMS))
    assert len(default) <= MEMBER_DEFAULT_ITEMS
    assert len(default) == len(thirty)
    return len(whole)


def _with_retries(judge: Callable[[T], R], subject: T) -> R:
    """Someone else's change can shift a list between two pages, so only a third failure in a row counts."""
    for _ in range(2):
        with suppress(AssertionError):
            return judge(subject)
    return judge(subject)


@checks("member.page", tool=PAGED, depth="smoke")
def test_list_has_at_most_thirty_entries_by_default(session: Session, tool: Tool) -> None:
    own, *others = _own_lists(session, tool)

    page = own.page()

    assert page.ok
    for listing in (own, *others):
        assert len(listing.entries(page)) <= MEMBER_DEFAULT_ITEMS
    assert tool.short == DEVICES or own.entries(page), "at least an owner"
    if all(len(each.entries(page)) < MEMBER_DEFAULT_ITEMS for each in (own, *others)):
        session.credit_only(tool)


@checks("member.page", tool=PAGED)
def test_limit_is_one_to_fifty(session: Session, tool: Tool) -> None:
    """The clause bounds the page. A server may clamp `limit`, unless its own schema has a bound."""
    listing, declared = _own_lists(session, tool)[0], Shape(session.catalogue.declared(tool))["limit"]

    for limit in (1, MEMBER_PAGE_ITEMS):
        assert listing.page(limit).ok
    for flawed in (0, -1, 1.5, MEMBER_PAGE_ITEMS + 1):
        page = listing.page(flawed)
        if not page.refused:
            is_bounded = flawed > MEMBER_PAGE_ITEMS and declared.keyword("maximum") is not None
            assert declared.accepts(flawed) and not is_bounded, f"a refusal of `limit` {flawed}"
            assert page.ok
            assert len(listing.entries(page)) <= MEMBER_PAGE_ITEMS
            session.advise(f"`limit` {flawed} is taken rather than refused.")


@checks("member.page", tool=PAGED)
def test_own_list_is_the_same_at_any_page_size(session: Session, tool: Tool) -> None:
    if tool.short == IAM:
        lists.second_user(session)  # an organization of one has nothing to page
    listing = lists.members(_most_members(session)) if tool.short == LIST else _own_lists(session, tool)[0]

    if _with_retries(_assert_same_at_any_page_size, listing) < 2:
        raise NoFixture("the list is too short to page", remedy="give the controls `users` and `connections`")


@checks("member.page", tool=IAM)
def test_iam_lists_the_known_users(session: Session, people: People) -> None:
    """A list that ends early agrees with itself at any page size."""
    known = {people.me().user_id, lists.ordinary_user(session).user_id}
    known |= {people.colleague(name).user_id for name in lists.named_in_settings(session, "admin", "viewer")}

    def lists_them(listing: Listing) -> None:
        with suppress(Blocked):  # the cursor may have a name that only a trial can locate
            if len(ids := listing.ids(listing.page(2))) > 1:
                listing.locate_cursor(listing.page(1), ids[1])
        pages = list(listing.pages(MEMBER_PAGE_ITEMS, _MOST_PAGES))
        listed = {user for user in known if any(page.holds(user) for page in pages)}
        if listed != known and len(pages) == _MOST_PAGES:
            raise NoFixture("the organization has too many users to read", remedy="use a smaller organization")
        assert listed == known, "the caller and each colleague among the users"

    _with_retries(lists_them, _users(session))


@checks("member.page", tool=PAGED, needs=OWN_ORGANIZATION)
def test_more_than_a_page_is_listed_whole(session: Session, scratch: Scratch, tool: Tool) -> None:
    organization = session.kept(_LargeOrganization)
    owner = organization.owner
    if tool.short == LIST:
        project = organization.project(scratch)
        expected = [
            (lists.members(project), organization.members),
            (lists.candidates(project), organization.candidates),
        ]
    elif tool.short == IAM:
        expected = [(lists.users(owner.connection), [*organization.users, owner.user_id])]
    else:
        expected = [(lists.devices(owner.connection), list(owner.device_ids))]

    for listing, ids in expected:
        _assert_same_at_any_page_size(listing)
        listed = [entry for page in listing.pages() for entry in listing.entries(page)]
        assert [sum(entry.holds(each) for entry in listed) for each in ids if each != owner.user_id] == [
            1 for each in ids if each != owner.user_id
        ], "every entry exactly once"
        over = listing.page(MEMBER_PAGE_ITEMS + 1)
        assert over.refused or len(listing.entries(over)) <= MEMBER_PAGE_ITEMS, "at most 50 entries"
    assert tool.short != IAM or len(listed) == len(organization.users) + 1, "no user of another organization"


def _assert_cursors_independent(project: Project) -> None:
    members, candidates = lists.members(project), lists.candidates(project)
    first = members.page(1)
    assert first.ok
    cursors = {each.argument: first.get(each.cursor) for each in (members, candidates) if each.ids(first)}
    cursors = {name: cursor for name, cursor in cursors.items() if cursor}
    both = project.call(LIST, {"limit": 1, **cursors})

    for moved, other in ((members, candidates), (candidates, members)):
        if moved.argument in cursors:
            page = moved.page(1, cursors[moved.argument])
            assert page.ok
            assert moved.ids(page) != moved.ids(first), f"`{moved.argument}` to move its own list"
            assert other.ids(page) == other.ids(first), f"`{moved.argument}` to leave the other list alone"
            assert moved.ids(both) == moved.ids(page), "both cursors to work in one call"


def _most_members(session: Session) -> Project:
    """Two members show the members' cursor. It takes a second user to make them, or else an existing project."""
    with suppress(Untested):
        return lists.with_two_members(session)
    return _largest_existing(session)


def _largest_existing(session: Session) -> Project:
    sizes = []
    for project in islice(other_projects(session), _PROJECTS_TO_TRY):
        page = lists.members(project).page(MEMBER_PAGE_ITEMS)
        if page.succeeded:
            sizes.append((len(lists.members(project).entries(page)), project))
    return max(sizes, key=lambda each: each[0])[1] if sizes else any_project(session)


@checks("member.two-cursors", "member.page", tool=LIST)
def test_existing_members_and_candidates_page_independently(session: Session) -> None:
    projects = (_largest_existing(session), any_project(session), _most_members(session))

    _with_retries(_assert_same_at_any_page_size, lists.members(projects[0]))
    _with_retries(_assert_same_at_any_page_size, lists.candidates(projects[1]))
    for project in projects:
        _with_retries(_assert_cursors_independent, project)

    listings = [kind(project) for project in projects for kind in (lists.members, lists.candidates)]
    if not any(len(each.ids(each.page())) > 1 for each in listings):
        raise NoFixture(
            "no project has two members or two candidates", remedy="give the controls `users` and `connections`"
        )


@checks("member.two-cursors", tool=LIST, needs=OWN_ORGANIZATION)
def test_members_and_candidates_page_independently(session: Session, scratch: Scratch) -> None:
    organization = session.kept(_LargeOrganization)
    project = organization.project(scratch)
    for listing in (lists.members(project), lists.candidates(project)):
        listing.locate_cursor(listing.page(1), listing.ids(listing.page(2))[-1])

    _assert_cursors_independent(project)

    # With the owner, the members need one page more than the candidates.
    members, candidates = _walk_together(project, len(organization.candidates) // 3)
    for listed, expected in ((members, organization.members), (candidates, organization.candidates)):
        assert [sum(entry.holds(each) for entry in listed) for each in expected] == [1] * len(expected), (
            "every entry exactly once, when both cursors are followed in the same calls"
        )


def _walk_together(project: Project, limit: int) -> list[list[Node]]:
    """The members and the candidates, as a client reads them: a list that has ended keeps its last cursor."""
    going = [lists.members(project), lists.candidates(project)]
    found: dict[str, list[Node]] = {each.argument: [] for each in going}
    cursors: dict[str, object] = {}
    for _ in range(2 * MEMBER_PAGE_ITEMS):
        page = project.call(LIST, {"limit": limit, **cursors})
        assert page.ok
        for listing in going:
            found[listing.argument] += listing.entries(page)
        going = [each for each in going if each.entries(page) and page.get(each.cursor)]
        cursors |= {each.argument: page.get(each.cursor) for each in going}
        if not going:
            break
    return list(found.values())


@checks("org.iam-authority", tool=IAM)
def test_caller_who_gets_iam_is_an_owner_or_administrator(session: Session, people: People) -> None:
    mine = [each for each in _users(session).all() if each.holds(people.me().user_id)]

    words = {word for entry in mine for word in lists.words_in(entry)}

    if "member" in words and not any("owner" in each or "admin" in each for each in words):
        assert session.owner.call(IAM).refused, "a refusal of a member"
    else:
        session.credit_only(IAM)  # that an owner gets IAM does not show who is refused


def _assert_iam_refused(member: Connection, *user_ids: str) -> None:
    refusal = member.call(IAM)
    assert refusal.refused, "a refusal of an ordinary member"
    assert not any(map(refusal.reveals, user_ids)), "no users in a refusal"


@checks("org.iam-authority", tool=IAM)
def test_iam_needs_an_owner_or_administrator(session: Session, people: People) -> None:
    if people.can_make:
        owner = people.make(None, "owner")
        admin, member = (people.make(owner.organization_id, role) for role in ("admin", "member"))
        assert owner.connection.call(IAM).ok
        assert admin.connection.call(IAM).ok
        _assert_iam_refused(member.connection, admin.user_id)
        return
    for connection in lists.named_in_settings(session, "admin").values():
        assert lists.try_iam(connection).ok, "IAM for the identity `admin`"
    lists.ordinary_user(session)
    for name, connection in lists.named_in_settings(session, "editor", "viewer").items():
        if connection.call(IAM).succeeded:
            _require_ordinary(session, name, people.colleague(name).user_id)
        _assert_iam_refused(connection, people.me().user_id)
    assert _users(session).page().ok


def _require_ordinary(session: Session, name: str, user_id: str) -> None:
    """IAM is not blamed for settings that name an administrator as an ordinary user."""
    with suppress(Untested):
        if any(each.get(lists.USER_ID) == user_id and lists.administers(each) for each in _users(session).all()):
            raise Blocked(
                f"IAM lists the identity `{name}` as an owner or administrator",
                remedy=f"give [identities.{name}] the token of an ordinary user",
            )


@checks("org.iam-authority", tool=IAM, verifies=False)
def test_outsider_gets_no_iam_of_this_organization(session: Session, people: People) -> None:
    """They may administer their own, and some users may belong to both."""
    outsider, ours = people.outsider(), _users(session)
    theirs = lists.users(outsider)

    page = theirs.page()

    if not page.refused:
        assert page.ok
        if theirs.ids(page) == ours.ids(ours.page()):
            is_listed = any(each.holds(account_id(outsider)) for each in theirs.all())
            assert is_listed, "the users of the outsider's own organization, or a refusal"


@checks("org.own-devices", tool=DEVICES)
def test_devices_are_of_one_user(session: Session, people: People) -> None:
    devices = lists.devices(session.owner).all()
    with suppress(Blocked, Untested):
        me = people.me().user_id
        for device in devices:
            device.learn(DEVICE_USER, me)

    holders = {each.get(DEVICE_USER) for each in devices} - {None}

    assert len(holders) <= 1
    assert all(session.owner.call("cloud.identity").holds(each) for each in holders), "the caller's own devices"
    if not holders:
        session.credit_only(DEVICES)  # no device says whose it is


@checks("org.own-devices", tool=DEVICES)
def test_devices_are_the_callers_own(session: Session, people: People) -> None:
    if not people.can_make:
        _assert_no_shared_device(session)
        return
    owner = people.make(None, "owner", devices=2)
    everyone = [owner, *(people.make(owner.organization_id, role, devices=2) for role in ("admin", "member"))]

    for person in everyone:
        listed = lists.devices(person.connection).all()
        held = [each for other in everyone for each in other.device_ids if any(entry.holds(each) for entry in listed)]
        assert held == list(person.device_ids)


def _assert_no_shared_device(session: Session) -> None:
    """Two users may sign in on one machine, so whole entries are compared, without flags such as `current`."""
    others = lists.other_accounts(session)
    seen: list[set[str]] = []
    for connection in (session.owner, *others):
        if connection is session.owner or not connection.call(DEVICES).refused:
            entries = (walk(each.data) for each in lists.devices(connection).all())
            seen.append({repr([part for part in each if not isinstance(part[1], bool | dict)]) for each in entries})

    assert sum(map(len, seen)) == len(set().union(*seen)), "no device in the lists of two users"
    if not any(seen[1:]):
        raise NoFixture(
            "it needs another user who has a device",
            remedy="name one as [identities.editor] in alticheck.toml, or give the controls `users` and `connections`",
        )
