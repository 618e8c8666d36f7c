"""One identity's connection. Every tool call of every check goes through `Caller.call`."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from alticheck.calls.discovery import Catalogue, discover
from alticheck.calls.origin import input_required, retry_after, wanted_of_the_client
from alticheck.calls.path import CallPath, Mode
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, StartOver, Untested
from alticheck.protocol.forms import tool_result_flaws
from alticheck.targets.base import Channel, ConnectFailed, TokenSource
from alticheck.targets.jsonrpc import MODERN
from alticheck_contract import Tool, tool_named
from alticheck_contract.codes import NDA_UNVERIFIED, RATE_LIMITED, STORAGE_LIMIT
from alticheck_contract.limits import RATE_LIMIT_WAIT_SECONDS

OMIT: Any = object()
"""As an argument's value: leave the argument out."""

_ATTEMPTS = 8
_PAUSES = (0.5, 2.5)
"""Seconds after each interruption of one call. One more, while other requests get through, is the tool's fault."""


class Caller:
    def __init__(self, path: CallPath, name: str, token: str | TokenSource | None) -> None:
        self._path = path
        self.name = name
        self.token = token
        self._channel: Channel | None = None

    @property
    def channel(self) -> Channel:
        if self._channel is None:
            self._channel = self._path.target.connect(self.token)
        return self._channel

    @property
    def account(self) -> str:
        """Further authorizations of one account are named `account/what`."""
        return self.name.partition("/")[0]

    @cached_property
    def catalogue(self) -> Catalogue:
        return discover(self.channel)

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
        self._path.need_tool(tool)
        self._path.guard.admit(tool, sent, self.account)
        record = self._path.record
        # No chat is sent twice, so a tool that breaks on chats shows only across them.
        call = tool.name if _is_chat(tool) else (record.check_id, tool.name, record.count(tool))
        for _ in range(_ATTEMPTS):
            reply = self._send(tool, sent, mode, generation_is_current, meta)
            broken = reply.exchange.broken
            if broken and broken.kind == "session":
                continue  # it did not run, and the channel has a new session now
            self._need_nothing_of_the_client(reply)
            is_handed_over = _is_handed_over(reply, mode)
            if not is_handed_over and self._recover(reply, call):
                continue
            if reply.succeeded or not _is_chat(tool):
                del self._path.health.interruptions[call]
            self._path.audit.judge(reply, self.channel.revision, may_break=mode in ("large", "raw", "abandon"))
            if is_handed_over or not self._must_repeat(reply):
                return reply
        raise Blocked(f"{_ATTEMPTS} calls in a row got {reply.describe()}", remedy="lower the pace with --rate")

    def _need_nothing_of_the_client(self, reply: Reply) -> None:
        path = self._path
        if wanted := wanted_of_the_client(reply.exchange, path.catalogue.definitions.get(reply.tool.name, {})):
            if reply.result is not None and (flaws := tool_result_flaws(reply.result, self.channel.revision)):
                path.audit.note(reply, [("protocol.result", "; ".join(flaws))])
            raise Untested(f"{reply.tool.short} needs {wanted}", remedy="let the tool answer a plain call")

    def _recover(self, reply: Reply, call: object) -> bool:
        """After a reply that says nothing of the tool, give True to send the call again; False once it keeps coming."""
        if reply.interrupted:
            return self._outlast_interruption(reply, call)
        return reply.has_code(NDA_UNVERIFIED) and self._outlast_unverified(reply, call)

    def _outlast_unverified(self, reply: Reply, call: object) -> bool:
        """If it stays, it is the server's answer: to a project that does not exist, say."""
        health, rule = self._path.health, self._path.record.check_id.partition("[")[0]
        health.interruptions[call] += 1
        hits = health.interruptions[call]
        if hits > len(_PAUSES) or (rule, reply.tool.name) in health.unverified:
            health.unverified.add((rule, reply.tool.name))
            return False
        return self._try_again(reply, hits)

    def _outlast_interruption(self, reply: Reply, call: object) -> bool:
        path, tool, broken = self._path, reply.tool, reply.exchange.broken
        health, was_sent = path.health, not (broken and broken.kind == "unreachable")
        if was_sent and path.target.transport == "stdio":
            return False  # nothing stands between the harness and a process
        if health.wait_out_outage(self.channel, path.plan.timeout, path.target.sleep):
            del health.interruptions[call]
        elif was_sent:
            health.interruptions[call] += 1
        hits = health.interruptions[call]
        if hits > len(_PAUSES) or (hits and tool.name in health.breaking_tools):
            health.breaking_tools.add(tool.name)
            if 400 <= (reply.status or 0) < 500:
                raise Blocked(
                    f"a call of {tool.short} does not reach the tool: it keeps getting {reply.describe()}",
                    remedy="let the gateway or firewall pass the requests that have the header X-Alticheck-Run",
                )
            reply.error = reply.error and replace(reply.error, kind="crash")
            return False
        return self._try_again(reply, hits) if was_sent else True

    def _try_again(self, reply: Reply, hits: int) -> bool:
        if _is_chat(reply.tool):
            raise _not_sent_again(reply)
        self._path.target.sleep(_PAUSES[hits - 1] if hits else 0)
        if reply.tool.changes:
            raise StartOver(f"{reply.tool.short} kept being interrupted, last by {reply.describe()}")
        self._path.advise("A read was interrupted by a gateway, a cut connection or an NDA check, and sent again.")
        return True

    def _must_repeat(self, reply: Reply) -> bool:
        kind = reply.error.kind if reply.error else None
        if kind == "uncertain":
            raise _not_sent_again(reply)
        if reply.uncertain:
            reply.require()
        if kind == "authentication":
            raise Blocked(f"the token of `{self.name}` was rejected: {reply.describe()}", needs=reply.tool)
        if reply.has_code(*STORAGE_LIMIT):
            raise Untested("the account is out of storage", remedy="free space, or use an account with more")
        if kind != "rate-limit":
            return False
        told = None if reply.has_code(RATE_LIMITED) else retry_after(reply.exchange)
        if told is not None and told < RATE_LIMIT_WAIT_SECONDS:
            self._path.target.sleep(max(told, 1))
        else:
            self._path.quota.sit_out_rate_limit()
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
        path = self._path
        path.health.ensure(tool)
        try:
            channel = self.channel  # a call that cannot be sent must not be charged or recorded
            charge = path.before_call(self.name, tool, sent)
            started = time.perf_counter()
            params = {"name": tool.name, "arguments": sent, **({"_meta": meta} if meta else {})}
            request = partial(channel.request, "tools/call", input_schema=path.catalogue.declared(tool))
            exchange, waited = request(params, abandon=mode == "abandon"), 0.0
            while channel.revision == MODERN and waited < path.plan.timeout:
                unfinished = input_required(exchange)
                if unfinished.get("inputRequests") or not isinstance(unfinished.get("requestState"), str):
                    break
                path.target.sleep(pause := min(waited + 0.05, 1))
                exchange, waited = request(params | {"requestState": unfinished["requestState"]}), waited + pause
        except ConnectFailed as error:
            raise Blocked(f"`{self.name}` cannot connect: {error}") from error
        reply = Reply(tool, sent, exchange, path.dialect)
        reply.generation_is_current = generation_is_current
        path.after_call(self.name, reply, charge, mode, time.perf_counter() - started)
        return reply

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None


def _is_chat(tool: Tool) -> bool:
    """The other billable calls carry an id, so a check that starts over sends a new call and no repeat."""
    return tool.scope == "ai.infer"


def _not_sent_again(reply: Reply) -> Blocked:
    return Blocked(
        f"{reply.tool.short} got {reply.describe()}; it may have been billed, so it is not sent again",
        remedy="rerun the check",
    )


def _is_handed_over(reply: Reply, mode: Mode) -> bool:
    if mode == "unauthorized":
        return reply.error is not None and reply.error.kind == "authentication"
    if mode == "limited":
        return reply.has_code(NDA_UNVERIFIED, *STORAGE_LIMIT)
    return reply.exchange.broken is not None if mode == "large" else mode != "normal"
