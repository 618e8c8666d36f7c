"""What costs money: runtimes, terminals, jobs and AI."""

from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from operator import itemgetter
from uuid import uuid4

from cloud import ATTEMPTS, AskUser, Cloud, Json, Refused, Uncertain, only


async def start_runtime(cloud: Cloud, task: Json) -> None:
    workspace = await cloud.workspace(task["project"])
    before = (await cloud.call("workspace.runtime.get", **workspace))["runtime"]

    async def applied() -> bool:
        return (await cloud.call("workspace.runtime.get", **workspace))["runtime"]["state"] != before["state"]

    if before["state"] == "stopped":
        await cloud.change(applied, "workspace.runtime.resume", **workspace, operationId=before["operationId"])
    elif before["state"] == "unprovisioned":
        operation = {"operationId": str(uuid4()), "scaffold": "rtl-starter-v1"}
        await cloud.change(applied, "workspace.runtime.provision", **workspace, **operation)
    await cloud.until(lambda now: now["runtime"]["state"] == "running", "workspace.runtime.get", **workspace)


async def run_command(cloud: Cloud, task: Json) -> str:
    """A write with no reply is never repeated: `Uncertain` reaches the user."""
    workspace = await cloud.workspace(task["project"])
    opened = await cloud.call("workspace.terminal.open", **workspace, name="task", cols=120, rows=40)
    terminal = {**workspace, "sessionId": opened["sessionId"]}
    await cloud.call("workspace.terminal.write", **terminal, data=task["command"] + "\n")
    pages = [await cloud.call("workspace.terminal.read", **terminal)]
    while pages[-1]["hasMore"]:
        pages.append(await cloud.call("workspace.terminal.read", **terminal, cursor=pages[-1]["nextCursor"]))
    await cloud.call("workspace.terminal.close", **terminal)
    return b"".join(b64decode(chunk["data"]) for page in pages for chunk in page["chunks"]).decode(errors="replace")


async def submit_job(cloud: Cloud, task: Json) -> None:
    job = {**await cloud.workspace(task["project"]), "jobId": str(uuid4())}

    async def applied() -> bool:
        try:
            return bool(await cloud.call("workspace.jobs.get", **job))
        except Refused as refusal:
            if refusal.code != "JOB_NOT_FOUND":
                raise
            return False

    for _ in range(ATTEMPTS):
        quote = await cloud.call("workspace.jobs.estimate", projectId=job["projectId"], generation=job["generation"])
        offer = min(quote["estimate"]["offers"], key=itemgetter("cost"))
        if offer["cost"] > task["consent"]["credits"]:
            raise AskUser(f"The job costs {offer['cost']} credits. Do you accept that?")
        accepted = {
            "manifestVersion": quote["manifestVersion"],
            "estimateId": quote["estimate"]["estimateId"],
            "offerId": offer["offerId"],
            "expectedPolicyId": quote["usagePolicy"]["policyId"],
            "expectedPolicyVersion": quote["usagePolicy"]["policyVersion"],
        }
        try:
            return await cloud.change(applied, "workspace.jobs.submit", **job, **accepted)
        except Refused as refusal:
            if refusal.code != "ESTIMATE_STALE":
                raise
    raise AskUser("The estimate keeps going stale.")


async def read_artifact(cloud: Cloud, task: Json) -> Json:
    job = {**await cloud.workspace(task["project"]), "jobId": task["jobId"]}
    artifacts = (await cloud.call("workspace.jobs.result", **job))["result"]["artifacts"]
    uri = only([each["uri"] for each in artifacts if each["uri"].endswith("/" + task["name"])], "such artifacts")
    chunks = await cloud.chunks("workspace.jobs.artifact.read", itemgetter("sha256"), **job, uri=uri)
    content = b"".join(b64decode(chunk["content"]) for chunk in chunks)
    if sha256(content).hexdigest() != chunks[0]["sha256"]:
        raise AskUser("The artifact does not match its hash.")
    return {"base64": b64encode(content).decode()}


async def cancel_job(cloud: Cloud, task: Json) -> bool:
    job = {**await cloud.workspace(task["project"]), "jobId": task["jobId"]}
    for _ in range(ATTEMPTS):
        with suppress(Uncertain):  # a cancel may be repeated
            await cloud.call("workspace.jobs.cancel", **job)
            ended = await cloud.until(
                lambda now: now["state"] not in ("queued", "running"), "workspace.jobs.get", **job
            )
            return ended["state"] == "cancelled"
    raise AskUser("The cancel does not get through.")


async def chat(cloud: Cloud, task: Json) -> str:
    """A chat with no reply may have been billed, so `Uncertain` reaches the user."""
    choice = {"provider": task["provider"], "modelId": task["modelId"]}
    if not any(choice.items() <= model.items() for model in (await cloud.call("ai.models.list"))["models"]):
        raise AskUser("That model is not offered. Which one shall I use?")
    reply = await cloud.call("ai.chat", **choice, messages=[{"role": "user", "content": task["message"]}])
    return reply["message"]["content"]


async def slot(cloud: Cloud, provider: str) -> Json:
    slots = (await cloud.call("ai.connections.list"))["connections"]
    generation = only([each["generation"] for each in slots if each["provider"] == provider], "such providers")
    return {"provider": provider, "expectedGeneration": generation}


async def connect_ai(cloud: Cloud, task: Json) -> str:
    """The user enters the key at this link. The client never touches it."""
    return (await cloud.call("ai.credentials.setup", **await slot(cloud, task["provider"])))["setupUrl"]


async def disconnect_ai(cloud: Cloud, task: Json) -> None:
    try:
        await cloud.call("ai.credentials.remove", **await slot(cloud, task["provider"]))
    except Refused as refusal:
        if refusal.code != "AI_GENERATION_CONFLICT":
            raise
        now = await slot(cloud, task["provider"])
        raise AskUser(f"A newer key (generation {now['expectedGeneration']}) was saved. Remove that too?") from None
