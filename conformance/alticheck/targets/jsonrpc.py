"""JSON-RPC messages as bytes, the same on every transport."""

import itertools
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from alticheck import __version__
from alticheck.targets.base import REVISIONS, Break, BreakKind, Exchange

MODERN = REVISIONS[0]
CLIENT_INFO = {"name": "alticheck", "version": __version__}
MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 128
MAX_VALUES = 1_000_000
MAX_ERROR_BODY = 64 * 1024
METHOD_NOT_FOUND = -32601

_UNREADABLE_REQUEST = (-32700, -32600)
_MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_UP_TO_A_MARK = re.compile(rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+"?)*+.?', re.DOTALL)


class Broken(Exception):
    """Ends an exchange that has no usable reply."""

    def __init__(self, kind: BreakKind, cause: str) -> None:
        super().__init__(cause)
        self.reason = Break(kind, cause)


def oversize() -> Broken:
    return Broken("oversize", f"the reply is larger than {MAX_BYTES >> 20} MiB")


def encode(value: object) -> bytes:
    """Compact JSON in UTF-8, with lone surrogates as escapes."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def encode_request(id: int, method: str, params: Mapping[str, Any], revision: str) -> bytes:
    if revision == MODERN:
        params = {**params, "_meta": {**_MODERN_META, **params.get("_meta", {})}}
    return encode({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def encode_answer(request: Mapping[str, object]) -> bytes:
    """Answer a server's own request. The harness declares no capabilities, so it declines all but `ping`."""
    declined = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
    outcome: Mapping[str, object] = {"result": {}} if request["method"] == "ping" else declined
    return encode({"jsonrpc": "2.0", "id": request["id"], **outcome})


def decode(body: bytes) -> Any:
    """Parse strict JSON, or raise `Broken`. No cause quotes the body, which may hold a user's content."""
    if _has_too_many_values(body):
        raise Broken("oversize", f"the reply holds more than {MAX_VALUES:,} JSON values")
    try:
        value = _parse(body)
        too_deep = nests_deeper_than(MAX_DEPTH, value)
    except RecursionError:
        too_deep = True
    except UnicodeDecodeError as error:
        raise Broken("malformed", f"the reply is not UTF-8 at byte {error.start}") from None
    except ValueError as error:
        raise Broken("malformed", _why_not_json(body, error)) from None
    if too_deep:
        raise Broken("malformed", f"the reply nests more than {MAX_DEPTH} levels deep")
    return value


def decode_reply(id: int, status: int | None, body: bytes) -> Exchange:
    """Read the whole reply to request `id`."""
    exchange = Exchange(status=status, size=len(body))
    refused = status is not None and status >= 400
    try:
        if len(body) > MAX_BYTES:
            raise oversize()
        exchange.response = as_response(id, decode(body), refused=refused)
    except Broken as broken:
        if refused:
            exchange.body = body[:MAX_ERROR_BODY].decode(errors="replace")
        else:
            exchange.broken = broken.reason
    return exchange


def is_call(message: object) -> bool:
    """Whether a message is a request or notification from the server."""
    return isinstance(message, dict) and message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str)


def as_response(id: int, message: object, *, refused: bool = False) -> dict[str, Any]:
    """Give the message if it answers request `id`, or raise `Broken`. `refused` says that it came as an HTTP error."""
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise Broken("malformed", 'the reply is not a JSON-RPC message: no object with "jsonrpc": "2.0"')
    if ("result" in message) == ("error" in message):
        which = "both result and error" if "result" in message else "neither result nor error"
        raise Broken("malformed", f"the reply has {which}")
    answered = message.get("id")
    if "error" in message:
        error = message["error"]
        if not (isinstance(error, dict) and type(error.get("code")) is int and isinstance(error.get("message"), str)):
            raise Broken("malformed", "the reply's error lacks an integer code or a string message")
        if answered is None and (refused or error["code"] in _UNREADABLE_REQUEST):
            return message
    elif not isinstance(message["result"], dict):
        raise Broken("malformed", "the reply's result is not an object")
    if answered != id or isinstance(answered, bool):
        raise Broken("malformed", f"the reply has the wrong id: {json.dumps(answered)[:24]} instead of {id}")
    return message


def _parse(body: bytes) -> object:
    try:
        return _DECODER.decode(body)
    except msgspec.DecodeError:
        # Only the standard library reads lone surrogate escapes, which a chunk cut inside an emoji has.
        return json.loads(body.decode(), parse_constant=_finite, parse_float=_finite)


def read_number(text: str) -> float:
    """`1.0` is an integer, as in JSON Schema."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def _finite(text: str) -> float:
    if not math.isfinite(number := read_number(text)):
        raise ValueError("it has NaN or an infinite number")
    return number


_DECODER = msgspec.json.Decoder(float_hook=_finite)


def _has_too_many_values(body: bytes) -> bool:
    """Count commas and opening brackets before parsing, when millions of empty objects would take gigabytes."""
    if len(body) <= MAX_VALUES or sum(map(body.count, (b",", b"[", b"{"))) <= MAX_VALUES:
        return False
    return any(itertools.islice(_UP_TO_A_MARK.finditer(body), MAX_VALUES, None))


def nests_deeper_than(levels: int, value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(levels + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _why_not_json(body: bytes, error: ValueError) -> str:
    start = body.lstrip()[:1]
    if not start:
        return "the reply is empty"
    if start == b"<":
        return "the reply is an HTML page, not JSON"
    return f"the reply is not valid JSON: {error}"
