"""A job's state, result and artifacts, and cancelling it."""

import uuid

from alticheck.checking import Blocked, People, Reply, Session, Untested, checks
from alticheck.text import sha256
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs import estimates
from alticheck.topics.jobs.driver import (
    ARTIFACT,
    CANCEL,
    CANCEL_STATE,
    CANCELLATION_REQUESTED,
    GET,
    NEXT_OFFSET,
    RESULT,
    SHA256,
    Job,
    bytes_of,
    finished_job,
    job_project,
)
from alticheck_contract import Tool
from alticheck_contract.limits import ARTIFACT_BYTES, ARTIFACT_CHUNK_BYTES


@checks("job.result", tool=GET, depth="smoke")
def test_submitted_job_has_a_state(session: Session) -> None:
    job = jobs.shared_job(session)

    reply = job.call(GET)

    assert reply.ok
    assert not jobs.is_cancelled(reply[jobs.STATE]), "a job that nobody cancelled"


@checks("job.result", tool=RESULT, depth="smoke")
def test_finished_job_has_a_result(session: Session) -> None:
    assert finished_job(session).call(RESULT).ok


@checks("job.result", tool=[GET, RESULT])
def test_job_that_is_not_the_projects_is_refused(session: Session, tool: Tool) -> None:
    job = finished_job(session)
    job.call(tool.short).require()

    for stranger in (Job(job.project, str(uuid.uuid4())), Job(job_project(session, cancelling=True), job.id)):
        reply = stranger.call(tool.short)
        assert reply.refused or jobs.says_unknown(reply), "a refusal"


@checks("job.result", tool=RESULT)
def test_result_is_the_jobs_own_and_comes_only_once_it_has_ended(session: Session) -> None:
    earlier = finished_job(session)
    project = earlier.project
    project.write(jobs.SOURCE, f"{jobs.design()}// {session.unique()}\n")
    with jobs.jobs_held(project):
        job = jobs.submitted(project)
        early, state = job.call(RESULT), job.state()

    result = job.try_result()

    assert early.refused or early.ok
    assert not (jobs.is_before_its_result(state) and jobs.uris_in(early)), "no result while the job is under way"
    assert result.ok
    assert not job.is_another_jobs(result), "this job's result, not an earlier one's"
    again = earlier.call(RESULT)
    assert again.ok and not earlier.is_confused_with(job.id, again), "the earlier job's result to stay"


def _read_whole(job: Job, uri: str) -> bytes:
    content, hashes = b"", set()
    for chunk in job.chunks(uri):
        piece = bytes_of(chunk)
        content += piece
        hashes.add(chunk[SHA256].lower().removeprefix("sha256:"))
        assert len(piece) <= ARTIFACT_CHUNK_BYTES
        assert chunk[NEXT_OFFSET] in (None, len(content))
        assert len(content) <= ARTIFACT_BYTES
    assert hashes == {sha256(content)}, "the whole artifact's `sha256` on each chunk"
    return content


@checks("job.artifact-chunks", tool=ARTIFACT, depth="smoke")
def test_artifact_has_its_hash(session: Session) -> None:
    job = finished_job(session)
    uri = jobs.readable_uris(job)[0]

    assert job.try_chunk(uri).ok
    _read_whole(job, uri)


@checks("job.artifact-chunks", tool=ARTIFACT)
def test_long_artifact_comes_in_chunks(session: Session) -> None:
    job = finished_job(session)

    sizes = [len(_read_whole(job, uri)) for uri in jobs.readable_uris(job)]

    if max(sizes) <= ARTIFACT_CHUNK_BYTES:
        raise Untested("no artifact is longer than one chunk", remedy="let an analysis publish one over 16 KiB")


