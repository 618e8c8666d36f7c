"""MCP's Streamable HTTP transport: requests, event streams, sessions and token refresh."""

import copy
import itertools
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote

from alticheck.json_types import Json
from alticheck.targets import jsonrpc, negotiation
from alticheck.targets.base import Break, ConnectFailed, Exchange, StandIn, TokenSource
from alticheck.targets.connection import Connection, Deadline, Reply
from alticheck.targets.cookies import Cookies
from alticheck.targets.endpoint import Endpoint
from alticheck.targets.events import EventStream
from alticheck.targets.jsonrpc import MODERN, Broken
from alticheck.targets.mirroring import mirrored_headers
from alticheck_contract.codes import REAUTHORIZE

_VISIBLE_ASCII = re.compile(r"[!-~]+")
_EVENT_DATA = re.compile(rb"^data:", re.MULTILINE)
_JSON, _EVENT_STREAM = "application/json", "text/event-stream"
_PLAIN_HEADERS = ("Accept", "Accept-Encoding", "Content-Type", "Host", "User-Agent", "X-Alticheck-Run")
_DEFAULT_RETRY = 0.1
_MAX_IDLE_RESUMPTIONS = 2
_LINGER = 0.1
_BRIEF_LINGER = 0.001
_PROMPT_END = 0.03
_GOODBYE_TIMEOUT = 2.0


