"""Declarations of the file and settings tools."""

from alticheck.json_types import Arguments
from alticheck.resources.existing import any_project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.files import ide_settings, settings
from alticheck.topics.valid_calls import ArgumentNotes, ValidCall, declare
from alticheck_contract.limits import ANALYSIS_FILE_BYTES

_CONTENT = ArgumentNotes(sizes={"maxLength": 4 * -(-ANALYSIS_FILE_BYTES // 3)})  # the largest file, in base64


@declare("workspace.file.write", clause="file.current-manifest", repeat="harmless", arguments={"content": _CONTENT})
def write(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    return ValidCall(project, project.write_arguments("call/written.txt", session.unique()), state=project.snapshot)


@declare("workspace.file.delete", clause="file.current-manifest", repeat="harmless")
def delete(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    path = project.write("call/deleted.txt", session.unique()).path
    return ValidCall(project, {"path": path, **project.versions_for(path)}, state=project.snapshot)


@declare("workspace.file.rename", clause="file.current-manifest", repeat="harmless")
def rename(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    path = project.write("call/renamed.txt", session.unique()).path
    arguments = {"from": path, "to": project.new_path(path), **project.versions_for(path)}
    return ValidCall(project, arguments, state=project.snapshot)


@declare("workspace.settings.get")
def get_settings(session: Session) -> ValidCall:
    project, content = any_project(session), None
    can_update = session.guard.owns(project.id) and session.offers("workspace.settings.update")
    if can_update and settings.takes_any_key(project, "project"):
        content = session.unique()
        settings.try_update(project, "project", {settings.OWN_KEY: content}).require()
    return ValidCall(project, {"scope": "project"}, content=content)


@declare("workspace.settings.update", clause="settings.scope", repeat="harmless", reaches_ide_settings=True)
def update_settings(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared()
    if ide_settings.is_real_user(project) and session.guard.allows("settings") and session.offers(settings.GET):
        ide_settings.learn_merging(project)  # later, that would look like the work of a refused call
    arguments = {"scope": "project", "patch": settings.new_patch(project, "project")}

    def defuse(flawed: Arguments) -> Arguments:
        may_reach_ide = flawed["scope"] != "project" and ide_settings.is_real_user(project)
        return flawed | {"patch": ide_settings.idle_patch(project)} if may_reach_ide else flawed

    return ValidCall(project, arguments, state=lambda: settings.values(settings.get(project, "project")), defuse=defuse)
