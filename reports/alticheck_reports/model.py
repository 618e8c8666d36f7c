"""The format of `report.json`. Every other output is rendered from it."""

import re
from datetime import date
from typing import Any, Literal

from msgspec import Struct, field

from alticheck_reports.text import printable

FORMAT = 1

Verdict = Literal["pass", "fail", "blocked", "untested"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "blocked", "pass", "untested")

EVERY_REPLY = "replies/"
"""Starts the ids of checks that judge every reply of a run, and so occur in every shard."""

MACHINES = "machines/"
"""Starts the ids of state machines, which judge many clauses and fail on one."""

_VALUE = re.compile(
    r"""[\[{].*|"(?:\\.|[^"\\])*"?|(?<!\w)'[^']*'|\b(?:true|false|null)\b"""  # JSON and quotations
    r"|[^\s`]*(?:\d|[a-f]{8}|\w\.\w)[^\s`]*"  # numbers, ids and file names
)


class Record(Struct, rename="camel", kw_only=True):
    """Base of the stored types: camel-case keys, and unknown keys are ignored."""


class Step(Record, kw_only=True):
    """One call or fault of a transcript, shortened and with secrets removed."""

    kind: Literal["call", "fault", "control"] = "call"
    tool: str
    caller: str = ""
    sent: str = ""
    got: str = ""
    at: float = 0.0
    """Seconds since the check began."""


class Check(Record, kw_only=True):
    id: str
    tool: str
    clauses: list[str]
    verdict: Verdict
    message: str = ""
    """Failed: what was wrong. Blocked: the root cause. Untested: why."""
    sent: str = ""
    expected: str = ""
    got: str = ""
    remedy: str = ""
    """The flag, fixture or settings line that would let a blocked or untested check run."""
    blocked_by: str | None = None
    """The id of the failed check that is this one's root cause."""
    needs: str = ""
    """The tool whose set-up call failed, for a blocked check."""
    relies_on: list[str] = []
    """The other tools that a check had called when it failed. If it is blocked, one of their failures explains it."""
    rank: int | None = None
    """For a failure in a tool's basic use, its place among the checks. Only these can explain other failures."""
    symptom: str = ""
    """What the tool, or the one that was needed, did last: `crash`, `refusal`, `result`, `acceptance` of a call that
    it should have refused, or the id of the clause that it broke during set-up."""
    lacks: Literal["fixture", "bound", "depth"] | None = None
    """Why a check is untested, if it is not the server's doing: no fixture, a bound of the run, or its depth."""
    incidental: bool = False
    """This untested check is about a definition or the whole server, and could not have verified its tool."""
    verified: bool = False
    """The check passed, and judged a successful call of its tool."""
    withheld_permission: str | None = None
    """The `--allow` value for want of which the check is untested."""
    reproduced: bool | None = None
    """Whether a generated failure showed again when replayed; null if it was not replayed."""
    advice: list[str] = []
    rerun: str = ""
    transcript: list[Step] = []
    calls: int = 0
    seconds: float = 0.0
    excuse: str | None = None
    """The reason that the baseline gives for this result."""
    excuse_link: str = ""

    @property
    def broken(self) -> list[str]:
        """The clauses that tell this failure from another of the same check. A tool's check puts its own first."""
        of_client = any(clause.startswith("client.") for clause in self.clauses)
        return self.clauses if of_client or not self.tool else self.clauses[:1]

    @property
    def assertion(self) -> str:
        """What was expected, less the values of this run. Empty where chance picks the assertion that breaks."""
        if self.id.startswith((MACHINES, EVERY_REPLY)):
            return ""
        return re.sub(r"…(?:[\s,]*…)+", "…", _VALUE.sub("…", printable(self.expected)))


class Latency(Record, kw_only=True):
    calls: int
    median_ms: float
    p95_ms: float
    max_ms: float


class Tool(Record, kw_only=True):
    verdict: Verdict = "untested"
    topic: str = ""
    offered: bool = True
    selected: bool = True
    """The tool is in the run's scope."""
    clauses: list[str] = []
    """The clauses that bind the tool."""
    clauses_tested: list[str] = []
    clauses_partial: list[str] = []
    """The tested clauses that also have an untested or blocked check."""
    message: str = ""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    latency: Latency | None = None


