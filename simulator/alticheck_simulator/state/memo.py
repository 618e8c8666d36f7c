"""Results of whole scans, kept so that the next page costs only itself."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

KEPT = 4


class Memo(Generic[Value]):
    """The newest few values. A key must name all that its value depends on."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._values:
            self._values[key] = make()
            if len(self._values) > KEPT:
                del self._values[next(iter(self._values))]
        return self._values[key]
