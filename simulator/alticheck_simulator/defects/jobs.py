"""Estimates, jobs and artifacts."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from alticheck_contract import limits
from alticheck_simulator.backends.analysis import SOURCE_SUFFIXES
from alticheck_simulator.backends.job_queue import Job, Queue
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.files import current_manifest
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    Wrapper,
    around,
    edits,
    first,
    holds,
    ignores,
    later,
    overlooks,
    races,
    refuses,
    rewrites,
    says,
    sent,
    shows,
    swapped,
    then,
)
from alticheck_simulator.defects.paging import steps
from alticheck_simulator.defects.projects import start_a_job
from alticheck_simulator.defects.runtime import runtime, starts_if, takes_any_id
from alticheck_simulator.defects.wiring import needs, omits, skips
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import next_offset
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.jobs import current_policy, describe_job, find_job

topic = Topic("jobs")

ESTIMATE, SUBMIT, GET, RESULT, ARTIFACT, CANCEL = (
    f"workspace.jobs.{name}" for name in ("estimate", "submit", "get", "result", "artifact.read", "cancel")
)


def _queue(call: Call) -> Queue:
    return call.project.state(Queue)


def _job(call: Call) -> Job:
    return find_job(call, call.arguments["jobId"])


def _jobs_take_time(cloud: Cloud, tool: str) -> None:
    """Where a dialect's jobs end at once, a correct server gives the same replies as one with the mistake."""
    cloud.choices = replace(cloud.choices, slowness=cloud.choices.slowness or 1.0)


def _source_bytes(call: Call) -> int:
    return sum(len(file.data) for path, file in call.project.files.items() if path.endswith(SOURCE_SUFFIXES))


def _bundling(view: Callable[[str, File], tuple[str, File]]) -> Wrapper:
    """The bundle is made from each file as `view` shows it."""

    def wrapper(call: Call, run: Run) -> Result:
        files = call.project.files
        seen = [view(path, file) for path, file in files.items()]
        with swapped(files, items=lambda: iter(seen)):
            return run(call)

    return wrapper


def _is_stopped(call: Call) -> bool:
    return runtime(call).state == "stopped"


def _start(call: Call) -> None:
    runtime(call).enter("running")
    runtime(call).starts += 1


for tool in (GET, RESULT, ARTIFACT):
    topic.on(tool, "job.authority", "access.scope", token_alone=False)(
        f"read-scope-for-{tool.split('.')[2]}",
        "The read scope is enough.",
        skips("scope", when=lambda call: "read" in call.connection.scopes),
    )
topic.on(SUBMIT, "job.authority", "access.project", token_alone=False)(
    "viewer-may-submit", "A read-only member may submit.", needs(Authority.VIEWER)
)
for tool in (GET, RESULT, ARTIFACT):
    topic.on(tool, "job.authority", token_alone=False)(
        f"viewer-may-use-{tool.split('.')[2]}", "A member needs no runtime authority.", needs(Authority.VIEWER)
    )

topic.on(RESULT, "job.no-start")(
    "result-starts-the-runtime-later",
    "Reading a result starts a stopped runtime a little later.",
    later(_start, _is_stopped),
)
topic.on(ESTIMATE, "job.no-start")(
    "estimate-starts-the-runtime", "An estimate starts a stopped runtime.", starts_if("stopped")
)
topic.on(SUBMIT, "job.no-start")(
    "submit-starts-the-runtime", "A submit starts a stopped runtime.", starts_if("stopped")
)

plant = topic.on(ESTIMATE, "job.sources")
plant(
    "headers-left-out",
    "`.svh` and `.vh` files are not bundled.",
    around(_bundling(lambda path, file: (path.replace("vh", "_"), file))),
)
plant(
    "verilog-left-out",
    "`.v` files are not bundled.",
    around(_bundling(lambda path, file: (path.removesuffix(".v"), file))),
)
plant(
    "every-text-file-bundled",
    "Files that are no sources count against the bundle's limit.",
    refuses(lambda call: sum(len(file.text or "") for _, file in call.project.files.items()) > limits.JOB_BUNDLE_BYTES),
)
plant(
    "bundle-unbounded",
    "A bundle over 24 KiB is accepted.",
    overlooks("BUNDLE_TOO_LARGE", _bundling(lambda path, file: (path, File(b"")))),
)
plant(
    "bundle-limit-per-file",
    "The limit is held against each file, not the bundle.",
    overlooks(
        "BUNDLE_TOO_LARGE",
        _bundling(lambda path, file: (path, File(b""))),
        lambda call: all(len(file.data) <= limits.JOB_BUNDLE_BYTES for _, file in call.project.files.items()),
    ),
)
plant(
    "bundle-limit-of-12-kib",
    "A bundle may have only 12 KiB.",
    refuses(lambda call: _source_bytes(call) > 12 * limits.KIB),
)

