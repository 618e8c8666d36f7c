"""Stops calling what has stopped answering, so that a dead or hanging server costs bounded time."""

from collections import Counter

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked
from alticheck_contract import Tool

_HANGS_PER_TOOL = 2
_SILENCES_IN_A_ROW = 3


class Health:
    def __init__(self) -> None:
        self.lost: Blocked | None = None
        """Why no further call is sent."""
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
        elif broken.kind in ("timeout", "unreachable"):
            self._hangs[reply.tool.name] += broken.kind == "timeout"
            self._silences += 1
            if self._silences >= _SILENCES_IN_A_ROW:
                self.lost = Blocked(f"the server stopped answering: {broken.cause}")
