"""Estimating, submitting, reading and cancelling jobs."""

from base64 import b64encode
from typing import get_args
from uuid import UUID, uuid5

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.backends import job_queue
from alticheck_simulator.backends.analysis import analyze, bundle_sources
from alticheck_simulator.backends.job_queue import Billing, Estimate, Job, Offer, Progress, Queue, State
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import next_offset, require_offset
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.runtime import named_state, require_running

CREDITS_PER_KIB = {"standard": 1, "priority": 3}

COUNT = a.integer(0)
POLICY_VERSION = a.integer(1)
JOB = {
    "jobId": a.UUID,
    "state": named_state(State),
    "manifestVersion": a.SHA256,
    "artifactPublication": a.one_of("pending", "published", "none"),
    "cancellationRequested": a.BOOLEAN,
    "cleanup": a.one_of(*get_args(Progress)),
    "settlement": a.one_of(*get_args(Progress)),
    "chargedCredits": COUNT,
    "refundedCredits": COUNT,
}
ARTIFACT = {"uri": a.NAME, "sha256": a.SHA256, "size": COUNT}
OFFER = a.record({"offerId": a.UUID, "tier": a.one_of(*CREDITS_PER_KIB), "cost": COUNT, "unit": a.one_of("credits")})


@tool(
    "workspace.jobs.estimate",
    returns={
        "manifestVersion": a.SHA256,
        "estimate": a.record(
            {"estimateId": a.UUID, "operation": a.one_of("analyze"), "bundleBytes": COUNT, "offers": a.array(OFFER)}
        ),
        "usagePolicy": a.record({"policyId": a.UUID, "policyVersion": POLICY_VERSION}),
    },
)
def estimate(call: Call) -> Result:
    _require_runtime(call)
    project, world = call.project, call.cloud.world
    bundle = bundle_sources(project.files)
    started_kib = -(-len(bundle) // limits.KIB)
    offers = {world.new_id(): Offer(tier, rate * started_kib) for tier, rate in CREDITS_PER_KIB.items()}
    policy_id, policy_version = current_policy(call)
    made = Estimate(world.new_id(), project.generation, project.files.manifest_version, policy_version, bundle, offers)
    project.state(Queue).add_estimate(made)
    return {
        "manifestVersion": made.manifest_version,
        "estimate": {
            "estimateId": made.id,
            "operation": "analyze",
            "bundleBytes": len(bundle),
            "offers": [
                {"offerId": offer_id, "tier": offer.tier, "cost": offer.credits, "unit": "credits"}
                for offer_id, offer in offers.items()
            ],
        },
        "usagePolicy": {"policyId": policy_id, "policyVersion": policy_version},
    }


@tool("workspace.jobs.submit", returns=JOB, refines={"expectedPolicyVersion": POLICY_VERSION})
def submit(
    call: Call,
    job_id: str,
    manifest_version: str,
    estimate_id: str,
    offer_id: str,
    expected_policy_id: str,
    expected_policy_version: int,
) -> Result:
    request = {name: value for name, value in call.arguments.items() if name not in a.JOB}
    if job := call.project.state(Queue).jobs.get(job_id.lower()):
        if job.request != request:
            raise Refusal("JOB_ID_CONFLICT", "That job id was submitted with other arguments.")
        call.applied = False
        return describe_job(call, job)
    _require_runtime(call)
    accepted = _fresh_estimate(call, estimate_id)
    call.project.files.require_manifest(manifest_version)
    if offer_id not in accepted.offers:
        raise Refusal("OFFER_NOT_FOUND", "The estimate has no such offer.")
    if (expected_policy_id, expected_policy_version) != current_policy(call):
        raise Refusal("USAGE_POLICY_CONFLICT", "That is not the current usage policy. Estimate again.")
    job = Job(job_id.lower(), accepted, accepted.offers[offer_id], request)
    job_queue.start(call.cloud, call.project, job)
    return describe_job(call, job)


@tool("workspace.jobs.get", returns=JOB)
def get(call: Call, job_id: str) -> Result:
    return describe_job(call, find_job(call, job_id))


@tool(
    "workspace.jobs.result",
    returns={
        "jobId": a.UUID,
        "manifestVersion": a.SHA256,
        "result": a.record(
            {
                "operation": a.one_of("analyze"),
                "summary": a.record({"files": COUNT, "lines": COUNT, "modules": a.array(a.NAME)}),
                "artifacts": a.array(a.record(ARTIFACT)),
            }
        ),
    },
)
def result(call: Call, job_id: str) -> Result:
    job = find_job(call, job_id)
    artifacts = [_describe_artifact(uri, file) for uri, file in _artifacts(job).items()]
    return {
        "jobId": job.id,
        "manifestVersion": job.estimate.manifest_version,
        "result": {"operation": "analyze", "summary": analyze(job.estimate.bundle).summary, "artifacts": artifacts},
    }


@tool(
    "workspace.jobs.artifact.read",
    returns={
        "jobId": a.UUID,
        **ARTIFACT,
        "encoding": a.one_of("base64"),
        "offset": a.OFFSET,
        "content": a.text(),
        "nextOffset": a.nullable(a.OFFSET),
    },
)
def read_artifact(call: Call, job_id: str, uri: str, offset: int = 0) -> Result:
    job = find_job(call, job_id)
    file = _artifacts(job).get(uri)
    if file is None:
        raise Refusal("ARTIFACT_NOT_FOUND", "The job has no artifact at that URI.")
    require_offset(offset, len(file.data))
    end = offset + call.cloud.choices.chunk(limits.ARTIFACT_CHUNK_BYTES)
    return {
        "jobId": job.id,
        **_describe_artifact(uri, file),
        "encoding": "base64",
        "offset": offset,
        "content": b64encode(file.data[offset:end]).decode(),
        "nextOffset": next_offset(end, len(file.data)),
    }


@tool("workspace.jobs.cancel", returns=JOB, needs=Authority.OWNER)
def cancel(call: Call, job_id: str) -> Result:
    job = find_job(call, job_id)
    if job.cancellation_requested:
        call.applied = False
    else:
        job_queue.request_cancellation(call.cloud, call.project, job)
    return describe_job(call, job)


def current_policy(call: Call) -> tuple[str, int]:
    organization = call.project.organization
    return str(uuid5(UUID(organization.id), "usage policy")), organization.state(Billing).policy_version


def find_job(call: Call, job_id: str) -> Job:
    if job := call.project.state(Queue).jobs.get(job_id.lower()):
        return job
    raise Refusal("JOB_NOT_FOUND", "The project has no such job.")


def describe_job(call: Call, job: Job) -> Json:
    return {
        "jobId": job.id,
        "state": call.cloud.choices.state_name(job.state),
        "manifestVersion": job.estimate.manifest_version,
        "artifactPublication": {"succeeded": "published", "cancelled": "none"}.get(job.state, "pending"),
        "cancellationRequested": job.cancellation_requested,
        "cleanup": job.cleanup,
        "settlement": job.settlement,
        "chargedCredits": job.offer.credits,
        "refundedCredits": job.refunded,
    }


def _require_runtime(call: Call) -> None:
    if call.cloud.choices.jobs_need_runtime:
        require_running(call)


def _fresh_estimate(call: Call, estimate_id: str) -> Estimate:
    project = call.project
    found = project.state(Queue).estimates.get(estimate_id)
    if found is None:
        raise Refusal("ESTIMATE_NOT_FOUND", "The project has no such estimate. Estimate again.")
    now = project.generation, project.files.manifest_version, project.organization.state(Billing).policy_version
    if (found.generation, found.manifest_version, found.policy_version) != now:
        raise Refusal("ESTIMATE_STALE", "The generation, the saved files or the usage policy changed. Estimate again.")
    return found


def _artifacts(job: Job) -> dict[str, File]:
    """By URI."""
    if job.state == "cancelled":
        raise Refusal("JOB_CANCELLED", "The job was cancelled, so it has no result.")
    if job.state != "succeeded":
        raise Refusal("RESULT_NOT_READY", "The job has not finished yet.")
    artifacts = analyze(job.estimate.bundle).artifacts
    return {f"altifigence://jobs/{job.id}/artifacts/{name}": file for name, file in artifacts.items()}


def _describe_artifact(uri: str, file: File) -> Json:
    return {"uri": uri, "sha256": file.version, "size": len(file.data)}
