"""`alticheck list`."""

import json
from collections.abc import Callable

import click

from alticheck.plan import Plan
from alticheck_contract import CLAUSES, TOOLS

Row = dict[str, str | list[str]]


def _tools() -> list[Row]:
    return [{"name": tool.name, "scope": tool.scope, "description": tool.description} for tool in TOOLS.values()]


def _clauses() -> list[Row]:
    return [{"id": clause.id, "text": clause.text} for clause in CLAUSES.values()]


def _checks() -> list[Row]:
    from alticheck.runner.launch import collect

    return [
        {"id": subject.id, "tool": subject.tool.name, "depth": case.spec.depth, "clauses": list(subject.clauses)}
        for case in collect(Plan())
        for subject in case.subjects
    ]


LISTS: dict[str, Callable[[], list[Row]]] = {"tools": _tools, "clauses": _clauses, "checks": _checks}


@click.command()
@click.argument("what", type=click.Choice(list(LISTS)), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(what: str | None, as_json: bool) -> int:
    """List the contract's tools or clauses, or the checks; without an argument, all three."""
    lists = {name: rows() for name, rows in LISTS.items() if what in (None, name)}
    if as_json:
        click.echo(json.dumps(lists[what] if what else lists, indent=2))
    else:
        click.echo("\n\n".join(_table(rows) for rows in lists.values()))
    return 0


def _table(rows: list[Row]) -> str:
    cells = [[each if isinstance(each, str) else ", ".join(each) for each in row.values()] for row in rows]
    widths = [min(max(map(len, column)), 72) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
