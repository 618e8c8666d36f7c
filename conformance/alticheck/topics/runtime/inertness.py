"""Which read starts a runtime or opens a terminal, at once or a little later.

All reads are first called on one project. A trial of one read takes a new project, so it runs only on suspicion.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources import runtime
from alticheck.resources.files import Project
from alticheck.resources.runtime import CLOSE, GET, STATUS, STOP
from alticheck.resources.runtime_projects import stopped_project, time_a_resume, unprovisioned_project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.blame import Suspect, blame
from alticheck.topics.terminals import driver as terminals
from alticheck_contract import CLAUSES, tool_named
from alticheck_contract.limits import ACTIVE_TERMINALS

Down = Literal["stopped", "unprovisioned"]

READS = [STATUS, *(each.short for each in CLAUSES["runtime.reads-inert"].tools)]

_DETAILS, _LIST = "workspaces.get", "workspace.files.list"
_SET_UP_READS: dict[Down, tuple[str, ...]] = {
    "unprovisioned": (GET, STATUS, _LIST),
    "stopped": (_DETAILS, GET, STATUS, _LIST),
}


def read_arguments(project: Project, tool: str) -> Arguments:
    """Basic arguments. A server may show no files while the runtime is down, and then made-up ones will do."""
    if tool not in ("workspace.file.read", "workspace.search", "workspace.source.hierarchy"):
        return {"scope": "project"} if tool == "workspace.settings.get" else {}
    manifest, paths = ("0" * 64, []) if project.call(_LIST).refused else project.snapshot()
    if tool == "workspace.file.read":
        return {"path": next(iter(paths), "README.md"), "encoding": "base64"}
    return {"manifestVersion": manifest} | ({"query": "module"} if tool == "workspace.search" else {})


def start_probe(project: Project, via: str | None = None) -> Callable[[], bool]:
    """A probe for `pace.watch`, which is true once the runtime is up or its count of starts has risen."""
    before = runtime.starts(project)
    return lambda: runtime.starts(project) != before or runtime.phase(project, via) != "down"


def down_project(session: Session, was: Down, via: str | None = None) -> Project:
    """A shared project whose runtime is down. This first measures how long a start takes to show."""
    time_a_resume(session)
    return stopped_project(session, via) if was == "stopped" else unprovisioned_project(session, via)


def is_cleared(session: Session, tool: str, was: Down) -> bool:
    """Whether the runtime stayed down after a call of each read, this one among them."""
    return tool in session.kept(_ReadTogether(was))


@dataclass(frozen=True)
class _ReadTogether:
    """Calls every read on one project. Gives those that were answered, or none if the runtime then started."""

    was: Down

    def __call__(self, session: Session) -> set[str]:
        with suppress(Blocked, Violation, Untested):  # each read is then tested alone, which reports the cause
            project = down_project(session, self.was)
            has_started = start_probe(project)
            answered = {tool for tool in READS if session.offers(tool) and _is_answered(project, tool)}
            if not session.pace.watch(has_started):
                return answered
            session.kept(Scratch).retire(project)
        return set()


def _is_answered(project: Project, tool: str) -> bool:
    with suppress(Blocked, Violation, Untested):
        reply = project.call(tool, read_arguments(project, tool))
        return reply.succeeded or reply.refused
    return False


def starts_by_reading(project: Project, tool: str) -> bool | None:
    """None if the runtime does not stay down even while the tool is not called."""
    session = project.session
    arguments = read_arguments(project, tool)
    has_started = start_probe(project, runtime.witness(session, other_than=tool))
    if session.pace.watch(has_started):
        return None
    project.call(tool, arguments)
    return bool(session.pace.watch(has_started))


def starts_a_runtime(session: Session, tool: str, was: Down) -> bool | None:
    """As `starts_by_reading`, on a project that no other read has touched."""
    return session.kept(_starting_read(tool, was))


def _starting_read(tool: str, was: Down) -> Suspect:
    clause = "status.inert" if tool == STATUS else "runtime.reads-inert"
    return Suspect(tool, clause, _resumes if was == "stopped" else _provisions)


def _resumes(session: Session, tool: str) -> bool | None:
    project, other = session.kept(Scratch).bare(), runtime.witness(session, other_than=tool)
    runtime.ensure_running(project)
    project.do(STOP, runtime.new_operation(project, STOP))
    session.pace.poll(lambda: runtime.phase(project, other) == "down", "a runtime to stop unread", set_up=True)
    if tool != _DETAILS:
        runtime.note_rest(project)  # reads the details now, or a refusal of the tool would read them in the trial
    return _then_stop(project, starts_by_reading(project, tool))


def _provisions(session: Session, tool: str) -> bool | None:
    scratch = session.kept(Scratch)
    project = scratch.bare()
    if not (starts := _then_stop(project, starts_by_reading(project, tool))):
        return starts
    # A new project may start by itself after a while, so watch an unread one for just as long.
    has_started = start_probe(project := scratch.bare(), runtime.witness(session, other_than=tool))
    return _then_stop(project, None if any(session.pace.watch(has_started) for _ in range(2)) else True)


def _then_stop(project: Project, finding: bool | None) -> bool | None:
    """Stop a runtime that may run, so that several trials in one check do not use up the account's quota."""
    if finding is not False:
        with suppress(Blocked, Untested):
            project.call(STOP, runtime.new_operation(project, STOP, "force"))
    return finding


def blame_a_starting_read(session: Session, *phases: Down) -> None:
    """Before a tool fails for a runtime that it did not start: the reads of the set-up may have done so."""
    suspects = (_starting_read(tool, was) for was in phases or _SET_UP_READS for tool in _SET_UP_READS[was])
    blame(session, suspects, expected="no start", got="a runtime that starts")


def comes_provisioned(session: Session) -> bool:
    """Whether a new project's runtime starts whichever tool watches it."""
    return all(
        starts_a_runtime(session, each, "unprovisioned") is None for each in {GET, STATUS} if session.offers(each)
    )


def none_unprovisioned(session: Session) -> Untested:
    """The outcome for a new project whose runtime already runs. Raises instead if a read started it."""
    if not comes_provisioned(session):
        blame_a_starting_read(session, "unprovisioned")
    return NoFixture("new projects come provisioned", remedy="let a test account's projects start unprovisioned")


def opens_a_terminal(session: Session, tool: str) -> bool:
    """Tried on a runtime that the tool has not read yet, as it may open a terminal only if there is none."""
    project, other = session.kept(Scratch).bare(), runtime.witness(session, other_than=tool)
    runtime.ensure_running(project, other)
    is_counted = other != tool and terminals.terminal_count(project, other) is not None

    def count() -> int:
        if is_counted:
            return terminals.terminal_count(project, other) or 0
        return ACTIVE_TERMINALS - terminals.free_slots(project, ACTIVE_TERMINALS)

    def later_count() -> int:
        session.pace.watch(lambda: None)  # to count by opening terminals would get in the way of a late one
        return count()

    if (before := count()) != later_count():
        raise Blocked(
            "counting a runtime's terminals changes their number", needs=tool_named(other if is_counted else CLOSE)
        )
    project.call(tool)
    return later_count() > before


def _surely_opens_a_terminal(session: Session, tool: str) -> bool:
    with suppress(Blocked):
        return opens_a_terminal(session, tool)
    return False


def blame_an_opening_read(session: Session) -> None:
    """Before `terminal.open` fails for a slot that is taken: a read may have taken it."""
    suspects = (Suspect(tool, "status.inert", _surely_opens_a_terminal) for tool in (STATUS, GET))
    blame(session, suspects, expected="no new terminal", got="one")
