"""Jobs: their state, result and artifacts, and the shared projects in which they run."""

import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import Path, is_named
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.runtime_states import places, plain
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.text import from_base64
from alticheck.topics.jobs import estimates
from alticheck.topics.jobs.estimates import SUBMIT, ObservedJobs, blame_a_failed_start
from alticheck_contract import tool_named

GET, RESULT = "workspace.jobs.get", "workspace.jobs.result"
ARTIFACT, CANCEL = "workspace.jobs.artifact.read", "workspace.jobs.cancel"

_OTHER_STATES = ("*artifact*", "*publi*", "*cleanup*", "*settle*", "*billing*", "*cancel*", "*runtime*")
STATE = Field(
    "state",
    kinds.matching(r"(?i)(?!ok$)[a-z][a-z_ -]*"),
    ("job.state", "jobstate", "state", "job.status", "jobstatus", "*job.phase", "phase", "status", "*state", "*status"),
    never=(*_OTHER_STATES, *(f"{each}.*" for each in _OTHER_STATES), "operation"),
)
CANCEL_STATE = stated("state", "job.cancel-request", kinds.text)
CANCELLATION_REQUESTED = stated("cancellationRequested", "job.cancel-request")
BYTES = Field(
    "base64",
    kinds.text,
    ("*base64*", "*b64*", "data", "content", "bytes", "chunk", "body", "payload"),
    never=("sha*", "*hash*", "uri", "*encoding*", "*type", "*id", "*name", "*at", "status", "*version"),
)
SHA256 = stated("sha256", "job.artifact-chunks", kinds.text)
NEXT_OFFSET = stated("nextOffset", "job.artifact-chunks", kinds.optional(kinds.integer))

SOURCE = "rtl/alticheck_design.sv"

_UNDER_WAY = re.compile(r".*ing|queued|submitted|accepted|created|scheduled|started|admitted|.*progress|.*requested")
_BEFORE_ITS_RESULT = re.compile(r"queued|pending|waiting|submitted|accepted|scheduled|running|executing|inprogress")
_COMPLETED = re.compile(r"completed?|succe(?:eded|ss|ssful)|done|finished")
_FAILED = re.compile(r"fail(?:ed|ure)|error(?:ed)?|timedout|rejected")
_CANCELLED = re.compile(r"cancell?ed")
_PUBLICATION = ("*publication*", "*publish*", "*publi*.stat*", "artifact*state", "artifact*status", "artifact*.stat*")
_PUBLISHED = re.compile(r"true|published|ready|available|skipped")
_UNPUBLISHED = re.compile(r"false|(?:un|not)(?:published|started|ready)")
_URI = kinds.matching(r"[A-Za-z][A-Za-z0-9+.-]*:(?://)?[^\s]+")
_MOST_ARTIFACTS = 6


