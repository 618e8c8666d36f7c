"""An SDK server that answers from a Cloud."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp_types import CallToolRequestParams, PaginatedRequestParams

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine.messages import SERVER_INFO
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.state.refusals import Json

Context = ServerRequestContext[Any, Any]


def sdk_server(
    cloud: Cloud, token_of: Callable[[Context], str | None], on_reply: Callable[[Context, Reply], Awaitable[None]]
) -> Server[Any]:
    """`on_reply` lets the transport act on what the SDK cannot carry: a status, headers, a drop."""

    async def deliver(context: Context, reply: Reply) -> Json:
        if reply.delay:
            await anyio.sleep(reply.delay)
        await on_reply(context, reply)
        if reply.error:
            raise MCPError(**reply.error)
        return {"resultType": "complete", **(reply.result or {"content": []})}

    async def list_tools(context: Context, params: PaginatedRequestParams) -> Json:
        return await deliver(context, cloud.answer_list(token_of(context), params.cursor))

    async def call_tool(context: Context, params: CallToolRequestParams) -> Json:
        return await deliver(context, cloud.answer_call(token_of(context), params.name, params.arguments or {}))

    def input_schema(name: str) -> Json | None:
        return cloud.tools[name].advertised_schema if name in cloud.tools else None

    server: Server[Any] = Server(
        SERVER_INFO["name"], version=SERVER_INFO["version"], get_tool_input_schema=input_schema
    )
    server.middleware.clear()  # tracing, which nothing here reads
    server.add_request_handler("tools/list", PaginatedRequestParams, list_tools)
    server.add_request_handler("tools/call", CallToolRequestParams, call_tool)
    return server
