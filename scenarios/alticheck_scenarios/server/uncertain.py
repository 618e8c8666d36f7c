"""A reply that never comes, for every changing tool: once before the change applied, and once after."""

from alticheck.checking import Blocked, Session, ValidCall, Violation, checks_each
from alticheck.resources.people import Person
from alticheck.topics.valid_calls import ReusableCall

# The clause that says what each change does, and whether the contract makes a repeat of it harmless.
ACTS_ONCE = {
    "projects.update": "project.update",
    "project.source.put": "source.round-trip",
    "project.source.delete": "source.round-trip",
    "workspace.file.write": "file.current-manifest",
    "workspace.file.delete": "file.current-manifest",
    "workspace.file.rename": "file.current-manifest",
    "workspace.settings.update": "settings.scope",
    "workspace.runtime.provision": "runtime.idempotent",
    "workspace.runtime.stop": "runtime.idempotent",
    "workspace.runtime.resume": "runtime.idempotent",
    "workspace.git.stage": "git.stage",
    "workspace.git.unstage": "git.stage",
    "workspace.jobs.submit": "job.idempotent",
    "workspace.jobs.cancel": "job.cancel-request",
    "project.members.add": "member.changes",
    "project.members.update": "member.changes",
    "project.members.remove": "member.changes",
    "workspace.diagnostics.append": "diagnostics.idempotent",
    "workspace.diagnostics.delete": "diagnostics.watermark",
    "workspace.terminal.resize": "terminal.values",
    "workspace.terminal.close": "terminal.closed",
    "workspace.search.replace": "replace.per-file",
    "ai.credentials.remove": "ai.generation-conflict",
}
NEVER_REPEATED = {
    "projects.create": "project.create-not-idempotent",
    "projects.delete": "project.delete-async",
    "workspace.git.commit": "git.commit",
    "workspace.git.transfer": "transfer.never-force",
    "workspace.activity": "status.activity",
    "workspace.terminal.open": "terminal.max-four",
    "workspace.terminal.write": "terminal.write-size",
    "ai.chat": "ai.entitlement",
    "ai.credentials.setup": "ai.form-only",
}
CHANGES = ACTS_ONCE | NEVER_REPEATED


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
def test_change_that_was_dropped_before_it_ran_left_no_trace(founder: Person, call: ValidCall) -> None:
    spares, before = call.session.kept(ReusableCall), call.read_state()

    _drop(founder, call, "before")

    if call.tool.billable and call.tool.takes_project:  # a runtime or a job takes time to show
        call.session.pace.watch(lambda: call.read_state() != before)
    _expect(call, call.read_state() == before, "no change")
    reply = call.send()
    if not reply.succeeded:
        spares.prove(call.tool)  # the drop is to blame only if such a call succeeds without one
    assert reply.ok, "the same call to succeed afterwards"
    spares.note_success(call)
    call.session.record.judged[call.tool.name] = set()  # the tool's own clause takes a call that ran


@checks_each(CHANGES, needs=["fault:drop", "users", "connections"])
def test_change_whose_reply_was_dropped_applied_once(founder: Person, spare: ValidCall, session: Session) -> None:
    _drop(founder, spare, "reply")

    if spare.invisible or spare.tool.short not in (*ACTS_ONCE, "workspace.git.commit"):
        session.record.judged[spare.tool.name] = set()  # the clause is about more than this can see
    if spare.invisible:
        spare.assert_unchanged("no change yet")
        return
    states = []

    def has_changed() -> bool:
        states.append(spare.read_state())
        return states[-1] != spare.state_before

    _expect(spare, bool(session.pace.poll(has_changed, "a change to show", 10)), "the change")
    effect = spare.applied or spare.read_state
    once = states[-1] if spare.applied in (None, spare.state) else effect()
    _expect(spare, spare.applied is None or once == 1, "the change to apply once")
    if spare.tool.short in ACTS_ONCE:
        repeat = spare.send()
        assert repeat.refused or repeat.ok
        _expect(spare, effect() == once, "a repeat to change nothing more")
