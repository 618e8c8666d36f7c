"""Status and activity: only activity extends a runtime's idle time."""

from alticheck.checking import Control, Project, Session, Untested, Violation, checks
from alticheck.resources import runtime
from alticheck.resources.runtime import GET, READ, STATUS
from alticheck.resources.runtime_projects import running_project, time_a_resume
from alticheck.topics.runtime.inertness import opens_a_terminal, starts_by_reading
from alticheck.topics.terminals.driver import close_standing, free_slots, standing_terminal, terminal_count
from alticheck.topics.terminals.idleness import ACTIVITY, Idleness, clock_has_moved, idleness, let_time_pass, not_shown
from alticheck.topics.valid_calls import valid_call
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import ACTIVE_TERMINALS

_LONG_IDLE_SECONDS = 2 * 3600


@checks("status.inert", tool=STATUS, depth="smoke")
def test_status_can_be_read(session: Session) -> None:
    assert valid_call(session, tool_named(STATUS)).send().ok
    session.credit_only(STATUS)


@checks("status.activity", tool=ACTIVITY, depth="smoke")
def test_activity_is_accepted(session: Session) -> None:
    assert running_project(session).call(ACTIVITY).ok
    session.credit_only(ACTIVITY)


@checks("status.inert", tool=[STATUS, GET])
def test_reading_creates_no_terminal(session: Session, tool: Tool) -> None:
    project = running_project(session)
    close_standing(project)

    assert project.call(tool).ok

    session.pace.watch(lambda: None)  # a count may open terminals, which would get in the way of a late one
    count = terminal_count(project)
    has_none = count == 0 if count is not None else free_slots(project, ACTIVE_TERMINALS) == ACTIVE_TERMINALS
    assert has_none or not opens_a_terminal(session, tool.short), "no new terminal"


def _idle_for_a_while(
    project: Project, last_resort: str = "", *, patient: bool = False
) -> tuple[str, Idleness, Idleness]:
    """A tool that shows the idle time, and what it showed before and after a pause.

    With `patient`, the late effects of earlier calls pass first.
    """
    session = project.session
    if patient:
        session.pace.watch(lambda: None)
    shown = {tool: idleness(project, tool) for tool in (GET, STATUS) if session.offers(tool)}
    let_time_pass(session, patient=patient)
    for tool in sorted(shown, key=lambda each: each == last_resort):
        idleness(project, tool)  # if reading counts as activity, that may show only in the next reply
        later = idleness(project, tool)
        if later.timestamps != shown[tool].timestamps and not patient:
            return _idle_for_a_while(project, last_resort, patient=True)
        if later.timestamps != shown[tool].timestamps:
            reader = _tool_that_counts_as_activity(project, tool)
            raise Violation(tool_named(reader), "status.inert", expected="no activity", got="some")
        if later.can_show_activity(shown[tool]):
            return tool, shown[tool], later
    raise not_shown()


def _tool_that_counts_as_activity(project: Project, tool: str) -> str:
    """Both tools were read, and one of them counted as activity: `tool`, if it does so alone."""
    before = idleness(project, tool)
    let_time_pass(project.session, patient=True)
    idleness(project, tool)
    return tool if idleness(project, tool).timestamps != before.timestamps else runtime.witness(project.session, tool)


def _sees_activity(project: Project, via: str, first: Idleness, second: Idleness) -> bool:
    looks = [second]

    def was_reset() -> bool:
        looks.append(idleness(project, via))
        return looks[-1].was_reset(looks[-2], first)

    return bool(project.session.pace.watch(was_reset))


@checks("status.inert", tool=[STATUS, GET, READ])
def test_reading_does_not_extend_the_idle_time(session: Session, tool: Tool) -> None:
    project = running_project(session)
    arguments = {}
    if tool.short == READ:
        terminal = standing_terminal(project)
        terminal.say()  # once the shell is up, it prints nothing more that could count as activity
        arguments = {"sessionId": terminal.handle}

    def extends(*, patient: bool) -> bool:
        via, first, second = _idle_for_a_while(project, tool.short, patient=patient)
        assert project.call(tool, arguments).ok
        return _sees_activity(project, via, first, second)

    is_extended = extends(patient=False) and extends(patient=True)

    assert not is_extended, "the idle time to run on"


@checks("status.inert", tool=[STATUS, GET], needs=["clock"], alone=True)
def test_reading_restarts_no_runtime_that_was_left_idle(session: Session, control: Control, tool: Tool) -> None:
    time_a_resume(session)
    project = running_project(session)
    control.advance(_LONG_IDLE_SECONDS)
    project.reread_generation()

    restarts = starts_by_reading(project, tool.short)

    if restarts is None:
        raise Untested("the runtime is not down after two idle hours", remedy="stop idle runtimes by the clock")
    assert not restarts, "no start"


@checks("status.activity", tool=ACTIVITY)
def test_activity_restarts_the_idle_time(session: Session) -> None:
    project = running_project(session)
    via, first, second = _idle_for_a_while(project)

    assert project.call(ACTIVITY).ok

    restarted = _sees_activity(project, via, first, second)
    if not restarted and second.durations == first.durations and not clock_has_moved(project, via):
        raise not_shown()
    assert restarted, "the idle time to start again"
