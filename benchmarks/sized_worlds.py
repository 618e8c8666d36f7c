"""For each family of tools, a world of a given scale and the operations whose cost could grow with it."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import count, cycle
from random import Random
from typing import Any

from alticheck_contract import limits, tool_named
from alticheck_simulator import Cloud
from alticheck_simulator.embedded import Endpoint
from benchmarks.bare_client import Json


@dataclass(frozen=True)
class Operation:
    what: str
    size: str
    run: Callable[[], object]
    prepare: Callable[[], object] = lambda: None
    """Runs untimed before each `run`."""
    scans: bool = False


class Workspace:
    """A new project in a default world."""

    def __init__(self) -> None:
        self.cloud = Cloud()
        self.id = self.cloud.call("projects.create", name="Sized")["project"]["id"]
        self.files = self.cloud.world.projects[self.id].files
        self._serials = count()

    def call(self, tool: str, /, **arguments: Any) -> Json:
        """Fills in the project, its generation and its manifest."""
        known = {"projectId": self.id, "generation": 1, "manifestVersion": self.files.manifest_version}
        taken = tool_named(tool).input_schema["properties"]
        return self.cloud.call(tool, {name: value for name, value in known.items() if name in taken} | arguments)

    def caller(self, tool: str, /, **arguments: Any) -> Callable[[], Json]:
        return partial(self.call, tool, **arguments)

    def late_page(self, tool: str, cursor: str, following: str = "nextCursor", **arguments: Any) -> Callable[[], Json]:
        """The call for the last full page."""
        pages = [arguments]
        while (position := self.call(tool, **pages[-1])[following]) is not None:
            pages.append({**arguments, cursor: position})
        return self.caller(tool, **pages[-2])

    def control(self, method: str, path: str, **body: Any) -> Any:
        status, answer = Endpoint(self.cloud).control(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {answer}")
        return answer

    def fill(self, files: int) -> list[str]:
        """Save text files, 50 to a folder."""
        contents = {f"block{index // 50}/unit{index}.txt": b"wire %d;\n" % index * 40 for index in range(files)}
        self.files.put_all(contents)
        return list(contents)

    def edit(self, path: str, text: str = "") -> Json:
        """Save content that the file has not had before."""
        old, content = self.files.get(path), f"{text}// edit {next(self._serials)}\n"
        return self.call(
            "workspace.file.write", path=path, fileVersion=old and old.version, encoding="utf-8", content=content
        )

    def new_id(self) -> str:
        return self.cloud.world.new_id()


def files(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{500 * scale:,} files"
    path = workspace.fill(500 * scale)[0]
    yield Operation("a page of files", size, workspace.late_page("workspace.files.list", "after"))
    yield Operation("one write", size, partial(workspace.edit, path))

    def replace() -> None:
        chosen = [{"path": path, "fileVersion": workspace.files.require(path).version}]
        workspace.call("workspace.search.replace", query="edit", replacement="change", files=chosen)

    yield Operation("a replace in one file", size, replace, partial(workspace.edit, path))
    workspace.edit("top.sv", "module top; endmodule\n")
    yield Operation("a job estimate", size, workspace.caller("workspace.jobs.estimate"), scans=True)


def large_file(scale: int) -> Iterator[Operation]:
    workspace, data = Workspace(), Random(0).randbytes(limits.ANALYSIS_FILE_BYTES * scale // 10)
    path, size = f"evolve/analysis/results/{sha256(data).hexdigest()}.json", f"{len(data) / limits.MIB:.1f} MiB"
    workspace.files.put_all({path: data})
    read = {"path": path, "encoding": "base64"}
    walk = partial(workspace.late_page, "workspace.file.read", "offset", "nextOffset", **read)
    yield Operation("a chunk of a file", size, walk())
    yield Operation("a file read to its end", size, walk, scans=True)
    whole = {**read, "fileVersion": sha256(data).hexdigest(), "content": b64encode(data).decode()}
    yield Operation("a whole file written", size, workspace.caller("workspace.file.write", **whole), scans=True)

    workspace.edit("notes.md", "Größe 😀\n" * (8000 * scale))
    size = f"{8000 * scale:,} lines"
    chunk = workspace.late_page("workspace.file.read", "offset", "nextOffset", path="notes.md")
    yield Operation("a chunk of text", size, chunk)
    chunk = workspace.late_page("workspace.git.diff", "offset", "nextOffset", path="notes.md", staged=False)
    yield Operation("a chunk of a diff", size, chunk)


def git(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{500 * scale:,} files"
    paths = workspace.fill(500 * scale)
    edit = partial(workspace.edit, paths[0])
    yield Operation("a page of the status", size, workspace.late_page("workspace.git.status", "offset", "nextOffset"))
    yield Operation("the status after a change", size, workspace.caller("workspace.git.status"), edit, scans=True)

    stage, commit = (
        partial(workspace.call, "workspace.git.stage"),
        workspace.caller("workspace.git.commit", message="m"),
    )
    stage(paths=sorted({path.partition("/")[0] for path in paths}))
    page = workspace.late_page("workspace.git.commit.get", "offset", "nextOffset", hash=commit()["hash"])
    yield Operation("a page of a commit's files", size, page)

    def edit_and_stage(path: str = paths[0]) -> None:
        workspace.edit(path)
        stage(paths=[path])

    def edit_and_commit(path: str = paths[0]) -> None:
        edit_and_stage(path)
        commit()

    for index in range(1000 * scale - 1):
        edit_and_commit(paths[index % len(paths)])
    size += f", {1000 * scale:,} commits"
    yield Operation("a page of history", size, workspace.late_page("workspace.git.history", "offset", "nextOffset"))
    of_a_file = workspace.caller("workspace.git.history", path=paths[1])
    yield Operation("a file's history after a commit", size, of_a_file, edit_and_commit, scans=True)
    yield Operation("staging one file", size, partial(stage, paths=paths[:1]), edit)
    yield Operation("one commit", size, commit, edit_and_stage)

    branches = [f"branch-{index}" for index in range(200 * scale)]
    workspace.control("POST", f"/projects/{workspace.id}/commits", message="Branch", refs=branches)
    page = workspace.late_page("workspace.git.refs", "offset", "nextOffset")
    yield Operation("a page of references", f"{len(branches):,} branches", page)


def search(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{50 * scale} files"
    edit = partial(workspace.edit, workspace.fill(50 * scale)[0])
    yield Operation("a page of matches", size, workspace.late_page("workspace.search", "cursor", query="wire"))
    yield Operation("a search with no match", size, workspace.caller("workspace.search", query="x"), edit, scans=True)


def hierarchy(scale: int) -> Iterator[Operation]:
    workspace, modules = Workspace(), 50 * scale - 1
    workspace.files.put_all(
        {f"m{index}.sv": b"module m%d; leaf a(); leaf b(); endmodule" % index for index in range(modules)}
    )
    top = f"module top; {''.join(f'm{index} u{index}(); ' for index in range(modules))} endmodule"
    edit, size = partial(workspace.edit, "top.sv", top), f"{modules + 1} modules"
    edit()
    tool = "workspace.source.hierarchy"
    yield Operation("a page of the hierarchy", size, workspace.late_page(tool, "offset", "nextOffset"))
    yield Operation("the hierarchy after a change", size, workspace.caller(tool), edit, scans=True)


def diagnostics(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{200 * scale:,} records"
    entry = {"timestamp": "2027-01-01T00:00:00Z", "level": "info", "source": "lint", "code": "W1", "message": "Unused"}

    def append(entries: int) -> None:
        workspace.call(
            "workspace.diagnostics.append", entries=[{"id": workspace.new_id(), **entry} for _ in range(entries)]
        )

    for _ in range(10 * scale):
        append(20)
    yield Operation("a page of diagnostics", size, workspace.late_page("workspace.diagnostics.list", "cursor"))
    yield Operation(
        "a filter with no match", size, workspace.caller("workspace.diagnostics.list", query="x"), scans=True
    )
    yield Operation("one diagnostic appended", size, partial(append, 1))


def projects(scale: int) -> Iterator[Operation]:
    workspace = Workspace()
    while len(workspace.cloud.world.projects) < 200 * scale:
        workspace.call("projects.create", name="Another")
    yield Operation("a page of projects", f"{200 * scale:,} projects", workspace.late_page("workspaces.list", "after"))


def members(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{100 * scale:,} members"
    organization = workspace.call("cloud.identity")["organizationId"]
    for _ in range(100 * scale):
        user = workspace.control("POST", "/users", organizationId=organization)["userId"]
        workspace.call("project.members.add", userId=user, role="viewer")
    roles = cycle(("editor", "viewer"))
    yield Operation("a page of members", size, workspace.late_page("project.members.list", "after"))
    yield Operation("a page of users", size, workspace.late_page("organization.iam.get", "after"))
    yield Operation(
        "one role changed", size, lambda: workspace.call("project.members.update", userId=user, role=next(roles))
    )

    owner = workspace.call("cloud.identity")["accountId"]
    workspace.control("PUT", f"/users/{owner}/providers/gitlab", connected=True, repositories=100 * scale)
    listing = {"provider": "gitlab", "installationId": None, "page": 1}
    page = partial(workspace.call, "git.repositories.list", **listing | {"page": 3 * scale})
    yield Operation("a page of repositories", f"{100 * scale:,} repositories", page)


def terminals(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{400 * scale:,} chunks of output"
    workspace.call("workspace.runtime.provision", operationId=workspace.new_id(), scaffold="rtl-starter-v1")
    workspace.cloud.clock.advance(1)
    handle = {"sessionId": workspace.call("workspace.terminal.open", name="t", cols=80, rows=24)["sessionId"]}
    write = workspace.caller("workspace.terminal.write", **handle, data="echo a line\n")
    for _ in range(400 * scale):
        write()
    cursors = [handle]
    while (page := workspace.call("workspace.terminal.read", **cursors[-1]))["hasMore"]:
        cursors.append({**handle, "cursor": page["nextCursor"]})
    yield Operation("a terminal read", size, workspace.caller("workspace.terminal.read", **cursors[-2]))
    yield Operation("a terminal write", size, write)


def jobs(scale: int) -> Iterator[Operation]:
    workspace = Workspace()
    workspace.edit("top.sv", "module top; endmodule\n")
    quote = workspace.call("workspace.jobs.estimate")
    accepted = {
        "estimateId": quote["estimate"]["estimateId"],
        "offerId": quote["estimate"]["offers"][0]["offerId"],
        "expectedPolicyId": quote["usagePolicy"]["policyId"],
        "expectedPolicyVersion": quote["usagePolicy"]["policyVersion"],
    }

    def submit() -> None:
        workspace.call("workspace.jobs.submit", jobId=workspace.new_id(), **accepted)

    for _ in range(10 * scale):
        submit()
    yield Operation("one job submitted", f"{10 * scale} jobs", submit)


def documents(scale: int) -> Iterator[Operation]:
    workspace, size = Workspace(), f"{300 * scale:,} keys"
    patch = {f"key{index}": index for index in range(300 * scale)}
    update = workspace.caller("workspace.settings.update", scope="ide", patch=patch)
    yield Operation("settings patched", size, update, scans=True)

    workspace.control("PUT", f"/users/{workspace.call('cloud.identity')['accountId']}/ai", keys={"openai": "made-up"})
    model = workspace.call("ai.models.list")["models"][0]
    messages = [{"role": "user", "content": "Why? " * 500}] * (4 * scale)
    chat = workspace.caller("ai.chat", provider=model["provider"], modelId=model["modelId"], messages=messages)
    yield Operation("a chat", f"{len(messages)} messages", chat, scans=True)


FAMILIES = (files, large_file, git, search, hierarchy, diagnostics, projects, members, terminals, jobs, documents)