@dataclass(frozen=True)
class Job:
    project: Project
    id: str

    def call(self, tool: str, arguments: Mapping[str, object] | None = None) -> Reply:
        return self.project.call(tool, {"jobId": self.id, **(arguments or {})})

    def exists(self) -> bool:
        reply = self.call(GET)
        return not reply.refused and not says_unknown(reply.require())

    def await_visible(self) -> bool:
        """Wait for `jobs.get` to know the job. The delay sets how long checks watch for a job that must not start."""
        pace, delay = self.project.session.pace, 0.0
        if not self.exists():
            started, slept = time.monotonic(), pace.slept
            if not pace.poll(self.exists, "a submitted job to show"):
                return False
            delay = max(pace.slept - slept, time.monotonic() - started)
        pace.note_start(SUBMIT, delay)
        return True

    def state(self) -> str:
        state = plain(self.call(GET)[STATE])
        if is_end(state):
            self.project.idle_jobs.add(self.id)
        return state

    def is_cancelling(self) -> bool:
        """Whether `jobs.get` shows a cancellation, be it requested or done."""
        reply = self.call(GET)
        return any(_cancellation_flags(reply)) or "cancel" in plain(reply[STATE])

    def denies_cancellation(self) -> bool:
        """Whether `jobs.get` says that the job is under way, and that no cancellation was requested."""
        reply = self.call(GET)
        flags, state = _cancellation_flags(reply), plain(reply[STATE])
        return bool(flags) and not any(flags) and is_under_way(state) and "cancel" not in state

    def has_ended(self) -> bool:
        """An unfamiliar state counts as an end if the result lists artifacts."""
        state = self.state()
        if _UNDER_WAY.fullmatch(state):
            return False
        return is_end(state) or bool(uris_in(self.call(RESULT)))

    def await_end(self) -> str:
        self.await_visible()
        try:
            self.project.session.pace.wait(self.has_ended, "a job to end", needs=tool_named(GET))
        except Blocked:
            if self._state_lags():
                raise Violation(tool_named(GET), "job.result", expected="an end", got="a job under way") from None
            blame_a_failed_start(self.project)
            raise
        if _COMPLETED.fullmatch(state := self.state()):
            estimates.note_completed_job(self.project)
        return state

    def _state_lags(self) -> bool:
        """Whether the job is still shown as unfinished well after its result lists artifacts."""
        session = self.project.session
        if not (session.offers(RESULT) and uris_in(self.call(RESULT))):
            return False
        return not session.pace.poll(lambda: not is_before_its_result(self.state()), "a state to follow", 10)

    def is_another_jobs(self, result: Reply) -> bool:
        """Whether the result names another job, or that job's manifest, in place of this one's."""
        manifests = self.project.session.kept(ObservedJobs).manifests
        others = {job: manifest for job, manifest in manifests.items() if manifest != manifests[self.id]}
        has_other_files = any(map(result.holds, others.values())) and not result.mentions(manifests[self.id])
        return has_other_files or any(self.is_confused_with(each, result) for each in others)

    def is_confused_with(self, other_id: str, result: Reply) -> bool:
        return any(other_id in uri for uri in uris_in(result)) or (
            result.holds(other_id) and not result.mentions(self.id)
        )

    def is_published(self) -> bool | None:
        """Whether publishing its artifacts has succeeded or failed. None if `jobs.get` does not say."""
        found = (value for path, value in places(self.call(GET).data) if is_named(path, _PUBLICATION))
        shown = [plain(each) for each in found if kinds.scalar(each)]
        if any(_UNPUBLISHED.fullmatch(each) or is_under_way(each) for each in shown):
            return False
        return any(_PUBLISHED.fullmatch(each) or is_end(each) for each in shown) or None

    def uris(self) -> list[str]:
        """The contract does not say which tool lists the artifacts."""
        return uris_in(self.call(RESULT)) or uris_in(self.call(GET), only_artifacts=True)

    def try_result(self) -> Reply:
        """The result, once the job has ended and its artifacts are published."""
        if _FAILED.fullmatch(self.await_end()) and not self.call(RESULT).succeeded:
            blame_a_failed_start(self.project)
            raise Untested("the analysis of a small design failed", remedy="let the test account's jobs run")
        pace, observed = self.project.session.pace, self.project.session.kept(ObservedJobs)

        def has_come() -> bool:
            return bool(self.uris()) if (is_published := self.is_published()) is None else is_published

        if observed.publishes_nothing:
            pace.poll(lambda: not self.call(RESULT).refused, "a job's result")
        elif pace.poll(has_come, "a job's artifacts to be published", set_up=True):
            pace.watch(self.uris)  # the result may lag behind the state
        elif self.call(RESULT).succeeded:
            observed.publishes_nothing = True
        elif self.is_published() is False:
            remedy = "if it is only slow, raise `transition_seconds` in alticheck.toml"
            raise Blocked("gave up waiting for a job's result to be published", needs=tool_named(GET), remedy=remedy)
        return self.call(RESULT)

    def try_chunk(self, uri: str, offset: object = OMIT) -> Reply:
        return self.call(ARTIFACT, {"uri": uri, "offset": offset})

    def chunks(self, uri: str) -> Iterator[Reply]:
        return pages(lambda offset: self.try_chunk(uri, offset), NEXT_OFFSET, "job.artifact-chunks", 5000)


def any_exists(project: Project, job_ids: list[str]) -> bool:
    """Whether a job exists under one of these ids, whose submits were all refused."""
    if not any(Job(project, each).exists() for each in job_ids):
        return False
    if Job(project, str(uuid.uuid4())).exists():
        raise Violation(tool_named(GET), "job.result", expected="no job under an id that was never sent", got="one")
    return True


def _cancellation_flags(reply: Reply) -> list[object]:
    return [value for path, value in places(reply.data) if is_named(path, ("*cancel*requested*", "cancel*.req*"))]


def is_cancelled(state: object) -> bool:
    return _CANCELLED.fullmatch(plain(state)) is not None


def is_end(state: object) -> bool:
    return any(each.fullmatch(plain(state)) for each in (_COMPLETED, _FAILED, _CANCELLED))


def is_under_way(state: object) -> bool:
    return _UNDER_WAY.fullmatch(plain(state)) is not None


def is_before_its_result(state: object) -> bool:
    """A job that is still being published or settled may have its result."""
    return _BEFORE_ITS_RESULT.fullmatch(plain(state)) is not None


def uris_in(result: Reply, *, only_artifacts: bool = False) -> list[str]:
    """What may be the artifacts' URIs, likeliest first."""
    texts = [(path, value) for path, value in places(result.payload if result.succeeded else None) if kinds.text(value)]
    found = [
        (not any("artifact" in key.lower() for key in path), value)
        for path, value in texts
        if is_named(path, ("*uri", "*uris", "artifacts")) or (_URI(value) and not value.startswith("sha256:"))
    ]
    found = [each for each in found if not only_artifacts or (not each[0] and _URI(each[1]) and "/" in each[1])]
    return list(dict.fromkeys(value for _, value in sorted(found, key=lambda each: each[0])))[:_MOST_ARTIFACTS]


def bytes_of(chunk: Reply) -> bytes:
    decoded = from_base64(chunk[BYTES])
    if decoded is None:
        raise Violation(chunk.tool, "job.artifact-chunks", expected="a chunk in base64", got="other text")
    return decoded


