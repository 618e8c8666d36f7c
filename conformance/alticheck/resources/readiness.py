"""Making a new project's workspace usable: servers differ in how soon it is, and whether it must be provisioned."""

import re
import time
from collections.abc import Callable

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.files import Project
from alticheck.resources.removal import aside, until
from alticheck.resources.runtime import GET, PROVISION, ensure_running, look, witness
from alticheck.resources.session import Session

_NOT_READY = re.compile(
    r"provision|not.?(?:ready|running|active|started)|pending|initiali|creating|starting|prepar|inactive|warming",
    re.IGNORECASE,
)
_GRACE_SECONDS = 4.0
_SELF_START_SECONDS = 10.0


class SelfStarts:
    """Finds out whether a new project's runtime starts by itself, which makes each project billable.

    It watches one new project at a time, until one has run, or has stayed down for a while.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._watched: Project | None = None
        self._began, self._since = time.monotonic(), 0.0
        self._uncounted: list[Project] = []
        self._come_running: bool | None = None if session.offers(witness(session)) else False

    def note_new(self, project: Project) -> None:
        if self._come_running or self._session.spending.projects_come_running:
            self._session.ledger.note("runtime", project.home.name, project.id)
        elif self._come_running is None:
            self._uncounted.append(project)
            if self._watched is None or not self._is_untouched(self._watched):
                self._watched, self._since = project, self._now()
                self.look()

    def look_last(self, project: Project) -> None:
        """Call this before a project is removed."""
        if project is self._watched:
            self.look()
            self._watched = None

    def look(self) -> None:
        session, project = self._session, self._watched
        if self._come_running is not None or project is None or not self._is_untouched(project):
            return
        with aside(session):
            state = look(project)
            if state.clear_phase == "moving":  # a workspace that is being made may come to rest either way
                until(session, lambda: look(project).clear_phase != "moving")
                state = look(project)
            if state.clear_phase in ("running", "moving") or (state.looks_running and session.offers(GET)):
                self._count()
        if self._come_running is None and self._now() - self._since > _SELF_START_SECONDS:
            self._come_running = False

    def are_free(self) -> bool:
        """Whether new projects cost nothing. If that is not known yet, the watched one gets time to start."""

        def is_settled() -> bool:
            self.look()
            return self._come_running is not None

        if self._watched and not is_settled():
            self._session.pace.watch(is_settled)
        return not self._session.spending.projects_come_running

    def _count(self) -> None:
        session, self._come_running = self._session, True
        session.spending.note_projects_come_running()
        session.spending.add(len(self._uncounted))
        for project in self._uncounted:
            session.ledger.note("runtime", project.home.name, project.id)

    def _is_untouched(self, project: Project) -> bool:
        return project.last_lifecycle_call is None and "projects.delete" not in project.changes

    def _now(self) -> float:
        """Waits on a simulated clock count too."""
        return max(time.monotonic() - self._began, self._session.pace.slept)


class Readiness:
    """What this worker has learnt about new workspaces."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.needs_provisioning = False
        self._writes_come_later = False
        self._writes_probed = False

    def make_usable(self, project: Project) -> None:
        if self.needs_provisioning:
            ensure_running(project)
        if not self._session.offers("workspace.files.list"):
            return
        try:
            project.snapshot()  # always: an earlier project may have seemed ready only because it was asked late
        except (Blocked, AssertionError):
            self._until_accepted(project, lambda: project.call("workspace.files.list"))
        if self._session.offers("workspace.file.write") and (self._writes_come_later or not self._writes_probed):
            self._probe_writes(project)

    def _probe_writes(self, project: Project) -> None:
        path = project.new_path("probe/probe.txt")

        def write() -> Reply:
            project.snapshot()
            project.reread_generation()
            return project.try_write(path, "probe")

        try:
            self._writes_come_later = not self._until_accepted(project, write) or self._writes_come_later
            if self._session.offers("workspace.file.delete"):
                project.try_delete(path)
        except (Blocked, AssertionError):
            self._writes_come_later = False  # a broken tool is for its own checks to report
        self._writes_probed = True

    def _until_accepted(self, project: Project, attempt: Callable[[], Reply]) -> bool:
        """Wait, and provision if waiting does not help. True if the first attempt was accepted."""
        first = attempt()
        if first.ok:
            return True

        def is_accepted_after(what: str, seconds: float | None = None) -> bool:
            return bool(self._session.pace.poll(lambda: attempt().succeeded, what, seconds, set_up=True))

        said = first.error.text if first.error else ""
        can_provision = self._session.offers(PROVISION) and not self.needs_provisioning
        patience = None if _NOT_READY.search(said) and not can_provision else _GRACE_SECONDS
        if is_accepted_after("a new workspace", patience):
            return False
        if can_provision:
            try:
                ensure_running(project)
            except Untested:
                # Without the permission, only a long wait can tell a slow start from a missing one.
                if is_accepted_after("a new workspace to start by itself"):
                    return False
                raise
            if is_accepted_after("a provisioned workspace", None if _NOT_READY.search(said) else 10):
                self.needs_provisioning = True
                return False
        first.require()
        return False
