"""The request fields that MCP 2026-07-28 repeats in HTTP headers."""

import base64
import re
from collections.abc import Iterator, Mapping

from alticheck.json_types import Json

ANNOTATION = "x-mcp-header"
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_PLAIN = re.compile(r"(?!=\?base64\?.*\?=$)(?! )[ -~]*(?<! )")
_NAME_FIELDS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def mirrored_headers(
    method: str, params: Mapping[str, object], input_schema: Mapping[str, Json] | None
) -> dict[str, str]:
    headers = {"Mcp-Method": _header_value(method)}
    if method in _NAME_FIELDS and isinstance(name := params.get(_NAME_FIELDS[method]), str):
        headers["Mcp-Name"] = _header_value(name)
    if input_schema:
        headers.update(_parameter_headers(input_schema, params.get("arguments")))
    return headers


def _parameter_headers(schema: Mapping[str, Json], value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        properties = schema.get("properties")
        if isinstance(properties, Mapping):
            for key, child in value.items():
                if isinstance(described := properties.get(key), Mapping):
                    yield from _parameter_headers(described, child)
    elif isinstance(name := schema.get(ANNOTATION), str) and HEADER_NAME.fullmatch(name):
        if isinstance(value, str):
            yield f"Mcp-Param-{name}", _header_value(value)
        elif isinstance(value, int | float):
            yield f"Mcp-Param-{name}", str(value).lower()


def _header_value(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='surrogatepass')).decode()}?="
