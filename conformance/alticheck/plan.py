"""Everything that was asked of one run. Workers get it as JSON, so it holds no secret."""

import os
import secrets
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from alticheck.settings import Settings
from alticheck_contract import Tool

Depth = Literal["smoke", "standard", "deep"]
DEPTHS: tuple[Depth, ...] = ("smoke", "standard", "deep")
PERMISSIONS = ("write", "execute", "ai", "credentials", "push", "settings")
DEFAULT_MAX_BILLABLE = 400
DEFAULT_MAX_CREDITS = 1000


def matches_tool(glob: str, tool: Tool) -> bool:
    return fnmatchcase(tool.name, glob) or fnmatchcase(tool.short, glob)


class Selection(msgspec.Struct, kw_only=True):
    tools: list[str] = []
    clauses: list[str] = []
    checks: list[str] = []
    shard: tuple[int, int] | None = None


class Rehearsal(msgspec.Struct):
    """What an outside server offers. The embedded simulator is cut down to it, to predict what a run would do."""

    tools: list[str]
    controls: list[str]


class Plan(msgspec.Struct, kw_only=True):
    run_id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    settings: Settings = msgspec.field(default_factory=Settings)
    selection: Selection = msgspec.field(default_factory=Selection)
    allow: list[str] | None = None
    depth: Depth = "standard"
    seed: int = 0
    shuffle: int | None = None
    """A seed for a random order of the checks, to show that no verdict depends on the order."""
    workers: int = 1
    gateways: list[str] = []
    """pytest-xdist gateways of remote workers, in place of local ones."""
    timeout: float = 30.0
    revision: str | None = None
    wait: float = 0.0
    rate: float | None = None
    max_time: float | None = None
    max_projects: int | None = None
    max_billable: int = DEFAULT_MAX_BILLABLE
    max_credits: float = DEFAULT_MAX_CREDITS
    began: float = msgspec.field(default_factory=time.time)
    process: int = msgspec.field(default_factory=os.getpid)
    rehearsal: Rehearsal | None = None
    strict: bool = False
    label: str = ""
    extra_checks: list[str] = []
    target_options: list[str] = []
    """The options that a rerun needs to reach the same target in the same way."""
    state_dir: str = ".alticheck"
    simulator: dict[str, list[str]] = {}
    """Options of the embedded simulator, such as the defects to plant."""

    @property
    def embedded(self) -> bool:
        return self.settings.url is None and self.settings.stdio is None

    @property
    def permissions(self) -> list[str] | None:
        return list(PERMISSIONS) if self.allow is None and self.embedded else self.allow

    def state_file(self, suffix: str) -> Path:
        return Path(self.state_dir) / f"{self.run_id}.{suffix}"

    @property
    def marker(self) -> str:
        """Marks whatever this run creates."""
        return f"alticheck-{self.run_id}"
