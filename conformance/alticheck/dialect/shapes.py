"""Building the arguments whose form the contract leaves open, from the schema that the server declares."""

import uuid
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from alticheck.dialect.fields import is_named
from alticheck.protocol.references import at_pointer
from alticheck.protocol.schemas import Schema

_DEEPEST = 8
_MOST_FORMS = 16
_MOST_FILLER = 256
_IMPLIED_TYPES = {"properties": "object", "items": "array", "pattern": "string", "maxLength": "string"}
_TEXT_NAMES = ("content", "text", "*content*", "*text*", "body", "message", "parts", "prompt", "value", "*")
_LABELS = ("role", "type", "kind", "*path", "*name", "*id", "label", "title", "language")
_WORDS = ("alticheck", "ALTICHECK", "alticheck.txt", "a", "A", "1")


class Shape:
    """One place in an input schema, with `$ref`s followed and `allOf` merged. A missing schema says nothing."""

    def __init__(self, schema: object, document: object = None, depth: int = 0) -> None:
        self._document = schema if document is None else document
        self._depth = depth
        self._schema = _merged(schema, self._document, depth)

    @cached_property
    def forms(self) -> list["Shape"]:
        """The alternatives other than null."""
        branches = self._schema.get("anyOf") or self._schema.get("oneOf")
        if not isinstance(branches, list):
            return [] if self._schema.get("type") == "null" else [self]
        common = {key: value for key, value in self._schema.items() if key not in ("anyOf", "oneOf")}
        inner = [self._inner({"allOf": [common, each]}) for each in branches[:_MOST_FORMS]]
        return [form for each in inner for form in each.forms][:_MOST_FORMS]

    def keyword(self, name: str) -> Any:
        return next((form._schema[name] for form in self.forms if name in form._schema), None)

    @property
    def types(self) -> list[str]:
        found: list[str] = []
        for schema in (form._schema for form in self.forms):
            stated = schema.get("type") or [kind for key, kind in _IMPLIED_TYPES.items() if key in schema]
            found += stated if isinstance(stated, list) else [stated]
        return [each for each in found if each != "null"]

    @property
    def choices(self) -> list[Any]:
        listed = [[form._schema["const"]] if "const" in form._schema else form.keyword("enum") for form in self.forms]
        return [each for values in listed if isinstance(values, list) for each in values if each is not None]

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        declared = self.keyword("properties")
        return {name: self._inner(each) for name, each in declared.items()} if isinstance(declared, dict) else {}

    @property
    def required(self) -> list[str]:
        names = self.keyword("required")
        return names if isinstance(names, list) else []

    @cached_property
    def items(self) -> "Shape":
        return self._inner(self.keyword("items"))

    def __getitem__(self, name: str) -> "Shape":
        return self.properties.get(name) or self._inner({})

    def accepts(self, value: object) -> bool:
        return self._validator.accepts({"alticheck": value})

    def accepted(self, candidates: Iterable[Any]) -> list[Any]:
        return [each for each in candidates if self.accepts(each)]

    def example(self) -> Any:
        """A small value for a required place whose meaning is unknown."""
        if self.choices:
            return "user" if "user" in self.choices else self.choices[0]
        if "object" in self.types:
            return {name: self[name].example() for name in self.required}
        if "array" in self.types:
            return [self.items.example()] * min(self.keyword("minItems") or 0, _MOST_FILLER)
        formatted = {"uuid": str(uuid.uuid4()), "date-time": "2026-01-01T00:00:00Z"}
        filler = "a" * min(self.keyword("minLength") or 1, _MOST_FILLER)
        usual = [formatted.get(self.keyword("format"), _WORDS[0]), *_WORDS, filler, *formatted.values()]
        return next(iter(self.accepted([*usual, self.keyword("minimum") or 1, False])), self.keyword("default"))

    def carrying(self, text: str, role: str = "user") -> Iterator[Any]:
        """Values that hold this free text, likeliest first. Where the schema says nothing, the usual ones."""
        for form in self.forms if self._depth < _DEEPEST else []:
            kinds = [] if form.choices else form.types or ["string", "object", "array"]
            if "string" in kinds:
                yield text
            if "object" in kinds:
                yield from form._objects_carrying(text, role)
            if "array" in kinds:
                yield from ([each] for each in form.items.carrying(text, role) if not isinstance(each, list))

    def _objects_carrying(self, text: str, role: str) -> Iterator[dict[str, Any]]:
        if not self.properties:
            yield from ({"text": text}, {"content": text}, {"type": "text", "text": text})
            return
        rest = {name: self[name].example() for name in self.required}
        for name, shape in self.properties.items():
            if role in shape.choices or (is_named((name,), ("role",)) and shape.accepts(role)):
                rest[name] = role
        free = [name for name in self.properties if not is_named((name,), _LABELS)]
        ranked = [name for hint in _TEXT_NAMES for name in free if is_named((name,), (hint,))]
        for name in dict.fromkeys(ranked):
            yield from ({**rest, name: each} for each in self[name].carrying(text, role))

    def _inner(self, schema: object) -> "Shape":
        return Shape(schema, self._document or {}, self._depth + 1)

    @cached_property
    def _validator(self) -> Schema:
        """The place stands beside the document's own properties, so that every local `$ref` still leads somewhere."""
        document = self._document if isinstance(self._document, dict) else {}
        context = {key: document[key] for key in ("$schema", "$defs", "definitions") if key in document}
        return Schema({**context, "properties": {**(document.get("properties") or {}), "alticheck": self._schema}})


def _merged(schema: object, document: object, depth: int) -> dict[str, Any]:
    if not isinstance(schema, dict) or depth > 2 * _DEEPEST:
        return {}
    parts = schema["allOf"][:_MOST_FORMS] if isinstance(schema.get("allOf"), list) else []
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#/"):
        parts = [at_pointer(document, reference), *parts]
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "$id")}
    merged: dict[str, Any] = {}
    for part in [*(_merged(each, document, depth + 2) for each in parts), own]:
        for key, value in part.items():
            if key == "properties" and isinstance(value, dict):
                merged[key] = {**merged.get(key, {}), **value}
            elif key == "required" and isinstance(value, list):
                merged[key] = list(dict.fromkeys([*merged.get(key, []), *value]))
            elif key not in ("properties", "required"):
                merged[key] = value
    return merged
