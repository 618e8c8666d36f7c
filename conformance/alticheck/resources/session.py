"""One worker's view of the server under test."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from alticheck.calls.caller import Caller
from alticheck.calls.health import Health
from alticheck.calls.pace import Pace
from alticheck.calls.path import CallPath
from alticheck.plan import Plan
from alticheck.resources.control import Control
from alticheck.targets.base import ConnectFailed, TokenSource
from alticheck.targets.choice import credentials
from alticheck_contract import Tool, tool_named

T = TypeVar("T")

_SKIPPED_WAIT_SECONDS = 2.0


class Connection(Caller):
    """One identity's connection, with the session that it belongs to."""

    def __init__(self, session: "Session", name: str, token: str | TokenSource | None) -> None:
        super().__init__(session, name, token)
        self.session = session

    def twin(self) -> "Connection":
        """A second connection with the same token, which can call at the same time."""
        self.session.need_http("a second connection")
        return self.session.connect(self.name, self.token)


class Session(CallPath):
    def __init__(self, plan: Plan) -> None:
        """Connect and discover the tools. Raises `ConnectFailed`."""
        super().__init__(plan)
        self._connections: list[Connection] = []
        self._kept: dict[object, Any] = {}
        self._kept_by_others: dict[str, dict[object, Any]] = {}
        try:
            self.owner = self.connect("owner", credentials(plan))
            self.begin(self.owner.catalogue)
            self.control = Control(self)
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectFailed):
                raise ConnectFailed(self.secrets.redact(str(error)), error.exchange) from None
            raise
        self._moves_clock = self.control.has("clock") and self.guard.allows("write")
        self.pace = Pace(self._sleep, plan.settings.transition_seconds, free=self._moves_clock)

    def connect(self, name: str, token: str | TokenSource | None) -> Connection:
        connection = Connection(self, name, self.secrets.add(token) if isinstance(token, str) else token)
        self._connections.append(connection)
        return connection

    def connection_named(self, name: str) -> Connection | None:
        return next((each for each in self._connections if each.name == name), None)

    def kept(self, make: Callable[["Session"], T]) -> T:
        """This worker's one instance of a helper, or of something that it has learnt about the server."""
        if make not in self._kept:
            self._kept[make] = make(self)
        instance: T = self._kept[make]
        return instance

    @contextmanager
    def acting_as(self, connection: Connection, *sharing: Callable[["Session"], object]) -> Iterator[None]:
        """Within the block, `owner` is this connection. It has its own `kept` values, except those in `sharing`."""
        shared: dict[object, Any] = {make: self.kept(make) for make in sharing}
        before = self.owner, self._kept
        self.owner, self._kept = connection, self._kept_by_others.setdefault(connection.name, shared)
        self.acting = connection.name
        try:
            yield
        finally:
            self.owner, self._kept = before
            self.acting = self.owner.name

    def credit_only(self, tool: Tool | str, *clauses: str) -> None:
        """Count only these of the check's clauses as tested for the tool. Repeated calls add to them."""
        name = (tool_named(tool) if isinstance(tool, str) else tool).name
        self.record.judged.setdefault(name, set()).update(clauses)

    def unique(self) -> str:
        """A name that carries the run's marker and that no earlier run or call has used."""
        return f"{self.plan.marker}-{secrets.token_hex(4)}"

    def reconnect(self) -> bool:
        """Open new connections, so that clean-up can try a server that was given up on or whose process has died."""
        for connection in self._connections:
            connection.close()
        try:
            _ = self.owner.channel
        except ConnectFailed:
            return False
        self.health = Health()
        return True

    def _sleep(self, seconds: float) -> None:
        """A short wait only moves the server's clock, if it can. A long one is real, as some delays ignore it."""
        if self._moves_clock and seconds < _SKIPPED_WAIT_SECONDS:
            self.control.advance(seconds)
        else:
            self.target.sleep(seconds)

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        self.target.close()
        self.spending.close()
