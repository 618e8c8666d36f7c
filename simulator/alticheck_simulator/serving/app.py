"""The ASGI application: MCP at /mcp, the control API under /control, and the web pages."""

import asyncio
import secrets

import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Host, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alticheck_contract import limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import dispatch, methods_at
from alticheck_simulator.engine import messages
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.pages import web_routes
from alticheck_simulator.pages.frame import FORM_BYTES
from alticheck_simulator.serving.bodies import Bodies
from alticheck_simulator.serving.consent import consent_route
from alticheck_simulator.serving.oauth import MCP_PATH, METADATA_PATH, Provider, SignIn
from alticheck_simulator.serving.sdk import Context, sdk_server
from alticheck_simulator.serving.wrapping import Wrapping
from alticheck_simulator.state.hooks import discover

CONTROL_PATH = "/control"
CONTROL_BODY_BYTES = 64 * limits.MIB
TRANSPORT = "alticheck.transport"
"""The key of the connection's asyncio transport in the ASGI scope's state."""

_PAGE_BODY_BYTES = 2 * FORM_BYTES
"""For the forms and OAuth, which need no token. A form that is a little too long still gets its own notice."""
_REPLY = "alticheck.reply"
_HOSTS = ["127.0.0.1:*", "localhost:*", "[::1]:*"]
_LOOPBACK_ONLY = TransportSecuritySettings(allowed_hosts=_HOSTS, allowed_origins=[f"http://{each}" for each in _HOSTS])


class App:
    def __init__(self, cloud: Cloud, control_token: str, *, event_stream: bool, sign_in: SignIn) -> None:
        discover("pages")
        self._cloud = cloud
        self._control_token = control_token
        self._event_stream = event_stream
        self._anonymous = sign_in.anonymous
        self._security = TransportSecurityMiddleware(_LOOPBACK_ONLY)
        server = sdk_server(cloud, lambda context: context.request and self._token(context.request), _remember)
        # The SDK always answers in JSON, because its event streams start before the status is known.
        self._sessions = StreamableHTTPSessionManager(
            server, json_response=True, max_request_body_size=cloud.request_bytes
        )
        routes = [route for routes in web_routes.run(cloud) for route in routes]
        # A client insists that the metadata names the server as it did, and people type either name.
        by_name = Provider(cloud, cloud.base_url.replace("127.0.0.1", "localhost"), sign_in)
        routes += [consent_route(cloud), Host("localhost", Router(by_name.routes()))]
        routes += Provider(cloud, cloud.base_url, sign_in).routes()
        pages = Starlette(routes=routes, lifespan=lambda app: self._sessions.run())
        self._pages = RequestBodyLimitMiddleware(pages, _PAGE_BODY_BYTES)
        self._bodies = Bodies()
        self._endpoint: ASGIApp = self._mcp
        for middleware in cloud.world.state(Wrapping).around_mcp:
            self._endpoint = BaseHTTPMiddleware(self._endpoint, middleware)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._pages(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            if foreign := await self._security.validate_request(request):
                await _json(foreign.status_code, {"error": bytes(foreign.body).decode()})(scope, receive, send)
            elif scope["path"] == MCP_PATH:
                await self._endpoint(scope, receive, send)
            elif scope["path"].startswith(CONTROL_PATH + "/"):
                await (await self._control(request))(scope, receive, send)
            else:
                await self._pages(scope, receive, send)
        except ClientDisconnect:
            pass  # the client left in mid-request, so nothing ran and nobody waits
        except TimeoutError:
            await _json(408, {"error": "the body came too slowly"}, {"connection": "close"})(scope, receive, send)

    def _token(self, request: Request) -> str | None:
        if self._anonymous and "authorization" not in request.headers:
            return self._cloud.tokens[self._anonymous]
        return _bearer(request)

    async def _control(self, request: Request) -> Response:
        if not secrets.compare_digest((_bearer(request) or "").encode(), self._control_token.encode()):
            return _json(401, {"error": "the control token is missing or wrong"}, {"www-authenticate": "Bearer"})
        body = await self._bodies.read(request, CONTROL_BODY_BYTES)
        if len(body) > CONTROL_BODY_BYTES or messages.has_too_many_values(body):
            most = f"{CONTROL_BODY_BYTES} bytes and {messages.MOST_VALUES} JSON values"
            return _json(413, {"error": f"a control request has at most {most}"})
        path = request.scope["raw_path"].decode("latin-1").removeprefix(CONTROL_PATH)
        query = request.scope["query_string"].decode("latin-1")
        status, answer = dispatch(self._cloud, request.method, f"{path}?{query}", body)
        return _json(status, answer, {"allow": ", ".join(methods_at(path))} if status == 405 else None)

    async def _mcp(self, scope: Scope, incoming: Receive, send: Send) -> None:
        request = Request(scope, incoming)
        refused = self._cloud.turn_away(self._token(request))
        body = b"" if refused else await self._bodies.read(request, self._cloud.request_bytes)
        if not refused and request.method == "POST":
            refused = messages.screen(body, self._cloud.request_bytes)
        if refused:
            content = messages.encode(messages.salvage_id(body), refused)
            response = Response(content, refused.status, _headers(request, refused), "application/json")
            await response(request.scope, request.receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        await self._sessions.handle_request(request.scope, receive, _Sender(request, send, self._event_stream))


class _Sender:
    """Sends the SDK's response as the Cloud's reply asks: with its status and headers, or not at all."""

    def __init__(self, request: Request, send: Send, event_stream: bool) -> None:
        self._request = request
        self._send = send
        self._event_stream = event_stream

    async def __call__(self, message: Message) -> None:
        reply: Reply | None = self._request.scope.get(_REPLY)
        if reply is None:
            await self._send(message)
        elif reply.dropped:
            self._request.scope["state"][TRANSPORT].abort()
            await asyncio.sleep(0)  # lets uvicorn see the cut, or it would log a missing response
        elif message["type"] == "http.response.start":
            await self._send(self._start(message, reply))
        else:
            await self._send({**message, "body": self._frame(message.get("body", b""))})

    def _start(self, message: Message, reply: Reply) -> Message:
        headers = MutableHeaders(raw=list(message["headers"]))
        headers.update(_headers(self._request, reply))
        status = message["status"] if reply.status == 200 else reply.status
        self._event_stream &= status == 200 and "text/event-stream" in self._request.headers.get("accept", "")
        if self._event_stream:
            del headers["content-length"]
            headers.update({"content-type": "text/event-stream", "cache-control": "no-cache"})
        return {**message, "status": status, "headers": headers.raw}

    def _frame(self, body: bytes) -> bytes:
        return b"event: message\ndata: " + body + b"\n\n" if self._event_stream else body


async def _remember(context: Context, reply: Reply) -> None:
    if context.request is not None:
        context.request.scope[_REPLY] = reply


def _headers(request: Request, reply: Reply) -> dict[str, str]:
    """Each challenge says where to sign in. One to a request with no token names no error (RFC 6750, section 3.1)."""
    if "www-authenticate" not in reply.headers:
        return reply.headers
    host = "localhost" if request.headers["host"].startswith("localhost:") else "127.0.0.1"
    start = f"{reply.headers['www-authenticate']}," if _bearer(request) else "Bearer"
    metadata = f"http://{host}:{request.scope['server'][1]}{METADATA_PATH}"
    return {**reply.headers, "www-authenticate": f'{start} resource_metadata="{metadata}"'}


def _bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _json(status: int, value: object, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")