plant = topic.on(ESTIMATE, "job.estimate")
plant("estimate-without-policy", "An estimate lacks the usage policy.", omits("usagePolicy"))
plant(
    "estimate-without-offers",
    "An estimate has no offers.",
    shows("estimate", lambda estimate: estimate | {"offers": []}),
)
plant(
    "estimate-of-another-manifest",
    "An estimate returns the bundle's hash as the manifest.",
    shows("manifestVersion", lambda version: File(version.encode()).version),
)
topic.on(ESTIMATE, "job.estimate", token_alone=False)(
    "estimate-submits", "An estimate starts a job.", then(start_a_job)
)


def _first_offer(call: Call, run: Run) -> Result:
    return run(sent(call, offerId=next(iter(_queue(call).estimates[call.arguments["estimateId"]].offers))))


def _newest_estimate(call: Call, run: Run) -> Result:
    return run(sent(call, estimateId=next(reversed(_queue(call).estimates))))


def _refreshes(field: str, value: Callable[[Call], Any]) -> Mistake:
    """The estimate is taken to be current in this respect."""

    def refresh(call: Call) -> None:
        estimates, key = _queue(call).estimates, call.arguments["estimateId"]
        if key in estimates:
            estimates[key] = replace(estimates[key], **{field: value(call)})

    return first(refresh)


def _is_new(call: Call) -> bool:
    return call.arguments["jobId"].lower() not in _queue(call).jobs


plant = topic.on(SUBMIT, "job.submit-exact")
plant("any-offer-accepted", "An unknown offer is taken for the first.", overlooks("OFFER_NOT_FOUND", _first_offer))
plant(
    "any-estimate-accepted",
    "An unknown estimate is taken for the newest.",
    overlooks("ESTIMATE_NOT_FOUND", _newest_estimate, lambda call: _queue(call).estimates),
)
plant(
    "policy-id-unchecked",
    "Any policy id is accepted.",
    rewrites(lambda call: {"expectedPolicyId": current_policy(call)[0]}),
)
plant(
    "policy-version-unchecked",
    "Any policy version is accepted.",
    rewrites(lambda call: {"expectedPolicyVersion": current_policy(call)[1]}, _is_new),
)
plant("manifest-unchecked", "Any manifest is accepted.", rewrites(current_manifest, _is_new))
plant("any-job-id-accepted", "`jobId` need not be a UUID.", takes_any_id("jobId"))
plant(
    "job-id-ignored",
    "The job gets an id of the service's.",
    rewrites(lambda call: {"jobId": call.cloud.world.new_id()}),
)


def _submit_again(call: Call, run: Run) -> Result:
    result = run(call)
    if not call.applied:
        earlier = _queue(call).jobs.pop(result["jobId"])
        _queue(call).jobs[call.cloud.world.new_id()] = earlier
        return run(call)
    return result


plant = topic.on(SUBMIT, "job.idempotent")
plant("repeat-runs-again", "A repeat runs and charges the job again.", around(_submit_again), _jobs_take_time)


@plant.wrapper("A repeat makes a second job, under an id of the service's.")
def repeat_makes_another_job(call: Call, run: Run) -> Result:
    result = run(call)
    return result if call.applied else run(sent(call, jobId=call.cloud.world.new_id()))


plant = topic.on(SUBMIT, "job.idempotent", token_alone=False)
plant(
    "repeat-charged-again",
    "A repeat returns the first job, and is charged.",
    then(lambda call: setattr(_queue(call), "charges", _queue(call).charges + 1), lambda call: not call.applied),
)
plant("submit-races", "Submits that race with one id each make a job.", races(_submit_again, "jobId"), transport="http")

plant = topic.on(SUBMIT, "job.stale-estimate")
plant(
    "estimate-outlives-a-file-change",
    "An old estimate works with the new manifest.",
    _refreshes("manifest_version", lambda call: call.project.files.manifest_version),
)
plant = topic.on(SUBMIT, "job.stale-estimate", token_alone=False)
plant(
    "estimate-outlives-the-generation",
    "An estimate works in a later generation.",
    _refreshes("generation", lambda call: call.project.generation),
)
plant(
    "estimate-outlives-the-policy",
    "An old estimate works with the new policy version.",
    _refreshes("policy_version", lambda call: current_policy(call)[1]),
)


def _succeeded(call: Call) -> list[str]:
    return [key for key, job in _queue(call).jobs.items() if job.state == "succeeded"]


def _as_if_succeeded(call: Call, run: Run) -> Result:
    with swapped(_job(call), state="succeeded"):
        return run(call)


_UNKNOWN_IS_THE_NEWEST = overlooks(
    "JOB_NOT_FOUND",
    lambda call, run: run(sent(call, jobId=next(reversed(_queue(call).jobs)))),
    lambda call: _queue(call).jobs,
)

