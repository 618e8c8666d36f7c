"""Bounds the time and memory of one write to a terminal, by counting the bytes that its commands handle."""

from collections.abc import Iterable, Iterator

from alticheck_contract import limits

PIPELINE_BYTES = 32 * limits.MIB
WRITE_BYTES = 64 * limits.MIB
STEP_BYTES = 256
"""Any step counts for at least this much, so that many small ones end too."""


class Exhausted(Exception):
    """The running pipeline has used up its budget."""


class Budget:
    def __init__(self) -> None:
        self._spent = 0
        self._allowed = 0

    def start_pipeline(self) -> None:
        self._allowed = min(self._spent + PIPELINE_BYTES, WRITE_BYTES)

    def spend(self, size: int = 0) -> None:
        self._spent += max(size, STEP_BYTES)
        if self._spent > self._allowed:
            raise Exhausted

    def meter(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self.spend(len(block))
            yield block
