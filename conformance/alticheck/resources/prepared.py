"""Shared projects that come with what their preparation made."""

from collections.abc import Callable
from typing import TypeVar, cast

from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session

T = TypeVar("T")


def prepared(session: Session, prepare: Callable[[Project], T]) -> T:
    """What `prepare` returned for its shared project."""
    return cast("T", session.kept(Scratch).shared(prepare).prepared)
