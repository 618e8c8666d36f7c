"""Estimates and jobs: which estimate is still good, how many jobs there are, and how each has ended."""

from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar

from alticheck.json_types import Arguments
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.text import sha256
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs import estimates
from alticheck.topics.jobs.driver import ARTIFACT, CANCEL, GET, RESULT, Job
from alticheck.topics.jobs.estimates import ESTIMATE, SUBMIT
from alticheck.topics.jobs.side_effects import jobs_started
from alticheck.topics.modelling.machine import FAULTS, InjectedFault, Machine, Skip, is_lost
from alticheck.topics.modelling.rules import rule
from alticheck_contract.limits import ARTIFACT_CHUNK_BYTES

_SOURCES = (jobs.SOURCE, "rtl/alticheck_more.v", "rtl/alticheck_header.svh")
_IDS = ("estimateId", "offerId", "expectedPolicyId")


@dataclass
class Submitted:
    job: Job
    end: str | None = None
    """The state in which it was seen to have ended."""


class Jobs(Machine):
    judges: ClassVar = {
        ESTIMATE: ("job.estimate",),
        SUBMIT: ("job.submit-exact", "job.idempotent", "job.stale-estimate"),
        GET: ("job.result",),
        RESULT: ("job.result",),
        ARTIFACT: ("job.artifact-chunks",),
        CANCEL: ("job.cancel-request", "job.completed-stays"),
    }
    uses = ("projects.create", "workspace.file.write", ESTIMATE, SUBMIT, GET)
    rounds = 2
    billable = 4

    def __init__(self, session: Session) -> None:
        """Submit a first job. It shows where an estimate holds the ids, and the rules that only read use it."""
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        estimates.prepare_runtime(self.project)
        self.project.write(jobs.SOURCE, jobs.design(3))
        first = estimates.try_submit(self.project).require()
        self.submitted = [Submitted(Job(self.project, first.sent["jobId"]))]
        self.submitted[0].end = self.submitted[0].job.await_end()
        self._counted_before = (jobs_started(self.project) or 0) - 1
        self._edits = count()
        self._has_cancelled = False

    @rule(ESTIMATE, source=_SOURCES)
    def estimate(self, source: str) -> None:
        self._edit(source)
        reply = self.accepted(self.project.call(ESTIMATE), "job.estimate")
        is_saved = reply.holds(self.project.manifest) or reply.holds(self.project.snapshot()[0])
        self.expect(ESTIMATE, "job.estimate", is_saved, "the saved manifest", "another")
        self._expect_job_count(ESTIMATE, "job.estimate")

    @rule(SUBMIT, fault=FAULTS)
    def submit_uncertainly(self, fault: InjectedFault) -> None:
        """Once the job exists, neither a repeat nor a call that applies late may make another."""
        self.spend(3)
        arguments = self._arguments()
        reply = self.send(self.project, SUBMIT, arguments, fault)
        job = Job(self.project, arguments["jobId"])
        if not is_lost(reply, fault):
            self.accepted(reply, "job.submit-exact")
        elif not self.shows(reply, job.exists):
            self.answered(self.project.call(SUBMIT, arguments), "job.idempotent")
        self.answered(self.project.call(SUBMIT, arguments), "job.idempotent")
        exists = job.await_visible()  # this does not test the clause: only the count of jobs could show a second one
        self.expect(SUBMIT, "job.idempotent", exists, "a job after a submit and its repeat", "none", tests=False)
        self.submitted.append(Submitted(job))
        self._expect_job_count(SUBMIT, "job.idempotent")

    @rule(SUBMIT, source=_SOURCES, with_new_manifest=(False, True))
    def submit_stale(self, source: str, with_new_manifest: bool) -> None:
        arguments = self._arguments()
        self._edit(source)
        manifest = {"manifestVersion": self.project.manifest} if with_new_manifest else {}
        self._expect_refused(arguments | manifest, "job.stale-estimate", "an estimate from before a file changed")

    @rule(SUBMIT, name=_IDS)
    def submit_inexact(self, name: str) -> None:
        arguments = self._arguments()
        nearly = str(arguments[name])[:-1] + ("1" if str(arguments[name]).endswith("f") else "f")
        if name == "offerId":  # a near miss may be another offer
            nearly = self.session.guard.unused_id()
        self._expect_refused(arguments | {name: nearly}, "job.submit-exact", f"another `{name}`")

    @rule(GET, nth=range(3))
    def get(self, nth: int) -> None:
        known = self.submitted[nth % len(self.submitted)]
        self.accepted(known.job.call(GET), "job.result")
        self._expect_same_end(known, GET, "job.result")

    @rule(RESULT)
    def result(self) -> None:
        job = self.submitted[0].job
        first = self.accepted(job.try_result(), "job.result")
        again = self.accepted(job.call(RESULT), "job.result")
        self.expect(RESULT, "job.result", not jobs.uris_in(first) or jobs.uris_in(again), "the artifacts to stay")

    @rule(ARTIFACT, RESULT, skip=(1, 2, 7, 100))
    def read_artifact(self, skip: int) -> None:
        job, clause = self.submitted[0].job, "job.artifact-chunks"
        job.try_result()
        uri = jobs.readable_uris(job)[0]
        chunks = list(job.chunks(uri))
        parts = [jobs.bytes_of(each) for each in chunks]
        whole, skip = b"".join(parts), min(skip, max(0, len(parts[0]) - 1))
        chunks.append(self.accepted(job.try_chunk(uri, skip), clause))
        rest = jobs.bytes_of(chunks[-1])
        self.expect(ARTIFACT, clause, max(map(len, parts)) <= ARTIFACT_CHUNK_BYTES, "chunks within their limit")
        is_rest = whole[skip:].startswith(rest) and (rest or not whole)
        self.expect(ARTIFACT, clause, is_rest, f"the bytes from offset {skip}", "others")
        is_hashed = all(each[jobs.SHA256].lower().endswith(sha256(whole)) for each in chunks)
        self.expect(ARTIFACT, clause, is_hashed, "the whole artifact's `sha256` on every chunk", "another")

    @rule(CANCEL, fault=(None, *FAULTS))
    def cancel_new(self, fault: InjectedFault | None) -> None:
        if self._has_cancelled:
            raise Skip
        self.spend()
        self._has_cancelled, arguments = True, self._arguments()
        with jobs.jobs_held(self.project):
            self.accepted(self.project.call(SUBMIT, arguments), "job.submit-exact")
            self.submitted.append(known := Submitted(Job(self.project, arguments["jobId"])))
            known.job.await_visible()
            self.send(self.project, CANCEL, {"jobId": known.job.id}, fault)
            repeat = known.job.call(CANCEL)
            if repeat.refused and not jobs.is_cancelled(known.job.state()) and known.job.has_ended():
                return
            state = self.accepted(repeat, "job.cancel-request")[jobs.CANCEL_STATE]
            is_noted = repeat[jobs.CANCELLATION_REQUESTED] or jobs.is_end(state) or known.job.has_ended()
            self.expect(CANCEL, "job.cancel-request", is_noted, "`cancellationRequested` for a job that is under way")
            if jobs.is_cancelled(state):
                is_true = self.session.pace.poll(lambda: jobs.is_cancelled(known.job.state()), "a cancelled job")
                self.expect(CANCEL, "job.cancel-request", is_true, "`state: cancelled` only for a cancelled job")

    @rule(CANCEL)
    def cancel_ended(self) -> None:
        known = self.submitted[0]
        self._expect_same_end(known, GET, "job.result")
        had_result = self.session.offers(RESULT) and known.job.call(RESULT).succeeded
        self.answered(known.job.call(CANCEL), "job.completed-stays")
        self._expect_same_end(known, CANCEL, "job.completed-stays")
        has_result = not had_result or known.job.call(RESULT).succeeded
        self.expect(CANCEL, "job.completed-stays", has_result, "the job's result", "a refusal", tests=had_result)

    def _edit(self, source: str) -> None:
        number = next(self._edits)
        self.project.write(source, f"// edit {number}\n" + (jobs.design(3) if source == jobs.SOURCE else ""))
        self._counted_before = (jobs_started(self.project) or 0) - len(self.submitted)  # a write may start a job

    def _arguments(self) -> dict[str, Any]:
        """For a new job, once the earlier ones have ended: a server need not run two at once."""
        for known in self.submitted:
            known.end = known.end or known.job.await_end()
        arguments = estimates.submit_arguments(self.project)
        self._expect_job_count(ESTIMATE, "job.estimate")
        return arguments

    def _expect_refused(self, arguments: Arguments, clause: str, flaw: str) -> None:
        self.refused(self.project.call(SUBMIT, arguments), clause, flaw)
        self._expect_job_count(SUBMIT, clause)
        exists = jobs.any_exists(self.project, [str(arguments["jobId"])])
        self.expect(SUBMIT, clause, not exists, "no job after a refusal", "one")

    def _expect_job_count(self, tool: str, clause: str) -> None:
        if (counted := jobs_started(self.project)) is not None:
            got, due = counted - self._counted_before, len(self.submitted)
            self.expect(tool, clause, got == due, f"{due} jobs in all", str(got))

    def _expect_same_end(self, known: Submitted, tool: str, clause: str) -> None:
        """Only a familiar end state is sure to be final: another may be a last phase, such as publication."""
        if known.end and jobs.is_end(known.end):
            self.expect(tool, clause, known.job.state() == known.end, "an ended job to keep its state", "another")
