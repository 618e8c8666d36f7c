"""How long a machine runs, and what it may spend."""

import time
from collections.abc import Sequence

from alticheck.calls.record import Event
from alticheck.resources.session import Session
from alticheck.topics.modelling.machine import Machine

DEEP_SECONDS = 600.0

_TIME_RESERVE = 0.15
"""This share of a deep run is left for the checks that come later, and for cleaning up."""
_BILLABLE_RESERVE = 30
_SHRINK_CALLS_PER_FAILURE = 600
_SHRINK_CALLS = 1200
_SHRINK_BILLABLE = 12


class Budget:
    def __init__(self, session: Session, waiting: Sequence[type[Machine]]) -> None:
        """`waiting` are this machine and those that have yet to run, which share a deep run's time and money."""
        plan, spending = session.plan, session.spending
        self._session = session
        left = plan.began + (1 - _TIME_RESERVE) * (plan.max_time or DEEP_SECONDS) - time.time()
        share = min(1.0, plan.workers / len(waiting))
        self._deadline = time.monotonic() + (share * left if plan.depth == "deep" else 0)
        self._billed_at_most = spending.own_calls + (spending.calls_left - _BILLABLE_RESERVE) / len(waiting)
        self._shrink_calls = self._shrink_billable = 0
        self._failure_calls = 0

    @property
    def has_extra_time(self) -> bool:
        """Whether a deep run may go on past the steps of the standard depth."""
        return time.monotonic() < self._deadline

    def affords(self, kind: type[Machine]) -> bool:
        """Whether a further example fits. Its project may have to be provisioned."""
        spending, cost = self._session.spending, kind.billable + 1
        return spending.own_calls + cost <= self._billed_at_most and spending.calls_left - cost >= _BILLABLE_RESERVE

    def may_replay(self, kind: type[Machine], events: Sequence[Event]) -> bool:
        """On an outside server, a failure is not replayed if that would pay for its jobs or starts again."""
        has_paid = any(each.reply and each.reply.tool.billable and not each.reply.refused for each in events)
        return self._session.plan.embedded or not (kind.billable or has_paid)

    def begin_shrinking(self) -> None:
        self._failure_calls = 0

    def note_replay(self, calls: int, billable: int) -> None:
        self._failure_calls += calls
        self._shrink_calls += calls
        self._shrink_billable += 0 if self._session.plan.embedded else billable

    def can_shrink(self) -> bool:
        return (
            self._failure_calls < _SHRINK_CALLS_PER_FAILURE
            and self._shrink_calls < _SHRINK_CALLS
            and self._shrink_billable < _SHRINK_BILLABLE
            and self._session.quota.seconds_left > 0
        )
