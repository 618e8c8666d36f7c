import json
import re
import uuid
from functools import reduce

import jsonschema_rs
import pytest

from alticheck_contract import CLAUSES, PREFIX, TOOLS, limits
from alticheck_simulator import Cloud
from alticheck_simulator.dialects import dialect
from alticheck_simulator.dialects.shapes import result_shape
from alticheck_simulator.dialects.style import draw
from alticheck_simulator.dialects.synonyms import KEPT, meaning_of
from alticheck_simulator.embedded import Endpoint

SEEDS = range(50)
TOOLS_SERVED = list(Cloud().tools.values())


def seed_where(condition):
    return next(seed for seed in range(1000) if condition(draw(seed)))


def fields(schema, parent=""):
    for name, child in schema.get("items", schema).get("properties", {}).items():
        yield parent, name
        yield from fields(child, name)


def example(schema, counter):
    """A value of the schema in which each text and number that is free to differ does."""
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: example(child, counter) for name, child in schema["properties"].items()}
    kind, number = schema["type"] if isinstance(schema["type"], str) else schema["type"][0], next(counter)
    if kind == "array":
        return [example(schema["items"], counter)]
    if "pattern" in schema:
        texts = (f"{number:064}", f"{number:040}", str(uuid.UUID(int=number)))
        return next(text for text in texts if re.search(schema["pattern"], text))
    number = min(number + 2, schema.get("maximum", 10_000))
    return {"string": f"t{number}", "integer": number, "boolean": True, "object": {"files": {"size": 1}}}[kind]


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for child in (value.values() if isinstance(value, dict) else value) for leaf in leaves(child)]
    return [value]


class Speaker:
    """Calls a dialect over the wire format, and reads it with the help of its description."""

    def __init__(self, seed, request_body):
        self.description = dialect(seed).describe()
        self.cloud = Cloud(modifiers=[dialect(seed)])
        self.main = self.cloud.world.named_projects["main"]
        self.own = {"projectId": self.main.id, "generation": self.main.generation}
        self._encode = request_body

    def send(self, tool, /, token="owner", **arguments):
        status, body = Endpoint(self.cloud).exchange(self.cloud.tokens[token], self._encode(tool, arguments))
        assert len(body) <= limits.RESPONSE_BYTES
        return status, json.loads(body)

    def call(self, tool, /, **arguments):
        result = self.send(tool, **arguments)[1]["result"]
        assert not result.get("isError"), result
        entry = self.cloud.presenter.describe(self.cloud.tools[PREFIX + tool])
        if "outputSchema" in entry:
            jsonschema_rs.validate(entry["outputSchema"], result["structuredContent"])
        payload = result.get("structuredContent") or json.loads(result["content"][0]["text"])
        return payload.get(self.description["wrapper"], payload)

    def get(self, tool, path, /, **arguments):
        steps = self.description["fields"][tool].get(path, path).replace("[]", ".0").split(".")
        return reduce(lambda at, step: at[0] if step == "0" else at[step], steps, self.call(tool, **arguments))


@pytest.fixture
def speaker(request_body):
    return lambda seed: Speaker(seed, request_body)


def test_the_table_has_every_open_name():
    lacking = {
        f"{tool.contract.short}: {parent}.{name}"
        for tool in TOOLS_SERVED
        for parent, name in fields(tool.output_schema)
        if name not in KEPT and meaning_of(tool.contract, parent, name) is None
    }
    assert sorted(lacking) == []


def test_a_kept_name_is_the_contracts():
    arguments = {name for tool in TOOLS.values() for _, name in fields(tool.input_schema)}
    named = set(re.findall(r"`(\w+)", " ".join(clause.text for clause in CLAUSES.values())))
    assert KEPT - arguments - named <= {"defaultEffort", "source"}  # these stand in the table of tools


def test_seeds_differ_and_repeat():
    assert len({json.dumps({**dialect(seed).describe(), "seed": 0}) for seed in range(10)}) == 10
    assert dialect(3).describe() == dialect(3).describe()


def test_every_result_matches_its_schema_and_keeps_its_values_and_fixed_names():
    open_here = {"state", "version", "staged", "sha256", "source", "role", "generation", "offset"}
    for tool in TOOLS_SERVED:
        result = example(tool.output_schema, iter(range(1000)))
        fixed = {name for _, name in fields(tool.output_schema) if name in KEPT - open_here}
        fixed |= {"generation"} if tool.contract.takes_generation else set()
        for name, owner in (
            ("state", "jobs"),
            ("version", "file.read"),
            ("sha256", "artifact"),
            ("source", "t.source"),
        ):
            fixed |= {name} & result.keys() if owner in tool.contract.short else set()
        for seed in SEEDS:
            shape = result_shape(draw(seed), tool.contract, tool.output_schema)
            converted, schema = shape.convert(result), shape.schema()
            jsonschema_rs.validate(schema, converted)
            assert len(leaves(converted)) == len(leaves(result)), (seed, tool.contract.short)
            assert fixed <= {name for _, name in fields(schema)}, (seed, tool.contract.short)


