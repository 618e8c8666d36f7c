"""A project's members and candidates, and the organization's users and the caller's devices."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import Project
from alticheck.resources.people import People, Person
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.settings import IdentityName
from alticheck.topics.replies import values_named
from alticheck_contract.limits import MEMBER_PAGE_ITEMS

ROLES = ("owner", "editor", "viewer")
IAM = "organization.iam.get"
DEVICES = "organization.devices.list"

_CANDIDATE_WORDS = ("candidate", "eligible", "invitable", "addable")
_CANDIDATE = tuple(f"*{word}*{part}" for word in _CANDIDATE_WORDS for part in ("", ".*"))
_CURSORS = ("*next*", "next*.*", "*cursor*", "cursors.*", "*continu*", "*after*")
_CURSOR = kinds.optional(lambda value: kinds.text(value) or kinds.integer(value))
_CANDIDATE_CURSORS = tuple(
    f"*{first}*{between}{second}*"
    for sign in ("next", "cursor", "continu")
    for word in _CANDIDATE_WORDS
    for first, second in ((sign, word), (word, sign))
    for between in ("", ".*")
)

MEMBERS = Field("members", kinds.array, ("members", "members.*", "*member*", "items"), (*_CANDIDATE, "*roles"))
CANDIDATES = Field("candidates", kinds.array, _CANDIDATE, ("members", "members.*", "*roles"), by_elimination=False)
USERS = Field("users", kinds.array, ("users", "members", "items", "users.*"), ("*roles",))
OWN_DEVICES = Field("devices", kinds.array, ("devices", "items", "devices.*"))
CURSOR = Field("cursor", _CURSOR, _CURSORS, _CANDIDATE, by_elimination=False)
CANDIDATE_CURSOR = Field("candidateCursor", _CURSOR, _CANDIDATE_CURSORS, ("*count", "*total"), by_elimination=False)
USER_ID = Field("id", kinds.scalar, ("userid", "user.id", "accountid", "id"), by_elimination=False)
DEVICE_ID = Field("id", kinds.scalar, ("deviceid", "id"), by_elimination=False)
DEVICE_USER = Field("user", kinds.scalar, ("userid", "ownerid", "accountid", "user.id", "owner.id"), ("*by",), False)

_OUTCOME_NAMES = ("outcome", "result", "status", "action", "change")
_ACTED = ("*created", "*added", "*changed", "*updated", "*removed", "*deleted", "did*", "isnew", "inserted", "modified")
_DID_NOTHING = ("unchanged", "already*", "noop", "notfound", "notmember", "didnot*", "notchanged", "unmodified")


@dataclass(frozen=True)
class Listing:
    """One list that pages by `limit` and a cursor."""

    fetch: Callable[[Arguments], Reply]
    items: Field
    cursor: Field = CURSOR
    argument: str = "after"
    id: Field = USER_ID

    def page(self, limit: object = OMIT, after: object = OMIT) -> Reply:
        return self.fetch({"limit": limit, self.argument: after})

    def entries(self, page: Reply) -> list[Node]:
        """A caller who may not see candidates may get no list of them."""
        if self.items in (MEMBERS, CANDIDATES):
            _locate_lists(page)
        return page.items(self.items) if self.items is not CANDIDATES or page.has(CANDIDATES) else []

    def ids(self, page: Reply) -> list[str]:
        return [str(each.get(self.id) or json.dumps(each.data, sort_keys=True)) for each in self.entries(page)]

    def pages(self, limit: object = OMIT, most: int = 20) -> Iterator[Reply]:
        found = pages(lambda after: self.page(limit, after), self.cursor, "member.page")
        for page in islice(found, most):
            yield page
            if not self.entries(page) or page.get(self.cursor) == "":
                return

    def all(self) -> list[Node]:
        return [entry for page in self.pages(MEMBER_PAGE_ITEMS) for entry in self.entries(page)]

    def locate_cursor(self, first: Reply, second: str) -> None:
        """Try each value on `first`, a page of one entry, as the cursor to the id `second`. Else go by its name."""

        def leads_on(value: object) -> bool:
            following = self.page(1, value) if value and not isinstance(value, int) else None
            return bool(following and following.succeeded and self.ids(following) == [second])

        if not first.learn(self.cursor, leads_on) and not first.has(self.cursor):
            raise first.not_found(self.cursor)


def _locate_lists(page: Reply) -> None:
    """The members are the list that has an owner, and the candidates the one other list."""
    if not page.has(MEMBERS):
        page.learn(MEMBERS, lambda items: "owner" in leaves(items))
    others = [path for path, items in page.candidates(CANDIDATES) if items is not page.get(MEMBERS)]
    if len(others) == 1 and page.has(MEMBERS) and not page.has(CANDIDATES):
        page.remember(CANDIDATES, others[0])


def members(project: Project) -> Listing:
    return Listing(lambda arguments: project.call("project.members.list", arguments), MEMBERS)


def candidates(project: Project) -> Listing:
    return Listing(members(project).fetch, CANDIDATES, CANDIDATE_CURSOR, "afterCandidate")


def users(connection: Connection) -> Listing:
    return Listing(lambda arguments: connection.call(IAM, arguments), USERS)


def devices(connection: Connection) -> Listing:
    return Listing(lambda arguments: connection.call(DEVICES, arguments), OWN_DEVICES, id=DEVICE_ID)


def named_in_settings(session: Session, *names: IdentityName) -> dict[IdentityName, Connection]:
    """Those of these other users whose tokens the settings give."""
    people, named = session.kept(People), session.plan.settings.identities if session.owner.account == "owner" else ()
    return {
        name: people.outsider() if name == "outsider" else people.colleague(name).connection
        for name in names
        if name in named
    }


def other_accounts(session: Session) -> list[Connection]:
    return list(named_in_settings(session, "admin", "editor", "viewer", "outsider").values())


def new_colleague(session: Session) -> Person:
    """A new user in the caller's organization."""
    people = session.kept(People)
    return people.make(people.me().organization_id)


