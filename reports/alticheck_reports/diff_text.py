"""A diff for the terminal and as Markdown."""

from collections.abc import Iterator

from alticheck_reports import summary, terminal
from alticheck_reports.console import emit, paint
from alticheck_reports.diff import Change, Diff, Kind
from alticheck_reports.markdown import LIMIT_BYTES, MARKS, code, fit, folded, table
from alticheck_reports.text import clip, printable

IN_FULL = 5
LISTED = 25


def show(diff: Diff) -> None:
    emit(_lines(diff))


def _lines(diff: Diff) -> Iterator[str]:
    for side, description in diff.sides:
        yield f"{side}  {printable(description)}"
    for kind, changes in diff.changes.items():
        yield ""
        yield paint(f"{kind.title} ({len(changes):,})", kind.look)
        width = max(len(change.tool) for change in changes[:LISTED])
        for change in changes[:LISTED]:
            yield "  " + clip(printable(f"{change.tool:<{width}}  {change.what}  {change.detail}"), 300)
        if changes[LISTED:]:
            yield f"  and {len(changes) - LISTED:,} more; --out writes them all"
        for finding in diff.findings(kind)[:IN_FULL]:
            yield ""
            yield from terminal.failure(diff.new, finding)
    yield ""
    yield from map(printable, diff.notes)
    verdict = paint(diff.headline.upper(), ("pass", "fail", "untested")[diff.exit_code])
    yield f"{verdict} (exit {diff.exit_code})" + ("" if diff.changes or diff.incomparable else ": nothing changed")


def markdown(diff: Diff) -> str:
    return "\n\n".join(fit(_blocks(diff), LIMIT_BYTES, "`diff.html`")) + "\n"


def _blocks(diff: Diff) -> Iterator[str]:
    yield f"## {(MARKS['pass'], MARKS['fail'], '⚠️')[diff.exit_code]} alticheck diff: {diff.headline}"
    yield "\n".join(f"- {side}: {code(description)}" for side, description in diff.sides)
    for note in diff.notes[:LISTED]:
        yield f"> {code(note)}"
    if not diff.changes and not diff.incomparable:
        yield "Nothing changed."
    for kind, changes in diff.changes.items():
        yield from _section(kind, changes)
        yield from (summary.failure(diff.new, finding) for finding in diff.findings(kind)[:IN_FULL])


def _section(kind: Kind, changes: list[Change]) -> Iterator[str]:
    title = f"{kind.title} ({len(changes):,})"
    rows = ([code(change.tool, 80), code(change.what, 150), code(change.detail, 200)] for change in changes[:LISTED])
    body = table(["tool", "what", "change"], rows)
    if changes[LISTED:]:
        body += f"\n\nAnd {len(changes) - LISTED:,} more, in `diff.html`."
    yield f"### {title}\n\n{body}" if kind.look == "fail" else folded(title, body)
