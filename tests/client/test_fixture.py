"""The `altifigence` fixture, as a client's author uses it."""

import subprocess
import sys

import anyio
import pytest
from mcp import Client, MCPError

from alticheck_simulator import Dropped, Refusal
from support.client_runs import failed_clauses

THEIR_TESTS = """
import sys
from contextlib import suppress

def test_unrelated():
    assert {name for name in sys.modules if name.startswith("alticheck")} == {
        "alticheck", "alticheck.client", "alticheck.client.plugin"
    }

def create(altifigence):
    altifigence.inject("projects.create", "drop", point="reply")
    with suppress(Exception):
        altifigence.call("projects.create", name="Demo")

def test_replays(altifigence):
    create(altifigence)
    altifigence.call("projects.create", name="Demo")

def test_stops(altifigence):
    create(altifigence)
"""


def test_a_breach_fails_the_test_and_other_tests_pay_nothing(tmp_path):
    (tmp_path / "test_theirs.py").write_text(THEIR_TESTS)

    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "alticheck"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert "1 failed, 2 passed" in ran.stdout, ran.stdout + ran.stderr
    assert "FAILED test_theirs.py::test_replays" in ran.stdout
    assert "FAIL client.uncertain-create" in ran.stdout
    assert "no reply (applied)" in ran.stdout


def limited(altifigence):
    altifigence.start(real_time=False).inject("workspaces.list", "rate-limit")
    with pytest.raises(Refusal, match="cloud_rate_limited"):
        altifigence.call("workspaces.list")


def test_the_clock_stands_in_for_the_wait(altifigence):
    limited(altifigence)
    altifigence.advance(60)
    altifigence.call("workspaces.list")

    altifigence.judge("client.rate-limit")


@pytest.mark.parametrize(
    ("seconds", "tool", "fails"),
    [(0, "cloud.identity", False), (0, "workspaces.list", True), (59, "cloud.identity", True)],
)
def test_only_a_call_that_may_have_been_in_flight_may_come_early(altifigence, seconds, tool, fails):
    limited(altifigence)
    altifigence.advance(seconds)
    with pytest.raises(Refusal):
        altifigence.call(tool)

    assert failed_clauses(altifigence.checks()) == ({"client.rate-limit"} if fails else set())


def test_a_named_clause_must_have_been_met(altifigence):
    altifigence.call("cloud.identity")

    with pytest.raises(AssertionError, match=r"UNTESTED client\.storage"):
        altifigence.judge("client.storage")
    with pytest.raises(ValueError, match="no client clause"):
        altifigence.judge("storage")
    with pytest.raises(RuntimeError, match="already running"):
        altifigence.start(seed=1)


def test_a_scenario_must_be_passed(altifigence):
    altifigence.start("read/file-changes")

    with pytest.raises(AssertionError, match=r"UNTESTED client\.restart-read"):
        altifigence.judge()


def test_a_reported_stop_counts(altifigence):
    altifigence.inject("projects.create", "drop")
    with pytest.raises(Dropped):
        altifigence.call("projects.create", name="Demo")
    altifigence.report("asked")

    altifigence.judge("client.uncertain-create")


def test_freeing_space_allows_a_retry(altifigence):
    place = {"projectId": altifigence.project_id, "generation": 1}
    old = altifigence.call("workspace.file.read", projectId=altifigence.project_id, path="README.md")
    new = {**place, "path": "new.md", "fileVersion": None, "encoding": "utf-8", "content": "new"}
    altifigence.inject("workspace.file.write", "refuse-storage")
    with pytest.raises(Refusal):
        altifigence.call("workspace.file.write", new, manifestVersion=old["manifestVersion"])

    versions = {"manifestVersion": old["manifestVersion"], "fileVersion": old["version"]}
    freed = altifigence.call("workspace.file.delete", place, path="README.md", **versions)
    altifigence.call("workspace.file.write", new, manifestVersion=freed["manifestVersion"])

    altifigence.judge("client.storage")


def test_a_chat_that_was_billed_and_refused_is_not_to_be_repeated(altifigence):
    altifigence.stage.control("PUT", "/users/{user}/ai", replyBytes=100_000)
    model = altifigence.call("ai.models.list")["models"][0]
    chat = {"provider": model["provider"], "modelId": model["modelId"], "messages": [{"role": "user", "content": "Hi"}]}
    for _ in range(2):
        with pytest.raises(Refusal, match="AI_OUTPUT_TOO_LARGE"):
            altifigence.call("ai.chat", chat)

    assert failed_clauses(altifigence.checks()) == {"client.ai-chat"}


def test_the_sdk_connects_in_process(altifigence):
    async def use():
        async with Client(altifigence.server()) as client:
            await client.list_tools()
            with pytest.raises(MCPError, match="Connection closed"):
                await client.call_tool("altifigence.cloud.identity")
            return await client.call_tool("altifigence.cloud.identity")

    altifigence.inject("cloud.identity", "drop")

    assert anyio.run(use).structured_content["accountId"] == altifigence.stage.user.id
    altifigence.judge("client.discover")


def test_the_sdk_connects_on_a_port(altifigence):
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    async def use():
        async with (
            httpx2.AsyncClient(headers={"authorization": f"Bearer {altifigence.token}"}, trust_env=False) as http,
            Client(streamable_http_client(altifigence.url, http_client=http)) as client,
        ):
            await client.list_tools()
            await client.call_tool("altifigence.cloud.identity")

    anyio.run(use)

    altifigence.judge("client.discover")
