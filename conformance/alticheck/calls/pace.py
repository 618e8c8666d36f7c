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
_HOPELESS_SECONDS = 3.0
_PATIENT_AFTER = (0, 1, 4, 16, 64)
"""After so many misses in a row, a kind of wait has its full patience: a server may be slow only at first."""
_REMEDY = "if it is only slow, raise `transition_seconds` in alticheck.toml"


class Pace:
    def __init__(self, sleep: Callable[[float], None], transition_seconds: float, *, free: bool = False) -> None:
        """Where waiting is `free`, because it moves the server's clock, the steps are long."""
        self._free = free
        self._sleep = sleep
        self.slept = 0.0
        self._transition_seconds = transition_seconds
        self._misses: Counter[str] = Counter()
        self._usual_seconds: dict[str, float] = {}
        self.slowest_start = 0.0
        """The longest that a runtime or job of this server took to show, after the call that started it."""
        self.timed: set[str] = set()
        """The tools whose starts went into that."""

    def sleep(self, seconds: float) -> None:
        self._sleep(seconds)
        self.slept += seconds

    def poll(
        self, probe: Callable[[], T | None], what: str, seconds: float | None = None, *, set_up: bool = False
    ) -> T | None:
        """Ask until `probe` gives something true, or None after `seconds`. `what` names the kind of wait.

        None means that the whole time has passed, so a verdict can rest on it. A kind of wait that keeps missing is
        cut short only where none does: a `set_up` wait then gives None, and one without `seconds` blocks the check.
        """
        patience, usual = seconds or self._transition_seconds, self._usual_seconds.get(what, 0)
        is_hopeless = (set_up or seconds is None) and self._misses[what] not in _PATIENT_AFTER
        deadline = min(patience, max(_HOPELESS_SECONDS / (self._misses[what] or 1), 3 * usual))
        deadline = deadline if is_hopeless else patience
        first_pause = _FIRST_FREE_PAUSE if self._free else _FIRST_PAUSE
        started, slept, skipped = time.monotonic(), 0.0, 0.0
        while not (found := probe()):
            # A delay need not follow the clock that was moved, so skipped time does not use up the patience.
            if max(slept if is_hopeless else slept - skipped, time.monotonic() - started) >= deadline:
                self._misses[what] += 1
                if deadline < patience and not set_up:
                    raise Blocked(f"gave up waiting for {what}, as in earlier checks", remedy=_REMEDY)
                return None
            # Going straight to the time that this wait took before saves calls; short of it, so that it can shrink.
            pause = min(max(first_pause, slept / 2, 0.9 * usual - slept), _REAL_PAUSE)
            pause = _REAL_PAUSE if self._free and slept >= deadline else pause
            self.sleep(pause)
            slept += pause
            skipped += pause if self._free and pause < _REAL_PAUSE else 0
        self._misses[what] = 0
        if slept:
            self._usual_seconds[what] = min(slept, usual or slept)
        return found

    def wait(self, probe: Callable[[], T | None], what: str, *, needs: Tool) -> T:
        """Like `poll`, but the check is blocked on `needs` at the deadline."""
        if found := self.poll(probe, what, set_up=True):
            return found
        raise Blocked(f"gave up waiting for {what}", needs=needs, remedy=_REMEDY)

    def note_start(self, tool: str, seconds: float) -> None:
        """What a call of `tool` started took this long to show."""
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
        """The whole time passes on the server's clock, which may stand still by itself, and then in reality."""
        seconds = self.watch_seconds
        steps = int(seconds // _REAL_PAUSE)
        on_the_clock = [_FREE_WATCH_PAUSE] * (int(seconds // _FREE_WATCH_PAUSE) + 1) if self._free else []
        return [*on_the_clock, *[seconds / steps] * steps]
