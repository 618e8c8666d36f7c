import socket
import threading
from contextlib import suppress

import pytest

from alticheck.targets.base import ConnectFailed
from alticheck.targets.endpoint import Address, proxy_for
from support.raw_http import MODERN, Request, mcp

LEGACY = "2025-11-25"
HTML = {"Content-Type": "text/html"}


@pytest.mark.parametrize("revision", [LEGACY, "2025-06-18"])
def test_a_legacy_server_is_probed_once_and_its_sessions_are_ended(serve, target, revision):
    server = serve(mcp(revision=revision))
    shared = target(server.url, headers={"X-Team": "blue"})
    shared.connect("one").close()
    channel = shared.connect("two")
    channel.request("tools/list", {})
    channel.close()

    opening = ["initialize", "notifications/initialized"]
    sent = [request.method or request.verb for request in server.requests]
    assert sent == ["server/discover", *opening, "DELETE", *opening, "tools/list", "DELETE"]
    assert (channel.revision, channel.server_info) == (revision, {"name": "raw"})
    headers = server.seen("tools/list")[0].headers
    assert (headers["MCP-Protocol-Version"], headers["Mcp-Session-Id"]) == (revision, "session-1")
    assert headers["Authorization"] == "Bearer two"
    assert {(each.headers["X-Team"], each.headers["X-Alticheck-Run"]) for each in server.requests} == {
        ("blue", "run-1")
    }


@pytest.mark.parametrize(
    "on_probe",
    [
        Request.hang_up,
        Request.answer,
        lambda request: request.send(500),
        lambda request: request.refuse(200, -32601),
        lambda request: request.refuse(400, -32022, supported=[LEGACY]),
    ],
)
def test_any_other_answer_to_the_probe_leads_to_initialize(serve, target, on_probe):
    legacy = mcp(revision=LEGACY)
    server = serve(lambda request: on_probe(request) if request.method == "server/discover" else legacy(request))

    assert target(server.url).connect(None).revision == LEGACY


@pytest.mark.parametrize(("status", "body"), [(404, b""), (400, b"No valid session ID")])
def test_a_lost_session_is_reported_and_the_next_request_starts_anew(connect, status, body):
    def handle(request):
        lost = request.headers["Mcp-Session-Id"] == "session-2"
        request.send(status, body) if lost else request.answer()

    channel, server = connect(handle, LEGACY)

    assert channel.request("tools/call", {}).broken.kind == "session"
    assert channel.request("tools/call", {}).response
    assert "Mcp-Session-Id" not in server.seen("initialize")[1].headers


def test_a_tools_own_404_is_no_lost_session(connect):
    channel, _ = connect(lambda request: request.answer() if request.method == "ping" else request.send(404), LEGACY)

    exchange = channel.request("tools/call", {})

    assert (exchange.status, exchange.broken) == (404, None)


@pytest.mark.parametrize(
    ("handle", "token", "cause"),
    [
        (lambda request: request.send(401), None, "needs a token .HTTP 401.: set ALTICHECK_TOKEN"),
        (lambda request: request.send(403), "t", "rejected the token .HTTP 403.: check ALTICHECK_TOKEN"),
        (lambda request: request.send(404), "t", "not an MCP endpoint.*404"),
        (lambda request: request.send(200, b"<html>", HTML), "t", "not an MCP endpoint.*HTML"),
        (lambda request: request.send(503, b"<html>", HTML), "t", "not ready.*503"),
        (lambda request: request.refuse(400, -32022, supported=["2099-01-01"]), "t", "no common.*2099-01-01"),
        (mcp(revision="2024-11-05"), "t", "no common.*2024-11-05"),
        (lambda request: request.refuse(200, 1, "a\nb\x1b"), "t", "error 1: a b$"),
        (lambda request: request.send(302, b"", {"Location": "/login?secret"}), "t", "/login with HTTP 302"),
        (lambda request: request.send(307, b"", {"Location": request.path}), "t", "redirected more than"),
    ],
)
def test_a_failed_handshake_is_one_line_without_secrets(serve, target, handle, token, cause):
    url = serve(handle).url.replace("//", "//user:secret@") + "?key=secret"

    with pytest.raises(ConnectFailed, match=cause) as failure:
        target(url).connect(token)

    assert str(failure.value).isprintable()
    assert "secret" not in str(failure.value)
    assert failure.value.exchange is not None


@pytest.mark.parametrize(("served", "pinned"), [(LEGACY, MODERN), ("2025-06-18", LEGACY)])
def test_a_pinned_revision_is_not_given_up(serve, target, served, pinned):
    with pytest.raises(ConnectFailed, match=pinned):
        target(serve(mcp(revision=served)).url, revision=pinned).connect(None)


@pytest.mark.parametrize("url", ["127.0.0.1:1/mcp", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x", "http://[::1"])
def test_a_bad_url_is_named(target, url):
    with pytest.raises(ConnectFailed, match="bad URL"):
        target(url)


def test_a_header_or_token_cannot_add_a_line(serve, target):
    server = serve(mcp())

    with pytest.raises(ConnectFailed, match="header X-Key has a line break"):
        target(server.url, headers={"X-Key": "a\r\nb: c"})
    with pytest.raises(ConnectFailed, match="token has a line break"):
        target(server.url).connect("a\r\nb: c")
    assert not server.requests


def test_a_refused_connection_is_named(target):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectFailed, match="connection refused"):
            target(f"http://127.0.0.1:{deaf.getsockname()[1]}").connect(None)


def test_an_unknown_host_is_named(target, monkeypatch):
    def unresolvable(*_):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unresolvable)

    with pytest.raises(ConnectFailed, match="cannot resolve"):
        target("http://localhost/mcp").connect(None)


