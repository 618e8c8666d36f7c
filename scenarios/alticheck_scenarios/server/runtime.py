"""The runtime's lifecycle: provision, stop and resume, each acting once, and reads that start nothing."""

import uuid

import pytest

from alticheck.checking import (
    Blocked,
    People,
    Project,
    Reply,
    Session,
    ValidCall,
    Violation,
    checks,
    checks_each,
)
from alticheck.json_types import Arguments
from alticheck.resources import runtime
from alticheck.resources.runtime import GET, OPEN, PROVISION, RESUME, STATUS, STOP, at_rest, new_operation
from alticheck.resources.runtime_projects import (
    cycling_project,
    running_project,
    stopped_project,
    unprovisioned_project,
)
from alticheck.resources.runtime_states import Phase
from alticheck.topics.racing import race
from alticheck.topics.runtime import inertness
from alticheck.topics.runtime.inertness import Down, blame_a_starting_read
from alticheck.topics.terminals.driver import closing, terminal_of
from alticheck.topics.valid_calls import ReusableCall, valid_call
from alticheck_contract import CLAUSES, Tool, tool_named

LIFECYCLE = [PROVISION, STOP, RESUME]
READS = [GET, "workspaces.get", "workspace.files.list", "workspace.git.status"]
FURTHER_READS = [each for each in CLAUSES["runtime.reads-inert"].tools if each.short not in READS]

_RACERS = 3


def _reaches_according_to_status(project: Project, wanted: Phase) -> bool:
    """`runtime.get` may show a wrong state, or itself start what was stopped."""
    if runtime.phase(project, STATUS) == wanted:
        return True
    if wanted != "down" or not runtime.reaches(project, "running", STATUS):
        return False
    return project.call(STOP, new_operation(project, STOP)).succeeded and runtime.reaches(project, "down", STATUS)


def _assert_reaches(project: Project, wanted: Phase, reply: Reply) -> None:
    """If only `runtime.get` fails to show the phase, that tool fails instead of the one that was called."""
    if runtime.reaches(project, wanted, set_up=False):
        return
    stuck_in = runtime.phase(project)
    if project.session.offers(STATUS) and _reaches_according_to_status(project, wanted):
        raise Violation(tool_named(GET), "runtime.reads-inert", expected="the runtime's state", got="another")
    assert stuck_in in (wanted, "moving"), f"the runtime to be {wanted}"
    raise runtime.too_slow(wanted, reply.tool)


@checks("runtime.reads-inert", tool=GET, depth="smoke")
def test_runtime_can_be_read(session: Session) -> None:
    assert valid_call(session, tool_named(GET)).send().ok
    session.credit_only(GET)


@checks("runtime.values", tool=PROVISION, depth="smoke")
def test_provisioned_runtime_runs(session: Session) -> None:
    project = cycling_project(session) if session.plan.depth == "smoke" else unprovisioned_project(session)
    if project.changes.count(PROVISION) or at_rest(project) == "running":
        call = valid_call(session, tool_named(PROVISION))
        assert call.project
        project = call.project

    reply = runtime.try_provision(project, new_operation(project, PROVISION))

    assert reply.ok
    _assert_reaches(project, "running", reply)


@checks("runtime.values", tool=STOP, depth="smoke")
def test_stopped_runtime_no_longer_runs(session: Session) -> None:
    _stops(cycling_project(session), "graceful")


@checks("runtime.values", "runtime.idempotent", tool=STOP)
def test_runtime_can_be_stopped_by_force(session: Session) -> None:
    project = cycling_project(session)
    arguments = _stops(project, "force")
    generation = project.current_generation()

    _repeat(project, STOP, arguments)

    _assert_stays(project, "down")
    assert project.current_generation() == generation, "no further generation for a repeat"


def _stops(project: Project, mode: str) -> Arguments:
    runtime.ensure_running(project)

    reply = project.call(STOP, arguments := new_operation(project, STOP, mode))

    assert reply.ok
    _assert_reaches(project, "down", reply)
    return arguments


@checks("runtime.resume-id", tool=RESUME, depth="smoke")
def test_stopped_runtime_resumes_with_its_operation_id(session: Session) -> None:
    project = cycling_project(session)
    runtime.ensure_stopped(project)

    reply = runtime.try_resume(project)

    if reply.refused:
        blame_a_starting_read(session)
    assert reply.ok, "a result for the id of the stop, or of the provision"
    _assert_reaches(project, "running", reply)


