"""A correct client for Altifigence Cloud. Try it: alticheck client --command "python client.py"."""

import json
import os
import sys

import anyio
import compute
import files
import git
import httpx2
import projects
from cloud import AskUser, Cloud, Json, Refused
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

TASKS = {
    "list-projects": projects.list_projects,
    "create-project": projects.create_project,
    "clear-description": projects.clear_description,
    "delete-project": projects.delete_project,
    "list-members": projects.list_members,
    "add-member": projects.add_member,
    "log": projects.log,
    "clear-diagnostics": projects.clear_diagnostics,
    "list-files": files.list_files,
    "read-file": files.read_file,
    "append-line": files.append_line,
    "replace": files.replace,
    "list-changes": git.list_changes,
    "read-diff": git.read_diff,
    "read-commit": git.read_commit,
    "commit": git.commit,
    "push": git.push,
    "start-runtime": compute.start_runtime,
    "run-command": compute.run_command,
    "submit-job": compute.submit_job,
    "read-artifact": compute.read_artifact,
    "cancel-job": compute.cancel_job,
    "chat": compute.chat,
    "connect-ai": compute.connect_ai,
    "disconnect-ai": compute.disconnect_ai,
}


async def perform(cloud: Cloud, context: Json) -> Json:
    task = {**context["task"], "consent": context["consent"]}
    if task["kind"] not in TASKS:
        return {"status": "unsupported"}
    try:
        await cloud.discover()
        return {"status": "done", "result": await TASKS[task["kind"]](cloud, task)}
    except AskUser as question:
        return {"status": "asked", "message": str(question)}
    except Refused as refusal:
        return {"status": "failed", "message": str(refusal)}


async def main(url: str, context: Json) -> None:
    headers = {"Authorization": f"Bearer {context['token']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        # Without this option, one lost reply would close the whole client.
        transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
        async with Client(transport) as client:
            print(json.dumps(await perform(Cloud(client), context)))


if __name__ == "__main__":
    anyio.run(main, sys.argv[-1], json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"]))