def iam_reader(session: Session) -> Connection:
    """The caller, or else the `admin` of the settings: an ordinary member is rightly refused IAM."""
    reply = session.owner.call(IAM)
    if reply.ok or not reply.refused:
        return session.owner
    if admin := named_in_settings(session, "admin").get("admin"):
        return admin
    raise NoFixture(
        "IAM is refused to this account",
        remedy="use the token of an organization owner or admin, or add [identities.admin] to alticheck.toml",
    )


def try_iam(connection: Connection) -> Reply:
    """Call IAM as another user. The check is untested if that user's token lacks consent for the tool."""
    reply = connection.call(IAM)
    if reply.refused and reply.error and reply.error.says_unavailable:
        raise NoFixture(f"IAM is not available to `{connection.name}`", remedy="let that token use the tool")
    return reply


def administers(entry: Node) -> bool:
    """Whether a user of IAM has the role of an owner or administrator."""
    words = (str(each).lower() for each in leaves(values_named(entry.data, "*role", "*roles")))
    return any("owner" in word or "admin" in word for word in words)


def words_in(entry: Node) -> set[str]:
    return {each.lower() for each in leaves(entry.data) if isinstance(each, str)}


def role_in(entry: Node) -> str | None:
    named = values_named(entry.data, "role", "projectrole")
    words = {str(each).lower() for each in named} & set(ROLES) or words_in(entry) & set(ROLES)
    return words.pop() if len(words) == 1 else None


def roles(project: Project) -> dict[str, str | None]:
    """Each member's role, by user id."""
    found = members(project).all()
    for entry in found:
        if not entry.knows(USER_ID):
            entry.learn(USER_ID, lambda value: value in project.session.guard.users)
    return {str(entry[USER_ID]): role_in(entry) for entry in found}


def sole_owner(project: Project) -> str:
    """The caller's user id, given that the project lists the caller as its only owner."""
    me = project.session.kept(People).me().user_id
    if [user for user, role in roles(project).items() if role == "owner"] != [me]:
        raise Untested(
            "a new project does not list the caller's account id as its only owner",
            remedy='set "cloud.identity:account" under [dialect] in alticheck.toml to the id that members have',
        )
    return me


def change(project: Project, action: str, user: str, role: object = OMIT) -> Reply:
    return project.call(f"project.members.{action}", {"userId": user, "role": OMIT if action == "remove" else role})


def set_role(project: Project, user: str, role: str | None) -> None:
    """Set-up: give a fixture user this role, or none."""
    if project.session.control.has("members"):
        project.session.control.request("members", "PUT", f"/projects/{project.id}/members/{user}", {"role": role})
    elif (present := roles(project).get(user)) != role:
        change(project, "remove" if role is None else "update" if present else "add", user, role).require()


def without_colleagues(scratch: Scratch) -> Project:
    """A project with no editor or viewer in it, for a check that leaves the caller its owner."""
    project = scratch.shared(name="changing roles", bare=True)
    if any(each != "projects.create" for each in project.changes):
        for name in ("editor", "viewer"):
            with suppress(Untested):
                set_role(project, project.session.kept(People).colleague(name).user_id, None)
    return project


def ordinary_user(session: Session, preferred: IdentityName = "editor") -> Person:
    """A user whose membership may change. `editor` and `viewer` can each take any role, so either one will do."""
    people = session.kept(People)
    named = named_in_settings(session, preferred, "editor", "viewer")
    return people.colleague(preferred if people.can_make else next(iter(named), preferred))


def second_user(session: Session, preferred: IdentityName = "editor") -> Person | None:
    """An `ordinary_user`, or None if the run has none."""
    try:
        return ordinary_user(session, preferred)
    except Untested:
        return None


@contextmanager
def in_role(project: Project, role: IdentityName) -> Iterator[Project]:
    """The project as its `editor` or `viewer` sees it. If only the other is configured, it takes the role meanwhile."""
    people, person = project.session.kept(People), ordinary_user(project.session, role)
    if people.can_make or named_in_settings(project.session, role):
        yield people.member(project, role)
        return
    before = roles(project).get(person.user_id)
    set_role(project, person.user_id, role)
    try:
        yield project.seen_by(person.connection)
    finally:
        set_role(project, person.user_id, before)


def _add_an_editor(project: Project) -> None:
    set_role(project, ordinary_user(project.session).user_id, "editor")


def with_two_members(session: Session) -> Project:
    ordinary_user(session)
    return session.kept(Scratch).shared(_add_an_editor, bare=True)


def says_it_acted(reply: Reply) -> bool | None:
    """Whether the reply says that something was created, changed or removed; None if its words leave doubt."""
    said = []
    for path, value in walk(reply.data):
        if isinstance(value, bool) and is_named(path, (*_DID_NOTHING, *_ACTED)):
            said.append(value != is_named(path, _DID_NOTHING))
        elif isinstance(value, str) and is_named(path, _OUTCOME_NAMES) and is_named((value,), (*_DID_NOTHING, *_ACTED)):
            said.append(not is_named((value,), (*_DID_NOTHING, "not*")))
    return any(said) if said else None
