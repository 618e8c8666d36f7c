"""The forms that each MCP revision requires of handshakes, tool lists, tools and results. Only a MUST counts."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from alticheck.protocol.references import objects
from alticheck.protocol.schemas import Schema
from alticheck.targets.jsonrpc import MODERN
from alticheck.targets.mirroring import ANNOTATION, HEADER_NAME

Form = dict[str, Any]

_TEXT: Form = {"type": "string"}
_FLAG: Form = {"type": "boolean"}
_OBJECT: Form = {"type": "object"}
_BASE64: Form = {"type": "string", "pattern": r"^[A-Za-z0-9+/_\s-]*[=\s]*$"}
_CACHEABLE: dict[str, Form] = {
    "resultType": {"const": "complete"},
    "ttlMs": {"type": "integer", "minimum": 0},
    "cacheScope": {"enum": ["public", "private"]},
}
_MIRRORABLE = ("string", "integer", "boolean", "null")


def handshake_flaws(result: object, revision: str) -> list[str]:
    """Flaws of the result of `server/discover` or `initialize`, from a server that has tools."""
    return _handshake_form(revision).flaws(result)


def tool_list_flaws(result: object, revision: str) -> list[str]:
    """Flaws of one `tools/list` page. Those of each definition in it come from `tool_flaws`."""
    return _list_form(revision).flaws(result)


def tool_flaws(tool: dict[str, Any], revision: str) -> list[str]:
    """Flaws of one definition. A legal schema that the harness cannot use is none: see `Schema.problem`."""
    flaws = _tool_form(revision).flaws(tool)
    for key in ("inputSchema", "outputSchema"):
        if isinstance(tool.get(key), dict) and (invalid := Schema(tool[key], revision).invalid):
            flaws.append(f"$.{key}: {invalid}")
    if revision == MODERN and isinstance(tool.get("inputSchema"), dict):
        flaws.extend(f"$.inputSchema: {flaw}" for flaw in _mirroring_flaws(tool["inputSchema"]))
    return flaws


def tool_result_flaws(result: object, revision: str) -> list[str]:
    if revision == MODERN and isinstance(result, dict) and result.get("resultType") == "input_required":
        return _input_required_form().flaws(result)
    return _result_form(revision).flaws(result)


def _record(required: dict[str, Form], optional: dict[str, Form] | None = None) -> Form:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def _array(item: Form) -> Form:
    return {"type": "array", "items": item}


def _one_of_fields(*names: str) -> Form:
    return {"anyOf": [{"required": [name]} for name in names]}


def _icons(revision: str) -> dict[str, Form]:
    if revision == "2025-06-18":
        return {}
    details = {"mimeType": _TEXT, "sizes": _array(_TEXT), "theme": {"enum": ["light", "dark"]}}
    return {"icons": _array(_record({"src": _TEXT}, details))}


def _capabilities(revision: str) -> Form:
    changing = _record({}, {"listChanged": _FLAG})
    named_objects = _OBJECT | {"additionalProperties": _OBJECT}
    optional = {
        "completions": _OBJECT,
        "experimental": named_objects,
        "logging": _OBJECT,
        "prompts": changing,
        "resources": _record({}, {"listChanged": _FLAG, "subscribe": _FLAG}),
    }
    if revision == MODERN:
        optional["extensions"] = named_objects
    elif revision == "2025-11-25":
        optional["tasks"] = _record({}, dict.fromkeys(("cancel", "list", "requests"), _OBJECT))
    return _record({"tools": changing}, optional)


@cache
def _handshake_form(revision: str) -> Schema:
    about = {} if revision == "2025-06-18" else {"description": _TEXT, "websiteUrl": _TEXT}
    server_info = _record({"name": _TEXT, "version": _TEXT}, {"title": _TEXT, **about, **_icons(revision)})
    if revision == MODERN:
        required = {"supportedVersions": _array(_TEXT), **_CACHEABLE}
        meta = _record({}, {"io.modelcontextprotocol/serverInfo": server_info})
    else:
        required, meta = {"protocolVersion": _TEXT, "serverInfo": server_info}, _OBJECT
    return Schema(
        _record({"capabilities": _capabilities(revision), **required}, {"instructions": _TEXT, "_meta": meta})
    )


@cache
def _list_form(revision: str) -> Schema:
    required = {"tools": _array(_OBJECT), **(_CACHEABLE if revision == MODERN else {})}
    return Schema(_record(required, {"nextCursor": _TEXT, "_meta": _OBJECT}))


@cache
def _tool_form(revision: str) -> Schema:
    modern = revision == MODERN
    members = {} if modern else {"properties": {"additionalProperties": _OBJECT}}
    object_schema = _record({"type": {"const": "object"}}, members)
    hints = dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), _FLAG)
    optional = {
        "title": _TEXT,
        "description": _TEXT,
        "outputSchema": _OBJECT if modern else object_schema,
        "annotations": _record({}, {"title": _TEXT, **hints}),
        "_meta": _OBJECT,
        **_icons(revision),
    }
    if revision == "2025-11-25":
        optional["execution"] = _record({}, {"taskSupport": {"enum": ["forbidden", "optional", "required"]}})
    return Schema(_record({"name": _TEXT, "inputSchema": object_schema}, optional))


@cache
def _result_form(revision: str) -> Schema:
    required = {"content": _array(_content_block(revision))}
    optional = {"isError": _FLAG, "_meta": _OBJECT}
    if revision == MODERN:
        required["resultType"] = {"const": "complete"}
    else:
        optional["structuredContent"] = _OBJECT
    return Schema(_record(required, optional))


@cache
def _input_required_form() -> Schema:
    fields = {"inputRequests": _OBJECT, "requestState": _TEXT}
    return Schema(_record({}, fields) | _one_of_fields(*fields))


def _content_block(revision: str) -> Form:
    media = _record({"data": _BASE64, "mimeType": _TEXT})
    link = {"title": _TEXT, "description": _TEXT, "mimeType": _TEXT, "size": {"type": "integer"}, **_icons(revision)}
    resource = _record({"uri": _TEXT}, {"mimeType": _TEXT, "text": _TEXT, "blob": _BASE64})
    kinds = {
        "text": _record({"text": _TEXT}),
        "image": media,
        "audio": media,
        "resource_link": _record({"uri": _TEXT, "name": _TEXT}, link),
        "resource": _record({"resource": resource | _one_of_fields("text", "blob")}),
    }
    annotations = {
        "audience": _array({"enum": ["user", "assistant"]}),
        "priority": {"type": "number", "minimum": 0, "maximum": 1},
        "lastModified": _TEXT,
    }
    block = _record({"type": {"enum": list(kinds)}}, {"annotations": _record({}, annotations), "_meta": _OBJECT})
    block["allOf"] = [{"if": _record({"type": {"const": kind}}), "then": form} for kind, form in kinds.items()]
    return block


def _mirroring_flaws(schema: dict[str, Any]) -> Iterator[str]:
    reachable = list(_static_properties(schema))
    seen = set()
    for described in reachable:
        if ANNOTATION not in described:
            continue
        name, declared = described[ANNOTATION], described.get("type", [])
        if not isinstance(name, str) or not HEADER_NAME.fullmatch(name):
            yield f"an {ANNOTATION} value is not a header name"
            continue
        if name.lower() in seen:
            yield f"{ANNOTATION} {name} is used twice"
        seen.add(name.lower())
        if any(kind not in _MIRRORABLE for kind in (declared if isinstance(declared, list) else [declared])):
            yield f"{ANNOTATION} {name} is on a parameter that is not a string, integer or boolean"
    allowed = {id(described) for described in reachable}
    literals = {
        id(inner)
        for node in objects(schema)
        for keyword in ("const", "default", "enum", "examples")
        if keyword in node
        for inner in objects(node[keyword])
    }
    if {id(node) for node in objects(schema) if isinstance(node.get(ANNOTATION), str)} - allowed - literals:
        yield f"an {ANNOTATION} is not reachable from the root through `properties` alone"


def _static_properties(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if isinstance(properties := schema.get("properties"), dict):
        for described in properties.values():
            if isinstance(described, dict):
                yield described
                yield from _static_properties(described)
