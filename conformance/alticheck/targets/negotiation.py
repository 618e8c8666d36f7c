"""Reads a server's answers to `server/discover` and `initialize`, and says why no connection came of them."""

from dataclasses import dataclass
from typing import Any

from alticheck.targets.base import REVISIONS, ConnectFailed, Exchange
from alticheck.targets.jsonrpc import CLIENT_INFO, MODERN, encode

LATEST_LEGACY = REVISIONS[1]
INITIALIZED = encode({"jsonrpc": "2.0", "method": "notifications/initialized"})
ABANDON_AFTER = 0.5
"""Seconds that an abandoned request gets to reach its handler, unless the reply begins sooner."""

_UNSUPPORTED_REVISION = -32022


@dataclass(frozen=True, slots=True)
class Agreement:
    revision: str
    server_info: dict[str, Any]


def require_known(revision: str | None) -> None:
    if revision is not None and revision not in REVISIONS:
        raise ConnectFailed(f"unknown MCP revision {revision!r}: choose one of {', '.join(REVISIONS)}")


def initialize_params(revision: str) -> dict[str, object]:
    return {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT_INFO}


def offered_revisions(exchange: Exchange) -> list[str] | None:
    """The revisions that a modern server lists, in a discovery result or in its refusal of a revision."""
    error = _part(exchange.response, "error")
    if error.get("code") == _UNSUPPORTED_REVISION:
        offered = _part(error, "data").get("supported")
    else:
        offered = _part(exchange.response, "result").get("supportedVersions")
    return [str(revision) for revision in offered] if isinstance(offered, list) else None


def discovered(probe: Exchange) -> Agreement | None:
    result = _part(probe.response, "result")
    if result and MODERN in (offered_revisions(probe) or ()):
        return Agreement(MODERN, _part(_part(result, "_meta"), "io.modelcontextprotocol/serverInfo"))
    return None


def fallback_revision(probe: Exchange) -> str:
    """The revision to ask for with `initialize`, after a probe that brought no agreement."""
    offered = offered_revisions(probe)
    if offered is None:
        return LATEST_LEGACY
    for revision in REVISIONS[1:]:
        if revision in offered:
            return revision
    raise _no_common_revision(offered, None, probe)


def initialized(exchange: Exchange, pinned: str | None) -> Agreement | None:
    result = _part(exchange.response, "result")
    revision = result.get("protocolVersion")
    if not isinstance(revision, str):
        return None
    if revision not in REVISIONS[1:] or pinned not in (None, revision):
        raise _no_common_revision([revision], pinned, exchange)
    return Agreement(revision, _part(result, "serverInfo"))


def failure(label: str, method: str, exchange: Exchange, pinned: str | None) -> ConnectFailed:
    """Explain a handshake that failed for a reason that any transport can have."""
    if (offered := offered_revisions(exchange)) is not None:
        return _no_common_revision(offered, pinned, exchange)
    if exchange.broken:
        cause = exchange.broken.cause
    elif error := _part(exchange.response, "error"):
        cause = f"it refused {method} with error {error['code']}: {one_line(error['message'])}"
    elif exchange.response:
        field = "protocolVersion" if method == "initialize" else "supportedVersions"
        cause = f"its answer to {method} names no MCP revision in `{field}`"
        exchange.flaws.append(("protocol.transport", cause))
    else:
        cause = f"it answered {method} with HTTP {exchange.status}"
    wanted = f" with MCP {pinned}" if pinned else ""
    return ConnectFailed(f"cannot connect to {label}{wanted}: {cause}", exchange)


def one_line(text: str, limit: int = 200) -> str:
    """Make a server's text safe to quote. It is cut between words, so that redaction still finds whole secrets."""
    if len(text) > limit:
        text = text[: limit + 1].rpartition(" ")[0] + " …"
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _no_common_revision(offered: list[str], pinned: str | None, exchange: Exchange) -> ConnectFailed:
    ours = f"{pinned} was asked for" if pinned else f"alticheck speaks {', '.join(REVISIONS)}"
    theirs = one_line(", ".join(offered)) or "none"
    return ConnectFailed(f"no common MCP revision: the server offers {theirs}, and {ours}", exchange)


def _part(holder: dict[str, Any] | None, key: str) -> dict[str, Any]:
    part = holder.get(key) if holder else None
    return part if isinstance(part, dict) else {}
