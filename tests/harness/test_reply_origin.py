"""Only a tool's result, refusal or crash is evidence about it."""

import json

import anyio
import pytest
from mcp.client import Client
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from alticheck.calls.origin import error_in
from alticheck.targets.base import Exchange

UNKNOWN_ARGUMENT = ["--check", "arguments/unknown-argument-is-refused[workspaces.get]"]
HTML = {"Content-Type": "text/html"}


def tool_error(text):
    return {"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]}


def kind_of(result):
    return error_in(Exchange(response={"result": result}, status=200)).kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Error executing tool altifigence.workspaces.get", "crash"),
        ("Error executing tool outer: Error executing tool inner", "crash"),
        ("Error executing tool a.b: ", "crash"),
        ("Error executing tool a.b: 'projectId'", "crash"),
        ("Error executing tool a.b: '<' not supported between instances of 'str' and 'int'", "crash"),
        ("Error executing tool a.b: get() got an unexpected keyword argument 'x'", "crash"),
        ("Error calling tool 'a.b'", "crash"),
        ("Error calling tool 'a.b': list index out of range", "crash"),
        ("An error occurred invoking 'a.b'.", "crash"),
        ("Internal error calling tool a.b", "crash"),
        ("panic recovered in a.b tool handler: boom", "crash"),
        ("MCP error -32602: Output validation error: Invalid structured content for tool a.b", "crash"),
        ("Cannot destructure property 'id' of 'project' as it is undefined.", "crash"),
        ("'projectId'", "crash"),
        ("connect ECONNREFUSED 127.0.0.1:5432", "crash"),
        ("Request failed with status code 500", "crash"),
        ("DATABASE_ERROR", "crash"),
        ("Something went wrong", "crash"),
        ("UNKNOWN_ARGUMENT", "refusal"),
        ("Error executing tool a.b: no such project", "refusal"),
        ("Error executing tool a.b:\nno such project", "refusal"),
        ("Error executing tool a.b: 'x' is not an argument", "refusal"),
        ("Error calling tool 'a.b': stale version", "refusal"),
        ("An error occurred invoking 'a.b': stale version", "refusal"),
        (
            "1 validation error for call[a]\nx\n  Unexpected keyword argument",
            "refusal",
        ),
        ("MCP error -32602: Input validation error: Invalid arguments for tool a.b", "refusal"),
    ],
)
def test_sdk_texts(text, kind):
    assert kind_of(tool_error(text)) == kind


@pytest.mark.parametrize(("raised", "kind"), [(ZeroDivisionError(), "crash"), (ToolError("stale"), "refusal")])
def test_what_the_official_python_sdk_really_sends(raised, kind):
    server = MCPServer("sdk")

    @server.tool(name="altifigence.workspaces.get")
    def get() -> str:
        raise raised

    async def call():
        async with Client(server) as client:
            return await client.call_tool("altifigence.workspaces.get", {})

    assert kind_of(anyio.run(call).model_dump(by_alias=True)) == kind


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind"),
    [
        (404, "<html><h1>Not Found</h1></html>", {}, "gateway"),
        (403, "<!DOCTYPE html><title>Blocked</title>", {}, "gateway"),
        (404, "404 page not found\n", {}, "gateway"),
        (403, '{"code": "WAF_BLOCKED"}', {}, "gateway"),
        (503, "no healthy upstream", {}, "gateway"),
        (504, '{"message": "Endpoint request timed out"}', {}, "gateway"),
        (500, "<html>Oops</html>", {}, "crash"),
        (413, "<html>Request Entity Too Large</html>", {}, "refusal"),
        (403, "Forbidden", {}, "refusal"),
        (404, '{"error": "no such project"}', {}, "refusal"),
        (403, "<html>NDA_PROJECT_PROTECTED</html>", {}, "refusal"),
        (429, '{"code": "SLOW_DOWN"}', {"retry-after": "1"}, "rate-limit"),
        (429, '{"code": "TOO_MANY_TERMINALS"}', {}, "refusal"),
    ],
)
def test_http_errors_without_a_response(status, body, headers, kind):
    assert error_in(Exchange(status=status, body=body, headers=headers)).kind == kind


def on_the_probe(answer):
    def hook(server, request):
        if "alticheckUnknown" in request.arguments:
            answer(request)
            return True
        return None

    return hook


