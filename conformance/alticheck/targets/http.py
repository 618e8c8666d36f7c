"""A server at a URL."""

import time
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import quote

from alticheck import __version__
from alticheck.targets import jsonrpc, negotiation
from alticheck.targets.base import ConnectFailed, Exchange, TokenSource, Transport
from alticheck.targets.connection import Connection, Deadline
from alticheck.targets.endpoint import Address, Endpoint
from alticheck.targets.http_channel import HttpChannel
from alticheck.targets.jsonrpc import MODERN, Broken
from alticheck.targets.mirroring import HEADER_NAME

PROBE_TIMEOUT = 5.0

_RESERVED_HEADERS = ("content-length", "transfer-encoding", "mcp-session-id", "mcp-protocol-version")


class HttpTarget:
    """Raises `ConnectFailed` at once for a bad URL, header, CA file, proxy or revision."""

    transport: Transport = "http"

    def __init__(
        self,
        url: str,
        *,
        timeout: float,
        run_id: str,
        headers: Mapping[str, str] | None = None,
        ca_file: str | Path | None = None,
        control_url: str | None = None,
        control_token: str | None = None,
        revision: str | None = None,
    ) -> None:
        negotiation.require_known(revision)
        address = Address.parse(url)
        self.label = address.label
        self._endpoint = Endpoint(address, ca_file)
        self._headers = _request_headers(address, run_id, headers or {})
        self._timeout = timeout
        self._pinned = self._revision = revision
        self._channels: list[HttpChannel] = []
        self._control: Endpoint | None = None
        if control_url is not None:
            control = Address.parse(control_url, "control URL")
            self._control = Endpoint(control, ca_file)
            self._control_connection, self._control_turn = Connection(self._control), Lock()
            # Configured headers may be credentials, so they stay with the server's origin.
            shared = dict(headers or {}) if control.origin == address.origin else {}
            if control_token := _clean_token(control_token, "control token"):
                shared["Authorization"] = f"Bearer {control_token}"
            self._control_headers = _request_headers(control, run_id, shared)

    def connect(self, token: str | TokenSource | None, revision: str | None = None) -> HttpChannel:
        if isinstance(token, str):
            token = _clean_token(token, "token")
        channel = HttpChannel(self._endpoint, self._headers, token, self._timeout)
        try:
            self._negotiate(channel, token, revision or self._revision, revision or self._pinned)
        except BaseException:
            channel.close()
            raise
        if revision is None:
            self._revision = channel.revision
        self._channels.append(channel)
        return channel

    def control(self, method: str, path: str, body: object = None) -> tuple[int, Any] | None:
        if self._control is None:
            return None
        base, _, query = self._control.address.path.partition("?")
        route = quote(f"{base.rstrip('/')}/{path.lstrip('/')}", safe="%/?&=:@+,")
        if query:
            route += ("&" if "?" in route else "?") + query
        payload = b"" if body is None else jsonrpc.encode(body)
        headers = {name: value for name, value in self._control_headers.items() if payload or name != "Content-Type"}
        with self._control_turn:
            try:
                reply = self._control_connection.send(method, headers, payload, Deadline(self._timeout), route)
                content = reply.read()
            except Broken as broken:
                raise ConnectFailed(f"cannot use the control API at {self._control.address.label}: {broken}") from None
            finally:
                self._control_connection.release()
        try:
            return reply.status, jsonrpc.decode(content)
        except Broken:
            return reply.status, None

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()
        if self._control:
            self._control_connection.close()

    def _negotiate(
        self, channel: HttpChannel, token: str | TokenSource | None, revision: str | None, pinned: str | None
    ) -> None:
        probe = None
        if revision in (None, MODERN):
            agreement, probe = channel.discover(self._timeout if revision else min(self._timeout, PROBE_TIMEOUT))
            if agreement:
                return
            if revision or probe.status in (401, 429) or (probe.broken and probe.broken.kind == "unreachable"):
                raise self._failure("server/discover", probe, token)
        agreement, exchange = channel.initialize(revision or negotiation.fallback_revision(probe or Exchange()), pinned)
        if agreement:
            return
        if probe and MODERN in (negotiation.offered_revisions(exchange) or ()):
            # The server is modern after all: it was slow or failing when probed.
            agreement, probe = channel.discover(self._timeout)
            if agreement:
                return
            raise self._failure("server/discover", probe, token)
        if probe and _is_flawed_answer(probe) and (exchange.status == 400 or "error" in (exchange.response or {})):
            raise self._failure("server/discover", probe, token)
        raise self._failure("initialize", exchange, token)

    def _failure(self, method: str, exchange: Exchange, token: str | TokenSource | None) -> ConnectFailed:
        status = exchange.status or 0
        is_page = "html" in exchange.headers.get("content-type", "")
        if status in (401, 403):
            cause = _access_advice(token, status)
        elif status == 407:
            cause = "is behind a proxy that wants credentials (HTTP 407): put them in the proxy's URL"
        elif status == 429 or status >= 500:
            cause = f"is not ready to serve: it answered HTTP {status}"
        elif not exchange.response and (status in (404, 405) or is_page):
            cause = f"is not an MCP endpoint: it answered HTTP {status}{' with an HTML page' * is_page}; check the path"
        else:
            return negotiation.failure(self.label, method, exchange, self._pinned)
        return ConnectFailed(f"{self.label} {cause}", exchange)


def _is_flawed_answer(probe: Exchange) -> bool:
    """The server took `server/discover` on, and its answer is why nothing came of it."""
    is_answered = bool(probe.flaws) or "result" in (probe.response or {})
    return probe.status == 200 and is_answered and negotiation.offered_revisions(probe) is None


def _access_advice(token: str | TokenSource | None, status: int) -> str:
    if token is None:
        return f"needs a token (HTTP {status}): set ALTICHECK_TOKEN"
    if isinstance(token, str):
        return f"rejected the token (HTTP {status}): check ALTICHECK_TOKEN"
    return f"rejected the saved sign-in (HTTP {status}): sign in again, or set ALTICHECK_TOKEN"


def _clean_token(token: str | None, role: str) -> str | None:
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ConnectFailed(f"the {role} has a line break or another character that an HTTP header cannot carry")
    return token or None


def _request_headers(address: Address, run_id: str, configured: Mapping[str, str]) -> dict[str, str]:
    headers = {
        "Accept": "application/json, text/event-stream",
        "Accept-Encoding": "identity",
        "Content-Type": "application/json",
        "User-Agent": f"alticheck/{__version__}",
    }
    if address.basic_credentials:
        headers["Authorization"] = address.basic_credentials
    spellings = {name.lower(): name for name in (*headers, "Authorization", "Host")}
    for name, value in {"X-Alticheck-Run": run_id, **configured}.items():
        if not HEADER_NAME.fullmatch(name):
            raise ConnectFailed(
                "a configured header's name has a space, a colon or another character that is not allowed"
            )
        if name.lower() in _RESERVED_HEADERS:
            raise ConnectFailed(f"the header {name} cannot be configured: alticheck sets it")
        if not value.strip().isprintable():
            raise ConnectFailed(f"the value of the header {name} has a line break or a control character")
        headers[spellings.get(name.lower(), name)] = value.strip()
    return headers
