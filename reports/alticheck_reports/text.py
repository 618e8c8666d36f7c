"""Text from servers and users, made safe to show."""

import re
from collections.abc import Sequence

# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in it.
_RUNNER_COMMAND = re.compile(r"^( *):(?=:)|#(?=#(?:vso)?\[)", re.IGNORECASE)


def printable(text: str) -> str:
    """One inert line: controls, bidi marks, lone surrogates and CI runner commands become visible escapes."""
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    if "::" in text or "##" in text:
        text = _RUNNER_COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):02x}", text)
    return text


def printable_lines(text: str) -> list[str]:
    return [printable(line) for line in text.split("\n")]


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many are left out."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def short(tool: str) -> str:
    return tool.removeprefix("altifigence.") or "the whole run"
