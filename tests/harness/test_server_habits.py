"""Habits that MCP, JSON Schema and the contract allow, and that fail or block no check."""

import json
import shlex
import sys
import time
import uuid

import pytest

from alticheck.calls.reply import Reply
from alticheck.dialect import Dialect, Field, kinds, stated
from alticheck.dialect.contents import Part, assert_holds
from alticheck.outcomes import Violation
from alticheck.targets.base import Exchange
from alticheck.targets.stdio import StdioTarget
from alticheck_contract import tool_named

FILES = ["--depth=smoke", "--tool=workspace.file.*", "--tool=workspace.files.list"]
IDENTITY = ["--depth=smoke", "--tool=cloud.identity"]


def changed(value, change):
    if isinstance(value, dict):
        return {key: changed(each, change) for key, each in value.items()}
    return [changed(each, change) for each in value] if isinstance(value, list) and value else change(value)


def with_results(change, schema=None):
    """A hook that changes each successful result, and the output schemas to suit."""

    def hook(server, request):
        status, message = server.ask(request)
        result = message.get("result", {})
        for tool in result.get("tools", []):
            tool["outputSchema"] = schema or {"type": "object"}
        if "structuredContent" in result and not result.get("isError"):
            result["structuredContent"] = change(result["structuredContent"])
        request.send(status, message)
        return True

    return hook


def assert_passes(ran):
    assert (ran.code, ran.checks("fail"), ran.checks("blocked")) == (0, [], []), ran.stdout + ran.stderr
    assert ran.tools("pass")


def advice(ran):
    return " ".join(each for check in ran.report["checks"] for each in check.get("advice", []))


def reply_of(result, **lines):
    dialect = Dialect({f"workspace.file.read:{key}": path for key, path in lines.items()})
    return Reply(tool_named("workspace.file.read"), {}, Exchange(response={"result": result}), dialect)


def test_whole_numbers_may_have_a_fraction(serve):
    sent = []

    def hook(server, request):
        changed(request.arguments, lambda value: sent.append(type(value)))
        status, message = server.ask(request)
        request.send(status, changed(message, lambda value: float(value) if type(value) is int else value))
        return True

    assert_passes(serve(hook).check(*FILES))
    assert int in sent
    assert float not in sent


def test_whole_numbers_in_a_text_block_are_integers():
    assert repr(reply_of({"content": [{"text": "[1.0, 1e2, 1.5]"}]}).data) == "[1, 100, 1.5]"


def test_json_inside_a_string_passes_with_advice(serve):
    schema = {"type": "object", "required": ["result"], "properties": {"result": {"type": "string"}}}

    ran = serve(with_results(lambda result: {"result": json.dumps(result)}, schema)).check(*FILES)

    assert_passes(ran)
    assert "JSON inside a string" in advice(ran)


def test_the_output_schema_is_judged_on_the_string(serve):
    hook = with_results(lambda result: {"result": json.dumps(result)}, {"type": "object", "minProperties": 2})

    assert serve(hook).check(*IDENTITY).failed_clauses == {"protocol.output-schema"}


@pytest.mark.parametrize("result", [{"answer": "{}"}, {"result": "[1]", "version": "v"}, {"result": "12"}])
def test_text_that_happens_to_be_json_stays_text(result):
    assert reply_of({"structuredContent": result}).data == result
    assert reply_of({"structuredContent": {"result": json.dumps(result)}}).data == result


def test_null_for_an_empty_list_passes_with_advice(serve):
    hook = with_results(lambda result: changed(result, lambda value: None if value == [] else value))

    ran = serve(hook).check(*FILES)

    assert_passes(ran)
    assert "sent as null" in advice(ran)


def with_cookies(*, stand_in=False):
    """A request with no cookie is lost before its token is looked at, and a 401 clears the cookie."""
    tokens = {}

    def hook(server, request):
        cookies = dict(each.partition("=")[::2] for each in request.headers.get("cookie", "").split("; "))
        session, headers = cookies.get("session"), {}
        if request.method == "server/discover":
            tokens[session := uuid.uuid4().hex] = request.headers.get("authorization", "")
            headers["Set-Cookie"] = f"node=a; Expires=Fri, 01 Jan 2100 00:00:00 GMT, session={session}; HttpOnly"
        elif session not in tokens:
            request.refuse(400, -32000, "no cookie")
            return True
        if stand_in and "authorization" not in request.headers:
            request.headers["authorization"] = tokens[session]
        status, message = server.ask(request)
        request.send(status, message, {"Set-Cookie": "session=; Max-Age=0"} if status == 401 else headers)
        return True

    return hook


