"""Reading a reply, or one item of a list in it, by fields."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from alticheck.dialect import kinds
from alticheck.dialect.fields import Field, Path, is_named, leaves, walk
from alticheck.outcomes import Blocked, Violation
from alticheck_contract import Tool

_ABSENT: Any = object()


class Dialect:
    """Where one server keeps its open fields, by `tool:field`."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self.configured = {key: tuple(filter(None, path.split("."))) for key, path in overrides.items()}
        self.calibrated: dict[str, Path] = {}
        self.inferred: dict[str, Path] = {}
        self.advice: defaultdict[str, set[str]] = defaultdict(set)
        """By full tool name, the habits that the harness reads past and other clients may not."""
        self.last_read: tuple[str, object] = ("", _ABSENT)
        """Lets a failure name the field that it compared."""

    def describe(self) -> dict[str, str]:
        known = self.inferred | self.calibrated | self.configured
        return {key: ".".join(path) for key, path in sorted(known.items())}


class Node:
    """Part of a tool's result."""

    def __init__(self, data: object, tool: Tool, dialect: Dialect, sent: Mapping[str, Any], within: str = "") -> None:
        self._data = data
        self.tool = tool
        self.dialect = dialect
        self.sent = sent
        self._within = within

    @property
    def data(self) -> Any:
        """The raw JSON: for topic drivers, never for checks."""
        return self._data

    def __getitem__(self, field: Field) -> Any:
        value = self._find(field)
        if value is _ABSENT:
            raise self._missing(field)
        self.dialect.last_read = (field.key, value)
        return value

    def get(self, field: Field) -> Any:
        """The value, or None if it cannot be located."""
        value = self._find(field)
        return None if value is _ABSENT else value

    def has(self, field: Field) -> bool:
        return self._find(field) is not _ABSENT

    def child(self, field: Field) -> "Node":
        return self._part(field, self[field])

    def items(self, field: Field) -> list["Node"]:
        if not self._shows_no_items(field):
            return [self._part(field, item) for item in self[field]]
        known = (self.dialect.inferred | self.dialect.calibrated | self.dialect.configured).get(self._key(field))
        if any(value is None and (path == known or is_named(path, field.names)) for path, value in walk(self.data)):
            self.dialect.advice[self.tool.name].add("An empty list is sent as null, which a client may not expect.")
        return []

    def holds(self, value: object) -> bool:
        """Whether this exact scalar stands anywhere, under whatever name."""
        return any(leaf == value and isinstance(leaf, bool) == isinstance(value, bool) for leaf in leaves(self.data))

    def mentions(self, text: str) -> bool:
        return any(isinstance(leaf, str) and text in leaf for leaf in leaves(self.data))

    def candidates(self, field: Field) -> list[tuple[Path, Any]]:
        """Every place that the field could be, likeliest first: for calibration by trial."""
        if (path := self.dialect.configured.get(self._key(field))) is not None:
            return [] if (value := self._find(field)) is _ABSENT else [(path, value)]
        return sorted(self._of_kind(field), key=lambda found: _rank(field, found[0]))

    def knows(self, field: Field) -> bool:
        key = self._key(field)
        return key in self.dialect.calibrated or key in self.dialect.configured

    def learn(self, field: Field, known: object | Callable[[Any], bool]) -> bool:
        """Calibrate: the field is where a known value (or one that passes a test) comes back."""
        if self.knows(field):
            return True
        matches = known if callable(known) else lambda value: value == known
        for path, value in self.candidates(field):
            if matches(value):
                self.remember(field, path)
                return True
        return False

    def remember(self, field: Field, path: Path) -> None:
        self.dialect.calibrated[self._key(field)] = path

    def not_found(self, field: Field) -> Blocked:
        line = f'"{self._key(field)}" = "path.to.field"'
        return Blocked(
            f"cannot tell where {self.tool.short} puts `{self._within}{field.key}`",
            needs=self.tool,
            remedy=f"add under [dialect] in alticheck.toml: {line}",
        )

    def _key(self, field: Field) -> str:
        return f"{self.tool.short}:{self._within}{field.key}"

    def _part(self, field: Field, data: object) -> "Node":
        return Node(data, self.tool, self.dialect, self.sent, f"{self._within}{field.key}.")

    def _shows_no_items(self, field: Field) -> bool:
        """Whether an open list is null or left out, which is how some servers show an empty one."""
        if field.clause is not None or not isinstance(self.data, dict):
            return False
        key, dialect = self._key(field), self.dialect
        inferred = dialect.inferred.get(key, ())  # if only by elimination, it may have been another list
        seen_at = dialect.calibrated.get(key, inferred if is_named(inferred, field.names) else None)
        if (place := dialect.configured.get(key, seen_at)) is not None and _at(self.data, place) is None:
            return True
        if self.has(field):
            return False
        if seen_at is not None and _at(self.data, seen_at) is _ABSENT:
            return True
        return not any(_could_hold_items(field, path, value) for path, value in walk(self.data))

    def _find(self, field: Field) -> Any:
        key = self._key(field)
        path = self.dialect.configured.get(key)
        # A line can say where a field that the contract names stands, but cannot rename it.
        if path is not None and (field.clause is None or path[-1:] == (field.key,)):
            return value if field.kind(value := _at(self.data, path)) else _ABSENT
        if field.clause is not None:
            named = (value for path, value in walk(self.data) if path[-1:] == (field.key,))
            return next(filter(field.kind, named), _ABSENT)
        if (path := self.dialect.calibrated.get(key)) is not None:
            value = _at(self.data, path)
            if value is not _ABSENT and field.kind(value):
                return value
        return self._infer(field)

    def _infer(self, field: Field) -> Any:
        found = self._of_kind(field)
        named = [each for each in found if is_named(each[0], field.names)]
        if named:
            path, value = min(named, key=lambda each: _rank(field, each[0]))
        else:
            echoes = [value for value in self.sent.values() if isinstance(value, str)]
            others = [each for each in found if each[1] not in echoes]
            if not field.by_elimination or len(others) != 1:
                return _ABSENT
            path, value = others[0]
        self.dialect.inferred[self._key(field)] = path
        return value

    def _of_kind(self, field: Field) -> list[tuple[Path, Any]]:
        return [
            (path, value) for path, value in walk(self.data) if field.kind(value) and not is_named(path, field.never)
        ]

    def _missing(self, field: Field) -> Exception:
        if field.clause is None:
            return self.not_found(field)
        present = any(path[-1:] == (field.key,) for path, _ in walk(self.data))
        got = f"`{field.key}` with a value of the wrong kind" if present else "a result without it"
        return Violation(self.tool, field.clause, expected=f"the field `{field.key}`", got=got)


def _at(data: object, path: Path) -> Any:
    for key in path:
        if not isinstance(data, dict) or key not in data:
            return _ABSENT
        data = data[key]
    return data


def _could_hold_items(field: Field, path: Path, value: object) -> bool:
    """Whether a value may be the list in some form: an array, an object keyed by ids or paths, or text."""
    if not value or is_named(path, field.never):
        return False
    if isinstance(value, dict):
        is_keyed = not all(map(kinds.field_name, value))
        return is_keyed or (is_named(path, field.names) and any(map(kinds.mapping, value.values())))
    if isinstance(value, str):
        return is_named(path, field.names) or len(value.split()) > 1 or value[0] in "[{"
    return isinstance(value, list)


def _rank(field: Field, path: Path) -> int:
    return next((rank for rank, name in enumerate(field.names) if is_named(path, (name,))), len(field.names))
