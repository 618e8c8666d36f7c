"""Identity, and reading projects and their files."""

from base64 import b64encode
from itertools import islice

from alticheck_contract import arguments as a
from alticheck_contract import codes, limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, next_offset, read_cursor, require_offset, utf16_chunk
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.projects import PROJECT, WORKSPACE, describe_project, describe_workspace

FILE = {"path": a.PATH, "version": a.SHA256, "size": a.integer(0)}
NEXT_CURSOR = a.nullable(a.CURSOR)


@tool("cloud.identity", returns={"accountId": a.UUID, "organizationId": a.UUID})
def identity(call: Call) -> Result:
    return {"accountId": call.user.id, "organizationId": call.user.organization.id}


@tool("workspaces.list", returns={"projects": a.array(PROJECT), "nextCursor": NEXT_CURSOR})
def list_projects(call: Call, after: str | None = None) -> Result:
    user = call.user
    listing = f"projects {user.id}"
    last = read_cursor(listing, after, 0)
    size = call.cloud.choices.page(limits.PROJECT_PAGE_ITEMS)
    visible = (each for each in user.organization.projects.values() if each.serial > last and each.authority_of(user))
    projects = list(islice(visible, size + 1))

    def page(count: int) -> Result:
        cursor = make_cursor(listing, projects[count - 1].serial) if len(projects) > count else None
        return {"projects": [describe_project(each) for each in projects[:count]], "nextCursor": cursor}

    return call.fit(page, size)


@tool("workspaces.get", returns={"project": PROJECT, "workspace": WORKSPACE}, while_deleting=True)
def get_project(call: Call) -> Result:
    return {"project": describe_project(call.project), "workspace": describe_workspace(call.project)}


@tool(
    "workspace.files.list",
    returns={"files": a.array(a.record(FILE)), "nextCursor": NEXT_CURSOR, "manifestVersion": a.SHA256},
)
def list_files(call: Call, after: str | None = None) -> Result:
    files = call.project.files
    listing = f"files {call.project.id}"
    size = call.cloud.choices.page(limits.FILE_PAGE_ITEMS)
    following = files.items(after=read_cursor(listing, after, ""))
    entries = [describe_file(path, file) for path, file in islice(following, size + 1)]

    def page(count: int) -> Result:
        cursor = make_cursor(listing, entries[count - 1]["path"]) if len(entries) > count else None
        return {"files": entries[:count], "nextCursor": cursor, "manifestVersion": files.manifest_version}

    return call.fit(page, size)


@tool(
    "workspace.file.read",
    returns={
        **FILE,
        "manifestVersion": a.SHA256,
        "encoding": a.ENCODING,
        "offset": a.OFFSET,
        "content": a.text(),
        "nextOffset": a.nullable(a.OFFSET),
    },
)
def read_file(call: Call, path: str, offset: int = 0, encoding: str = "utf-8") -> Result:
    files = call.project.files
    file = files.require(path)
    head = {**describe_file(path, file), "manifestVersion": files.manifest_version, "encoding": encoding}
    cut, most = (_bytes, limits.BINARY_CHUNK_BYTES) if encoding == "base64" else (_text, limits.TEXT_CHUNK_UNITS)

    def chunk(count: int) -> Result:
        content, following = cut(file, offset, count)
        return {**head, "offset": offset, "content": content, "nextOffset": following}

    return call.fit(chunk, call.cloud.choices.chunk(most))


def _bytes(file: File, offset: int, count: int) -> tuple[str, int | None]:
    require_offset(offset, len(file.data))
    return b64encode(file.data[offset : offset + count]).decode(), next_offset(offset + count, len(file.data))


def _text(file: File, offset: int, count: int) -> tuple[str, int | None]:
    if len(file.data) > limits.FILE_BYTES or file.utf16 is None:
        raise Refusal(codes.REQUIRES_BASE64, "The file is binary or large. Read it with the encoding base64.")
    require_offset(offset, len(file.utf16) // 2)
    return utf16_chunk(file.utf16, offset, count)


def describe_file(path: str, file: File) -> Result:
    return {"path": path, "version": file.version, "size": len(file.data)}
