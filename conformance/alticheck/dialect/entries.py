"""The form of a diagnostics entry: what each of its six parts is called, and which values it takes."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any, Literal

from alticheck.dialect.fields import is_named
from alticheck.dialect.shapes import Shape

Clock = Literal["iso", "iso-seconds", "milliseconds", "seconds"]

_NAMES = {
    "id": ("id", "uuid", "entryid", "eventid", "recordid", "diagnosticid", "*uuid"),
    "timestamp": ("timestamp", "*time*", "at", "ts", "*edat", "*edatms", "when", "*date"),
    "severity": ("severity", "level", "*severity*", "*level*"),
    "message": ("message", "*message*", "msg", "text", "detail", "description", "body"),
    "code": ("code", "*code*"),
    "source": ("source", "*source*", "origin", "component", "producer", "emitter"),
}
PARTS = tuple(_NAMES)

_USUAL_TIMES = ("timestamp", "occurredAt", "createdAt", "time", "at", "ts")
_SEVERITIES = ("info", "error", "warning", "INFO", "ERROR", 1, 2, 3)
_SOURCES = ("mcp", "alticheck", "ide", "MCP", "ALTICHECK", "alticheck.one", "alticheck.two")
_CODES = ("CHECK_ONE", "CHECK_TWO", "check_one", "check_two", "check-one", "check-two", "check.one", "check.two")
_SHORT_CODES = ("E1001", "W2002", "E101", "W202", "ONE", "TWO", "one", "two", "ALT-101", "ALT-202", 1001, 2002)
_SOME_TIME = 1_800_000_000
_EXAMPLE_ID = str(uuid.UUID(int=1, version=4))


@dataclass(frozen=True)
class EntryForm:
    shape: Shape
    names: Mapping[str, str]
    """The server's name for each part."""
    clock: Clock

    @property
    def declared(self) -> bool:
        """Whether the schema leaves nothing to guess."""
        return all(self.shape[name].types or self.shape[name].choices for name in self.names.values())

    def values(self, part: str) -> list[Any]:
        """Valid severities, sources or codes. The first two differ, and neither contains the other."""
        shape = self.shape[self.names[part]]
        usual = {"severity": _SEVERITIES, "source": _SOURCES, "code": (*_CODES, *_SHORT_CODES)}[part]
        return list(dict.fromkeys([*shape.accepted(usual), *shape.choices])) or [shape.example()]

    def render(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        """An entry as it is sent. Its timestamp is given in Unix seconds."""
        others = {name: self.shape[name].example() for name in self.shape.required if name not in self.names.values()}
        stamped = {**parts, "timestamp": _stamp(parts["timestamp"], self.clock)}
        return others | {self.names[part]: value for part, value in stamped.items()}


def entry_forms(entry: Shape, configured: Mapping[str, str]) -> Iterator[EntryForm]:
    """The forms worth trying, likeliest first. `configured` are names from the settings, by part."""
    for shape in entry.forms:
        for names in _namings(shape, configured):
            yield from (EntryForm(shape, names, clock) for clock in _clocks(shape[names["timestamp"]]))


def _namings(shape: Shape, configured: Mapping[str, str]) -> Iterator[dict[str, str]]:
    names = dict(configured)
    for fits in (_is_called, _looks_like, _could_be):
        for part in (each for each in PARTS if each not in names):
            free = {name: each for name, each in shape.properties.items() if name not in names.values()}
            ranked = sorted(
                (fits(part, name, each), name not in shape.required, at, name)
                for at, (name, each) in enumerate(free.items())
            )
            names |= next(({part: name} for rank, _, _, name in ranked if rank < _NO), {})
    usual = {"timestamp": _USUAL_TIMES, "severity": ("severity", "level")}
    for guess in product(*([names[part]] if part in names else usual.get(part, (part,)) for part in PARTS)):
        yield dict(zip(PARTS, guess, strict=True))


_NO = 99


def _is_called(part: str, name: str, shape: Shape) -> int:
    return next((rank for rank, hint in enumerate(_NAMES[part]) if is_named((name,), (hint,))), _NO)


def _looks_like(part: str, name: str, shape: Shape) -> int:
    patterned = shape.keyword("pattern") is not None and not shape.accepted(_CODES)
    evidence = {
        "id": shape.keyword("format") == "uuid" or (patterned and shape.accepts(_EXAMPLE_ID)),
        "timestamp": shape.keyword("format") == "date-time"
        or ((patterned or "string" not in shape.types) and bool(shape.types) and bool(_fitting_clocks(shape))),
        "severity": any(str(each).lower() in _SEVERITIES for each in shape.choices),
        "message": shape.keyword("maxLength") == 2000,
    }
    return 0 if evidence.get(part) or part in str(shape.keyword("description")).lower().split() else _NO


def _could_be(part: str, name: str, shape: Shape) -> int:
    """The last resort: any place that takes such a value. Longer places are likelier to be the message."""
    if part == "message":
        return 0 if shape.accepts("x " * 1000) else _NO
    if part in ("id", "timestamp"):
        return 0 if (shape.accepts(_EXAMPLE_ID) if part == "id" else _fitting_clocks(shape)) else _NO
    return 0 if bool(shape.choices) == (part != "code") else 1


def _fitting_clocks(shape: Shape) -> list[Clock]:
    clocks: list[Clock] = ["iso", "milliseconds", "seconds", "iso-seconds"]
    return [each for each in clocks if shape.accepts(_stamp(_SOME_TIME, each))]


def _clocks(shape: Shape) -> list[Clock]:
    said = str(shape.keyword("description")).lower()
    clocks = _fitting_clocks(shape) if shape.types else _fitting_clocks(shape)[:2]
    in_seconds = "second" in said and "milli" not in said
    return sorted(clocks, key=lambda each: in_seconds and each == "milliseconds") or ["iso"]


def _stamp(seconds: int, clock: Clock) -> str | int:
    if clock in ("seconds", "milliseconds"):
        return seconds if clock == "seconds" else seconds * 1000
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S") + (".000Z" if clock == "iso" else "Z")
