"""A request with no token, or with one that the server did not issue, gets HTTP 401 and changes nothing."""

from functools import partial

import pytest

from alticheck.checking import Connection, Reply, Session, ValidCall, Violation, checks
from alticheck.targets.http_channel import HttpChannel
from alticheck.topics.access.false_tokens import ALTERED, NONE, FalseTokens, bearing
from alticheck.topics.access.other_requests import SERVER, describe, each_revision, is_served, list_tools, settled
from alticheck_contract import TOOLS, Tool


@pytest.fixture
def false_tokens(session: Session) -> FalseTokens:
    return session.kept(FalseTokens)


@checks("access.token", tool=SERVER.short, depth="smoke", verifies=False, calls_its_tool=False)
def test_every_request_needs_a_token(session: Session, false_tokens: FalseTokens) -> None:
    _refuses_false_tokens(session.owner, false_tokens)


@checks("access.token", tool=SERVER.short, verifies=False, calls_its_tool=False)
def test_no_revision_or_session_stands_in_for_a_token(session: Session, false_tokens: FalseTokens) -> None:
    for connection in each_revision(session):
        _refuses_false_tokens(connection, false_tokens)
        if isinstance(channel := connection.channel, HttpChannel) and channel.has_session:
            _session_refuses_false_tokens(session, channel, false_tokens)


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


def _refuses_false_tokens(connection: Connection, false_tokens: FalseTokens) -> None:
    channel = bearing(connection.channel)
    requests = {"the handshake": partial(channel.repeat_handshake), "tools/list": partial(list_tools, channel)}
    for name, stand_in in false_tokens.of(channel).items():
        how = f"with {name}, in MCP {channel.revision}"
        for request, send in requests.items():
            if (exchange := false_tokens.answer(channel, stand_in, send)).status != 401:
                raise _violation(f"HTTP 401 for {request} {how}", describe(exchange))
        if connection.session.offers(SERVER.short):
            with channel.presenting(stand_in):
                _need_401(connection.call(SERVER, mode="unauthorized"), f"a call {how}")


def _session_refuses_false_tokens(session: Session, channel: HttpChannel, false_tokens: FalseTokens) -> None:
    """A server that has no GET or DELETE may say so before it looks at the token."""
    stand_ins = false_tokens.of(channel)
    for name in (NONE, ALTERED):
        for verb in ("GET", "DELETE"):
            exchange = false_tokens.answer(channel, stand_ins[name], partial(channel.send_bodiless, verb))
            if exchange.status not in (401, 405):
                raise _violation(f"HTTP 401 for a {verb} of the session with {name}", describe(exchange))
    if not is_served(later := settled(session, partial(list_tools, channel))):
        raise _violation("the session to outlive the requests that got HTTP 401", describe(later))


def _need_401(reply: Reply, what: str) -> None:
    if reply.status != 401:
        raise Violation(reply.tool, "access.token", expected=f"HTTP 401 for {what}", got=describe(reply.exchange))


def _violation(expected: str, got: str) -> Violation:
    return Violation(SERVER, "access.token", expected=expected, got=got)
