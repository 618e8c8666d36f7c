from base64 import b64decode
from hashlib import sha256
from uuid import uuid4

import pytest

from alticheck_simulator.backends import job_queue

JOB = "00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa"


def accept_estimate(project, job=JOB):
    reply = project.call("workspace.jobs.estimate")
    return {
        "jobId": job,
        "manifestVersion": reply["manifestVersion"],
        "estimateId": reply["estimate"]["estimateId"],
        "offerId": reply["estimate"]["offers"][0]["offerId"],
        "expectedPolicyId": reply["usagePolicy"]["policyId"],
        "expectedPolicyVersion": reply["usagePolicy"]["policyVersion"],
    }


def job(project, action, **arguments):
    return project.call(f"workspace.jobs.{action}", **{"jobId": JOB} | arguments)


@pytest.fixture
def accepted(project):
    project.write("a.sv", "// module ghost\nmodule a; endmodule\n")
    project.write("notes.md", "x" * 30_000)
    return accept_estimate(project)


@pytest.fixture
def usage(project, control):
    return lambda: tuple(
        control("GET", f"/projects/{project.id}/usage")[name] for name in ("jobs", "charges", "runtimeStarts")
    )


def test_a_repeated_submit_makes_one_job(project, accepted, usage, refused):
    assert usage() == (0, 0, 0)
    first = job(project, "submit", **accepted)
    project.write("a.sv", "changed")
    assert job(project, "submit", **accepted) == first
    with refused("JOB_ID_CONFLICT"):
        job(project, "submit", **accept_estimate(project))
    assert usage() == (1, 1, 0)


@pytest.mark.parametrize(
    ("flaw", "code"),
    [
        ({"estimateId": JOB}, "ESTIMATE_NOT_FOUND"),
        ({"offerId": JOB}, "OFFER_NOT_FOUND"),
        ({"manifestVersion": "0" * 64}, "MANIFEST_CONFLICT"),
        ({"expectedPolicyId": JOB}, "USAGE_POLICY_CONFLICT"),
        ({"expectedPolicyVersion": 2}, "USAGE_POLICY_CONFLICT"),
    ],
)
def test_a_submit_is_exact(project, accepted, usage, refused, flaw, code):
    with refused(code):
        job(project, "submit", **accepted | flaw)
    assert usage() == (0, 0, 0)


@pytest.mark.parametrize("change", ["generation", "files", "policy"])
def test_a_change_makes_an_estimate_stale(project, accepted, control, refused, change):
    {
        "generation": lambda: control("POST", f"/projects/{project.id}/generation"),
        "files": lambda: project.write("notes.md", "other"),
        "policy": lambda: control("POST", f"/organizations/{project.model.organization.id}/usage-policy"),
    }[change]()
    with refused("ESTIMATE_STALE"):
        job(
            project, "submit", **accept_estimate(project) | {name: accepted[name] for name in ("estimateId", "offerId")}
        )


def test_the_bundle_counts_serialized_sources(project, refused):
    with refused("NO_SOURCES"):
        accept_estimate(project)
    project.write("a.vh", "x" * 24_000)
    accept_estimate(project)
    project.write("a.vh", "\n" * 24_000)
    with refused("BUNDLE_TOO_LARGE"):
        accept_estimate(project)


def test_the_result_comes_from_the_submitted_sources(cloud, project, accepted, refused):
    job(project, "submit", **accepted)
    project.write("a.sv", "module later; endmodule")
    with refused("RESULT_NOT_READY"):
        job(project, "result")
    cloud.clock.advance(1)
    result = job(project, "result")["result"]
    assert result["summary"] == {"files": 1, "lines": 2, "modules": ["a"]}
    artifact, chunks, offset = result["artifacts"][0], [], 0
    while offset is not None:
        chunk = job(project, "artifact.read", uri=artifact["uri"], offset=offset)
        chunks.append(b64decode(chunk["content"]))
        offset = chunk["nextOffset"]
    assert (len(chunks), len(chunks[0]), sha256(b"".join(chunks)).hexdigest()) == (3, 16_384, artifact["sha256"])


def test_cleanup_and_settlement_lag_behind_cancellation(cloud, project, accepted, control, refused):
    billing = project.model.organization.state(job_queue.Billing)
    before = billing.credits
    control("PUT", f"/projects/{project.id}/jobs", {"hold": True})
    job(project, "submit", **accepted)
    cloud.clock.advance(100)
    assert billing.credits < before
    with refused("FORBIDDEN"):
        job(project, "cancel", token="admin")
    seen = []
    for seconds in (0.11, 0.05, 0.1, 1):
        reply = job(project, "cancel")
        seen.append(" ".join(reply[name] for name in ("state", "cleanup", "settlement")))
        cloud.clock.advance(seconds)
    assert seen == [
        "running pending pending",
        "cancelled pending pending",
        "cancelled done pending",
        "cancelled done done",
    ]
    control("PUT", f"/projects/{project.id}/jobs", {"hold": False})
    assert (job(project, "get")["state"], billing.credits) == ("cancelled", before)


def test_completion_can_win_the_race_with_cancellation(cloud, project, accepted):
    job(project, "submit", **accepted)
    cloud.clock.advance(0.25)
    assert job(project, "cancel")["state"] == "running"
    cloud.clock.advance(1)
    reply = job(project, "get")
    assert (reply["state"], reply["cancellationRequested"], reply["refundedCredits"]) == ("succeeded", True, 0)
    assert job(project, "result")["result"]["summary"]["modules"] == ["a"]


def test_deletion_cancels_jobs(project, accepted):
    job(project, "submit", **accepted)
    project.call("projects.delete")
    assert project.model.state(job_queue.Queue).jobs[JOB].state == "cancelled"


def test_a_forgotten_job_is_not_charged_again(cloud, project, accepted, control, refused, monkeypatch):
    monkeypatch.setattr(job_queue, "KEPT_JOBS", 1)
    control("PUT", f"/projects/{project.id}/jobs", {"hold": True})
    job(project, "submit", **accepted)
    cloud.clock.advance(1)
    second = accept_estimate(project, str(uuid4()))
    with refused("TOO_MANY_JOBS"):
        job(project, "submit", **second)
    control("PUT", f"/projects/{project.id}/jobs", {"hold": False})
    job(project, "submit", **second)
    with refused("ESTIMATE_NOT_FOUND"):
        job(project, "submit", **accepted)
