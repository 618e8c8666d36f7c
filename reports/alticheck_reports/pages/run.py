"""`report.html`."""

from alticheck_reports import digest, verdicts
from alticheck_reports.markup import Content, Markup, tag
from alticheck_reports.model import Check, Report, Tool, Verdict
from alticheck_reports.pages import checks as parts
from alticheck_reports.pages import matrix
from alticheck_reports.pages.frame import BADGES, banner, bullets, facts, page, section, toolbar
from alticheck_reports.text import count, short

OPEN_FINDINGS = 3


def render(report: Report) -> str:
    checks = verdicts.by_tool(report)
    anchors = {name: f"tool-{number}" for number, name in enumerate(report.tools)}
    is_client = report.run.subject == "client"
    sections: dict[str, Content] = {
        "Failures": _failures(report),
        "Not tested": [_gap(report, gap) for gap in digest.gaps(report)],
        "Clauses": _clauses(report) if is_client else None,
        "Tools": _tools(report, checks, anchors),
        "Matrix": None if is_client else matrix.render(report, checks, anchors),
        "Advice": _advice(report),
        "Run": _about(report),
    }
    titles = {title.lower().replace(" ", "-"): title for title, content in sections.items() if content}
    return page(
        " · ".join(filter(None, (digest.headline(report), digest.subject(report), "alticheck"))),
        _header(report),
        toolbar(titles, ["fail", "blocked", "untested", "pass"]),
        tag("main", [section(anchor, title, sections[title]) for anchor, title in titles.items()]),
    )


def _header(report: Report) -> Markup:
    meters = [_meter(unit, counts) for unit, counts in digest.totals(report).items()]
    if report.run.subject == "server":
        meters.insert(1, _coverage(report))
    caveats = "; ".join(digest.caveats(report))
    return banner(
        f"{report.run.subject} conformance",
        report.summary.exit_code,
        digest.headline(report),
        tag("p", caveats, class_="caveats") if caveats else None,
        tag("p", tag("span", digest.subject(report)), tag("span", digest.effort(report)), class_="muted byline"),
        bullets(report.summary.reasons, "reasons"),
        tag("div", meters, class_="meters"),
    )


def _meter(unit: str, counts: dict[Verdict, int]) -> Markup:
    figure = (tag("b", f"{counts.get('pass', 0):,}"), f" of {sum(counts.values()):,} {unit.lower()} passed")
    rest = digest.breakdown({verdict: n for verdict, n in counts.items() if verdict != "pass"})
    return _gauge(figure, {str(verdict): n for verdict, n in counts.items()}, "" if rest == "none" else rest)


def _coverage(report: Report) -> Markup:
    tools = verdicts.in_scope(report).values()
    bound, tested = sum(len(tool.clauses) for tool in tools), sum(len(tool.clauses_tested) for tool in tools)
    partial = sum(len(tool.clauses_partial) for tool in tools)
    figure = (tag("b", f"{tested:,}"), f" of {bound:,} clauses tested")
    note = "counted per tool" + (f"; {partial:,} only in part" if partial else "")
    return _gauge(figure, {"tested": tested, "untested": bound - tested}, note)


def _gauge(figure: Content, shares: dict[str, int], note: str) -> Markup:
    # One failure among a thousand passes must still be seen.
    widths = {state: max(n / sum(shares.values()), 0.015) for state, n in shares.items() if n > 0}
    bars, start = [], 0.0
    for state, width in widths.items():
        share = 100 * width / sum(widths.values())
        bars.append(tag("rect", x=f"{start:.2f}%", width=f"{share:.2f}%", height="100%", class_=state))
        start += share
    return tag("div", tag("p", figure), tag("svg", bars, aria_hidden="true"), tag("small", note))


def _failures(report: Report) -> Content:
    return [
        parts.failure(report, finding, opened=number < OPEN_FINDINGS and finding.check.excuse is None)
        for number, finding in enumerate(digest.findings(report))
    ]


