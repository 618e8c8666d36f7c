"""A Cloud on this process's standard input and output."""

import sys
from collections.abc import Awaitable, Callable

import anyio
import anyio.to_thread
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError

from alticheck_contract import limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine import messages
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.serving.sdk import Context, sdk_server
from alticheck_simulator.serving.wrapping import Wrapping


class _ScreenedInput(anyio.AsyncFile[str]):
    """Passes on the lines that the SDK can serve, and answers the others itself."""

    send: Callable[[SessionMessage], Awaitable[None]]
    most_bytes: int

    async def readline(self, size: int = -1, /) -> str:
        while line := await anyio.to_thread.run_sync(_read_line, self.most_bytes, abandon_on_cancel=True):
            if not (body := line.rstrip(b"\r\n")):
                continue
            refused = messages.screen(body, self.most_bytes)
            if refused is None:
                return line.decode()
            error = JSONRPCError.model_validate(
                {"jsonrpc": "2.0", "id": messages.salvage_id(body), "error": refused.error}
            )
            await self.send(SessionMessage(error))
        return ""


def _read_line(most_bytes: int) -> bytes:
    """One line. Of a line past the limit, only the start and the end are kept."""
    line = part = sys.stdin.buffer.readline(most_bytes + len(b"\r\n"))
    tail = b""
    while part and not part.endswith(b"\n"):
        part = sys.stdin.buffer.readline(limits.MIB)
        tail = (tail + part)[-limits.MIB :]
    return line + tail


async def _never_answer_if_dropped(context: Context, reply: Reply) -> None:
    if reply.dropped:
        await anyio.sleep_forever()


def serve_stdio(cloud: Cloud, token: str) -> None:
    """Serve one connection, with that token's identity, until the input ends."""
    server = sdk_server(cloud, lambda context: token, _never_answer_if_dropped)

    async def run() -> None:
        lines = _ScreenedInput(sys.stdin)
        lines.most_bytes = cloud.request_bytes
        async with stdio_server(stdin=lines) as (incoming, outgoing):
            lines.send = outgoing.send
            await server.run(incoming, outgoing, server.create_initialization_options())

    for step in cloud.world.state(Wrapping).before_stdio:
        step()
    anyio.run(run)
