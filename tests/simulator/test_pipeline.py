import json

import pytest

from alticheck_simulator import Choices, Cloud, Dropped
from alticheck_simulator.embedded import Endpoint
from alticheck_simulator.engine.presentation import Presenter
from alticheck_simulator.state import clock

IDENTITY = "altifigence.cloud.identity"


@pytest.mark.parametrize(
    ("token", "code", "status"),
    [
        ("unknown", "invalid_token", 401),
        ("legacy", "cloud_reauthorization_required", 401),
        ("readOnly", "insufficient_scope", 403),
        ("outsider", "PROJECT_NOT_FOUND", 200),
        ("viewer", "FORBIDDEN", 200),
    ],
)
def test_identities_that_cannot_write(cloud, project, control, refused, token, code, status):
    control("PUT", f"/projects/{project.id}/members/{cloud.world.named_user('viewer').id}", {"role": "viewer"})
    with refused(code) as caught:
        project.write("a", "", token=token)
    assert caught.value.status == status
    assert "a" not in project.model.files


@pytest.mark.parametrize("entry", [{"released": False}, {"enabled": False}, {"new": True}])
def test_a_closed_catalogue_gate_hides_and_refuses(cloud, control, refused, entry):
    control("PUT", f"/tools/{IDENTITY}", entry)
    assert IDENTITY not in [tool["name"] for tool in cloud.answer_list(cloud.tokens["owner"], None).result["tools"]]
    with refused("TOOL_UNAVAILABLE"):
        cloud.call(IDENTITY)


def test_organization_and_connection_consent(cloud, control, refused):
    control("PUT", f"/tools/{IDENTITY}", {"new": True})
    user = control("POST", "/users", {"organizationId": None})
    token = control("POST", "/connections", {"userId": user["userId"], "tools": [IDENTITY]})["token"]
    assert cloud.call(IDENTITY, token=token)["accountId"] == user["userId"]
    with refused("TOOL_UNAVAILABLE"):
        cloud.call("workspaces.list", token=token)
    control("PUT", f"/organizations/{user['organizationId']}/policy", {"deniedTools": [IDENTITY]})
    with refused("TOOL_UNAVAILABLE"):
        cloud.call(IDENTITY, token=token)


@pytest.mark.parametrize("arguments", [{"extra": 1}, {"generation": "1"}, {"generation": True}, {"generation": 0}])
def test_bad_arguments(project, refused, arguments):
    with refused("INVALID_ARGUMENTS"):
        project.write("a", "", **arguments)


def test_generation(project, control, refused):
    assert control("POST", f"/projects/{project.id}/generation") == {"generation": 2}
    with refused("GENERATION_CONFLICT"):
        project.write("a", "", generation=1)
    saved = project.write("a", "", projectId=project.id.upper())
    assert (saved["projectId"], saved["generation"]) == (project.id, 2)


def test_nda_spares_metadata(project, control, refused):
    control("PUT", f"/projects/{project.id}/nda", {"state": "protected"})
    with refused("NDA_PROJECT_PROTECTED"):
        project.write("a", "")
    assert "a" not in project.model.files
    assert project.call("workspaces.get")["project"]["id"] == project.id


@pytest.mark.parametrize(
    ("action", "code"),
    [
        ("protect-nda", "NDA_PROJECT_PROTECTED"),
        ("unverify-nda", "NDA_PROTECTION_UNVERIFIED"),
        ("raise-generation", "GENERATION_CONFLICT"),
        ("rate-limit", "cloud_rate_limited"),
    ],
)
@pytest.mark.parametrize(("point", "applied"), [("request", False), ("after", True)])
def test_a_late_change_withholds_an_applied_write(cloud, project, refused, action, code, point, applied):
    cloud.inject(action=action, point=point)
    with refused(code):
        project.write("a", "")
    entry = cloud.journal.entries()[-1]
    assert ("a" in project.model.files) == entry["applied"] == applied
    assert entry["delivery"] == ("withheld" if applied else "delivered")


@pytest.mark.parametrize(
    ("point", "applied"), [("request", False), ("before", False), ("after", True), ("reply", True)]
)
def test_drop(cloud, project, point, applied):
    cloud.inject(action="drop", point=point)
    with pytest.raises(Dropped):
        project.write("a", "")
    entry = cloud.journal.entries()[-1]
    assert ("a" in project.model.files) == entry["applied"] == applied
    assert (entry["delivery"], entry["faults"][0]["point"]) == ("dropped", point)


def test_a_fault_counts_only_the_calls_that_match(cloud, project):
    project.write("a", "old")
    elsewhere = cloud.inject(action="drop", projectId=cloud.world.named_projects["main"].id)
    fault = cloud.inject(tool="*.file.read", nth=2, action="change-file", path="a", content="new")
    project.call("workspaces.get")
    assert [project.read("a")["content"] for _ in range(3)] == ["old", "new", "new"]
    assert (fault.fired, elsewhere.fired) == (1, 0)


def test_a_fault_takes_the_clock_no_further_than_its_end(cloud):
    cloud.clock.advance(clock.END - cloud.clock.now - 1)
    cloud.inject(action="advance-clock", seconds=60)
    assert cloud.call(IDENTITY)
    assert cloud.clock.now == clock.END


def test_the_rate_limit_lasts_a_minute(cloud, refused):
    cloud.inject(action="rate-limit")
    for wait in (59, 1):
        with refused("cloud_rate_limited"):
            cloud.call(IDENTITY)
        cloud.clock.advance(wait)
    assert cloud.call(IDENTITY)


@pytest.mark.parametrize(
    ("storage", "fields"), [("full", {"reason", "advice", "planUrl"}), ("full-without-advice", set())]
)
def test_storage(project, control, refused, storage, fields):
    control("PUT", f"/organizations/{project.model.organization.id}/policy", {"storage": storage})
    with refused("STORAGE_LIMIT_EXCEEDED") as caught:
        project.write("a", "")
    assert caught.value.describe().keys() == {"code", *fields}


def test_a_modifier_changes_one_cloud_and_outlasts_a_reset(request_body, refused):
    class Nested(Presenter):
        def payload(self, call, result):
            return {"data": result}

    def modify(cloud):
        cloud.replace_tool(IDENTITY, enforced_schema={})
        del cloud.pipeline["legacy"]
        cloud.presenter = Nested()

    cloud = Cloud(modifiers=[modify])
    cloud.reset()
    _, reply = Endpoint(cloud).exchange(cloud.tokens["owner"], request_body("cloud.identity", {"extra": 1}))
    assert json.loads(reply)["result"]["structuredContent"] == {"data": cloud.call(IDENTITY)}
    assert cloud.call("workspaces.get", projectId=cloud.world.named_projects["main"].id, token="legacy")
    with refused("INVALID_ARGUMENTS"):
        Cloud().call(IDENTITY, extra=1)


def test_choices_shorten_pages():
    cloud = Cloud(choices=Choices(page_share=0.1, tools_per_page=3))
    assert len(cloud.call("workspaces.list")["projects"]) == 5
    first = cloud.answer_list(cloud.tokens["owner"], None).result
    second = cloud.answer_list(cloud.tokens["owner"], first["nextCursor"]).result
    assert [tool["name"] for tool in first["tools"] + second["tools"]] == list(cloud.tools)[:6]
