"""JSON as a server sends it, and as the harness does."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

Json: TypeAlias = Mapping[str, "Json"] | Sequence["Json"] | str | int | float | bool | None
Arguments: TypeAlias = dict[str, object]
"""A call's arguments. A flawed call may hold anything, and `OMIT` leaves one out."""
