import json
from contextlib import contextmanager

import jsonschema_rs
import pytest

from alticheck_contract import PREFIX, tool_named
from alticheck_simulator import Cloud, Refusal
from alticheck_simulator.embedded import Endpoint

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def hold_results_to_their_schemas(cloud):
    def check(call):
        jsonschema_rs.validate(call.tool.output_schema, call.result)

    cloud.pipeline.insert("output-schema", check, before="size")


class Workspace:
    """A new project, with its id and generation filled into each call."""

    def __init__(self, cloud):
        self.cloud = cloud
        self.id = cloud.call("projects.create", name="Test")["project"]["id"]
        self.model = cloud.world.projects[self.id]

    def call(self, tool, /, **arguments):
        known = {"projectId": self.id, "generation": self.model.generation}
        known["manifestVersion"] = self.model.files.manifest_version
        wanted = tool_named(tool).input_schema["properties"]
        return self.cloud.call(tool, **{name: value for name, value in known.items() if name in wanted} | arguments)

    def write(self, path, content, **arguments):
        file = self.model.files.get(path)
        defaults = {"encoding": "utf-8", "fileVersion": file and file.version}
        return self.call("workspace.file.write", path=path, content=content, **defaults | arguments)

    def read(self, path, **arguments):
        return self.call("workspace.file.read", path=path, **arguments)


@pytest.fixture
def cloud():
    return Cloud(modifiers=[hold_results_to_their_schemas])


@pytest.fixture
def project(cloud):
    return Workspace(cloud)


@pytest.fixture
def endpoint(cloud):
    return Endpoint(cloud)


@pytest.fixture
def control(endpoint):
    """Make a control request that must succeed."""

    def request(method, path, body=None):
        status, answer = endpoint.control(method, path, body)
        assert status == 200, answer
        return answer

    return request


@pytest.fixture
def refused():
    @contextmanager
    def expect(code):
        with pytest.raises(Refusal) as caught:
            yield caught
        assert caught.value.code == code

    return expect


@pytest.fixture
def request_body():
    """Encode a request of MCP 2026-07-28: a call of a tool by its short name, or another method."""

    def encode(name, arguments=None, **params):
        if "/" not in name:
            name, params = "tools/call", {"name": PREFIX + name, "arguments": arguments or {}}
        return json.dumps({"jsonrpc": "2.0", "id": 7, "method": name, "params": {**params, "_meta": META}}).encode()

    return encode
