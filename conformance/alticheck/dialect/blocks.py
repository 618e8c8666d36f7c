"""The text blocks of a tool result."""

import json
from typing import Any


def text_blocks(result: dict[str, Any]) -> list[str]:
    content = result.get("content")
    blocks = content if isinstance(content, list) else []
    return [block["text"] for block in blocks if isinstance(block, dict) and isinstance(block.get("text"), str)]


def parse_text(text: str) -> Any:
    """The JSON in a text, or the text if it is prose."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
