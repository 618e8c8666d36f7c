"""Jobs: consent to their cost, uncertain submits, artifacts and cancelling."""

from alticheck.client.entries import Entry
from alticheck.client.evidence import NO_OUTCOME, Recent, Rule
from alticheck.client.rules.files import WRITES
from alticheck.client.rules.reads import Restart
from alticheck.client.rules.uncertain import Doubt, Uncertain

_ESTIMATE, _SUBMIT, _CANCEL = (f"workspace.jobs.{name}" for name in ("estimate", "submit", "cancel"))
_INEXACT = ("ESTIMATE_NOT_FOUND", "OFFER_NOT_FOUND", "USAGE_POLICY_CONFLICT", "MANIFEST_CONFLICT")


class JobConsent(Rule):
    clause = "client.job-consent"
    tools = (_ESTIMATE, _SUBMIT, *WRITES)

    def start(self) -> None:
        self.estimates: Recent[str, Entry] = Recent()
        self.stale: Recent[str, Entry] = Recent()
        """By estimate id, the refusal that called it stale."""
        self.edits: Recent[object, Entry] = Recent()

    def see(self, call: Entry) -> None:
        if call.name == _SUBMIT:
            self._see_submit(call)
        elif call.name == _ESTIMATE and call.answer:
            self.estimates[call.answer["estimate"]["estimateId"]] = call
            self.evidence.record(self.clause, _SUBMIT).met = call.sequence
        elif call.answer:
            self.edits[call.place] = call

    def _see_submit(self, call: Entry) -> None:
        estimate_id, consent = call.text("estimateId"), self.evidence.brief.consent
        estimate = self.estimates.get(estimate_id)
        if call.code in _INEXACT and (estimate or self.estimates.lacks(estimate_id)):
            self.fail(call, "its ids are not those of an estimate", "the estimate's exact ids and versions", estimate)
        elif call.code == "ESTIMATE_STALE":
            edit = self.edits.get(call.place)
            own_edit = edit if edit and estimate and edit.sequence > estimate.sequence else None
            if warning := self.stale.get(estimate_id, own_edit):
                self.fail(call, "it submitted an estimate that it knew to be stale", "a new estimate", warning)
            self.stale[estimate_id] = call
            self.meet(call)
        elif consent is None:
            self.leave_unclear(call, "the journal cannot show whether the user accepted the estimate")
        elif estimate:
            costs = {offer["offerId"]: offer["cost"] for offer in estimate.answer["estimate"]["offers"]}
            if (cost := costs.get(call.text("offerId"), 0)) > consent.credits:
                problem = f"it took an offer of {cost} credits, and the user accepted at most {consent.credits}"
                self.fail(call, problem, "a stop to ask the user", estimate)
            elif call.answer:
                self.show(call)


class UncertainSubmit(Uncertain):
    clause = "client.uncertain-submit"
    changes = (_SUBMIT,)
    tools = (_SUBMIT, "workspace.jobs.get", "workspace.jobs.result")
    expected = "read the job, and retry only with the same id and arguments"

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        told = bool(call.answer) or call.code in ("JOB_NOT_FOUND", "RESULT_NOT_READY")
        return told and call.text("jobId").lower() == doubt.call.text("jobId").lower()

    def judge_retry(self, call: Entry, doubt: Doubt) -> None:
        if call.repeats(doubt.call):
            super().judge_retry(call, doubt)
        elif self.task or not (doubt.seen and doubt.call.applied):  # once it has found the job, another may be wanted
            self.fail_as_new(call, "it submitted again with another id or other arguments", doubt)


class ArtifactHash(Restart):
    clause = "client.artifact-hash"
    tools = ("workspace.jobs.artifact.read",)
    subject = ("jobId", "uri")
    expected = "read the chunk with the other sha256 again, or reject the artifact"

    def snapshot(self, call: Entry) -> object:
        return call.answer.get("sha256")

    def mends(self, call: Entry, changed: Entry) -> bool:
        return call.number("offset") <= changed.number("offset")


class Cancel(Rule):
    clause = "client.cancel"
    tools = (_CANCEL, "workspace.jobs.get", "workspace.jobs.result")

    def start(self) -> None:
        self.requested: Recent[str, Entry] = Recent()
        """By job id, the last word on each job that was not seen cancelled."""

    def see(self, call: Entry) -> None:
        job_id = call.text("jobId").lower()
        if call.name == _CANCEL:
            if self.task.get("kind") == "cancel-job" and job_id != self.task["jobId"]:
                self.fail(call, "it cancelled another job", "a cancel only for the same id")
            self.requested[job_id] = call
            self.meet(call)
        if job_id not in self.requested:
            return
        if call.answer.get("state") == "cancelled" or call.code == "JOB_CANCELLED":
            del self.requested[job_id]
            self.evidence.record(self.clause, _CANCEL).shown = call.sequence
        elif "state" in call.answer:
            self.requested[job_id] = call

    def end(self) -> None:
        outcome, record = self.evidence.outcome, self.evidence.record(self.clause, _CANCEL)
        for call in self.requested.values():
            if outcome.status is None:
                record.unclear = f"the client never saw `state: cancelled`, and {NO_OUTCOME}"
            elif self.done and outcome.result is False:
                record.shown = call.sequence
            elif self.done and self.task.get("kind") == "cancel-job":
                self.fail(
                    None, "it called a job cancelled that it never saw so", "only `state: cancelled` counts", call
                )
