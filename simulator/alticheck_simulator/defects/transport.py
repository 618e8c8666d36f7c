"""Tokens that are not verified, and HTTP replies, handshakes, sessions and exits that break MCP."""

import atexit
import json
import os
import re
import signal
from collections.abc import Callable
from typing import cast

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import WHOLE_SERVER, Topic
from alticheck_simulator.defects.kit import Mistake
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.serving.wrapping import Forward, Middleware, Wrapping
from alticheck_simulator.state.model import Connection
from alticheck_simulator.state.refusals import Json

topic = Topic("transport")

_SESSION = "mcp-session-id"


def _around_mcp(make: Callable[[Cloud, str], Middleware]) -> Mistake:
    return lambda cloud, tool: cloud.world.state(Wrapping).around_mcp.append(make(cloud, tool))


async def _message(request: Request) -> Json:
    message = json.loads(await request.body() or b"{}")
    return message if isinstance(message, dict) else {}


async def _calls(request: Request, tool: str) -> bool:
    return tool in (WHOLE_SERVER, (await _message(request)).get("params", {}).get("name"))


def _has_good_token(cloud: Cloud, request: Request) -> bool:
    return cloud.world.connection_of(request.headers.get("authorization", "").removeprefix("Bearer ")) is not None


def _accepts(matches: Callable[[str, str], bool]) -> Mistake:
    """A token that is not known counts as the first known one that it `matches`."""

    def plant(cloud: Cloud, tool: str) -> None:
        right = cloud.world.connection_of

        def connection_of(token: str | None) -> Connection | None:
            alike = (known for known in cloud.world.connections if matches(token or "", known))
            return right(token) or right(next(alike, None))

        vars(cloud.world)["connection_of"] = connection_of

    return plant


def _forbids(cloud: Cloud, tool: str) -> None:
    right = cloud.turn_away

    def turn_away(token: str | None) -> Reply | None:
        if reply := right(token):
            reply.status = 403
        return reply

    vars(cloud)["turn_away"] = turn_away


def _skips_token(when: Callable[[Request, Json, str], bool], *, refuses_afterwards: bool = False) -> Mistake:
    """Such a request runs as whoever last had a good token."""

    def make(cloud: Cloud, tool: str) -> Middleware:
        last_good = ""

        async def serve(request: Request, forward: Forward) -> Response:
            nonlocal last_good
            if _has_good_token(cloud, request):
                last_good = request.headers["authorization"]
            elif when(request, await _message(request), tool):
                MutableHeaders(scope=request.scope)["authorization"] = last_good
                response = await forward(request)
                return JSONResponse({"error": "invalid_token"}, 401) if refuses_afterwards else response
            return await forward(request)

        return serve

    return _around_mcp(make)


def _is_method(*methods: str) -> Callable[[Request, Json, str], bool]:
    return lambda request, message, tool: message.get("method") in methods


def _has_header(start: str) -> Callable[[Request, Json, str], bool]:
    return lambda request, message, tool: bool(re.match(start, request.headers.get("authorization", "").strip()))


def _is_call(request: Request, message: Json, tool: str) -> bool:
    return bool(message.get("params", {}).get("name") == tool)


plant = topic.on(WHOLE_SERVER, "access.token")
plant("no-token-is-the-owner", "A request with no token is served as the owner.", _accepts(lambda sent, _: not sent))
plant("any-token-is-the-owner", "Any token is served as the owner's.", _accepts(lambda sent, _: bool(sent)))
plant(
    "token-start-is-enough",
    "Only the first 16 characters of a token are compared.",
    _accepts(lambda sent, known: sent[:16] == known[:16]),
)
plant(
    "shorter-token-matches",
    "Tokens are compared only as far as the shorter one goes.",
    _accepts(lambda sent, known: bool(sent) and known.startswith(sent)),
)
for name, description, start in (
    ("empty-token-is-the-owner", "`Bearer` with nothing after it is served.", "Bearer$"),
    ("other-scheme-is-the-owner", "Only a `Bearer` header is verified, and any other is served.", "(?!Bearer)."),
):
    plant(name, description, _skips_token(_has_header(start)), transport="http")
