"""Shared projects whose runtime is in a known phase. Starting one costs money, so there are few."""

from contextlib import suppress

from alticheck.outcomes import Blocked, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.readiness import Readiness
from alticheck.resources.runtime import PROVISION, RESUME, at_rest, ensure_running, ensure_stopped
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session


def running_project(session: Session) -> Project:
    session.guard.need("execute")
    project = session.kept(Scratch).shared(name="running")
    ensure_running(project)
    return project


def stopped_project(session: Session, via: str | None = None) -> Project:
    session.guard.need("execute")
    project = session.kept(Scratch).shared(name="stopped")
    ensure_stopped(project, via)
    return project


def cycling_project(session: Session) -> Project:
    """For checks that stop and resume it. It may be in either phase."""
    session.guard.need("execute")
    return session.kept(Scratch).shared(name="cycling")


def unprovisioned_project(session: Session, via: str | None = None) -> Project:
    """A project that was never sent a provision. On some servers its runtime runs even so."""
    scratch, readiness = session.kept(Scratch), session.kept(Readiness)
    scratch.shared()  # shows whether a workspace has to be provisioned to be usable
    project = scratch.shared(name="unprovisioned", bare=readiness.needs_provisioning)
    if PROVISION in project.changes:
        scratch.retire(project)
        project = scratch.shared(name="unprovisioned", bare=readiness.needs_provisioning)
    at_rest(project, via)
    return project


def time_a_resume(session: Session) -> None:
    """Measure how long a start takes to show, unless that is known, so that `pace.watch` waits long enough."""
    if RESUME not in session.pace.timed and session.offers(RESUME):
        session.kept(_stop_and_resume)


def _stop_and_resume(session: Session) -> None:
    with suppress(Blocked, Untested, Violation):  # a broken lifecycle tool is for its own checks to report
        project = cycling_project(session)
        ensure_stopped(project)
        ensure_running(project)
