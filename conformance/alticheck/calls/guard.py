"""The one gate for changing calls. It assumes that a broken server carries out whatever it is sent."""

import posixpath
import uuid
from collections.abc import Mapping

from alticheck.dialect.fields import leaves
from alticheck.outcomes import Blocked, NoFixture, Untested
from alticheck.plan import Plan
from alticheck_contract import Tool

_PERMISSION_BY_SCOPE = {"write": "write", "execute": "execute", "ai.infer": "ai", "ai.credentials.write": "credentials"}
_PATH_ARGUMENTS = ("path", "from", "to", "paths")


def permission_for(tool: Tool) -> str | None:
    return "push" if tool.short == "workspace.git.transfer" else _PERMISSION_BY_SCOPE.get(tool.scope)


class OutOfBounds(Blocked):
    def __init__(self, what: str) -> None:
        super().__init__(f"the guard stopped a call that would reach {what}; this is a fault of the check")


class Guard:
    def __init__(self, plan: Plan) -> None:
        self.marker = plan.marker
        self._permissions = plan.permissions or []
        fixtures = plan.settings.fixtures
        named = [each for each in (fixtures.project, fixtures.nda_project) if each]
        self._fixtures = {each.id.lower() for each in named}
        self._disposable = {each.id.lower() for each in named if each.disposable}
        self._unused: set[str] = set()
        self.unused_permissions: set[str] = set()
        """The permissions that no offered tool needs, so the user is not asked to give them."""
        self.projects: set[str] = set()
        """The projects that this run created, by lower-case id."""
        self.users: set[str] = set()
        """The users whose membership of those projects may change."""
        self.made: set[str] = set()
        """The users, organizations and repositories that this run made through the control API."""
        self.made_accounts: set[str] = set()
        """The users in `made`, by `Connection.account`."""
        self.under_nda: set[str] = set()
        """Existing projects that turned out to be protected, by lower-case id."""
        self.repositories: set[str] = {fixtures.repository.id} if fixtures.repository else set()
        self.ai_slots: set[tuple[str, str]] = set()
        """(`Connection.account`, provider) of the slots that were empty when the run began."""

    def unused_id(self) -> str:
        """A UUID that names nothing, so a call may aim at it."""
        fresh = str(uuid.uuid4())
        self._unused.add(fresh)
        return fresh

    def allows(self, permission: str) -> bool:
        return permission in self._permissions

    def need(self, permission: str | None) -> None:
        if permission and not self.allows(permission):
            # `settings` belongs to no tool, so it always looks unused; only some calls of an offered tool need it.
            if permission in self.unused_permissions and permission != "settings":
                raise Untested(
                    f"no tool that takes the permission `{permission}` is offered", remedy="offer those tools"
                )
            raise Untested(
                f"the permission `{permission}` was not given",
                remedy=f"add `{permission}` to --allow",
                permission=permission,
            )

    def owns(self, project_id: object) -> bool:
        return isinstance(project_id, str) and project_id.lower() in self.projects

    def may_change(self, project_id: str) -> bool:
        return self.owns(project_id) or project_id.lower() in self._disposable

    def admit(self, tool: Tool, arguments: Mapping[str, object], caller: str) -> None:
        self.need(permission_for(tool))
        if tool.guarded and str(arguments.get("projectId")).lower() in self.under_nda:
            raise NoFixture(
                "the project that was to be read is under NDA",
                remedy="name another as `fixtures.project` in alticheck.toml",
            )
        if not tool.changes:
            return
        if tool.takes_project:
            self.admit_project(arguments.get("projectId"), deleting=tool.short == "projects.delete")
            self._admit_paths(arguments)
        if tool.short == "projects.create":
            self._admit_creation(arguments)
        elif tool.short == "workspace.git.transfer":
            self._admit_transfer(arguments)
        elif tool.short == "workspace.settings.update":
            # The `ide` settings may be the user's in every project, and a lax server may take any other scope for it.
            if arguments.get("scope") != "project" and caller not in self.made_accounts:
                self.need("settings")
        elif tool.topic == "members":
            _within(arguments.get("userId"), self.users | self._unused, "the membership of a user who is no fixture")
        elif tool.scope == "ai.credentials.write":
            empty = {provider for owner, provider in self.ai_slots if owner == caller}
            _within(arguments.get("provider"), empty | self._unused, "an AI slot that was not empty")

    def admit_project(self, project_id: object, *, deleting: bool = False) -> None:
        named = str(project_id).lower()
        if named in self._fixtures - self._disposable or (deleting and named in self._fixtures):
            raise NoFixture(
                "a fixture project is changed only if it is disposable, and never deleted",
                remedy="set `disposable = true` on the fixture in alticheck.toml",
            )
        # A lax server may read a missing id as "any project", so one that is absent is out of bounds too.
        ids = [str(each).lower() for each in leaves(project_id)]
        _within(ids, self.projects | self._unused | (set() if deleting else self._disposable), "another project")

    def _admit_paths(self, arguments: Mapping[str, object]) -> None:
        for path in leaves([arguments.get(name) for name in (*_PATH_ARGUMENTS, "files")]):
            if isinstance(path, str) and _escapes(path) and self.marker not in posixpath.basename(path):
                raise OutOfBounds("a path outside the workspace that does not carry the run's marker")

    def _admit_creation(self, arguments: Mapping[str, object]) -> None:
        if not any(isinstance(each, str) and self.marker in each for each in leaves(dict(arguments))):
            raise OutOfBounds("a new project without the run's marker")
        for name in ("projectId", "id"):
            if name in arguments:
                _within(arguments[name], self._unused, "an existing project")

    def _admit_transfer(self, arguments: Mapping[str, object]) -> None:
        _within(arguments.get("repositoryId"), self.repositories, "a repository that is no fixture")
        branches = list(leaves(arguments.get("branch")))
        if not branches or not all(str(each).startswith(self.marker) and ":" not in str(each) for each in branches):
            raise OutOfBounds("a branch without the run's prefix")


def _within(value: object, admitted: set[str], what: str) -> None:
    named = {str(each) for each in leaves(value)}
    if not named or not named <= admitted:
        raise OutOfBounds(what)


def _escapes(path: str) -> bool:
    slashed = path.replace("\\", "/")
    return slashed.startswith(("/", "~")) or slashed[1:2] == ":" or ".." in slashed.split("/")
