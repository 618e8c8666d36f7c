"""Requests that call no tool, and connections of a check's own: for the rules on tokens, handshakes and sessions."""

from collections.abc import Callable, Generator
from contextlib import closing

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.session import Connection, Session
from alticheck.targets.base import REVISIONS, Channel, ConnectFailed, Exchange
from alticheck_contract import tool_named

SERVER = tool_named("cloud.identity")
"""The tool under which findings about the whole server are reported."""

_PAUSES = (0.5, 1.5, 3.0)
_GATEWAY_STATUSES = (408, 502, 503, 504)


class OwnConnection(Connection):
    """A further connection of the run's identity, in one revision. Raises `ConnectFailed`."""

    def __init__(self, session: Session, revision: str) -> None:
        super().__init__(session, session.owner.name, session.owner.token)
        failures: list[ConnectFailed] = []

        def connect() -> Exchange:
            try:
                self._channel = session.target.connect(self.token, revision)
            except ConnectFailed as error:
                failures.append(error)
                return error.exchange or Exchange()
            return self._channel.handshake

        if session.target.transport == "http":
            _repeated(session, connect)
        else:
            connect()
        if self._channel is None:
            raise failures[-1]


def each_revision(session: Session) -> Generator[Connection]:
    """A new connection in the negotiated revision, and in each older one that the server turns out to speak."""
    negotiated = session.catalogue.revision
    for revision in [negotiated] if session.plan.revision else REVISIONS[REVISIONS.index(negotiated) :]:
        try:
            connection = OwnConnection(session, revision)
        except ConnectFailed as error:
            note_flaws(session, error.exchange or Exchange())
            if revision == negotiated and session.target.transport == "stdio":
                raise Untested(f"a second process did not start: {error}", remedy="let two run at once") from error
            if revision == negotiated:
                raise Blocked(f"a second connection failed: {error}") from error
            continue
        with closing(connection):
            yield connection


def settled(session: Session, send: Callable[[], Exchange]) -> Exchange:
    """Retry until the server itself answers. A failure that persists while other requests work is its answer."""
    exchange = _repeated(session, send)
    if exchange.status == 429 or (_is_disturbed(exchange) and _is_disturbed(list_tools(session.owner.channel))):
        raise Blocked(f"the server is not serving: a request got {describe(exchange)}")
    return exchange


def note_flaws(session: Session, exchange: Exchange) -> None:
    """Report them with the clauses that every reply is judged on."""
    session.audit.note(Reply(SERVER, {}, exchange, session.dialect), exchange.flaws)


def list_tools(channel: Channel) -> Exchange:
    return channel.request("tools/list", {})


def is_served(exchange: Exchange) -> bool:
    return "result" in (exchange.response or {})


def describe(exchange: Exchange) -> str:
    if exchange.status is None and exchange.broken:
        return f"no usable reply ({exchange.broken.cause})"
    return f"HTTP {exchange.status}{' with a result' * is_served(exchange)}"


def _repeated(session: Session, send: Callable[[], Exchange]) -> Exchange:
    for pause in (*_PAUSES, None):
        session.quota.before_call(SERVER)
        exchange = send()
        if pause is None or not _is_disturbed(exchange):
            break
        if exchange.status == 429:
            session.quota.sit_out_rate_limit()
        else:
            session.target.sleep(pause)
    return exchange


def _is_disturbed(exchange: Exchange) -> bool:
    is_cut = exchange.broken is not None and exchange.broken.kind in ("unreachable", "dropped", "timeout")
    return is_cut or exchange.status in (429, *_GATEWAY_STATUSES)
