"""Markdown in which foreign text is always code, so that it cannot link, mention, embed or close a tag."""

import re
from collections.abc import Iterable

from alticheck_reports.text import clip, printable, printable_lines

LIMIT_BYTES = 60_000
"""A GitHub comment takes 65,536 characters, and a job summary 1 MiB."""

MARKS = {"pass": "✅", "fail": "❌", "blocked": "⛔", "untested": "⚪"}


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, length: int = 300) -> str:
    text = clip(printable(text), length).strip()
    fence = _fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def block(lines: Iterable[str]) -> str:
    text = "\n".join(clip(line, 1000) for each in lines for line in printable_lines(each)[:20])
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def _cell(text: str) -> str:
    # Parsers differ on a backslash before an escaped bar, so that one is spelled out.
    return text.replace("\\|", "\\\\x7c").replace("|", "\\|")


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def fit(blocks: Iterable[str], limit: int, where: str) -> list[str]:
    """As many whole blocks as the limit in bytes takes, and a note if that is not all."""
    kept: list[str] = []
    for each in blocks:
        limit -= len(each.encode()) + 2
        if limit < 100:
            return [*kept, f"The rest is in {where}."]
        kept.append(each)
    return kept
