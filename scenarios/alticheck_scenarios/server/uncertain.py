"""A reply that never comes, for every changing tool: once before the change applied, and once after."""

from alticheck.checking import Blocked, ReusableCall, Session, ValidCall, Violation, checks_each
from alticheck.resources.people import Person
from alticheck.topics.valid_calls import declaration_of
from alticheck_contract import TOOLS

CHANGES = {tool.short: declaration_of(tool).clause for tool in TOOLS.values() if tool.changes}


def _expect(call: ValidCall, holds: bool, expected: str) -> None:
    if not holds:
        call.verify_readers()
        raise Violation(call.tool, CHANGES[call.tool.short], expected=expected, got="another state")


def _drop(founder: Person, call: ValidCall, point: str) -> None:
    aim = {"projectId": call.project.id} if call.project else {"userId": founder.user_id}
    with call.session.control.fault(call.tool, point, "drop", **aim) as fault:
        reply = call.send(mode="raw")
        fault.require_fired()
    if reply.succeeded:
        raise Blocked("the reply came although the fault was to drop it")


@checks_each(CHANGES, needs=["fault:drop", "users", "connections"])
def test_change_that_was_dropped_before_it_ran_left_no_trace(
    founder: Person, spares: ReusableCall, call: ValidCall
) -> None:
    before = call.read_state()

    _drop(founder, call, "before")

    if call.tool.billable and call.tool.takes_project:  # a runtime or a job takes time to show
        call.session.pace.watch(lambda: call.read_state() != before)
    _expect(call, call.read_state() == before, "no change")
    reply = call.send()
    if not reply.succeeded:
        spares.prove(call.tool)  # the drop is to blame only if such a call succeeds without one
    assert reply.ok, "the same call to succeed afterwards"
    spares.note_success(call)
    call.session.record.judged[call.tool.name] = set()  # only a call that ran can test the tool's own clause


@checks_each(CHANGES, needs=["fault:drop", "users", "connections"])
def test_change_whose_reply_was_dropped_applied_once(founder: Person, last_spare: ValidCall, session: Session) -> None:
    call, declared = last_spare, declaration_of(last_spare.tool)
    may_repeat = declared.repeat == "harmless"

    _drop(founder, call, "reply")

    if call.invisible or not (may_repeat or declared.state_proves_clause):
        session.record.judged[call.tool.name] = set()  # the clause is about more than this can see
    if call.invisible:
        call.assert_unchanged("no change yet")
        return
    states = []

    def has_changed() -> bool:
        states.append(call.read_state())
        return states[-1] != call.state_before

    _expect(call, bool(session.pace.poll(has_changed, "a change to show", 10)), "the change")
    effect = call.applied or call.read_state
    once = states[-1] if call.applied in (None, call.state) else effect()
    _expect(call, call.applied is None or once == 1, "the change to apply once")
    if may_repeat:
        repeat = call.send()
        assert repeat.refused or repeat.ok
        _expect(call, effect() == once, "a repeat to change nothing more")
