"""Rewrites a schema and its values together. An object with no declared fields is the user's data, and stays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from alticheck_contract import Tool
from alticheck_contract.arguments import Schema
from alticheck_simulator.dialects.style import Style, pick
from alticheck_simulator.dialects.synonyms import GROUPS, KEPT, meaning_of
from alticheck_simulator.state.refusals import Json

Path = tuple[str, ...]


@dataclass(frozen=True)
class Field:
    source: Path
    """Where the simulator has it."""
    target: Path
    """Where the dialect has it."""
    shape: "Shape"
    required: bool


@dataclass(frozen=True)
class Shape:
    """A record with `fields`, a list of `items`, one of some `words`, or a value that stays as it is."""

    original: Schema
    fields: list[Field] = field(default_factory=list)
    items: "Shape | None" = None
    words: Mapping[str, str] = field(default_factory=dict)

    def schema(self) -> Schema:
        schema = {key: value for key, value in self.original.items() if key != "description"}
        if self.fields:
            schema |= _record()
            for each in self.fields:
                _declare(schema, each.target, each.shape.schema(), each.required)
        elif self.items:
            schema["items"] = self.items.schema()
        elif self.words:
            schema["enum"] = list(dict.fromkeys(map(self.convert, schema["enum"])))
        return schema

    def convert(self, value: Any) -> Any:
        """What the schema does not foresee passes through, so that a defect stays visible in any dialect."""
        if self.fields and isinstance(value, dict):
            return self._convert_record(value)
        if self.items and isinstance(value, list):
            return [self.items.convert(each) for each in value]
        return self.words.get(value, value) if self.words and isinstance(value, str) else value

    def _convert_record(self, value: Json) -> Json:
        converted: Json = {}
        for each in self.fields:
            holder = value if len(each.source) == 1 else value.get(each.source[0])
            if isinstance(holder, dict) and each.source[-1] in holder:
                place = converted if len(each.target) == 1 else converted.setdefault(each.target[0], {})
                place[each.target[-1]] = each.shape.convert(holder[each.source[-1]])
        declared = self.original["properties"]
        return {name: each for name, each in value.items() if name not in declared} | converted

    def reversed(self) -> "Shape":
        """The way back, for a shape that only renames."""
        return Shape(
            self.schema(),
            [Field(each.target, each.source, each.shape.reversed(), each.required) for each in self.fields],
            self.items and self.items.reversed(),
            {theirs: ours for ours, theirs in self.words.items()},
        )

    def renamings(self, source: str = "", target: str = "") -> dict[str, str]:
        """Each path that differs, from the simulator's to the dialect's."""
        if self.items:
            return self.items.renamings(source + "[]", target + "[]")
        if not self.fields:
            return {} if source == target else {source[1:]: target[1:]}
        found: dict[str, str] = {}
        for each in self.fields:
            found |= each.shape.renamings(".".join((source, *each.source)), ".".join((target, *each.target)))
        return found


def _record() -> Schema:
    return {"properties": {}, "required": [], "additionalProperties": False}


def _declare(record: Schema, path: Path, schema: Schema, required: bool) -> None:
    if required and path[0] not in record["required"]:
        record["required"].append(path[0])
    if len(path) == 1:
        record["properties"][path[0]] = schema
    else:
        _declare(record["properties"].setdefault(path[0], {"type": "object", **_record()}), path[1:], schema, required)


def renamed(style: Style, tool: Tool, schema: Schema, name: str = "") -> Shape:
    """The shape of the field `name`, with the dialect's names and words."""
    if "items" in schema:
        return Shape(schema, items=renamed(style, tool, schema["items"], name))
    if "enum" in schema:
        return Shape(schema, words=_words(style, name))
    fields = []
    taken = set(schema.get("properties", ()))
    for child, child_schema in schema.get("properties", {}).items():
        meaning = meaning_of(tool, name, child)
        wanted = style.name(meaning) if meaning else child
        target = child if wanted in taken else wanted
        taken.add(target)
        shape = renamed(style, tool, child_schema, child)
        fields.append(Field((child,), (target,), shape, child in schema.get("required", ())))
    return Shape(schema, fields)


def _words(style: Style, name: str) -> Mapping[str, str]:
    if name == "level":
        return style.severities
    if name in ("status", "finalCheck"):
        return style.receipts
    if name in ("staged", "unstaged", "change"):
        return style.changes
    return style.progress if name in ("state", "artifactPublication", "cleanup", "settlement") else {}


def result_shape(style: Style, tool: Tool, schema: Schema) -> Shape:
    shape = renamed(style, tool, schema)
    if style.nesting == "flat":
        return replace(shape, fields=_flattened(style, shape.fields))
    return replace(shape, fields=_grouped(style, shape.fields)) if style.nesting == "grouped" else shape


def _flattened(style: Style, fields: list[Field]) -> list[Field]:
    """Lift the fields of each record that is always there. Beside other records, its general names get its own."""
    records = [each for each in fields if _liftable(each)]
    flat = [each for each in fields if not _liftable(each)]
    for record in records:
        lifted = []
        for each in record.shape.fields:
            name = each.target[0]
            if (
                len(records) > 1
                and each.source[0] in ("state", "policyId", "policyVersion")
                and name.isalpha()
                and name.islower()
            ):
                name = style.spell(record.source[0] + name.capitalize())
            lifted.append(replace(each, source=record.source + each.source, target=(name,)))
        taken = {each.target for each in (*flat, *records) if each is not record}
        flat += [record] if any(each.target in taken for each in lifted) else lifted
    return flat


def _liftable(each: Field) -> bool:
    always = each.required and each.shape.original.get("type") == "object"
    return always and bool(each.shape.fields) and each.source[0] not in KEPT


def _grouped(style: Style, fields: list[Field]) -> list[Field]:
    for names, members in GROUPS.items():
        group = style.name(f"group {names[0]}", names)
        chosen = [each.source for each in fields if each.source[0] in members.split() and len(each.target) == 1]
        led = names[0] == "paging" or ((members.split()[0],) in chosen and len(chosen) > 1)
        if led and pick(style.seed, f"groups {names[0]}", (True, True, False)):
            if any(each.target[0] == group for each in fields):
                continue
            fields = [replace(each, target=(group, *each.target)) if each.source in chosen else each for each in fields]
    return fields
