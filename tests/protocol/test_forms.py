import pytest

from alticheck.protocol.forms import tool_flaws, tool_list_flaws, tool_result_flaws
from alticheck.targets.base import REVISIONS

MODERN, LEGACY = REVISIONS[0], REVISIONS[1:]
PAGE = {"tools": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
RESULT = {"content": [], "resultType": "complete"}
TOOL = {"name": "t", "inputSchema": {"type": "object"}}


def without(value, key):
    return {name: part for name, part in value.items() if name != key}


def taking(**properties):
    return TOOL | {"inputSchema": {"type": "object", "properties": properties}}


def holding(block):
    return RESULT | {"content": [block]}


def mirrored(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


CASES = [
    (tool_list_flaws, PAGE | {"nextCursor": "", "extra": 1}, ()),
    (tool_list_flaws, None, REVISIONS),
    (tool_list_flaws, without(PAGE, "tools"), REVISIONS),
    (tool_list_flaws, PAGE | {"tools": ["t"]}, REVISIONS),
    (tool_list_flaws, PAGE | {"nextCursor": 2}, REVISIONS),
    (tool_list_flaws, without(PAGE, "ttlMs"), (MODERN,)),
    (tool_flaws, TOOL | {"name": "only SHOULD be plain"}, ()),
    (tool_flaws, without(TOOL, "inputSchema"), REVISIONS),
    (tool_flaws, TOOL | {"inputSchema": {}}, REVISIONS),
    (tool_flaws, TOOL | {"annotations": {"readOnlyHint": "yes"}}, REVISIONS),
    (tool_flaws, TOOL | {"outputSchema": {"type": "array"}}, LEGACY),
    (tool_flaws, TOOL | {"outputSchema": {"type": "object", "required": "id"}}, REVISIONS),
    (tool_flaws, TOOL | {"icons": [{}]}, REVISIONS[:2]),
    (tool_flaws, taking(a={"type": "text"}), REVISIONS),
    (tool_flaws, taking(a={"items": [{}]}), REVISIONS[:2]),
    (tool_flaws, taking(a={"$ref": "other.json"}), ()),
    (tool_flaws, taking(a=mirrored("A"), b={"default": mirrored("B")}), ()),
    (tool_flaws, taking(a=mirrored("A"), b=mirrored("a")), (MODERN,)),
    (tool_flaws, taking(a=mirrored("A B")), (MODERN,)),
    (tool_flaws, taking(a=mirrored("A", "number")), (MODERN,)),
    (tool_flaws, taking(a={"items": mirrored("A")}), (MODERN,)),
    (tool_result_flaws, holding({"type": "text", "text": "\ud83d"}), ()),
    (tool_result_flaws, holding({"type": "image", "data": "AA==", "mimeType": "image/png"}), ()),
    (tool_result_flaws, holding({"type": "resource_link", "uri": "a:b", "name": "b"}), ()),
    (tool_result_flaws, holding({"type": "resource", "resource": {"uri": "a:b", "text": ""}}), ()),
    (tool_result_flaws, holding({"type": "resource", "resource": {"uri": "a:b"}}), REVISIONS),
    (tool_result_flaws, holding({"type": "text", "text": {}}), REVISIONS),
    (tool_result_flaws, holding({"type": "json"}), REVISIONS),
    (tool_result_flaws, without(RESULT, "content"), REVISIONS),
    (tool_result_flaws, RESULT | {"isError": "true"}, REVISIONS),
    (tool_result_flaws, RESULT | {"structuredContent": []}, LEGACY),
    (tool_result_flaws, without(RESULT, "resultType"), (MODERN,)),
    (tool_result_flaws, {"resultType": "input_required", "requestState": "s"}, LEGACY),
    (tool_result_flaws, {"resultType": "input_required"}, REVISIONS),
]


@pytest.mark.parametrize(("flaws", "value", "flawed_in"), CASES)
def test_a_form_is_flawed_in_just_the_revisions_that_forbid_it(flaws, value, flawed_in):
    assert tuple(revision for revision in REVISIONS if flaws(value, revision)) == flawed_in