plant = topic.on(GET, "job.result")
plant(
    "state-never-updated",
    "A job is shown as queued for ever.",
    edits(lambda call, job: {"state": call.cloud.choices.state_name("queued"), "artifactPublication": "pending"}),
)
plant(
    "every-job-shown-as-cancelled",
    "Any `cancellationRequested`, even false, shows as `cancelled`.",
    says(state="cancelled"),
)
plant("unknown-job-is-the-newest", "An unknown id gets the newest job.", _UNKNOWN_IS_THE_NEWEST)
plant = topic.on(RESULT, "job.result")
plant(
    "result-of-the-first-job",
    "Every job of a project gets the first one's result.",
    rewrites(lambda call: {"jobId": next(iter(_queue(call).jobs))}, _job),
)

plant(
    "result-of-the-newest-job",
    "Every job of a project gets the result of the newest that has one.",
    rewrites(lambda call: {"jobId": _succeeded(call)[-1]}, lambda call: _job(call).state == "succeeded"),
)


class _Collected(set[str]):
    """Of a project: the jobs whose result was read."""


plant(
    "result-read-only-once",
    "A result is dropped once it has been read.",
    refuses(lambda call: _job(call).id in call.project.state(_Collected)),
    then(lambda call: call.project.state(_Collected).add(_job(call).id)),
)

topic.on(RESULT, "job.result", token_alone=False)(
    "result-before-it-is-ready", "An unfinished job has a result.", overlooks("RESULT_NOT_READY", _as_if_succeeded)
)

plant = topic.on(ARTIFACT, "job.artifact-chunks")
plant("artifact-chunk-of-16385", "A chunk holds 16,385 bytes.", holds(16_385, of=limits.ARTIFACT_CHUNK_BYTES))
plant(
    "artifact-hash-per-chunk",
    "`sha256` hashes the chunk.",
    edits(lambda call, chunk: {"sha256": File(b64decode(chunk["content"])).version}),
)
plant("artifact-next-offset-skips", "`nextOffset` is one too far.", steps("nextOffset", 1))
plant("artifact-offset-ignored", "`offset` is ignored.", ignores("offset"))
plant(
    "unknown-artifact-is-the-report",
    "An unknown URI gets the job's report.",
    overlooks(
        "ARTIFACT_NOT_FOUND",
        lambda call, run: run(sent(call, uri=f"altifigence://jobs/{_job(call).id}/artifacts/report.json")),
    ),
)
plant(
    "artifact-next-offset-never-null",
    "The last chunk has the size as `nextOffset`.",
    edits(lambda call, chunk: {"nextOffset": chunk["nextOffset"] or chunk["size"]}),
)


@cache
def _oversized() -> File:
    return File(bytes(limits.ARTIFACT_BYTES + 1))


@plant.wrapper("An artifact has one byte more than 8 MiB.", also=(RESULT,))
def artifact_over_8_mib(call: Call, run: Run) -> Result:
    start, file = int(call.arguments.get("offset", 0)), _oversized()
    end = start + limits.ARTIFACT_CHUNK_BYTES
    chunk = {
        "offset": start,
        "content": b64encode(file.data[start:end]).decode(),
        "nextOffset": next_offset(end, len(file.data)),
    }
    return run(sent(call, offset=0)) | chunk | {"sha256": file.version, "size": len(file.data)}


plant = topic.on(CANCEL, "job.cancel-authority", token_alone=False)
plant("editor-may-cancel", "An editor may cancel.", needs(Authority.EDITOR))

plant = topic.on(CANCEL, "job.cancel-request")
plant("cancel-not-repeatable", "A repeated cancel is refused.", refuses(lambda call: _job(call).cancellation_requested))
plant(
    "request-not-reported",
    "A cancel's reply has `cancellationRequested: false`.",
    says(cancellationRequested=False),
    _jobs_take_time,
)
plant("unknown-id-cancels-the-newest", "An unknown id cancels the newest job.", _UNKNOWN_IS_THE_NEWEST)


@plant.wrapper("The reply says `cancellationRequested`, and nothing is recorded.", _jobs_take_time)
def request_not_durable(call: Call, run: Run) -> Result:
    return describe_job(call, _job(call)) | {"cancellationRequested": True}


@plant.wrapper("The reply says `cancelled` at once, and the job runs on.", _jobs_take_time)
def request_reported_as_completion(call: Call, run: Run) -> Result:
    job = _job(call)
    job.cancellation_requested = True
    return describe_job(call, job) | ({} if job.ended else {"state": "cancelled"})


plant = topic.on(CANCEL, "job.completed-stays")
plant(
    "completed-job-cancelled",
    "A cancel marks a completed job as cancelled.",
    first(lambda call: setattr(_job(call), "state", "cancelled"), lambda call: _job(call).ended),
)
plant(
    "completed-job-reported-cancelled",
    "A cancel's reply calls a completed job cancelled.",
    edits(lambda call, job: {"state": "cancelled"} if _job(call).ended else {}),
)


def _is_of_another_manifest(call: Call) -> bool:
    return bool(call.arguments["manifestVersion"] != call.project.files.manifest_version)


topic.on(SUBMIT, "job.submit-exact", "job.stale-estimate", token_alone=False)(
    "refused-submit-is-queued-later",
    "A submit of another manifest is refused, and starts a job a little later.",
    later(start_a_job, _is_of_another_manifest),
)