def test_sdk_crash_on_a_bad_argument_fails(serve):
    crash = on_the_probe(lambda request: request.answer(tool_error(f"Error executing tool altifigence.{request.tool}")))

    ran = serve(crash).check(*UNKNOWN_ARGUMENT)

    assert (ran.code, ran.failed_clauses) == (1, {"access.unknown-arguments"})


def test_page_of_a_proxy_is_no_evidence_either_way(serve):
    ran = serve(on_the_probe(lambda request: request.send(404, b"<html>Not Found</html>", HTML))).check(
        *UNKNOWN_ARGUMENT
    )

    [blocked] = ran.checks("blocked")
    assert (ran.code, ran.checks("fail")) == (2, [])
    assert "does not reach the tool" in blocked["message"]


def test_change_that_keeps_bringing_the_server_down_behind_a_gateway_fails(serve):
    down = on_the_probe(lambda request: request.send(502, b"<html>Bad Gateway</html>", HTML))

    ran = serve(down).check("--check", "arguments/unknown-argument-is-refused[projects.update]")

    assert (ran.code, ran.tools("fail")) == (1, {"projects.update"})


@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize("tool", ["workspace.file.read", "workspace.file.write"])
@pytest.mark.parametrize("event", ["page", "cut"])
def test_one_interruption_fails_nothing(serve, tool, event, applied):
    def interrupt(server, request):
        if request.tool != tool or server.calls.count(tool) != 2:
            return None
        if applied:
            server.ask(request)
        request.hang_up() if event == "cut" else request.send(502, b"<html>Bad Gateway</html>", HTML)
        return True

    server = serve(interrupt)
    ran = server.check("--tool", tool, "--depth", "smoke")

    assert (ran.code, ran.tools("pass")) == (0, {tool}), ran.stdout
    assert server.calls.count(tool) > 2


def test_restart_is_waited_out(serve):
    refused = []

    def restart(server, request):
        if "cloud.identity" in server.calls and len(refused) < 5:
            refused.append(request.send(503, b"<html>Service Unavailable</html>", HTML))
            return True
        return None

    ran = serve(restart).check("--tool", "cloud.identity", "--depth", "smoke")

    assert (ran.code, len(refused)) == (0, 5)
    assert "interrupted" in ran.stdout


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: request.answer(tool_error("AI_OUTCOME_UNCERTAIN: the provider did not confirm the request")),
        lambda request: request.answer(tool_error("The provider hit a rate limit while it answered.")),
        lambda request: request.send(504, b"<html>Gateway Timeout</html>", HTML),
        lambda request: request.hang_up(),
    ],
    ids=["uncertain", "provider's limit", "gateway", "cut"],
)
def test_chat_that_may_have_been_billed_is_sent_once(serve, answer):
    def spoil(server, request):
        if request.tool == "ai.chat":
            answer(request)
            return True
        return None

    server = serve(spoil)
    ran = server.check("--check", "arguments/unknown-argument-is-refused[ai.chat]")

    assert (ran.code, server.calls.count("ai.chat")) == (2, 1)
    assert "may have been billed" in ran.stdout


def test_own_check_can_ask_for_a_code_of_its_own(serve, tmp_path):
    (tmp_path / "mine.py").write_text(
        """
from alticheck.checking import checks

@checks("access.unknown-arguments", tool="cloud.identity")
def test_code(session):
    reply = session.owner.call("cloud.identity", {"alticheckUnknown": 1})
    assert reply.has_code("OWN_CODE") and not reply.has_code("OWN")
"""
    )
    refuse = on_the_probe(lambda request: request.answer(tool_error(json.dumps({"code": "OWN_CODE"}))))

    assert serve(refuse).check("--checks", "mine.py", "--check", "mine/code").code == 0


@pytest.mark.parametrize("tool", ["workspace.file.read", "workspace.file.write"])
@pytest.mark.parametrize(("code", "exit_code"), [("NDA_PROTECTION_UNVERIFIED", 1), ("STORAGE_LIMIT_EXCEEDED", 2)])
def test_passing_limit_does_not_hide_a_lax_tool(serve, tool, code, exit_code):
    probes = []

    def lax_but_limited_once(server, request):
        if request.arguments.pop("alticheckUnknown", None):
            probes.append(request)
            if len(probes) == 1:
                request.answer(tool_error(code))
                return True
        return None

    ran = serve(lax_but_limited_once).check("--check", f"arguments/unknown-argument-is-refused[{tool}]")

    assert ran.code == exit_code
