"""A mistake that any read can have: a cache that nothing clears."""

from typing import Any

from alticheck_simulator.defects.kit import Mistake, edits
from alticheck_simulator.engine.call import Call, Result


class _Cache(dict[tuple[object, ...], Any]):
    """Of a project."""


def remembers(field: str, part: str | None = None, *, per: str = "") -> Mistake:
    """The field, or that part of it, keeps the first value that it had for a project and the argument `per`."""

    def first_value(call: Call, result: Result) -> Result:
        cache, key = call.project.state(_Cache), (call.name, call.arguments.get(per))
        if part is None:
            return {field: cache.setdefault(key, result[field])}
        return {field: result[field] | {part: cache.setdefault(key, result[field][part])}}

    return edits(first_value)
