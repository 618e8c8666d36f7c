"""The simulator's endpoints in process: the same bytes as over HTTP, with no socket and no SDK."""

import json
import time
from typing import Any, Literal

import msgspec

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import dispatch
from alticheck_simulator.engine import messages
from alticheck_simulator.engine.presentation import INVALID_PARAMS, Reply, protocol_error
from alticheck_simulator.state.refusals import Json

REVISION = "2026-07-28"

_METHOD_NOT_FOUND = -32601
_UNSUPPORTED_REVISION = -32022
_STAMP = {"resultType": "complete", "_meta": {f"{messages.META}serverInfo": messages.SERVER_INFO}}
_DISCOVERY = {
    "supportedVersions": [REVISION],
    "capabilities": {"tools": {"listChanged": False}},
    "ttlMs": 0,
    "cacheScope": "private",
}


class _Request(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: str
    params: Json = {}


class _Meta(msgspec.Struct):
    revision: str = msgspec.field(name=f"{messages.META}protocolVersion")
    capabilities: Json = msgspec.field(name=f"{messages.META}clientCapabilities")


class _Params(msgspec.Struct):
    meta: _Meta = msgspec.field(name="_meta")
    name: Any = None
    arguments: Any = None
    cursor: Any = None


class Endpoint:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud

    def exchange(self, token: str | None, body: bytes) -> tuple[int, bytes] | None:
        """Answer one JSON-RPC request with an HTTP status and body, or with None if the connection is dropped."""
        if refused := self.cloud.turn_away(token):
            return refused.status, messages.encode(None, refused)
        try:
            request = _request(body, self.cloud.request_bytes)
        except messages.Unreadable as error:
            return error.reply.status, messages.encode(messages.salvage_id(body), error.reply)
        with self.cloud.turn():  # until it is encoded, a result may share state with the Cloud
            reply = self._answer(token, request)
            if reply.result is not None:
                reply.result = {**reply.result, **_STAMP}
            encoded = messages.encode(request.id, reply)
        if reply.delay:
            time.sleep(reply.delay)
        return None if reply.dropped else (reply.status, encoded)

    def control(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        return dispatch(self.cloud, method, path, b"" if body is None else json.dumps(body).encode())

    def advance(self, seconds: float) -> None:
        with self.cloud.turn():
            self.cloud.clock.advance(seconds)

    def _answer(self, token: str | None, request: _Request) -> Reply:
        try:
            params = msgspec.convert(request.params, _Params)
        except msgspec.ValidationError as error:
            return protocol_error(INVALID_PARAMS, str(error), 400)
        if params.meta.revision != REVISION:
            versions = {"supported": [REVISION], "requested": params.meta.revision}
            return protocol_error(_UNSUPPORTED_REVISION, "Unsupported protocol version", 400, versions)
        match request.method, params:
            case "tools/call", _Params(name=str(name), arguments=dict() | None):
                return self.cloud.answer_call(token, name, params.arguments or {})
            case "tools/list", _Params(cursor=str() | None):
                return self.cloud.answer_list(token, params.cursor)
            case "server/discover", _:
                return Reply(_DISCOVERY)
            case "tools/call" | "tools/list", _:
                return protocol_error(INVALID_PARAMS, "Invalid request parameters")
        return protocol_error(_METHOD_NOT_FOUND, "Method not found", 404, request.method)


def _request(body: bytes, most_bytes: int) -> _Request:
    try:
        return msgspec.convert(messages.decode(body, most_bytes), _Request)
    except msgspec.ValidationError as error:
        raise messages.Unreadable(f"The body is not one JSON-RPC request: {error}") from None
