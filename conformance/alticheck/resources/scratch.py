"""Scratch projects: created with the run's marker, recorded, and removed again."""

import math
import time
from collections.abc import Callable, Mapping

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, CutShort, Untested
from alticheck.resources.files import Project
from alticheck.resources.projects import PROJECT_ID
from alticheck.resources.readiness import Readiness, SelfStarts
from alticheck.resources.removal import account_of, adopt, marked_ids, remove, until
from alticheck.resources.session import Connection, Session
from alticheck_contract import tool_named

_MOST_SHARED_FILES = 60
_RETRY_SECONDS = 10.0


class Scratch:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._live: dict[str, Project] = {}
        self._shared: dict[tuple[object, str], Project] = {}
        self._leased: set[tuple[object, str]] = set()
        """The keys of the shared projects that the current check uses."""
        self._retry_at: dict[str, float] = {}
        """By project, when to try again a deletion that was not accepted."""
        self._self_starts = SelfStarts(session)

    def try_create(self, arguments: Mapping[str, object], by: Connection | None = None, mode: Mode = "normal") -> Reply:
        """Send `projects.create`, one of whose values must hold `session.unique()`. What it makes is removed later."""
        connection = by or self._session.owner
        self._need_removal()
        self._session.need_tool(tool_named("projects.create"))
        self._session.guard.need("write")
        if mode == "abandon":  # only the list can then show what to remove
            self._session.need_tool(tool_named("workspaces.list"))
        self._make_room()
        self._note_account(connection)
        self._self_starts.look()
        reply = connection.call("projects.create", arguments, mode=mode)
        if reply.succeeded:
            self._adopt(reply, connection)
        return reply

    def made_by(self, creation: Reply) -> Project:
        """The project that a successful `try_create` made."""
        project = self._live.get(str(creation[PROJECT_ID]))
        if project is None:
            owner, project_id = self._session.owner, creation[PROJECT_ID]
            details = owner.call("workspaces.get", {"projectId": project_id})
            is_empty = details.succeeded and not any(map(details.holds, creation.sent.values()))
            if is_empty and project_id in marked_ids(owner, self._session.plan.marker):
                raise Blocked("workspaces.get does not show the project that was created", needs=details.tool)
            raise Blocked(
                "projects.create did not return the id of the project that was asked for", needs=creation.tool
            )
        return project

    def bare(self, by: Connection | None = None) -> Project:
        """A new project, just as `projects.create` leaves it. It is removed when the check ends."""
        name = self._session.unique()
        return self.made_by(self.try_create({"name": name, "slug": name}, by).require())

    def fresh(self, by: Connection | None = None) -> Project:
        """A new project whose workspace is usable. It may start with files, and is removed when the check ends."""
        project = self.bare(by)
        self._session.kept(Readiness).make_usable(project)
        return project

    def shared(
        self, prepare: Callable[[Project], object] | None = None, *, name: str = "", bare: bool = False
    ) -> Project:
        """A project that later checks reuse, one per `prepare` or `name`, until a check that used it goes wrong."""
        key = (name or prepare, self._session.owner.name)
        if key not in self._shared:
            project = self._disposable_fixture() or (self.bare() if bare else self.fresh())
            if prepare:
                project.prepared = prepare(project)
            self._shared[key] = project
        self._leased.add(key)
        return self._shared[key]

    def are_free(self) -> bool:
        """Whether new projects cost nothing. Ask after making one and before making many, as the first one tells."""
        return self._self_starts.are_free()

    def standing_ids(self) -> list[str]:
        """The shared projects that the current identity created and has not deleted."""
        mine = (each for each in self._shared.values() if each.home is self._session.owner and each.id in self._live)
        return [each.id for each in mine if "projects.delete" not in each.changes]

    def lease_again(self, project: Project) -> bool:
        """Use a shared project once more, if it has not been retired."""
        keys = {key for key, each in self._shared.items() if each.id == project.id}
        self._leased |= keys
        return bool(keys)

    def retire(self, project: Project) -> None:
        """Give a shared project to no further check."""
        self._shared = {key: each for key, each in self._shared.items() if each.id != project.id}

    def find(self, text: str, by: Connection | None = None) -> list[Project]:
        """The listed projects that mention `text`, which must hold the run's marker."""
        connection = by or self._session.owner
        found = marked_ids(connection, text)
        return [self._live.setdefault(each, adopt(connection, each, entry)) for each, entry in found.items()]

    def end_check(self, *, clean: bool) -> None:
        for key in self._leased:
            project = self._shared.get(key)
            if project and (not clean or (key[0] is None and project.known_file_count > _MOST_SHARED_FILES)):
                del self._shared[key]
        self._leased.clear()
        keep = {each.id for each in self._shared.values()}
        for project in [each for each in self._live.values() if each.id not in keep]:
            if self._retry_at.get(project.id, 0.0) <= time.monotonic():
                self._remove(project)

    def remove_shared(self) -> None:
        self._shared.clear()
        self.end_check(clean=True)

    def _remove(self, project: Project) -> bool:
        self._self_starts.look_last(project)
        if not remove(project):
            self._retry_at[project.id] = time.monotonic() + _RETRY_SECONDS
            return False
        self._live.pop(project.id, None)
        self._retry_at.pop(project.id, None)
        return True

    def _note_account(self, connection: Connection) -> None:
        """So that `cleanup` can tell a project that is gone from one that another account cannot see."""
        ledger = self._session.ledger
        if ledger.path and connection.name == "owner" and not ledger.about("", "account"):
            ledger.note("account", connection.name, detail=account_of(connection))

    def _make_room(self) -> None:
        plan = self._session.plan
        if plan.max_projects is None:
            return
        idle = [key for key in self._shared if key not in self._leased]
        while len(self._live) >= plan.max_projects // plan.workers:
            if idle:
                project = self._shared.pop(idle.pop(0))
                if project.id in self._live:
                    self._remove(project)
            elif not self._await_a_deletion():
                raise CutShort("it needs more projects at once than the run may have", remedy="raise --max-projects")

    def _await_a_deletion(self) -> bool:
        """A deletion may be refused until the runtime has stopped. No project is waited for in vain twice."""
        waiting = [self._live[each] for each, retry in self._retry_at.items() if retry < math.inf]
        if waiting and until(self._session, lambda: any(map(self._remove, waiting))):
            return True
        self._retry_at = dict.fromkeys(self._retry_at, math.inf)
        return False

    def _need_removal(self) -> None:
        if self._session.offers("projects.create") and not self._session.offers("projects.delete"):
            raise Untested(
                "scratch projects could not be removed, as projects.delete is not offered",
                remedy="offer projects.delete, or name a disposable `fixtures.project` in alticheck.toml",
            )

    def _disposable_fixture(self) -> Project | None:
        fixture = self._session.plan.settings.fixtures.project
        can_create = self._session.offers("projects.create") and self._session.offers("projects.delete")
        return Project(self._session.owner, fixture.id) if fixture and fixture.disposable and not can_create else None

    def _adopt(self, creation: Reply, connection: Connection) -> None:
        """Treat the project as ours only if it carries the run's marker: a broken server may return another's id."""
        marker, can_look = self._session.plan.marker, self._session.offers("workspaces.get")
        looks: dict[str, Reply] = {}

        def leads_to_ours(candidate: str) -> bool:
            looks[candidate] = connection.call("workspaces.get", {"projectId": candidate})
            return looks[candidate].succeeded and looks[candidate].mentions(marker)

        if can_look and not creation.knows(PROJECT_ID):
            self._session.pace.poll(
                lambda: creation.learn(PROJECT_ID, leads_to_ours), "a new project to show", 4, set_up=True
            )
        project_id = creation.get(PROJECT_ID)
        if project_id is None or project_id in self._live:
            return
        if can_look and project_id not in looks:
            leads_to_ours(project_id)
        details = looks.get(project_id)
        shown = details if details and details.succeeded else creation
        if not (shown.mentions(marker) or (creation.mentions(marker) and _same_name(creation, shown))):
            return
        project = self._live[project_id] = adopt(connection, project_id, creation.sent)
        if shown is details:
            project.note_details(details)
        self._self_starts.note_new(project)


def _same_name(creation: Reply, details: Reply) -> bool:
    """For a project marked only in a field that the details leave out."""
    return details.holds(creation.sent.get("name", creation.sent.get("slug", "")))
