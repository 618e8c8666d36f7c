"""`junit.xml`: a suite per tool, and one for the gate, so that a run that did not pass never reads as green."""

from collections import Counter

from alticheck_reports import digest, verdicts
from alticheck_reports.markup import Markup, tag
from alticheck_reports.model import Check, Report, Verdict

_ELEMENTS = {"pass": "", "fail": "failure", "blocked": "error", "untested": "skipped"}
_NEWLINE = Markup("\n")


def render(report: Report) -> str:
    suites = {name or report.run.subject: checks for name, checks in verdicts.by_tool(report).items()}
    suites = {name: checks for name, checks in suites.items() if checks or report.tools[name].selected}
    for name, tool in verdicts.in_scope(report).items():
        if tool.verdict == "untested" and all(check.verdict == "pass" for check in suites[name]):
            suites[name].append(Check(id="tool", tool=name, clauses=[], verdict="untested", message=tool.message))
    if gate := _gate(report):
        suites["alticheck"] = [gate]
    rendered = [(_suite(report, name, checks), _NEWLINE) for name, checks in suites.items()]
    counts = _counts([check for checks in suites.values() for check in checks])
    root = tag("testsuites", _NEWLINE, rendered, name="alticheck", time=f"{report.summary.seconds:.3f}", **counts)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'


def _gate(report: Report) -> Check | None:
    """A case for an exit code that no check accounts for: a stale baseline entry, a lost server, nothing run."""
    code = report.summary.exit_code
    verdict: Verdict = "fail" if code == 1 else "blocked"
    if code == 0 or any(_element(check) == _ELEMENTS[verdict] for check in report.checks):
        return None
    return Check(id="gate", tool="", clauses=[], verdict=verdict, message="; ".join(report.summary.reasons))


def _element(check: Check) -> str:
    return "skipped" if check.excuse is not None else _ELEMENTS[check.verdict]


def _counts(checks: list[Check]) -> dict[str, int]:
    found = Counter(map(_element, checks))
    return {"tests": len(checks), "failures": found["failure"], "errors": found["error"], "skipped": found["skipped"]}


def _suite(report: Report, name: str, checks: list[Check]) -> Markup:
    return tag(
        "testsuite",
        _NEWLINE,
        [(_case(report, name, check), _NEWLINE) for check in checks],
        name=name,
        time=f"{sum(check.seconds for check in checks):.3f}",
        timestamp=report.run.started[:19] or None,
        **_counts(checks),
    )


def _case(report: Report, suite: str, check: Check) -> Markup:
    children = []
    if element := _element(check):
        message = check.message or check.got
        if check.excuse is not None:
            message = f"{check.verdict}, excused by the baseline: {check.excuse}"
        lines = [f"{clause}: {report.clauses.get(clause, '')}" for clause in check.clauses if check.verdict == "fail"]
        rows = digest.evidence(check) if check.verdict == "fail" else []
        rows += [row for row in (("cause", check.blocked_by or ""), ("remedy", check.remedy)) if row[1]]
        lines += [f"{label:<10}{value}" for label, value in rows]
        children.append(tag(element, "\n".join(lines), message=message))
    if check.advice:
        children.append(tag("system-out", "\n".join(f"advice: {text}" for text in check.advice)))
    return tag("testcase", *children, classname=suite, name=check.id, time=f"{check.seconds:.3f}")
