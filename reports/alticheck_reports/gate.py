"""The verdict of a run: each tool's, what the baseline excuses, and the exit code with its reasons."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path

from alticheck_reports import baseline as baselines
from alticheck_reports import causes, excuses, scope, verdicts
from alticheck_reports.baseline import Baseline
from alticheck_reports.model import Check, Report, Tool, Verdict
from alticheck_reports.text import count, short, some


def conclude(report: Report, baseline: Baseline | None, today: date | None = None) -> None:
    """Fill in all that follows from the checks. Concluding again, with any baseline, starts afresh."""
    complaints = excuses.apply(baseline, report, today or datetime.now(UTC).date())
    for name, checks in verdicts.by_tool(report).items():
        if name:
            verdicts.judge_tool(report.tools.setdefault(name, Tool()), checks)
    failed = list(_failures(report))
    failures = failed + complaints
    doubts = [*_doubts(report), *(() if failed else _lack_of_a_pass(report))]
    summary = report.summary
    summary.tools = verdicts.tally(tool.verdict for tool in verdicts.in_scope(report).values())
    summary.checks = verdicts.tally(check.verdict for check in report.checks)
    summary.excused = sum(check.excuse is not None for check in report.checks)
    summary.reasons = failures + doubts
    summary.exit_code = 1 if failures else 2 if doubts else 0


def record(report: Report, path: Path) -> None:
    """Write the run into a baseline, and conclude it with that. Recording gives an untested tool no green run."""
    conclude(report, baselines.load_draft(path)[1])
    accepted = scope.excused_tools(report)
    baselines.record(report, path)
    conclude(report, baselines.load(path))
    if added := [short(name) for name in scope.excused_tools(report) if name not in accepted]:
        tools = f"{count(len(added), 'tool')} with no verdict"
        report.summary.reasons.append(f"from now on {path} excuses {tools}, so review it: {some(added)}")
        report.summary.exit_code = report.summary.exit_code or 2


def _unexcused(report: Report, verdict: Verdict) -> list[Check]:
    return [check for check in report.checks if check.verdict == verdict and check.excuse is None]


def _subjects(report: Report, checks: list[Check]) -> str:
    if report.run.subject == "client":
        return some(list(verdicts.by_clause(checks)) or [check.id for check in checks])
    return some(list(dict.fromkeys(short(check.tool) for check in checks)))


def _failures(report: Report) -> Iterator[str]:
    if failed := _unexcused(report, "fail"):
        yield f"{count(len(failed), 'check')} failed: {_subjects(report, failed)}"


def _doubts(report: Report) -> Iterator[str]:
    run = report.run
    yield from run.problems
    if blocked := _unexcused(report, "blocked"):
        yield f"{count(len(blocked), 'check')} blocked: {_subjects(report, blocked)}"
        yield from _newly_blocked(report, blocked)
    yield from scope.doubts(report)
    untested = [
        check
        for check in _unexcused(report, "untested")
        if report.tools.get(check.tool, Tool()).selected and check.lacks != "depth"
    ]
    if run.permissions is None:
        yield from _forgotten_permissions(report, untested)
    if run.strict and untested:
        yield f"{count(len(untested), 'check')} untested under --strict: {_subjects(report, untested)}"
    if run.strict and not scope.is_judged_by_check(run) and (tools := _silently_untested(report)):
        yield f"{count(len(tools), 'tool')} untested under --strict: {some(tools)}"


def _newly_blocked(report: Report, blocked: list[Check]) -> Iterator[str]:
    roots = causes.roots(report.checks)
    if new := [check for check in blocked if check.id in roots and roots[check.id].excuse is not None]:
        yield f"the baseline knows a failure of the tool that {len(new):,} of them needed, but not that it blocks them"


def _lack_of_a_pass(report: Report) -> Iterator[str]:
    run = report.run
    if scope.is_judged_by_check(run):
        if not any(check.verdict == "pass" and scope.is_asked_for(check, run) for check in report.checks):
            yield "no check passed"
    elif not _a_tool_passed(report):
        yield "no tool passed"


def _forgotten_permissions(report: Report, untested: list[Check]) -> Iterator[str]:
    withheld = [
        check.withheld_permission
        for check in untested
        if check.withheld_permission and report.tools.get(check.tool, Tool()).offered
    ]
    if withheld:
        yield (
            f"without --allow the server was only read, which left {count(len(withheld), 'check')} untested: "
            f"pass --allow {','.join(dict.fromkeys(withheld))}, or --allow none to accept that"
        )


def _silently_untested(report: Report) -> list[str]:
    """Untested tools with no untested check to be counted, or excused, in their place."""
    explained = {check.tool for check in report.checks if check.verdict == "untested"}
    return [
        short(name)
        for name, tool in report.tools.items()
        if tool.selected and tool.verdict == "untested" and name not in explained
    ]


def _a_tool_passed(report: Report) -> bool:
    """A tool whose only faults are excused counts, or one known defect in every tool could never be accepted."""
    return any(
        verdicts.is_verified(checks)
        and all(check.excuse is not None for check in checks if check.verdict in ("fail", "blocked"))
        for name, checks in verdicts.by_tool(report).items()
        if name and report.tools[name].selected
    )
