"""The text blocks of a tool result."""

import json
from typing import Any

from alticheck.targets.jsonrpc import read_number


def text_blocks(result: dict[str, Any]) -> list[str]:
    content = result.get("content")
    blocks = content if isinstance(content, list) else []
    return [block["text"] for block in blocks if isinstance(block, dict) and isinstance(block.get("text"), str)]


def parse_text(text: str) -> Any:
    """The JSON in a text, or the text if it is prose."""
    try:
        return json.loads(text, parse_float=read_number)
    except (ValueError, RecursionError):
        return text


def json_inside(payload: object) -> Any:
    """The object or list in a result that is only a string, bare or as an SDK wraps one. None for any other result."""
    text = payload["result"] if isinstance(payload, dict) and payload.keys() == {"result"} else payload
    inner = parse_text(text) if isinstance(text, str) else None
    return inner if isinstance(inner, dict | list) else None
