"""A reply that never comes, for every changing tool: once before the change applied, and once after."""

from alticheck.checking import Blocked, People, Session, ValidCall
from alticheck.runner.marks import checks_each
from alticheck.workspace.recipes import Spare
from alticheck_contract import Tool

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


def _drop(session: Session, tool: Tool, point: str) -> ValidCall:
    call = session.kept(Spare).of(tool)
    aim = {"projectId": call.project.id} if call.project else {"userId": session.kept(People).me().user_id}
    with session.control.fault(tool, point, "drop", **aim) as fault:
        reply = call.send(mode="raw")
        fault.require_fired()
    if reply.succeeded:
        raise Blocked("the reply came although the fault was to drop it")
    return call


@checks_each(CHANGES, needs=["fault:drop", "users", "connections"])
def test_change_that_was_dropped_before_it_ran_left_no_trace(session: Session, people: People, tool: Tool) -> None:
    with people.as_founder():
        call = _drop(session, tool, "before")

        assert call.read_state() == call.state_before, "no change"
        assert call.send().ok, "the same call to succeed afterwards"


@checks_each(CHANGES, needs=["fault:drop", "users", "connections"])
def test_change_whose_reply_was_dropped_applied_once(session: Session, people: People, tool: Tool) -> None:
    with people.as_founder():
        call = _drop(session, tool, "reply")

        if call.invisible:
            assert call.read_state() == call.state_before, "no change yet"
            return
        assert session.pace.poll(lambda: call.read_state() != call.state_before, "a change to show", 10), "the change"
        effect = call.applied or call.read_state
        once = effect()
        assert call.applied is None or once == 1, "the change to apply once"
        if tool.short in ACTS_ONCE:
            repeat = call.send()
            assert repeat.refused or repeat.ok
            assert effect() == once, "a repeat to change nothing more"
