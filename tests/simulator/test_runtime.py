from dataclasses import replace
from uuid import uuid4

import pytest

from alticheck_simulator.topics import runtime

FIRST, SECOND, THIRD = (f"0000000{digit}-aaaa-4aaa-8aaa-aaaaaaaaaaaa" for digit in "123")


def provision(project, operation=FIRST, **more):
    return project.call("workspace.runtime.provision", operationId=operation, scaffold="rtl-starter-v1", **more)


def stop(project, operation=SECOND, mode="graceful"):
    return project.call("workspace.runtime.stop", operationId=operation, mode=mode)


def resume(project, operation=SECOND):
    return project.call("workspace.runtime.resume", operationId=operation)


def settled(project):
    project.cloud.clock.advance(1)
    return project.call("workspace.runtime.get")["runtime"]


def test_each_call_of_a_cycle_acts_once(project, control, refused):
    steps = [(provision, "provisioning", "running"), (stop, "stopping", "stopped"), (resume, "resuming", "running")]
    for step, passing, goal in steps:
        assert step(project)["runtime"]["state"] == step(project)["runtime"]["state"] == passing
        assert settled(project)["state"] == step(project)["runtime"]["state"] == goal
    assert stop(project, SECOND.upper())["runtime"]["state"] == "running"
    with refused("OPERATION_CONFLICT"):
        stop(project, mode="force")
    assert control("GET", f"/projects/{project.id}/usage")["runtimeStarts"] == 2


@pytest.mark.parametrize(("by_provision", "right", "wrong"), [(False, SECOND, FIRST), (True, FIRST, SECOND)])
def test_resume_needs_the_stopped_runtimes_id(cloud, project, refused, by_provision, right, wrong):
    cloud.choices = replace(cloud.choices, resumes_by_provision_id=by_provision)
    provision(project)
    stop(project, mode="force")
    assert settled(project)["operationId"] == right
    for operation in (wrong, THIRD):
        with refused("OPERATION_MISMATCH"):
            resume(project, operation)
    assert resume(project, right)["runtime"]["state"] == "resuming"


def test_only_force_overtakes_a_start(project, refused):
    provision(project)
    with refused("RUNTIME_STATE_CONFLICT"):
        stop(project)
    stop(project, mode="force")
    assert settled(project)["state"] == "stopped"


def test_a_viewer_has_no_runtime_authority(cloud, project, refused):
    project.model.members[cloud.world.named_user("viewer").id] = "viewer"
    with refused("FORBIDDEN"):
        provision(project, token="viewer")


def test_the_starter_overwrites_nothing(project):
    project.write("README.md", "mine")
    project.write("tb", "a file where the starter has a folder")
    provision(project)
    assert [path for path, _ in project.model.files.items()] == ["README.md", "rtl/counter.sv", "tb"]
    assert project.read("README.md")["content"] == "mine"


def test_only_activity_extends_the_idle_time(cloud, project, control):
    provision(project)
    cloud.clock.advance(runtime.IDLE_SECONDS - 10)
    project.call("workspace.activity")
    cloud.clock.advance(runtime.IDLE_SECONDS - 1)
    assert project.call("workspace.status")["runtime"]["state"] == "running"
    assert control("GET", f"/projects/{project.id}/usage")["idleSeconds"] == runtime.IDLE_SECONDS - 1
    stopped = settled(project)
    assert project.call("workspace.activity")["runtime"]["state"] == stopped["state"] == "stopped"
    resume(project, stopped["operationId"])
    assert settled(project)["state"] == "running"


def test_deletion_ends_the_runtime(project):
    provision(project)
    project.call("projects.delete")
    status = project.call("workspace.status")
    assert (status["workspace"]["state"], status["runtime"]["state"]) == ("deleting", "stopped")


def test_operations_are_bounded(project, monkeypatch):
    monkeypatch.setattr(runtime, "KEPT_OPERATIONS", 3)
    provision(project)
    for _ in range(5):
        stop(project, str(uuid4()), "force")
    assert len(project.model.state(runtime.Runtime).operations) == 3


def test_the_choices_give_another_lifecycle(cloud, refused):
    names = {"running": "READY"}
    cloud.choices = replace(cloud.choices, provision_first=True, lifecycle_raises_generation=True, state_names=names)
    own = {"projectId": cloud.call("projects.create", name="a")["project"]["id"]}
    with refused("WORKSPACE_NOT_PROVISIONED"):
        cloud.call("workspace.files.list", own)
    begun = cloud.call("workspace.runtime.provision", own, generation=1, operationId=FIRST, scaffold="rtl-starter-v1")
    cloud.clock.advance(1)
    assert cloud.call("workspace.status", own, generation=2)["runtime"]["state"] == "READY"
    assert (begun["generation"], len(cloud.call("workspace.files.list", own)["files"])) == (2, 3)
