"""What `jsonschema` says of a declared schema, and of a value that breaks one. It is slow to import: do so late.

It also has no bounds of its own, so it is given only small documents, little time, and no regular expression to run.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from jsonschema import (
    Draft7Validator,
    Draft201909Validator,
    Draft202012Validator,
    ValidationError,
    validators,
)
from jsonschema.exceptions import best_match
from referencing import Registry

from alticheck.protocol.references import objects
from alticheck.targets.jsonrpc import encode

_MOST_VALUES = 2000
_MOST_SECONDS = 1.0
_FIELD_NAME = re.compile(r"[a-z_][A-Za-z_]{0,31}")
_DIALECTS = {
    each.META_SCHEMA["$id"].removesuffix("#"): each
    for each in (Draft7Validator, Draft201909Validator, Draft202012Validator)
}
_NO_FETCHING: Registry[Any] = Registry()  # jsonschema's default registry would fetch a remote `$ref`


def metaschema_flaw(document: dict[str, Any]) -> str | None:
    """Where a schema breaks the metaschema of its dialect."""
    if (dialect := _dialect(document)) is None:
        return None
    try:
        error = best_match(dialect(dialect.META_SCHEMA, registry=_NO_FETCHING).iter_errors(document))
    except RecursionError:
        return None
    return error and f"at #/{'/'.join(map(str, error.absolute_path))}: {error.message}"


def failures(
    document: dict[str, Any], value: object, most: int, matches: Callable[[str, object], bool]
) -> list[tuple[list[str | int], str]]:
    """Each failure's path and its words, which never quote the value. Empty if that cannot be had within the bounds."""
    dialect = _dialect(document)
    if dialect is None or not _is_small(value) or any("patternProperties" in node for node in objects(document)):
        return []
    deadline = time.thread_time() + _MOST_SECONDS

    def pattern(validator: object, expression: str, instance: object, schema: object) -> Iterator[ValidationError]:
        if not matches(expression, instance):
            yield ValidationError("no match")

    def timed(keyword: Callable[..., object]) -> Callable[..., object]:
        def check(*arguments: object) -> object:
            if time.thread_time() > deadline:
                raise TimeoutError
            return keyword(*arguments)

        return check

    keywords = {name: timed(each) for name, each in {**dialect.VALIDATORS, "pattern": pattern}.items()}
    # At a `$schema`, jsonschema would go back to the dialect's own keywords.
    root = {key: each for key, each in document.items() if key != "$schema"}
    try:
        errors = validators.extend(dialect, keywords)(root, registry=_NO_FETCHING).iter_errors(value)  # type: ignore[no-untyped-call]
        return [_describe(best_match([each])) for each in islice(errors, most)]
    except Exception:  # out of time, or any of the errors that jsonschema lets through on an odd schema
        return []


def _dialect(document: dict[str, Any]) -> Any:
    """The validator class, or None unless the schema is small and in one known dialect throughout."""
    declaring = [node for node in objects(document) if isinstance(node.get("$schema"), str)]
    if not _is_small(document) or any(node is not document for node in declaring):
        return None
    return _DIALECTS.get(document["$schema"].removesuffix("#")) if declaring else Draft202012Validator


def _is_small(value: object) -> bool:
    return encode(value).count(b",") < _MOST_VALUES


def _describe(error: Any) -> tuple[list[str | int], str]:
    keyword, rule, detail = error.validator or "false", error.validator_value, ""
    if keyword == "type":
        detail = f": expected {rule if isinstance(rule, str) else ' or '.join(rule)}"
    elif keyword == "required":
        missing = [name for name in rule if name not in error.instance]
        detail = f": {', '.join(missing[:3])} {'is' if len(missing) == 1 else 'are'} missing"
    elif keyword == "additionalProperties":
        extra = [name for name in error.instance if name not in error.schema.get("properties", {})]
        detail = f": {', '.join(name if _FIELD_NAME.fullmatch(name) else '*' for name in extra[:3])} not declared"
    elif keyword in ("const", "enum") or keyword.startswith(("min", "max", "exclusive")):
        detail = f": the schema says {json.dumps(rule)[:80]}"
    return list(error.absolute_path), f"breaks `{keyword}`{detail}"
