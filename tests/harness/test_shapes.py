"""Arguments built from a server's schemas."""

import jsonschema
import pytest

from alticheck.dialect.entries import entry_forms
from alticheck.dialect.shapes import Shape

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def test_references_are_followed_and_parts_merged():
    definitions = {"a/b": record(id={"$ref": "#/$defs/short"}), "short": {"type": "string", "maxLength": 3}}
    entry = {"allOf": [{"$ref": "#/$defs/a~1b"}, {"properties": {"note": TEXT}, "required": ["note"]}]}

    shape = Shape({"$defs": definitions, "properties": {"entry": entry}})["entry"]

    assert shape.required == list(shape.properties) == ["id", "note"]
    assert shape["id"].accepted(["abc", "abcd", 1]) == ["abc"]


def test_null_is_no_form():
    shape = Shape({"anyOf": [{"type": "null"}, {"type": "string", "enum": ["low", "high"]}, {"const": "off"}]})

    assert (shape.types, shape.choices) == (["string"], ["low", "high", "off"])


@pytest.mark.parametrize("reference", ["#/$defs/missing", "#/$defs/loop", "other.json#/name", 7])
def test_reference_that_leads_nowhere_says_nothing(reference):
    shape = Shape({"$defs": {"loop": {"$ref": "#/$defs/loop"}}, "properties": {"name": {"$ref": reference}}})["name"]

    assert (shape.types, shape.properties) == ([], {})


def test_example_conforms_to_its_schema():
    schema = record(
        kind={"enum": ["a", "b"]},
        count={"type": "integer", "minimum": 5},
        label={"type": "string", "minLength": 12},
        tags={"type": "array", "minItems": 2, "items": {"type": "string", "pattern": "^[A-Z]+$"}},
        flag={"type": "boolean"},
    )

    jsonschema.validate(Shape(schema).example(), schema)


def test_text_is_carried_by_the_place_for_content():
    parts = {"type": "array", "items": record(type={"const": "text"}, text=TEXT)}
    message = Shape(record(name=TEXT, role={"enum": ["user", "assistant"]}, content=parts))

    first = next(message.carrying("hello", role="assistant"))

    assert first == {"name": "alticheck", "role": "assistant", "content": [{"type": "text", "text": "hello"}]}


def test_recursive_schema_gives_finitely_many_values():
    node = {"type": "object", "properties": {"text": TEXT, "child": {"$ref": "#/$defs/node"}}}

    values = list(Shape({"$defs": {"node": node}, "$ref": "#/$defs/node"}).carrying("hello"))

    assert values[:2] == [{"text": "hello"}, {"child": {"text": "hello"}}]


def test_parts_of_an_entry_are_known_by_their_schemas():
    schema = record(
        p={"type": "string", "maxLength": 2000},
        q={"enum": ["info", "error"]},
        r={"type": "integer", "description": "Unix seconds"},
        s={"type": "string", "format": "uuid"},
        origin=TEXT,
        errorCode=TEXT,
    )

    form = next(entry_forms(Shape(schema), {}))

    expected = {"id": "s", "timestamp": "r", "severity": "q", "message": "p", "code": "errorCode", "source": "origin"}
    assert (form.names, form.clock) == (expected, "seconds")


def test_settings_name_the_parts_of_an_undeclared_entry():
    forms = list(entry_forms(Shape({"type": "object"}), {"message": "said"}))

    assert {form.names["message"] for form in forms} == {"said"}
    assert {form.names["severity"] for form in forms} == {"severity", "level"}
