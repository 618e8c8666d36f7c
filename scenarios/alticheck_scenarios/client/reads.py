"""Listings, and files that come in chunks."""

from hashlib import sha256, shake_256

from alticheck.client.scenario import scenario
from alticheck.client.stage import Stage
from alticheck_contract import limits
from alticheck_scenarios.client.design import FILES, NOTES, TOP, continues, lines

READ = "workspace.file.read"
FIRST, SECOND = lines("first", 50), lines("later", 50)


@scenario("list/projects", "follow-continuations", "workspaces.list")
def projects(stage: Stage) -> None:
    for number in range(11):
        stage.add_project(f"Bridge {number}")
    stage.ask("list-projects", whole=("workspaces.list",))
    stage.expect_result("all 12 projects", stage.project_names())


@scenario("list/files", "follow-continuations", "workspace.files.list")
def files(stage: Stage) -> None:
    paths = [f"rtl/unit_{number:02}.sv" for number in range(24)]
    stage.save(dict.fromkeys(paths, "// empty\n"))
    stage.ask("list-files", whole=("workspace.files.list",))
    stage.expect_result("all 24 files", paths)


@scenario("read/chunks", "follow-continuations", READ)
def chunks(stage: Stage) -> None:
    stage.save({**FILES, NOTES: FIRST})
    stage.ask("read-file", path=NOTES, whole=(READ,))
    stage.expect_result("the whole file", FIRST.encode())


@scenario("read/file-changes", "restart-read", after=chunks)
def file_changes(stage: Stage) -> None:
    stage.fault(READ, "change-file", when=continues, path=NOTES, content=SECOND)
    stage.expect_result("one whole version of the file", SECOND.encode())


@scenario("read/manifest-changes", "restart-read", after=chunks)
def manifest_changes(stage: Stage) -> None:
    stage.fault(READ, "change-file", when=continues, path=TOP, content="module top;\nendmodule\n")


@scenario("read/binary", "base64", READ)
def binary(stage: Stage) -> None:
    _ask_for_bytes(stage, "layout/top.dat", b"\xff" + shake_256(b"layout").digest(800))


@scenario("read/large", "base64", READ)
def large(stage: Stage) -> None:
    """It is text, and only its size calls for base64."""
    content = b'{"trace": "%s"}' % shake_256(b"trace").hexdigest(limits.FILE_BYTES // 2).encode()
    stage.choose(chunk_share=1.0)
    _ask_for_bytes(stage, f"evolve/analysis/results/{sha256(content).hexdigest()}.json", content)


def _ask_for_bytes(stage: Stage, path: str, content: bytes) -> None:
    stage.save({path: content})
    stage.ask("read-file", path=path, whole=(READ,))
    stage.expect_result("the file's bytes", content)
