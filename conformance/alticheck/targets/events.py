"""Server-sent events, as the HTML standard parses them."""

import codecs
from collections.abc import Iterable, Iterator


class EventStream:
    """One logical stream, which may span several connections."""

    def __init__(self) -> None:
        self.last_id = ""
        self.retry: float | None = None
        """Seconds that the server wants between connections."""

    def messages(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """The data of each complete `message` event that has any."""
        data, kind, event_id = bytearray(), b"", self.last_id
        for line in _lines(pieces):
            name, _, value = line.removeprefix(codecs.BOM_UTF8).partition(b":")
            value = value.removeprefix(b" ")
            if not line:
                self.last_id = event_id
                if kind in (b"", b"message") and data and not data.isspace():
                    yield bytes(data[:-1])
                data, kind = bytearray(), b""
            elif name == b"data":
                data += value + b"\n"
            elif name == b"event":
                kind = value
            elif name == b"id" and b"\0" not in value:
                event_id = value.decode(errors="replace")
            elif name == b"retry" and value.isdigit():
                self.retry = float(value) / 1000


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = bytearray()
    after_cr = False
    for piece in pieces:
        lines = (piece.removeprefix(b"\n") if after_cr else piece).splitlines(keepends=True)
        after_cr = piece.endswith(b"\r")
        for line in lines:
            unfinished += line
            if line.endswith((b"\n", b"\r")):
                yield bytes(unfinished).rstrip(b"\r\n")
                unfinished.clear()
