"""The clauses that every reply is judged on, whichever check made the call."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from alticheck.calls.discovery import Catalogue
from alticheck.calls.reply import Reply
from alticheck.dialect.blocks import text_blocks
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.protocol.forms import tool_result_flaws
from alticheck_contract import limits

RULES = {
    "protocol.replies": "one-response",
    "protocol.result": "result-form",
    "protocol.output-schema": "output-schema",
    "protocol.stdout": "only-messages-on-stdout",
    "protocol.transport": "content-type",
    "message.response-size": "size",
    "generation.echo": "echo",
}


@dataclass
class Observation:
    """What the replies of one tool showed of one clause."""

    replies: int = 0
    flaw: tuple[str, Reply, str] | None = None
    """The first violation: what was wrong, the reply, and the check that made the call."""
    advice: set[str] = field(default_factory=set)


class Audit:
    def __init__(self, catalogue: Catalogue, stdio: bool, current_check: Callable[[], str]) -> None:
        self.observations: dict[tuple[str, str], Observation] = {}
        """By clause and full tool name."""
        self._catalogue = catalogue
        self._stdio = stdio
        self._current_check = current_check

    def judge(self, reply: Reply, revision: str, *, may_break: bool) -> None:
        self.note(reply, self._findings(reply, revision, may_break))

    def note(self, reply: Reply, findings: Iterable[tuple[str, str | None]]) -> None:
        """Each finding is a clause, and what broke it if anything did."""
        for clause, flaw in findings:
            seen = self._observation(clause, reply)
            seen.replies += 1
            if flaw and seen.flaw is None:
                seen.flaw = (flaw, reply, self._current_check())

    def _observation(self, clause: str, reply: Reply) -> Observation:
        return self.observations.setdefault((clause, reply.tool.name), Observation())

    def _findings(self, reply: Reply, revision: str, may_break: bool) -> Iterator[tuple[str, str | None]]:
        exchange = reply.exchange
        yield from exchange.flaws
        if broken := exchange.broken:
            if broken.kind == "oversize":
                yield "message.response-size", broken.cause
            elif not may_break and broken.kind in ("dropped", "timeout", "malformed"):
                yield "protocol.replies", broken.cause
            return
        if exchange.response is None:
            if not may_break and reply.error and reply.error.kind == "crash" and reply.status != 501:
                yield "protocol.replies", f"HTTP {reply.status} with no JSON-RPC response"
            return
        yield "protocol.replies", None
        if self._stdio:
            yield "protocol.stdout", None
        if "content-type" in exchange.headers:
            yield "protocol.transport", None
        yield "message.response-size", self._size_flaw(reply)
        if "result" in exchange.response:
            yield "protocol.result", "; ".join(tool_result_flaws(reply.result, revision))
            # The same set, as a check adds to it when it reads the reply later.
            self._observation("protocol.result", reply).advice = reply.dialect.advice[reply.tool.name]
            yield from self._schema_findings(reply)
        if reply.succeeded and reply.tool.echoes:
            yield from _echo_findings(reply)

    def _schema_findings(self, reply: Reply) -> Iterator[tuple[str, str | None]]:
        schema = self._catalogue.output_schema(reply.tool)
        if schema is None or schema.problem or not isinstance(reply.result, dict):
            return
        present = "structuredContent" in reply.result
        flaws = schema.flaws(reply.result["structuredContent"]) if present else ["no `structuredContent`"]
        if reply.succeeded:
            yield "protocol.output-schema", "; ".join(flaws)
        elif present and flaws:
            self._observation("protocol.output-schema", reply).advice.add(
                "An error's `structuredContent` breaks the tool's `outputSchema`; SDK clients may raise on it."
            )

    def _size_flaw(self, reply: Reply) -> str | None:
        if reply.exchange.size <= limits.RESPONSE_BYTES:
            return None
        size = _payload_bytes(reply)
        if size > limits.RESPONSE_BYTES:
            return f"a payload of {size:,} bytes"
        self._observation("message.response-size", reply).advice.add(
            "The payload is within 128 KiB, but the whole JSON-RPC message is not."
        )
        return None


def _payload_bytes(reply: Reply) -> int:
    """The size of one copy of the result, in its most compact form."""
    payload = reply.payload if reply.result is not None else reply.exchange.response
    if isinstance(payload, str):
        payload = text_blocks(reply.result)
    return json_bytes(payload)


def json_bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "surrogatepass"))


def _echo_findings(reply: Reply) -> Iterator[tuple[str, str | None]]:
    project_id, generation = reply.sent.get("projectId"), reply.sent.get("generation")
    if not isinstance(project_id, str) or type(generation) is not int:
        return
    places = list(walk(reply.payload))
    ids = [value for _, value in places if isinstance(value, str) and value.lower() == project_id.lower()]
    if not ids:
        yield "generation.echo", "a result without the project's id"
    named = _named_generations(places)
    numbers = _counts(named or [value for _, value in places])
    # A change may itself raise the generation.
    if generation in numbers or (reply.tool.changes and any(each > generation for each in numbers)):
        yield "generation.echo", None
    elif reply.generation_is_current:
        shown = f"generation {numbers[0]}" if named and numbers else "no generation"
        yield "generation.echo", f"a result with {shown}, where the project's is {generation}"


def echoed_generations(reply: Reply) -> list[int]:
    return _counts(_named_generations(walk(reply.payload)))


def _named_generations(places: Iterable[tuple[Path, object]]) -> list[object]:
    return [value for path, value in places if is_named(path, ("generation", "projectgeneration"))]


def _counts(values: Iterable[object]) -> list[int]:
    return [int(each) for each in values if isinstance(each, int | str) and re.fullmatch(r"[0-9]{1,19}", str(each))]
