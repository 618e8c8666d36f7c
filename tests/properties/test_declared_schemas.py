"""A declared input schema against the contract."""

import pytest

from alticheck.properties.generation.declared import Declared
from alticheck.properties.generation.schemas import left_open, ruled_out
from alticheck_contract import TOOLS, tool_named
from support.tampered import Tampered

STRING = {"type": "string"}


def declared(tool, name, schema, **more):
    stated = tool_named(tool).input_schema
    return tool_named(tool), Declared({**stated, "properties": {**stated["properties"], name: schema}, **more})


@pytest.mark.parametrize("tool", TOOLS.values(), ids=lambda tool: tool.short)
def test_contracts_own_schema_is_neither_stricter_nor_looser(tool):
    own = Declared(tool.input_schema)

    assert [*ruled_out(tool, own), *left_open(tool, own)] == []


@pytest.mark.parametrize(
    ("tool", "name", "schema", "finding"),
    [
        ("projects.update", "description", STRING, "null as `description`"),
        ("projects.create", "name", {**STRING, "maxLength": 99}, "`name` of length 100"),
        ("project.source.put", "provider", {"const": "github"}, "`gitlab` as `provider`"),
        ("workspace.git.history", "limit", {"type": "integer", "exclusiveMaximum": 100}, "`limit` = 100"),
        ("workspace.git.stage", "paths", {"type": "array", "maxItems": 50}, "`paths` with an item count of 100"),
        ("workspace.git.diff", "staged", STRING, "`staged` of type boolean"),
        ("workspace.file.write", "content", {**STRING, "maxLength": 2**23}, "`content` of length 11,184,812"),
        ("workspace.terminal.open", "name", {"pattern": r"^\w+$"}, "letters, digits, `_` and `-` as `name`"),
        ("ai.credentials.setup", "expectedGeneration", {"minimum": 1}, "`expectedGeneration` = 0"),
    ],
)
def test_stricter_schema_is_found(tool, name, schema, finding):
    assert list(ruled_out(*declared(tool, name, schema))) == [finding]


@pytest.mark.parametrize(
    ("tool", "name", "schema"),
    [
        ("projects.update", "description", {"anyOf": [{"$ref": "#/$defs/text"}, {"type": "null"}]}),
        ("projects.update", "description", {**STRING, "nullable": True}),
        ("projects.create", "slug", {**STRING, "pattern": "^[a-z][a-z0-9-]*$"}),
        ("workspaces.list", "after", {"type": "integer"}),
        ("git.repositories.list", "installationId", {"type": ["integer", "null"]}),
        ("project.source.put", "remoteUrl", {**STRING, "pattern": "^https://", "minLength": 12}),
        ("workspace.git.status", "offset", {"type": "number", "maximum": 10_000}),
        ("workspace.diagnostics.append", "entries", {"type": "array", "minItems": 1, "items": {"required": ["id"]}}),
        ("ai.chat", "provider", {"enum": ["one", "other"]}),
    ],
)
def test_choice_on_an_open_point_is_allowed(tool, name, schema):
    assert list(ruled_out(*declared(tool, name, schema, **{"$defs": {"text": STRING}}))) == []


def test_reference_that_leads_in_a_circle_rules_nothing_out():
    _, own = declared("workspaces.get", "projectId", {"$ref": "#/properties/projectId"})

    assert own.takes_type(("projectId",), "string")


def test_stricter_schema_fails_and_looser_schema_and_wrong_hint_are_advice(tmp_path):
    def hook(server, request):
        if request.method != "tools/list":
            return None
        status, message = server.ask(request)
        listed = {each["name"].removeprefix("altifigence."): each for each in message["result"]["tools"]}
        listed["projects.update"]["inputSchema"]["properties"]["description"] = STRING
        listed["projects.create"]["inputSchema"]["properties"]["name"] = STRING
        listed["projects.delete"]["annotations"] = {"readOnlyHint": True}
        request.send(status, message)
        return True

    server = Tampered(tmp_path, hook)
    try:
        ran = server.check("--clause", "access.catalogue")
    finally:
        server.stop()

    assert (ran.tools("fail"), ran.failed_clauses) == ({"projects.update"}, {"access.catalogue"})
    advice = {each["tool"]: each["advice"][0] for each in ran.report["checks"] if each.get("advice")}
    assert "`name` of length 101" in advice["altifigence.projects.create"]
    assert "`readOnlyHint`" in advice["altifigence.projects.delete"]
