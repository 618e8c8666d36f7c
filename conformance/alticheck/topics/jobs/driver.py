"""Jobs: their state, result and artifacts, and the shared projects in which they run."""

import re
import time
import uuid
from collections.abc import Iterator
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
from alticheck.topics.jobs.estimates import SUBMIT, Terms, arrange, blame_a_failed_start, note_ended_job, try_submit
from alticheck_contract import tool_named

GET, RESULT = "workspace.jobs.get", "workspace.jobs.result"
ARTIFACT, CANCEL = "workspace.jobs.artifact.read", "workspace.jobs.cancel"

_ASIDES = ("*artifact*", "*publi*", "*cleanup*", "*settle*", "*billing*", "*cancel*", "*runtime*")
STATE = Field(
    "state",
    kinds.matching(r"(?i)(?!ok$)[a-z][a-z_ -]*"),
    ("job.state", "jobstate", "state", "job.status", "jobstatus", "*job.phase", "phase", "status", "*state", "*status"),
    never=(*_ASIDES, *(f"{each}.*" for each in _ASIDES), "operation"),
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
_MODULES = 260
_MOST_ARTIFACTS = 6


@dataclass(frozen=True)
class Job:
    project: Project
    id: str

    def call(self, tool: str, arguments: dict[str, Any] | None = None) -> Reply:
        return self.project.call(tool, {"jobId": self.id, **(arguments or {})})

    def exists(self) -> bool:
        reply = self.call(GET)
        return not reply.refused and not says_unknown(reply.require())

    def await_showing(self) -> bool:
        """After its submit. How long a job takes to show is how long others have to watch for one."""
        pace, shown = self.project.session.pace, self.project.session.kept(_shown)
        if self.id not in shown:
            late = 0.0
            if not self.exists():
                started, slept = time.monotonic(), pace.slept
                if not pace.poll(self.exists, "a submitted job to show"):
                    return False
                late = max(pace.slept - slept, time.monotonic() - started)
            pace.note_start(SUBMIT, late)
            shown.add(self.id)
        return True

    def state(self) -> str:
        state = plain(self.call(GET)[STATE])
        if is_end(state):
            self.project.idle_jobs.add(self.id)
        return state

    def is_cancelling(self) -> bool:
        """Whether `jobs.get` shows a cancellation, be it requested or done."""
        reply = self.call(GET)
        return any(_requests_in(reply)) or "cancel" in plain(reply[STATE])

    def denies_cancellation(self) -> bool:
        """Whether `jobs.get` plainly says of a job that is under way that no cancellation was requested."""
        reply = self.call(GET)
        flags, state = _requests_in(reply), plain(reply[STATE])
        return bool(flags) and not any(flags) and is_under_way(state) and "cancel" not in state

    def has_ended(self) -> bool:
        """A word that leaves doubt is an end if the result lists artifacts while it shows."""
        state = self.state()
        if _UNDER_WAY.fullmatch(state):
            return False
        return is_end(state) or bool(uris_in(self.call(RESULT)))

    def await_end(self) -> str:
        self.await_showing()
        try:
            self.project.session.pace.wait(self.has_ended, "a job to end", needs=tool_named(GET))
        except Blocked:
            if self._state_lags():
                raise Violation(tool_named(GET), "job.result", expected="an end", got="a job under way") from None
            blame_a_failed_start(self.project)
            raise
        if _COMPLETED.fullmatch(state := self.state()):
            note_ended_job(self.project)
        return state

    def _state_lags(self) -> bool:
        """Whether the job is still shown as unfinished well after its result lists artifacts."""
        session = self.project.session
        if not (session.offers(RESULT) and uris_in(self.call(RESULT))):
            return False
        return not session.pace.poll(lambda: not is_before_its_result(self.state()), "a state to follow", 10)

    def is_another_jobs(self, result: Reply) -> bool:
        """Whether a result names a job over other files, or their manifest, in place of this job's."""
        manifests = self.project.session.kept(Terms).manifests
        others = {job: manifest for job, manifest in manifests.items() if manifest != manifests[self.id]}
        has_other_files = any(map(result.holds, others.values())) and not result.mentions(manifests[self.id])
        return has_other_files or any(self.is_taken_for(each, result) for each in others)

    def is_taken_for(self, other_id: str, result: Reply) -> bool:
        return any(other_id in uri for uri in uris_in(result)) or (
            result.holds(other_id) and not result.mentions(self.id)
        )

    def is_published(self) -> bool | None:
        """Whether the publication of its artifacts is over, for better or worse. None if `jobs.get` does not tell."""
        found = (value for path, value in places(self.call(GET).data) if is_named(path, _PUBLICATION))
        shown = [plain(each) for each in found if kinds.scalar(each)]
        if any(_UNPUBLISHED.fullmatch(each) or is_under_way(each) for each in shown):
            return False
        return any(_PUBLISHED.fullmatch(each) or is_end(each) for each in shown) or None

    def uris(self) -> list[str]:
        """Which tool lists the artifacts is open."""
        return uris_in(self.call(RESULT)) or uris_in(self.call(GET), only_artifacts=True)

    def try_result(self) -> Reply:
        """The result, once the job has ended and its artifacts are published."""
        if _FAILED.fullmatch(self.await_end()) and not self.call(RESULT).succeeded:
            blame_a_failed_start(self.project)
            raise Untested("the analysis of a small design failed", remedy="let the test account's jobs run")
        pace, terms = self.project.session.pace, self.project.session.kept(Terms)

        def has_come() -> bool:
            return bool(self.uris()) if (is_published := self.is_published()) is None else is_published

        if terms.result_is_all:
            pace.poll(lambda: not self.call(RESULT).refused, "a job's result")
        elif pace.poll(has_come, "a job's artifacts to be published", set_up=True):
            pace.watch(self.uris)  # the result may lag behind the state
        elif self.call(RESULT).succeeded:
            terms.result_is_all = True
        elif self.is_published() is False:
            remedy = "if it is only slow, raise `transition_seconds` in alticheck.toml"
            raise Blocked("gave up waiting for a job's result to be published", needs=tool_named(GET), remedy=remedy)
        return self.call(RESULT)

    def try_chunk(self, uri: str, offset: Any = OMIT) -> Reply:
        return self.call(ARTIFACT, {"uri": uri, "offset": offset})

    def chunks(self, uri: str) -> Iterator[Reply]:
        return pages(lambda offset: self.try_chunk(uri, offset), NEXT_OFFSET, "job.artifact-chunks", 5000)


def _shown(session: Session) -> set[str]:
    return set()


def any_shows(project: Project, job_ids: list[str]) -> bool:
    """Whether a job shows under one of these ids, none of which a submit has succeeded with."""
    if not any(Job(project, each).exists() for each in job_ids):
        return False
    if Job(project, str(uuid.uuid4())).exists():
        raise Violation(tool_named(GET), "job.result", expected="no job under an id that was never sent", got="one")
    return True


def _requests_in(reply: Reply) -> list[object]:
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
    """What a receipt says that holds for one job's whole life."""
    names = ("*jobid", "job.id", "receiptid", "receipt.id", "*chargeid", "createdat", "submittedat", "acceptedat")
    return {path: value for path, value in places(receipt.data) if kinds.scalar(value) and is_named(path, names)}


def moments_in(reply: Reply) -> dict[Path, Any]:
    """When the job was made, began and ended, as far as the reply says. Only another run could move these."""
    names = tuple(
        f"{each}at" for each in ("created", "submitted", "queued", "started", "finished", "completed", "ended")
    )
    return {path: value for path, value in places(reply.data) if value and is_named(path, names) and _is_the_jobs(path)}


def _is_the_jobs(path: Path) -> bool:
    return len(path) == 1 or path[-2] in ("job", "data", "result")


def balance_in(reply: Reply) -> float | None:
    """The account's credit, if the reply plainly shows it."""
    names = ("*balance*", "balance.*", "*credit*remaining", "remainingcredit*", "availablecredit*", "credit*available")
    shown = (value for path, value in places(reply.payload) if type(value) in (int, float) and is_named(path, names))
    return next(shown, None)


def design(modules: int = _MODULES) -> str:
    """Well inside the bundle's limit, with much to report on, so that an artifact may take several chunks."""
    return "".join(f"module m{each}(input a, output y);endmodule\n" for each in range(modules))


def save_design(project: Project) -> None:
    project.write(SOURCE, design())


def _save_design_for_cancelling(project: Project) -> None:
    save_design(project)


def job_project(session: Session, *, cancelling: bool = False) -> Project:
    """A shared project that has sources, and takes jobs. The one for `cancelling` may be left with its jobs held."""
    project = session.kept(Scratch).shared(_save_design_for_cancelling if cancelling else save_design)
    arrange(project)
    return project


def submitted(project: Project) -> Job:
    return job_of(project, try_submit(project).require())


def job_of(project: Project, receipt: Reply) -> Job:
    """`jobs.get` is not to blame for a job that was made under another id than the one that was sent."""
    job = Job(project, receipt.sent["jobId"])
    if not receipt.mentions(job.id) and project.session.offers(GET):
        others = [Job(project, each) for each in identity_of(receipt).values() if kinds.uuid(each)]
        if any(each.exists() for each in others) and not job.exists():
            raise Violation(receipt.tool, "job.submit-exact", expected="a job under its `jobId`", got="another id")
    if project.session.offers(GET):
        with suppress(Blocked, Untested):  # a broken `jobs.get` is for its own checks to report
            job.await_showing()
    return job


@dataclass
class _Shared:
    job: Job
    generation: int
    has_ended: bool = False


def _shared(session: Session) -> dict[str, _Shared]:
    return {}


def share(job: Job) -> None:
    """Let later checks use this job, rather than pay for another."""
    job.project.session.kept(_shared)[job.project.id] = _Shared(job, job.project.current_generation())


def shared_job(session: Session) -> Job:
    """It is of the current generation, as a later one need not know it."""
    project, kept = job_project(session), session.kept(_shared)
    if project.id not in kept or kept[project.id].generation != project.current_generation():
        share(submitted(project))
    return kept[project.id].job


def finished_job(session: Session) -> Job:
    shared = session.kept(_shared)[shared_job(session).project.id]
    if not shared.has_ended:
        shared.job.try_result()
        shared.has_ended = True
    return shared.job


def says_unknown(reply: Reply) -> bool:
    """Whether a successful result says that there is no such job."""
    state = plain(reply.get(STATE))
    nulls = [path for path, value in places(reply.data) if value is None and is_named(path, ("job", "result"))]
    is_absent = any(is_named(path, ("job",)) or reply.tool.short == RESULT or not reply.has(STATE) for path in nulls)
    return is_absent or state in ("notfound", "unknown", "absent", "missing")


def artifact_uris(job: Job) -> list[str]:
    if uris := uris_in(job.call(RESULT).require()) or job.uris():
        return uris
    raise Untested("the job's result lists no artifact", remedy="let an analysis publish an artifact")


def readable_uris(job: Job) -> list[str]:
    """A result may hold other URIs too. If none can be read, the likeliest is left for its check to fail on."""
    uris = artifact_uris(job)

    def readable() -> list[str]:
        return [each for each in uris if job.try_chunk(each).succeeded]

    pace = job.project.session.pace
    if found := readable():
        return found
    return (pace.watch(readable) if job.is_published() else pace.poll(readable, "an artifact to be readable")) or uris[
        :1
    ]


def hold_jobs(project: Project, hold: bool) -> None:
    project.session.control.request("hold-jobs", "PUT", f"/projects/{project.id}/jobs", {"hold": hold})


@contextmanager
def jobs_held(project: Project) -> Iterator[bool]:
    """Keep the project's jobs from completing, if the control API can. Gives whether it does."""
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
