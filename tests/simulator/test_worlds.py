import os
import subprocess
import sys
from pathlib import Path

import pytest

from alticheck.targets.embedded import EmbeddedTarget
from alticheck_contract import PREFIX
from alticheck_simulator import Cloud, Dropped
from alticheck_simulator.profiles import PROFILES
from alticheck_simulator.world_file import WorldError, load_world

EXAMPLE = Path(__file__).parents[2] / "examples/world/world.toml"
SMALL = 'format = 1\n[organizations.o]\n[users.u]\norganization = "o"\n'
PROJECT = SMALL + '[projects.p]\nowner = "u"\n'


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "world.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_world(tmp_path / "world.toml")

    return from_text


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "design/.git").mkdir(parents=True)
    (tmp_path / "design/.git/config").write_text("private")
    (tmp_path / "design/a.sv").write_text("module a; endmodule")
    (tmp_path / "outside.txt").write_text("private")
    return tmp_path / "design"


def test_the_example_does_what_it_says(refused):
    cloud = Cloud(populate=load_world(EXAMPLE))
    cloud.reset()
    ids = {each["slug"]: each["id"] for each in cloud.call("workspaces.list")["projects"]}
    assert [each["slug"] for each in cloud.call("workspaces.list", token="reviewer")["projects"]] == ["blinker"]
    own = {"projectId": ids["blinker"], "generation": 1}
    assert cloud.call("workspace.git.status", own)["entries"] == []
    with refused("NDA_PROJECT_PROTECTED"):
        cloud.call("workspace.files.list", projectId=ids["customer-core"])
    with refused("insufficient_scope"):
        cloud.call("projects.create", name="a", token="dashboard")
    with refused("TOOL_UNAVAILABLE"):
        cloud.call("ai.chat")

    def write(path):
        manifest = cloud.call("workspace.files.list", projectId=ids["blinker"])["manifestVersion"]
        file = {"path": path, "encoding": "utf-8", "content": "", "fileVersion": None}
        cloud.call("workspace.file.write", own | file, manifestVersion=manifest)

    write("a")
    with pytest.raises(Dropped):
        write("b")
    files = cloud.call("workspace.files.list", projectId=ids["blinker"])["files"]
    assert [each["path"] for each in files] == ["a", "b", "rtl/blinker.sv", "tb/blinker_tb.sv"]


def test_a_bom_and_crlf_change_nothing(load):
    assert load("\ufeff" + PROJECT.replace("\n", "\r\n")) == load(PROJECT)


def test_the_first_user_stands_in_for_the_owner(load):
    tokens = Cloud(populate=load(SMALL)).tokens
    assert tokens["owner"] == tokens["u"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "format = 1"),
        ("format = 2\nnew = true", "upgrade"),
        ("format = 1", "users.NAME"),
        (SMALL + "role = owner", "line 5"),
        (SMALL.encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "deeply"),
        ("#" * 2**21, "at most"),
        (SMALL + 'rol = "admin"', "users.u: Object contains unknown field `rol`"),
        (SMALL + '"a\\n\\u001b" = 1', r"a\n\x1b"),
        (SMALL + 'role = "boss"', "users.u.role"),
        (SMALL + '[users."a b"]', "'a b'"),
        (SMALL.replace('"o"', '"x"'), "no organization 'x'"),
        (SMALL + '[connections.c]\nuser = "u"\nscopes = ["all"]', "no scope 'all'"),
        (SMALL + '[connections.c]\nuser = "u"\ntools = ["file.raed"]', "file.raed"),
        (PROJECT + 'members = { v = "viewer" }', "no user 'v'"),
        (PROJECT + 'members = { u = "viewer" }', "is the owner"),
        (PROJECT + 'folder = "none"', "No such file"),
        (SMALL + '[[faults]]\naction = "delay"', "fault 1: the action delay needs seconds"),
        (SMALL + '[[faults]]\naction = "drop"\nproject = "p"', "no project 'p'"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_a_broken_world_is_one_line(load, text, cause):
    with pytest.raises(WorldError) as caught:
        load(text)
    assert cause in str(caught.value)
    assert str(caught.value).isprintable()


def test_a_folder_gives_its_files_and_inner_links(load, folder):
    (folder / "b.sv").symlink_to("a.sv")
    assert list(load(PROJECT + 'folder = "design"').contents["p"]) == ["a.sv", "b.sv"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("../outside.txt"), "leads out"),
        (lambda path: path.symlink_to(".."), "leads out"),
        (lambda path: path.symlink_to("."), "regular file"),
        (lambda path: path.symlink_to(path.name), "regular file"),
        (os.mkfifo, "regular file"),
        (lambda path: path.write_bytes(bytes(2**20 + 1)), "at most"),
    ],
)
def test_a_folder_names_what_it_cannot_take(load, folder, make, cause):
    make(folder / "odd")
    with pytest.raises(WorldError, match=f"'odd'.*{cause}"):
        load(PROJECT + 'folder = "design"')


def test_serve_refuses_a_broken_world_before_it_touches_the_journal(tmp_path):
    (tmp_path / "journal").write_text("earlier")
    command = [sys.executable, "-m", "alticheck", "serve", "--stdio", "--world", "none.toml", "--journal", "journal"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n"), (tmp_path / "journal").read_text()) == (2, 1, "earlier")


def test_the_embedded_target_takes_a_profile_and_a_dialect():
    channel = EmbeddedTarget(0, {"profile": ["plugin"], "dialect": ["0"]}).connect(None)
    tools = channel.request("tools/list", {}).response["result"]["tools"]
    assert [tool["annotations"]["readOnlyHint"] and "outputSchema" not in tool for tool in tools] == [True] * 5


def test_the_local_profile_lists_a_tool_that_answers_501(refused):
    cloud = Cloud(modifiers=[PROFILES["local"]])
    listed = {tool["name"] for tool in cloud.answer_list(cloud.tokens["owner"], None).result["tools"]}
    assert PREFIX + "workspace.git.transfer" in listed and PREFIX + "ai.chat" not in listed
    with refused("NOT_IMPLEMENTED") as caught:
        cloud.call("workspace.git.transfer")
    assert caught.value.status == 501
