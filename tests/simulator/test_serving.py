import asyncio
import json
import socket
import stat
import subprocess
import sys
import time

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from alticheck_contract import PREFIX
from alticheck_contract.limits import AI_OUTPUT_BYTES, REQUEST_BYTES, RESPONSE_BYTES
from alticheck_simulator import Cloud
from alticheck_simulator.embedded import Endpoint
from alticheck_simulator.serving.http import serve_http

SERVE = [sys.executable, "-m", "alticheck", "serve"]
UNREADABLE = {
    "too large": lambda body: body.replace(b'"@"', b'"' + b"x" * REQUEST_BYTES + b'"'),
    "levels deep": lambda body: body.replace(b'"@"', b"[" * 50_000 + b"]" * 50_000),
    "surrogate": lambda body: body.replace(b"@", rb"\ud800"),
    "method": lambda body: body.replace(b"tools/call", b"x" * RESPONSE_BYTES),
    "protocol version": lambda body: body.replace(b"2026-07-28", b"x" * RESPONSE_BYTES),
}


@pytest.fixture(scope="module", params=[False, True], ids=["json", "event-stream"])
def served(request):
    cloud = Cloud()
    with serve_http(cloud, event_stream=request.param) as info:
        yield cloud, info, request.param


def post(url, token, body, method="tools/call", name="projects.create", **more):
    headers = {
        "authorization": f"Bearer {token}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        "mcp-name": PREFIX + name,
    }
    return httpx2.post(url, content=body, headers=headers | more, timeout=60, trust_env=False)


async def read_write_and_meet_an_nda(transport, mode):
    async with Client(transport, mode=mode) as client:

        async def call(name, /, **arguments):
            return (await client.call_tool(PREFIX + name, arguments)).structured_content

        assert PREFIX + "workspace.file.write" in [tool.name for tool in (await client.list_tools()).tools]
        own = {"projectId": (await call("projects.create", name="a"))["project"]["id"]}
        manifest = (await call("workspace.files.list", **own))["manifestVersion"]
        file = {"path": "a", "encoding": "utf-8", **own}
        await call(
            "workspace.file.write", **file, generation=1, manifestVersion=manifest, fileVersion=None, content="😀"
        )
        chunk = await call("workspace.file.read", **file)
        assert (chunk["content"], chunk["nextOffset"]) == ("😀", None)
        nda = Cloud().world.named_projects["nda"].id
        refusal = await client.call_tool(PREFIX + "workspace.files.list", {"projectId": nda})
        assert refusal.is_error
        assert "NDA_PROJECT_PROTECTED" in refusal.content[0].text


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_official_client_over_http(served, mode):
    _, info, _ = served

    async def run():
        async with httpx2.AsyncClient(headers={"authorization": f"Bearer {info.tokens['owner']}"}) as http:
            await read_write_and_meet_an_nda(streamable_http_client(info.url, http_client=http), mode)

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_official_client_over_stdio(mode):
    server = StdioServerParameters(command=SERVE[0], args=[*SERVE[1:], "--stdio"])
    asyncio.run(read_write_and_meet_an_nda(server, mode))


@pytest.mark.parametrize("token", ["owner", "outsider", "legacy", "readOnly", "unknown"])
def test_http_and_embedded_answer_alike(served, request_body, token):
    cloud, info, event_stream = served
    token = cloud.tokens.get(token, token)
    body = request_body("project.source.delete", {"projectId": cloud.world.named_projects["main"].id})
    status, embedded = Endpoint(cloud).exchange(token, body)
    response = post(info.url, token, body, name="project.source.delete")
    streamed = event_stream and status == 200
    assert response.status_code == status
    assert response.headers["content-type"] == ("text/event-stream" if streamed else "application/json")
    assert json.loads(response.content.removeprefix(b"event: message\ndata: ")) == json.loads(embedded)
    assert ("www-authenticate" in response.headers) == (status != 200)


