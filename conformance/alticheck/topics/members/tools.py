"""Declarations of the member and organization tools."""

from functools import partial

from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.people import People
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.members import driver as members
from alticheck.topics.valid_calls import ValidCall, declare
from alticheck_contract import tool_named


@declare("project.members.list")
def list_members(session: Session) -> ValidCall:
    return ValidCall(any_project(session), {"limit": 10})


@declare(members.IAM)
def get_iam(session: Session) -> ValidCall:
    if (reader := members.iam_reader(session)) is not session.owner:
        members.try_iam(reader).require()
        raise NoFixture("IAM is refused to this account", remedy="use the token of an organization owner or admin")
    return ValidCall(None, {"limit": 10})


@declare(members.DEVICES)
def list_devices(session: Session) -> ValidCall:
    return ValidCall(None, {"limit": 10})


def _own_members(project: Project) -> None:
    """Sets nothing up: it is the key of a shared project whose members no other check relies on."""


def _change(action: str, before: str | None, arguments: dict[str, str], session: Session) -> ValidCall:
    project = session.kept(Scratch).shared(_own_members)
    try:
        person = session.kept(People).colleague("editor")  # not the viewer, who is made to send this call
    except Untested:
        return _change_of_nothing(project, action)
    members.set_role(project, person.user_id, before)
    return ValidCall(project, {"userId": person.user_id, **arguments}, state=partial(members.roles, project))


declare("project.members.add", clause="member.changes")(partial(_change, "add", None, {"role": "viewer"}))
declare("project.members.update", clause="member.changes")(partial(_change, "update", "editor", {"role": "viewer"}))
declare("project.members.remove", clause="member.changes")(partial(_change, "remove", "viewer", {}))


def _change_of_nothing(project: Project, action: str) -> ValidCall:
    """With one user, only a call that leaves things as they are can succeed, and a server may refuse those."""
    session = project.session
    user = session.guard.unused_id() if action == "remove" else members.sole_owner(project)
    proven = session.has_succeeded(tool_named(f"project.members.{action}"))
    if not proven and members.change(project, action, user, "owner").refused:
        raise NoFixture("it needs a second user", remedy="add [identities.editor] to alticheck.toml")
    arguments = {"userId": user} if action == "remove" else {"userId": user, "role": "owner"}
    return ValidCall(project, arguments, state=partial(members.roles, project), invisible=True)
