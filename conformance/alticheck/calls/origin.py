"""Where an error comes from: the tool's refusal, its crash, a limit, or something in front of the server."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from alticheck.calls.crashes import reads_as_crash
from alticheck.dialect.blocks import parse_text, text_blocks
from alticheck.dialect.fields import leaves
from alticheck.targets.base import Exchange
from alticheck_contract import codes

ErrorKind = Literal[
    "refusal",  # the tool turned the call down on purpose
    "crash",
    "rate-limit",
    "authentication",
    "uncertain",  # the tool says that it cannot tell whether the call was billed
    "gateway",  # something between the harness and the server answered
]

_UNCAUGHT_CODES = (-32603, 0)  # the Python SDK's low-level server uses 0
_CAPABILITY_CODES = (-32021, -32042)  # the second asks for an elicitation by URL
_GATEWAY_STATUSES = (407, 408, 421, 499, 502, 503, 504, *range(520, 531))
_TEXT_LIMIT = 256 * 1024
_NAMED = re.compile(rf"(?<![A-Za-z0-9_])({'|'.join(codes.NAMED)})(?![A-Za-z0-9_])")
_CODE = re.compile(r"\b(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z]+(?:_[a-z]+)+)\b")
_PAGE = re.compile(r"\s*<(?:[!?]|html|head|body|h1|title|center)", re.IGNORECASE)
_NO_ROUTE = re.compile(
    r"404 page not found|default backend - 404|no route matched|\bwaf(?![a-z])|firewall", re.IGNORECASE
)
_MAY_BE_BILLED = re.compile(
    r"uncertain|indeterminate|(?:outcome|result).{0,12}unknown|unknown.?outcome"
    r"|(?:may|might) (?:\w+ ){0,4}(?:billed|charged)|(?:provider|upstream).{0,40}timed?.?out",
    re.IGNORECASE,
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


def error_in(exchange: Exchange, *, billable: bool = False) -> Error | None:
    """The tool error, JSON-RPC error or HTTP error of an exchange that is not broken."""
    response = exchange.response or {}
    result = response.get("result")
    status = exchange.status
    if "error" in response:
        parts = [response["error"]]
    elif isinstance(result, dict) and result.get("isError") is True:
        parts = [result.get("structuredContent"), *map(parse_text, text_blocks(result)), _own_meta(result)]
    elif input_required(exchange):
        return Error("uncertain", "input_required", status, frozenset())
    elif status is not None and status >= 400:
        parts = [parse_text(exchange.body), result]
    else:
        return None
    parts.append(exchange.headers.get("www-authenticate"))
    text = "\n".join(each for each in reversed(list(leaves(parts))) if isinstance(each, str))[:_TEXT_LIMIT]
    named = frozenset(_NAMED.findall(text))
    kind = _kind(exchange, text[:4000], named)
    if billable and not named and _may_be_billed(exchange, kind, text[:4000]):
        kind = "uncertain"
    return Error(kind, text, status, named)


def input_required(exchange: Exchange) -> dict[str, Any]:
    """The result, if it is not the tool's answer yet."""
    result = (exchange.response or {}).get("result")
    return result if isinstance(result, dict) and result.get("resultType") == "input_required" else {}


def wanted_of_the_client(exchange: Exchange, definition: dict[str, Any]) -> str | None:
    """What a call needs that the harness, which declares no capabilities, does not give."""
    code = (exchange.response or {}).get("error", {}).get("code")
    if code in _CAPABILITY_CODES:
        return "a client capability"
    if unfinished := input_required(exchange):
        return "input from the client" if unfinished.get("inputRequests") else "more retries than --timeout allows"
    execution = definition.get("execution")
    if isinstance(execution, dict) and execution.get("taskSupport") == "required" and (error := error_in(exchange)):
        return "task execution" if code in (-32600, -32601) or "task" in error.text.lower() else None
    return None


def retry_after(exchange: Exchange) -> int | None:
    seconds = exchange.headers.get("retry-after", "").strip()
    return int(seconds) if re.fullmatch(r"[0-9]{1,6}", seconds) else None


def is_page(exchange: Exchange) -> bool:
    return exchange.response is None and bool(
        _PAGE.match(exchange.body) or (exchange.broken and "html" in exchange.headers.get("content-type", ""))
    )


def _own_meta(result: dict[str, Any]) -> list[Any]:
    meta = result.get("_meta")
    pairs = meta.items() if isinstance(meta, dict) else ()
    return [value for key, value in pairs if not key.startswith("io.modelcontextprotocol/")]


def _kind(exchange: Exchange, text: str, named: frozenset[str]) -> ErrorKind:
    status, response = exchange.status or 200, exchange.response
    if codes.RATE_LIMITED in named:
        return "rate-limit"
    if codes.REAUTHORIZE in named:
        return "authentication"
    if named:
        return "refusal"
    # A tool may refuse one terminal too many with 429 and a code of its own.
    is_throttled = status == 429 and ("retry-after" in exchange.headers or is_page(exchange) or not _CODE.search(text))
    if is_throttled or _RATE_LIMIT.search(text):
        return "rate-limit"
    if status == 401 and "insufficient_scope" not in text:
        return "authentication"
    if response is None and _is_from_a_gateway(exchange, status):
        return "gateway"
    # SDKs send whatever a handler throws as an internal error, so only its text tells a deliberate one.
    is_internal = (response or {}).get("error", {}).get("code") in _UNCAUGHT_CODES
    accidental = is_internal and not (_CODE.search(text) or _DELIBERATE.search(text))
    return "crash" if status >= 500 or accidental or reads_as_crash(text) else "refusal"


def _is_from_a_gateway(exchange: Exchange, status: int) -> bool:
    """A 413 is the answer to the request's size, and a 403 with a challenge to its token, whoever sends them."""
    if status in _GATEWAY_STATUSES:
        return True
    is_answer = status >= 500 or status == 413 or "www-authenticate" in exchange.headers
    return not is_answer and bool(is_page(exchange) or _NO_ROUTE.search(exchange.body))


def _may_be_billed(exchange: Exchange, kind: ErrorKind, text: str) -> bool:
    """A provider's request limit is met after the server has taken the call on, unlike a gateway's."""
    if kind == "rate-limit":
        return exchange.response is not None or not (is_page(exchange) or "retry-after" in exchange.headers)
    return kind in ("refusal", "crash") and _MAY_BE_BILLED.search(text) is not None
