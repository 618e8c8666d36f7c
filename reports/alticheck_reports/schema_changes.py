"""How a tool's schema changed, and whether a client written for the old one breaks.

Arguments may widen and results may narrow. A change that cannot be shown to be harmless counts as breaking.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from alticheck_reports.text import clip

Schema = dict[str, Any]

_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_FORMS = ("pattern", "format", "multipleOf", "uniqueItems", "propertyNames", "contains")
_COMPOUND = (
    *("allOf", "not", "if", "then", "else", "prefixItems", "patternProperties", "dependentRequired"),
    *("dependentSchemas", "dependencies", "unevaluatedProperties", "unevaluatedItems", "$ref", "$dynamicRef"),
)
_NOTHING: Schema = {"type": []}
_DEEPEST = 40


class SchemaChange(NamedTuple):
    where: str
    what: str
    breaking: bool


def compare(old: Schema | None, new: Schema | None, *, result: bool) -> list[SchemaChange]:
    root = "result" if result else "arguments"
    if old == new:
        return []
    if old is None or new is None:
        return [SchemaChange(root, "a schema is now declared" if new else "no schema is declared now", new is None)]
    changes = list(_Walk(old, new, result).schemas(old, new, root, 0))
    return changes or [SchemaChange(root, "reworded or rearranged; the same values are valid", False)]


class _Walk:
    def __init__(self, old_root: Schema, new_root: Schema, result: bool) -> None:
        self.old_root, self.new_root, self.result = old_root, new_root, result
        self.followed: set[tuple[str, str]] = set()

    def schemas(self, old: Any, new: Any, where: str, depth: int) -> Iterator[SchemaChange]:
        if depth > _DEEPEST:
            if old != new:
                yield SchemaChange(where, "changed too deep down to compare", True)
            return
        if any(isinstance(each, dict) and "$ref" in each for each in (old, new)):
            pair = _shown(old, None), _shown(new, None)
            if pair in self.followed:
                return
            self.followed.add(pair)
        old, new = _resolved(old, self.old_root), _resolved(new, self.new_root)
        if _alternatives(old) or _alternatives(new):
            yield from self.unions(old, new, where, depth + 1)
            return
        yield from self.values(old, new, where)
        yield from self.limits(old, new, where)
        yield from self.members(old, new, where, depth + 1)

    def moved(self, where: str, what: str, *, wider: bool) -> SchemaChange:
        return SchemaChange(where, what, wider == self.result)

    def unions(self, old: Schema, new: Schema, where: str, depth: int) -> Iterator[SchemaChange]:
        before, after = _branches(old, self.old_root), _branches(new, self.new_root)
        for key in dict.fromkeys([*before, *after]):
            if key in before and key in after:
                yield from self.schemas(before[key], after[key], where, depth)
            else:
                wider = key in after
                yield self.moved(where, f"{'may now' if wider else 'may no longer'} be {key}", wider=wider)

    def values(self, old: Schema, new: Schema, where: str) -> Iterator[SchemaChange]:
        before, after = _types(old), _types(new)
        if before != after:
            harmless = after <= before if self.result else before <= after
            yield SchemaChange(where, f"the type was {_named(before)}, now {_named(after)}", not harmless)
        was, now = _choices(old), _choices(new)
        if was is not None and now is not None:
            for values, wider in ((now - was, True), (was - now, False)):
                if values:
                    what = f"{'may now' if wider else 'may no longer'} be {clip(', '.join(sorted(values)), 200)}"
                    yield self.moved(where, what, wider=wider)
        elif was != now:
            what = "is no longer limited to listed values" if now is None else "is now limited to listed values"
            yield self.moved(where, what, wider=now is None)

    def limits(self, old: Schema, new: Schema, where: str) -> Iterator[SchemaChange]:
        for keyword in (*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_FORMS, *_COMPOUND, "default"):
            was, now = old.get(keyword), new.get(keyword)
            if was == now:
                continue
            if keyword in _COMPOUND:
                breaking = (was if self.result else now) is not None
            elif keyword == "default":
                breaking = not self.result and None not in (was, now)
            else:
                breaking = not self.result and _tightens(keyword, was, now)
            yield SchemaChange(where, f"{keyword} was {_shown(was)}, now {_shown(now)}", breaking)

    def members(self, old: Schema, new: Schema, where: str, depth: int) -> Iterator[SchemaChange]:
        before, after = _mapping(old.get("properties")), _mapping(new.get("properties"))
        needed, needs = _required(old), _required(new)
        for name in dict.fromkeys([*before, *after, *sorted(needed ^ needs)]):
            place = f"{where}.{name}"
            if name in before and name not in after:
                yield SchemaChange(place, "was removed", True)
            elif name in after and name not in before:
                required = name in needs and name not in needed
                yield SchemaChange(place, f"was added{', required' * required}", required and not self.result)
            else:
                if (name in needed) != (name in needs):
                    yield self.moved(
                        place, f"is now {'optional' if name in needed else 'required'}", wider=name in needed
                    )
                yield from self.schemas(before.get(name), after.get(name), place, depth)
        yield from self.rest(old, new, where, depth)

    def rest(self, old: Schema, new: Schema, where: str, depth: int) -> Iterator[SchemaChange]:
        was, now = old.get("additionalProperties", True), new.get("additionalProperties", True)
        if (was is False) != (now is False):
            what = f"other fields are now {'refused' if now is False else 'allowed'}"
            yield SchemaChange(where, what, now is False and not self.result)
        elif isinstance(was, dict) or isinstance(now, dict):
            yield from self.schemas(was, now, f"{where}.*", depth)
        was, now = old.get("items"), new.get("items")
        if isinstance(was, list) or isinstance(now, list):
            if was != now:
                yield SchemaChange(where, "the items changed", True)
        elif was is not None or now is not None:
            yield from self.schemas(was, now, f"{where}[]", depth)


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _shown(value: Any, length: int | None = 80) -> str:
    text = "not set" if value is None else json.dumps(value, sort_keys=True, ensure_ascii=False)
    return clip(text, length) if length else text


def _resolved(schema: Any, root: Schema) -> Schema:
    """Follow references inside the same document. Any other is compared as text, never fetched."""
    found = _NOTHING if schema is False else _mapping(schema)
    for _ in range(_DEEPEST):
        reference = found.get("$ref")
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            break
        target = root
        for part in reference.split("/")[1:]:
            target = _mapping(target.get(part.replace("~1", "/").replace("~0", "~")))
        if not target:
            break
        found = target | {key: value for key, value in found.items() if key != "$ref"}
    return found


def _alternatives(schema: Schema) -> list[Any]:
    return _listed(schema.get("anyOf")) + _listed(schema.get("oneOf"))


def _branches(schema: Schema, root: Schema) -> dict[str, Schema]:
    """The alternatives by type and tag, so that `anyOf` and a list of types compare as equal, in any order."""
    shared = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    branches: dict[str, Schema] = {}
    for alternative in _alternatives(schema) or [{}]:
        own = _resolved(alternative, root)
        branch = shared | own
        branch["properties"] = _mapping(shared.get("properties")) | _mapping(own.get("properties"))
        branch["required"] = sorted(_required(shared) | _required(own))
        tags = [_shown(each["const"]) for each in (own, *branch["properties"].values()) if "const" in _mapping(each)]
        kinds = _types(branch)
        for kind in sorted(kinds - {"integer"} if "number" in kinds else kinds):
            key = " ".join([kind, *sorted(tags)])
            key += f" (form {len(branches) + 1})" if key in branches else ""
            branches[key] = {"type": kind} if kind == "null" else branch | {"type": kind}
    return branches


def _types(schema: Schema) -> frozenset[str]:
    declared = schema.get("type")
    if not isinstance(declared, str | list):
        return _TYPES
    kinds = frozenset(map(str, _listed(declared) if isinstance(declared, list) else [declared]))
    return kinds | {"integer"} if "number" in kinds else kinds


def _named(kinds: frozenset[str]) -> str:
    shown = kinds - {"integer"} if "number" in kinds else kinds
    return "any" if kinds == _TYPES else " or ".join(sorted(shown)) or "none"


def _choices(schema: Schema) -> set[str] | None:
    values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
    return {json.dumps(each, sort_keys=True, ensure_ascii=False) for each in values} or None


def _required(schema: Schema) -> set[str]:
    return set(map(str, _listed(schema.get("required"))))


def _tightens(keyword: str, was: Any, now: Any) -> bool:
    if now is None or now is False:
        return False
    if keyword in _FORMS or not all(isinstance(each, int | float) for each in (was, now)):
        return True
    return bool(now > was if keyword in _LOWER_BOUNDS else now < was)
