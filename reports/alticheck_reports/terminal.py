"""A run on the terminal: progress while it lasts, then its result."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from alticheck_reports import digest, verdicts
from alticheck_reports.console import emit, labelled, paint
from alticheck_reports.model import Check, Report, Verdict
from alticheck_reports.text import clip, count, printable, short

if TYPE_CHECKING:
    import rich.progress

FULL_FINDINGS = 20
LISTED = 12
REASONS = 6
LOG_EVERY_SECONDS = 10


class Progress:
    """A live bar on a terminal, and now and then a plain line in a log. It writes to stderr."""

    def __init__(self, total: int) -> None:
        self.total = total
        self._stream = sys.stderr
        self._counts: Counter[Verdict] = Counter()
        self._logged = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        if self._stream.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(24),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(file=self._stream),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
                refresh_per_second=5,
            )
            self._task = self._bar.add_task("", total=self.total)
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self, check: Check) -> None:
        self._counts[check.verdict] += 1
        done = self._counts.total()
        total = max(self.total, done)
        if self._bar is not None:
            self._bar.update(self._task, completed=done, total=total, description=digest.breakdown(self._counts))
        elif time.monotonic() - self._logged >= LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            print(f"{done:,} of {total:,} checks: {digest.breakdown(self._counts)}", file=self._stream, flush=True)


def show(report: Report, out_dir: Path | str | None) -> None:
    table = _clause_table if report.run.subject == "client" else _tool_table
    sections = (table(report), _advice(report), _gaps(report), _findings(report), _closing(report, out_dir))
    emit(line for section in sections for line in section)


def failure(report: Report, finding: digest.Finding) -> Iterator[str]:
    check = finding.check
    yield _title(check)
    for clause in check.clauses:
        if clause in report.clauses:
            yield f"  {printable(report.clauses[clause])}"
    for label, value in digest.evidence(check) + finding.consequences:
        yield from labelled(label, value)


def _title(check: Check) -> str:
    word = paint("FAIL", "fail") if check.excuse is None else paint("KNOWN", "untested")
    return f"{word} {paint(check.tool or short(''))}   {printable(', '.join(check.clauses))}"


def _findings(report: Report) -> Iterator[str]:
    findings = digest.findings(report)
    for number, finding in enumerate(findings):
        check = finding.check
        if number < FULL_FINDINGS and check.excuse is None:
            yield from failure(report, finding)
        else:
            yield f"{_title(check)}   {printable(check.id)}"
            yield from labelled("problem" if check.excuse is None else "baseline", check.excuse or check.message)
            for label, value in finding.consequences:
                yield from labelled(label, value)
        yield ""


def _row(verdict: Verdict, name: str, width: int, notes: list[str]) -> str:
    note = "; ".join(clip(printable(each), 100) for each in notes if each)
    return f"  {paint(f'{verdict:<9}', verdict)} {printable(name):<{width}}  {note}"


def _tool_table(report: Report) -> Iterator[str]:
    width = max(map(len, report.tools), default=0)
    for topic, tools in digest.by_topic(digest.in_view(report)).items():
        yield paint(topic)
        for name, tool in tools.items():
            yield _row(tool.verdict, name, width, [digest.coverage(tool) if tool.offered else "", tool.message])
    yield ""


def _clause_table(report: Report) -> Iterator[str]:
    clauses = verdicts.client_clauses(report)
    width = max(map(len, clauses), default=0)
    for clause, checks in clauses.items():
        yield _row(verdicts.worst(checks), clause, width, [digest.clause_coverage(checks)])
    yield ""


def _gaps(report: Report) -> Iterator[str]:
    gaps = sorted(digest.gaps(report), key=lambda each: each.verdict == "blocked")
    for gap in gaps:
        word, reasons = paint(gap.verdict.upper(), gap.verdict), list(gap.reasons.items())
        for reason, checks in reasons[:REASONS]:
            yield f"{word} {digest.size(checks)}: {clip(printable(reason), 500)}"
        if rest := reasons[REASONS:]:
            more = count(sum(len(checks) for _, checks in rest), "more check")
            yield f"{word} {more}, for {count(len(rest), 'reason')}: see report.html"
        for label, value in (("on", digest.places(report, gap.checks)), ("remedy", gap.remedy), ("rerun", gap.rerun)):
            if value:
                yield from labelled(label, value)
    if gaps:
        yield ""


def _advice(report: Report) -> Iterator[str]:
    advice = list(digest.advice(report).items())
    for text, checks in advice[:LISTED]:
        yield f"{paint('ADVICE')} {clip(printable(text), 500)} ({printable(digest.tools_of(checks))})"
    if advice[LISTED:]:
        yield f"{paint('ADVICE')} {len(advice) - LISTED} more: see report.html"
    if advice:
        yield ""


def _closing(report: Report, out_dir: Path | str | None) -> Iterator[str]:
    for unit, counts in digest.totals(report).items():
        yield f"{unit:<8}{digest.breakdown(counts)}"
    if tested := digest.subject(report):
        yield f"{'Tested':<8}{printable(tested)}"
    yield f"{'Run':<8}{digest.effort(report)}"
    if out_dir is not None:
        yield f"{'Report':<8}{printable(str(Path(out_dir, 'report.html')))}"
    code = report.summary.exit_code
    verdict = paint(digest.headline(report).upper(), {0: "pass", 1: "fail"}.get(code, "untested"))
    caveats = printable("; ".join(digest.caveats(report)))
    yield ""
    yield f"{verdict} (exit {code})" + (f"; {caveats}" if caveats else "")
    for reason in report.summary.reasons:
        yield f"  - {printable(reason)}"
