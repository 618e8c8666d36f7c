"""Figures, and their Markdown table."""

import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

HEADER = ["| row | what | measured | baseline | ratio | target | met |", "| --- " * 7 + "|"]

_HARDWARE = "Measured on "


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    baseline: str = ""
    ratio: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    def line(self, row: str) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        cells = (f"`{row}`", self.what, self.measured, self.baseline, ratio, *self._judgement())
        return f"| {' | '.join(cells)} |"

    def _judgement(self) -> tuple[str, str]:
        if self.ratio is not None and self.at_least is not None:
            return f"≥ {self.at_least:g}×", "yes" if self.ratio >= self.at_least else "**no**"
        if self.ratio is not None and self.at_most is not None:
            return f"≤ {self.at_most:g}×", "yes" if self.ratio <= self.at_most else "**no**"
        return "", ""


def cost(what: str, seconds: float, baseline: float, of: str, at_most: float | None = None) -> Figure:
    return Figure(what, duration(seconds), f"{duration(baseline)}, {of}", seconds / baseline, at_most=at_most)


def speed(what: str, seconds: float, baseline: float, of: str, at_least: float | None = None) -> Figure:
    """Both times are those of one call."""
    return Figure(
        what, f"{1 / seconds:,.0f} calls/s", f"{1 / baseline:,.0f} calls/s, {of}", baseline / seconds, at_least
    )


def duration(seconds: float) -> str:
    if abs(seconds) >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.1f} ms" if abs(seconds) >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = f"{os.cpu_count()} cores ({model[1] if model else platform.machine()})"
    return f"{_HARDWARE}{processor}, {platform.system()}, Python {platform.python_version()}."


def with_rows(page: str, rows: dict[str, list[str]], order: Iterable[str]) -> str:
    """The page, with these rows and this machine in its table. The table's other rows stay."""
    lines = [hardware() if line.startswith(_HARDWARE) else line for line in page.split("\n")]
    start = lines.index(HEADER[0]) + len(HEADER)
    end = lines.index("", start)
    lines[start:end] = [
        line
        for row in order
        for line in rows.get(row) or (old for old in lines[start:end] if old.startswith(f"| `{row}` |"))
    ]
    return "\n".join(lines)
