"""What every target gives the harness: JSON-RPC exchanges, unjudged and never repeated."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from alticheck.json_types import Json

REVISIONS = ("2026-07-28", "2025-11-25", "2025-06-18")

Transport = Literal["embedded", "http", "stdio"]

BreakKind = Literal[
    "unreachable",  # nothing was sent: no connection, or the process is gone
    "dropped",  # the connection, stream or process ended with no reply
    "timeout",
    "abandoned",  # the harness threw the reply away on purpose
    "oversize",  # more bytes than the harness will read
    "malformed",  # not a JSON-RPC response to this request: bad JSON, HTML, a wrong id
    "session",  # the server no longer knows the MCP session; the request did not run
]


@dataclass(frozen=True, slots=True)
class Break:
    """Why an exchange has no usable reply."""

    kind: BreakKind
    cause: str


@dataclass(slots=True)
class Exchange:
    """What came back for one request."""

    response: dict[str, Any] | None = None
    """The JSON-RPC response, with exactly one of `result` and `error`."""
    status: int | None = None
    """The HTTP status; None under stdio."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Response headers, with lower-case names."""
    body: str = ""
    """The body of an HTTP error that is no JSON-RPC response. Such a reply is not a break."""
    size: int = 0
    """Bytes in the response message."""
    broken: Break | None = None
    flaws: list[tuple[str, str]] = field(default_factory=list)
    """Protocol clauses broken beside a usable reply, as (clause id, what happened): a second response, a banner."""


class Channel(Protocol):
    """One negotiated MCP connection, used by one thread at a time."""

    revision: str
    server_info: dict[str, Any]
    handshake: Exchange
    """The answer to `server/discover` or `initialize` that opened it."""

    def request(
        self,
        method: str,
        params: Mapping[str, object],
        *,
        input_schema: Mapping[str, Json] | None = None,
        abandon: bool = False,
    ) -> Exchange:
        """Send once and wait up to the timeout. `input_schema` tells which arguments to mirror into headers.

        With `abandon`, the whole request is sent and the reply is thrown away unread.
        """

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class StandIn:
    """What requests present in place of a channel's own token."""

    token: str | None
    bare: bool = False
    """Also leave out the configured headers and the URL's query."""
    tool: str | None = None
    """The full name of the one tool whose calls it is for. None: every request."""
    scheme: str = "Bearer"

    def applies_to(self, params: Mapping[str, object]) -> bool:
        return self.tool in (None, params.get("name"))


@runtime_checkable
class BearerChannel(Channel, Protocol):
    """A channel on which each request carries a token, and each reply a status."""

    @property
    def token(self) -> str | None: ...

    def presenting(self, stand_in: StandIn) -> AbstractContextManager[None]:
        """Swap the token for a while. The session stays the channel's own, and a 401 refreshes nothing."""

    def repeat_handshake(self) -> Exchange:
        """Send the opening request again, outside the session."""


class TokenSource(Protocol):
    """An access token that can be renewed. `HttpTarget.connect` takes one in place of a fixed token."""

    def current(self) -> str: ...

    def refresh(self, rejected: str) -> str | None:
        """Give a token to use in place of one that got HTTP 401, or None if there is none."""


class Target(Protocol):
    transport: Transport
    label: str
    """Names the target in reports, without secrets."""

    def connect(self, token: str | TokenSource | None, revision: str | None = None) -> Channel:
        """Negotiate a revision, or insist on one for this channel alone. Raises `ConnectFailed`."""

    def control(self, method: str, path: str, body: object = None) -> tuple[int, Any] | None:
        """Call the control API and give its status and JSON, or None if the target has none."""

    def sleep(self, seconds: float) -> None:
        """Let the server's time pass."""

    def close(self) -> None: ...


class ConnectFailed(Exception):
    """No MCP connection could be made. The message is one line that names the cause."""

    def __init__(self, cause: str, exchange: Exchange | None = None) -> None:
        super().__init__(cause)
        self.exchange = exchange
