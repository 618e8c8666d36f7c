"""What a check asks for: a field by its meaning, with the evidence that can locate it."""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from alticheck.dialect import kinds

Path = tuple[str, ...]

_DEEPEST = 6


@dataclass(frozen=True, eq=False)
class Field:
    """A value whose name is open. It is found by settings, calibration, a likely name, or elimination, in that order.

    A name is a lower-case glob that ignores `_` and `-`, and may span levels: `project.id`, `*manifest*`.
    """

    key: str
    kind: kinds.Kind
    names: tuple[str, ...] = ()
    """Names that leave no doubt, best first."""
    never: tuple[str, ...] = ()
    """Names that mean something else."""
    by_elimination: bool = True
    """Whether the only value of its kind, arguments' echoes aside, has to be it."""
    clause: str | None = None
    """Set if the contract names the field `key`: a reply without it breaks this clause."""


def stated(name: str, clause: str, kind: kinds.Kind = kinds.anything) -> Field:
    """A field that the contract names. It may stand at any level of the reply."""
    return Field(name, kind, clause=clause)


def walk(data: object) -> Iterator[tuple[Path, Any]]:
    """Every value in nested objects, shallowest first. Lists are values; their items are not entered."""
    level: list[tuple[Path, Any]] = [((), data)]
    for _ in range(_DEEPEST):
        yield from level
        level = [((*path, k), v) for path, value in level if isinstance(value, dict) for k, v in value.items()]
        if not level:
            return


def leaves(data: object) -> Iterator[Any]:
    """Every scalar, lists' items included."""
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)
        else:
            yield value


@lru_cache(maxsize=8192)
def is_named(path: Path, names: tuple[str, ...]) -> bool:
    plain = [re.sub(r"[_\-\s.]", "", key).lower() for key in path]
    return any(_glob(name).match(".".join(plain[-1 - name.count(".") :])) for name in names)


@cache
def _glob(name: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(name))
