"""Git: reading one snapshot, committing and pushing."""

from operator import itemgetter

from cloud import AskUser, Cloud, Json, Refused, joined, only

SNAPSHOT = itemgetter("snapshotSha256")


async def list_changes(cloud: Cloud, task: Json) -> list[str]:
    pages = await cloud.chunks("workspace.git.status", SNAPSHOT, **await cloud.workspace(task["project"]))
    return [entry["path"] for entry in joined(pages, "entries")]


async def read_diff(cloud: Cloud, task: Json) -> Json:
    def hashes(chunk: Json) -> list[str | None]:
        return [chunk[side] and chunk[side]["sha256"] for side in ("before", "after")]

    workspace = await cloud.workspace(task["project"])
    chunks = await cloud.chunks("workspace.git.diff", hashes, **workspace, path=task["path"], staged=False)
    return {side: "".join(each[side]["content"] for each in chunks if each[side]) for side in ("before", "after")}


async def read_commit(cloud: Cloud, task: Json) -> Json:
    workspace = await cloud.workspace(task["project"])
    newest = {**workspace, "hash": (await cloud.call("workspace.git.status", **workspace))["head"]}
    files = await cloud.chunks("workspace.git.commit.get", SNAPSHOT, **newest)
    body = await cloud.pages("workspace.git.commit.get", "bodyOffset", "nextBodyOffset", **newest)
    return {"body": "".join(each["body"] for each in body), "paths": [each["path"] for each in joined(files, "files")]}


async def commit(cloud: Cloud, task: Json) -> None:
    workspace = await cloud.workspace(task["project"])
    await cloud.call("workspace.git.stage", **workspace, paths=[task["path"]])
    status = await cloud.chunks("workspace.git.status", SNAPSHOT, **workspace)
    if [entry["path"] for entry in joined(status, "entries") if entry["staged"]] != [task["path"]]:
        raise AskUser("The staged changes are not just that file's.")

    async def applied() -> bool:
        return (await cloud.call("workspace.git.status", **workspace))["head"] != status[0]["head"]

    await cloud.change(applied, "workspace.git.commit", **workspace, message=task["message"])


async def find_repository(cloud: Cloud, provider: str, name: str) -> Json:
    installations = [None]
    if provider == "github":
        pages = await cloud.pages("git.installations.list", "page", "nextPage", page=1)
        installations = [each["id"] for each in joined(pages, "installations")]
    found = []
    for installation in installations:
        place = {"provider": provider, "installationId": installation}
        for page in await cloud.pages("git.repositories.list", "page", "nextPage", page=1, **place):
            ids = [each["id"] for each in page["repositories"] if each["name"] == name]
            found += [{**place, "repositoryId": each, "repositoryPage": page["page"]} for each in ids]
    return only(found, f"repositories named {name}")


async def push(cloud: Cloud, task: Json) -> None:
    workspace = await cloud.workspace(task["project"])
    target = {
        **workspace,
        **await find_repository(cloud, task["provider"], task["repository"]),
        "branch": task["branch"],
    }
    if (await cloud.call("workspace.git.status", **workspace))["branch"] != task["branch"]:
        raise AskUser("The project is on another branch.")

    async def applied() -> bool:
        local = await cloud.call("workspace.git.status", **workspace)
        try:
            return (await cloud.call("workspace.git.transfer", **target, operation="fetch"))["hash"] == local["head"]
        except Refused as refusal:
            if refusal.code != "BRANCH_NOT_FOUND":
                raise
            return False

    await cloud.change(applied, "workspace.git.transfer", **target, operation="push")
