"""`history.html`."""

from alticheck_reports import digest
from alticheck_reports.history import History, Series
from alticheck_reports.markup import Content, Markup, tag
from alticheck_reports.pages.frame import banner, cell, facts, legend, page, scrolling, section, toolbar


def render(history: History) -> str:
    latest = history.runs[-1]
    unit = "Clauses" if latest.run.subject == "client" else "Tools"
    runs = [
        (f"Run {number}", " · ".join(filter(None, (digest.headline(each), each.run.started, digest.subject(each)))))
        for number, each in enumerate(history.runs, 1)
    ]
    turns = [(turn.id, turn.series, turn.note) for turn in history.turns]
    sections: dict[str, Content] = {
        "Checks that changed": _grid(history, turns) if turns else tag("p", "No check both passed and failed."),
        unit: _grid(history, [(name, series, "") for name, series in history.rows.items()]),
        "Runs": facts(runs),
    }
    titles = {title.split()[0].lower(): title for title in sections}
    key = legend({state: state for state in ("pass", "fail", "blocked", "untested")})
    headline = f"Latest run: {digest.headline(latest).lower()}"
    return page(
        "History · alticheck",
        banner("history", latest.summary.exit_code, headline, tag("p", history.headline, class_="caveats"), key),
        toolbar(titles, []),
        tag("main", [section(anchor, title, sections[title]) for anchor, title in titles.items()]),
    )


def _grid(history: History, rows: list[tuple[str, Series, str]]) -> Markup:
    head = [
        tag("th", str(number), scope="col", title=digest.subject(run)) for number, run in enumerate(history.runs, 1)
    ]
    body = [
        tag(
            "tr",
            tag("th", name, scope="row"),
            [cell(verdict, f"run {number}") for number, verdict in enumerate(series, 1)],
            tag("td", note, class_="remark"),
            class_="item",
        )
        for name, series, note in rows
    ]
    table = tag(
        "table", tag("thead", tag("tr", tag("td", ""), head, tag("td", ""))), tag("tbody", body), class_="matrix"
    )
    return scrolling("Verdicts by run, oldest first", table)
