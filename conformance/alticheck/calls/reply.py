"""A tool's answer, as checks see it."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from alticheck.calls.origin import error_in, is_page
from alticheck.dialect import Dialect, Node
from alticheck.dialect.blocks import json_inside, parse_text, text_blocks
from alticheck.dialect.fields import leaves
from alticheck.masking import without_names
from alticheck.outcomes import Blocked, Crashed, Untested
from alticheck.targets.base import Exchange
from alticheck_contract import Tool

_NOUNS = {
    "refusal": "a refusal",
    "crash": "an internal error",
    "rate-limit": "an unrelated rate-limit error",
    "authentication": "an unrelated authentication error",
    "uncertain": "an error that leaves the outcome uncertain",
    "gateway": "a gateway's answer",
}


class Reply(Node):
    def __init__(self, tool: Tool, sent: Mapping[str, Any], exchange: Exchange, dialect: Dialect) -> None:
        super().__init__(None, tool, dialect, sent)
        self.exchange = exchange
        self.error = None if exchange.broken else error_in(exchange, billable=tool.billable)
        self.succeeded = exchange.broken is None and self.error is None
        """Like `ok`, but it never ends the check."""
        self.proven = True
        """False while the tool may be one that is listed, yet unavailable to this connection."""
        self.generation_is_current = False
        """Whether the `generation` that was sent is known to be the project's."""
        self.private = False
        """Whether it may describe things that the run did not create."""

    @property
    def ok(self) -> bool:
        """The call succeeded."""
        if self.error and not self.proven and self.error.says_unavailable:
            raise Untested(
                f"{self.tool.short} is listed, but not available to this connection",
                remedy="use a token whose organization and consent allow the tool",
            )
        return self.succeeded

    @property
    def refused(self) -> bool:
        """The server turned the call down on purpose: it did not crash, hang, or reject the token."""
        return self.error is not None and self.error.kind == "refusal"

    @property
    def uncertain(self) -> bool:
        """The tool gave no answer, so the call may or may not have applied."""
        return self.error.kind in ("gateway", "uncertain") if self.error else self.exchange.broken is not None

    @property
    def interrupted(self) -> bool:
        """A gateway answered, or the connection was cut or refused. Once is no evidence about the tool."""
        if broken := self.exchange.broken:
            return broken.kind in ("dropped", "unreachable") or is_page(self.exchange)
        return self.error is not None and self.error.kind == "gateway"

    @property
    def status(self) -> int | None:
        return self.exchange.status

    def has_code(self, *codes: str) -> bool:
        """Whether the error carries one of these codes, as a whole word."""
        text = self.error.text if self.error else ""
        return any(code in text and re.search(rf"(?<!\w){re.escape(code)}(?!\w)", text) for code in codes)

    def reveals(self, text: str) -> bool:
        """Whether the text is anywhere in the message, be it a result or an error."""
        message = Node([self.exchange.response, self.payload], self.tool, self.dialect, {})
        return text in self.exchange.body or message.mentions(text)

    def require(self) -> Self:
        """Go on only if this set-up call succeeded."""
        if self.ok:
            return self
        stop = Crashed if self.uncertain or (self.error and self.error.kind == "crash") else Blocked
        raise stop(f"a valid call of {self.tool.short} got {self.describe()}", needs=self.tool)

    @property
    def result(self) -> Any:
        return (self.exchange.response or {}).get("result")

    @cached_property
    def payload(self) -> Any:
        """One copy of the result: the structured one, else the JSON in a text block, else the prose."""
        if not isinstance(self.result, dict):
            return None
        if (sent := self.result.get("structuredContent")) is None:
            parsed = [parse_text(block) for block in text_blocks(self.result)]
            sent = next((each for each in parsed if not isinstance(each, str)), parsed[0] if parsed else None)
        if (inner := json_inside(sent)) is None:
            return sent
        self.dialect.advice[self.tool.name].add("The result is JSON inside a string, which a client must parse again.")
        return inner

    @property
    def data(self) -> Any:
        return self.require().payload

    def describe(self) -> str:
        """The outcome in a line, without the result's content."""
        if broken := self.exchange.broken:
            return f"no usable reply ({broken.cause})"
        if self.error is None:
            return "a successful result"
        noun = _NOUNS[self.error.kind]
        status = f"HTTP {self.status}" if (self.status or 0) >= 400 else ""
        if self.private or is_page(self.exchange):
            said = " ".join(self.error.named_codes)
        else:
            lines = dict.fromkeys(self.error.text[:2000].split("\n"))
            own = "\n".join(each[:4096] for each in leaves(dict(self.sent)) if isinstance(each, str))
            said = " ".join(without_names(line, own) for line in lines)
        detail = " ".join(filter(None, [status, said]))
        return f"{noun}: {detail}" if detail else noun

    def __repr__(self) -> str:
        return f"<reply {id(self):x}>"
