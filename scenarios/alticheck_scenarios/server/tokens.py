"""A request with no token, or with one that the server did not issue, gets HTTP 401 and changes nothing."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import pytest

from alticheck.checking import Connection, Reply, Session, ValidCall, Violation, checks
from alticheck.targets.base import Exchange
from alticheck.targets.http_channel import HttpChannel
from alticheck.topics.access.false_tokens import ALTERED, BASIC, EMPTY, NONE, FalseTokens, bearing
from alticheck.topics.access.other_requests import SERVER, describe, each_revision, is_served, list_tools, settled
from alticheck_contract import TOOLS, Tool

HANDSHAKE, LIST, CALL = "the handshake", "tools/list", "a call"


class Breach(NamedTuple):
    request: str
    token: str
    answer: str


@pytest.fixture
def false_tokens(session: Session) -> FalseTokens:
    return session.kept(FalseTokens)


@checks("access.token", tool=SERVER.short, depth="smoke", verifies=False, calls_its_tool=False)
def test_handshake_needs_a_token(session: Session, false_tokens: FalseTokens) -> None:
    _need_none(_let_in(session.owner, false_tokens, HANDSHAKE))


@checks("access.token", tool=SERVER.short, depth="smoke", verifies=False, calls_its_tool=False)
def test_every_request_needs_a_token(session: Session, false_tokens: FalseTokens) -> None:
    """Also one that calls no tool."""
    _need_none(_let_in(session.owner, false_tokens, LIST))


@checks("access.token", tool=SERVER.short, depth="smoke", verifies=False, calls_its_tool=False)
def test_no_false_token_serves_a_call(session: Session, false_tokens: FalseTokens) -> None:
    session.need_tool(SERVER)
    _need_none(_let_in(session.owner, false_tokens, CALL))


@checks("access.token", tool=SERVER.short, verifies=False, calls_its_tool=False)
def test_no_revision_or_session_stands_in_for_a_token(session: Session, false_tokens: FalseTokens) -> None:
    breaches: list[Breach] = []
    for connection in each_revision(session):
        for request in (HANDSHAKE, LIST, CALL) if session.offers(SERVER.short) else (HANDSHAKE, LIST):
            breaches += _let_in(connection, false_tokens, request)
        if isinstance(channel := connection.channel, HttpChannel) and channel.has_session:
            breaches += islice(_let_into_session(session, channel, false_tokens), 1)  # the first may have ended it
    _need_none(breaches)


@checks("access.token", tool=TOOLS.values(), verifies=False)
def test_call_needs_a_token(false_tokens: FalseTokens, spare: ValidCall, tool: Tool) -> None:
    channel = bearing((spare.project.connection if spare.project else spare.session.owner).channel)
    stand_ins = false_tokens.of(channel, tool.name)

    for name in (NONE, ALTERED):
        with channel.presenting(stand_ins[name]):
            reply = spare.send(mode="unauthorized")
        _need_401(reply, f"a call with {name}")
        assert not (spare.content and reply.reveals(spare.content)), "an HTTP 401 with no project content"

    spare.assert_unchanged("no change from a call that got HTTP 401")


def _let_in(connection: Connection, false_tokens: FalseTokens, request: str) -> Iterator[Breach]:
    """A header that holds no bearer token may be turned away as malformed (RFC 6750, section 3.1), or by a gateway."""
    channel = bearing(connection.channel)
    where = " in a session" * (isinstance(channel, HttpChannel) and channel.has_session and request != HANDSHAKE)
    senders: dict[str, Callable[[], Exchange]] = {
        HANDSHAKE: channel.repeat_handshake,
        LIST: partial(list_tools, channel),
        CALL: lambda: connection.call(SERVER, mode="raw").exchange,
    }
    for name, stand_in in false_tokens.of(channel).items():
        exchange = false_tokens.answer(channel, stand_in, senders[request])
        if exchange.status not in ((400, 401, 403) if name in (EMPTY, BASIC) else (401,)):
            yield Breach(request + where, name, f"{describe(exchange)}, in MCP {channel.revision}")


def _let_into_session(session: Session, channel: HttpChannel, false_tokens: FalseTokens) -> Iterator[Breach]:
    """A server that has no GET or DELETE may say so before it looks at the token."""
    stand_ins = false_tokens.of(channel)
    for name in (NONE, ALTERED):
        for verb in ("GET", "DELETE"):
            exchange = false_tokens.answer(channel, stand_ins[name], partial(channel.send_bodiless, verb))
            if exchange.status not in (401, 405):
                yield Breach(f"a {verb} of the session", name, describe(exchange))
    if not is_served(later := settled(session, partial(list_tools, channel))):
        expected = "the session to outlive the requests that got HTTP 401"
        raise Violation(SERVER, "access.token", expected=expected, got=describe(later))


def _need_none(breaches: Iterable[Breach]) -> None:
    """The failure names them all, so that a baseline that knows of one hides no other."""
    if found := list(breaches):
        requests, tokens, answers = ("; ".join(dict.fromkeys(each)) for each in zip(*found, strict=True))
        raise Violation(SERVER, "access.token", expected=f"HTTP 401 for {requests}, with {tokens}", got=answers)


def _need_401(reply: Reply, what: str) -> None:
    if reply.status != 401:
        raise Violation(reply.tool, "access.token", expected=f"HTTP 401 for {what}", got=describe(reply.exchange))
