import pytest

from alticheck_reports import schema_changes
from alticheck_reports.diff import Kind, compare
from alticheck_reports.model import Latency, Tool
from reports.samples import READ, WRITE, check, run_of


def having(verdict):
    return run_of(check("steady"), *([check("x", verdict)] if verdict else []))


@pytest.mark.parametrize(
    ("old", "new", "kinds", "code"),
    [
        ("pass", "pass", [], 0),
        ("pass", "fail", [Kind.REGRESSED], 1),
        (None, "fail", [Kind.NEW_FAILURE], 1),
        ("untested", "fail", [Kind.NEW_FAILURE], 1),
        ("pass", "untested", [Kind.LOST], 1),
        ("pass", "blocked", [Kind.LOST], 1),
        ("pass", None, [Kind.LOST], 1),
        ("fail", "fail", [Kind.STILL_FAILING], 0),
        ("fail", "untested", [Kind.UNCONFIRMED], 0),
        ("fail", "pass", [Kind.FIXED], 0),
        (None, "pass", [Kind.GAINED], 0),
    ],
)
def test_each_change_of_verdict(old, new, kinds, code):
    result = compare(having(old), having(new))
    assert (list(result.changes), result.exit_code) == (kinds, code)


def test_an_excused_regression_is_shown_and_accepted():
    new = having("fail")
    new.checks[1].excuse = "known"
    result = compare(having("pass"), new)
    assert (list(result.changes), result.exit_code) == ([Kind.EXCUSED], 0)


def test_tools_dialect_and_latency():
    def timed(median):
        return Tool(latency=Latency(calls=9, median_ms=median, p95_ms=median, max_ms=median))

    old = run_of(check("a"), tools={READ: timed(10), WRITE: Tool(offered=False)})
    new = run_of(check("a"), tools={READ: timed(90), WRITE: Tool()})
    old.dialect, new.dialect = {"content": "text"}, {"content": "text", "cursor": "next"}
    assert list(compare(old, new).changes) == [Kind.TOOL_NEW, Kind.COMPATIBLE, Kind.LATENCY]
    assert (compare(old, new).exit_code, compare(new, old).exit_code) == (0, 1)
    new.dialect["content"], new.tools[READ].input_schema, old.tools[READ].input_schema = "data", fields("a"), fields()
    assert [change.what for change in compare(old, new).changes[Kind.BREAKING]] == ["arguments.a", "content"]


def test_runs_that_cannot_be_compared():
    assert compare(run_of(check("a")), run_of(check("a"), subject="client")).exit_code == 2
    assert compare(run_of(check("a")), run_of(check("b"))).exit_code == 2
    notes = compare(run_of(check("a"), depth="deep"), run_of(check("a"), depth="smoke", seed=5)).notes
    assert notes == ["The runs are not fully comparable: Depth was deep, now smoke"]


def fields(*required, **optional):
    return {"type": "object", "properties": dict.fromkeys(required, TEXT) | optional, "required": list(required)}


def tree(leaf):
    return {"$ref": "#/$defs/node", "$defs": {"node": fields(name=leaf, child={"$ref": "#/$defs/node"})}}


TEXT = {"type": "string"}
NULLABLE = {"anyOf": [TEXT, {"type": "null"}]}


@pytest.mark.parametrize(
    ("old", "new", "breaks_arguments", "breaks_results"),
    [
        (fields(), fields(a=TEXT), False, False),
        (fields(), fields("a"), True, False),
        (fields(a=TEXT), fields(), True, True),
        (fields("a"), fields(a=TEXT), False, True),
        (fields(), fields() | {"additionalProperties": False}, True, False),
        (TEXT, TEXT | {"description": "words"}, False, False),
        (TEXT, {"type": "integer"}, True, True),
        ({"type": "integer"}, {"type": "number"}, False, True),
        (TEXT, NULLABLE, False, True),
        (NULLABLE, TEXT, True, False),
        (NULLABLE, {"type": ["null", "string"]}, False, False),
        ({"enum": [1, 2]}, {"enum": [1]}, True, False),
        ({"enum": [1]}, {"enum": [2, 1]}, False, True),
        ({"maxLength": 9}, {"maxLength": 5}, True, False),
        ({"minimum": 1}, {"minimum": 0}, False, False),
        ({"items": TEXT}, {"items": TEXT | {"pattern": "a"}}, True, False),
        (tree(TEXT), tree(NULLABLE), False, True),
        ({"$ref": "https://a.example"}, {"$ref": "https://b.example"}, True, True),
        ({"properties": 3, "required": 4, "enum": 5}, {"properties": [], "type": {}}, False, False),
    ],
)
def test_schema_changes(old, new, breaks_arguments, breaks_results):
    for result, breaks in ((False, breaks_arguments), (True, breaks_results)):
        changes = schema_changes.compare(old, new, result=result)
        assert changes
        assert any(change.breaking for change in changes) == breaks
