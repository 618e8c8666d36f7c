"""From the verdicts of checks to those of tools and clauses."""

from collections import Counter
from collections.abc import Iterable

from alticheck_reports.model import WORST_FIRST, Check, Report, Tool, Verdict
from alticheck_reports.text import count


def worst(checks: Iterable[Check]) -> Verdict:
    present = {check.verdict for check in checks}
    return next((verdict for verdict in WORST_FIRST if verdict in present), "untested")


def tally(verdicts: Iterable[Verdict]) -> dict[Verdict, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in ("pass", "fail", "blocked", "untested")}


def by_tool(report: Report) -> dict[str, list[Check]]:
    """Every tool's checks; those about the whole run are under ""."""
    groups: dict[str, list[Check]] = {name: [] for name in report.tools}
    for check in report.checks:
        groups.setdefault(check.tool, []).append(check)
    return groups


def in_scope(report: Report) -> dict[str, Tool]:
    """The tools that the run answers for, and any in which a set-up call showed a fault."""
    return {name: tool for name, tool in report.tools.items() if tool.selected or tool.verdict in ("fail", "blocked")}


def by_clause(checks: Iterable[Check], clauses: Iterable[str] = ()) -> dict[str, list[Check]]:
    groups: dict[str, list[Check]] = {clause: [] for clause in clauses}
    for check in checks:
        for clause in check.clauses:
            groups.setdefault(clause, []).append(check)
    return groups


def binds_clients(clause: str) -> bool:
    return clause.startswith("client.")


def client_clauses(report: Report) -> dict[str, list[Check]]:
    return by_clause(report.checks, filter(binds_clients, report.clauses))


def ran(check: Check) -> bool:
    return check.verdict in ("pass", "fail")


def is_verified(checks: Iterable[Check]) -> bool:
    return any(check.verified and check.verdict == "pass" for check in checks)


def judge_tool(tool: Tool, checks: list[Check]) -> None:
    verdict = worst(checks)
    tool.verdict = "untested" if verdict == "pass" and not is_verified(checks) else verdict
    clauses = by_clause(checks, tool.clauses)
    tool.clauses = list(clauses)
    tool.clauses_tested = [clause for clause, citing in clauses.items() if any(map(ran, citing))]
    tool.clauses_partial = [clause for clause in tool.clauses_tested if not all(map(ran, clauses[clause]))]
    tool.message = _message(tool, checks)


def _message(tool: Tool, checks: list[Check]) -> str:
    if tool.verdict == "pass":
        return ""
    if tool.verdict == "untested":
        return _why_untested(tool, checks)
    culprits = [check for check in checks if check.verdict == tool.verdict]
    excused = sum(check.excuse is not None for check in culprits)
    message = f"{count(len(culprits), 'check')} {'failed' if tool.verdict == 'fail' else 'blocked'}"
    return f"{message}, {excused} in the baseline" if excused else message


def _why_untested(tool: Tool, checks: list[Check]) -> str:
    if not tool.offered:
        return "not offered"
    if not tool.selected:
        return "not selected"
    reasons = Counter(check.message for check in checks if check.verdict == "untested" and check.message)
    if reasons:
        return reasons.most_common(1)[0][0]
    return "no successful call was verified" if checks else "no check ran"
