"""Everything that exists in one Cloud."""

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar
from uuid import UUID

from alticheck_contract import SCOPES
from alticheck_simulator.state.clock import Clock, timestamp
from alticheck_simulator.state.model import Connection, Organization, OrganizationRole, Project, Stateful, User
from alticheck_simulator.state.refusals import ControlError

Thing = TypeVar("Thing")


@dataclass
class Listing:
    """A tool's entry in the service's catalogue."""

    released: bool = True
    enabled: bool = True
    added: int = 0
    """Organizations and connections with a lower serial have not consented to the tool."""


class World(Stateful):
    def __init__(self, seed: int, clock: Clock) -> None:
        super().__init__()
        self.random = random.Random(seed)
        self.organizations: dict[str, Organization] = {}
        self.users: dict[str, User] = {}
        self.projects: dict[str, Project] = {}
        self.connections: dict[str, Connection] = {}
        """By bearer token."""
        self.expiries: dict[str, float] = {}
        """When a bearer token ends, if it does."""
        self.catalogue: dict[str, Listing] = {}
        self.tokens: dict[str, str] = {}
        """The bearer tokens of the named identities."""
        self.named_projects: dict[str, Project] = {}
        self._clock = clock
        self._serials = itertools.count(1)

    def new_id(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def new_secret(self, prefix: str) -> str:
        return f"{prefix}_{self.random.randbytes(20).hex()}"

    def new_serial(self) -> int:
        return next(self._serials)

    def add_organization(self) -> Organization:
        organization = Organization(self.new_id(), self.new_serial())
        self.organizations[organization.id] = organization
        return organization

    def add_user(self, organization: Organization, role: OrganizationRole = "member", devices: int = 0) -> User:
        user = User(self.new_id(), self.new_serial(), organization, role, [self.new_id() for _ in range(devices)])
        self.users[user.id] = organization.users[user.id] = user
        return user

    def add_project(self, owner: User) -> Project:
        created_at = timestamp(self._clock.now)
        project = Project(self.new_id(), self.new_serial(), owner.organization, created_at, {owner.id: "owner"})
        self.projects[project.id] = owner.organization.projects[project.id] = project
        return project

    def remove_project(self, project: Project) -> None:
        del self.projects[project.id], project.organization.projects[project.id]

    def connect(
        self, user: User, scopes: Iterable[str] = SCOPES, tools: Iterable[str] | None = None, *, legacy: bool = False
    ) -> str:
        """Authorize a new connection, and give its bearer token."""
        consented = None if tools is None else frozenset(tools)
        token = self.new_secret("sim")
        self.connections[token] = Connection(
            self.new_id(), self.new_serial(), user, frozenset(scopes), consented, legacy
        )
        return token

    def connection_of(self, token: str | None) -> Connection | None:
        """None unless the token is valid now."""
        expired = self._clock.now >= self.expiries.get(token or "", math.inf)
        return None if expired else self.connections.get(token or "")

    def forget_token(self, token: str) -> None:
        self.connections.pop(token, None)
        self.expiries.pop(token, None)

    def named_user(self, name: str) -> User:
        return self.connections[self.tokens[name]].user

    def closed_gate(self, tool: str, connection: Connection) -> str | None:
        """Why a tool is unavailable on a connection, or None if all four gates are open."""
        listing = self.catalogue.get(tool, _LISTED)
        organization = connection.user.organization
        if not listing.released:
            return "Its service is not released."
        if not listing.enabled:
            return "Its catalogue entry is disabled."
        if tool in organization.denied_tools or organization.serial < listing.added:
            return "The organization does not allow it."
        if (connection.tools is not None and tool not in connection.tools) or connection.serial < listing.added:
            return "This connection has not consented to it."
        return None


_LISTED = Listing()


def find(things: Mapping[str, Thing], key: str, what: str) -> Thing:
    """Look up what a control request names."""
    if key not in things:
        raise ControlError(f"there is no {what} {key[:100]!r}", 404)
    return things[key]
