"""The kinds of value that a field can hold."""

import re
from collections.abc import Callable

Kind = Callable[[object], bool]


def matching(pattern: str) -> Kind:
    compiled = re.compile(pattern)
    return lambda value: isinstance(value, str) and compiled.fullmatch(value) is not None


def optional(kind: Kind) -> Kind:
    return lambda value: value is None or kind(value)


def anything(value: object) -> bool:
    return True


def text(value: object) -> bool:
    return isinstance(value, str)


def integer(value: object) -> bool:
    return type(value) is int


def boolean(value: object) -> bool:
    return isinstance(value, bool)


def scalar(value: object) -> bool:
    return isinstance(value, str | int | float)


def array(value: object) -> bool:
    return isinstance(value, list)


def mapping(value: object) -> bool:
    return isinstance(value, dict)


field_name = matching(r"[A-Za-z_$@-]+\d{0,3}")
uuid = matching(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
sha256 = matching(r"[0-9a-fA-F]{64}")
timestamp = matching(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z-]*")
