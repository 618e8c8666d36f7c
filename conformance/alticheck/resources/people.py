"""Other identities: made through the control API, or else named in the settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import Project
from alticheck.resources.identity import account_id, organization_id
from alticheck.resources.removal import MADE_USER
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.settings import IdentityName, secret

_OWN_ACCOUNT = ("read_only", "legacy", "second_session")


@dataclass(frozen=True)
class Person:
    user_id: str
    connection: Connection
    organization_id: str = ""
    device_ids: tuple[str, ...] = ()


class People:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._people: dict[str, Person] = {}
        self._connections: dict[object, Connection] = {}
        self._roles: dict[tuple[str, str], str] = {}
        self._are_founders = False

    @property
    def can_make(self) -> bool:
        return self._session.control.has("users", "connections") and self._session.guard.allows("write")

    @property
    def can_found(self) -> bool:
        """Whether the run can make an organization whose owner can have scratch projects."""
        return self.can_make and self._session.offers("projects.create") and self._session.offers("projects.delete")

    @property
    def can_use_own_organization(self) -> bool:
        """Whether checks can run in an organization that the run makes, and lose no fixture by that."""
        session = self._session
        equipped = self.can_found and session.control.has("nda", "providers", "ai", "members")
        return equipped and not session.plan.settings.identities

    def me(self) -> Person:
        if "owner" not in self._people:
            owner = self._session.owner
            self._people["owner"] = Person(account_id(owner), owner, organization_id(owner))
            self._session.guard.users.add(self._people["owner"].user_id)
        return self._people["owner"]

    def make(self, organization: str | None, role: str = "member", devices: int = 0) -> Person:
        """A new user, in a new organization if none is given. This takes the control API."""
        session = self._session
        session.control.need("users", "connections")
        body = {"organizationId": organization, "role": role, "devices": devices}
        made = session.control.request("users", "POST", "/users", body)
        user, home = str(made["userId"]), str(made["organizationId"])
        session.guard.users.add(user)
        session.guard.made.update({user} if organization else {user, home})
        session.guard.made_accounts.add(MADE_USER + user)
        return Person(user, self.connect(user, MADE_USER + user)[0], home, tuple(made.get("deviceIds", ())))

    def connect(self, user_id: str, name: str, **grant: object) -> tuple[Connection, dict[str, Any]]:
        """A new connection with the given `scopes`, `tools` or `legacy`, and the control API's whole reply."""
        made = self._session.control.request("connections", "POST", "/connections", {"userId": user_id, **grant})
        self._session.secrets.add(made.get("refreshToken") or "")
        return self._session.connect(name, made["token"]), made

    def founder(self) -> Person:
        """The owner of an organization that the run made, whose policy checks may change and must restore."""
        if "founder" not in self._people:
            self._people["founder"] = self.make(None, "owner")
        return self._people["founder"]

    @contextmanager
    def as_founder(self) -> Iterator[Person]:
        """Within the block, projects and valid calls are the founder's, so that limits and policy harm nobody else."""
        if self._are_founders:
            yield self.me()
            return
        founder = self.founder()
        with self._session.acting_as(founder.connection, Scratch):
            theirs = self._session.kept(People)
            theirs._people["owner"], theirs._are_founders = founder, True
            yield founder

    def stranger(self) -> Person:
        """A user of the caller's organization who is never made a member of anything."""
        if "stranger" not in self._people:
            self._session.control.need("users", "connections")
            self._people["stranger"] = self.make(self.me().organization_id)
        return self._people["stranger"]

    def colleagues(self) -> list[Person]:
        """The ordinary users of the caller's organization that the settings name."""
        names: list[IdentityName] = ["editor", "viewer"]
        return [self.colleague(name) for name in list(filter(self._is_configured, names)) or names[:1]]

    def non_member(self, project: Project) -> Connection:
        """One of the `colleagues` who has no role in the project and cannot read its details."""
        for person in self.colleagues():
            has_role = (project.id, person.user_id) in self._roles
            if not has_role and person.connection.call("workspaces.get", {"projectId": project.id}).refused:
                return person.connection
        raise Untested(
            "each of the colleagues in the settings has access to the project",
            remedy="add [identities.editor] and [identities.viewer], or the controls `users` and `connections`",
        )

    def colleague(self, name: IdentityName) -> Person:
        """A user of the caller's organization who is in none of the scratch projects until made a `member`."""
        if name not in self._people:
            if self._is_configured(name) or not self.can_make:
                connection = self._configured(name)
                self._people[name] = Person(account_id(connection), connection)
                self._session.guard.users.add(self._people[name].user_id)
            else:
                self._people[name] = self.make(self.me().organization_id, "admin" if name == "admin" else "member")
        return self._people[name]

    def member(self, project: Project, role: IdentityName) -> Project:
        """The project as its `editor` or `viewer` sees it."""
        person = self.colleague(role)
        if self._roles.get((project.id, person.user_id)) != role:
            if self._session.control.has("members"):
                path = f"/projects/{project.id}/members/{person.user_id}"
                self._session.control.request("members", "PUT", path, {"role": role})
            else:
                project.do("project.members.add", {"userId": person.user_id, "role": role})
            self._roles[project.id, person.user_id] = role
        return project.seen_by(person.connection)

    def outsider(self) -> Connection:
        """A user of another organization."""
        if self._is_configured("outsider") or not self.can_make:
            return self._configured("outsider")
        return self.founder().connection

    def granted(self, name: IdentityName | None = None, **grant: object) -> Connection:
        """The caller's own account under another authorization: the identity `name`, or one made with `grant`."""
        if name and (self._is_configured(name) or not self._session.control.has("connections")):
            return self._configured(name)
        key = (name, repr(grant))
        if key not in self._connections:
            self._session.control.need("connections")
            label = f"{self._session.owner.account}/{name or 'limited'}"
            self._connections[key] = self.connect(self.me().user_id, label, **grant)[0]
        return self._connections[key]

    def _is_configured(self, name: IdentityName) -> bool:
        return name in self._session.plan.settings.identities and self._session.owner.account == "owner"

    def _configured(self, name: IdentityName) -> Connection:
        if not self._is_configured(name):
            if self._session.control.has("users", "connections"):
                self._session.guard.need("write")
            raise NoFixture(
                f"it needs the identity `{name}`",
                remedy=f"add [identities.{name}] to alticheck.toml, or the controls `users` and `connections`",
            )
        if name not in self._connections:
            token = secret(self._session.plan.settings.identities[name].token_env)
            self._connections[name] = self._session.connect(f"owner/{name}" if name in _OWN_ACCOUNT else name, token)
        return self._connections[name]