def _gap(report: Report, gap: digest.Gap) -> Markup:
    commonest, *others = gap.reasons
    more = tag("small", f" and {count(len(others), 'more reason')}") if others else None
    summary = tag(
        "summary",
        BADGES[gap.verdict],
        tag("span", parts.prose(commonest), more, class_="reason"),
        tag("small", digest.size(gap.checks)),
        tag("p", "To test: ", parts.prose(gap.remedy)) if gap.remedy else None,
    )
    reasons = [
        (
            tag("p", f"{digest.size(checks)}: ", parts.prose(reason)) if others else None,
            tag("p", digest.places(report, checks, len(checks)), class_="muted"),
        )
        for reason, checks in gap.reasons.items()
    ]
    body = tag("div", reasons, facts([("rerun", gap.rerun)], "evidence") if gap.rerun else None)
    opened = "" if gap.verdict == "blocked" else None
    return tag("details", summary, body, class_="card item", data_state=gap.verdict, open=opened)


def _entry(verdict: Verdict, summary: Content, body: Content, anchor: str | None = None) -> Markup:
    heading = tag("summary", BADGES[verdict], summary)
    return tag("details", heading, tag("div", body), class_="entry", data_state=verdict, id=anchor)


def _clauses(report: Report) -> Content:
    entries = [
        _entry(
            verdicts.worst(checks),
            (tag("b", clause), tag("small", digest.clause_coverage(checks))),
            (parts.quote(report.clauses.get(clause, "")), parts.rows(checks, with_timeline=True)),
        )
        for clause, checks in verdicts.client_clauses(report).items()
    ]
    return tag("div", entries, class_="list")


def _tools(report: Report, checks: dict[str, list[Check]], anchors: dict[str, str]) -> Content:
    is_server = report.run.subject == "server"  # a client need not use every tool
    topics = {
        topic: [
            _tool(name, tool, checks[name], anchors[name]) for name, tool in tools.items() if checks[name] or is_server
        ]
        for topic, tools in digest.by_topic(verdicts.in_scope(report)).items()
    }
    if general := checks.get(""):
        summary = (tag("b", short("")), tag("small", digest.clause_coverage(general)))
        topics = {
            f"the {report.run.subject} as a whole": [_entry(verdicts.worst(general), summary, parts.rows(general))]
        } | topics
    return [
        tag("div", tag("h3", topic), tag("div", entries, class_="list"), class_="group")
        for topic, entries in topics.items()
        if entries
    ]


def _tool(name: str, tool: Tool, checks: list[Check], anchor: str) -> Markup:
    summary = (
        tag("b", short(name)),
        tag("span", parts.prose(tool.message), class_="note"),
        tag("small", digest.coverage(tool)),
    )
    untested = [clause for clause in tool.clauses if clause not in tool.clauses_tested]
    rows = [("Name", name), ("Untested", ", ".join(untested)), ("Tested in part", ", ".join(tool.clauses_partial))]
    if time := tool.latency:
        figures = f"median {time.median_ms:,.1f} ms, p95 {time.p95_ms:,.1f} ms, longest {time.max_ms:,.1f} ms"
        rows.append(("Latency", f"{figures}, over {count(time.calls, 'call')}"))
    ordered = sorted(checks, key=lambda check: ("fail", "blocked", "untested", "pass").index(check.verdict))
    return _entry(tool.verdict, summary, (facts([row for row in rows if row[1]]), parts.rows(ordered)), anchor)


def _advice(report: Report) -> Content:
    items = [
        tag("li", parts.prose(text), tag("small", digest.tools_of(checks)), class_="item")
        for text, checks in digest.advice(report).items()
    ]
    return (
        (tag("p", "Advice changes no verdict.", class_="muted"), tag("ul", items, class_="advice")) if items else None
    )


def _about(report: Report) -> Content:
    run = report.run
    rows = {
        "Target": run.target,
        "Server": f"{run.server_name} {run.server_version}".strip(),
        "Label": run.label,
        "Started": run.started,
        **digest.conditions(report),
        "Strict": "yes" if run.strict else "",
        "Baseline": report.baseline.path if report.baseline else "",
        "Exit code": str(report.summary.exit_code),
        "Run id": run.id,
    }
    dialect = tag("summary", "Dialect: where each open field was found"), facts(list(report.dialect.items()))
    return (
        facts([row for row in rows.items() if row[1]]),
        tag("details", dialect, class_="fold") if report.dialect else None,
    )
