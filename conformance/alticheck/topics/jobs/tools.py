"""Declarations of the job tools."""

import uuid

from alticheck.outcomes import Blocked
from alticheck.resources.files import Project
from alticheck.resources.session import Session
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs.driver import ARTIFACT, CANCEL, GET, RESULT, Job, finished_job, job_project
from alticheck.topics.jobs.estimates import ESTIMATE, SUBMIT, submit_arguments, try_estimate
from alticheck.topics.valid_calls import ValidCall, declare
from alticheck_contract import tool_named


@declare(ESTIMATE)
def estimate(session: Session) -> ValidCall:
    project = job_project(session)
    try_estimate(project).require()
    return ValidCall(project, content=project.manifest)


def _last_jobs(session: Session) -> dict[str, Job]:
    return {}


def _make_room(project: Project) -> None:
    """A server may limit how many jobs are under way, so the one of the last valid call is not left so."""
    job = project.session.kept(_last_jobs).pop(project.id, None)
    if job and project.session.offers(CANCEL) and job.call(CANCEL).succeeded:
        project.session.pace.poll(job.has_ended, "a cancelled job to end", set_up=True)


@declare(SUBMIT, clause="job.idempotent")
def submit(session: Session) -> ValidCall:
    project = job_project(session)
    _make_room(project)
    arguments = submit_arguments(project)
    job = session.kept(_last_jobs)[project.id] = Job(project, arguments["jobId"])
    call = ValidCall(project, arguments, state=job.exists, verify_readers=lambda: _require_no_phantom(project))
    if session.control.has("usage"):
        before = session.control.jobs_started(project.id)
        call.applied = lambda: session.control.jobs_started(project.id) - before
    return call


def _require_no_phantom(project: Project) -> None:
    if Job(project, str(uuid.uuid4())).exists():
        raise Blocked("a job shows under an id that was never submitted", needs=tool_named(GET))


@declare(GET)
@declare(RESULT)
def of_finished_job(session: Session) -> ValidCall:
    job = finished_job(session)
    return ValidCall(job.project, {"jobId": job.id})


@declare(ARTIFACT)
def read_artifact(session: Session) -> ValidCall:
    job = finished_job(session)
    uri = jobs.readable_uris(job)[0]
    content = job.try_chunk(uri).get(jobs.BYTES)
    return ValidCall(job.project, {"jobId": job.id, "uri": uri, "offset": 0}, content=(content or "")[:40] or None)


def _cancels_what_has_ended(session: Session) -> bool:
    reply = finished_job(session).call(CANCEL)
    return not reply.refused and reply.require().ok


@declare(CANCEL, clause="job.cancel-request")
def cancel(session: Session) -> ValidCall:
    can_hold = session.control.has("hold-jobs")
    if not can_hold and session.kept(_cancels_what_has_ended):
        job = finished_job(session)
        return ValidCall(job.project, {"jobId": job.id}, state=job.state, invisible=True)
    project = job_project(session, cancelling=True)
    _make_room(project)
    if can_hold:
        jobs.hold_jobs(project, True)
    job = session.kept(_last_jobs)[project.id] = jobs.submitted(project)
    if not can_hold and job.has_ended():
        raise jobs.too_quick()
    return ValidCall(project, {"jobId": job.id}, state=job.is_cancelling)
