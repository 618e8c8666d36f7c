"""The two sides of a diff or of a commit's file, found by their known content."""

import hashlib
import re
from collections.abc import Iterator

from alticheck.calls.reply import Reply
from alticheck.dialect import kinds, stated
from alticheck.dialect.fields import Path
from alticheck.text import sha256

NEXT_OFFSET = stated("nextOffset", "git.two-sides", kinds.optional(kinds.integer))

_OLD = {"old", "before", "original", "left", "base", "previous", "parent", "from", "source"}
_NEW = {"new", "after", "modified", "right", "current", "to", "target"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_DIGEST = re.compile(r"(?:sha\d*[:-])?([0-9a-f]{40}|[0-9a-f]{64})", re.IGNORECASE)
_LABELS = ("side", "name", "label", "role", "kind")
_PREFIX_LENGTH = 8
_DEEPEST = 6


def values(chunk: Reply) -> dict[Path, object]:
    """Every scalar by its path. If the sides come as a list, an item's label or position is its key."""
    return dict(_scalars(chunk.data, ()))


def _scalars(data: object, path: Path) -> Iterator[tuple[Path, object]]:
    if not isinstance(data, dict | list):
        yield path, data
    elif len(path) < _DEEPEST:
        parts = data.items() if isinstance(data, dict) else ((_label(each, at), each) for at, each in enumerate(data))
        for key, part in parts:
            yield from _scalars(part, (*path, key))


def _label(item: object, position: int) -> str:
    labels = [item.get(key) for key in _LABELS] if isinstance(item, dict) else []
    return next((str(each) for each in labels if kinds.text(each) and each in _OLD | _NEW), str(position))


def place_of(first: Reply, text: str) -> Path | None:
    """Where the first chunk has the start of `text`."""
    starts = {
        path: value
        for path, value in values(first).items()
        if isinstance(value, str) and value[:_PREFIX_LENGTH] == text[:_PREFIX_LENGTH]
    }
    return max(starts, key=lambda path: len(starts[path]), default=None)


def text_at(chunk: Reply, place: Path) -> str:
    """A side that has ended may be empty, null or left out."""
    return str(values(chunk).get(place) or "")


def sides_holding(chunk: Reply, *wanted: object) -> set[str | None]:
    return {side_named(path) for path, value in values(chunk).items() if value in wanted}


def side_named(place: Path) -> str | None:
    """`old` or `new`, if the place's name leaves no doubt."""
    words = {word.lower() for key in place for word in _WORD.findall(key)}
    old, new = bool(words & _OLD), bool(words & _NEW)
    return None if old == new else "old" if old else "new"


def digests(chunk: Reply) -> dict[Path, str]:
    """The values that could be a side's hash. The commit's hash and those of a chunk or manifest are left out."""
    return {
        path: found[1].lower()
        for path, value in values(chunk).items()
        if isinstance(value, str) and value != chunk.sent.get("hash") and (found := _DIGEST.fullmatch(value))
        if not re.search("chunk|manifest", "".join(path), re.IGNORECASE)
    }


def usual_digests(text: str) -> tuple[str, str]:
    """The SHA-256 of the content, and its Git object id."""
    content = text.encode()
    return sha256(content), hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
