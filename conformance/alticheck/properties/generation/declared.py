"""What a server's own input schema says of an argument. Whatever cannot be read from it counts as allowed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from alticheck.protocol.schemas import Schema

Path = tuple[str | int, ...]
"""An argument's name, then the indexes and keys that lead into it."""

_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_CONTEXT = ("$schema", "$id", "$defs", "definitions", "properties")
_MOST_STEPS = 200


def json_type(value: object) -> str:
    return _TYPES.get(type(value), "object")


class Declared:
    def __init__(self, document: dict[str, Any] | None, revision: str | None = None) -> None:
        self._document = document or {}
        self._revision = revision

    @property
    def problem(self) -> str | None:
        return self._arguments.problem

    @property
    def is_closed(self) -> bool:
        return any(self._document.get(each) is False for each in ("additionalProperties", "unevaluatedProperties"))

    def lists(self, name: str) -> bool:
        return _child(self._document, name) is not None

    def requires(self, name: str) -> bool:
        required = self._document.get("required")
        return isinstance(required, list) and name in required

    def admits(self, name: str, value: object) -> bool:
        own = _child(self._document, name)
        return not self._arguments.flaws({name: value}) or (value is None and _is_nullable(own))

    def takes_type(self, path: Path, kind: str) -> bool:
        return any(_takes_type(each, kind) for each in self._at(path))

    def takes_items(self, name: str, count: int) -> bool:
        """Whether an array may be this long, whatever its items have to look like."""
        arrays = [each for each in self._at((name,)) if _takes_type(each, "array")]
        return any(_bound(each, "minItems", 0) <= count <= _bound(each, "maxItems", count) for each in arrays)

    @cached_property
    def _arguments(self) -> Schema:
        """The schema without its rules on which arguments come together."""
        return Schema({key: self._document[key] for key in _CONTEXT if key in self._document}, self._revision)

    def _at(self, path: Sequence[str | int]) -> list[dict[str, Any]]:
        found = [self._document]
        for step in path:
            parents = [each for each in found if _takes_type(each, "array" if isinstance(step, int) else "object")]
            found = [each for parent in parents for each in self._alternatives(_child(parent, step))][:_MOST_STEPS]
        return found or [{}]

    def _alternatives(self, schema: object) -> Iterator[dict[str, Any]]:
        """Plain schemas, of which a valid value meets at least one."""
        pending = [schema]
        for _ in range(_MOST_STEPS):
            if not pending:
                return
            node = pending.pop()
            if not isinstance(node, dict):
                yield {}
            elif "type" in node:
                yield node
            elif isinstance(reference := node.get("$ref"), str):
                pending.append(self._resolve(reference))
            elif isinstance(branches := node.get("anyOf") or node.get("oneOf"), list):
                pending += branches
            else:
                yield node
        yield {}

    def _resolve(self, reference: str) -> object:
        node: object = self._document if reference.startswith("#/") else None
        for key in reference.split("/")[1:]:
            node = node.get(key) if isinstance(node, dict) else None
        return node


def _child(schema: dict[str, Any], step: str | int) -> object:
    if isinstance(step, int):
        return None if "prefixItems" in schema else schema.get("items")
    properties = schema.get("properties")
    return properties.get(step) if isinstance(properties, dict) else None


def _is_nullable(schema: object) -> bool:
    """In OpenAPI's spelling, which Ajv honours."""
    return isinstance(schema, dict) and schema.get("nullable") is True


def _takes_type(schema: dict[str, Any], kind: str) -> bool:
    if kind == "null" and _is_nullable(schema):
        return True
    options = [schema["const"]] if "const" in schema else schema.get("enum")
    named = schema.get("type") or ([json_type(each) for each in options] if isinstance(options, list) else kind)
    kinds = named if isinstance(named, list) else [named]
    return kind in kinds or (kind == "integer" and "number" in kinds)


def _bound(schema: dict[str, Any], keyword: str, default: int) -> float:
    bound = schema.get(keyword)
    return bound if isinstance(bound, int | float) else default
