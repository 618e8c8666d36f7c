"""Shared projects that come with what their preparation made."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session

T = TypeVar("T")


def prepared(session: Session, prepare: Callable[[Project], T]) -> T:
    """What `prepare` returned for its shared project."""
    project = session.kept(Scratch).shared(_keeping(prepare))
    made: T = session.kept(_made)[prepare, project.id]
    return made


def _made(session: Session) -> dict[tuple[object, str], Any]:
    return {}


@cache
def _keeping(prepare: Callable[[Project], object]) -> Callable[[Project], None]:
    def keep(project: Project) -> None:
        project.session.kept(_made)[prepare, project.id] = prepare(project)

    return keep
