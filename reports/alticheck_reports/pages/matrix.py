"""The matrix of tools and clauses, a table for each topic."""

from collections import Counter

from alticheck_reports import digest, verdicts
from alticheck_reports.markup import Content, Markup, tag
from alticheck_reports.model import Check, Report, Tool
from alticheck_reports.pages.frame import GLYPHS, legend, scrolling
from alticheck_reports.text import short

MEANINGS = {
    "pass": "passed",
    "partial": "passed, with checks left untested",
    "fail": "failed",
    "blocked": "blocked",
    "untested": "untested",
}
_CELLS = {state: tag("td", tag("i", glyph, class_=state, role="img", title=state)) for state, glyph in GLYPHS.items()}
_UNBOUND = tag("td", "")


def render(report: Report, checks: dict[str, list[Check]], anchors: dict[str, str]) -> Content:
    topics = digest.by_topic(verdicts.in_scope(report))
    tables = [_table(report, topic, tools, checks, anchors) for topic, tools in topics.items()]
    return legend(MEANINGS), tag("p", "An empty cell: the clause does not bind that tool.", class_="muted"), tables


def state(checks: list[Check]) -> str:
    verdict = verdicts.worst(checks)
    return "partial" if verdict == "pass" and not all(map(verdicts.ran, checks)) else verdict


def _table(
    report: Report, topic: str, tools: dict[str, Tool], checks: dict[str, list[Check]], anchors: dict[str, str]
) -> Markup:
    reach = Counter(clause for tool in tools.values() for clause in tool.clauses)
    order = {clause: number for number, clause in enumerate(report.clauses)}
    columns = sorted(reach, key=lambda clause: order.get(clause, len(order)))
    head = [tag("th", tag("span", clause), scope="col", title=report.clauses.get(clause)) for clause in columns]
    body = []
    for name, tool in tools.items():
        cited = verdicts.by_clause(checks[name], tool.clauses)
        cells = [_CELLS[state(cited[clause])] if clause in cited else _UNBOUND for clause in columns]
        heading = tag("th", tag("a", short(name), href=f"#{anchors[name]}"), scope="row")
        body.append(tag("tr", heading, cells, data_follows=anchors[name]))
    table = tag("table", tag("thead", tag("tr", tag("td", ""), head)), tag("tbody", body), class_="matrix")
    return tag("div", tag("h3", topic), scrolling(f"Clauses of {topic}", table), class_="group")
