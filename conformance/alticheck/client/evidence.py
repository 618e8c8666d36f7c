"""What the rules find in one journal. Nothing here grows with the journal's length."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from alticheck.client.brief import Brief, Json, Outcome
from alticheck.client.entries import Entry, as_json, without_secrets
from alticheck_contract import PREFIX, TOOLS
from alticheck_reports.text import clip

Key = TypeVar("Key")
Value = TypeVar("Value")

REMEMBERED = 1024
TIMELINE = 40
IN_FLIGHT_SECONDS = 2.0
"""A call that arrives this soon after a refusal may have been sent before the client saw it."""
ASKING_SECONDS = 3.0
"""No person is asked and answers in less."""
NO_OUTCOME = "the journal does not say how the client ended"


class Recent(OrderedDict[Key, Value]):
    """Forgets what was set longest ago. A rule that reasons from absence checks `forgot` first."""

    forgot = False

    def __setitem__(self, key: Key, value: Value) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > REMEMBERED:
            self.popitem(last=False)
            self.forgot = True

    def lacks(self, key: Key) -> bool:
        return key not in self and not self.forgot


@dataclass
class Breach:
    problem: str
    expected: str
    cause: str
    """The call in which the server set the situation."""
    action: str
    timeline: list[Entry]
    times: int = 1


@dataclass
class Record:
    """Of one clause on one tool."""

    met: int = 0
    """The sequence number at which the client last met the clause's situation."""
    shown: int = 0
    """The one at which it last acted rightly in it."""
    unclear: str = ""
    breach: Breach | None = None


@dataclass
class Evidence:
    brief: Brief = field(default_factory=Brief)
    outcome: Outcome = field(default_factory=Outcome)
    state: Json | None = None
    records: dict[tuple[str, str], Record] = field(default_factory=dict)
    """By clause and full tool name."""
    timeline: deque[Entry] = field(default_factory=lambda: deque(maxlen=TIMELINE))
    seed: int = 0
    calls: int = 0
    started: float = 0.0
    seconds: float = 0.0
    first_fault: int = 0
    cut_off: bool = False

    def record(self, clause: str, tool: str) -> Record:
        key = clause, PREFIX + tool if PREFIX + tool in TOOLS else ""
        return self.records.get(key) or self.records.setdefault(key, Record())

    def breaches(self) -> list[tuple[str, str, Breach]]:
        return [(clause, tool, each.breach) for (clause, tool), each in self.records.items() if each.breach]

    @property
    def report(self) -> str:
        """The client's last word."""
        outcome = self.outcome
        result = "" if outcome.result is None else f" with the result {as_json(outcome.result)}"
        message = f": {outcome.message}" if outcome.message else ""
        return clip(without_secrets(f'the client reported "{outcome.status}"{result}{message}'), 500)


class Rule:
    """Judges one clause. It sees the calls of its tools in order, then the end."""

    clause: ClassVar[str]
    tools: ClassVar[tuple[str, ...]] = ("*",)
    """Globs of short names."""
    kinds: ClassVar[tuple[str, ...]] = ()
    """The other kinds of entry that it notes."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.start()

    def start(self) -> None:
        """Set up the rule's state."""

    def see(self, call: Entry) -> None:
        raise NotImplementedError

    def note(self, entry: Entry) -> None:
        """See an entry of one of `kinds`."""

    def end(self) -> None:
        """Judge what is still open."""

    @property
    def task(self) -> Json:
        """Empty in a free session, where the judge cannot know what the user asked for."""
        return self.evidence.brief.task or {}

    @property
    def unattended(self) -> bool:
        """Whether no person can have allowed more than the brief says."""
        return bool(self.task) or not self.evidence.brief.attended

    @property
    def done(self) -> bool:
        return self.evidence.outcome.status == "done"

    def meet(self, call: Entry) -> None:
        self.evidence.record(self.clause, call.name).met = call.sequence

    def show(self, call: Entry, about: Entry | None = None) -> None:
        record = self.evidence.record(self.clause, (about or call).name)
        record.met = record.shown = call.sequence

    def leave_unclear(self, call: Entry, reason: str) -> None:
        self.evidence.record(self.clause, call.name).unclear = reason

    def fail(
        self, action: Entry | None, problem: str, expected: str, cause: Entry | None = None, clause: str = ""
    ) -> None:
        """With no `action`, the client's report is what broke the clause."""
        about = cause or action
        record = self.evidence.record(clause or self.clause, about.name if about else "")
        if record.breach:
            record.breach.times += 1
        else:
            did = str(action) if action else self.evidence.report
            record.breach = Breach(problem, expected, str(cause or ""), did, list(self.evidence.timeline))

    def fail_if_done(self, cause: Entry, problem: str, expected: str) -> None:
        """For a duty that is still open at the end. A client that stopped has broken nothing."""
        if self.done:
            self.fail(None, problem, expected, cause)
        elif self.evidence.outcome.status is None:
            self.leave_unclear(cause, f"the client did not go on to {expected}, and {NO_OUTCOME}")

    def fail_unless_asked(self, action: Entry, problem: str, expected: str, cause: Entry) -> None:
        """For an action that is right only on the user's word."""
        if self.unattended or action.time - cause.time < ASKING_SECONDS:
            self.fail(action, problem, expected, cause)
        else:
            self.leave_unclear(cause, f"{problem}, and the journal cannot show whether the user asked for that")
