"""Declarations of the terminal tools, and of `workspace.status` and `workspace.activity`."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

from alticheck.outcomes import Untested
from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.runtime import CLOSE, GET, OPEN, READ, STATUS, ensure_running
from alticheck.resources.runtime_projects import running_project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.terminals import driver as terminals
from alticheck.topics.terminals.driver import RESIZE, WRITE, Terminal, standing_terminal
from alticheck.topics.terminals.idleness import ACTIVITY
from alticheck.topics.valid_calls import ArgumentNotes, ValidCall, declare
from alticheck_contract.limits import ACTIVE_TERMINALS, TERMINAL_NAME_CHARACTERS

_NAME = ArgumentNotes(
    samples={"letters, digits, `_` and `-`": "Aa-0_Zz9"}, sizes={"minLength": 1, "maxLength": TERMINAL_NAME_CHARACTERS}
)


def _terminal(session: Session) -> Terminal:
    return standing_terminal(running_project(session))


def runtime_read(tool: str, session: Session) -> ValidCall:
    """A server may have nothing to show of a runtime that was never provisioned."""
    project = any_project(session)
    return ValidCall(running_project(session) if project.call(tool).refused else project)


declare(STATUS)(partial(runtime_read, STATUS))


@declare(ACTIVITY, clause="status.activity", viewers_may_call=True)
def activity(session: Session) -> ValidCall:
    """Its only trace is the idle time, which moves by itself: the checks of `status.activity` read that."""
    return ValidCall(running_project(session), invisible=True)


def _collects_terminals(project: Project) -> None:
    """The key of a shared project for this tool alone: a terminal whose handle was withheld cannot be closed."""


@declare(OPEN, clause="terminal.max-four", arguments={"name": _NAME})
def open_terminal(session: Session) -> ValidCall:
    scratch = session.kept(Scratch)
    project = scratch.shared(_collects_terminals)
    if project.changes.count(OPEN) - project.changes.count(CLOSE) >= ACTIVE_TERMINALS - 1:
        scratch.retire(project)
        project = scratch.shared(_collects_terminals)
    ensure_running(project)
    before = terminals.terminal_count(project)
    if before is None:
        return ValidCall(
            project, terminals.open_arguments(), state=lambda: terminals.free_slots(project, ACTIVE_TERMINALS)
        )

    def added() -> int:
        return (terminals.terminal_count(project) or 0) - before

    return ValidCall(project, terminals.open_arguments(), state=added, applied=added)


def _answers(session: Session) -> bool:
    try:
        return bool(_terminal(session).say())
    except Untested:
        return False


@declare(READ)
def read(session: Session) -> ValidCall:
    terminal = _terminal(session)
    terminal.listen()
    return ValidCall(terminal.project, {"sessionId": terminal.handle, "cursor": terminal.cursor})


@declare(WRITE, clause="terminal.write-size", repeat="acts again")
def write(session: Session) -> ValidCall:
    answers, terminal, word = session.kept(_answers), _terminal(session), terminals.new_word()
    return ValidCall(
        terminal.project,
        {"sessionId": terminal.handle, "data": f"echo {word}\n"},
        state=(lambda: word.encode() in terminal.listen()) if answers else None,
        invisible=not answers,
        verify_readers=lambda: terminal.blame_the_cursor(word),
    )


def _shows_sizes(session: Session) -> str | None:
    """A tool that shows a terminal's size."""
    terminal = _terminal(session)
    tools = (GET, STATUS, READ) if terminal.try_resize(91, 37).succeeded else ()
    return next((each for each in tools if (91, 37) in terminals.shown_sizes(terminal, (each,))), None)


def _new_sizes(session: Session) -> Iterator[tuple[int, int]]:
    """Each differs from the one before it, and from those that checks choose."""
    return zip(cycle(range(201, 390)), cycle(range(101, 190)))


@declare(RESIZE, clause="terminal.values")
def resize(session: Session) -> ValidCall:
    shows, terminal = session.kept(_shows_sizes), _terminal(session)
    size = next(session.kept(_new_sizes))
    return ValidCall(
        terminal.project,
        {"sessionId": terminal.handle, "cols": size[0], "rows": size[1]},
        state=(lambda: size in terminals.shown_sizes(terminal, (shows,))) if shows else None,
        invisible=not shows,
    )


@declare(CLOSE, clause="terminal.closed", repeat="harmless")
def close(session: Session) -> ValidCall:
    terminal = _terminal(session)
    return ValidCall(terminal.project, {"sessionId": terminal.handle}, state=terminal.is_usable)