class HttpChannel:
    def __init__(
        self, endpoint: Endpoint, headers: Mapping[str, str], token: str | TokenSource | None, timeout: float
    ) -> None:
        self.revision = MODERN
        self.server_info: dict[str, Any] = {}
        self.handshake = Exchange()
        self._endpoint = endpoint
        self._path: str | None = None
        self._connection = Connection(endpoint)
        self._fixed_headers = headers
        self._source = None if token is None or isinstance(token, str) else token
        self._token = token if token is None or isinstance(token, str) else token.current()
        self._timeout = timeout
        self._ids = itertools.count(1)
        self._session: str | None = None
        self._session_lost = False
        self._cookies = Cookies(endpoint.address.origin)
        self._stand_in: StandIn | None = None

    @property
    def token(self) -> str | None:
        """The bearer token, which may also come as a configured header."""
        scheme, _, configured = self._fixed_headers.get("Authorization", "").partition(" ")
        return self._token or (configured.strip() if scheme.lower() == "bearer" else None)

    @property
    def has_session(self) -> bool:
        return self._session is not None

    def discover(self, timeout: float) -> tuple[negotiation.Agreement | None, Exchange]:
        self.revision = MODERN
        exchange = self._call("server/discover", {}, timeout)
        if agreement := negotiation.discovered(exchange):
            self.server_info, self.handshake = agreement.server_info, exchange
        return agreement, exchange

    def initialize(self, revision: str, pinned: str | None) -> tuple[negotiation.Agreement | None, Exchange]:
        self.revision, self._session = revision, None
        exchange = self._call("initialize", negotiation.initialize_params(revision), self._timeout)
        agreement = negotiation.initialized(exchange, pinned)
        if agreement is None:
            return None, exchange
        self.revision, self.server_info, self.handshake = agreement.revision, agreement.server_info, exchange
        try:
            self._deliver(self._connection, "POST", negotiation.INITIALIZED, Deadline(self._timeout))
        except Broken as broken:
            return None, Exchange(broken=broken.reason)
        self._session_lost = False
        return agreement, exchange

    def request(
        self,
        method: str,
        params: Mapping[str, object],
        *,
        input_schema: Mapping[str, Json] | None = None,
        abandon: bool = False,
    ) -> Exchange:
        if self._session_lost and (failed := self._start_anew()):
            return failed
        if abandon:
            return self._abandon(method, params, input_schema)
        exchange = self._sender(params)._call(method, params, self._timeout, input_schema)
        if self._session and self._has_lost_session(exchange):
            self._session, self._session_lost = None, True
            lost = Break("session", f"the server no longer knows the MCP session (HTTP {exchange.status})")
            flaws = [("protocol.transport", f"HTTP {exchange.status} for a session that the server has ended")]
            return Exchange(
                status=exchange.status, headers=exchange.headers, broken=lost, flaws=flaws * (exchange.status != 404)
            )
        return exchange

    @contextmanager
    def presenting(self, stand_in: StandIn) -> Iterator[None]:
        self._stand_in = stand_in
        try:
            yield
        finally:
            self._stand_in = None

    def repeat_handshake(self) -> Exchange:
        sender = copy.copy(self._sender({}))
        sender._cookies = Cookies(self._endpoint.address.origin)
        if self.revision == MODERN:
            return sender._call("server/discover", {}, self._timeout)
        sender._session = None
        with closing(sender):
            return sender._call("initialize", negotiation.initialize_params(self.revision), self._timeout)

    def send_bodiless(self, verb: str) -> Exchange:
        """A GET or a DELETE in the session. Only the head of the reply is read, as a stream need never end."""
        sender = self._sender({})
        try:
            reply = self._connection.send(verb, sender._headers(), b"", Deadline(self._timeout), sender._path)
        except Broken as broken:
            return Exchange(broken=broken.reason)
        finally:
            self._connection.close()
        return Exchange(status=reply.status, headers=reply.headers)

    def close(self) -> None:
        if self._session:
            with suppress(Broken):
                self._deliver(self._connection, "DELETE", b"", Deadline(min(self._timeout, _GOODBYE_TIMEOUT)))
            self._session, self._session_lost = None, True
        self._connection.close()

    def _sender(self, params: Mapping[str, object]) -> "HttpChannel":
        """This channel, or one with its connection and session that holds its token nowhere."""
        stand_in = self._stand_in
        if stand_in is None or not stand_in.applies_to(params):
            return self
        sender, own = copy.copy(self), self.token
        sender._token = None
        # Cookies go with the session, and may no more stand in for a token. A 401 that clears them clears a copy.
        sender._cookies = self._cookies.without(own)
        sender._fixed_headers = {
            name: value
            for name, value in self._fixed_headers.items()
            if name in _PLAIN_HEADERS or not (stand_in.bare or name == "Authorization" or (own and own in value))
        } | ({} if stand_in.token is None else {"Authorization": f"{stand_in.scheme} {stand_in.token}"})
        path, _, query = self._endpoint.path.partition("?")
        kept = [
            pair
            for pair in query.split("&")
            if not (stand_in.bare or (own and pair.partition("=")[2] in (own, quote(own, safe=""))))
        ]
        sender._path = f"{path}?{'&'.join(kept)}".removesuffix("?")
        return sender

    def _start_anew(self) -> Exchange | None:
        """Open a new session. If that fails, give what stands in for the request that was not sent."""
        try:
            agreement, exchange = self.initialize(self.revision, self.revision)
            if agreement:
                return None
            if exchange.status in (401, 429):
                return exchange
            cause = negotiation.failure(self._endpoint.address.label, "initialize", exchange, None)
        except ConnectFailed as failed:
            cause = failed
        return Exchange(broken=Break("unreachable", f"the MCP session was lost; {cause}"))

    def _has_lost_session(self, exchange: Exchange) -> bool:
        """A tool may refuse with 404 too, so a ping decides. Many servers say 400 of a session that they forgot."""
        if exchange.status != 404 and not (exchange.status == 400 and "session" in _refusal_text(exchange).lower()):
            return False
        ping = self._call("ping", {}, self._timeout)
        code = (ping.response or {}).get("error", {}).get("code")
        return ping.status == exchange.status and code != jsonrpc.METHOD_NOT_FOUND

    def _headers(self, extra: Mapping[str, str] | None = None, *, versioned: bool = True) -> dict[str, str]:
        headers = {**self._fixed_headers, **(extra or {})}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        if versioned:
            headers["MCP-Protocol-Version"] = self.revision
        if self._session:
            headers["Mcp-Session-Id"] = self._session
        self._cookies.add_to(headers)
        return headers

    def _prepare(
        self, id: int, method: str, params: Mapping[str, object], input_schema: Mapping[str, Json] | None
    ) -> tuple[dict[str, str], bytes]:
        mirrored = mirrored_headers(method, params, input_schema) if self.revision == MODERN else None
        headers = self._headers(mirrored, versioned=method != "initialize")
        return headers, jsonrpc.encode_request(id, method, params, self.revision)

    def _abandon(self, method: str, params: Mapping[str, object], input_schema: Mapping[str, Json] | None) -> Exchange:
        headers, body = self._prepare(next(self._ids), method, params, input_schema)
        try:
            self._connection.abandon(headers, body, Deadline(self._timeout), negotiation.ABANDON_AFTER)
        except Broken as broken:
            return Exchange(broken=broken.reason)
        finally:
            self._connection.close()
        return Exchange(broken=Break("abandoned", "the reply was thrown away unread"))

    def _call(
        self, method: str, params: Mapping[str, object], timeout: float, input_schema: Mapping[str, Json] | None = None
    ) -> Exchange:
        exchange = self._call_once(method, params, Deadline(timeout), input_schema)
        if exchange.status == 401 and self._renew_token(exchange):
            return self._call_once(method, params, Deadline(timeout), input_schema)
        return exchange

    def _renew_token(self, refusal: Exchange) -> bool:
        if self._source is None or self._token is None or REAUTHORIZE in _refusal_text(refusal):
            return False
        renewed = self._source.refresh(self._token)
        self._token = renewed or self._token
        return renewed is not None

    def _call_once(
        self, method: str, params: Mapping[str, object], deadline: Deadline, input_schema: Mapping[str, Json] | None
    ) -> Exchange:
        id = next(self._ids)
        exchange = Exchange()
        try:
            reply = self._connection.send(
                "POST", *self._prepare(id, method, params, input_schema), deadline, self._path
            )
            exchange.status, exchange.headers = reply.status, reply.headers
            self._cookies.take(reply.headers)
            if method == "initialize" and reply.status < 400:
                self._session = _session_id(reply)
            if _is_event_stream(reply):
                self._read_stream(id, reply, deadline, exchange)
            else:
                body = reply.read()
                exchange = jsonrpc.decode_reply(id, reply.status, body)
                exchange.headers = reply.headers
                exchange.flaws += _content_type_flaws(reply, body, exchange)
        except Broken as broken:
            # An HTTP error is an answer, even if its body is cut short.
            if (exchange.status or 0) < 400 or broken.reason.kind == "oversize":
                exchange.broken = broken.reason
        finally:
            self._connection.release()
        return exchange

    def _read_stream(self, id: int, reply: Reply, deadline: Deadline, exchange: Exchange) -> None:
        stream = EventStream()
        idle_resumptions = 0
        while True:
            resumed_after = stream.last_id
            messages = stream.messages(reply.pieces())
            for data in _until_disconnected(messages):
                message = jsonrpc.decode(data)
                if not jsonrpc.is_call(message):
                    exchange.response = jsonrpc.as_response(id, message, refused=reply.status >= 400)
                    exchange.size = len(data)
                    self._watch_end(reply, messages, exchange)
                    return
                if "id" in message:
                    self._answer(message, deadline)
            # A server that asks for polling may rightly have nothing new for a long time.
            progressed = stream.last_id != resumed_after or stream.retry is not None
            idle_resumptions = 0 if progressed else idle_resumptions + 1
            if self.revision == MODERN or not stream.last_id or idle_resumptions >= _MAX_IDLE_RESUMPTIONS:
                raise Broken("dropped", "the event stream ended with no reply")
            reply = self._resume(stream, deadline)

    def _resume(self, stream: EventStream, deadline: Deadline) -> Reply:
        self._connection.release()
        time.sleep(min(_DEFAULT_RETRY if stream.retry is None else max(stream.retry, 0.01), deadline.left()))
        deadline.left()
        try:
            reply = self._connection.send("GET", self._headers({"Last-Event-ID": stream.last_id}), b"", deadline)
        except Broken as broken:
            if broken.reason.kind == "timeout":
                raise
            obstacle = str(broken)
        else:
            if reply.status == 200 and _is_event_stream(reply):
                return reply
            obstacle = f"HTTP {reply.status}"
        raise Broken("dropped", f"the event stream ended with no reply, and could not be resumed: {obstacle}")

    def _watch_end(self, reply: Reply, rest: Iterator[bytes], exchange: Exchange) -> None:
        """Wait a moment for the stream's end, which frees the connection, and for a second response.

        A server that leaves its streams open gets that moment only now and then.
        """
        left_open, started = self._endpoint.streams_left_open, time.monotonic()
        reply.wait_at_most(_LINGER if left_open < 2 or left_open % 64 == 0 else _BRIEF_LINGER)
        with suppress(Broken):
            for data in rest:
                message = jsonrpc.decode(data)
                if isinstance(message, dict) and ("result" in message or "error" in message):
                    exchange.flaws.append(("protocol.replies", "the event stream carried a second response"))
                    return
        ended_promptly = reply.complete and time.monotonic() - started < _PROMPT_END
        self._endpoint.streams_left_open = 0 if ended_promptly else left_open + 1

    def _answer(self, request: Mapping[str, object], deadline: Deadline) -> None:
        # The modern revision forbids a client to post responses.
        if self.revision != MODERN:
            with closing(Connection(self._endpoint)) as beside, suppress(Broken):
                self._deliver(beside, "POST", jsonrpc.encode_answer(request), deadline)

    def _deliver(self, connection: Connection, method: str, body: bytes, deadline: Deadline) -> None:
        """Send something that has no JSON-RPC response."""
        try:
            reply = connection.send(method, self._headers(), body, deadline)
            self._cookies.take(reply.headers)
            reply.wait_at_most(_LINGER)
            with suppress(Broken):
                reply.read()
        finally:
            connection.release()


