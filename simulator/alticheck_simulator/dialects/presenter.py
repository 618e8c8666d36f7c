"""Results, refusals and the tool list, as a dialect puts them on the wire."""

import random

import msgspec

from alticheck_contract import arguments as a
from alticheck_simulator.dialects.errors import kind_of, reworded
from alticheck_simulator.dialects.shapes import Shape, result_shape
from alticheck_simulator.dialects.style import Style, pick
from alticheck_simulator.engine.call import Call, Result, ServedTool
from alticheck_simulator.engine.presentation import INVALID_PARAMS, Presenter, Reply
from alticheck_simulator.state.clock import timestamp
from alticheck_simulator.state.refusals import UNKNOWN_TOOL, Json, Refusal

_SERVER_ERROR = -32000


class DialectPresenter(Presenter):
    def __init__(self, style: Style) -> None:
        self._style = style
        self._shapes: dict[str, Shape] = {}
        self._request_ids = random.Random(style.seed)
        self._request_id, self._time = style.spell("requestId"), style.spell("serverTime")

    def shape(self, tool: ServedTool) -> Shape:
        shape = self._shapes.get(tool.contract.name)
        if shape is None or shape.original is not tool.output_schema:
            shape = self._shapes[tool.contract.name] = result_shape(self._style, tool.contract, tool.output_schema)
        return shape

    def payload(self, call: Call, result: Result) -> Json:
        payload: Json = self.shape(call.tool).convert(result)
        if self._style.wrapper:
            payload = {self._style.wrapper: payload}
        if self._style.extras == "none":
            return payload
        stamp = {self._request_id: f"req_{self._request_ids.randbytes(8).hex()}", self._time: timestamp(call.now)}
        return {"ok": True, **payload, **stamp} if self._style.extras == "beside" else {**payload, "meta": stamp}

    def output_schema(self, tool: ServedTool) -> a.Schema:
        schema = self.shape(tool).schema()
        if self._style.wrapper:
            schema = a.record({self._style.wrapper: schema})
        stamp = {self._request_id: a.text(), self._time: a.text()}
        extras = {"none": {}, "beside": {"ok": a.BOOLEAN, **stamp}, "meta": {"meta": a.record(stamp)}}
        added = extras[self._style.extras]
        return {**schema, "properties": schema["properties"] | added, "required": [*schema["required"], *added]}

    def describe(self, tool: ServedTool) -> Json:
        entry = super().describe(tool)
        del entry["outputSchema"]
        return {**entry, "outputSchema": self.output_schema(tool)} if self._style.output_schemas else entry

    def success(self, call: Call, payload: Json) -> Reply:
        if self._style.results == "text":
            return Reply({"content": [_text(msgspec.json.encode(payload).decode())]})
        if self._style.results == "structured":
            summary = [_text("Done.")] if self._style.terse_messages else []
            return Reply({"content": summary, "structuredContent": payload})
        return super().success(call, payload)

    def refusal(self, refusal: Refusal) -> Reply:
        style, said = self._style, reworded(self._style, refusal)
        if refusal.code == UNKNOWN_TOOL:
            return self.rpc_error(said, INVALID_PARAMS)
        if refusal.status != 200 or style.envelope not in ("json-rpc", "http"):
            return super().refusal(said)
        status = kind_of(refusal).status
        if style.envelope == "http":
            said.status = status
        return self.rpc_error(said, pick(style.seed, "json-rpc code", (_SERVER_ERROR, 4000 + status % 100)))

    def error_fields(self, refusal: Refusal) -> Json:
        keys = dict(zip(("code", "message"), map(self._style.spell, self._style.error_keys), strict=True))
        return {keys.get(name, name): value for name, value in refusal.describe().items()}

    def tool_error(self, refusal: Refusal) -> Reply:
        style = self._style
        if style.envelope == "text":
            lines = [str(refusal), *(f"{name}: {value}" for name, value in refusal.details.items())]
            return Reply({"content": [_text("\n".join(lines))], "isError": True})
        error = self.error_fields(refusal)
        if style.error_wrapper:
            error = {style.error_wrapper: error}
        if style.extras == "beside":
            error = {"ok": False, **error}
        if style.envelope == "json":
            return Reply({"content": [_text(msgspec.json.encode(error).decode())], "isError": True})
        return Reply({"content": [_text(refusal.message or refusal.code)], "structuredContent": error, "isError": True})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