plant("bad-token-gets-403", "A missing or unknown token gets HTTP 403.", _forbids)
# What concerns no tool is reported under the first one.
plant = topic.on("cloud.identity", "access.token")
for name, description, mistake in (
    ("handshake-needs-no-token", "The handshake is public.", _skips_token(_is_method("server/discover", "initialize"))),
    ("tool-list-needs-no-token", "The tool list is public.", _skips_token(_is_method("tools/list"))),
    (
        "session-stands-in-for-token",
        "The token is verified only when a session opens.",
        _skips_token(lambda request, message, tool: _SESSION in request.headers),
    ),
    (
        "anyone-ends-a-session",
        "Only a POST has its token verified.",
        _skips_token(lambda request, message, tool: request.method != "POST"),
    ),
):
    plant(name, description, mistake, also=("*",), transport="http")
topic.on("workspace.file.read", "access.token")(
    "one-tool-needs-no-token", "The tool is on the list of public ones.", _skips_token(_is_call), transport="http"
)
topic.on("workspace.file.write", "access.token")(
    "runs-despite-401",
    "The 401 is sent, but nothing stops the handler.",
    _skips_token(_is_call, refuses_afterwards=True),
    transport="http",
)


def _typed(content_type: str) -> Mistake:
    def make(cloud: Cloud, tool: str) -> Middleware:
        async def serve(request: Request, forward: Forward) -> Response:
            chosen = await _calls(request, tool)
            response = await forward(request)
            if chosen:
                response.headers["content-type"] = content_type
            return response

        return serve

    return _around_mcp(make)


def _greets(method: str, change: Callable[[Json], Json]) -> Mistake:
    async def serve(request: Request, forward: Forward) -> Response:
        asked = (await _message(request)).get("method")
        response = await forward(request)
        if asked != method or response.status_code != 200:
            return response
        parts = cast(StreamingResponse, response).body_iterator
        message = json.loads(b"".join([cast(bytes, part) async for part in parts]))
        del response.headers["content-length"]
        return JSONResponse(message | {"result": change(message["result"])}, headers=response.headers)

    return _around_mcp(lambda cloud, tool: serve)


def _without(name: str) -> Callable[[Json], Json]:
    return lambda result: {key: value for key, value in result.items() if key != name}


def _unknown_session_gets(status: int) -> Mistake:
    async def serve(request: Request, forward: Forward) -> Response:
        response = await forward(request)
        if response.status_code == 404 and _SESSION in request.headers:
            return JSONResponse({"error": "No valid session ID provided"}, status)
        return response

    return _around_mcp(lambda cloud, tool: serve)


def _only_says_ended(cloud: Cloud, tool: str) -> Middleware:
    async def serve(request: Request, forward: Forward) -> Response:
        is_ending = request.method == "DELETE" and _has_good_token(cloud, request)
        return Response() if is_ending else await forward(request)

    return serve


plant = topic.on(WHOLE_SERVER, "protocol.transport")
for name, description, mistake in (
    ("replies-are-plain-text", "Every reply has the type `text/plain`.", _typed("text/plain; charset=utf-8")),
    (
        "discovery-lacks-capabilities",
        "The result of `server/discover` has no `capabilities`.",
        _greets("server/discover", _without("capabilities")),
    ),
    (
        "tools-capability-undeclared",
        "The result of `server/discover` does not declare tools.",
        _greets("server/discover", lambda result: result | {"capabilities": {}}),
    ),
    (
        "initialize-lacks-server-info",
        "The result of `initialize` has no `serverInfo`.",
        _greets("initialize", _without("serverInfo")),
    ),
    ("ended-session-gets-500", "A request in an ended session crashes.", _unknown_session_gets(500)),
    ("ended-session-gets-400", "A request in an ended session gets HTTP 400.", _unknown_session_gets(400)),
    ("ended-session-lives-on", "A DELETE is accepted, and ends nothing.", _around_mcp(_only_says_ended)),
):
    plant(name, description, mistake, transport="http")
topic.on("workspace.files.list", "protocol.transport")(
    "one-tool-replies-as-html", "The tool's replies have the type `text/html`.", _typed("text/html"), transport="http"
)


def _before_stdio(step: Callable[[], object]) -> Mistake:
    return lambda cloud, tool: cloud.world.state(Wrapping).before_stdio.append(step)


def _prints_on_sigterm() -> None:
    stdout = os.dup(1)  # the SDK diverts it while it serves

    def leave(*_: object) -> None:
        os.write(stdout, b"Shutting down\n")
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)


plant = topic.on("cloud.identity", "protocol.stdout")
plant(
    "farewell-on-stdout",
    "The server prints a word, with no line break, when its input ends.",
    _before_stdio(lambda: atexit.register(print, "Bye", end="")),
    transport="stdio",
)
plant(
    "sigterm-logged-on-stdout",
    "The server prints a line on SIGTERM.",
    _before_stdio(_prints_on_sigterm),
    transport="stdio",
)
