"""The clauses, each with its stable id and the tools that it is judged on."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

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


CLAUSES: dict[str, Clause] = {
    clause_id: Clause(clause_id, entry["text"], tuple(entry.get("tools", ())))
    for clause_id, entry in tomllib.loads(Path(__file__).with_name("clauses.toml").read_text("utf-8")).items()
}
