"""Shared projects that come with what their preparation made."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from alticheck.session import Session
from alticheck.workspace.files import Project
from alticheck.workspace.scratch import Scratch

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
