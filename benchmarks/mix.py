"""A client's session on the default world's main project: it looks around, edits a file and commits."""

from typing import Any

from alticheck_simulator import Cloud
from benchmarks.bare_client import Json

Calls = list[tuple[str, Json]]

_PATH = "rtl/counter.sv"
_SOURCE = (
    "module counter (input logic clk, output logic [7:0] count);\n  always_ff @(posedge clk) count++;\nendmodule\n"
)


def record_mix() -> Calls:
    """The session ends with the files that it began with, so any Cloud of seed 0 accepts it again and again."""
    cloud, calls = Cloud(), Calls()
    project = {"projectId": cloud.world.named_projects["main"].id}

    def call(tool: str, **arguments: Any) -> Json:
        calls.append((tool, arguments))
        return cloud.call(tool, arguments)

    call("cloud.identity")
    call("workspaces.list")
    workspace = {**project, "generation": call("workspaces.get", **project)["workspace"]["generation"]}
    call("workspace.status", **workspace)
    call("workspace.settings.get", **workspace, scope="ide")
    manifest = call("workspace.files.list", **project)["manifestVersion"]
    call("workspace.search", **workspace, manifestVersion=manifest, query="alu")
    call("workspace.source.hierarchy", **workspace, manifestVersion=manifest)
    for path in ("README.md", "rtl/top.sv", "rtl/alu.sv"):
        call("workspace.file.read", **project, path=path)

    new = {"path": _PATH, "manifestVersion": manifest, "fileVersion": None, "encoding": "utf-8", "content": _SOURCE}
    saved = call("workspace.file.write", **workspace, **new)
    call("workspace.file.read", **project, path=_PATH)
    call("workspace.git.status", **workspace)
    call("workspace.git.diff", **workspace, path=_PATH, staged=False)
    call("workspace.git.stage", **workspace, paths=[_PATH])
    call("workspace.git.commit", **workspace, message="Add a counter")
    call("workspace.git.history", **workspace, limit=10)
    current = {"path": _PATH, "manifestVersion": saved["manifestVersion"], "fileVersion": saved["version"]}
    call("workspace.file.delete", **workspace, **current)
    call("workspace.git.stage", **workspace, paths=[_PATH])
    call("workspace.git.commit", **workspace, message="Remove the counter")

    call("workspace.settings.update", **workspace, scope="ide", patch={"editor": {"tabSize": 2}})
    call("workspace.runtime.get", **workspace)
    call("workspace.diagnostics.list", **workspace, level="error")
    call("project.members.list", **project, limit=10)
    return calls
