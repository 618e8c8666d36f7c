"""Valid calls of the project and source tools."""

from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.projects import source
from alticheck.topics.valid_calls import ValidCall, recipe


@recipe("projects.create")
def create(session: Session) -> ValidCall:
    name = session.unique()

    def made() -> int:
        return len(session.kept(Scratch).find(name))

    return ValidCall(None, {"name": name, "slug": name, "description": name}, state=made, applied=made)


@recipe("projects.update")
def update(session: Session) -> ValidCall:
    project, name = session.kept(Scratch).shared(), session.unique()
    arguments = {"name": name, "slug": name, "description": name}
    return ValidCall(project, arguments, state=lambda: project.details().mentions(name))


def _to_be_deleted(project: Project) -> None:
    """Names a shared project of its own."""


@recipe("projects.delete")
def delete(session: Session) -> ValidCall:
    scratch = session.kept(Scratch)
    project = scratch.shared(_to_be_deleted)
    if "projects.delete" in project.changes:
        scratch.retire(project)
        project = scratch.shared(_to_be_deleted)
    states = project.states()
    return ValidCall(project, state=lambda: project.states() == states)


@recipe("project.source.get")
def get_source(session: Session) -> ValidCall:
    return ValidCall(any_project(session))


@recipe("project.source.put")
def put_source(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    return ValidCall(project, source.new_source(project), state=lambda: source.saved(project))


@recipe("project.source.delete")
def delete_source(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    project.do("project.source.put", source.new_source(project))
    return ValidCall(project, state=lambda: source.saved(project))
