"""What was seen of a project a moment ago, and need not be looked at again."""

import time

from alticheck.resources.files import Project
from alticheck.resources.session import Session

# A runtime may stop for being idle at any time, so this is no longer than one check takes anyway.
_MOMENT_SECONDS = 2.0


class Seen:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._at = _now(project.session)
        self._changes = len(project.changes)

    def still_holds(self, unless: tuple[str, ...]) -> bool:
        """`unless` names the changes that could have undone it."""
        session = self._project.session
        if session.plan.workers > 1 and session.control.has("clock"):
            return False  # other workers move the clock unseen
        is_undone = any(each in unless for each in self._project.changes[self._changes :])
        return not is_undone and _now(session) - self._at < _MOMENT_SECONDS


def _now(session: Session) -> float:
    """A clock that runs at least as fast as the server's."""
    return time.monotonic() + session.pace.slept + session.control.advanced
