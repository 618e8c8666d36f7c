"""Status and activity: only activity extends a runtime's idle time."""

from alticheck.checking import Control, Project, Session, Violation, checks
from alticheck.workspace import runtime
from alticheck.workspace.idleness import ACTIVITY, Idleness, clock_has_moved, idleness, let_time_pass, not_shown
from alticheck.workspace.inertness import opens_a_terminal
from alticheck.workspace.recipes import valid_call
from alticheck.workspace.runtime import GET, READ, STATUS
from alticheck.workspace.runtime_projects import running_project
from alticheck.workspace.terminals import close_standing, free_slots, standing_terminal, terminal_count
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import ACTIVE_TERMINALS

_LONG_IDLE_SECONDS = 2 * 3600


@checks("status.inert", tool=STATUS, depth="smoke")
def test_status_can_be_read(session: Session) -> None:
    assert valid_call(session, tool_named(STATUS)).send().ok


@checks("status.activity", tool=ACTIVITY, depth="smoke")
def test_activity_is_accepted(session: Session) -> None:
    assert running_project(session).call(ACTIVITY).ok


@checks("status.inert", tool=[STATUS, GET])
def test_reading_creates_no_terminal(session: Session, tool: Tool) -> None:
    project = running_project(session)
    close_standing(project)

    assert project.call(tool).ok

    count = terminal_count(project)
    has_none = count == 0 if count is not None else free_slots(project, ACTIVE_TERMINALS) == ACTIVE_TERMINALS
    assert has_none or not opens_a_terminal(session, tool.short), "no new terminal"


def _idle_for_a_while(project: Project, rather_not: str = "") -> tuple[str, Idleness, Idleness]:
    """A tool that shows the idle time, and what it showed before and after a pause."""
    session = project.session
    shown = {tool: idleness(project, tool) for tool in (GET, STATUS) if session.offers(tool)}
    let_time_pass(session)
    for tool in sorted(shown, key=lambda each: each == rather_not):
        idleness(project, tool)  # if reading counts as activity, that may show only in the next reply
        later = idleness(project, tool)
        if later.moments != shown[tool].moments:
            raise Violation(tool_named(_extender(project, tool)), "status.inert", expected="no activity", got="some")
        if later.can_show_activity(shown[tool]):
            return tool, shown[tool], later
    raise not_shown()


def _extender(project: Project, tool: str) -> str:
    """Both tools were read, and one of them counted as activity: `tool`, if it does so alone."""
    before = idleness(project, tool)
    let_time_pass(project.session)
    idleness(project, tool)
    return tool if idleness(project, tool).moments != before.moments else runtime.witness(project.session, tool)


@checks("status.inert", tool=[STATUS, GET, READ])
def test_reading_does_not_extend_the_idle_time(session: Session, tool: Tool) -> None:
    project = running_project(session)
    arguments = {}
    if tool.short == READ:
        terminal = standing_terminal(project)
        terminal.say()  # once the shell is up, it prints nothing more that could count as activity
        session.pace.sleep(0.3)
        arguments = {"sessionId": terminal.handle}
    via, first, second = _idle_for_a_while(project, rather_not=tool.short)

    assert project.call(tool, arguments).ok

    assert not idleness(project, via).was_reset(second, first), "the idle time to run on"


@checks("status.inert", tool=[STATUS, GET], needs=["clock"], alone=True)
def test_reading_restarts_no_runtime_that_was_left_idle(session: Session, control: Control, tool: Tool) -> None:
    project = running_project(session)
    control.advance(_LONG_IDLE_SECONDS)
    project.reread_generation()
    before = runtime.starts(project)

    assert project.call(tool).ok

    assert runtime.starts(project) == before, "no start"


@checks("status.activity", tool=ACTIVITY)
def test_activity_restarts_the_idle_time(session: Session) -> None:
    project = running_project(session)
    via, first, second = _idle_for_a_while(project)

    assert project.call(ACTIVITY).ok

    restarted = session.pace.poll(lambda: idleness(project, via).was_reset(second, first), "activity to show", 1)
    if not restarted and second.gauges == first.gauges and not clock_has_moved(project, via):
        raise not_shown()
    assert restarted, "the idle time to start again"
