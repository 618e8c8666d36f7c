"""Projects, their members and their diagnostics."""

from datetime import UTC, datetime
from uuid import uuid4

from cloud import AskUser, Cloud, Json, Refused, joined, only


async def list_projects(cloud: Cloud, task: Json) -> list[str]:
    return [project["name"] for project in await cloud.projects()]


async def create_project(cloud: Cloud, task: Json) -> None:
    async def named() -> set[str]:
        return {project["id"] for project in await cloud.projects() if project["name"] == task["name"]}

    before = await named()

    async def applied() -> bool:
        return bool(await named() - before)

    await cloud.change(applied, "projects.create", name=task["name"])


async def clear_description(cloud: Cloud, task: Json) -> None:
    await cloud.call("projects.update", projectId=await cloud.project_id(task["project"]), description=None)


async def delete_project(cloud: Cloud, task: Json) -> None:
    project_id = await cloud.project_id(task["project"])
    await cloud.call("projects.delete", projectId=project_id)
    try:
        await cloud.until(lambda project: False, "workspaces.get", projectId=project_id)
    except Refused as refusal:
        if refusal.code != "PROJECT_NOT_FOUND":
            raise


async def people(cloud: Cloud, project_id: str) -> dict[str, list[Json]]:
    members = await cloud.pages("project.members.list", projectId=project_id)
    candidates = await cloud.pages(
        "project.members.list", "afterCandidate", "nextCandidateCursor", projectId=project_id
    )
    return {"members": joined(members, "members"), "candidates": joined(candidates, "candidates")}


async def list_members(cloud: Cloud, task: Json) -> Json:
    found = await people(cloud, await cloud.project_id(task["project"]))
    return {group: [person["email"] for person in persons] for group, persons in found.items()}


async def add_member(cloud: Cloud, task: Json) -> None:
    project_id = await cloud.project_id(task["project"])
    candidates = (await people(cloud, project_id))["candidates"]
    user_id = only([each["userId"] for each in candidates if each["email"] == task["email"]], "such candidates")

    async def applied() -> bool:
        return any(member["userId"] == user_id for member in (await people(cloud, project_id))["members"])

    await cloud.change(applied, "project.members.add", projectId=project_id, userId=user_id, role=task["role"])


async def log(cloud: Cloud, task: Json) -> None:
    """Only the message is recorded: never credentials, source text or prompts."""
    workspace = await cloud.workspace(task["project"])
    entry = {"timestamp": datetime.now(UTC).isoformat(), "level": "error", "source": "client", "code": "REPORTED"}
    for entry_id in (task["id"], str(uuid4())):
        entries = [{**entry, "id": entry_id, "message": task["message"]}]
        if not (await cloud.call("workspace.diagnostics.append", **workspace, entries=entries))["conflictingIds"]:
            return
    raise AskUser("The record was not saved.")


async def clear_diagnostics(cloud: Cloud, task: Json) -> None:
    workspace = await cloud.workspace(task["project"])
    seen = await cloud.call("workspace.diagnostics.list", **workspace)
    await cloud.call("workspace.diagnostics.delete", **workspace, throughSequence=seen["highWatermark"])