@checks("job.artifact-chunks", tool=ARTIFACT)
def test_offset_counts_bytes(session: Session) -> None:
    job = finished_job(session)
    uri = jobs.readable_uris(job)[0]
    first = job.try_chunk(uri, 0)
    content = bytes_of(first)

    if len(content) < 2:
        raise Untested("the artifact is too short for an offset", remedy="let an analysis publish a longer one")
    for offset in sorted({1, len(content) // 2, len(content) - 1}):
        chunk = job.try_chunk(uri, offset)
        assert chunk.ok
        piece, known = bytes_of(chunk), content[offset:]
        assert piece and piece[: len(known)] == known[: len(piece)], "the bytes from that offset on"
        assert chunk[NEXT_OFFSET] in (None, offset + len(piece))
        assert chunk[SHA256] == first[SHA256], "the whole artifact's `sha256`"


@checks("job.artifact-chunks", tool=ARTIFACT)
def test_artifact_that_is_not_the_jobs_is_refused(session: Session) -> None:
    job = finished_job(session)
    uri = jobs.readable_uris(job)[0]
    job.try_chunk(uri).require()

    assert job.try_chunk(f"{uri}-{session.unique()}").refused
    assert Job(job.project, str(uuid.uuid4())).try_chunk(uri).refused


def _cancel_under_way(job: Job) -> Reply:
    reply = job.call(CANCEL)
    came_late = reply.refused or jobs.is_end(reply[CANCEL_STATE]) or not reply[CANCELLATION_REQUESTED]
    if came_late and job.has_ended() and not jobs.is_cancelled(job.state()):
        if reply.succeeded:
            assert not jobs.is_cancelled(reply[CANCEL_STATE]), "the job's actual state"
            assert job.call(CANCEL).ok, "a repeat to be taken as the first cancel was"
        raise jobs.too_quick()
    assert reply.ok
    assert reply[CANCELLATION_REQUESTED], "`cancellationRequested`"
    return reply


@checks("job.cancel-request", tool=CANCEL, depth="smoke")
def test_cancellation_is_requested(session: Session) -> None:
    project = job_project(session)
    with jobs.jobs_held(project):
        _cancel_under_way(jobs.submitted(project))


@checks("job.cancel-request", tool=CANCEL)
def test_cancellation_is_durable_and_may_be_repeated(session: Session) -> None:
    project = finished_job(session).project  # so `jobs.get` is known to follow a job
    with jobs.jobs_held(project) as held:
        job = jobs.submitted(project)
        first = _cancel_under_way(job)
        if jobs.is_cancelled(first[CANCEL_STATE]):
            assert jobs.is_cancelled(job.state()), "`state: cancelled` only for a job that is"
        was_denied, again = job.denies_cancellation(), job.call(CANCEL)
        assert again.ok or (again.refused and job.has_ended() and not jobs.is_cancelled(job.state())), (
            "a repeat's result"
        )
        if was_denied:  # if the job is cancelled after all, it is `jobs.get` that lags
            session.pace.poll(job.has_ended, "a cancelled job to end")
            assert jobs.is_cancelled(job.state()), "a request that is recorded"
        if not jobs.is_cancelled(job.await_end()):
            raise Blocked("a job that was held has completed") if held else jobs.too_quick()
        last = job.call(CANCEL)

    for reply in (again, last):
        assert reply.ok
        assert reply[CANCELLATION_REQUESTED], "`cancellationRequested` to last"
    assert last[CANCEL_STATE] == "cancelled"
    assert jobs.is_cancelled(job.state()), "the job to stay cancelled"


@checks("job.cancel-request", tool=CANCEL)
def test_uncertain_cancel_may_be_repeated(session: Session) -> None:
    session.need_http("a reply that is thrown away")
    project = job_project(session)
    with jobs.jobs_held(project):
        job = jobs.submitted(project)
        project.call(CANCEL, {"jobId": job.id}, mode="abandon")

        _cancel_under_way(job)


@checks("job.cancel-request", tool=CANCEL, verifies=False)
def test_unknown_job_is_not_cancelled(session: Session) -> None:
    job = finished_job(session)

    reply = Job(job.project, str(uuid.uuid4())).call(CANCEL)

    assert reply.refused or jobs.says_unknown(reply), "a refusal"


@checks("job.completed-stays", tool=CANCEL)
def test_completed_job_keeps_its_result(session: Session) -> None:
    job = jobs.submitted(job_project(session))
    uris, state = jobs.uris_in(job.try_result().require()), job.state()
    chunks = {uri: job.try_chunk(uri) for uri in uris[:2] if session.offers(ARTIFACT)}
    hashes = {uri: chunk[SHA256] for uri, chunk in chunks.items() if chunk.succeeded}

    reply = job.call(CANCEL)

    assert reply.refused or not jobs.is_cancelled(reply[CANCEL_STATE]), "the job's actual state"
    assert not session.pace.watch(lambda: job.state() != state), f"the job to stay {state}"
    result = job.call(RESULT)
    assert result.ok and len(jobs.uris_in(result)) == len(uris), "the same result"
    for uri, before in hashes.items():
        chunk = job.try_chunk(uri)
        assert chunk.ok and chunk[SHA256] == before, "the same artifacts"


@checks("job.cancel-authority", tool=CANCEL, verifies=False)
def test_editor_cannot_cancel(session: Session, people: People) -> None:
    people.colleague("editor")
    project = job_project(session)
    editor = people.member(project, "editor")

    with jobs.jobs_held(project) as held:
        arguments = estimates.submit_arguments(project)
        receipt = editor.call(estimates.SUBMIT, arguments)  # not even a job of their own, if they may have one
        job = jobs.job_of(project, project.do(estimates.SUBMIT, arguments) if receipt.refused else receipt.require())

        assert Job(editor, job.id).call(CANCEL).refused
        assert not (session.pace.watch(job.is_cancelling) if held else job.is_cancelling()), "no cancellation"
        _cancel_under_way(job)