@checks("runtime.resume-id", tool=RESUME)
def test_resume_with_another_id_is_refused(session: Session) -> None:
    project = cycling_project(session)
    earlier = runtime.stopped_with_id(project)
    project.do(RESUME, {"operationId": earlier})
    runtime.ensure_running(project)
    current = runtime.stopped_with_id(project)
    elsewhere = runtime.stopped_with_id(stopped_project(session))

    assert project.call(RESUME, {"operationId": str(uuid.uuid4())}).refused, "a refusal of a fresh id"
    assert project.call(RESUME, {"operationId": elsewhere}).refused, "a refusal of another runtime's id"
    if earlier != current:  # it may count as a replay, which starts nothing either
        _repeat(project, RESUME, {"operationId": earlier})
    _assert_stays(project, "down")

    reply = project.call(RESUME, {"operationId": current})
    if reply.refused:
        blame_a_starting_read(session)
    assert reply.ok, "a result for the stopped runtime's id"
    _assert_reaches(project, "running", reply)


@checks("runtime.values", tool=LIFECYCLE, verifies=False)
def test_value_outside_the_contract_is_refused(spare: ValidCall, tool: Tool) -> None:
    operation = spare.arguments["operationId"]
    flaws: list[Arguments] = [{"operationId": each} for each in ("", "operation-1", operation[:-1], f"{operation}0")]
    flaws += [{"scaffold": each} for each in ("rtl-starter-v2", "") if tool.short == PROVISION]
    flaws += [{"mode": each} for each in ("hard", "") if tool.short == STOP]

    for flaw in flaws:
        assert spare.send(flaw).refused

    _assert_no_late_change(spare)


def _assert_no_late_change(spare: ValidCall) -> None:
    spare.session.pace.watch(lambda: spare.read_state() != spare.state_before)
    spare.assert_unchanged()


@checks("runtime.authority", tool=LIFECYCLE, verifies=False)
def test_member_without_authority_changes_no_runtime(session: Session, people: People, tool: Tool) -> None:
    people.colleague("viewer")
    project = session.kept(ReusableCall).of(tool).project
    assert project
    people.member(project, "editor")  # authority that someone once had is not current
    viewer = people.member(project, "viewer").connection
    spare = session.kept(ReusableCall).of(tool)

    assert spare.send(by=viewer).refused
    _assert_no_late_change(spare)


def _repeat(project: Project, tool: Tool | str, arguments: Arguments) -> Reply:
    reply = project.call(tool, arguments)
    assert reply.refused or reply.ok
    return reply


def _assert_stays(project: Project, phase: Phase) -> None:
    starts = runtime.starts(project)
    has_moved = project.session.pace.watch(lambda: runtime.phase(project) != phase or runtime.starts(project) != starts)
    if has_moved and phase == "down":
        blame_a_starting_read(project.session)
    assert not has_moved, f"the runtime to stay {phase}"
    runtime.note_rest(project)


def _goal(tool: Tool) -> Phase:
    return "down" if tool.short == STOP else "running"


@checks("runtime.idempotent", tool=LIFECYCLE)
def test_repeat_after_the_call_has_acted_does_nothing(session: Session, call: ValidCall, tool: Tool) -> None:
    project = call.project
    assert project
    call.send().require()
    _assert_reaches(project, _goal(tool), _repeat(project, tool, call.arguments))
    before = project.current_generation(), runtime.run_marks(project)

    if tool.short == STOP:
        reply = _repeat(project, tool, call.arguments)
        _assert_stays(project, "down")
    else:
        reply = _repeat_leaves_work_alone(project, tool, call.arguments)

    assert (project.current_generation(), runtime.run_marks(project)) == before, "no further start or generation"
    assert call.applied is None or call.applied() == 1, "one start"
    if reply.refused:
        session.advise("A repeat with the same `operationId` is refused, so a client cannot retry an uncertain call.")


def _repeat_leaves_work_alone(project: Project, tool: Tool, arguments: Arguments) -> Reply:
    if tool.short == PROVISION and project.session.offers("workspace.file.write"):
        for path in project.paths()[:2]:  # a scaffold that is laid down again would undo this
            project.write(path, f"// {project.session.unique()}\n")
    files = project.snapshot()
    with closing(project) as try_open:
        handles = [try_open()] if project.session.offers(OPEN) else []
        terminals = [terminal_of(project, each) for each in handles if each.succeeded]
        usable = [each for each in terminals if each.is_usable()]
        reply = _repeat(project, tool, arguments)
        _assert_stays(project, "running")
        assert all(each.is_usable() for each in usable), "an open terminal to live on"
    assert project.snapshot() == files, "the files to stay as they were"
    return reply


