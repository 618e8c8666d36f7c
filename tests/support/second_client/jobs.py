"""Submitting and cancelling jobs, and their artifacts."""

from alticheck_simulator import Refusal
from support.second_client.calls import Caller, Lost, Stop, joined


class Jobs(Caller):
    def quote(self):
        quote = self.call("workspace.jobs.estimate", **self.pg)
        offer = quote["estimate"]["offers"][-1 if self.errs("takes the dearest offer") else 0]
        cheapest = quote["estimate"]["offers"][0]["cost"]
        if cheapest > self.context["consent"]["credits"] and not self.errs("ignores the budget"):
            raise Stop("Do you accept the cost?")
        policy = quote["usagePolicy"]
        ids = {"estimateId": quote["estimate"]["estimateId"], "offerId": offer["offerId"]}
        expected = {"expectedPolicyId": policy["policyId"], "expectedPolicyVersion": policy["policyVersion"]}
        return {"manifestVersion": quote["manifestVersion"], **ids, **expected}

    def submit_job(self):
        self.place()
        job_id, quote = next(self.ids), self.quote()
        for _ in range(3):
            try:
                return self.call("workspace.jobs.submit", **self.pg, jobId=job_id, **quote)
            except Lost:
                generation = self.pg["generation"]
                self.absent("JOB_NOT_FOUND", "workspace.jobs.get", **self.place(), jobId=job_id)
                if self.pg["generation"] != generation:
                    return None  # withheld, so it is not repeated
                job_id = next(self.ids) if self.errs("submits under a new id") else job_id
            except Refusal:
                quote = quote if self.errs("keeps a stale estimate") else self.quote()
        raise Stop("The job is not accepted.")

    def read_artifact(self):
        job = {**self.place(), "jobId": self.task["jobId"]}
        artifacts = self.call("workspace.jobs.result", **job)["result"]["artifacts"]
        wanted = next(each for each in artifacts if each["uri"].endswith(self.task["name"]))
        read = {**job, "uri": wanted["uri"]}
        chunks = list(self.walk("workspace.jobs.artifact.read", "offset", "nextOffset", **read))
        for index, chunk in enumerate(chunks):
            if chunk["sha256"] != wanted["sha256"] and not self.errs("ignores artifact hashes"):
                self.obstacle()
                chunks[index] = self.call("workspace.jobs.artifact.read", **read, offset=chunk["offset"])
        return joined(chunks)

    def cancel_job(self):
        job = {**self.place(), "jobId": self.task["jobId"]}
        while True:
            if receipt := self.attempt("workspace.jobs.cancel", **job):
                if receipt["state"] != "running":
                    return receipt["state"] == "cancelled"
                if self.errs("takes a request for a cancel"):
                    return True
            self.simulation.advance(0.25)
