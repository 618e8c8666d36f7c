"""Whether the server still answers: tells an outage from a tool that breaks, and bounds the time that either costs."""

from collections import Counter
from collections.abc import Callable

from alticheck.calls.origin import error_in
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked
from alticheck.targets.base import Channel, Exchange
from alticheck_contract import Tool

_HANGS_PER_TOOL = 2
_SILENCES_IN_A_ROW = 3
_PAUSE_SECONDS = 0.5


class Health:
    def __init__(self) -> None:
        self.lost: Blocked | None = None
        """Why no further call is sent."""
        self.interruptions: Counter[object] = Counter()
        """By call, how often it was interrupted while other requests got through."""
        self.breaking_tools: set[str] = set()
        """The tools of which one call was interrupted every time."""
        self.unverified: set[tuple[str, str]] = set()
        """The checks, without their parameters, and the tools whose call is always answered as unverifiable."""
        self._hangs: Counter[str] = Counter()
        self._silences = 0

    def ensure(self, tool: Tool) -> None:
        if self.lost:
            raise Blocked(str(self.lost), needs=self.lost.needs, remedy=self.lost.remedy)
        if self._hangs[tool.name] >= _HANGS_PER_TOOL:
            raise Blocked(f"{tool.short} keeps hanging", needs=tool, remedy="raise --timeout if it is only slow")

    def note(self, reply: Reply) -> None:
        broken = reply.exchange.broken
        if broken is None:
            self._silences = 0
        elif broken.kind == "timeout":
            self._hangs[reply.tool.name] += 1
            self._silences += 1
            if self._silences >= _SILENCES_IN_A_ROW:
                self.lost = Blocked(f"the server stopped answering: {broken.cause}")

    def wait_out_outage(self, channel: Channel, seconds: float, sleep: Callable[[float], None]) -> bool:
        """Ask for something else until the server answers. False if it did so at once; `Blocked` if it never does."""
        waited = 0.0
        while cause := _why_unanswered(probe := channel.request("tools/list", {})):
            waited += seconds if probe.broken and probe.broken.kind == "timeout" else 0
            if waited >= seconds:
                self.lost = Blocked(f"the server stopped answering: {cause}")
                raise Blocked(str(self.lost))
            sleep(_PAUSE_SECONDS)
            waited += _PAUSE_SECONDS
        return waited > 0


def _why_unanswered(exchange: Exchange) -> str | None:
    if exchange.broken:
        return exchange.broken.cause
    error = error_in(exchange)
    return f"HTTP {exchange.status}" if error and error.kind == "gateway" else None
