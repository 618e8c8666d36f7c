"""One identity's connection. Every tool call of every check goes through `Connection.call`."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from alticheck.calls.discovery import Catalogue, discover
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, StartOver
from alticheck.targets.base import Channel, ConnectFailed, TokenSource
from alticheck_contract import Tool, tool_named

if TYPE_CHECKING:
    from alticheck.session import Session

Mode = Literal["normal", "large", "unauthorized", "raw", "abandon"]
"""What the caller deals with itself. `large`: a break, as a server may cut off a body that it finds too big.
`unauthorized`: a 401. `raw`: those and a rate limit. `abandon`: the reply is thrown away unread."""

OMIT: Any = object()
"""As an argument's value: leave the argument out."""

_ATTEMPTS = 5


class Connection:
    def __init__(self, session: "Session", name: str, token: str | TokenSource | None) -> None:
        self.session = session
        self.name = name
        self.token = token
        self._channel: Channel | None = None

    @property
    def channel(self) -> Channel:
        if self._channel is None:
            self._channel = self.session.target.connect(self.token)
        return self._channel

    @property
    def account(self) -> str:
        """Further authorizations of one account are named `account/what`."""
        return self.name.partition("/")[0]

    @cached_property
    def catalogue(self) -> Catalogue:
        return discover(self.channel)

    def twin(self) -> "Connection":
        """A second connection with the same token, which can call at the same time."""
        self.session.need_http("a second connection")
        return self.session.connect(self.name, self.token)

    def call(
        self,
        tool: Tool | str,
        arguments: Mapping[str, Any] | None = None,
        *,
        mode: Mode = "normal",
        generation_is_current: bool = False,
        meta: Mapping[str, Any] | None = None,
    ) -> Reply:
        tool = tool_named(tool) if isinstance(tool, str) else tool
        sent = {name: value for name, value in (arguments or {}).items() if value is not OMIT}
        self.session.need_tool(tool)
        self.session.guard.admit(tool, sent, self.account)
        for _ in range(_ATTEMPTS):
            reply = self._send(tool, sent, mode, generation_is_current, meta)
            broken = reply.exchange.broken
            if broken and broken.kind == "session":
                continue  # it did not run, and the channel has a new session now
            if _is_handed_over(reply, mode) or not self._must_repeat(reply):
                return reply
        raise Blocked(f"{_ATTEMPTS} calls in a row got {reply.describe()}", remedy="lower the pace with --rate")

    def _must_repeat(self, reply: Reply) -> bool:
        if reply.exchange.broken and reply.exchange.broken.kind == "unreachable":
            raise Blocked(f"the server is unreachable: {reply.exchange.broken.cause}")
        if reply.uncertain:
            reply.require()
        kind = reply.error.kind if reply.error else None
        if kind == "authentication":
            raise Blocked(f"the token of `{self.name}` was rejected: {reply.describe()}", needs=reply.tool)
        if kind != "rate-limit":
            return False
        self.session.quota.sit_out_rate_limit()
        # Only a guarded tool has a final check, in which the limit can be met after the change.
        if reply.tool.changes and reply.tool.guarded and not self._files_are_as_before(reply):
            raise StartOver(f"{reply.tool.short} kept meeting the request limit")
        return True

    def _files_are_as_before(self, change: Reply) -> bool:
        if not change.tool.short.startswith("workspace.file."):
            return False
        listing = self.call("workspace.files.list", {"projectId": change.sent.get("projectId")})
        return listing.succeeded and listing.holds(change.sent.get("manifestVersion"))

    def _send(
        self, tool: Tool, sent: dict[str, Any], mode: Mode, generation_is_current: bool, meta: Mapping[str, Any] | None
    ) -> Reply:
        session = self.session
        session.health.ensure(tool)
        session.before_call(self, tool, sent)
        started = time.perf_counter()
        try:
            exchange = self.channel.request(
                "tools/call",
                {"name": tool.name, "arguments": sent, **({"_meta": meta} if meta else {})},
                input_schema=session.catalogue.declared(tool),
                abandon=mode == "abandon",
            )
        except ConnectFailed as error:
            raise Blocked(f"`{self.name}` cannot connect: {error}") from error
        reply = Reply(tool, sent, exchange, session.dialect)
        reply.generation_is_current = generation_is_current
        session.after_call(self, reply, mode, time.perf_counter() - started)
        session.audit.judge(reply, self.channel.revision, may_break=mode not in ("normal", "unauthorized"))
        return reply

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None


def _is_handed_over(reply: Reply, mode: Mode) -> bool:
    if mode == "unauthorized":
        return reply.error is not None and reply.error.kind == "authentication"
    return reply.uncertain if mode == "large" else mode != "normal"
