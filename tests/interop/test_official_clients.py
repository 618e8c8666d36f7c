import asyncio
import json

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.oauth import BrowserAuth, FileOAuthStore
from mcp.client.streamable_http import streamable_http_client

from alticheck_contract import PREFIX, TOOLS
from alticheck_simulator import Cloud
from alticheck_simulator.dialects import dialect
from alticheck_simulator.serving.http import serve_http
from alticheck_simulator.serving.oauth import SignIn

TOKEN_SECONDS = 3600


@pytest.fixture(scope="module")
def served():
    cloud = Cloud()
    with serve_http(cloud, sign_in=SignIn(auto_consent="admin", token_seconds=TOKEN_SECONDS)) as info:
        yield cloud, info.url, cloud.world.named_projects["nda"].id


def assert_the_admin_owns(cloud, created):
    assert cloud.world.projects[created["project"]["id"]].members == {cloud.world.named_user("admin").id: "owner"}


@pytest.mark.parametrize(("mode", "host"), [("legacy", "127.0.0.1"), ("2026-07-28", "localhost")])
def test_the_python_client_signs_in_and_refreshes(served, tmp_path, mode, host):
    cloud, url, nda = served
    url = url.replace("127.0.0.1", host)
    visits = []

    async def visit(address):
        visits.append(address)
        async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get(address)

    async def run():
        store = FileOAuthStore(tmp_path / "tokens", encryption_key=None)
        auth = BrowserAuth("interop", store=store, open_url=visit).for_server(url)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            assert len((await client.list_tools()).tools) == len(TOOLS)
            created = await client.call_tool(PREFIX + "projects.create", {"name": "From Python"})
            with cloud.turn():
                cloud.clock.advance(TOKEN_SECONDS)
            return created, await client.call_tool(PREFIX + "workspace.files.list", {"projectId": nda})

    created, refusal = asyncio.run(run())
    assert_the_admin_owns(cloud, created.structured_content)
    assert refusal.is_error and "NDA_PROJECT_PROTECTED" in refusal.content[0].text
    assert len(visits) == 1


@pytest.mark.parametrize("envelope", ["text", "json", "structured", "json-rpc", "http"])
def test_the_python_client_reads_each_kind_of_dialect(envelope):
    spoken = next(each for each in map(dialect, range(100)) if each.style.envelope == envelope)
    cloud = Cloud(modifiers=[spoken])
    main, nda = ({"projectId": cloud.world.named_projects[name].id} for name in ("main", "nda"))

    async def refusal_on(url, mode):
        async with Client(url, mode=mode) as client:
            assert not (await client.call_tool(PREFIX + "workspace.files.list", main)).is_error
            try:
                return (await client.call_tool(PREFIX + "workspace.files.list", nda)).model_dump_json()
            except MCPError as error:
                return error.message

    with serve_http(cloud, sign_in=SignIn(anonymous="owner")) as info:
        for mode in ("legacy", "2026-07-28"):
            assert "NDA_PROJECT_PROTECTED" in asyncio.run(refusal_on(info.url, mode))


@pytest.mark.node
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("2026-07-28", "2026-07-28")])
def test_the_typescript_client_signs_in(served, node, mode, revision):
    cloud, url, nda = served
    run = node("client.mjs", url, mode, nda)
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout)
    assert (seen["revision"], seen["tools"]) == (revision, len(TOOLS))
    assert_the_admin_owns(cloud, seen["created"]["structuredContent"])
    assert seen["refusal"]["isError"] and "NDA_PROJECT_PROTECTED" in seen["refusal"]["content"][0]["text"]
