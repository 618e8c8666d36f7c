"""How a connection begins and ends. Content types and stdout are judged with every reply."""

from contextlib import closing
from functools import partial

from alticheck.checking import Session, Violation, checks
from alticheck.protocol.forms import handshake_flaws
from alticheck.targets.base import Channel
from alticheck.targets.http_channel import HttpChannel
from alticheck.targets.stdio import StdioChannel
from alticheck.topics.access.other_requests import (
    SERVER,
    describe,
    each_revision,
    is_served,
    list_tools,
    note_flaws,
    settled,
)

_SECONDS_TO_END = (1.0, 4.0)


@checks("protocol.transport", tool=SERVER.short, depth="smoke", verifies=False, calls_its_tool=False)
def test_handshake_is_well_formed(session: Session) -> None:
    _opened_properly(session.owner.channel)


@checks("protocol.transport", tool=SERVER.short, verifies=False, calls_its_tool=False)
def test_each_revision_opens_and_ends_properly(session: Session) -> None:
    for connection in each_revision(session):
        channel = connection.channel
        _opened_properly(channel)
        note_flaws(session, settled(session, partial(list_tools, channel)))
        if isinstance(channel, HttpChannel) and channel.has_session:
            _ended_session_is_not_found(session, channel)
        elif isinstance(channel, StdioChannel):
            note_flaws(session, channel.shut_down(by_signal=False))
    if isinstance(session.owner.channel, StdioChannel):
        with closing(each_revision(session)) as connections:
            if isinstance(channel := next(connections).channel, StdioChannel):
                note_flaws(session, channel.shut_down(by_signal=True))


def _opened_properly(channel: Channel) -> None:
    handshake = channel.handshake
    flaws = handshake_flaws((handshake.response or {}).get("result"), channel.revision)
    flaws += [what for clause, what in handshake.flaws if clause == "protocol.transport"]
    if flaws:
        raise _violation(f"the handshake of MCP {channel.revision}", "; ".join(flaws))


def _ended_session_is_not_found(session: Session, channel: HttpChannel) -> None:
    """A server may decline to end a session. Once it has agreed, it gets a moment to do so."""
    ending = settled(session, partial(channel.send_bodiless, "DELETE"))
    agreed = ending.status is not None and ending.status < 300
    later = settled(session, partial(list_tools, channel))
    for seconds in _SECONDS_TO_END:
        if agreed and is_served(later):
            session.target.sleep(seconds)
            later = settled(session, partial(list_tools, channel))
    if is_served(later) and not agreed:
        session.advise(f"A DELETE of the session got {describe(ending)}, so no ended session was tried.")
    elif later.status != 404:
        raise _violation(f"HTTP 404 in a session whose DELETE got {describe(ending)}", describe(later))


def _violation(expected: str, got: str) -> Violation:
    return Violation(SERVER, "protocol.transport", expected=expected, got=got)
