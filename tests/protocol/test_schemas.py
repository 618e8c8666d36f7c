import time

import pytest

from alticheck.protocol.schemas import MAX_FLAWS, Schema
from alticheck.protocol.wording import failures
from support.raw_http import RawServer

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def test_flaws_name_path_and_keyword_but_no_content():
    files = {"additionalProperties": {"items": {"enum": ["a"]}}}
    schema = Schema({"properties": {"files": files}, "required": ["id"], "additionalProperties": False})

    flaws = schema.flaws({"files": {"secret": ["secret"]}, "extraField": "secret", "secret.sv": 1})

    assert sorted(flaws) == [
        "$ breaks `additionalProperties`: extraField, * not declared",
        "$ breaks `required`: id is missing",
        '$.files.*[0] breaks `enum`: the schema says ["a"]',
    ]


@pytest.mark.parametrize("count", [10, 100_000])
def test_flaws_are_few(count):
    assert 1 <= len(Schema({"items": {"type": "string"}}).flaws([0] * count)) <= MAX_FLAWS


def test_lone_surrogates_keep_their_length_and_identity():
    schema = Schema({"items": {"maxLength": 1, "not": {"const": "\ud801"}}, "uniqueItems": True})

    assert schema.flaws(["\ud800", "\udc00"]) == []
    assert schema.flaws(["\ud800a"])
    assert schema.flaws(["\ud801"])
    assert Schema({"type": "array"}).flaws({"\ud800": 1})


@pytest.mark.parametrize("dialect", [{}, {"$schema": DRAFT_7}])
def test_format_and_content_are_only_annotations(dialect):
    assert Schema({"format": "uuid", "contentEncoding": "base64", **dialect}).flaws("!") == []


def test_no_reference_is_fetched(tmp_path):
    server = RawServer(lambda request: request.send(200, {}))
    (tmp_path / "schema.json").write_text("{}")
    try:
        schemas = [Schema({"$ref": uri}) for uri in (server.url, (tmp_path / "schema.json").as_uri(), "other.json")]
        dialect = Schema({"$schema": server.url})
    finally:
        server.stop()

    assert all(schema.remote and "remote $ref" in schema.problem and not schema.invalid for schema in schemas)
    assert "dialect" in dialect.problem
    assert not dialect.invalid
    assert not server.requests


@pytest.mark.parametrize("document", [None, "{}", {"type": "text"}, {"items": [{}]}, {"$ref": "#/$defs/none"}])
def test_an_invalid_schema_is_a_problem(document):
    schema = Schema(document)

    assert schema.problem
    assert schema.invalid
    assert not schema.remote


def test_draft_7_is_read_when_declared_or_when_the_revision_has_no_default():
    pair = {"items": [{"type": "string"}]}

    assert Schema({"$schema": DRAFT_7, **pair}).flaws([1])
    assert Schema(pair, "2025-06-18").flaws([1])


def test_recursion_is_usable_unless_it_runs_away():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}

    assert Schema({"type": "array", "items": {"$ref": "#"}}).flaws([[[1]]]) == [
        "$[0][0][0] breaks `type`: expected array"
    ]
    assert "cycle" in Schema({"$anchor": "a", "anyOf": [{"$ref": "#a"}]}).problem
    assert "subschemas" in Schema({"$defs": doubling, "$ref": "#/$defs/d0"}).problem


@pytest.mark.parametrize("pattern", ["^(a+)+$", r"^(a|aa)+\1$", "^(?=(a+)+$)"])
def test_a_catastrophic_pattern_ends(pattern):
    schema = Schema({"pattern": pattern})

    assert schema.flaws("a" * 4) == []
    assert len(schema.flaws("a" * 5000 + "!")) <= 1


@pytest.mark.parametrize(("pattern", "bad"), [(r"^[^\0]+$", "\0"), ("^[^]$", "ab"), (r"^[\w-.]+$", "/")])
def test_javascript_patterns_are_judged(pattern, bad):
    schema = Schema({"pattern": pattern})

    assert schema.flaws("a") == []
    assert schema.flaws(bad) == ["$ breaks `pattern`"]


def test_a_pattern_that_the_engine_cannot_run_leaves_the_rest_judged():
    schema = Schema({"pattern": r"^[^\ud800-\udfff]+$", "maxLength": 1})

    assert (schema.problem, schema.flaws("a")) == (None, [])
    assert schema.flaws("ab")


def test_lookaround_is_judged_on_short_strings_and_does_not_stall_on_long_ones():
    schema = Schema({"pattern": "(?=.*x)y"})

    assert schema.flaws("yx\ud800") == []
    assert schema.flaws("y\ud800") == ["$ breaks `pattern`"]
    assert schema.flaws("a" * 1_000_000) == []


def test_a_deep_value_under_branching_recursion_is_judged_without_explaining():
    value = 1
    for _ in range(40):
        value = [value]

    assert "too deeply" in Schema({"type": "array", "anyOf": [{"items": {"$ref": "#"}}] * 2}).flaws(value)[0]


def test_a_flaw_inside_a_nullable_object_is_named():
    schema = Schema({"properties": {"job": {"anyOf": [{"type": "object", "required": ["id"]}, {"type": "null"}]}}})

    assert schema.flaws({"job": {}}) == ["$.job breaks `required`: id is missing"]


def test_a_schema_that_cannot_be_used_is_still_held_against_its_metaschema():
    schema = Schema({"allOf": [{"$ref": "#"}], "properties": {"a": {"minLength": -1}}})

    assert "cycle" in schema.problem
    assert "#/properties/a/minLength: -1 is less than the minimum of 0" in schema.invalid


def test_wording_a_failure_fetches_nothing():
    server = RawServer(lambda request: request.send(200, {"type": "string"}))
    try:
        found = failures({"$ref": server.url}, 1, MAX_FLAWS, lambda pattern, value: True)
    finally:
        server.stop()

    assert (found, server.requests) == ([], [])


CATASTROPHIC, NEAR_MATCH = "^(a+)+$", "a" * 100 + "!"
MANY_OBJECTS = [{"n": n} for n in range(20_000)]


@pytest.mark.parametrize(
    ("document", "value"),
    [
        ({"patternProperties": {CATASTROPHIC: {}}, "additionalProperties": False}, {NEAR_MATCH: 1}),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": CATASTROPHIC}, [NEAR_MATCH]),
        ({"items": {"$schema": DRAFT_7, "pattern": CATASTROPHIC}}, [NEAR_MATCH]),
        ({"uniqueItems": True, "maxItems": 1}, MANY_OBJECTS),
        ({"allOf": [{"uniqueItems": True}] * 500, "maxItems": 1}, MANY_OBJECTS[:1000]),
    ],
)
def test_wording_a_failure_ends_on_a_hostile_schema(document, value):
    began = time.process_time()

    assert Schema(document).flaws(value)
    assert time.process_time() - began < 10


def test_judging_a_huge_schema_ends():
    began = time.process_time()

    assert Schema({"type": MANY_OBJECTS}).invalid
    assert time.process_time() - began < 10
