"""Removing scratch projects: one at a time, and all that a run's ledger says are left."""

import uuid
from contextlib import suppress
from functools import partial

from alticheck.calls.connection import Connection
from alticheck.outcomes import Blocked, StartOver, Untested
from alticheck.session import Session
from alticheck.workspace.files import Project
from alticheck.workspace.projects import id_of, is_listed, listed_projects

MADE_USER = "user-"
"""Begins the connection name of a user that the control API made; the user's id follows."""

_SETUP_ERRORS = (Blocked, Untested, StartOver, AssertionError)
_PATIENCE_SECONDS = 20


def adopt(connection: Connection, project_id: str) -> Project:
    """Record a project as this run's own."""
    session = connection.session
    if not session.ledger.about(project_id, "created"):
        session.ledger.note("created", connection.name, project_id)
    session.guard.projects.add(project_id.lower())
    return Project(connection, project_id)


def marked_ids(connection: Connection, text: str) -> list[str]:
    """The listed projects that mention `text`, which must hold the run's marker."""
    assert connection.session.plan.marker in text
    return list(dict.fromkeys(id_of(each, connection) for each in listed_projects(connection) if each.mentions(text)))


def remove(project: Project) -> bool:
    """Cancel the project's jobs, stop its runtime and delete it. True once the deletion was accepted."""
    ledger = project.session.ledger
    if ledger.about(project.id, "removed"):
        return True
    for job in dict.fromkeys(each.job for each in ledger.about(project.id, "job")):
        if job not in project.idle_jobs:
            with suppress(*_SETUP_ERRORS):
                project.call("workspace.jobs.cancel", {"jobId": job})
    if ledger.about(project.id, "runtime"):
        with suppress(*_SETUP_ERRORS):
            project.call("workspace.runtime.stop", {"operationId": str(uuid.uuid4()), "mode": "force"})
    with suppress(*_SETUP_ERRORS):
        if project.call("projects.delete").refused and not is_listed(project.home, project.id):
            ledger.note("removed", project.home.name, project.id)
    return bool(ledger.about(project.id, "removed"))


def sweep(session: Session) -> tuple[int, int]:
    """Remove whatever any process of the run has left. Gives how many projects went, and how many stay."""
    ledger = session.ledger
    ledger.reload()
    connections = {name: _connection_of(session, name) for name in ledger.creators()}
    for connection in filter(None, connections.values()):
        with suppress(*_SETUP_ERRORS):  # a creation whose reply was lost shows only in the list
            for project_id in marked_ids(connection, session.plan.marker):
                adopt(connection, project_id)
    standing = ledger.standing()
    for entry in standing:
        if (creator := connections.get(entry.caller)) and not session.health.lost:
            removal = partial(remove, adopt(creator, entry.project))
            session.pace.poll(removal, "a deletion to be accepted", _PATIENCE_SECONDS)
    left = len(ledger.standing())
    if ledger.path and not left and not session.health.lost:
        ledger.path.unlink(missing_ok=True)
    return len(standing) - left, left


def _connection_of(session: Session, caller: str) -> Connection | None:
    if connection := session.connection_named(caller):
        return connection
    if not caller.startswith(MADE_USER):
        return session.owner
    with suppress(*_SETUP_ERRORS):
        user = caller.removeprefix(MADE_USER).partition("/")[0]
        made = session.control.request("connections", "POST", "/connections", {"userId": user})
        return session.connect(caller, made["token"])
    return None
