"""Declarations of the hosted reads."""

from alticheck.outcomes import NoFixture
from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.session import Session
from alticheck.topics.valid_calls import ValidCall, declare

_PATH = "0-canary/alticheck_canary.txt"
_CONTENT = "canary: text that only this project holds"


@declare("cloud.identity")
@declare("workspaces.list")
def without_arguments(session: Session) -> ValidCall:
    return ValidCall(None)


@declare("workspaces.get")
def get_project(session: Session) -> ValidCall:
    return ValidCall(any_project(session))


@declare("workspace.files.list")
def list_files(session: Session) -> ValidCall:
    project = any_project(session)
    return ValidCall(project, content=_PATH if _has_canary(project) else None)


@declare("workspace.file.read")
def read_file(session: Session) -> ValidCall:
    project = any_project(session)
    if _has_canary(project):
        return ValidCall(project, {"path": _PATH, "offset": 0, "encoding": "utf-8"}, content=_CONTENT)
    paths = project.paths_on(next(project.file_pages()))
    if not paths:
        raise NoFixture("no existing project has a file", remedy="name one as `fixtures.project` in alticheck.toml")
    return ValidCall(project, {"path": paths[0], "offset": 0, "encoding": "base64"})


def _has_canary(project: Project) -> bool:
    if not project.session.guard.owns(project.id) or not project.session.offers("workspace.file.write"):
        return False
    if not project.exists(_PATH):
        project.write(_PATH, _CONTENT)
    return True
