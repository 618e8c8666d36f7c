"""What every transport does with the bytes of a request and a reply."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from alticheck_simulator.engine.fitting import depth_exceeds
from alticheck_simulator.engine.presentation import Reply, protocol_error
from alticheck_simulator.state.refusals import Json

SERVER_INFO = {"name": "alticheck-simulator", "version": "1.1.1"}
META = "io.modelcontextprotocol/"
NESTING_LEVELS = 100
MOST_VALUES = 100_000
ECHOED_CHARACTERS = 256

PARSE_ERROR = -32700
INVALID_REQUEST = -32600

_ID = rb'"id"\s*:\s*(-?(?:0|[1-9]\d{0,18})(?![\d.eE])|"[ !#-\[\]-~]{0,256}")'
_LEADING_ID = re.compile(rb"\s*\{[^{\[]*?" + _ID)
_TRAILING_ID = re.compile(_ID + rb"[^{}\[\]]*\}\s*$")
_ID_WINDOW_BYTES = 1024
_THROUGH_NEXT_VALUE_START = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"?|[^",\[{]++)*+.?', re.DOTALL)


class Unreadable(Exception):
    """A request that cannot be served. `reply` says why."""

    def __init__(self, message: str, code: int = INVALID_REQUEST, status: int = 400) -> None:
        super().__init__(message)
        self.reply = protocol_error(code, message, status)


def decode(body: bytes, most_bytes: int) -> Json:
    """Parse a request, within the limits of size, values and nesting."""
    if len(body) > most_bytes:
        raise Unreadable(f"The request is too large: the limit is {most_bytes} bytes.", status=413)
    if has_too_many_values(body):
        raise Unreadable(f"The request holds too many JSON values: the limit is {MOST_VALUES}.", status=413)
    try:
        message = msgspec.json.decode(body)
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unreadable(f"The request is not JSON in UTF-8 with whole surrogate pairs: {error}", PARSE_ERROR) from None
    if body.count(b"{") + body.count(b"[") > NESTING_LEVELS and depth_exceeds(message, NESTING_LEVELS):
        raise _too_deep()
    if not isinstance(message, dict):
        raise Unreadable("A request is one JSON object. Batches are not served.")
    if any(len(str(each)) > ECHOED_CHARACTERS for each in _echoed(message)):
        raise Unreadable(f"A request's id, method and protocol version have at most {ECHOED_CHARACTERS} characters.")
    return message


def has_too_many_values(body: bytes) -> bool:
    """Counted before parsing, as `{}` takes twenty times more memory once parsed. Strings are skipped."""
    if len(body) <= MOST_VALUES or sum(map(body.count, b",[{")) <= MOST_VALUES:
        return False
    return any(islice(_THROUGH_NEXT_VALUE_START.finditer(body), MOST_VALUES, None))


def _echoed(message: Json) -> Iterator[object]:
    """What a reply may repeat whole, and so could take it past its size limit."""
    yield message.get("id")
    yield message.get("method")
    if isinstance(params := message.get("params"), dict):
        yield params.get("protocolVersion")
        if isinstance(meta := params.get("_meta"), dict):
            yield meta.get(f"{META}protocolVersion")


def screen(body: bytes, most_bytes: int) -> Reply | None:
    """The refusal of a request that cannot be parsed, or None."""
    try:
        decode(body, most_bytes)
    except Unreadable as error:
        return error.reply
    return None


def _too_deep() -> Unreadable:
    return Unreadable(f"The request nests more than {NESTING_LEVELS} levels deep.")


def salvage_id(body: bytes) -> int | str | None:
    """The id of a request that was not parsed, if it stands before or after the parameters."""
    found = _LEADING_ID.match(body[:_ID_WINDOW_BYTES]) or _TRAILING_ID.search(body[-_ID_WINDOW_BYTES:])
    return msgspec.json.decode(found[1], type=int | str) if found else None


def encode(request_id: int | str | None, reply: Reply) -> bytes:
    outcome = {"error": reply.error} if reply.error else {"result": reply.result}
    known = {} if request_id is None else {"id": request_id}
    return msgspec.json.encode({"jsonrpc": "2.0", **known, **outcome})
