import gc
import weakref

import pytest

SOURCE = {
    "provider": "github",
    "executionMode": "local",
    "remoteUrl": "https://github.com/a/b.git",
    "defaultBranch": "main",
}


def test_the_list_pages_and_holds_only_accessible_projects(cloud):
    first = cloud.call("workspaces.list")
    second = cloud.call("workspaces.list", after=first["nextCursor"])
    assert (len(first["projects"]), len(second["projects"]), second["nextCursor"]) == (50, 9, None)
    seen = [each["id"] for each in cloud.call("workspaces.list", token="viewer")["projects"]]
    assert seen == [cloud.world.named_projects[name].id for name in ("main", "nda")]


def test_update_tells_null_from_omission(project, refused):
    project.call("projects.update", description="text")
    assert project.call("projects.update", name="New")["project"]["description"] == "text"
    assert project.call("projects.update", description=None)["project"]["description"] is None
    with refused("INVALID_ARGUMENTS"):
        project.call("projects.update")


def test_deletion_completes_later_and_frees_the_project(cloud, refused):
    own = {"projectId": cloud.call("projects.create", name="a")["project"]["id"]}
    files = weakref.ref(cloud.world.projects[own["projectId"]].files)
    accepted = cloud.call("projects.delete", own, token="admin")
    assert cloud.call("projects.delete", own) == accepted
    assert cloud.call("workspaces.get", own)["workspace"]["state"] == "deleting"
    with refused("PROJECT_DELETING"):
        cloud.call("workspace.files.list", own)
    cloud.clock.advance(1)
    with refused("PROJECT_NOT_FOUND"):
        cloud.call("workspaces.get", own)
    gc.collect()
    assert files() is None


def test_source_round_trip(project):
    assert project.call("project.source.get") == {"source": None}
    project.call("project.source.put", **SOURCE)
    assert project.call("project.source.get") == {"source": SOURCE}
    assert [project.call("project.source.delete")["removed"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "url",
    ["http://github.com/a/b", "https://gitlab.com/a/b", "https://github.com.example/a/b", "https://u:p@github.com/a/b"],
)
def test_source_is_an_https_repository_at_the_provider(project, refused, url):
    with refused("INVALID_REMOTE_URL"):
        project.call("project.source.put", **SOURCE | {"remoteUrl": url})
