"""The page around the content, and the small parts that every page uses."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from alticheck_reports.markup import Content, Markup, tag
from alticheck_reports.model import Verdict

GLYPHS = {"pass": "✓", "partial": "◐", "fail": "✕", "blocked": "!", "untested": "?"}
"""Every state has a shape of its own, so that colour is never the only sign."""

BADGES = {
    state: tag("span", tag("i", glyph, aria_hidden="true"), state, class_=f"badge {state}")
    for state, glyph in GLYPHS.items()
}


def page(title: str, *content: Content) -> str:
    style, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(style)),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', content, tag('script', Markup(script))), lang='en')}\n"


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def banner(kind: str, exit_code: int, headline: str, *content: Content) -> Markup:
    state = {0: "pass", 1: "fail"}.get(exit_code, "blocked")
    heading = tag("h1", tag("i", GLYPHS[state], aria_hidden="true", class_=state), headline)
    return tag("header", tag("p", f"alticheck · {kind}", class_="kicker"), heading, content)


def toolbar(sections: dict[str, str], states: list[Verdict]) -> Markup:
    """Links to the sections; the script reveals the search box and the filters."""
    links = [tag("a", title, href=f"#{anchor}") for anchor, title in sections.items()]
    search = tag("input", type="search", id="search", placeholder="Search  /", aria_label="Search the page")
    filters = [tag("button", BADGES[each], type="button", data_filter=each, aria_pressed="false") for each in states]
    controls = tag("div", search, filters, tag("output", "", id="matches"), id="controls", role="search", hidden="")
    return tag("div", tag("nav", links, aria_label="Sections"), controls, class_="toolbar")


def section(anchor: str, title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), content, id=anchor, class_="group")


def facts(rows: list[tuple[str, str]], kind: str = "facts") -> Markup:
    return tag("dl", [(tag("dt", label), tag("dd", value, data_label=label)) for label, value in rows], class_=kind)


def bullets(lines: list[str], kind: str) -> Content:
    return tag("ul", [tag("li", line) for line in lines], class_=kind) if lines else None


def scrolling(label: str, table: Markup) -> Markup:
    return tag("div", table, class_="scroll", tabindex=0, role="group", aria_label=label)


def cell(state: str | None, title: str) -> Markup:
    if state is None:
        return tag("td", "")
    return tag("td", tag("i", GLYPHS[state], class_=state, role="img", title=f"{title}: {state}"))


def legend(meanings: dict[str, str]) -> Markup:
    keys = [tag("span", tag("i", GLYPHS[state], class_=state), meaning) for state, meaning in meanings.items()]
    return tag("p", keys, class_="legend")
