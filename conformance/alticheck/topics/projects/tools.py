"""Declarations of the project and source tools."""

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.topics.projects import source
from alticheck.topics.valid_calls import ValidCall, declare


class _ValidCreation(ValidCall):
    def deliver(self, arguments: Arguments, by: Connection | None, mode: Mode) -> Reply:
        return self.session.kept(Scratch).try_create(arguments, by or self.session.owner, mode)


@declare("projects.create", clause="project.create-not-idempotent", repeat="acts again")
def create(session: Session) -> ValidCall:
    name = session.unique()

    def made() -> int:
        return len(session.kept(Scratch).find(name))

    return _ValidCreation(None, {"name": name, "slug": name, "description": name}, state=made, applied=made)


@declare("projects.update", clause="project.update", repeat="harmless")
def update(session: Session) -> ValidCall:
    project, name = session.kept(Scratch).shared(), session.unique()
    arguments = {"name": name, "slug": name, "description": name}
    return ValidCall(project, arguments, state=lambda: project.details().mentions(name))


def _to_be_deleted(project: Project) -> None:
    """Sets nothing up: it is the key of a shared project that only this tool uses."""


@declare("projects.delete", clause="project.delete-async", deletes_project=True)
def delete(session: Session) -> ValidCall:
    scratch = session.kept(Scratch)
    project = scratch.shared(_to_be_deleted)
    if "projects.delete" in project.changes:
        scratch.retire(project)
        project = scratch.shared(_to_be_deleted)
    states = project.states()
    return ValidCall(project, state=lambda: project.states() == states)


@declare("project.source.get")
def get_source(session: Session) -> ValidCall:
    return ValidCall(any_project(session))


@declare("project.source.put", clause="source.round-trip")
def put_source(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    return ValidCall(project, source.new_source(project), state=lambda: source.saved(project))


@declare("project.source.delete", clause="source.round-trip")
def delete_source(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    project.do("project.source.put", source.new_source(project))
    return ValidCall(project, state=lambda: source.saved(project))
