"""A world that the user describes in TOML."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from alticheck_contract import PREFIX, SCOPES, TOOLS, limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine.faults import Fault
from alticheck_simulator.git.repository import Repository
from alticheck_simulator.state.model import (
    NdaState,
    Organization,
    OrganizationRole,
    Project,
    ProjectRole,
    Storage,
    User,
)
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.git import signature
from alticheck_simulator.worlds.folders import FolderError, Folders

FORMAT = 1
WORLD_BYTES = limits.MIB
WORLD_DEVICES = 100_000
WORLD_TABLES = 60_000
KEY_PARTS = 16

_STRING_OR_COMMENT = re.compile(
    r""""{3}(?:[^"\\]|\\.|"(?!""))*+"{0,5}|'{3}(?:[^']|'(?!''))*+'{0,5}|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{KEY_PARTS}}}")

Thing = TypeVar("Thing")


class WorldError(Exception):
    """One line that names the place and the cause."""


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Organization(_Table):
    denied_tools: list[str] = []
    storage: Storage = "free"


class _User(_Table):
    organization: str
    role: OrganizationRole = "member"
    name: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    email: Annotated[str, Meta(min_length=1, max_length=200)] = "user@example.com"
    devices: Annotated[int, Meta(ge=0, le=100)] = 0


class _Connection(_Table):
    user: str
    scopes: list[str] = msgspec.field(default_factory=lambda: list(SCOPES))
    tools: list[str] | None = None
    legacy: bool = False


class _Project(_Table):
    owner: str
    name: Annotated[str, Meta(min_length=1, max_length=limits.PROJECT_NAME_CHARACTERS)] | None = None
    slug: Annotated[str, Meta(min_length=1, max_length=limits.PROJECT_SLUG_CHARACTERS)] | None = None
    description: Annotated[str, Meta(max_length=limits.PROJECT_DESCRIPTION_CHARACTERS)] | None = None
    members: dict[str, ProjectRole] = {}
    nda: NdaState = "open"
    generation: Annotated[int, Meta(ge=1, le=10**9)] = 1
    folder: Annotated[str, Meta(pattern=r"^[^\x00]+$")] | None = None
    committed: bool = False


class _Document(_Table):
    format: int
    organizations: Json = {}
    users: Json = {}
    connections: Json = {}
    projects: Json = {}
    faults: list[Json] = []


@dataclass(frozen=True)
class WorldFile:
    """A `populate` function for a Cloud. It holds all that it read, so a reset reads no file."""

    organizations: dict[str, _Organization]
    users: dict[str, _User]
    connections: dict[str, _Connection]
    projects: dict[str, _Project]
    contents: dict[str, dict[str, File]]
    faults: list[Json]

    def __call__(self, cloud: Cloud) -> None:
        world = cloud.world
        organizations = {name: _add_organization(cloud, name, each) for name, each in self.organizations.items()}
        users = {name: _add_user(cloud, name, each, organizations) for name, each in self.users.items()}
        connections = {name: _Connection(name) for name in users} | self.connections
        for name, connection in connections.items():
            world.tokens[name] = _connect(cloud, f"connections.{name}", connection, users)
        world.tokens.setdefault("owner", next(iter(world.tokens.values())))
        for name, project in self.projects.items():
            world.named_projects[name] = _add_project(cloud, name, project, users, self.contents.get(name, {}))
        for number, fault in enumerate(self.faults, 1):
            _plant(cloud, f"fault {number}", fault, users)


def load_world(path: Path) -> WorldFile:
    try:
        world = _load(path)
        Cloud(populate=world)  # finds the names that refer to nothing
    except WorldError as error:
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in f"{path}: {str(error)[:500]}")
        raise WorldError(line) from None
    return world


def _load(path: Path) -> WorldFile:
    document = _convert("", _parse(path), _Document)
    if not document.users:
        raise WorldError("a world needs at least one table [users.NAME]")
    projects, users = _tables("projects", document.projects, _Project), _tables("users", document.users, _User)
    if sum(each.devices for each in users.values()) > WORLD_DEVICES:
        raise WorldError(f"users: a world has at most {WORLD_DEVICES} devices")
    return WorldFile(
        _tables("organizations", document.organizations, _Organization),
        users,
        _tables("connections", document.connections, _Connection),
        projects,
        _contents(path.parent, projects),
        document.faults,
    )


def _parse(path: Path) -> Json:
    try:
        with path.open("rb") as stream:
            data = stream.read(WORLD_BYTES + 1)
        if len(data) > WORLD_BYTES:
            raise WorldError(f"a world file has at most {WORLD_BYTES} bytes")
        text = data.decode("utf-8-sig")
        _require_plain(text)
        document = tomllib.loads(text)
    except OSError as error:
        raise WorldError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise WorldError("it is not UTF-8; save it in that encoding") from None
    except ValueError as error:
        raise WorldError(f"it is not valid TOML: {error}") from None
    except RecursionError:
        raise WorldError("it nests too deeply") from None
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise WorldError(f"it has format {version}, and this alticheck reads format {FORMAT}; upgrade alticheck")
    if version != FORMAT:
        raise WorldError(f"it must start with the line: format = {FORMAT}")
    return document


