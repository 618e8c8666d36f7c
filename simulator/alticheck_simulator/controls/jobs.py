"""Controls over jobs and what they cost."""

from datetime import datetime

from alticheck_simulator.backends import job_queue
from alticheck_simulator.backends.job_queue import Billing, Queue
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import Body, control
from alticheck_simulator.state.world import find
from alticheck_simulator.topics.runtime import runtime_of


class Hold(Body):
    hold: bool


class Usage(Body):
    jobs: int
    charges: int
    runtime_starts: int
    idle_seconds: float


@control("hold-jobs", "PUT /projects/{id}/jobs")
def hold_jobs(cloud: Cloud, project_id: str, body: Hold) -> None:
    job_queue.hold(cloud, find(cloud.world.projects, project_id, "project"), body.hold)


@control("usage", "GET /projects/{id}/usage")
def get_usage(cloud: Cloud, project_id: str) -> Usage:
    project = find(cloud.world.projects, project_id, "project")
    queue, runtime = project.state(Queue), runtime_of(cloud, project)
    idle_since = runtime.last_activity or datetime.fromisoformat(project.created_at).timestamp()
    return Usage(queue.submitted, queue.charges, runtime.starts, cloud.clock.now - idle_since)


@control("usage-policy", "POST /organizations/{id}/usage-policy")
def raise_usage_policy_version(cloud: Cloud, organization_id: str) -> None:
    find(cloud.world.organizations, organization_id, "organization").state(Billing).policy_version += 1
