"""Whether a result holds the parts that the contract promises, under names and in places that it leaves open.

A part is located by the settings, by a known value, or by a name that leaves no doubt. One that is not located is
missing only if none of the values that the other parts leave over could be it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from alticheck.dialect.fields import Path, leaves
from alticheck.dialect.nodes import Node
from alticheck.outcomes import NoFixture, Untested, Violation

CLAUSE = "message.contents"

_NO_NAME = r"(?!)"
_STAMP = re.compile(
    r"(^|\.)(x?(request|req|trace|span|correlation|call)id|traceparent|(api|schema|server|protocol)version|tool"
    r"|(took|elapsed|latency|duration)(ms)?|servertime|now|schema)$|(^|\.)ratelimit\."
)
_ACKNOWLEDGEMENT = re.compile(r"((data|result|meta)\.)?(ok|success|status|result|data|message|code|errors?|timestamp)|")
_FINE = re.compile(r"ok|success|done|0|200|true|none|\{\}", re.IGNORECASE)
_PROSE_WORDS = 4


@dataclass(frozen=True, eq=False)
class Leaf:
    """A scalar, or an empty list or object."""

    path: Path
    value: Any
    within: Path | None
    """The path of the outermost list that it is in."""

    @property
    def name(self) -> str:
        """The path in lower case and without separators, its levels joined by dots."""
        return ".".join(_plain(key) for key in self.path)

    @property
    def is_filled(self) -> bool:
        return self.value not in (None, "", [], {})

    def is_named(self, pattern: str) -> bool:
        return re.search(pattern, self.name) is not None

    def mentions(self, text: str) -> bool:
        return any(text in str(each) for each in (self.value, *self.path))


Test = Callable[[Leaf], object]


def nothing(leaf: Leaf) -> bool:
    return False


def filled(leaf: Leaf) -> bool:
    return leaf.is_filled


@dataclass(frozen=True, eq=False)
class Part:
    key: str
    """Its name under `[dialect]` in the settings."""
    label: str
    names: str = _NO_NAME
    """A pattern for the names that leave no doubt, given a value of the right `kind`."""
    kind: Test = filled
    known: Test = nothing
    """Evidence that needs no name."""
    could: Test = nothing
    """Whether a value that no other part accounts for could be this one."""
    never: str = _NO_NAME
    """A pattern for the names that mean something else."""
    takes: Literal["all", "one", "list"] = "all"
    """What it accounts for: each value that located it, only the first, or the first one's whole list."""
    echoes: bool = False
    """Whether it rightly repeats an argument."""
    shown: bool = False
    """Whether other evidence, such as a second result, has shown it already."""
    unless: Untested | None = None
    """Set if the server may have nothing to show, so that a result without the part proves nothing."""


def leaves_of(reply: Node) -> list[Leaf]:
    return list(_leaves(reply.data))


def _leaves(data: object) -> Iterator[Leaf]:
    """Shallowest first."""
    level = [Leaf((), data, None)]
    while level:
        below: list[Leaf] = []
        for each in level:
            if isinstance(each.value, dict) and each.value:
                below += (Leaf((*each.path, key), value, each.within) for key, value in each.value.items())
            elif isinstance(each.value, list) and each.value:
                below += (
                    Leaf(each.path, item, each.path if each.within is None else each.within) for item in each.value
                )
            elif each.path or each.value not in ({}, None):
                yield each
        level = below


def assert_holds(reply: Node, *parts: Part, keeping: str = _NO_NAME) -> None:
    """Fails for the parts that are missing, and is untested for one that may be there.

    `keeping` is a pattern for names that only wrap or stamp most results, but may carry a part of this one.
    """
    every = leaves_of(reply)
    said = [each for each in every if each.is_named(keeping) or not _is_envelope(each, reply)]
    news = [each for each in said if not _is_echo(each, reply)]
    located = {part: _locate(part, reply, every, said if part.echoes else news) for part in parts}
    taken = {leaf for part, found in located.items() for leaf in _taken(part, found, news)}
    sent = {each for each in leaves(dict(reply.sent)) if isinstance(each, str)}
    rest = [each for each in news if each not in taken and not (isinstance(each.value, str) and each.value in sent)]
    unlocated = [part for part in parts if not (located[part] or part.shown)]
    possible = [part for part in unlocated if any(_could_be(part, each) for each in rest)]
    if missing := [part.label for part in unlocated if part not in possible and part.unless is None]:
        got = "a result without " + " or ".join(missing) if news else "a result that holds nothing"
        raise Violation(reply.tool, CLAUSE, expected=", ".join(part.label for part in parts), got=got)
    if possible:
        line = f'"{reply.tool.short}:{possible[0].key}" = "path.to.field"'
        why = f"cannot tell where {reply.tool.short} puts {possible[0].label}"
        raise Untested(why, remedy=f"add under [dialect] in alticheck.toml: {line}")
    for untested in filter(None, (part.unless for part in unlocated)):
        # An empty list may be left out, but a broken server gives the same result.
        raise untested if news else Untested(str(untested), remedy=untested.remedy)


def nothing_to_show(what: str, remedy: str) -> NoFixture:
    return NoFixture(f"the result shows no {what}, and there may be none", remedy=remedy)


def _locate(part: Part, reply: Node, every: Sequence[Leaf], places: Sequence[Leaf]) -> list[Leaf]:
    path = reply.dialect.configured.get(f"{reply.tool.short}:{part.key}")
    if path is not None:
        return [each for each in every if each.path[: len(path)] == path and (each.is_filled or part.kind(each))]
    allowed = [each for each in places if not each.is_named(part.never)]
    known = [each for each in allowed if part.known(each)]
    return known + [each for each in allowed if each.is_named(part.names) and part.kind(each)]


def _taken(part: Part, found: list[Leaf], places: Sequence[Leaf]) -> list[Leaf]:
    if part.takes == "list" and found and found[0].within is not None:
        return [each for each in places if each.within == found[0].within]
    return found[:1] if part.takes == "one" else found


def _could_be(part: Part, leaf: Leaf) -> bool:
    is_prose = not leaf.path and len(str(leaf.value).split()) >= _PROSE_WORDS
    return is_prose or (not leaf.is_named(part.never) and bool(part.could(leaf)))


def _is_envelope(leaf: Leaf, reply: Node) -> bool:
    """Whether it only says that the call worked, or which call and project this was."""
    if "projectId" in reply.sent and str(leaf.value).lower() == str(reply.sent["projectId"]).lower():
        return leaf.within is None
    if leaf.within is None and _ACKNOWLEDGEMENT.fullmatch(leaf.name):
        return bool(_FINE.fullmatch(str(leaf.value))) or leaf.is_named(r"(message|timestamp)$")
    return _STAMP.search(leaf.name) is not None


def _is_echo(leaf: Leaf, reply: Node) -> bool:
    """Whether it is a value that was sent, under the name that it was sent by."""
    keys = leaf.name.split(".")
    for name, value in reply.sent.items():
        if isinstance(value, dict | list):
            if _plain(name) in keys[:-1] and leaf.value in leaves(value):
                return True
        elif keys[-1] == _plain(name) and leaf.within is None and str(leaf.value) == str(value):
            return True
    return False


def _plain(key: str) -> str:
    return re.sub(r"[^a-z0-9]", "", key.lower())
