"""`diff.html`."""

from alticheck_reports.diff import Change, Diff, Kind
from alticheck_reports.markup import Content, tag
from alticheck_reports.pages import checks
from alticheck_reports.pages.frame import banner, bullets, facts, page, section, toolbar

OPEN_FAILURES = 3
FOLD_FROM = 10


def render(diff: Diff) -> str:
    links = {
        kind.name.lower(): f"{kind.name.replace('_', ' ').capitalize()} {len(found):,}"
        for kind, found in diff.changes.items()
    }
    sections = [
        section(kind.name.lower(), f"{kind.title} ({len(changes):,})", _changes(diff, kind, changes))
        for kind, changes in diff.changes.items()
    ]
    unchanged = None if diff.changes or diff.incomparable else tag("p", "Nothing changed.")
    return page(
        f"{diff.headline} · alticheck diff",
        banner("diff", diff.exit_code, diff.headline, facts(diff.sides), bullets(diff.notes, "reasons"), unchanged),
        toolbar(links, []),
        tag("main", sections),
    )


def _changes(diff: Diff, kind: Kind, changes: list[Change]) -> Content:
    rows = [
        tag("li", tag("b", change.tool), tag("code", change.what), tag("p", change.detail), class_="item")
        for change in changes
    ]
    listing = tag("ul", rows, class_="changes list")
    if kind.look != "fail" and len(rows) >= FOLD_FROM:
        return tag("details", tag("summary", "Show them"), listing, class_="fold")
    findings = enumerate(diff.findings(kind))
    return [checks.failure(diff.new, finding, opened=number < OPEN_FAILURES) for number, finding in findings], listing
