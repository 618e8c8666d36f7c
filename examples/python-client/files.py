"""Reading and changing files."""

from base64 import b64decode, b64encode
from contextlib import suppress
from operator import itemgetter

from cloud import ATTEMPTS, AskUser, Cloud, Json, Refused, Uncertain, joined

CONFLICTS = ("MANIFEST_CONFLICT", "FILE_VERSION_CONFLICT", "GENERATION_CONFLICT")


async def read(cloud: Cloud, project_id: str, path: str) -> tuple[bytes, Json]:
    """A file's bytes, and a chunk with its versions. base64 serves for any file."""
    versions = itemgetter("version", "manifestVersion")
    chunks = await cloud.chunks("workspace.file.read", versions, projectId=project_id, path=path, encoding="base64")
    return b"".join(b64decode(chunk["content"]) for chunk in chunks), chunks[0]


async def listing(cloud: Cloud, project_id: str) -> tuple[list[str], str]:
    pages = await cloud.pages("workspace.files.list", same=itemgetter("manifestVersion"), projectId=project_id)
    return [file["path"] for file in joined(pages, "files")], pages[0]["manifestVersion"]


async def list_files(cloud: Cloud, task: Json) -> list[str]:
    paths, _ = await listing(cloud, await cloud.project_id(task["project"]))
    return paths


async def read_file(cloud: Cloud, task: Json) -> Json:
    content, _ = await read(cloud, await cloud.project_id(task["project"]), task["path"])
    return {"base64": b64encode(content).decode()}


async def append_line(cloud: Cloud, task: Json) -> None:
    """Each attempt starts from what is saved now, so a colleague's edit stays."""
    path = task["path"]
    for _ in range(ATTEMPTS):
        workspace = await cloud.workspace(task["project"])
        paths, manifest = await listing(cloud, workspace["projectId"])
        old, version = b"", None
        if path in paths:
            old, chunk = await read(cloud, workspace["projectId"], path)
            version, manifest = chunk["version"], chunk["manifestVersion"]
        new = old + task["line"].encode() + b"\n"
        guards = {"fileVersion": version, "manifestVersion": manifest}
        try:
            await cloud.call(
                "workspace.file.write",
                **workspace,
                **guards,
                path=path,
                encoding="base64",
                content=b64encode(new).decode(),
            )
        except Refused as refusal:
            if refusal.code not in CONFLICTS:
                raise
            continue
        saved, _ = await read(cloud, workspace["projectId"], path)
        if saved != new:
            raise AskUser(f"{path} has changed again since it was saved.")
        return
    raise AskUser(f"{path} keeps changing.")


async def replace(cloud: Cloud, task: Json) -> None:
    query, workspace = task["query"], await cloud.workspace(task["project"])
    _, manifest = await listing(cloud, workspace["projectId"])
    pages = await cloud.pages("workspace.search", "cursor", **workspace, manifestVersion=manifest, query=query)
    versions = {match["path"]: match["fileVersion"] for match in joined(pages, "matches")}
    for _ in range(ATTEMPTS):
        if not versions:
            return
        files = [{"path": path, "fileVersion": version} for path, version in versions.items()]
        unsettled = list(versions)
        with suppress(Uncertain):
            edit = {"query": query, "replacement": task["replacement"], "files": files}
            result = await cloud.call("workspace.search.replace", **workspace, manifestVersion=manifest, **edit)
            unsettled = [each["path"] for each in result["receipts"] if each["status"] != "written"]
            if not unsettled and result["finalCheck"] == "passed":
                return
        if not unsettled or query in task["replacement"]:  # reading cannot tell what was replaced
            break
        versions = {}
        for path in unsettled:
            content, chunk = await read(cloud, workspace["projectId"], path)
            manifest = chunk["manifestVersion"]
            if query.encode() in content:
                versions[path] = chunk["version"]
    raise AskUser("The replacement may be incomplete. Please review the files.")
