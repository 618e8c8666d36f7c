"""The baseline: an SDK server whose tools do nothing. It serves stdio, or with `--info FILE` a loopback port."""

import json
import socket
import sys
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from alticheck_contract import TOOLS

ANYTHING = {"type": "object"}


async def list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=ANYTHING) for name in TOOLS])


async def call_tool(context: object, params: object) -> types.CallToolResult:
    return types.CallToolResult(content=[])


server: Server[Any] = Server(
    "idle", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda name: ANYTHING
)


async def serve_stdio() -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def serve_http(info: Path) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    draft = info.with_suffix(".draft")
    draft.write_text(json.dumps({"url": url, "tokens": {"owner": "unused"}}))
    draft.replace(info)
    app = server.streamable_http_app(json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=600)).run([listener])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--info"]:
        serve_http(Path(sys.argv[2]))
    else:
        anyio.run(serve_stdio)
