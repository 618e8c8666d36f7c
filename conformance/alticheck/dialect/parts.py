"""The kinds of part that many results share: a named field, a list, a state, an id, a cursor, a yes or no."""

import re

from alticheck.dialect import kinds
from alticheck.dialect.contents import Leaf, Part, Test, leaves_of
from alticheck.dialect.nodes import Node
from alticheck.outcomes import Untested

STATE_NAMES = r"(state|status|phase|lifecycle|stage)$"
LABELS = r"(?<!val)(?<!pa)ids?$|name$|slug$|title$|description$|email$|login$|path$|ur[il]$|reason$|error|message$"
"""Names of values that identify or describe a thing, and so are not its state."""

_WORD = kinds.matching(r"[A-Za-z][A-Za-z0-9_ .:-]{0,40}")
_HEX = kinds.matching(r"(?:sha\d*[:-])?[0-9a-fA-F]{32,}")
_ASIDES = r"capabilities|scopes|errors|warnings|hints"
_PAGING = r"total|count$|offset$|limit$|size$|page$|cursor|next|more$"
_ACTED = (
    r"(created|added|changed|updated|removed|deleted|existed|inserted|modified|isnew|noop|found)$|(^|\.)(did|already)"
)
_OUTCOME = kinds.matching(r"(?i)(un|not.?|already.?)?(created|added|changed|updated|removed|deleted|found)|no.?op")


def anything(leaf: Leaf) -> bool:
    return True


def listed(leaf: Leaf) -> bool:
    return leaf.within is not None and leaf.is_filled


def text(leaf: Leaf) -> bool:
    return kinds.text(leaf.value) and leaf.is_filled and not kinds.timestamp(leaf.value)


def free_text(leaf: Leaf) -> bool:
    return text(leaf) and not digest(leaf) and not kinds.uuid(leaf.value)


def digest(leaf: Leaf) -> bool:
    return _HEX(leaf.value)


def number(leaf: Leaf) -> bool:
    return type(leaf.value) in (int, float) and not leaf.is_named(r"(ed|s)at(ms)?$|time")


def word(leaf: Leaf) -> bool:
    return free_text(leaf) and _WORD(leaf.value) and not leaf.is_named(LABELS)


def word_or_flag(leaf: Leaf) -> bool:
    return word(leaf) or (kinds.boolean(leaf.value) and not leaf.is_named(LABELS))


def id_like(leaf: Leaf) -> bool:
    is_opaque = text(leaf) and re.fullmatch(r"(?=.*\d)[^\s@]{4,}", leaf.value) and not leaf.is_named(r"name$|slug$")
    return bool(is_opaque) or ((text(leaf) or number(leaf)) and leaf.is_named(r"(id|ref|key|handle|token)$"))


def mentioning(*texts: object) -> Test:
    """None stands for a value that is not known."""
    return lambda leaf: any(each and leaf.mentions(str(each)) for each in texts)


def apart_from(names: str, *, but: str) -> str:
    """A pattern for `names`, except in a path that also has one of `but`."""
    return rf"^(?!.*({but})).*({names})"


def field(name: str) -> Part:
    """A field that the contract names. Its value is for the clauses of its topic to judge."""
    return Part(name, f"`{name}`", known=lambda leaf: name in leaf.path, echoes=True)


def items(key: str, label: str, names: str, *, never: str = "", unless: Untested | None = None) -> Part:
    """A list that is not empty, `unless` it may be. It may also be an object that is keyed by ids or paths."""

    def could(leaf: Leaf) -> bool:
        is_keyed = not all(map(kinds.field_name, leaf.path))
        return leaf.is_filled and (is_keyed or (leaf.is_named(names) and not leaf.is_named(_PAGING)))

    others = "|".join(filter(None, [rf"(^|\.)({_ASIDES})(\.|$)", never]))
    return Part(key, label, known=listed, could=could, never=others, takes="list", unless=unless)


def state(
    key: str, label: str, names: str = STATE_NAMES, *, never: str = r"(?!)", unless: Untested | None = None
) -> Part:
    """A word, a flag or a numbered state."""

    def is_state(leaf: Leaf) -> bool:
        return word_or_flag(leaf) or (number(leaf) and leaf.is_named(STATE_NAMES))

    def could(leaf: Leaf) -> bool:
        return is_state(leaf) or (leaf.is_named(names) and leaf.is_filled and not leaf.is_named(LABELS) and text(leaf))

    return Part(key, label, names, is_state, could=could, never=never, takes="one", unless=unless)


def identifier(key: str, label: str, names: str, *, never: str = r"(?!)", value: str | None = None) -> Part:
    def is_id(leaf: Leaf) -> bool:
        return text(leaf) or number(leaf)

    return Part(key, label, names, is_id, known=mentioning(value), could=id_like, never=never)


def manifest(version: str, *, echoes: bool = False) -> Part:
    return Part("manifest", "the manifest", "manifest", known=mentioning(version), could=digest, echoes=echoes)


def cursor(key: str, label: str, names: str, *, never: str = r"(?!)", unless: Untested | None = None) -> Part:
    """On a last page, which `unless` allows for, it may be null or left out."""

    def is_cursor(leaf: Leaf) -> bool:
        return leaf.within is None and (leaf.is_filled or unless is not None)

    def could(leaf: Leaf) -> bool:
        return leaf.within is None and leaf.is_filled and not leaf.is_named(r"role$|(^|\.)(can|head|branch|snapshot)")

    return Part(key, label, names, is_cursor, could=could, never=never, takes="one", unless=unless)


def whether(label: str, first: Node, repeat: Node | None) -> Part:
    """A yes or no. It shows where `first`, which acted, differs from a `repeat` that had nothing left to do."""

    def is_answer(leaf: Leaf) -> bool:
        return word_or_flag(leaf) or leaf.value in (0, 1)

    def says_so(leaf: Leaf) -> bool:
        return _OUTCOME(leaf.value) or (leaf.is_named(_ACTED) and (kinds.boolean(leaf.value) or leaf.value in (0, 1)))

    if repeat is None:
        return Part("acted", label, known=says_so, could=lambda leaf: is_answer(leaf) and not leaf.is_named("role$"))
    said, repeated = ({each.path: each for each in leaves_of(reply)} for reply in (first, repeat))
    changed = [
        (said.get(path), repeated.get(path))
        for path in said.keys() | repeated.keys()
        if path not in said or path not in repeated or said[path].value != repeated[path].value
    ]
    # What only one of the two has tells them apart as well, such as the thing that was removed.
    differs = any(
        one is None or other is None or not (one.is_filled and other.is_filled) or (is_answer(one) and is_answer(other))
        for one, other in changed
    )
    in_words = any(one and free_text(one) and " " in one.value for one, _ in changed)
    return Part("acted", label, known=says_so, shown=differs or in_words)
