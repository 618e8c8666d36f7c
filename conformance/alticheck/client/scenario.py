"""Declaring client scenarios, and finding them by name."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module

from alticheck.client.stage import Build, Stage, Test
from alticheck.errors import NoVerdict
from alticheck_contract import CLAUSES, tool_named

SUITE = "alticheck_scenarios.client"


@dataclass(frozen=True)
class Scenario:
    name: str
    clause: str
    tool: str
    build: Build
    plain: "Scenario | None" = None
    """The scenario with the same task and no obstacle. It is built first."""
    waits: int = 0
    """The seconds that a correct client may have to wait."""

    @property
    def topic(self) -> str:
        return self.name.partition("/")[0]

    def set_up(self, stage: Stage) -> None:
        stage.brief.name, stage.brief.clause, stage.brief.tool = self.name, self.clause, self.tool
        if self.plain:
            stage.brief.plain = self.plain.name
            self.plain.build(stage)
        self.build(stage)


_DECLARED: dict[str, Scenario] = {}


def scenario(
    name: str, clause: str, tool: str = "", *, after: Scenario | None = None, waits: int = 0
) -> Callable[[Build], Scenario]:
    """Declare a plain scenario, or with `after` one that puts an obstacle into that one's way."""

    def declare(build: Build) -> Scenario:
        if name in _DECLARED:
            raise ValueError(f"there are two scenarios named {name}")
        subject = tool_named(tool or (after.tool if after else ""))
        _DECLARED[name] = Scenario(name, CLAUSES[f"client.{clause}"].id, subject.name, build, after, waits)
        return _DECLARED[name]

    return declare


def uncertain(plain: Scenario, clause: str, when: Test | None = None) -> None:
    """Declare both branches of a lost reply: the change was applied, or it was not."""

    def drop_at(point: str) -> Build:
        return lambda stage: stage.fault(plain.tool, "drop", point=point, when=when)

    for branch, point in (("applied", "reply"), ("not-applied", "before")):
        scenario(f"{plain.topic}/dropped-{branch}", clause, after=plain)(drop_at(point))


@cache
def all_scenarios() -> dict[str, Scenario]:
    suite = import_module(SUITE)
    for module in pkgutil.iter_modules(suite.__path__):
        import_module(f"{SUITE}.{module.name}")
    return dict(sorted(_DECLARED.items()))


def named(name: str) -> Scenario:
    if name not in all_scenarios():
        raise _unknown(name)
    return all_scenarios()[name]


def select(globs: Iterable[str]) -> list[Scenario]:
    """The scenarios whose name or clause matches, with the plain ones that they build on."""
    chosen: dict[str, Scenario] = {}
    for glob in globs:
        matching = [
            each for each in all_scenarios().values() if fnmatchcase(each.name, glob) or fnmatchcase(each.clause, glob)
        ]
        if not matching:
            raise _unknown(glob)
        chosen |= {one.name: one for each in matching for one in (each.plain, each) if one}
    return list(chosen.values())


def _unknown(name: str) -> NoVerdict:
    guess = "".join(f" (did you mean {each}?)" for each in get_close_matches(name, all_scenarios(), 1))
    return NoVerdict(f"no scenario matches {name}{guess}; `alticheck client --list` shows them")
