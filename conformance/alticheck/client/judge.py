"""The judge: one pass over a journal, in bounded memory. It knows nothing of the simulator but its journal."""

from codecs import BOM_UTF8
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from alticheck.client.brief import Brief, Json, Outcome
from alticheck.client.entries import Entry
from alticheck.client.evidence import Evidence
from alticheck.client.rules import RULES
from alticheck.errors import NoVerdict
from alticheck_contract import CLAUSES, TOOLS, limits

FORMAT = 1
LINE_BYTES = limits.MIB

_decode = msgspec.json.Decoder(Entry).decode


class _Header(msgspec.Struct):
    format: int
    kind: str
    seed: int = 0


class _State(msgspec.Struct):
    facts: Json


class Judge:
    def __init__(self, seed: int = 0) -> None:
        self.evidence = Evidence(seed=seed)
        self._start_rules()

    def _start_rules(self) -> None:
        self._rules = [rule(self.evidence) for rule in RULES]
        self._watchers = {tool.short: self._watching(tool.short) for tool in TOOLS.values()}
        self._watchers_of_unknown = self._watching("")

    def _watching(self, name: str) -> list[Callable[[Entry], None]]:
        return [rule.see for rule in self._rules if any(fnmatchcase(name, glob) for glob in rule.tools)]

    def read(self, line: bytes) -> None:
        entry, evidence = _decode(line), self.evidence
        evidence.started = evidence.started or entry.time
        evidence.seconds = max(evidence.seconds, entry.time - evidence.started)
        match entry.kind:
            case "call":
                self._see(entry)
            case "scenario":
                evidence.brief = _brief(line)
            case "outcome":
                evidence.outcome = msgspec.json.decode(line, type=Outcome)
            case "state":
                evidence.state = msgspec.json.decode(line, type=_State).facts
            case "reset":
                self._start_rules()
            case kind:
                for rule in self._rules:
                    if kind in rule.kinds:
                        rule.note(entry)

    def _see(self, call: Entry) -> None:
        call.settle()
        evidence = self.evidence
        evidence.calls += 1
        evidence.timeline.append(call)
        if call.faults and not evidence.first_fault:
            evidence.first_fault = call.sequence
        for see in self._watchers.get(call.name, self._watchers_of_unknown):
            see(call)

    def end(self) -> Evidence:
        for rule in self._rules:
            rule.end()
        return self.evidence


def judge_file(path: Path, outcome: Outcome | None = None) -> Evidence:
    try:
        with path.open("rb") as journal:
            return judge_stream(journal, str(path), outcome)
    except OSError as error:
        raise NoVerdict(f"cannot read the journal {path}: {error.strerror}") from None


def judge_stream(journal: IO[bytes], name: str, outcome: Outcome | None = None) -> Evidence:
    """`outcome` stands in for one that the journal lacks."""
    lines = iter(partial(journal.readline, LINE_BYTES), b"")
    judge = Judge(_seed(next(lines, b""), name))
    for number, line in enumerate(lines, 2):
        try:
            judge.read(line)
        except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            if line.isspace():
                continue
            if len(line) == LINE_BYTES:
                raise NoVerdict(f"{name}:{number}: an entry has less than {LINE_BYTES:,} bytes") from None
            if line.endswith(b"\n"):
                raise NoVerdict(f"{name}:{number}: is not a journal entry: {error}") from None
            judge.evidence.cut_off = True
            break
    if outcome and judge.evidence.outcome == Outcome():
        judge.evidence.outcome = outcome
    return judge.end()


def _seed(line: bytes, name: str) -> int:
    try:
        header = msgspec.json.decode(line.removeprefix(BOM_UTF8), type=_Header)
    except (msgspec.DecodeError, ValueError, RecursionError):
        header = None
    if header is None or header.kind != "journal":
        cause = "does not start with a journal's header, in UTF-8" if line else "is empty"
        raise NoVerdict(f"{name}: {cause}; `alticheck serve --journal FILE` records a journal")
    if header.format != FORMAT:
        advice = "; upgrade alticheck" if header.format > FORMAT else ""
        raise NoVerdict(f"{name}: has journal format {header.format}, and this alticheck reads {FORMAT}{advice}")
    return header.seed


def _brief(line: bytes) -> Brief:
    brief = msgspec.json.decode(line, type=Brief)
    if brief.name and (brief.clause not in CLAUSES or brief.tool not in TOOLS):
        raise ValueError("its scenario names an unknown clause or tool")
    return brief