@pytest.mark.parametrize(("point", "made"), [("before", 0), ("reply", 1)])
def test_a_drop_cuts_the_socket(served, request_body, caplog, point, made):
    cloud, info, _ = served
    before = len(cloud.world.projects)
    cloud.inject(action="drop", point=point)
    with pytest.raises((httpx2.RemoteProtocolError, httpx2.ReadError)):
        post(info.url, info.tokens["owner"], request_body("projects.create", {"name": "a"}))
    assert len(cloud.world.projects) == before + made
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_fault_sets_the_status(served, request_body):
    cloud, info, _ = served
    cloud.inject(action="delay", seconds=0.01)
    cloud.inject(action="http-error", status=503)
    assert post(info.url, info.tokens["owner"], request_body("projects.create", {"name": "a"})).status_code == 503


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_request_is_told_why(served, request_body, cause):
    cloud, info, _ = served
    body = UNREADABLE[cause](request_body("projects.create", {"name": "@"}))
    before = len(cloud.world.projects)
    response = post(info.url, info.tokens["owner"], body)
    assert (response.status_code, response.content) == Endpoint(cloud).exchange(info.tokens["owner"], body)
    assert response.status_code in (400, 413)
    assert response.json()["id"] == 7
    assert cause in response.json()["error"]["message"]
    assert len(cloud.world.projects) == before
    assert (
        post(info.url, info.tokens["owner"], request_body("cloud.identity"), name="cloud.identity").status_code == 200
    )


def test_the_largest_replies_fit_on_the_wire(served, request_body):
    cloud, info, _ = served

    def size(tool, **arguments):
        response = post(info.url, info.tokens["owner"], request_body(tool, arguments), name=tool)
        assert b"structuredContent" in response.content
        return len(response.content)

    project = {"projectId": cloud.call("projects.create", name="a")["project"]["id"]}
    own = {**project, "generation": 1}
    cloud.world.projects[project["projectId"]].files.put_all({"controls": b"\x01" * 40_000, "del": b"\x7f" * 40_000})
    cloud.call("workspace.runtime.provision", own, operationId=project["projectId"], scaffold="rtl-starter-v1")
    Endpoint(cloud).advance(1)
    session = cloud.call("workspace.terminal.open", own, name="t", cols=80, rows=24)["sessionId"]
    cloud.call("workspace.terminal.write", own, sessionId=session, data="head -c 1M /dev/zero\n")
    Endpoint(cloud).control("PUT", f"/users/{cloud.world.named_user('owner').id}/ai", {"replyBytes": AI_OUTPUT_BYTES})
    chat = {"provider": "anthropic", "modelId": "sim-anthropic-swift", "messages": [{"role": "user", "content": "Hi"}]}

    sizes = [
        *(size("workspace.file.read", **project, path=path) for path in ("controls", "del")),
        size("workspace.terminal.read", **own, sessionId=session),
        size("ai.chat", **chat),
    ]

    assert all(RESPONSE_BYTES // 2 < each <= RESPONSE_BYTES for each in sizes), sizes


def test_the_control_api_needs_its_token_and_a_loopback_origin(served):
    _, info, _ = served
    url, body = info.control_url + "/clock", b'{"seconds": 0}'
    assert post(url, info.control_token, body).status_code == 200
    assert post(url, info.tokens["owner"], body).status_code == 401
    assert post(url, info.control_token, body, origin="https://other.example").status_code == 403
    assert post(url, info.control_token, body, host="other.example").status_code == 421


def test_stdio_outlives_unreadable_requests(request_body):
    good = request_body("projects.create", {"name": "@"})
    with subprocess.Popen([*SERVE, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def exchange(body):
            server.stdin.write(body + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        for cause, spoil in UNREADABLE.items():
            reply = exchange(spoil(good))
            assert reply["id"] == 7
            assert cause in reply["error"]["message"]
        assert "Batches" in exchange(b"[" + good + b"]")["error"]["message"]
        handshake = request_body("tools/list", protocolVersion="x" * RESPONSE_BYTES).replace(
            b"tools/list", b"initialize"
        )
        assert "protocol version" in exchange(handshake)["error"]["message"]
        assert exchange(good)["result"]["structuredContent"]["project"]["name"] == "@"
    assert server.returncode == 0


def test_serve_writes_its_info_and_journal(tmp_path, request_body):
    info_file, journal = tmp_path / "info.json", tmp_path / "journal.jsonl"
    with subprocess.Popen([*SERVE, "--port", "0", "--info", info_file, "--journal", journal]) as server:
        try:
            while not info_file.exists():
                assert server.poll() is None
                time.sleep(0.02)
            info = json.loads(info_file.read_text())
            post(info["url"], info["tokens"]["owner"], request_body("projects.create", {"name": "a"}))
        finally:
            server.terminate()
    assert server.returncode == 0
    assert info.keys() == {"url", "controlUrl", "controlToken", "tokens"}
    assert stat.S_IMODE(info_file.stat().st_mode) == 0o600
    assert json.loads(journal.read_text().splitlines()[-1])["tool"] == PREFIX + "projects.create"


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = subprocess.run([*SERVE, "--port", str(taken.getsockname()[1])], capture_output=True, text=True)
    assert run.returncode == 2
    assert run.stderr.startswith("alticheck: cannot listen") and run.stderr.count("\n") == 1
