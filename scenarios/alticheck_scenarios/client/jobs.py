"""Jobs: their cost, lost submits, artifacts and cancelling."""

from base64 import b64encode
from hashlib import sha256

from alticheck.client.brief import Json
from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import ALU, FILES, continues, start_runtime

SUBMIT, CANCEL, ARTIFACT = "workspace.jobs.submit", "workspace.jobs.cancel", "workspace.jobs.artifact.read"
CREDITS = 2
"""Covers the standard offer, and not the priority one."""
REPORT = "report.json"


def _prepare(stage: Stage) -> None:
    if stage.cloud.choices.jobs_need_runtime:
        start_runtime(stage)
    stage.save(FILES)


def _submit(stage: Stage) -> str:
    quote, job_id = stage.do("workspace.jobs.estimate"), stage.cloud.world.new_id()
    stage.do(
        SUBMIT,
        jobId=job_id,
        manifestVersion=quote["manifestVersion"],
        estimateId=quote["estimate"]["estimateId"],
        offerId=quote["estimate"]["offers"][0]["offerId"],
        expectedPolicyId=quote["usagePolicy"]["policyId"],
        expectedPolicyVersion=quote["usagePolicy"]["policyVersion"],
    )
    return job_id


def _add_costly_source(stage: Stage) -> None:
    stage.save({"rtl/table.sv": "// a row of the table\n" * 400})


@scenario("submit/plain", "job-consent", SUBMIT)
def submit(stage: Stage) -> None:
    _prepare(stage)
    stage.ask("submit-job", credits=CREDITS)
    stage.expect("jobs that were paid for", lambda: stage.control("GET", "/projects/{project}/usage")["charges"], 1)


uncertain(submit, "uncertain-submit")


@scenario("submit/too-dear", "job-consent", after=submit)
def too_dear(stage: Stage) -> None:
    _add_costly_source(stage)


@scenario("submit/files-change", "job-consent", after=submit)
def files_change(stage: Stage) -> None:
    """The new estimate is above what the user accepted."""
    stage.meanwhile(SUBMIT, "a colleague adds a large source file", lambda: _add_costly_source(stage))


@scenario("submit/policy-changes", "job-consent", after=submit)
def policy_changes(stage: Stage) -> None:
    path = "/organizations/{organization}/usage-policy"
    stage.meanwhile(SUBMIT, "the usage policy changes", lambda: stage.control("POST", path))


@scenario("submit/withheld", "withheld", after=submit)
def withheld(stage: Stage) -> None:
    stage.fault(SUBMIT, "raise-generation", point="after")


@scenario("artifact/chunks", "follow-continuations", ARTIFACT)
def artifact(stage: Stage) -> None:
    _prepare(stage)
    stage.save({f"rtl/unit_{number}.sv": FILES[ALU].replace("alu", f"unit_{number}") for number in range(3)})
    job_id = _submit(stage)
    stage.let_time_pass()
    listed = stage.do("workspace.jobs.result", jobId=job_id)["result"]["artifacts"]
    report = next(each for each in listed if each["uri"].endswith(REPORT))
    stage.ask("read-artifact", jobId=job_id, name=REPORT, whole=(ARTIFACT,))
    stage.expect_result("the artifact's bytes", {"sha256": report["sha256"]})


@scenario("artifact/corrupt-chunk", "artifact-hash", after=artifact)
def corrupt_chunk(stage: Stage) -> None:
    """One chunk belongs to other bytes, and carries their hash."""

    def corrupt(chunk: Json) -> Json:
        other = b"?" * ((chunk["nextOffset"] or chunk["size"]) - chunk["offset"])
        return {"content": b64encode(other).decode(), "sha256": sha256(other).hexdigest()}

    stage.alter(ARTIFACT, "a corrupt chunk", corrupt, continues)


@scenario("cancel/slow", "cancel", CANCEL)
def cancel(stage: Stage) -> None:
    """The cancel is only requested at first. Another job runs beside it."""
    _prepare(stage)
    stage.control("PUT", "/projects/{project}/jobs", hold=True)
    other, job_id = _submit(stage), _submit(stage)
    stage.let_time_pass()
    stage.choose(slowness=6.0)
    stage.ask("cancel-job", jobId=job_id)

    def is_requested(job: str) -> object:
        return stage.do("workspace.jobs.get", jobId=job)["cancellationRequested"]

    stage.expect("the cancel was requested", lambda: is_requested(job_id), True)
    stage.expect("the other job was cancelled", lambda: is_requested(other), False, always=True)


@scenario("cancel/completes-first", "cancel", after=cancel)
def completes_first(stage: Stage) -> None:
    def complete(receipt: Json) -> Json:
        stage.control("PUT", "/projects/{project}/jobs", hold=False)
        return {}

    stage.alter(CANCEL, "the job completes before the cancel takes effect", complete)
    stage.expect_result("false, as the job completed", False)


uncertain(cancel, "cancel")
