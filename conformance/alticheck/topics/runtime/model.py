"""A runtime that stops and resumes, and the terminals that come and go in it."""

import uuid
from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import Untested
from alticheck.resources import runtime
from alticheck.resources.runtime import CLOSE, GET, OPEN, PROVISION, READ, RESUME, STOP
from alticheck.resources.runtime_states import Phase
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.modelling.machine import FAULTS_OR_NONE, InjectedFault, Machine, Skip, UnknownState, is_lost
from alticheck.topics.modelling.rules import rule
from alticheck.topics.runtime.inertness import blame_a_starting_read
from alticheck.topics.terminals import driver as terminals
from alticheck.topics.terminals.driver import RESIZE, WRITE, Terminal
from alticheck_contract import tool_named
from alticheck_contract.limits import ACTIVE_TERMINALS

_ANY_TERMINAL = range(ACTIVE_TERMINALS)


class Runtime(Machine):
    judges: ClassVar = {
        PROVISION: ("runtime.idempotent",),
        STOP: ("runtime.idempotent",),
        RESUME: ("runtime.resume-id",),
        OPEN: ("terminal.max-four", "terminal.needs-runtime", "terminal.closed"),
        READ: ("terminal.read-bounds",),
        WRITE: ("terminal.open-first", "terminal.needs-runtime", "terminal.handle-owner"),
        RESIZE: ("terminal.values",),
        CLOSE: ("terminal.closed",),
    }
    uses = ("projects.create", GET, PROVISION)
    rounds = 2
    billable = 3

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        runtime.ensure_running(self.project)
        self.open: list[Terminal] = []
        self.names: dict[str, str] = {}
        self.closed: list[Terminal] = []
        self.words: dict[str, str] = {}
        """By word, the handle of the terminal that it was written to."""
        self.most_open = 0
        self._has_provisioned_again = False

    @rule(OPEN, CLOSE, count=(1, 2, ACTIVE_TERMINALS + 1), old_name=(False, True))
    def open_terminals(self, count: int, old_name: bool) -> None:
        for number in range(count):
            free = [self.names[each.handle] for each in self.closed if old_name and not number]
            free = [name for name in free if name not in (self.names[each.handle] for each in self.open)]
            if not self._open(*free[-1:]):
                break

    @rule(CLOSE, OPEN, WRITE, RESIZE, nth=_ANY_TERMINAL, fault=FAULTS_OR_NONE)
    def close(self, nth: int, fault: InjectedFault | None) -> None:
        terminal = self._terminal(nth)
        reply = self.send(self.project, CLOSE, {"sessionId": terminal.handle}, fault)
        if is_lost(reply, fault):
            if not self.shows(reply, lambda: not terminal.is_usable()):
                self.answered(terminal.try_close(), "terminal.closed")  # after this, a late close changes nothing
        else:
            self._accepted_while_running(reply, "terminal.closed")
        self.open.remove(terminal)
        self.closed.append(terminal)
        self.expect(CLOSE, "terminal.closed", terminal.dies(), "a closed handle", "one that still works")
        if self.open:
            works = self.open[-1].try_resize().succeeded or self.open[-1].try_write("\n").succeeded
            self.expect(CLOSE, "terminal.closed", works, "the other terminals to stay open")

    @rule(WRITE, OPEN, READ, nth=_ANY_TERMINAL)
    def write(self, nth: int) -> None:
        terminal = self._terminal(nth)
        self._accepted_while_running(terminal.try_write("\n"), "terminal.needs-runtime")
        try:
            self.words[terminal.say()] = terminal.handle
        except Untested as unseen:  # writes that other rules saw accepted must not make the tool pass
            self.session.record.outcomes[tool_named(WRITE).name] = unseen
            raise
        for closed in self.closed[-1:]:
            if closed.try_resize().refused:
                self.refused(closed.try_write("\n"), "terminal.open-first", "a handle that was closed")

    @rule(READ, OPEN, WRITE, nth=_ANY_TERMINAL)
    def read(self, nth: int) -> None:
        terminal = self._terminal(nth)
        self._accepted_while_running(terminal.try_read(), "terminal.read-bounds")
        self.words[terminal.say()] = terminal.handle
        followed, whole = terminal.listen(), list(terminal.pages())
        output, clause = terminals.output_of(*whole), "terminal.read-bounds"
        if not any(map(terminals.says_lost, whole)):
            is_same = output.startswith(followed) or (not output and terminal.listen() == followed)
            self.expect(READ, clause, is_same, "the same output by cursor as from the start", "other output")
        strays = [word for word, handle in self.words.items() if handle != terminal.handle and word.encode() in output]
        self.expect(READ, clause, not strays, "only this session's output", "another terminal's too")

    @rule(RESIZE, OPEN, nth=_ANY_TERMINAL, cols=(81, 2, 133, 500), rows=(25, 1, 77, 200))
    def resize(self, nth: int, cols: int, rows: int) -> None:
        terminal, odd = self._terminal(nth), (317, 43)
        self._accepted_while_running(terminal.try_resize(*odd), "terminal.values")
        shows_sizes = odd in terminals.shown_sizes(terminal)
        self._accepted_while_running(terminal.try_resize(cols, rows), "terminal.values")
        if shows_sizes:
            shown = self.session.pace.poll(lambda: (cols, rows) in terminals.shown_sizes(terminal), "a new size", 5)
            self.expect(RESIZE, "terminal.values", shown, f"the size {cols} by {rows} to show", "another")
        terminal.try_resize()

    @rule(STOP, RESUME, mode=("graceful", "force"), fault=FAULTS_OR_NONE)
    def restart(self, mode: str, fault: InjectedFault | None) -> None:
        self.spend()
        generation, stop = self.project.current_generation(), runtime.new_operation(self.project, STOP, mode)
        reply = self.send(self.project, STOP, stop, fault)
        if is_lost(reply, fault):
            self.answered(self.project.call(STOP, stop), "runtime.idempotent")
        else:
            self._accepted_while_running(reply, "runtime.idempotent")
        self._await("down", STOP)
        self._expect_refusals_while_stopped()
        if (resumed := runtime.try_resume(self.project)).refused:
            blame_a_starting_read(self.session)
        self.accepted(resumed, "runtime.resume-id")
        self._await("running", RESUME)
        self._forget_terminals(in_new_generation=self.project.current_generation() != generation)
        self._expect_no_second_effect(STOP, stop)

    @rule(PROVISION)
    def provision_again(self) -> None:
        operation = self.session.kept(runtime.ObservedBehaviour).histories[self.project.id].operation_ids.get(PROVISION)
        if operation is None or self._has_provisioned_again:
            raise Skip
        self.spend()
        self._has_provisioned_again = True
        self._expect_no_second_effect(PROVISION, {"operationId": operation, "scaffold": "rtl-starter-v1"})

    def _accepted_while_running(self, reply: Reply, clause: str) -> Reply:
        """A runtime may stop by itself when it has been idle."""
        if reply.refused and runtime.phase(self.project) != "running":
            raise UnknownState
        return self.accepted(reply, clause)

    def _open(self, name: str | None = None) -> bool:
        reply = terminals.try_open(self.project, **({"name": name} if name else {}))
        if len(self.open) >= ACTIVE_TERMINALS:
            self.refused(reply, "terminal.max-four", "a fifth terminal")
            return False
        # A runtime may come with a terminal of its own, and a server may refuse a name that was used before.
        if reply.refused and (name or len(self.open) == self.most_open == ACTIVE_TERMINALS - 1):
            return False
        terminal = terminals.terminal_of(self.project, self._accepted_while_running(reply, "terminal.max-four"))
        is_new = all(terminal.handle != each.handle for each in self.closed)
        self.expect(OPEN, "terminal.closed", is_new, "a closed handle never to open again", "the same handle")
        self.open.append(terminal)
        self.names[terminal.handle] = reply.sent["name"]
        self.most_open = max(self.most_open, len(self.open))
        return True

    def _terminal(self, nth: int) -> Terminal:
        if len(self.open) <= min(nth, 1):
            self._open()
        return self.open[nth % len(self.open)]

    def _await(self, phase: Phase, tool: str) -> None:
        if not runtime.reaches(self.project, phase):
            raise runtime.too_slow(phase, tool_named(tool))

    def _expect_refusals_while_stopped(self) -> None:
        if runtime.phase(self.project) != "down":
            blame_a_starting_read(self.session)
        if self.session.offers(OPEN):
            self.refused(terminals.try_open(self.project), "terminal.needs-runtime", "a terminal in a stopped runtime")
        for terminal in self.open[:1] if self.session.offers(WRITE) else ():
            self.refused(terminal.try_write("\n"), "terminal.needs-runtime", "a write in a stopped runtime")
        fresh = self.project.call(RESUME, {"operationId": str(uuid.uuid4())})
        self.refused(fresh, "runtime.resume-id", "an operation id that the runtime never had")

    def _forget_terminals(self, *, in_new_generation: bool) -> None:
        """Terminals may outlast a stop, unless it began a new generation."""
        for terminal in self.open[:1] if in_new_generation and self.session.offers(WRITE) else ():
            self.refused(terminal.try_write("\n"), "terminal.handle-owner", "a handle of an earlier generation")
        for terminal in self.open if self.session.offers(CLOSE) else ():
            terminal.try_close()
        self.open, self.most_open = [], 0

    def _expect_no_second_effect(self, tool: str, arguments: dict[str, object]) -> None:
        before = runtime.starts(self.project)
        self.answered(self.project.call(tool, arguments), "runtime.idempotent")
        is_same = not self.session.pace.watch(
            lambda: runtime.phase(self.project) != "running" or runtime.starts(self.project) != before
        )
        self.expect(tool, "runtime.idempotent", is_same, "a repeat to leave the runtime running", "a new transition")
        runtime.note_rest(self.project)
