"""Keeps a run inside a service's quotas. Workers on one machine share the counts through small files."""

import time
from collections.abc import Callable
from pathlib import Path

from alticheck.outcomes import CutShort
from alticheck.plan import Plan
from alticheck_contract import Tool
from alticheck_contract.limits import RATE_LIMIT_WAIT_SECONDS

_SAFETY_MARGIN = 0.8


class Quota:
    def __init__(self, plan: Plan, sleep: Callable[[float], None]) -> None:
        self._plan = plan
        self._sleep = sleep
        self._shared = plan.workers > 1 and not plan.embedded
        self._hold_file, self._billed_file = plan.state_file("hold"), plan.state_file("billed")
        self._interval = plan.workers / plan.rate if plan.rate else 0.0
        self._next_call = 0.0
        self._calls_since_limit = 0
        self._calls_before_limit = 0
        self.billable_calls = 0

    @property
    def seconds_left(self) -> float:
        return float("inf") if self._plan.max_time is None else self._plan.began + self._plan.max_time - time.time()

    @property
    def billable_left(self) -> float:
        return float("inf") if self._plan.embedded else self._plan.max_billable - self._billed()

    def need_time(self) -> None:
        if self.seconds_left <= 0:
            raise CutShort("the run's time was up", remedy="raise --max-time")

    def before_call(self, tool: Tool) -> None:
        if tool.billable and self.billable_left <= 0:
            raise CutShort("the cap on billable calls was reached", remedy="raise --max-billable")
        if self._shared and self._hold_file.exists():
            _sleep_until(self._hold_file.stat().st_mtime + RATE_LIMIT_WAIT_SECONDS)
        if self._interval:
            turn = max(self._next_call, time.time())
            self._next_call = turn + self._interval
            _sleep_until(turn)
        self._calls_since_limit += 1

    def note_billed(self) -> None:
        self.billable_calls += 1
        if self._shared:
            _append_mark(self._billed_file)

    def sit_out_rate_limit(self) -> None:
        """Wait as the contract asks, and make the other workers wait too."""
        if self._shared:
            _append_mark(self._hold_file)
        self._calls_before_limit, self._calls_since_limit = self._calls_since_limit, 0
        self._sleep(RATE_LIMIT_WAIT_SECONDS)

    def slow_down(self) -> None:
        """For a check that needs more calls than the limit allows in one go: spread them over the minute."""
        if not self._plan.embedded:
            self._interval = RATE_LIMIT_WAIT_SECONDS / max(1.0, _SAFETY_MARGIN * self._calls_before_limit)

    def remove_files(self) -> None:
        for path in (self._hold_file, self._billed_file):
            path.unlink(missing_ok=True)

    def _billed(self) -> int:
        return self._billed_file.stat().st_size if self._shared and self._billed_file.exists() else self.billable_calls


def _append_mark(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(b".")


def _sleep_until(moment: float) -> None:
    if (left := moment - time.time()) > 0:
        time.sleep(left)