def _until_disconnected(messages: Iterator[bytes]) -> Iterator[bytes]:
    try:
        # Not `yield from`, which would close `messages` when the caller stops early.
        while data := next(messages, None):
            yield data
    except Broken as broken:
        if broken.reason.kind != "dropped":
            raise


def _is_event_stream(reply: Reply) -> bool:
    return _media_type(reply) == _EVENT_STREAM


def _media_type(reply: Reply) -> str:
    return reply.headers.get("content-type", "").partition(";")[0].strip().lower()


def _content_type_flaws(reply: Reply, body: bytes, exchange: Exchange) -> Iterator[tuple[str, str]]:
    """Only an answer to the request is bound: a gateway's page and a 401 may have any type."""
    if reply.status < 400:
        answers = exchange.response is not None or (_EVENT_DATA.search(body) and b'"jsonrpc"' in body)
    else:
        answers = reply.status != 401 and (exchange.response or {}).get("id") is not None
    if answers and (kind := _media_type(reply)) != _JSON:
        had = f"the content type {negotiation.one_line(kind, 80)}" if kind else "no content type"
        yield "protocol.transport", f"a reply with {had}, where MCP allows {_JSON} or {_EVENT_STREAM}"


def _session_id(reply: Reply) -> str | None:
    session = reply.headers.get("mcp-session-id") or None
    if session and not _VISIBLE_ASCII.fullmatch(session):
        raise Broken("malformed", "the MCP session id is not visible ASCII")
    return session


def _refusal_text(exchange: Exchange) -> str:
    return f"{exchange.body} {exchange.response} {exchange.headers.get('www-authenticate', '')}"