class Run(Record, kw_only=True):
    subject: Literal["server", "client"] = "server"
    id: str = ""
    started: str = ""
    """ISO 8601, in UTC."""
    target: str = ""
    transport: str = ""
    server_name: str = ""
    server_version: str = ""
    label: str = ""
    """The user's name for what was tested, such as a commit."""
    harness_version: str = ""
    contract_version: str = ""
    revision: str = ""
    seed: int = 0
    depth: str = ""
    permissions: list[str] | None = None
    """What `--allow` gave; null when the option was left out on an outside endpoint."""
    controls: list[str] = []
    scope: Literal["contract", "plugin", "settings"] | None = None
    """Which tools the run answers for, before any selection. Null for a client, and in earlier reports."""
    selection: list[str] = []
    """The options that narrowed the run, such as `--tool=…`."""
    shard: tuple[int, int] | None = None
    strict: bool = False
    known_checks: list[str] = []
    """The ids of checks that exist but that this scope, selection, depth or shard did not run."""
    problems: list[str] = []
    """What kept the run from a full verdict: a lost server, an interrupt, projects left behind."""


class Summary(Record, kw_only=True):
    calls: int = 0
    seconds: float = 0.0
    billable_calls: int = 0
    credits: float = 0.0
    """The price of the offers that the jobs took, as the server quoted it."""
    tools: dict[Verdict, int] = {}
    checks: dict[Verdict, int] = {}
    excused: int = 0
    """How many checks the baseline excuses."""
    exit_code: int = 2
    reasons: list[str] = []
    """Why the exit code is not 0, a line each."""


class Entry(Struct, forbid_unknown_fields=True, kw_only=True):
    """What a baseline says of one check."""

    reason: str
    verdict: Literal["fail", "untested"] = "fail"
    link: str = ""
    expires: date | None = None
    """The last day on which the entry holds."""
    clauses: list[str] = []
    """The clauses that the check is known to break. Without any, it may break any."""
    expected: str = ""
    """The assertion that is known to fail, with `…` for each value. Without it, any may."""
    crashes: bool = False
    """The known failure is a crash. It is looked at only beside `clauses`."""
    blocks: list[str] | None = None
    """The checks whose set-up the failure is known to stop; null if that was not recorded."""
    breaks: dict[str, list[str]] = {}
    """The checks of other tools that are known to fail through it, each with the clauses on which it does."""
    breaks_expected: dict[str, str] = {}
    """For each of those, the assertion that is known to fail."""

    @property
    def blocked_ids(self) -> list[str]:
        return [*(self.blocks or ()), *self.breaks]

    def covers(self, check: Check) -> bool:
        """An entry hides no other failure of its check, and no run that was cut short."""
        if check.verdict == "untested":
            return check.lacks != "bound"
        same = set(check.broken) <= set(self.clauses) and (self.crashes or check.symptom != "crash")
        return check.verdict == self.verdict and (same or not self.clauses) and self.expected in ("", check.assertion)

    def covers_consequence(self, check: Check) -> bool:
        """Whether this check of `breaks` fails as it was recorded."""
        known = Entry(
            reason=self.reason, clauses=self.breaks[check.id], expected=self.breaks_expected.get(check.id, "")
        )
        return check.verdict == "fail" and bool(known.clauses) and known.covers(check)

    def expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


class AppliedBaseline(Record, kw_only=True):
    path: str
    applied: date
    """The day against which expiry dates were held."""
    entries: dict[str, Entry]


class Report(Record, kw_only=True):
    format: int = FORMAT
    run: Run = field(default_factory=Run)
    summary: Summary
    tools: dict[str, Tool]
    checks: list[Check]
    clauses: dict[str, str] = {}
    """Clause texts by id."""
    dialect: dict[str, str] = {}
    """Where each open field was found."""
    baseline: AppliedBaseline | None = None
    """Kept so that merged shards are judged as each of them was."""