def identity_of(receipt: Reply) -> dict[Path, Any]:
    """The ids and times in a receipt, which never change for one job."""
    names = ("*jobid", "job.id", "receiptid", "receipt.id", "*chargeid", "createdat", "submittedat", "acceptedat")
    return {path: value for path, value in places(receipt.data) if kinds.scalar(value) and is_named(path, names)}


def times_in(reply: Reply) -> dict[Path, object]:
    """When the job was created, started and ended. Only a second run could change these."""
    names = ("createdat", "submittedat", "queuedat", "startedat", "finishedat", "completedat", "endedat")
    found = ((path, value) for path, value in places(reply.data) if value and is_named(path, names))
    return {path: value for path, value in found if len(path) == 1 or path[-2] in ("job", "data", "result")}


def balance_in(reply: Reply) -> float | None:
    """The account's credit, if the reply has a field that is named so."""
    names = ("*balance*", "balance.*", "*credit*remaining", "remainingcredit*", "availablecredit*", "credit*available")
    shown = (value for path, value in places(reply.payload) if type(value) in (int, float) and is_named(path, names))
    return next(shown, None)


def design(modules: int = 260) -> str:
    """Well inside the bundle's limit, with much to report on, so that an artifact may take several chunks."""
    return "".join(f"module m{each}(input a, output y);endmodule\n" for each in range(modules))


def save_design(project: Project) -> None:
    project.write(SOURCE, design())


def job_project(session: Session, *, cancelling: bool = False) -> Project:
    """A shared project that has sources, and takes jobs. The one for `cancelling` may be left with its jobs held."""
    project = session.kept(Scratch).shared(save_design, name="cancelling jobs" if cancelling else "")
    estimates.prepare_runtime(project)
    return project


def submitted(project: Project) -> Job:
    return job_of(project, estimates.try_submit(project).require())


def job_of(project: Project, receipt: Reply) -> Job:
    """The submitted job. If it was made under another id than the one sent, that fails `jobs.submit`."""
    job = Job(project, receipt.sent["jobId"])
    if not project.session.offers(GET):
        return job
    if not receipt.mentions(job.id):
        others = [Job(project, each) for each in identity_of(receipt).values() if kinds.uuid(each)]
        if any(each.exists() for each in others) and not job.exists():
            raise Violation(receipt.tool, "job.submit-exact", expected="a job under its `jobId`", got="another id")
    with suppress(Blocked, Untested):  # the checks of `jobs.get` report it if that tool is broken
        job.await_visible()
    return job


def share(job: Job) -> None:
    """Let later checks use this job, rather than pay for another."""
    job.project.session.kept(ObservedJobs).shared[job.project.id, job.project.current_generation()] = job.id


def shared_job(session: Session) -> Job:
    """A job of the project's current generation: the server may forget those of earlier ones."""
    project, shared = job_project(session), session.kept(ObservedJobs).shared
    if job_id := shared.get((project.id, project.current_generation())):
        return Job(project, job_id)
    share(job := submitted(project))
    return job


def finished_job(session: Session) -> Job:
    job, finished = shared_job(session), session.kept(ObservedJobs).finished
    if job.id not in finished:
        job.try_result()
        finished.add(job.id)
    return job


def says_unknown(reply: Reply) -> bool:
    """Whether a successful result says that there is no such job."""
    state = plain(reply.get(STATE))
    nulls = [path for path, value in places(reply.data) if value is None and is_named(path, ("job", "result"))]
    is_absent = any(is_named(path, ("job",)) or reply.tool.short == RESULT or not reply.has(STATE) for path in nulls)
    return is_absent or state in ("notfound", "unknown", "absent", "missing")


def readable_uris(job: Job) -> list[str]:
    """A result may hold other URIs too. If none can be read, the likeliest is returned, so that its check fails."""
    pace, uris = job.project.session.pace, uris_in(job.call(RESULT).require()) or job.uris()
    if not uris:
        raise Untested("the job's result lists no artifact", remedy="let an analysis publish an artifact")

    def readable() -> list[str]:
        return [each for each in uris if job.try_chunk(each).succeeded]

    if found := readable():
        return found
    later = pace.watch(readable) if job.is_published() else pace.poll(readable, "an artifact to be readable")
    return later or uris[:1]


def hold_jobs(project: Project, hold: bool) -> None:
    project.session.control.request("hold-jobs", "PUT", f"/projects/{project.id}/jobs", {"hold": hold})


@contextmanager
def jobs_held(project: Project) -> Iterator[bool]:
    """Keep the project's jobs from completing, if the control API can. Yields whether it can."""
    can_hold = project.session.control.has("hold-jobs")
    if can_hold:
        hold_jobs(project, True)
    try:
        yield can_hold
    finally:
        if can_hold:
            hold_jobs(project, False)


def too_quick() -> Untested:
    return NoFixture("jobs end before they can be cancelled", remedy="give the control `hold-jobs` (--control-url)")
