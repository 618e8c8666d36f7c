"""Finds schemas whose `$ref`s would keep a validator busy without end."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

MAX_SUBSCHEMAS = 10_000

_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


class Runaway(Exception):
    """Validating one value would never end, or take far too long."""


def objects(value: object) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value."""
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def at_pointer(node: Any, pointer: str) -> object:
    """What the JSON Pointer in a URI's fragment points at, or None."""
    try:
        for step in unquote(pointer).split("/")[1:]:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return node


def require_bounded(document: object) -> None:
    """Raise `Runaway` unless each subschema applies a bounded number of others to the same value."""
    nodes = list(objects(document))
    referring = [node for node in nodes if "$ref" in node or "$dynamicRef" in node]
    if not referring:
        return
    expansion = _Expansion(document, nodes)
    try:
        for node in referring:
            expansion.size(node)
    except RecursionError:
        raise Runaway("its chain of $refs is too long") from None


class _Expansion:
    def __init__(self, document: object, nodes: list[dict[str, Any]]) -> None:
        self._document = document
        self._sizes: dict[int, int | None] = {}
        self._named = {
            prefix + node[keyword]: node
            for node in nodes
            for keyword, prefix in (("$id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#"))
            if isinstance(node.get(keyword), str)
        }

    def size(self, node: object) -> int:
        if not isinstance(node, dict):
            return 0
        if id(node) not in self._sizes:
            self._sizes[id(node)] = None
            self._sizes[id(node)] = 1 + sum(self.size(child) for child in self._applied(node))
        size = self._sizes[id(node)]
        if size is None:
            raise Runaway("its $refs form a cycle that never reaches a value")
        if size > MAX_SUBSCHEMAS:
            raise Runaway(f"its $refs apply more than {MAX_SUBSCHEMAS:,} subschemas to one value")
        return size

    def _applied(self, node: dict[str, Any]) -> Iterator[object]:
        for keyword in _IN_PLACE:
            value = node.get(keyword)
            yield from value if isinstance(value, list) else [value]
        for keyword in ("dependentSchemas", "dependencies"):
            if isinstance(node.get(keyword), dict):
                yield from node[keyword].values()
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(node.get(keyword), str):
                yield self._resolve(node[keyword])

    def _resolve(self, reference: str) -> object:
        base, _, fragment = reference.partition("#")
        if fragment and not fragment.startswith("/"):
            return self._named.get(f"#{fragment}")
        return at_pointer(self._named.get(base) if base else self._document, fragment)
