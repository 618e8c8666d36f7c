"""Telling a refusal from the errors that never count as one, whatever the envelope."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from alticheck.dialect.fields import leaves
from alticheck.targets.base import Exchange
from alticheck_contract import codes

ErrorKind = Literal["refusal", "crash", "rate-limit", "authentication"]

_INTERNAL_ERROR = -32603
_TEXT_LIMIT = 256 * 1024
_NAMED = re.compile(rf"(?<![A-Za-z0-9_])({'|'.join(codes.NAMED)})(?![A-Za-z0-9_])")
_CODE = re.compile(r"\b(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z]+(?:_[a-z]+)+)\b")
_CRASH = re.compile(
    r"(?i:internal[ _.-]?(?:server[ _.-]?)?error|unhandled (?:error|exception)|unexpected (?:error|exception))"
    r"|^(?:INTERNAL|internal)$|Traceback \(most recent|NullPointerException|\bpanicked at\b"
    r"|\b(?:Type|Key|Index|Attribute|Reference|Recursion|Name|ZeroDivision|Assertion|UnboundLocal)Error\b"
    r"|Cannot read propert|is not a function|is not iterable|'NoneType' object|object has no attribute"
    r"|Maximum call stack|object is not subscriptable|unhashable type",
    re.MULTILINE,
)
_DELIBERATE = re.compile(
    r"invalid|require|conflict|stale|mismatch|not.?found|no such|unknown|denied|forbid|must|exceed|too.?(?:l|m|b|d)"
    r"|not.?(?:allowed|permitted|running|ready|active)|refus|reject|exists|limit|closed|expired|unrecogni|expected ",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(r"rate.?limit|too.?many.?requests", re.IGNORECASE)
_UNAVAILABLE = re.compile(
    r"insufficient.?scope|scope.?(?:not.?granted|denied)|consent|unknown.?tool|not.?(?:released|implemented)"
    r"|scope.{0,60}cloud\.(?:read|write|execute|ai)"
    r"|tool.{0,70}?(?:not.?(?:available|allowed|enabled|permitted|granted|offered)|unavailable|disabled)"
    r"|tool.?(?:denied|forbidden|blocked|not.?found)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Error:
    kind: ErrorKind
    text: str
    """Every string in the error, a line each."""
    status: int | None
    named_codes: frozenset[str]

    @property
    def code(self) -> str:
        """What looks like the error's code, for display only."""
        found = _NAMED.search(self.text) or _CODE.search(self.text)
        return found[0] if found else ""

    @property
    def says_unavailable(self) -> bool:
        """Whether the tool as such, rather than this call, is turned down."""
        return self.status == 501 or _UNAVAILABLE.search(self.text[:2000]) is not None


def error_in(exchange: Exchange) -> Error | None:
    """The tool error, JSON-RPC error or HTTP error of an exchange that is not broken."""
    response = exchange.response or {}
    result = response.get("result")
    status = exchange.status
    if "error" in response:
        parts = [response["error"]]
    elif isinstance(result, dict) and result.get("isError") is True:
        parts = [result.get("structuredContent"), *map(parse_text, text_blocks(result)), _own_meta(result)]
    elif status is not None and status >= 400:
        parts = [parse_text(exchange.body), result]
    else:
        return None
    parts.append(exchange.headers.get("www-authenticate"))
    text = "\n".join(each for each in reversed(list(leaves(parts))) if isinstance(each, str))[:_TEXT_LIMIT]
    named = frozenset(_NAMED.findall(text))
    internal = isinstance(response.get("error"), dict) and response["error"].get("code") == _INTERNAL_ERROR
    return Error(_kind(text[:4000], status or 200, named, internal), text, status, named)


def _own_meta(result: dict[str, Any]) -> list[Any]:
    meta = result.get("_meta")
    pairs = meta.items() if isinstance(meta, dict) else ()
    return [value for key, value in pairs if not key.startswith("io.modelcontextprotocol/")]


def _kind(text: str, status: int, named: frozenset[str], internal: bool) -> ErrorKind:
    if codes.RATE_LIMITED in named:
        return "rate-limit"
    if codes.REAUTHORIZE in named:
        return "authentication"
    if named:
        return "refusal"
    if _RATE_LIMIT.search(text) or (status == 429 and not _CODE.search(text)):
        return "rate-limit"
    if status == 401 and "insufficient_scope" not in text:
        return "authentication"
    # SDKs send whatever a handler throws as an internal error, so only its text tells a deliberate one.
    accidental = internal and not (_CODE.search(text) or _DELIBERATE.search(text))
    return "crash" if status >= 500 or accidental or _CRASH.search(text) else "refusal"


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