@pytest.mark.parametrize("seed", range(12))
def test_a_dialect_serves_the_same_content(speaker, seed):
    server = speaker(seed)
    project = {"projectId": server.main.id}
    assert server.get("workspaces.get", "workspace.generation", **project) == server.description["first_generation"]
    assert server.get("workspace.file.read", "content", **project, path="rtl/top.sv").startswith("module top")
    patch = {"files": {"size": 1, "createdAt": "x"}}
    assert server.get("workspace.settings.update", "settings", **server.own, scope="ide", patch=patch) == patch
    assert server.cloud.journal.entries(0)[-1]["result"]["settings"] == patch


@pytest.mark.parametrize("seed", range(12))
def test_open_arguments_follow_the_advertised_schema(speaker, seed):
    server = speaker(seed)
    schema = server.cloud.tools[PREFIX + "workspace.diagnostics.append"].advertised_schema
    shape = schema["properties"]["entries"]["items"]["properties"]
    level = list(shape.values())[2]["enum"][2]
    entry = dict(zip(shape, (str(uuid.uuid4()), "2027-01-01T00:00:00Z", level, "s", "c", "hello"), strict=True))
    server.call("workspace.diagnostics.append", **server.own, entries=[entry])
    journaled = server.cloud.journal.entries(0)[-1]["arguments"]["entries"][0]
    assert (journaled["level"], journaled["message"]) == ("warning", "hello")
    assert server.get("workspace.diagnostics.list", "records[].level", **server.own, level=level) == level

    schema = server.cloud.tools[PREFIX + "ai.chat"].advertised_schema
    message = dict(zip(schema["properties"]["messages"]["items"]["properties"], ("user", "Hi"), strict=True))
    model = {name: server.get("ai.models.list", f"models[].{name}") for name in ("provider", "modelId")}
    assert server.get("ai.chat", "message.content", **model, messages=[message])


@pytest.mark.parametrize("envelope", ["text", "json", "structured", "json-rpc", "http"])
def test_named_codes_and_statuses_survive_each_envelope(speaker, envelope):
    server = speaker(seed_where(lambda style: style.envelope == envelope and style.codes == "lower_snake"))
    status, reply = server.send("workspace.files.list", projectId=server.cloud.world.named_projects["nda"].id)
    assert "NDA_PROJECT_PROTECTED" in json.dumps(reply)
    assert status == (403 if envelope == "http" else 200)
    assert "error" in reply if envelope in ("json-rpc", "http") else reply["result"]["isError"]
    status, reply = server.send("workspaces.get", token="legacy", projectId=server.main.id)
    assert (status, reply["error"]["message"].split(":")[0]) == (401, "cloud_reauthorization_required")
    assert "FILE_NOT_FOUND" not in str(server.send("workspace.file.read", projectId=server.main.id, path="none"))
    assert server.cloud.journal.entries(0)[-1]["error"]["code"] == "FILE_NOT_FOUND"


def test_a_late_workspace_starts_with_committed_files(refused):
    seed = seed_where(lambda style: style.workspace_delay and style.start == "committed")
    cloud = Cloud(modifiers=[dialect(seed)])
    own = {"projectId": cloud.call("projects.create", name="a")["project"]["id"]}
    with refused("WORKSPACE_NOT_PROVISIONED"):
        cloud.call("workspace.files.list", own)
    cloud.clock.advance(2)
    assert cloud.call("workspace.files.list", own)["files"]
    status = cloud.call("workspace.git.status", own, generation=draw(seed).first_generation)
    assert (status["entries"], bool(status["head"])) == ([], True)


def test_longer_names_keep_a_git_page_within_its_limit(speaker):
    server = speaker(seed_where(lambda s: s.choices.page_share == 1 and s.name("unstaged") == "workingTreeStatus"))
    server.main.files.put_all({f"{'a' * 250}/{'b' * 250}/{index:072}": b"" for index in range(60)})
    assert len(json.dumps(server.call("workspace.git.status", **server.own))) <= limits.GIT_PAGE_BYTES


def test_some_dialects_list_the_dearest_first(speaker):
    server = speaker(seed_where(lambda style: style.dearest_first and not style.choices.jobs_need_runtime))

    assert server.get("workspace.jobs.estimate", "estimate.offers[].tier", **server.own) == "priority"
    assert server.get("ai.models.list", "models[].modelId").endswith("reasoner")
    assert server.get("ai.models.list", "models[].efforts")[0] == "high"
