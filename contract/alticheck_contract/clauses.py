"""The clauses, each with its stable id and the tools that it is judged on."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from string import Formatter

from alticheck_contract import limits
from alticheck_contract.tools import TOOLS, Tool

_GROUPS: dict[str, Callable[[Tool], bool]] = {
    "@project": lambda tool: tool.takes_project,
    "@generation": lambda tool: tool.takes_generation,
    "@guarded": lambda tool: tool.guarded,
    "@echo": lambda tool: tool.echoes,
    "@result": lambda tool: bool(tool.returns),
    "@arguments": lambda tool: bool(tool.input_schema["properties"]),
}


@dataclass(frozen=True)
class Clause:
    id: str
    text: str
    selectors: tuple[str, ...]

    @property
    def binds_clients(self) -> bool:
        return self.id.startswith("client.")

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(tool for tool in TOOLS.values() if any(_selects(each, tool) for each in self.selectors))


def _selects(selector: str, tool: Tool) -> bool:
    return _GROUPS[selector](tool) if selector in _GROUPS else fnmatchcase(tool.short, selector)


class _LimitFormatter(Formatter):
    """Writes a limit as the contract's prose does."""

    def format_field(self, value: int | tuple[int, int], format_spec: str) -> str:
        if isinstance(value, tuple):
            return "–".join(f"{end:,}" for end in value)
        return _STYLES[format_spec](value)


def _word(number: float) -> str:
    words = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    return words[int(number)] if number in range(len(words)) else f"{number:,g}"


_STYLES: dict[str, Callable[[int], str]] = {
    "": lambda count: f"{count:,}",
    "KiB": lambda size: f"{size / limits.KIB:,g} KiB",
    "MiB": lambda size: f"{size / limits.MIB:,g} MiB",
    "word": _word,
    "minutes": lambda seconds: f"{_word(seconds / 60)} minutes",
}

CLAUSES: dict[str, Clause] = {
    clause_id: Clause(clause_id, _LimitFormatter().format(entry["text"], **vars(limits)), tuple(entry.get("tools", ())))
    for clause_id, entry in tomllib.loads(Path(__file__).with_name("clauses.toml").read_text("utf-8")).items()
}
