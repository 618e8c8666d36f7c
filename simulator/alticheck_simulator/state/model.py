"""Organizations, users, connections and projects. Topics attach their own state to each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal, TypeVar, cast

from alticheck_simulator.state.refusals import storage_full
from alticheck_simulator.state.store import Files

State = TypeVar("State")

OrganizationRole = Literal["owner", "admin", "member"]
ProjectRole = Literal["owner", "editor", "viewer"]
NdaState = Literal["open", "protected", "unverifiable"]
Storage = Literal["free", "full", "full-without-advice"]


class Authority(IntEnum):
    """What a user may do in a project. Each level includes those below it."""

    NONE = 0
    VIEWER = 1
    EDITOR = 2
    ADMINISTRATOR = 3  # of the organization, without owning the project
    OWNER = 4


_AUTHORITY = {None: Authority.NONE, "viewer": Authority.VIEWER, "editor": Authority.EDITOR, "owner": Authority.OWNER}


@dataclass(eq=False)
class Stateful:
    """Holds one instance of each class that a topic asks for."""

    _states: dict[type, object] = field(default_factory=dict, init=False, repr=False)
    _makers: dict[type, Callable[[], object]] = field(default_factory=dict, init=False, repr=False)

    def state(self, kind: type[State]) -> State:
        """The instance of `kind`, made on first use: by what `prepare` was given, or else by `kind()`."""
        if kind not in self._states:
            self._states[kind] = self._makers.pop(kind, kind)()
        return cast(State, self._states[kind])

    def prepare(self, kind: type[State], make: Callable[[], State]) -> None:
        """Say how to make the state, which costs nothing until it is used."""
        self._makers[kind] = make


@dataclass
class Profile:
    name: str = "Unnamed"
    email: str = "unnamed@example.com"


@dataclass
class Details:
    name: str = "Untitled"
    slug: str = "untitled"
    description: str | None = None


@dataclass(eq=False)
class Organization(Stateful):
    id: str
    serial: int
    users: dict[str, "User"] = field(default_factory=dict, repr=False)
    projects: dict[str, "Project"] = field(default_factory=dict, repr=False)
    denied_tools: frozenset[str] = frozenset()
    storage: Storage = "free"

    def require_storage(self) -> None:
        if self.storage != "free":
            raise storage_full(advice=self.storage == "full")


@dataclass(eq=False)
class User(Stateful):
    id: str
    serial: int
    organization: Organization
    role: OrganizationRole
    device_ids: list[str]

    @property
    def profile(self) -> Profile:
        return self.state(Profile)

    @property
    def administers(self) -> bool:
        return self.role != "member"


@dataclass(eq=False)
class Connection(Stateful):
    """One authorization. It outlives any one of its tokens."""

    id: str
    serial: int
    user: User
    scopes: frozenset[str]
    tools: frozenset[str] | None
    """The tools consented to; None for all."""
    legacy: bool
    limits: dict[str, float] = field(default_factory=dict)
    """When each request limit ends, by the id of the fault that caused it."""

    @property
    def limited_until(self) -> float:
        return max(self.limits.values()) if self.limits else 0.0


@dataclass(eq=False)
class Project(Stateful):
    id: str
    serial: int
    organization: Organization
    created_at: str
    members: dict[str, ProjectRole]
    generation: int = 1
    nda: NdaState = "open"
    deletion_id: str | None = None
    has_workspace: bool = True

    @cached_property
    def details(self) -> Details:
        return self.state(Details)

    @cached_property
    def files(self) -> Files:
        return self.state(Files)

    def authority_of(self, user: User) -> Authority:
        if user.organization is not self.organization:
            return Authority.NONE
        as_member = _AUTHORITY[self.members.get(user.id)]
        return Authority.ADMINISTRATOR if as_member < Authority.ADMINISTRATOR and user.administers else as_member
