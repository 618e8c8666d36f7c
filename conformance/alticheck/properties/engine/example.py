"""One example in progress: a machine on its own project, and the steps that it has taken."""

from collections.abc import Collection
from contextlib import suppress

from alticheck.calls.record import Event
from alticheck.outcomes import Crashed, Violation
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.modelling.machine import Machine, Skip
from alticheck.topics.modelling.rules import Step


class Example:
    def __init__(self, session: Session, kind: type[Machine], never_abandoned: Collection[str]) -> None:
        self._session = session
        self._kind = kind
        self._never_abandoned = never_abandoned
        self._machine: Machine | None = None
        self._first_event = len(session.record.events)
        self.steps: list[Step] = []

    @property
    def has_begun(self) -> bool:
        return self._machine is not None

    @property
    def events(self) -> list[Event]:
        """The steps' tool calls and control requests, without the set-up before them."""
        return self._session.record.events[self._first_event :]

    def take(self, step: Step) -> set[tuple[str, str]]:
        """Returns the tools and clauses that held. After an exception, the example can go no further."""
        self.steps.append(step)
        try:
            machine = self._machine = self._machine or self._begin()
            machine.judged = set()
            with suppress(Skip):
                getattr(machine, step.rule.name)(**step.arguments)
        except Crashed as crash:
            if crash.needs is None or crash.needs.short not in self._kind.judges:
                raise
            clause = self._kind.judges[crash.needs.short][0]
            raise Violation(crash.needs, clause, expected="a result or a refusal", got=str(crash)) from crash
        return machine.judged

    def forget_events(self) -> None:
        self._session.record.condense()
        self._first_event = len(self._session.record.events)

    def end(self) -> None:
        """Remove its project."""
        self._session.kept(Scratch).end_check(clean=True)

    def _begin(self) -> Machine:
        machine = self._kind(self._session)
        machine.never_abandoned = self._never_abandoned
        self._first_event = len(self._session.record.events)
        return machine
