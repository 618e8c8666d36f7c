"""Virtual time."""

import heapq
import itertools
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

START = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
END = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class Clock:
    """Stands still during a call. Between calls it moves when told to, and with real time if it follows that."""

    def __init__(self, *, real_time: bool = False) -> None:
        self.now = time.time() if real_time else START
        self._last_real = time.monotonic() if real_time else None
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Run `action` once that much time has passed. While it runs, `now` is the time at which it was due."""
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    def advance(self, seconds: float) -> None:
        target = self.now + seconds
        if not self.now <= target <= END:
            raise ValueError(f"the clock only moves forward, and no further than {timestamp(END)}")
        while self._timers and self._timers[0][0] <= target:
            self.now, _, action = heapq.heappop(self._timers)
            action()
        self.now = target

    def advance_up_to(self, seconds: float) -> None:
        """Advance, but stop at the end of time."""
        self.advance(min(seconds, END - self.now))

    def catch_up(self) -> None:
        if self._last_real is not None:
            before, self._last_real = self._last_real, time.monotonic()
            self.advance_up_to(self._last_real - before)
        elif self._timers:
            self.advance(0)


@lru_cache(maxsize=256)
def timestamp(seconds: float) -> str:
    """Unix seconds in RFC 3339."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
