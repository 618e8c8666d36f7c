"""Waiting for what a server is to do, and watching for what it must not do."""

import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from alticheck.outcomes import Blocked
from alticheck_contract import Tool

T = TypeVar("T")

_FIRST_PAUSE = 0.02
_FIRST_FREE_PAUSE = 0.5
_FREE_WATCH_PAUSE = 1.75
_REAL_PAUSE = 2.0
"""A pause of this length passes in real time, even where a shorter one only moves the server's clock."""
_WATCH_SECONDS = 5.0
_SHORTENED_SECONDS = 3.0
_FULL_WAIT_AFTER = (0, 1, 4, 16, 64)
"""After this many timeouts in a row, a kind of wait gets its full time again: a server may be slow only at first."""
SLOW_REMEDY = "if it is only slow, raise `transition_seconds` in alticheck.toml"


class Pace:
    def __init__(self, sleep: Callable[[float], None], transition_seconds: float, *, free: bool = False) -> None:
        """`free`: a short sleep only moves the server's clock and takes no real time, so pauses can be longer."""
        self._free = free
        self._sleep = sleep
        self.slept = 0.0
        self._transition_seconds = transition_seconds
        self._timeouts: Counter[str] = Counter()
        self._usual_seconds: dict[str, float] = {}
        self.slowest_start = 0.0
        """The longest that a runtime or job of this server took to show, after the call that started it."""
        self.timed: set[str] = set()
        """The tools whose starts have been measured for `slowest_start`."""

    def sleep(self, seconds: float) -> None:
        self._sleep(seconds)
        self.slept += seconds

    def poll(
        self, probe: Callable[[], T | None], what: str, seconds: float | None = None, *, set_up: bool = False
    ) -> T | None:
        """Ask until `probe` gives something true, or None after `seconds`. `what` names the kind of wait.

        A kind of wait that keeps timing out is shortened, so that a broken server does not stall the run. A shortened
        `set_up` wait gives None, and a shortened one without `seconds` blocks the check. Any other None means that the
        whole time has passed, so a verdict can rest on it.
        """
        timeout, usual = seconds or self._transition_seconds, self._usual_seconds.get(what, 0)
        is_shortened = (set_up or seconds is None) and self._timeouts[what] not in _FULL_WAIT_AFTER
        deadline = min(timeout, max(_SHORTENED_SECONDS / (self._timeouts[what] or 1), 3 * usual))
        deadline = deadline if is_shortened else timeout
        first_pause = _FIRST_FREE_PAUSE if self._free else _FIRST_PAUSE
        started, slept, skipped = time.monotonic(), 0.0, 0.0
        while not (found := probe()):
            # A delay need not follow the clock that was moved, so skipped time does not use up the timeout.
            if max(slept if is_shortened else slept - skipped, time.monotonic() - started) >= deadline:
                self._timeouts[what] += 1
                if deadline < timeout and not set_up:
                    raise Blocked(f"gave up waiting for {what}, as in earlier checks", remedy=SLOW_REMEDY)
                return None
            # Sleep for most of what this wait took before. That saves calls, and still lets the estimate shrink.
            pause = min(max(first_pause, slept / 2, 0.9 * usual - slept), _REAL_PAUSE)
            pause = _REAL_PAUSE if self._free and slept >= deadline else pause
            self.sleep(pause)
            slept += pause
            skipped += pause if self._free and pause < _REAL_PAUSE else 0
        self._timeouts[what] = 0
        if slept:
            self._usual_seconds[what] = min(slept, usual or slept)
        return found

    def wait(self, probe: Callable[[], T | None], what: str, *, needs: Tool) -> T:
        """Like `poll`, but the check is blocked on `needs` at the deadline."""
        if found := self.poll(probe, what, set_up=True):
            return found
        raise Blocked(f"gave up waiting for {what}", needs=needs, remedy=SLOW_REMEDY)

    def note_start(self, tool: str, seconds: float) -> None:
        """Record how long a runtime or job took to show after the call of `tool` that started it."""
        self.timed.add(tool)
        self.slowest_start = max(self.slowest_start, seconds)

    @property
    def watch_seconds(self) -> float:
        """A side effect may begin late, and then take as long to show as a start that was asked for."""
        return _WATCH_SECONDS + 1.5 * self.slowest_start

    def watch(self, probe: Callable[[], T | None]) -> T | None:
        """Look for a side effect that must not come. Gives the first thing that `probe` finds, or None in the end."""
        if found := probe():
            return found
        for pause in self._watch_pauses():
            self.sleep(pause)
            if found := probe():
                return found
        return None

    def _watch_pauses(self) -> list[float]:
        """Wait the whole time twice: on the server's clock, which may only move when told to, and in real time."""
        seconds = self.watch_seconds
        steps = int(seconds // _REAL_PAUSE)
        on_the_clock = [_FREE_WATCH_PAUSE] * (int(seconds // _FREE_WATCH_PAUSE) + 1) if self._free else []
        return [*on_the_clock, *[seconds / steps] * steps]
