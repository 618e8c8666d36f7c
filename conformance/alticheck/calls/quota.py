"""Keeps a run inside a service's quotas. Workers on one machine share a wait through a small file."""

import time
from collections.abc import Callable, Mapping

from alticheck.calls.spending import Spending
from alticheck.outcomes import CutShort
from alticheck.plan import Plan
from alticheck_contract import Tool
from alticheck_contract.limits import RATE_LIMIT_WAIT_SECONDS

_SAFETY_MARGIN = 0.8


class Quota:
    def __init__(self, plan: Plan, spending: Spending, sleep: Callable[[float], None]) -> None:
        self._plan = plan
        self._spending = spending
        self._sleep = sleep
        self._shared = plan.workers > 1 and not plan.embedded
        self._hold_file = plan.state_file("hold")
        self._interval = plan.workers / plan.rate if plan.rate else 0.0
        self._next_call = 0.0
        self._calls_since_limit = 0
        self._calls_before_limit = 0

    @property
    def seconds_left(self) -> float:
        return float("inf") if self._plan.max_time is None else self._plan.began + self._plan.max_time - time.time()

    def out_of_time(self) -> CutShort | None:
        """The reason to give for what is left undone, once the time is up."""
        return CutShort("the run's time was up", remedy="raise --max-time") if self.seconds_left <= 0 else None

    def before_call(self, tool: Tool, sent: Mapping[str, object] | None = None) -> int | None:
        """Wait for the call's turn, and give its charge if it is billable."""
        if self._shared and self._hold_file.exists():
            _sleep_until(self._hold_file.stat().st_mtime + RATE_LIMIT_WAIT_SECONDS)
        if self._interval:
            turn = max(self._next_call, time.time())
            self._next_call = turn + self._interval
            _sleep_until(turn)
        self._calls_since_limit += 1
        return self._spending.charge(tool, sent or {})

    def sit_out_rate_limit(self) -> None:
        """Wait as the contract asks, and make the other workers wait too."""
        if self._shared:
            self._hold_file.parent.mkdir(parents=True, exist_ok=True)
            self._hold_file.write_bytes(b".")  # only its modification time is read
        self._calls_before_limit, self._calls_since_limit = self._calls_since_limit, 0
        self._sleep(RATE_LIMIT_WAIT_SECONDS)

    def slow_down(self) -> None:
        """For a check that needs more calls than the limit allows in one go: spread them over the minute."""
        if self._calls_before_limit and not self._plan.embedded:
            self._interval = RATE_LIMIT_WAIT_SECONDS / max(1.0, _SAFETY_MARGIN * self._calls_before_limit)

    def remove_files(self) -> None:
        self._hold_file.unlink(missing_ok=True)
        self._spending.remove_file()


def _sleep_until(moment: float) -> None:
    if (left := moment - time.time()) > 0:
        time.sleep(left)
