"""A client that only sends requests and reads replies."""

import http.client
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec

from alticheck.targets.jsonrpc import MODERN, encode_request
from alticheck_contract import PREFIX

Json = dict[str, Any]


class BareClient:
    def __init__(self, url: str, token: str = "") -> None:
        self._address = urlsplit(url)
        self._connection = http.client.HTTPConnection(self._address.netloc, timeout=60)
        self._headers = {
            "Accept": "application/json, text/event-stream",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": MODERN,
            "Mcp-Method": "tools/call",
        }

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[http.client.HTTPResponse, bytes] | None:
        """The reply and its body, or None if the connection was cut."""
        try:
            self._connection.request(method, path, body, headers)
            reply = self._connection.getresponse()
            return reply, reply.read()
        except (OSError, http.client.HTTPException):
            self.close()
            return None

    def call(self, tool: str, arguments: Json) -> tuple[int, Json]:
        """The HTTP status, or 0 if there is none, and the JSON-RPC result, which is empty after an error."""
        body = encode_request(1, "tools/call", {"name": PREFIX + tool, "arguments": arguments}, MODERN)
        answer = self.send("POST", self._address.path, {**self._headers, "Mcp-Name": PREFIX + tool}, body)
        if answer is None:
            return 0, {}
        reply, content = answer
        return reply.status, msgspec.json.decode(content).get("result", {}) if reply.status == 200 else {}

    def close(self) -> None:
        self._connection.close()