def test_a_private_ca_is_trusted_only_when_named(serve, target, private_ca, tmp_path):
    url = serve(mcp(), tls=private_ca.context).url
    saved_on_windows = tmp_path / "ca.pem"
    saved_on_windows.write_bytes(b"\xef\xbb\xbf" + private_ca.file.read_bytes().replace(b"\n", b"\r\n"))

    assert target(url, ca_file=saved_on_windows).connect(None).revision == MODERN
    with pytest.raises(ConnectFailed, match="certificate is not trusted"):
        target(url).connect(None)
    with pytest.raises(ConnectFailed, match="cannot read the CA file"):
        target(url, ca_file=tmp_path / "missing")
    with pytest.raises(ConnectFailed, match="no PEM certificate"):
        target(url, ca_file=__file__)


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_within_the_origin_is_followed(serve, target, status):
    moved = mcp()
    server = serve(lambda each: moved(each) if each.path == "/mcp/" else each.send(status, b"", {"Location": "/mcp/"}))

    assert target(server.url).connect("t").request("tools/list", {}).response
    assert [request.path for request in server.requests] == ["/mcp", "/mcp/", "/mcp/"]


def test_nothing_follows_a_redirect_to_another_origin(serve, target):
    other = serve(mcp())
    server = serve(lambda request: request.send(307, b"", {"Location": other.url}))

    with pytest.raises(ConnectFailed, match="another origin"):
        target(server.url).connect("t")
    assert not other.requests


@pytest.fixture
def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *rest):
        assert host == "127.0.0.1"
        return resolve(host, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


def test_plain_http_goes_through_the_proxy(serve, target, monkeypatch, only_loopback):
    proxy = serve(mcp())
    monkeypatch.setenv("HTTP_PROXY", f"http://u:p@127.0.0.1:{proxy.port}")

    target("http://mcp.test/mcp").connect(None)

    assert proxy.requests[0].path == "http://mcp.test/mcp"
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic dTpw"


def test_https_is_tunnelled_and_each_side_sees_only_its_own_secret(
    serve, target, private_ca, monkeypatch, only_loopback
):
    server = serve(mcp(), tls=private_ca.context)

    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def tunnel(request):
        with socket.create_connection(server.server_address) as upstream:
            request.head(200, {})
            threading.Thread(target=relay, args=(upstream, request.socket), daemon=True).start()
            relay(request.socket, upstream)

    proxy = serve(tunnel)
    monkeypatch.setenv("HTTPS_PROXY", f"u:p@127.0.0.1:{proxy.port}")

    target("https://mcp.test/mcp", ca_file=private_ca.file).connect("t")

    assert (proxy.requests[0].verb, proxy.requests[0].path) == ("CONNECT", "mcp.test:443")
    assert "Authorization" not in proxy.requests[0].headers
    assert "Proxy-Authorization" not in server.requests[0].headers


def test_loopback_and_no_proxy_go_directly(serve, target, monkeypatch):
    proxy = serve(mcp())
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("NO_PROXY", ".inside.test, 192.0.2.0/24")

    target(serve(mcp()).url).connect(None)

    assert not proxy.requests
    proxied = [bool(proxy_for(Address.parse(f"http://{host}"))) for host in ("a.inside.test", "192.0.2.7", "a.test")]
    assert proxied == [False, False, True]


def test_the_control_api_gets_its_own_token_and_no_other_secret(serve, target):
    server, control = serve(mcp()), serve(lambda request: request.send(201, request.message))
    controlled = target(server.url, headers={"X-Key": "k"}, control_url=f"{control.url}/", control_token="c")

    assert controlled.control("PUT", "/projects/1/nda", {"state": "open"}) == (201, {"state": "open"})
    assert control.requests[0].path == "/mcp/projects/1/nda"
    assert (control.requests[0].headers["Authorization"], control.requests[0].headers["X-Key"]) == ("Bearer c", None)
    assert target(server.url).control("GET", "/capabilities") is None
    with pytest.raises(ConnectFailed, match="control API"):
        target(server.url, control_url=serve(Request.hang_up).url).control("GET", "/capabilities")


class Renewing:
    def current(self):
        return "old"

    def refresh(self, rejected):
        return f"{rejected}+"


@pytest.mark.parametrize(
    ("body", "tokens"), [(b"expired", ["old", "old+"]), (b'{"error":"cloud_reauthorization_required"}', ["old"])]
)
def test_a_401_brings_one_refresh_unless_a_refresh_cannot_help(connect, body, tokens):
    channel, server = connect(lambda request: request.send(401, body), token=Renewing())

    assert channel.request("tools/call", {}).status == 401
    assert [request.headers["Authorization"].split()[1] for request in server.seen("tools/call")] == tokens
