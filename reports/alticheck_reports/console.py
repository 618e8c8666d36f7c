"""Lines for a terminal or a CI log."""

import os
import sys
from collections.abc import Iterable

import click

from alticheck_reports.text import clip, printable, printable_lines

COLOURS = {"pass": "green", "fail": "red", "blocked": "magenta", "untested": "yellow"}


def paint(text: str, verdict: str = "") -> str:
    """Bold, in the verdict's colour if there is one."""
    return click.style(printable(text), fg=COLOURS.get(verdict), bold=True)


def labelled(label: str, value: str) -> list[str]:
    lines = printable_lines(value if label == "rerun" else clip(value, 2000))
    return [f"  {label if number == 0 else '':<10}{line}" for number, line in enumerate(lines)]


def emit(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    text = "\n".join(line.rstrip() for line in lines).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
