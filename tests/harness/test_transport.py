"""`protocol.transport` and `protocol.stdout`: content types, handshakes, ended sessions and exits."""

import json
import shlex
import sys

import pytest

from support.command import ALTICHECK, alticheck
from support.servers import simulator

ONE_TOOL = ("--tool", "cloud.identity")
SMOKE = (*ONE_TOOL, "--depth", "smoke")
LEGACY = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}


def typed(content_type, method=None, frame=b"%b"):
    def hook(server, request):
        if method in (None, request.method):
            status, message = server.ask(request)
            request.send(status, frame % json.dumps(message).encode(), {"Content-Type": content_type})
            return True
        return None

    return hook


def with_sessions(deletion, afterwards):
    """Beside the simulator's revision, the server has sessions that only list no tools."""
    opened, ended = [], set()

    def hook(server, request):
        session = request.headers.get("mcp-session-id")
        if request.headers.get("authorization") != f"Bearer {server.token}":
            request.send(401)
        elif request.method == "initialize":
            opened.append(request)
            request.answer(LEGACY, {"Mcp-Session-Id": f"s{len(opened)}"})
        elif session is None:
            return False
        elif session in ended:
            request.refuse(afterwards, -32000, "No valid session ID provided")
        elif request.verb == "DELETE":
            ended.update([session] if afterwards else [])
            request.send(deletion)
        elif "id" in request.message:
            request.answer({"tools": []})
        else:
            request.send(202)
        return True

    return hook


@pytest.mark.parametrize(
    "hook",
    [
        typed("text/plain"),
        typed("text/plain", "tools/call"),
        typed("application/json-rpc", "tools/list"),
        typed("", "server/discover"),
        typed("text/plain", frame=b"data: %b\n\n"),
    ],
    ids=["all", "calls", "list", "handshake", "stream"],
)
def test_another_content_type_fails(serve, hook):
    ran = serve(hook).check(*SMOKE)

    assert ran.code == 1
    assert "protocol.transport" in ran.failed_clauses


def test_a_content_type_may_have_parameters_and_capitals(serve):
    assert serve(typed("Application/JSON; charset=utf-8")).check(*SMOKE).code == 0


@pytest.mark.parametrize("field", ["capabilities", "supportedVersions"])
def test_a_discovery_result_that_lacks_a_field_fails(serve, field):
    def hook(server, request):
        if request.method == "server/discover":
            status, message = server.ask(request)
            message.get("result", {}).pop(field, None)
            request.send(status, message)
            return True
        return None

    ran = serve(hook).check(*SMOKE)

    assert (ran.code, ran.failed_clauses) == (1, {"protocol.transport"})
    assert field in ran.stdout


@pytest.mark.parametrize(
    ("deletion", "afterwards", "failed"),
    [(200, 500, True), (200, 400, True), (500, 500, True), (204, 404, False), (405, None, False)],
)
def test_an_ended_session_gets_404(serve, deletion, afterwards, failed):
    ran = serve(with_sessions(deletion, afterwards)).check(*ONE_TOOL, "--clause", "protocol.transport")

    assert (ran.code, ran.failed_clauses) == ((1, {"protocol.transport"}) if failed else (0, set()))


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-06-18"])
def test_the_official_sdk_passes(tmp_path, revision):
    with simulator(tmp_path, "--event-stream") as server:
        ran = server.check(*ONE_TOOL, "--check", "transport", "--check", "tokens", "--strict", "--revision", revision)

    assert ran.code == 0, ran.stdout


@pytest.mark.parametrize("last_words", ["Bye", ""], ids=["word", "empty-line"])
def test_printing_at_the_exit_fails(tmp_path, last_words):
    script = f"import subprocess; subprocess.run({[*ALTICHECK, 'serve', '--stdio']!r}); print({last_words!r})"

    ran = alticheck(tmp_path, "check", "--stdio", shlex.join([sys.executable, "-c", script]), *ONE_TOOL, "--allow=none")

    assert (ran.code, ran.failed_clauses) == (1, {"protocol.stdout"})
