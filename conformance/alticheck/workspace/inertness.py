"""Which read starts a runtime or opens a terminal. Each trial takes a new project, so it is made only on suspicion."""

from typing import Any, Literal

from alticheck.outcomes import Blocked, Violation
from alticheck.session import Session
from alticheck.workspace import runtime, terminals
from alticheck.workspace.files import Project
from alticheck.workspace.runtime import CLOSE, GET, STATUS, STOP
from alticheck.workspace.scratch import Scratch
from alticheck_contract import tool_named
from alticheck_contract.limits import ACTIVE_TERMINALS

Down = Literal["stopped", "unprovisioned"]

MOMENT_SECONDS = 0.2
"""A transition may take this long to show."""

_UNREAD_SECONDS = 1.5
_SET_UP_READS: tuple[tuple[str, Down], ...] = (
    (GET, "unprovisioned"),
    (STATUS, "unprovisioned"),
    ("workspaces.get", "stopped"),
    ("workspace.files.list", "stopped"),
    (GET, "stopped"),
    (STATUS, "stopped"),
)


def read_arguments(project: Project, tool: str) -> dict[str, Any]:
    """The plainest ones."""
    if tool == "workspace.file.read":
        return {"path": next(iter(project.paths()), "README.md"), "encoding": "base64"}
    if tool in ("workspace.search", "workspace.source.hierarchy"):
        return {"manifestVersion": project.manifest} | ({"query": "module"} if tool == "workspace.search" else {})
    return {"scope": "project"} if tool == "workspace.settings.get" else {}


def starts_a_runtime(session: Session, tool: str, was: Down) -> bool | None:
    """None if the runtime does not stay down even while the tool is not called."""
    project, other = session.kept(Scratch).bare(), runtime.witness(session, other_than=tool)

    def is_down_after(seconds: float) -> bool:
        session.pace.sleep(seconds)
        return runtime.phase(project, other) == "down"

    if was == "stopped":
        runtime.ensure_running(project)
    arguments = read_arguments(project, tool)
    if was == "stopped":
        project.do(STOP, runtime.new_operation(project, STOP))
        session.pace.poll(lambda: is_down_after(0), "a runtime to stop unread")
    if not is_down_after(_UNREAD_SECONDS):
        return None
    project.call(tool, arguments)
    return not is_down_after(MOMENT_SECONDS)


def _starting_read(session: Session) -> str | None:
    return next(
        (tool for tool, was in _SET_UP_READS if session.offers(tool) and starts_a_runtime(session, tool, was)), None
    )


def blame_a_starting_read(session: Session) -> None:
    """Before a tool fails for a runtime that it did not start: the reads of the set-up may have done so."""
    if tool := session.kept(_starting_read):
        clause = "status.inert" if tool == STATUS else "runtime.reads-inert"
        raise Violation(tool_named(tool), clause, expected="no start", got="a runtime that starts")


def opens_a_terminal(session: Session, tool: str) -> bool:
    """On a runtime that the tool has not read yet, as it may open one only where there is none."""
    project, other = session.kept(Scratch).bare(), runtime.witness(session, other_than=tool)
    runtime.ensure_running(project, other)
    is_counted = other != tool and terminals.terminal_count(project, other) is not None

    def count() -> int:
        if is_counted:
            return terminals.terminal_count(project, other) or 0
        session.pace.sleep(MOMENT_SECONDS)
        return ACTIVE_TERMINALS - terminals.free_slots(project, ACTIVE_TERMINALS)

    if (before := count()) != count():
        raise Blocked(
            "counting a runtime's terminals changes their number", needs=tool_named(other if is_counted else CLOSE)
        )
    project.call(tool)
    return count() > before


def _opening_read(session: Session) -> str | None:
    try:
        return next((tool for tool in (STATUS, GET) if session.offers(tool) and opens_a_terminal(session, tool)), None)
    except Blocked:
        return None


def blame_an_opening_read(session: Session) -> None:
    """Before `terminal.open` fails for a slot that is taken: a read may have taken it."""
    if tool := session.kept(_opening_read):
        raise Violation(tool_named(tool), "status.inert", expected="no new terminal", got="one")
