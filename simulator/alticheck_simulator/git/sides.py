"""Chunks of two texts at one offset."""

from collections.abc import Sequence

from alticheck_contract import arguments as a
from alticheck_simulator.engine.fitting import inside_pair, next_offset
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File

SIDE = a.nullable(
    a.record(
        {"sha256": a.SHA256, "binary": a.BOOLEAN, "length": a.nullable(a.integer(0)), "content": a.nullable(a.text())}
    )
)
SIDES = {"path": a.PATH, "offset": a.OFFSET, "before": SIDE, "after": SIDE, "nextOffset": a.nullable(a.OFFSET)}

_FEWEST_UNITS = 4


def chunk_sides(before: File | None, after: File | None, offset: int, most: int) -> Json:
    texts = [file.utf16 for file in (before, after) if file and file.utf16]
    # A split that follows another is one that `_end` could not avoid.
    if _splits(texts, offset) and not _splits(texts, offset - 1):
        raise Refusal("INVALID_OFFSET", "The offset is inside a surrogate pair.")
    end = _end(texts, offset, max(most, _FEWEST_UNITS))
    return {
        "offset": offset,
        "before": before and _side(before, offset, end),
        "after": after and _side(after, offset, end),
        "nextOffset": next_offset(end, max(map(len, texts), default=0) // 2),
    }


def _splits(texts: Sequence[bytes], offset: int) -> bool:
    return any(inside_pair(text, offset) for text in texts)


def _end(texts: Sequence[bytes], offset: int, most: int) -> int:
    """The last place that splits no pair. Runs of emoji one unit apart have none: leave room for one more unit."""
    return next((end for end in range(offset + most, offset, -1) if not _splits(texts, end)), offset + most - 1)


def _side(file: File, start: int, end: int) -> Json:
    text = file.utf16
    if text is None:
        return {"sha256": file.version, "binary": True, "length": None, "content": None}
    start, end = (each + inside_pair(text, each) for each in (start, end))  # a pair goes with its first half
    content = text[2 * start : 2 * end].decode("utf-16-le")
    return {"sha256": file.version, "binary": False, "length": len(text) // 2, "content": content}
