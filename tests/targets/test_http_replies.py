import gzip
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from alticheck.targets import connection, http_channel
from support.raw_http import MODERN, Request, mcp

LEGACY = "2025-11-25"
NOTIFICATION = {"jsonrpc": "2.0", "method": "notifications/progress"}
MEBIBYTE = b"x" * (1 << 20)


def call(channel, **options):
    return channel.request("tools/call", {"name": "t"}, **options)


def trickle(start, drop):
    def handle(request):
        request.write(start)
        while True:
            request.write(drop)
            time.sleep(0.01)

    return handle


def gigabyte(headers):
    def handle(request):
        request.head(200, headers)
        for _ in range(1024):
            request.write(MEBIBYTE)

    return handle


def cut_short(request):
    request.head(200, {"Content-Length": 100})
    request.hang_up()


EVENTS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
BROKEN = {
    "hang": (Request.wait_for_hang_up, "timeout"),
    "endless headers": (trickle(b"HTTP/1.1 200 OK\r\nX: ", b"x"), "timeout"),
    "endless body": (trickle(b"HTTP/1.1 200 OK\r\n\r\n", b" "), "timeout"),
    "endless stream": (trickle(EVENTS, b'data: {"jsonrpc":"2.0","method":"n"}\n\n'), "timeout"),
    "death": (Request.hang_up, "dropped"),
    "cut short": (cut_short, "dropped"),
    "stream with no reply": (lambda request: request.stream(b"id: 1\n\n", NOTIFICATION), "dropped"),
    "declared gigabyte": (gigabyte({"Content-Length": 1 << 30}), "oversize"),
    "undeclared gigabyte": (gigabyte({}), "oversize"),
    "gigabyte event": (gigabyte({"Content-Type": "text/event-stream"}), "oversize"),
    "bomb": (lambda request: request.send(200, gzip.compress(MEBIBYTE), {"Content-Encoding": "gzip"}), "malformed"),
    "bad JSON": (lambda request: request.send(200, b"{"), "malformed"),
    "bad event": (lambda request: request.stream(b"data: {\n\n"), "malformed"),
    "wrong id": (lambda request: request.stream(request.response() | {"id": 99}), "malformed"),
    "only accepted": (lambda request: request.send(202), "malformed"),
    "not HTTP": (lambda request: request.write(b"SSH-2.0\r\n"), "malformed"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_reply_is_named_not_repeated_and_harms_no_later_call(connect, fault):
    handle, kind = BROKEN[fault]
    channel, server = connect(
        lambda request: request.answer() if request.method == "tools/list" else handle(request),
        timeout=0.2 if kind == "timeout" else None,
    )

    assert call(channel).broken.kind == kind

    channel._timeout = 20
    assert channel.request("tools/list", {}).response
    assert len(server.seen("tools/call")) <= 1
    assert not server.seen("GET")


def test_an_html_error_page_is_an_answer(connect):
    channel, _ = connect(lambda request: request.send(502, b"<h1>Bad gateway", {"Retry-After": 3}))

    exchange = call(channel)

    assert (exchange.broken, exchange.status, exchange.body) == (None, 502, "<h1>Bad gateway")
    assert exchange.headers["retry-after"] == "3"


def test_interim_replies_are_skipped(connect):
    channel, _ = connect(lambda request: (request.head(103, {"Link": "x"}), request.answer()))

    assert call(channel).response


def test_a_server_that_has_gone_is_unreachable(connect):
    channel, server = connect(Request.hang_up)
    call(channel)
    server.stop()
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(server.server_address)

        assert call(channel).broken.kind == "unreachable"


@pytest.mark.parametrize("handle", [Request.answer, lambda request: request.stream(NOTIFICATION, request.response())])
def test_the_connection_is_kept_alive(connect, monkeypatch, handle):
    monkeypatch.setattr(connection, "MAX_IDLE", 60)
    monkeypatch.setattr(http_channel, "_BRIEF_LINGER", 20)
    monkeypatch.setattr(http_channel, "_LINGER", 20)
    channel, server = connect(handle)

    assert all(call(channel).response for _ in range(3))
    assert len({request.peer for request in server.requests}) == 1


def test_a_connection_that_the_server_closed_is_not_used(connect, monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE", 60)
    channel, server = connect(lambda request: (request.answer(), request.hang_up()))
    call(channel)
    assert server.closed_connections.acquire(timeout=20)

    assert call(channel).response


def test_a_connection_that_the_server_may_be_closing_is_not_used(connect, monkeypatch):
    monkeypatch.setattr(connection, "MAX_IDLE", 0)
    channel, server = connect(Request.answer)
    call(channel)

    assert len({request.peer for request in server.requests}) == 2


def test_a_second_response_is_a_flaw(connect):
    channel, _ = connect(lambda request: request.stream(request.response({"n": 1}), request.response({"n": 2})))

    exchange = call(channel)

    assert exchange.response["result"] == {"n": 1}
    assert [clause for clause, _ in exchange.flaws] == ["protocol.replies"]


def test_streams_that_stay_open_are_soon_not_waited_for(connect, monkeypatch):
    waits, wait = [], connection.Reply.wait_at_most
    monkeypatch.setattr(
        connection.Reply, "wait_at_most", lambda reply, seconds: waits.append(seconds) or wait(reply, 0)
    )
    channel, _ = connect(lambda request: request.stream(request.response(), end=False))

    assert all(call(channel).response for _ in range(4))
    assert waits[2:] == [http_channel._BRIEF_LINGER] * 2


@pytest.mark.parametrize(("method", "outcome"), [("ping", "result"), ("roots/list", "error")])
def test_a_servers_request_is_answered(connect, method, outcome):
    answered = threading.Event()

    def handle(request):
        if request.method is None:
            request.send(202)
            answered.set()
        else:
            request.stream({"jsonrpc": "2.0", "id": "s1", "method": method}, end=False)
            answered.wait(20)
            request.events(request.response(), end=True)

    channel, server = connect(handle, LEGACY)

    assert call(channel).response
    assert server.requests[-1].message.keys() == {"jsonrpc", "id", outcome}


@pytest.mark.parametrize("revision", [LEGACY, "2025-06-18"])
@pytest.mark.parametrize("cleanly", [True, False])
def test_a_stream_is_resumed(connect, revision, cleanly):
    def handle(request):
        if request.verb == "POST":
            request.stream(b"id: a\nretry: 1\ndata:\n\n", b"id: lost\ndata: {", end=cleanly)
            request.hung_up = not cleanly
        elif request.headers["Last-Event-ID"] == "a":
            request.stream(b"id: b\n", NOTIFICATION)
        else:
            request.stream(server.seen("tools/call")[0].response({"ok": True}))

    channel, server = connect(handle, revision)

    assert call(channel).response["result"] == {"ok": True}
    assert [request.headers["Last-Event-ID"] for request in server.seen("GET")] == ["a", "b"]
    assert len(server.seen("tools/call")) == 1


@pytest.mark.parametrize("on_get", [lambda request: request.send(405), Request.stream, Request.hang_up])
def test_a_stream_that_cannot_be_resumed_is_dropped(connect, on_get):
    channel, _ = connect(
        lambda request: on_get(request) if request.verb == "GET" else request.stream(b"id: a\n\n"), LEGACY
    )

    assert call(channel).broken.kind == "dropped"


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("manner", ["closes", "stops reading", "says nothing"])
def test_a_refusal_in_the_middle_of_a_large_body_gives_its_status(serve, target, private_ca, cleanup, manner, secure):
    done = threading.Event()
    cleanup.callback(done.set)

    def refuse(request):
        if request.length < 1000:
            return False
        if manner != "says nothing":
            request.send(413, b"too large")
        if manner == "stops reading":
            done.wait(60)
        return True

    server = serve(mcp(), before_body=refuse, tls=private_ca.context if secure else None)
    channel = target(server.url, ca_file=private_ca.file).connect(None)

    exchange = channel.request("tools/call", {"text": "x" * (12 << 20)})

    if manner == "says nothing":
        assert exchange.broken.kind == "dropped"
    else:
        assert (exchange.status, exchange.broken) == (413, None)
    assert call(channel).response


@pytest.mark.parametrize("secure", [False, True])
def test_an_abandoned_request_arrives_whole(serve, target, private_ca, secure):
    server = serve(mcp(), tls=private_ca.context if secure else None)
    channel = target(server.url, ca_file=private_ca.file).connect(None)
    text = "x" * (12 << 20)

    exchange = channel.request("big", {"text": text}, abandon=True)

    assert (exchange.broken.kind, exchange.response) == ("abandoned", None)
    assert call(channel).response
    while not server.seen("big"):
        assert server.closed_connections.acquire(timeout=20)
    assert server.seen("big")[0].message["params"]["text"] == text


def test_channels_run_side_by_side(serve, target):
    together = threading.Barrier(4, timeout=20)
    shared = target(serve(mcp(lambda request: request.answer({"n": together.wait() + 1}), MODERN)).url)

    with ThreadPoolExecutor(4) as pool:
        exchanges = list(pool.map(call, [shared.connect("t") for _ in range(4)]))

    assert {exchange.response["result"]["n"] for exchange in exchanges} == {1, 2, 3, 4}
