"""Finding the tool that is at fault, so that a check does not fail its own tool for what another one did.

A check that is about to fail names the tools of its set-up that could have caused the same symptom. Each gets a trial:
a test of that tool alone, usually on a new project. Trials are costly, so each runs at most once per worker.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from alticheck.outcomes import Violation
from alticheck.resources.session import Session
from alticheck_contract import tool_named


@dataclass(frozen=True)
class Suspect:
    tool: str
    clause: str
    trial: Callable[[Session, str], bool | None]
    """Given the tool's name: whether it causes the symptom, or None if the symptom also shows without it."""

    def __call__(self, session: Session) -> bool | None:
        """Run the trial. Equal suspects are one key of `session.kept`, which so remembers the result."""
        return self.trial(session, self.tool)


def blame(session: Session, suspects: Iterable[Suspect], *, expected: str, got: str) -> None:
    """Raise a `Violation` for the first offered suspect that causes the symptom. Return if none does."""
    for suspect in suspects:
        if session.offers(suspect.tool) and session.kept(suspect):
            raise Violation(tool_named(suspect.tool), suspect.clause, expected=expected, got=got)
