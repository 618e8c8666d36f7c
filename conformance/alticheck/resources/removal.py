"""Removing one scratch project, with all that the run has started or changed through it."""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from alticheck.calls.ledger import Entry
from alticheck.calls.record import Record
from alticheck.dialect import kinds
from alticheck.dialect.fields import is_named, walk
from alticheck.outcomes import Blocked, StartOver, Untested
from alticheck.resources.files import Project
from alticheck.resources.projects import id_of, is_gone, listed_projects
from alticheck.resources.runtime import STOP, look
from alticheck.resources.session import Connection, Session

MADE_USER = "user-"
"""The connection of a user that the control API made is named this, followed by the user's id."""

SETUP_ERRORS = (Blocked, Untested, StartOver, AssertionError)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_RESTORE_ATTEMPTS = 4
_NO_IDS = ("*name", "*email", "*role*", "*at", "*time*", "*request*", "*trace*", "*session*", "*client*", "*token*")
_SIGN_IN_NAMES = ("*connection*", "*grant*", "*auth*", "*session*", "*client*", "*token*", "*request*", "*device*")


@contextmanager
def aside(session: Session) -> Iterator[None]:
    """Keep the block's calls out of the current check's record, and ignore their failure."""
    record, session.record = session.record, Record(session.record.check_id, session.record.alone)
    try:
        with suppress(*SETUP_ERRORS):
            yield
    finally:
        session.record = record


def until(session: Session, is_done: Callable[[], bool]) -> bool:
    """Try for `transition_seconds`. The pauses grow, as one try may take a call for each of many projects."""
    waited = 0.0
    while not is_done():
        left = session.plan.settings.transition_seconds - waited
        if left <= 0 or session.health.lost:
            return False
        pause = min(max(_FIRST_PAUSE, waited), _LONGEST_PAUSE, left)
        with suppress(Blocked):  # it may move the clock through a control API that is down
            session.pace.sleep(pause)
        waited += pause
    return True


def account_of(connection: Connection) -> str:
    """A digest of the caller's ids, or "" if they cannot be had."""
    with aside(connection.session):
        ids = sorted(
            str(value)
            for path, value in walk(connection.call("cloud.identity").data)
            if kinds.scalar(value)
            and (kinds.uuid(value) or is_named(path, ("*id", "sub")))
            and not is_named(path, _NO_IDS)
            and not any(is_named((key,), _SIGN_IN_NAMES) for key in path)
        )
        return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:16] if ids else ""
    return ""


def adopt(connection: Connection, project_id: str, shown: object = None) -> Project:
    """Record a project as this run's own. `shown` holds its name."""
    session = connection.session
    session.guard.projects.add(project_id.lower())
    if not session.ledger.about(project_id, "created"):
        session.ledger.note("created", connection.name, project_id, name=" ".join(session.ledger.names_in(shown)))
    return Project(connection, project_id)


def marked_ids(connection: Connection, text: str) -> dict[str, object]:
    """By id, the list's entries that mention `text`, which must hold the run's marker."""
    assert connection.session.plan.marker in text
    return {id_of(each, connection): each.data for each in listed_projects(connection) if each.mentions(text)}


def remove(project: Project) -> bool:
    """One attempt, which never waits, to end the project's work and delete it. True once a deletion was accepted."""
    ledger = project.session.ledger
    if ledger.about(project.id, "deleting") or ledger.about(project.id, "removed"):
        return True
    settings = [each for each in ledger.unrestored() if each.project == project.id.lower()]
    is_restored = all(restore(project, each) for each in settings)
    wind_down(project)
    # The settings can only be reached through a project, so it stays while another attempt may succeed.
    return (is_restored or ledger.refused_restores[project.id] >= _RESTORE_ATTEMPTS) and delete(project)


def restore(project: Project, setting: Entry) -> bool:
    session = project.session
    with suppress(*SETUP_ERRORS):
        changer = project.seen_by(session.connection_named(setting.caller) or project.connection)
        reply = changer.call("workspace.settings.update", {"scope": "ide", "patch": json.loads(setting.patch)})
        if reply.succeeded:
            session.ledger.note("restored", setting.caller, setting.project, patch=setting.patch)
            return True
        session.ledger.refused_restores[project.id] += 1
    return False


def wind_down(project: Project) -> None:
    """Cancel the jobs and stop the runtime, with its terminals, if the run may have started them."""
    for job in uncancelled_jobs(project):
        with suppress(*SETUP_ERRORS):
            reply = project.call("workspace.jobs.cancel", {"jobId": job})
            if reply.succeeded or reply.refused:
                project.idle_jobs.add(job)
    if project.last_lifecycle_call == STOP:
        with suppress(*SETUP_ERRORS):  # a second stop could restart a slow one, so see that the first did nothing
            if look(project).clear_phase == "running":
                stop(project)
    elif project.session.ledger.about(project.id, "runtime"):
        stop(project)


def uncancelled_jobs(project: Project) -> list[str]:
    sent = dict.fromkeys(each.job for each in project.session.ledger.about(project.id, "job"))
    return [job for job in sent if job not in project.idle_jobs]


def stop(project: Project) -> None:
    with suppress(*SETUP_ERRORS):
        project.call(STOP, {"operationId": str(uuid.uuid4()), "mode": "force"})


def delete(project: Project) -> bool:
    with suppress(*SETUP_ERRORS):
        reply = project.call("projects.delete")
        if reply.succeeded:
            return True
        if reply.refused and is_gone(project):
            project.session.ledger.note("deleting", project.home.name, project.id)
            return True
        if project.last_lifecycle_call != STOP:  # it may have started by itself
            stop(project)
    return False