@checks("runtime.idempotent", tool=STOP)
def test_late_repeat_of_a_stop_leaves_the_resumed_runtime_running(session: Session) -> None:
    project = cycling_project(session)
    runtime.ensure_running(project)
    arguments = new_operation(project, STOP)
    project.do(STOP, arguments)
    runtime.ensure_running(project)

    _repeat(project, STOP, arguments)

    _assert_stays(project, "running")


@checks("runtime.idempotent", tool=PROVISION)
def test_late_repeat_of_a_provision_leaves_the_stopped_runtime_stopped(session: Session) -> None:
    call = valid_call(session, tool_named(PROVISION))
    assert call.project
    call.send().require()
    runtime.ensure_stopped(call.project)

    _repeat(call.project, PROVISION, call.arguments)

    _assert_stays(call.project, "down")


@checks("runtime.idempotent", tool=LIFECYCLE)
@pytest.mark.parametrize("how", ["abandoned", "racing"])
def test_uncertain_call_and_its_repeat_act_once(session: Session, tool: Tool, how: str) -> None:
    session.need_http("a reply that is thrown away, or calls at the same time")
    call = valid_call(session, tool)
    project = call.project
    assert project
    generation = project.current_generation()

    if how == "abandoned":
        call.send(mode="abandon")
        replies = [call.send()]
    else:
        replies = race(session, _RACERS, lambda by, _: call.send({"generation": generation}, by=by))
        if all(each.refused for each in replies):
            blame_a_starting_read(session)
        assert any(each.ok for each in replies), "one of the calls to be accepted"

    assert all(each.refused or each.ok for each in replies)
    _assert_reaches(project, _goal(tool), replies[0])
    if applied := call.applied:
        if session.pace.watch(lambda: applied() != 1):
            call.verify_readers()
        assert applied() == 1, "one start"
    once = project.current_generation() - generation
    if not applied and not once:  # a second effect would have left no trace
        session.credit_only(tool)
    if once > 1:
        single = valid_call(session, tool)
        assert single.project
        generation = single.project.current_generation()
        single.send().require()
        at_rest(single.project)
        assert once == single.project.current_generation() - generation, "the generation to rise as for one call"


@checks_each(dict.fromkeys(READS, "runtime.reads-inert") | {STATUS: "status.inert"})
@pytest.mark.parametrize("was", ["stopped", "unprovisioned"])
def test_read_starts_no_runtime(session: Session, tool: Tool, was: Down) -> None:
    _assert_starts_nothing(session, tool, was)


@checks("runtime.reads-inert", tool=FURTHER_READS, verifies=False)
def test_read_of_content_resumes_no_runtime(session: Session, tool: Tool) -> None:
    _assert_starts_nothing(session, tool, "stopped")


@checks("runtime.reads-inert", tool=FURTHER_READS, verifies=False)
def test_read_of_content_provisions_no_runtime(session: Session, tool: Tool) -> None:
    _assert_starts_nothing(session, tool, "unprovisioned")


def _assert_starts_nothing(session: Session, tool: Tool, was: Down) -> None:
    """Other reads use the shared project too. If its runtime starts, this read is tried alone on a new project."""
    session.guard.need("execute")
    if inertness.is_cleared(session, tool.short, was):
        return
    if was == "unprovisioned" and inertness.comes_provisioned(session):
        raise inertness.none_unprovisioned(session)
    other = runtime.witness(session, other_than=tool.short)
    project = inertness.down_project(session, was, other)
    arguments, has_started = inertness.read_arguments(project, tool.short), inertness.start_probe(project, other)

    _repeat(project, tool, arguments)

    if not session.pace.watch(has_started):
        return
    starts = inertness.starts_a_runtime(session, tool.short, was)
    if starts is None and was == "unprovisioned":
        raise inertness.none_unprovisioned(session)
    if starts is None:
        blame_a_starting_read(session, was)
        raise Blocked("a stopped runtime does not stay stopped", needs=tool_named(other))
    assert not starts, "the runtime to stay down"


@checks("runtime.reads-inert", tool=GET)
def test_state_follows_the_runtime(session: Session) -> None:
    _follows_the_runtime(session, GET)


@checks("status.inert", tool=STATUS)
def test_status_follows_the_runtime(session: Session) -> None:
    _follows_the_runtime(session, STATUS)


def _follows_the_runtime(session: Session, tool: str) -> None:
    other = runtime.witness(session, other_than=tool)
    running, stopped = running_project(session), stopped_project(session, other)

    are_alike = runtime.look(running, tool) == runtime.look(stopped, tool)

    if are_alike:
        blame_a_starting_read(session)
    assert not are_alike, "a running and a stopped runtime to differ"
    session.credit_only(tool)
