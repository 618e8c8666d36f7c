"""What happened during one check."""

import time
from collections import Counter
from dataclasses import dataclass, field

from alticheck.calls.reply import Reply
from alticheck_contract import Tool


@dataclass(slots=True)
class Event:
    at: float
    caller: str
    reply: Reply | None = None
    control: str = ""
    """A request to the control API, in place of a reply."""


@dataclass
class Record:
    check_id: str = ""
    alone: bool = False
    started: float = field(default_factory=time.monotonic)
    events: list[Event] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    comparison: tuple[str, object, object] | None = None
    """The operator and operands of the assertion that failed."""
    outcomes: dict[str, BaseException] = field(default_factory=dict)
    """For a check of several tools: how it ended for each that did not pass, by full name."""
    judged: dict[str, set[str]] = field(default_factory=dict)
    """For a state machine: the clauses that its steps tested, by full name."""
    transcripts: dict[str, list[Event]] = field(default_factory=dict)
    """For a state machine: the example in which it went wrong for a tool, by full name."""
    borrowed: set[str] = field(default_factory=set)
    """The tools with which an earlier check prepared the call that this one reuses, by full name."""
    dropped_replies: int = 0
    _counts: Counter[str] = field(default_factory=Counter)

    def count(self, tool: Tool) -> int:
        """Count a call, and give how many of that tool the check has made."""
        self._counts[tool.name] += 1
        return self._counts[tool.name]

    def condense(self) -> None:
        """Keep one successful call of each tool, so that a long run's memory stays flat."""
        calls = len(self.replies)
        kept = {each.reply.tool.name: each for each in self.events if each.reply and each.reply.succeeded}
        self.events = list(kept.values())
        self.dropped_replies += calls - len(self.events)

    def add(self, caller: str, reply: Reply | None = None, control: str = "") -> None:
        self.events.append(Event(time.monotonic() - self.started, caller, reply, control))

    @property
    def replies(self) -> list[Reply]:
        return [event.reply for event in self.events if event.reply]

    def last_reply(self, tool: Tool) -> Reply | None:
        return next((reply for reply in reversed(self.replies) if reply.tool is tool), None)
