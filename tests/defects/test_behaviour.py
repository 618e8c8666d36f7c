import pytest

from alticheck_contract import TOOLS
from alticheck_simulator import Cloud
from alticheck_simulator.defects import defect
from alticheck_simulator.state.refusals import Refusal


def planted(name):
    return Cloud(modifiers=[defect(name)])


def workspace(cloud, name="main"):
    return {"projectId": cloud.world.named_projects[name].id, "generation": 1}


def test_a_form_changes_only_its_own_tool():
    cloud = planted("nda/unguarded@workspace.git.refs")

    assert cloud.call("workspace.git.refs", workspace(cloud, "nda"))["refs"]
    with pytest.raises(Refusal, match="NDA_PROJECT_PROTECTED"):
        cloud.call("workspace.git.status", workspace(cloud, "nda"))


def test_a_defect_survives_a_reset():
    cloud = planted("reads/projects-page-of-51")
    cloud.reset()

    assert len(cloud.call("workspaces.list")["projects"]) == 51


def test_a_race_is_never_met_by_a_client_that_waits():
    cloud = planted("files/write-races")
    manifest = cloud.world.named_projects["main"].files.manifest_version
    write = {**workspace(cloud), "manifestVersion": manifest, "fileVersion": None, "encoding": "utf-8", "content": "x"}
    cloud.call("workspace.file.write", write, path="one")

    with pytest.raises(Refusal, match="MANIFEST_CONFLICT"):
        cloud.call("workspace.file.write", write, path="two")


def test_validates_nothing_takes_a_call_that_is_wrong_in_every_way():
    cloud = planted("broad/validates-nothing")
    stale = {"generation": 9, "manifestVersion": "old", "fileVersion": "old", "surplus": True}

    deleted = cloud.call("workspace.file.delete", workspace(cloud, "nda") | stale, token="outsider", path="README.md")

    assert deleted["path"] == "README.md"


def test_refuses_everything_still_lists_its_tools():
    cloud = planted("broad/refuses-everything")

    assert len(cloud.answer_list(cloud.tokens["owner"], None).result["tools"]) == len(TOOLS)
    with pytest.raises(Refusal, match="REFUSED"):
        cloud.call("cloud.identity")
