import json
import shlex
import sys

import pytest

from alticheck.protocol.forms import tool_flaws, tool_list_flaws, tool_result_flaws
from alticheck.targets.base import REVISIONS
from alticheck.targets.stdio import StdioTarget
from support import sdk_server


@pytest.fixture(scope="module", params=[{}, {"json_response": True}, {"stateless_http": True}], ids=str)
def url(request):
    with sdk_server.serving(**request.param) as served:
        yield served


def assert_works(channel, revision):
    page = channel.request("tools/list", {}).response["result"]
    params = {"name": "echo", "arguments": {"region": " 世界"}}
    exchange = channel.request("tools/call", params, input_schema=page["tools"][0]["inputSchema"])
    result = exchange.response["result"]

    assert (channel.revision, channel.server_info["name"]) == (revision, "sdk")
    assert json.loads(result["content"][0]["text"]) == params["arguments"]
    assert not exchange.flaws
    assert not tool_list_flaws(page, revision)
    assert not tool_flaws(page["tools"][0], revision)
    assert not tool_result_flaws(result, revision)


@pytest.mark.parametrize("pinned", [None, *REVISIONS[1:]])
def test_over_http(url, target, pinned):
    channel = target(url, revision=pinned).connect(None)

    assert_works(channel, pinned or REVISIONS[0])
    assert channel.request("tools/call", {"name": "echo", "arguments": {"text": "x" * (12 << 20)}}).status == 413
    assert channel.request("tools/list", {}, abandon=True).broken.kind == "abandoned"
    assert_works(channel, pinned or REVISIONS[0])


@pytest.mark.parametrize("pinned", [None, "2025-11-25"])
def test_over_stdio(cleanup, pinned):
    target = StdioTarget(shlex.join([sys.executable, sdk_server.__file__]), timeout=60, run_id="r", revision=pinned)
    cleanup.callback(target.close)

    assert_works(target.connect(None), pinned or REVISIONS[0])
