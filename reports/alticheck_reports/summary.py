"""`summary.md`, for a pull request or a job summary."""

from collections.abc import Iterator

from alticheck_reports import digest, verdicts
from alticheck_reports.markdown import LIMIT_BYTES, MARKS, block, code, fit, folded, table
from alticheck_reports.model import Report
from alticheck_reports.text import count, short, some


def render(report: Report) -> str:
    # Each section has its share of the limit, so that many failures cannot crowd out the rest.
    sections = [
        (_opening(report), 0.1),
        (_failures(report), 0.4),
        (_results(report), 0.3),
        (_gaps(report), 0.13),
        (_advice(report), 0.07),
    ]
    blocks = [each for section, share in sections for each in fit(section, int(LIMIT_BYTES * share), "`report.html`")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _opening(report: Report) -> Iterator[str]:
    mark = {0: MARKS["pass"], 1: MARKS["fail"]}.get(report.summary.exit_code, "⚠️")
    yield f"## {mark} alticheck: {digest.headline(report)}"
    yield " · ".join(filter(None, (code(digest.subject(report)), digest.effort(report))))
    order = verdicts.tally([])
    yield table(
        ["", *(f"{MARKS[verdict]} {verdict}" for verdict in order)],
        ([unit, *(f"{n.get(verdict, 0):,}" for verdict in order)] for unit, n in digest.totals(report).items()),
    )
    for line in digest.caveats(report) + report.summary.reasons:
        yield f"- {code(line)}"


def _failures(report: Report) -> Iterator[str]:
    findings = digest.findings(report)
    if findings:
        yield "### Failures"
    for finding in findings:
        yield failure(report, finding)


def failure(report: Report, finding: digest.Finding) -> str:
    check = finding.check
    lines = [report.clauses[clause] for clause in check.clauses if clause in report.clauses]
    lines += [f"{label:<10}{value}" for label, value in digest.evidence(check) + finding.consequences]
    word = "FAIL" if check.excuse is None else "KNOWN"
    return f"**{word}** {code(check.tool or short(''))} · {code(', '.join(check.clauses))}\n\n{block(lines)}"


def _results(report: Report) -> Iterator[str]:
    if report.run.subject == "client":
        clauses = verdicts.client_clauses(report).items()
        rows = [(name, verdicts.worst(checks), digest.clause_coverage(checks)) for name, checks in clauses]
        yield table(["clause", "verdict", "checks"], ([code(name), f"{MARKS[v]} {v}", note] for name, v, note in rows))
        return
    tools = [
        [code(name), f"{MARKS[tool.verdict]} {tool.verdict}", digest.coverage(tool), code(tool.message, 80)]
        for name, tool in digest.in_view(report).items()
    ]
    yield folded(count(len(tools), "tool"), table(["tool", "verdict", "coverage", "note"], tools))


def _gaps(report: Report) -> Iterator[str]:
    gaps = digest.gaps(report)
    if gaps:
        yield "### Not tested"
    for gap in gaps:
        remedy = f" Remedy: {code(gap.remedy)}" if gap.remedy else ""
        reasons = [code(reason) for reason in gap.reasons]
        places = code(digest.places(report, gap.checks))
        yield f"- {digest.size(gap.checks)} {gap.verdict}, on {places}: {some(reasons)}.{remedy}"


def _advice(report: Report) -> Iterator[str]:
    advice = digest.advice(report)
    if advice:
        yield "### Advice"
    for text, checks in advice.items():
        yield f"- {code(text)} on {code(digest.tools_of(checks))}"
