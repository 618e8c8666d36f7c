"""The tools that one connection is offered."""

from dataclasses import dataclass, field
from typing import Any

from alticheck.calls.origin import error_in
from alticheck.json_types import Arguments
from alticheck.protocol.forms import tool_list_flaws
from alticheck.protocol.schemas import Schema
from alticheck.targets.base import Channel, ConnectFailed
from alticheck_contract import Tool

_MOST_PAGES = 500


@dataclass
class Catalogue:
    revision: str
    definitions: dict[str, dict[str, Any]] = field(default_factory=dict)
    flaws: list[tuple[str, str]] = field(default_factory=list)
    """Faults of the list itself, as (clause id, what was wrong)."""
    _output_schemas: dict[str, Schema | None] = field(default_factory=dict)

    def offers(self, tool: Tool) -> bool:
        return tool.name in self.definitions

    def declared(self, tool: Tool, which: str = "inputSchema") -> dict[str, Any] | None:
        schema = self.definitions.get(tool.name, {}).get(which)
        return schema if isinstance(schema, dict) else None

    def output_schema(self, tool: Tool) -> Schema | None:
        if tool.name not in self._output_schemas:
            document = self.declared(tool, "outputSchema")
            self._output_schemas[tool.name] = None if document is None else Schema(document, self.revision)
        return self._output_schemas[tool.name]


def discover(channel: Channel) -> Catalogue:
    catalogue = Catalogue(channel.revision)
    cursors: list[str] = []
    while True:
        page = _page(channel, {"cursor": cursors[-1]} if cursors else {}, catalogue)
        tools = page.get("tools")
        for definition in tools if isinstance(tools, list) else []:
            if isinstance(definition, dict) and isinstance(definition.get("name"), str):
                catalogue.definitions[definition["name"]] = definition
        cursor = page.get("nextCursor")
        if not isinstance(cursor, str):  # "" is a cursor like any other
            return catalogue
        if cursor in cursors or len(cursors) >= _MOST_PAGES:
            catalogue.flaws.append(("protocol.result", "tools/list never ends: its cursors go on or repeat"))
            return catalogue
        cursors.append(cursor)


def _page(channel: Channel, params: Arguments, catalogue: Catalogue) -> dict[str, object]:
    exchange = channel.request("tools/list", params)
    if exchange.broken:
        raise ConnectFailed(f"tools/list got no usable reply: {exchange.broken.cause}", exchange)
    if error := error_in(exchange):
        if error.kind == "authentication":
            raise ConnectFailed("the server rejected the token (HTTP 401); check ALTICHECK_TOKEN", exchange)
        raise ConnectFailed(f"tools/list failed: {error.text[:300] or f'HTTP {error.status}'}", exchange)
    result = (exchange.response or {}).get("result")
    catalogue.flaws += exchange.flaws
    catalogue.flaws += [("protocol.result", flaw) for flaw in tool_list_flaws(result, channel.revision)]
    return result if isinstance(result, dict) else {}
