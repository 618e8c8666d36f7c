"""The base of the state machines: judging replies, and sending a change with an injected fault."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import StartOver, Violation
from alticheck.resources.files import Project
from alticheck.resources.people import Person
from alticheck.resources.session import Session
from alticheck_contract import Tool, tool_named

_LATE_SECONDS = 0.4


@dataclass(frozen=True)
class InjectedFault:
    """What the control API does to one call. Where it cannot, the harness throws the reply away instead."""

    point: str = ""
    action: str = ""


FAULTS = (
    InjectedFault("reply", "drop"),
    InjectedFault("before", "drop"),
    InjectedFault("reply", "http-error"),
    InjectedFault("before", "http-error"),
    InjectedFault(),
)
FAULTS_OR_NONE = (*[None] * len(FAULTS), *FAULTS)


class Skip(Exception):
    """The step cannot be taken now. The model is still right."""


class UnknownState(Exception):
    """The model no longer knows the project's state, but the tool that was called is not to blame."""

    def __init__(self, abandoned: str = "") -> None:
        self.abandoned = abandoned
        """The tool of an abandoned call that may still take effect, if that is the cause."""


class Machine:
    """One example: a project, a model of it, and the rules that change both."""

    judges: ClassVar[Mapping[str, tuple[str, ...]]]
    """By tool, the clauses that the rules test. A crash counts against the tool's first clause."""
    uses: ClassVar[tuple[str, ...]] = ()
    """The tools without which no rule can be taken."""
    rounds: ClassVar[int] = 1
    """How many times an example goes through all the rules."""
    billable: ClassVar[int] = 0
    """How many billable calls an example may send."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.judged: set[tuple[str, str]] = set()
        self.never_abandoned: Collection[str] = ()
        """The tools whose replies must not be thrown away."""
        self._billable_left = self.billable

    def spend(self, calls: int = 1) -> None:
        """Reserve billable calls for this step, or skip it."""
        if calls > self._billable_left:
            raise Skip
        self._billable_left -= calls

    def expect(
        self,
        tool: Tool | str,
        clause: str,
        holds: object,
        expected: str,
        got: str = "something else",
        *,
        tests: object = True,
    ) -> None:
        """Fail the tool unless `holds`. The clause counts as tested, unless `tests` says that it could not fail."""
        tool = tool_named(tool) if isinstance(tool, str) else tool
        if not holds:
            raise Violation(tool, clause, expected=expected, got=got)
        if tests:
            self.judged.add((tool.name, clause))

    def accepted(self, reply: Reply, clause: str, *, tests: object = True) -> Reply:
        self.expect(reply.tool, clause, reply.ok, "a successful result", reply.describe(), tests=tests)
        return reply

    def refused(self, reply: Reply, clause: str, flaw: str) -> None:
        self.expect(reply.tool, clause, not reply.ok and reply.refused, f"a refusal of {flaw}", reply.describe())

    def answered(self, reply: Reply, clause: str) -> None:
        """For a call that may be carried out or refused. Only reading the state afterwards can test the clause."""
        is_answer = reply.ok or reply.refused
        self.expect(reply.tool, clause, is_answer, "a result or a refusal", reply.describe(), tests=False)

    def send(self, to: Project | Person, tool: str, arguments: Arguments, fault: InjectedFault | None) -> Reply:
        """Call a tool of a scratch project, or of a user whom the run made."""
        call = to.call if isinstance(to, Project) else to.connection.call
        if fault is None:
            return call(tool, arguments)
        control = self.session.control
        if not control.has("faults", f"fault:{fault.action}") or self.session.target.transport == "stdio":
            return call(tool, arguments, mode="normal" if tool in self.never_abandoned else "abandon")
        scope = {"projectId": to.id} if isinstance(to, Project) else {"userId": to.user_id}
        status = {"status": 503} if fault.action == "http-error" else {}
        with control.fault(tool, fault.point, fault.action, **scope, **status):
            reply = call(tool, arguments, mode="raw")
        return self.unless_rate_limited(reply)

    def unless_rate_limited(self, reply: Reply) -> Reply:
        """A call with an injected fault is never resent, so after a rate limit the example has to start over."""
        if reply.error and reply.error.kind == "rate-limit":
            self.session.quota.sit_out_rate_limit()
            raise StartOver(f"{reply.tool.short} kept meeting the request limit")
        return reply

    def shows(self, lost: Reply, has_applied: Callable[[], bool]) -> bool:
        """Whether a call without a usable reply has applied by now."""
        if not may_apply_late(lost):
            return has_applied()
        return bool(self.session.pace.poll(has_applied, f"an abandoned {lost.tool.short}", _LATE_SECONDS))

    def settle(self, lost: Reply, has_applied: Callable[[], bool]) -> bool:
        """Like `shows`, but the example ends if the call has not applied and still might."""
        applied = self.shows(lost, has_applied)
        if not applied and may_apply_late(lost):
            raise UnknownState(lost.tool.short)
        return applied


def may_apply_late(reply: Reply) -> bool:
    return reply.exchange.broken is not None and reply.exchange.broken.kind == "abandoned"


def is_lost(reply: Reply, fault: InjectedFault | None) -> bool:
    """Whether the fault left it uncertain what the call did."""
    return fault is not None and (reply.uncertain or (reply.status or 0) >= 500)
