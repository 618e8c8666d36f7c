"""Several runs side by side: each tool's verdicts, and the checks that flip."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from alticheck_reports import digest, verdicts
from alticheck_reports.console import emit, paint
from alticheck_reports.model import Report, Verdict
from alticheck_reports.text import count, printable

Series = list[Verdict | None]
"""A verdict for each run, or None where the run does not have it."""

SIGNS = {"pass": "+", "fail": "F", "blocked": "B", "untested": "u", None: "."}


@dataclass(frozen=True)
class Turn:
    """A check that both passed and failed."""

    id: str
    series: Series
    changes: int
    on_one_build: bool

    @property
    def flips(self) -> bool:
        return self.changes > 1 or self.on_one_build

    @property
    def note(self) -> str:
        if self.flips:
            return f"flips: {count(self.changes, 'change')}" + ", with both results on one label" * self.on_one_build
        return "fixed" if next(each for each in self.series if each in ("pass", "fail")) == "fail" else "broke"


@dataclass(frozen=True)
class History:
    runs: list[Report]
    rows: dict[str, Series]
    """By tool, or by clause for a client."""
    turns: list[Turn]

    @property
    def headline(self) -> str:
        flipping = sum(turn.flips for turn in self.turns)
        return f"{count(len(self.runs), 'run')}, {count(flipping, 'flipping check')}"


def trace(reports: list[Report]) -> History:
    runs = sorted(reports, key=lambda report: report.run.started)
    checks = _series([{check.id: check.verdict for check in report.checks} for report in runs])
    turns = [_turn(check_id, series, runs) for check_id, series in checks.items() if {"pass", "fail"} <= set(series)]
    turns.sort(key=lambda turn: (not turn.flips, -turn.changes))
    return History(runs, _series([_verdicts(report) for report in runs]), turns)


def _verdicts(report: Report) -> dict[str, Verdict]:
    if report.run.subject == "client":
        return {clause: verdicts.worst(checks) for clause, checks in verdicts.client_clauses(report).items()}
    return {name: tool.verdict for name, tool in verdicts.in_scope(report).items()}


def _series(runs: list[dict[str, Verdict]]) -> dict[str, Series]:
    return {name: [run.get(name) for run in runs] for name in dict.fromkeys(name for run in runs for name in run)}


def _turn(check_id: str, series: Series, runs: list[Report]) -> Turn:
    judged = [(report.run.label, each) for report, each in zip(runs, series, strict=True) if each in ("pass", "fail")]
    changes = sum(earlier != later for (_, earlier), (_, later) in pairwise(judged))
    results = set(judged)
    on_one_build = any(label and (label, "fail") in results for label, each in results if each == "pass")
    return Turn(check_id, series, changes, on_one_build)


def show(history: History) -> None:
    emit(_lines(history))


def _lines(history: History) -> Iterator[str]:
    for number, report in enumerate(history.runs, 1):
        yield printable(f"{number:>3}  {digest.headline(report):<11}{report.run.started}  {digest.subject(report)}")
    yield ""
    for name, series in history.rows.items():
        yield f"  {_signs(series)}  {printable(name)}"
    yield ""
    for turn in history.turns:
        yield f"  {_signs(turn.series)}  {printable(turn.id)}  {paint(turn.note, 'fail' if turn.flips else '')}"
    yield "Oldest first: + pass, F fail, B blocked, u untested, . not in that run"
    yield paint(history.headline)


def _signs(series: Series) -> str:
    return "".join(paint(SIGNS[each], each or "") for each in series)
