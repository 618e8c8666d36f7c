"""Calling Altifigence Cloud: discovery, refusals, lost replies and pages."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import Client, MCPError
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, REQUEST_TIMEOUT

PREFIX = "altifigence."
RATE_LIMIT_SECONDS = 60
ATTEMPTS = 3

Json = dict[str, Any]


class AskUser(Exception):
    """Only the user can say how to go on."""


class Uncertain(AskUser):
    """No reply came, so the change may or may not have been applied. Unless it is caught, the user is asked."""


class Refused(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(" ".join(str(error[name]) for name in ("code", "message", "advice") if name in error))
        self.code: str = error.get("code", "")
        self.may_have_applied: bool = error.get("mayHaveApplied", False)


class Cloud:
    def __init__(self, client: Client, sleep: Callable[[float], Awaitable[None]] = anyio.sleep) -> None:
        self.client, self.sleep = client, sleep
        self.read_only: dict[str, bool] = {}

    async def discover(self) -> None:
        cursor = None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            self.read_only |= {
                tool.name: bool(tool.annotations and tool.annotations.read_only_hint) for tool in page.tools
            }
            if not (cursor := page.next_cursor):
                return

    async def call(self, tool: str, **arguments: Any) -> Json:
        """Repeats only what is safe to repeat: a read, or a call that the request limit kept from running."""
        name = PREFIX + tool
        if name not in self.read_only:
            raise AskUser(f"This connection does not offer {tool}.")
        for _ in range(ATTEMPTS):
            try:
                return await self._send(name, arguments)
            except Uncertain:
                if not self.read_only[name]:
                    raise
            except Refused as refusal:
                if refusal.may_have_applied:
                    raise AskUser(f"The result of {tool} was withheld. Please check the project: {refusal}") from None
                if refusal.code == "cloud_reauthorization_required":
                    raise AskUser("Please connect again. Refreshing this authorization does not help.") from None
                if refusal.code.upper() == "STORAGE_LIMIT_EXCEEDED":
                    raise AskUser(f"Please free space or review the plan: {refusal}") from None
                if refusal.code != "cloud_rate_limited":
                    raise
                await self.sleep(RATE_LIMIT_SECONDS)
        raise AskUser(f"{tool} does not get through.")

    async def _send(self, name: str, arguments: Json) -> Json:
        try:
            result = await self.client.call_tool(name, arguments)
        except MCPError as error:
            details = error.data if isinstance(error.data, dict) else {"message": error.message}
            if details.get("code") == "NOT_IMPLEMENTED":  # HTTP 501; the SDK does not show statuses
                del self.read_only[name]
            elif error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT, INTERNAL_ERROR):
                raise Uncertain(f"{name} got no reply, and may have been applied.") from None
            raise Refused(details) from None
        if result.is_error:
            raise Refused(json.loads(result.content[0].text)["error"])
        return result.structured_content

    async def pages(
        self,
        tool: str,
        by: str = "after",
        follow: str = "nextCursor",
        same: Callable[[Json], Any] | None = None,
        **fixed: Any,
    ) -> list[Json]:
        """All pages or chunks. If `same` differs between two of them, they are of two snapshots: start again."""
        for _ in range(ATTEMPTS):
            pages = [await self.call(tool, **fixed)]
            while pages[-1][follow] is not None:
                pages.append(await self.call(tool, **{**fixed, by: pages[-1][follow]}))
                if same and same(pages[-1]) != same(pages[0]):
                    break
            else:
                return pages
        raise AskUser(f"What {tool} reads keeps changing.")

    async def chunks(self, tool: str, same: Callable[[Json], Any], **fixed: Any) -> list[Json]:
        return await self.pages(tool, "offset", "nextOffset", same, **fixed)

    async def until(self, ready: Callable[[Json], bool], tool: str, **arguments: Any) -> Json:
        for _ in range(300):
            if ready(answer := await self.call(tool, **arguments)):
                return answer
            await self.sleep(0.2)
        raise AskUser(f"{tool} shows no progress.")

    async def change(self, applied: Callable[[], Awaitable[bool]], tool: str, **arguments: Any) -> None:
        """After a lost reply, look first. Repeat the call, unchanged, only if it was not applied."""
        for _ in range(ATTEMPTS):
            try:
                await self.call(tool, **arguments)
                return
            except Uncertain:
                if await applied():
                    return
        raise AskUser(f"{tool} does not get through.")

    async def projects(self) -> list[Json]:
        return joined(await self.pages("workspaces.list"), "projects")

    async def project_id(self, name: str) -> str:
        return only([each["id"] for each in await self.projects() if each["name"] == name], f"projects named {name}")

    async def workspace(self, name: str) -> Json:
        """The arguments that name a project and its current generation."""
        project_id = await self.project_id(name)
        project = await self.call("workspaces.get", projectId=project_id)
        return {"projectId": project_id, "generation": project["workspace"]["generation"]}


def joined(pages: list[Json], field: str) -> list[Any]:
    return [item for page in pages for item in page[field]]


def only(found: list[Any], what: str) -> Any:
    if len(found) != 1:
        raise AskUser(f"There are {len(found)} {what}. Which one do you mean?")
    return found[0]
