"""A project's jobs on the clock, and the credit that pays for them."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from alticheck_simulator.engine.registry import on_deletion
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import Project
from alticheck_simulator.state.refusals import Json, Refusal

State = Literal["queued", "running", "succeeded", "cancelled"]
Progress = Literal["none", "pending", "done"]

QUEUE_SECONDS = 0.05
RUN_SECONDS = {"standard": 0.25, "priority": 0.15}
CANCEL_SECONDS = 0.1
CLEANUP_SECONDS = 0.05
SETTLEMENT_SECONDS = 0.1
KEPT_ESTIMATES = 128
KEPT_JOBS = 128


@dataclass
class Billing:
    """Of an organization."""

    credits: int = 10**9
    policy_version: int = 1


@dataclass(frozen=True)
class Offer:
    tier: str
    credits: int


@dataclass(frozen=True)
class Estimate:
    id: str
    generation: int
    manifest_version: str
    policy_version: int
    bundle: bytes
    offers: dict[str, Offer]


@dataclass(eq=False)
class Job:
    id: str
    estimate: Estimate
    offer: Offer
    request: Json
    """The arguments that a repeated submit must have."""
    state: State = "queued"
    overdue: bool = False
    """Whether only the hold keeps it from completing."""
    cancellation_requested: bool = False
    cleanup: Progress = "none"
    settlement: Progress = "none"
    refunded: int = 0

    @property
    def ended(self) -> bool:
        return self.state in ("succeeded", "cancelled")


@dataclass
class Queue:
    """Of a project."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    held: bool = False
    submitted: int = 0
    charges: int = 0

    def add_estimate(self, estimate: Estimate) -> None:
        self.estimates[estimate.id] = estimate
        if len(self.estimates) > KEPT_ESTIMATES:
            del self.estimates[next(iter(self.estimates))]

    def make_room(self) -> None:
        if len(self.jobs) < KEPT_JOBS:
            return
        oldest = next((job for job in self.jobs.values() if job.ended), None)
        if oldest is None:
            raise Refusal("TOO_MANY_JOBS", f"A project has at most {KEPT_JOBS} unfinished jobs.")
        del self.jobs[oldest.id]
        self.estimates.pop(oldest.estimate.id, None)  # so that a late repeat of its submit cannot charge again


def start(cloud: CloudState, project: Project, job: Job) -> None:
    queue, billing = project.state(Queue), project.organization.state(Billing)
    if billing.credits < job.offer.credits:
        raise Refusal("INSUFFICIENT_CREDIT", "The organization has too little credit for that offer.")
    queue.make_room()
    billing.credits -= job.offer.credits
    queue.charges += 1
    queue.jobs[job.id] = job
    queue.submitted += 1

    def run() -> None:
        if not job.ended:
            job.state = "running"
            cloud.transition(RUN_SECONDS[job.offer.tier], partial(_complete, cloud, project, job))

    cloud.transition(QUEUE_SECONDS, run)


def request_cancellation(cloud: CloudState, project: Project, job: Job) -> None:
    """The job goes on meanwhile, and may complete first."""
    job.cancellation_requested = True
    if not job.ended:
        job.cleanup = job.settlement = "pending"
        cloud.transition(CANCEL_SECONDS, partial(_end, cloud, project, job, "cancelled"))


def hold(cloud: CloudState, project: Project, held: bool) -> None:
    queue = project.state(Queue)
    queue.held = held
    for job in queue.jobs.values():
        if job.overdue:
            _complete(cloud, project, job)


@on_deletion
def cancel_all(cloud: CloudState, project: Project) -> None:
    for job in project.state(Queue).jobs.values():
        _end(cloud, project, job, "cancelled")


def _complete(cloud: CloudState, project: Project, job: Job) -> None:
    job.overdue = project.state(Queue).held
    if not job.overdue:
        _end(cloud, project, job, "succeeded")


def _end(cloud: CloudState, project: Project, job: Job, state: State) -> None:
    if job.ended:
        return
    job.state = state
    if state == "succeeded":
        job.cleanup = job.settlement = "done"
        return
    job.cleanup = job.settlement = "pending"

    def clean_up() -> None:
        job.cleanup = "done"
        cloud.transition(SETTLEMENT_SECONDS, settle)

    def settle() -> None:
        job.settlement, job.refunded = "done", job.offer.credits
        project.organization.state(Billing).credits += job.refunded

    cloud.transition(CLEANUP_SECONDS, clean_up)
