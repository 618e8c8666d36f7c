"""A slot is a place in a valid call's arguments, nested or not, where a generated value can be put."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from alticheck.calls.caller import OMIT
from alticheck.properties.generation.declared import Path, json_type
from alticheck.properties.generation.values import boundary_values
from alticheck.topics.valid_calls import ValidCall
from alticheck_contract.arguments import UUID, Schema

_REPEATS = re.compile(r"\{(\d+),(\d+)\}\$$")
_MEANINGFUL_TO_A_HOST = re.compile(r"[^A-Za-z0-9_\u00a0-\U0010ffff]")
_LONG_WORD = re.compile(r"(?<=[A-Za-z]{3})[A-Za-z]")
# schemathesis takes a third of a second to find a word outside an enum; `near_misses` has better ones.
_NOT_GENERATED = ("items", "properties", "required", "additionalProperties", "format", "enum")
_HUGE = 2**53


@dataclass(frozen=True)
class Slot:
    path: Path
    schema: Schema
    """The contract's, which is empty where it leaves the value open."""
    argument: Any
    """The live value of the whole argument, or OMIT."""
    required: bool

    @property
    def name(self) -> str:
        return str(self.path[0])

    @property
    def label(self) -> str:
        return ".".join(step for step in self.path if isinstance(step, str))

    @cached_property
    def live(self) -> Any:
        value = self.argument
        for step in self.path[1:]:
            value = value[step]
        return value

    @cached_property
    def shape(self) -> Schema:
        """What values are generated from: this level of the schema, or the type of the live value if that is open."""
        if not self.schema:
            return {"type": "string" if self.live is OMIT or self.live is None else json_type(self.live)}
        shape = {keyword: value for keyword, value in self.schema.items() if keyword not in _NOT_GENERATED}
        if repeats := _REPEATS.search(shape.get("pattern", "")):
            return {"type": "string", "minLength": int(repeats[1]), "maxLength": int(repeats[2])}
        return shape

    def with_value(self, value: object) -> object:
        """The whole argument, with this place changed. An array keeps only the item that holds the change."""
        return _replaced(self.argument, self.path[1:], value)

    def fitted(self, value: object) -> object:
        """A generated value, as near to the live one as its size allows, and harmless to a server that acts on it."""
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if isinstance(value, list) and isinstance(self.live, list) and self.live:
            return [_distinct_copy(self.live[0], number) for number in range(len(value))]
        value = value if self._is_stated(value) else _defused(value)
        if not isinstance(value, str) or not value:
            return value
        if self.name == "data":
            return f"#{value[2:]}\n"[-len(value) :]  # a comment, which leaves the line empty for the next input
        sized = "maxLength" in self.shape and isinstance(self.live, str) and len(self.live) < len(value)
        return self.live + value[len(self.live) :] if sized else value

    def _is_stated(self, value: object) -> bool:
        """Whether the contract's enum or pattern admits it, which makes it harmless."""
        if isinstance(value, str) and "pattern" in self.schema:
            return re.fullmatch(self.schema["pattern"], value) is not None
        return value in self.schema.get("enum", ())

    def near_misses(self) -> Iterator[tuple[str, object]]:
        """What a lax server would round, trim or fold back into the live value. No schema can suggest these."""
        live = self.live
        if live is OMIT or live is None:
            live = boundary_values(self.shape)[0]
        if type(live) is int:
            yield from {"with a fraction": live + 0.5, "negated": -live or -1, "at 2^53": _HUGE}.items()
        elif isinstance(live, str) and "enum" in self.schema:
            yield from {"in upper case": live.upper(), "with a letter added": f"{live}x"}.items()
        elif isinstance(live, str) and "pattern" in self.schema:
            yield from {"in upper case": live.upper(), "with a trailing newline": f"{live}\n"}.items()
            yield from {"with a letter outside ASCII": f"{live[:-1]}é", "cut short": live[:12]}.items()
            if live.isdecimal() and len(live) < len(str(_HUGE)):
                yield "as a number", int(live)


def slots_of(call: ValidCall) -> list[Slot]:
    schema, live = call.tool.input_schema, dict(call.arguments)
    if call.project:
        live["projectId"] = call.project.id
    if call.project and call.tool.takes_generation:
        live["generation"] = call.project.generation
    slots = (
        Slot((name,), each, live.get(name, OMIT), name in schema["required"])
        for name, each in schema["properties"].items()
    )
    return [each for slot in slots for each in _with_inner(slot)]


def _with_inner(slot: Slot) -> Iterator[Slot]:
    yield slot
    if isinstance(slot.live, list) and slot.live:
        yield from _with_inner(Slot((*slot.path, 0), slot.schema.get("items", {}), slot.argument, True))
    elif isinstance(slot.live, dict) and len(slot.path) > 1:
        for key in slot.live:
            schema = slot.schema.get("properties", {}).get(key, {})
            yield Slot((*slot.path, key), schema, slot.argument, key in slot.schema.get("required", ()))


def _replaced(whole: Any, path: Path, value: object) -> object:
    if not path:
        return value
    inner = _replaced(whole[path[0]], path[1:], value)
    if isinstance(whole, list):
        return [inner]
    return {key: each for key, each in {**whole, path[0]: inner}.items() if each is not OMIT}


def _distinct_copy(item: object, number: int, key: str = "path") -> object:
    """A further item like the live one, which no server can take for a repeat of it."""
    if isinstance(item, dict):
        return {name: _distinct_copy(each, number, name) for name, each in item.items()}
    if not number or not isinstance(item, str):
        return item
    if re.fullmatch(UUID["pattern"], item):
        return str(uuid.uuid4())
    return f"{item}{number}" if key == "path" else item


def _defused(value: object) -> object:
    """Remove what has a meaning in a shell, a path or a URL, and words whose echo could pass for an error code."""
    if isinstance(value, dict):
        return {_defused(key): _defused(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_defused(each) for each in value]
    return _LONG_WORD.sub("0", _MEANINGFUL_TO_A_HOST.sub("_", value)) if isinstance(value, str) else value
