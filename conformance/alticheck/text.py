"""The harness's own text arithmetic, kept apart from the simulator's."""

import base64
import hashlib


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def utf16_slice(text: str, start: int, stop: int | None = None) -> str:
    units = text.encode("utf-16-le", "surrogatepass")
    return units[2 * start : None if stop is None else 2 * stop].decode("utf-16-le", "surrogatepass")


def utf16_join(chunks: list[str]) -> str:
    """Join chunks, mending a surrogate pair that was cut between two of them."""
    return utf16_slice("".join(chunks), 0)


def ends_inside_pair(chunk: str) -> bool:
    return "\ud800" <= chunk[-1:] <= "\udbff"


def as_decoded(saved: str, got: str) -> str:
    """The text that `got` is held to. A UTF-8 decoder may take a leading U+FEFF for a signature, and drop it."""
    return saved if got.startswith("\ufeff") else saved.removeprefix("\ufeff")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def to_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return None


def numbered_text(length: int) -> str:
    """ASCII of an exact length in which no stretch repeats, so that a chunk from the wrong offset shows."""
    count = length // 16 + 1
    return ("%015d " * count % tuple(range(count)))[:length]  # twice as fast as joining, which shows at 8 MiB


def noise(length: int, salt: str = "") -> bytes:
    """Bytes that are not valid UTF-8, the same for the same salt."""
    return (b"\xff\x00\xfe" + hashlib.shake_128(salt.encode()).digest(length))[:length]
