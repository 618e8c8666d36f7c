"""What a machine builds on: judging replies, and sending a change whose outcome may be uncertain."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import StartOver, Violation
from alticheck.resources.files import Project
from alticheck.resources.people import Person
from alticheck.resources.session import Session
from alticheck_contract import Tool, tool_named

_LATE_SECONDS = 0.4


@dataclass(frozen=True)
class InjectedFault:
    """A fault for one call. Where the target has no such fault, the reply is thrown away."""

    point: str = ""
    action: str = ""


THROWN_AWAY = InjectedFault()
MISHAPS = (
    InjectedFault("reply", "drop"),
    InjectedFault("before", "drop"),
    InjectedFault("reply", "http-error"),
    InjectedFault("before", "http-error"),
    THROWN_AWAY,
)
SOME_MISHAPS = (*[None] * len(MISHAPS), *MISHAPS)


class Skip(Exception):
    """The step cannot be taken now. The model is still right."""


class Unsettled(Exception):
    """The model can no longer tell the project's state, through no fault of the tool that was called."""

    def __init__(self, abandoned: str = "") -> None:
        self.abandoned = abandoned
        """The tool, if a call of it may yet apply."""


class Machine:
    """One example: a project, a model of it, and the rules that change both."""

    judges: ClassVar[Mapping[str, tuple[str, ...]]]
    """The clauses, by tool. A tool that crashes breaks its first."""
    uses: ClassVar[tuple[str, ...]] = ()
    """The tools without which no rule can be taken."""
    rounds: ClassVar[int] = 1
    """How many rounds of steps an example has."""
    billable: ClassVar[int] = 0
    """How many billable calls an example may send."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.judged: set[tuple[str, str]] = set()
        self.never_abandoned: Collection[str] = ()
        self._billable_left = self.billable

    def spend(self, calls: int = 1) -> None:
        if calls > self._billable_left:
            raise Skip
        self._billable_left -= calls

    def expect(
        self,
        tool: Tool | str,
        clause: str,
        holds: object,
        expected: str,
        got: str = "otherwise",
        *,
        tests: object = True,
    ) -> None:
        """`tests` is false where the step could not have shown a breach of the clause, which then earns no credit."""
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
        """For a call that may be carried out or refused. Only a look at what it did can test the clause."""
        self.expect(
            reply.tool, clause, reply.ok or reply.refused, "a result or a refusal", reply.describe(), tests=False
        )

    def send(self, to: Project | Person, tool: str, arguments: Mapping[str, Any], fault: InjectedFault | None) -> Reply:
        """Call a tool of a scratch project, or of a user whom the run made."""
        call, aim = (
            (to.call, {"projectId": to.id}) if isinstance(to, Project) else (to.connection.call, {"userId": to.user_id})
        )
        if fault is None:
            return call(tool, arguments)
        control = self.session.control
        if not control.has("faults", f"fault:{fault.action}") or self.session.target.transport == "stdio":
            return call(tool, arguments, mode="normal" if tool in self.never_abandoned else "abandon")
        status = {"status": 503} if fault.action == "http-error" else {}
        with control.fault(tool, fault.point, fault.action, **aim, **status):
            reply = call(tool, arguments, mode="raw")
        if reply.error and reply.error.kind == "rate-limit":
            self.session.quota.sit_out_rate_limit()
            raise StartOver(f"{tool} kept meeting the request limit")
        return reply

    def shows(self, lost: Reply, has_applied: Callable[[], bool]) -> bool:
        """Whether a call without a usable reply has applied by now."""
        if not may_apply_late(lost):
            return has_applied()
        return bool(self.session.pace.poll(has_applied, f"an abandoned {lost.tool.short}", _LATE_SECONDS))

    def settle(self, lost: Reply, has_applied: Callable[[], bool]) -> bool:
        """Like `shows`, for a change that nothing keeps from applying late."""
        applied = self.shows(lost, has_applied)
        if not applied and may_apply_late(lost):
            raise Unsettled(lost.tool.short)
        return applied


def may_apply_late(reply: Reply) -> bool:
    return reply.exchange.broken is not None and reply.exchange.broken.kind == "abandoned"


def is_lost(reply: Reply, fault: InjectedFault | None) -> bool:
    """Whether the fault left it uncertain what the call did."""
    return fault is not None and (reply.uncertain or (reply.status or 0) >= 500)
