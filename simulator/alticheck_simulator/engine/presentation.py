"""How outcomes and the tool list look on the wire."""

from dataclasses import dataclass, field

import msgspec

from alticheck_simulator.engine.call import Call, Result, ServedTool
from alticheck_simulator.engine.fitting import fits, make_cursor, next_offset, read_cursor
from alticheck_simulator.state.choices import Choices
from alticheck_simulator.state.refusals import UNKNOWN_TOOL, Json, Refusal

INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

_SENT_ONCE = "The result is too large to repeat as text. Read it from structuredContent."


@dataclass(slots=True)
class Reply:
    """The answer to one request: an MCP result or a JSON-RPC error, and how the transport is to send it."""

    result: Json | None = None
    error: Json | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0.0
    dropped: bool = False


def protocol_error(code: int, message: str, status: int = 200, data: object = None) -> Reply:
    return Reply(error={"code": code, "message": message, **({} if data is None else {"data": data})}, status=status)


class Presenter:
    """The simulator's own dialect. Another overrides some methods, and is assigned to `Cloud.presenter`."""

    def reply(self, call: Call) -> Reply:
        if call.refusal:
            return self.refusal(call.refusal)
        return self.success(call, self.payload(call, call.result or {}))

    def payload(self, call: Call, result: Result) -> Json:
        """The place to rename and nest a result's fields. It must not change `result`."""
        return result

    def success(self, call: Call, payload: Json) -> Reply:
        text = msgspec.json.encode(payload).decode() if fits(payload, call.cloud.choices.reply_bytes) else _SENT_ONCE
        return Reply({"content": [{"type": "text", "text": text}], "structuredContent": payload, "isError": False})

    def refusal(self, refusal: Refusal) -> Reply:
        if refusal.code == UNKNOWN_TOOL:
            return self.rpc_error(refusal, INVALID_PARAMS)
        if refusal.status != 200:
            return self.rpc_error(refusal, INTERNAL_ERROR if refusal.status >= 500 else refusal.status)
        return self.tool_error(refusal)

    def error_fields(self, refusal: Refusal) -> Json:
        return refusal.describe()

    def tool_error(self, refusal: Refusal) -> Reply:
        # No structured content: SDK clients would hold it against the output schema, and raise.
        text = msgspec.json.encode({"error": self.error_fields(refusal)}).decode()
        return Reply({"content": [{"type": "text", "text": text}], "isError": True})

    def rpc_error(self, refusal: Refusal, code: int) -> Reply:
        reply = protocol_error(code, str(refusal), refusal.status, self.error_fields(refusal))
        if refusal.status == 401:
            reply.headers["www-authenticate"] = f'Bearer error="invalid_token", error_description="{refusal.code}"'
        elif refusal.status == 403 and "scope" in refusal.details:
            reply.headers["www-authenticate"] = f'Bearer error="insufficient_scope", scope="{refusal.details["scope"]}"'
        return reply

    def describe(self, tool: ServedTool) -> Json:
        return {
            "name": tool.contract.name,
            "description": tool.contract.description,
            "inputSchema": tool.advertised_schema,
            "outputSchema": tool.output_schema,
            "annotations": tool.contract.annotations,
        }

    def tool_list(self, tools: list[ServedTool], cursor: str | None, choices: Choices) -> Reply:
        try:
            start = read_cursor("tools", cursor, 0)
        except Refusal as refusal:
            return self.rpc_error(refusal, INVALID_PARAMS)
        page = [self.describe(tool) for tool in tools[start : start + choices.tools_per_page]]
        while len(page) > 1 and len(msgspec.json.encode(page)) > choices.reply_bytes:
            page.pop()
        following = next_offset(start + len(page), len(tools))
        more = {} if following is None else {"nextCursor": make_cursor("tools", following)}
        return Reply({"tools": page, **more, "ttlMs": 0, "cacheScope": "private"})
