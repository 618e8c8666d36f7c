import pytest


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/faults", {"action": "explode"}, 400, "explode"),
        ("POST", "/faults", {"action": "delay"}, 400, "seconds"),
        ("POST", "/faults", {"action": "drop", "tool": "file.raed"}, 400, "file.raed"),
        ("POST", "/clock", {"seconds": -1}, 400, "seconds"),
        ("POST", "/users", {"organisationId": None}, 400, "organisationId"),
        ("PUT", "/projects/none/nda", {"state": "open"}, 404, "none"),
        ("GET", "/journal?after=x", None, 400, "after"),
        ("GET", "/reset", None, 405, "POST"),
        ("GET", "/nothing", None, 404, "nothing"),
    ],
)
def test_a_bad_request_is_told_its_cause(endpoint, method, path, body, status, cause):
    got, answer = endpoint.control(method, path, body)
    assert got == status
    assert cause in answer["error"]


def test_files_are_saved_all_or_none(project, endpoint):
    status, _ = endpoint.control("POST", f"/projects/{project.id}/files", {"files": {"a": "", "a/b": ""}})
    assert (status, len(project.model.files)) == (400, 0)


def test_a_removed_fault_stops_firing(cloud, control):
    start = control("GET", "/clock")["now"]
    path = "/faults/" + control("POST", "/faults", {"action": "advance-clock", "seconds": 5, "times": 9})["id"]
    cloud.call("cloud.identity")
    assert control("GET", path)["fired"] == control("DELETE", path)["fired"] == 1
    cloud.call("cloud.identity")
    assert control("POST", "/clock", {"seconds": 1})["now"] == start + 6


def test_reset_restores_the_first_world(cloud, project, control):
    tokens = dict(cloud.tokens)
    control("POST", "/reset")
    assert project.id not in cloud.world.projects
    assert cloud.tokens == tokens
    assert [entry["kind"] for entry in control("GET", "/journal")["entries"]] == ["reset", "control"]


def test_the_document_has_every_control(control):
    paths = control("GET", "/openapi.json")["paths"]
    tags = {tag for path in paths.values() for operation in path.values() for tag in operation["tags"]}
    assert tags == {"discovery", *control("GET", "/capabilities")["controls"]}
    assert paths["/journal"]["get"]["parameters"][0]["name"] == "after"


def test_deleting_a_fault_lifts_its_limit_alone(cloud, control, refused):
    faults = ["/faults/" + control("POST", "/faults", {"action": "rate-limit"})["id"] for _ in range(2)]
    for path in faults:
        with refused("cloud_rate_limited"):
            cloud.call("cloud.identity")
        control("DELETE", path)
    assert cloud.call("cloud.identity")


@pytest.mark.parametrize("legacy", [False, True])
def test_a_refresh_keeps_the_authorization(cloud, project, control, refused, legacy):
    made = control("POST", "/connections", {"userId": cloud.world.named_user("owner").id, "legacy": legacy})
    assert set(made) == {"token", "refreshToken"}
    tokens = {control("POST", "/refresh", {"refreshToken": made["refreshToken"]})["token"] for _ in range(2)}
    assert len(tokens - {made["token"]}) == 2
    if legacy:
        with refused("cloud_reauthorization_required"):
            project.call("workspaces.get", token=tokens.pop())
    else:
        assert project.call("workspaces.get", token=tokens.pop())
