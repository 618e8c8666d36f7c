"""The scenarios of the official MCP conformance suite that fit any server."""

import json

import pytest

from alticheck_simulator import Cloud
from alticheck_simulator.serving.http import serve_http
from alticheck_simulator.serving.oauth import SignIn

pytestmark = pytest.mark.node

ON_BOTH = ["tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": [*ON_BOTH, "server-initialize", "ping", "server-session-lifecycle"],
    "2026-07-28": [*ON_BOTH, "http-header-validation", "server-stateless"],
}
NEED_THE_SUITES_OWN_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


@pytest.fixture(scope="module")
def url():
    with serve_http(Cloud(), sign_in=SignIn(anonymous="readOnly")) as info:  # the suite sends no token
        yield info.url


@pytest.mark.parametrize(("revision", "scenario"), [(key, each) for key in SCENARIOS for each in SCENARIOS[key]])
def test_the_simulator_passes(node, url, tmp_path, revision, scenario):
    options = ["--url", url, "--scenario", scenario, "--spec-version", revision, "--output-dir", tmp_path]
    run = node("node_modules/.bin/conformance", "server", *options)
    checks = [check for file in tmp_path.glob("*/checks.json") for check in json.loads(file.read_text())]
    assert any(check["status"] == "SUCCESS" for check in checks), run.stdout + run.stderr
    unmet = {
        check["id"]: check.get("errorMessage", "") for check in checks if check["status"] in ("FAILURE", "WARNING")
    }
    assert unmet.keys() == (NEED_THE_SUITES_OWN_TOOLS if scenario == "server-stateless" else set()), unmet
    assert all(message.startswith("Not testable") for message in unmet.values())
