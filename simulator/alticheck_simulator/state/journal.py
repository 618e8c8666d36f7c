"""The record of what clients did and what came of it."""

from collections import deque
from hashlib import sha256
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from alticheck_contract import limits
from alticheck_simulator.state.refusals import Json

FORMAT = 1
KEPT_BYTES = 32 * limits.MIB
ENTRY_BYTES = 256 * limits.KIB
TEXT_CHARACTERS = 2048
HEAD_CHARACTERS = 256


class Journal:
    """Keeps the newest entries, encoded, so that no later change reaches them. The sink gets every entry."""

    def __init__(self, seed: int, sink: BinaryIO | None = None) -> None:
        self.sequence = 0
        self._lines: deque[bytes] = deque()
        self._bytes = 0
        self._sink = sink
        self._write(msgspec.json.encode({"format": FORMAT, "kind": "journal", "seed": seed}))

    def record(self, kind: str, time: float, **fields: Any) -> None:
        self.sequence += 1
        line = _encode({"sequence": self.sequence, "time": time, "kind": kind, **fields})
        self._write(line)
        self._lines.append(line)
        self._bytes += len(line)
        while self._bytes > KEPT_BYTES:
            self._bytes -= len(self._lines.popleft())

    def entries(self, after: int = 0) -> list[Json]:
        """The kept entries whose sequence number is above `after`."""
        newest = list(islice(reversed(self._lines), max(0, self.sequence - after)))
        return [msgspec.json.decode(line) for line in reversed(newest)]

    def clear(self) -> None:
        self._lines.clear()
        self._bytes = 0

    def _write(self, line: bytes) -> None:
        if self._sink:
            self._sink.write(line + b"\n")
            self._sink.flush()


def _encode(entry: Json) -> bytes:
    line = msgspec.json.encode(entry)
    if len(line) > TEXT_CHARACTERS and _may_hold_long_text(line):
        entry = _abridge(entry)
        line = msgspec.json.encode(entry)
    if len(line) > ENTRY_BYTES:
        texts = {name: msgspec.json.encode(value).decode() for name, value in entry.items()}
        large = {name: _digest(text) for name, text in texts.items() if len(text) > ENTRY_BYTES // 8}
        line = msgspec.json.encode(entry | large)
    return line


def _may_hold_long_text(line: bytes) -> bool:
    """Far cheaper than a walk. Unless it has escaped quotes, a long text leaves a whole window without a quote."""
    window = TEXT_CHARACTERS // 2
    return b'\\"' in line or any(line.find(b'"', at, at + window) < 0 for at in range(0, len(line), window))


def _abridge(value: Any) -> Any:
    if isinstance(value, str):
        return value if len(value) <= TEXT_CHARACTERS else _digest(value)
    if isinstance(value, dict):
        return {name: _abridge(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_abridge(each) for each in value]
    return _abridge(msgspec.json.decode(value)) if isinstance(value, msgspec.Raw) else value


def _digest(text: str) -> Json:
    data = text.encode()
    return {"$sha256": sha256(data).hexdigest(), "bytes": len(data), "head": text[:HEAD_CHARACTERS]}