def _require_plain(text: str) -> None:
    """The TOML parser takes a kilobyte for each table, and memory by the square of a dotted key's length."""
    outline = _STRING_OR_COMMENT.sub("s", text)
    if _LONG_KEY.search(outline):
        raise WorldError(f"a key has at most {KEY_PARTS} parts")
    if sum(map(outline.count, ".[{")) > WORLD_TABLES:
        raise WorldError(f"a world file has at most {WORLD_TABLES} tables, lists and dots in keys")


def _convert(place: str, value: Any, kind: type[Thing]) -> Thing:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$")
        raise WorldError(f"{(place + field.removesuffix('`')).lstrip('.') or 'top level'}: {cause}") from None


def _tables(section: str, tables: Json, kind: type[Thing]) -> dict[str, Thing]:
    if odd := [name for name in tables if not re.fullmatch(r"[\w.-]{1,48}", name)]:
        raise WorldError(f"{section}: the name {odd[0]!r} must have 1 to 48 letters, digits, '_', '-' or '.'")
    return {name: _convert(f"{section}.{name}", table, kind) for name, table in tables.items()}


def _contents(base: Path, projects: Mapping[str, _Project]) -> dict[str, dict[str, File]]:
    """Every folder is measured before any is read, so that too much is refused at once."""
    folders = Folders()
    named = {name: base / each.folder for name, each in projects.items() if each.folder}
    contents = {}
    try:
        for name, folder in named.items():
            folders.measure(folder, committed=projects[name].committed)
        for name, folder in named.items():
            contents[name] = folders.read(folder)
    except FolderError as error:
        raise WorldError(f"projects.{name}.folder: {error}") from None
    return contents


def _named(place: str, what: str, name: object, known: Mapping[str, Thing]) -> Thing:
    if not isinstance(name, str) or name not in known:
        raise WorldError(f"{place}: there is no {what} {name!r}")
    return known[name]


def _tools(place: str, names: list[str]) -> frozenset[str]:
    return frozenset(_named(place, "tool", PREFIX + name.removeprefix(PREFIX), TOOLS).name for name in names)


def _add_organization(cloud: Cloud, name: str, table: _Organization) -> Organization:
    organization = cloud.world.add_organization()
    organization.denied_tools = _tools(f"organizations.{name}.denied_tools", table.denied_tools)
    organization.storage = table.storage
    return organization


def _add_user(cloud: Cloud, name: str, table: _User, organizations: Mapping[str, Organization]) -> User:
    organization = _named(f"users.{name}", "organization", table.organization, organizations)
    user = cloud.world.add_user(organization, table.role, table.devices)
    user.profile.name, user.profile.email = table.name or name, table.email
    return user


def _connect(cloud: Cloud, place: str, table: _Connection, users: Mapping[str, User]) -> str:
    for scope in table.scopes:
        _named(f"{place}.scopes", "scope", scope, dict.fromkeys(SCOPES))
    tools = None if table.tools is None else _tools(f"{place}.tools", table.tools)
    return cloud.world.connect(_named(place, "user", table.user, users), table.scopes, tools, legacy=table.legacy)


def _add_project(
    cloud: Cloud, name: str, table: _Project, users: Mapping[str, User], contents: dict[str, File]
) -> Project:
    place = f"projects.{name}"
    owner = _named(f"{place}.owner", "user", table.owner, users)
    project = cloud.world.add_project(owner)
    details = project.details
    details.name = table.name or name
    details.slug = table.slug or name
    details.description = table.description
    project.nda, project.generation = table.nda, table.generation
    for member, role in table.members.items():
        user = _named(f"{place}.members", "user", member, users)
        if user.organization is not owner.organization:
            raise WorldError(f"{place}.members: {member!r} is not in the owner's organization")
        if user is owner and role != "owner":
            raise WorldError(f"{place}.members: {member!r} is the owner, and can have no other role")
        project.members[user.id] = role
    for path, file in contents.items():
        project.files.put(path, file)
    if table.committed and contents:
        project.state(Repository).commit_only(dict(contents), signature(owner, cloud.clock.now), "Import the project")
    return project


def _plant(cloud: Cloud, place: str, table: Json, users: Mapping[str, User]) -> None:
    fields = dict(table)
    if "project" in fields:
        fields["projectId"] = _named(place, "project", fields.pop("project"), cloud.world.named_projects).id
    if "user" in fields:
        fields["userId"] = _named(place, "user", fields.pop("user"), users).id
    cloud.faults.plant(_convert(place, fields, Fault))
