"""The verdict of a run: each tool's, what the baseline excuses, and the exit code with its reasons."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

from alticheck_reports import causes, verdicts
from alticheck_reports.baseline import Baseline
from alticheck_reports.model import EVERY_REPLY, AppliedBaseline, Check, Report, Run, Tool, Verdict
from alticheck_reports.text import count, short, some


def conclude(report: Report, baseline: Baseline | None, today: date | None = None) -> None:
    """Fill in all that follows from the checks. Concluding again, with any baseline, starts afresh."""
    causes.link(report.checks)
    for check in report.checks:
        check.excuse, check.excuse_link = None, ""
    report.baseline = None
    complaints = _apply(baseline, report, today or datetime.now(UTC).date()) if baseline else []
    for name, checks in verdicts.by_tool(report).items():
        if name:
            verdicts.judge_tool(report.tools.setdefault(name, Tool()), checks)
    failed = list(_failures(report))
    failures = failed + complaints
    doubts = [*_doubts(report), *(() if failed else _lack_of_a_pass(report))]
    summary = report.summary
    summary.tools = verdicts.tally(tool.verdict for tool in report.tools.values())
    summary.checks = verdicts.tally(check.verdict for check in report.checks)
    summary.excused = sum(check.excuse is not None for check in report.checks)
    summary.reasons = failures + doubts
    summary.exit_code = 1 if failures else 2 if doubts else 0


def _apply(baseline: Baseline, report: Report, today: date) -> list[str]:
    """Excuse what the baseline covers, and return what is wrong with it."""
    report.baseline = AppliedBaseline(path=str(baseline.path), applied=today, entries=baseline.entries)
    complaints = [
        f'{baseline.path}: the entry "{check_id}" {cause}: remove it' for check_id, cause in baseline.obsolete(report)
    ]
    for check in report.checks:
        entry = baseline.entries.get(check.id)
        if entry is None or not entry.covers(check):
            continue
        if not entry.expired(today):
            check.excuse, check.excuse_link = entry.reason, entry.link
        elif check.verdict == entry.verdict:
            complaints.append(f'{baseline.path}: the entry "{check.id}" expired on {entry.expires}: remove or renew it')
    roots = causes.roots(report.checks)
    for check in report.checks:
        if check.id in roots:
            check.excuse = roots[check.id].excuse
    return complaints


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
    untested = [check for check in _unexcused(report, "untested") if report.tools.get(check.tool, Tool()).selected]
    if run.permissions is None:
        yield from _forgotten_permissions(report, untested)
    if run.strict and untested:
        yield f"{count(len(untested), 'check')} untested under --strict: {_subjects(report, untested)}"
    if run.strict and not _judged_by_check(run) and (tools := _silently_untested(report)):
        yield f"{count(len(tools), 'tool')} untested under --strict: {some(tools)}"


def _lack_of_a_pass(report: Report) -> Iterator[str]:
    run = report.run
    if _judged_by_check(run):
        if not any(check.verdict == "pass" and _asked_for(check, run) for check in report.checks):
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


def _selected(run: Run, option: str) -> list[str]:
    return [each[len(option) + 1 :] for each in run.selection if each.startswith((f"{option}=", f"{option} "))]


def _judged_by_check(run: Run) -> bool:
    """Whether the run may rightly hold no tool's successful call."""
    return bool(run.subject == "client" or run.shard or _selected(run, "--check") or _selected(run, "--clause"))


def _asked_for(check: Check, run: Run) -> bool:
    """Well-formed replies to set-up calls say nothing about a selection that does not name them."""
    if not check.id.startswith(EVERY_REPLY):
        return True
    named = any(check.id.startswith(each) or fnmatchcase(check.id, each) for each in _selected(run, "--check"))
    return named or any(fnmatchcase(clause, each) for clause in check.clauses for each in _selected(run, "--clause"))


def _a_tool_passed(report: Report) -> bool:
    """A tool whose only faults are excused counts, or one known defect in every tool could never be accepted."""
    return any(
        verdicts.is_verified(checks)
        and all(check.excuse is not None for check in checks if check.verdict in ("fail", "blocked"))
        for name, checks in verdicts.by_tool(report).items()
        if name and report.tools[name].selected
    )
