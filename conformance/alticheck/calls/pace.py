"""Waiting for a server's transitions: polling, with a deadline."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from alticheck.outcomes import Blocked
from alticheck_contract import Tool

T = TypeVar("T")

_FIRST_PAUSE = 0.02
_FIRST_FREE_PAUSE = 0.5
_LONGEST_PAUSE = 2.0
_SECOND_CHANCE_SECONDS = 3.0
_WATCH_SECONDS = 5.0


class Pace:
    def __init__(self, sleep: Callable[[float], None], transition_seconds: float, *, free: bool = False) -> None:
        """Where waiting is `free`, because it moves the server's clock, the steps are long."""
        self._first_pause = _FIRST_FREE_PAUSE if free else _FIRST_PAUSE
        self._sleep = sleep
        self.slept = 0.0
        self._transition_seconds = transition_seconds
        self._misses: Counter[str] = Counter()
        self._usual_seconds: dict[str, float] = {}
        self._expects_nothing = False
        self.slowest_start = 0.0
        """The longest that a runtime or job of this server took to show, after the call that started it."""

    def sleep(self, seconds: float) -> None:
        self._sleep(seconds)
        self.slept += seconds

    @contextmanager
    def expecting_nothing(self) -> Iterator[None]:
        """For a look that should find no change: a wait for one to begin is short, and its end counts as no miss."""
        self._expects_nothing = True
        try:
            yield
        finally:
            self._expects_nothing = False

    def poll(self, probe: Callable[[], T | None], what: str, seconds: float | None = None) -> T | None:
        """Ask until `probe` gives something true, or None at the deadline. `what` names the kind of wait."""
        deadline, is_brief = seconds or self._transition_seconds, self._expects_nothing and seconds is not None
        if is_brief:
            deadline = min(deadline, _SECOND_CHANCE_SECONDS)
        if misses := self._misses[what]:  # what never comes must not cost every check its full patience
            deadline = min(deadline, max(_SECOND_CHANCE_SECONDS / misses, 3 * self._usual_seconds.get(what, 0)))
        started, slept = time.monotonic(), 0.0
        while not (found := probe()):
            if max(slept, time.monotonic() - started) >= deadline:
                self._misses[what] += not is_brief
                return None
            # Going straight to the time that this wait took before saves calls; short of it, so that it can shrink.
            pause = min(
                max(self._first_pause, slept / 2, 0.9 * self._usual_seconds.get(what, 0) - slept), _LONGEST_PAUSE
            )
            self.sleep(pause)
            slept += pause
        if slept:
            self._usual_seconds[what] = min(slept, self._usual_seconds.get(what, slept))
        return found

    def watch(self, probe: Callable[[], T | None]) -> T | None:
        """Look for a side effect that must not come. Gives the first thing that `probe` finds, or None in the end."""
        seconds, slept = max(_WATCH_SECONDS, 2 * self.slowest_start), 0.0
        while not (found := probe()) and slept < seconds:
            pause = min(max(_FIRST_FREE_PAUSE, slept), seconds - slept)
            self.sleep(pause)
            slept += pause
        return found or None

    def wait(self, probe: Callable[[], T | None], what: str, *, needs: Tool) -> T:
        """Like `poll`, but the check is blocked on `needs` at the deadline."""
        if found := self.poll(probe, what):
            return found
        raise Blocked(f"gave up waiting for {what}", needs=needs, remedy="raise `transition_seconds` in alticheck.toml")