def test_a_session_is_kept_by_its_cookie(serve):
    ran = serve(with_cookies()).check(*IDENTITY)

    assert_passes(ran)
    assert any("access.token" in check["clauses"] for check in ran.checks("pass"))


def test_a_cookie_may_not_stand_in_for_a_token(serve):
    assert serve(with_cookies(stand_in=True)).check(*IDENTITY).failed_clauses == {"access.token"}


def test_a_cookie_is_a_secret(serve):
    def hook(server, request):
        error = {"jsonrpc": "2.0", "id": request.message["id"], "error": {"code": 1, "message": "bad oatmealraisin"}}
        if request.method == "tools/list":
            request.send(200, error, {"Set-Cookie": "session=oatmealraisin"})
            return True
        return None

    ran = serve(hook).check(*IDENTITY)

    assert "bad [secret]" in ran.all_output
    assert "oatmealraisin" not in ran.all_output


PINGING = """
import json, pathlib, sys
for message in map(json.loads, sys.stdin):
    if message.get("method") == "notifications/initialized":
        print('a banner\\n{"jsonrpc": "2.0", "id": "p", "method": "ping"}', flush=True)
    elif message.get("result") == {}:
        pathlib.Path(sys.argv[1]).touch()
    else:
        result = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "pinging"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def test_a_ping_is_answered_between_calls(tmp_path):
    answered, deadline = tmp_path / "answered", time.monotonic() + 20
    target = StdioTarget(shlex.join([sys.executable, "-c", PINGING, str(answered)]), timeout=20, run_id="run")
    try:
        channel = target.connect(None, "2025-06-18")
        while not answered.exists() and time.monotonic() < deadline:
            time.sleep(0.05)

        assert answered.exists()
        assert [clause for clause, _ in channel.request("tools/list", {}).flaws] == ["protocol.stdout"]
    finally:
        target.close()


def test_a_request_state_is_sent_back(serve):
    def hook(server, request):
        state = request.message["params"].pop("requestState", "")
        if request.tool and state != "xx" and request.headers.get("authorization") == f"Bearer {server.token}":
            request.answer({"resultType": "input_required", "requestState": state + "x"})
            return True
        return None

    assert_passes(serve(hook).check(*IDENTITY))


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: request.refuse(400, -32021, requiredCapabilities={"elicitation": {}}),
        lambda request: request.refuse(200, -32601),
        lambda request: request.answer({"resultType": "input_required", "requestState": "for ever"}),
    ],
    ids=["capability", "task", "endless"],
)
def test_a_tool_that_needs_more_of_the_client_is_untested(serve, answer):
    def hook(server, request):
        if request.tool == "workspaces.get":
            answer(request)
            return True
        if request.method == "tools/list":
            status, message = server.ask(request)
            for tool in message["result"]["tools"]:
                tool["execution"] = {"taskSupport": "required" if "workspaces.get" in tool["name"] else "optional"}
            request.send(status, message)
            return True
        return None

    ran = serve(hook).check("--timeout=3", "--check=arguments/unknown-argument-is-refused[workspaces.get]")

    assert (ran.checks("fail"), ran.checks("blocked"), ran.tools("pass")) == ([], [], set()), ran.stdout
    assert "workspaces.get needs" in ran.all_output


def test_a_dialect_line_wins():
    result = {"structuredContent": {"cleanup": {"state": "a"}, "job": {"state": "b"}}}
    field, reply = Field("state", kinds.text, ("state",)), reply_of(result, state="job.state")
    reply.remember(field, ("cleanup", "state"))

    assert reply[field] == reply[stated("state", "message.contents")] == "b"
    with pytest.raises(Violation):
        assert_holds(reply_of(result, state="run.state"), Part("state", "a state", "state$"))
