"""Pages, chunks and cursors that keep a response within its size limit."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from typing import Any, TypeVar
from zlib import crc32

import msgspec

from alticheck_simulator.state.refusals import Json, Refusal

Position = TypeVar("Position", int, str)


def fits(result: Json, room: int, *, twice: bool = True) -> bool:
    """Whether a result fits, however its text is escaped. It goes out twice: as structured content and as text."""
    escaped = msgspec.json.encode(result)
    # The SDK escapes DEL and all beyond ASCII, and msgspec does not. This is the most that a byte can grow by.
    growth = len(r"\u007f") if b"\x7f" in escaped else 1 if escaped.isascii() else 3
    if len(escaped) * growth * (3 if twice else 1) <= room:
        return True
    if growth > 1:
        escaped = json.dumps(result, separators=(",", ":")).encode()
    size = 2 * len(escaped) + escaped.count(b'"') + escaped.count(b"\\") if twice else len(escaped)
    return size <= room


def fit(build: Callable[[int], Json], count: int, room: int) -> Json:
    """Build a result from `count` items or units, or from fewer if that many do not fit."""
    while not fits(result := build(count), room) and count > 1:
        count = count * 3 // 4
    return result


def utf16_chunk(utf16: bytes, offset: int, most: int) -> tuple[str, int | None]:
    """Cut up to `most` units from UTF-16-LE text without splitting a pair. Gives the text and the next offset."""
    if inside_pair(utf16, offset):
        raise Refusal("INVALID_OFFSET", "The offset is inside a surrogate pair.")
    end = offset + most
    if inside_pair(utf16, end):
        end -= 1
    return utf16[2 * offset : 2 * end].decode("utf-16-le"), next_offset(end, len(utf16) // 2)


def inside_pair(utf16: bytes, offset: int) -> bool:
    return 2 * offset < len(utf16) and 0xDC <= utf16[2 * offset + 1] <= 0xDF


def next_offset(end: int, length: int) -> int | None:
    return end if end < length else None


def require_offset(offset: int, length: int) -> None:
    if offset > length:
        raise Refusal("INVALID_OFFSET", f"The offset is past the end, which is at {length}.")


def make_cursor(listing: str, position: int | str) -> str:
    """An opaque cursor, which only the same `listing` accepts."""
    return urlsafe_b64encode(msgspec.json.encode([_seal(listing, position), position])).decode()


def read_cursor(listing: str, cursor: str | None, start: Position) -> Position:
    """The position in a cursor, or `start` if there is no cursor."""
    if cursor is None:
        return start
    try:
        seal, position = msgspec.json.decode(urlsafe_b64decode(cursor), type=tuple[int, int | str])
    except (ValueError, msgspec.DecodeError):
        seal, position = -1, ""
    if not isinstance(position, type(start)) or seal != _seal(listing, position):
        raise Refusal("INVALID_CURSOR", "That cursor does not belong to this listing.")
    return position


def _seal(listing: str, position: int | str) -> int:
    return crc32(f"{listing}\0{position}".encode())


def depth_exceeds(value: Any, levels: int) -> bool:
    """Whether objects and arrays nest more than `levels` deep, counting `value` itself."""
    layer = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        children = (child for each in layer for child in (each.values() if isinstance(each, dict) else each))
        layer = [child for child in children if isinstance(child, dict | list)]
    return bool(layer)
