"""One worker's view of the server under test."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from alticheck.calls.audit import Audit
from alticheck.calls.connection import Connection, Mode
from alticheck.calls.guard import Guard, permission_for
from alticheck.calls.health import Health
from alticheck.calls.ledger import Ledger
from alticheck.calls.pace import Pace
from alticheck.calls.quota import Quota
from alticheck.calls.record import Record
from alticheck.calls.reply import Reply
from alticheck.calls.spending import Spending
from alticheck.control import Control
from alticheck.dialect import Dialect
from alticheck.dialect.fields import leaves
from alticheck.outcomes import Blocked, NoFixture, Untested
from alticheck.plan import PERMISSIONS, Plan
from alticheck.redaction import SECRETS
from alticheck.targets.base import ConnectFailed, TokenSource
from alticheck.targets.choice import credentials, open_target
from alticheck_contract import TOOLS, Tool, tool_named

T = TypeVar("T")

_SKIPPED_WAIT_SECONDS = 2.0


class Session:
    def __init__(self, plan: Plan) -> None:
        """Connect and discover the tools. Raises `ConnectFailed`."""
        self.plan = plan
        self.secrets = SECRETS
        self.dialect = Dialect(plan.settings.dialect)
        self.guard = Guard(plan)
        self.health = Health()
        self.record = Record()
        self.latencies: defaultdict[str, list[float]] = defaultdict(list)
        self.spending = Spending(plan)
        self.quota = Quota(plan, self.spending, self._sleep)
        self.problems: list[str] = []
        self.changes: defaultdict[str, list[str]] = defaultdict(list)
        """By project id, the tools and controls that may have changed it, in order."""
        self.change_count = 0
        """How many tool calls may have changed anything."""
        self._proven: set[str] = set()
        self._charges: dict[Connection, int | None] = {}
        self._connections: list[Connection] = []
        self._kept: dict[object, Any] = {}
        self._kept_by_others: dict[str, dict[object, Any]] = {}
        self.target = open_target(plan, self.secrets)
        self.ledger = Ledger(plan, self.secrets.redact(self.target.label))
        try:
            self.owner = self.connect("owner", credentials(plan, self.secrets))
            self.catalogue = self.owner.catalogue
            self.control = Control(self)
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectFailed):
                raise ConnectFailed(self.secrets.redact(str(error)), error.exchange) from None
            raise
        if plan.rehearsal:
            self.catalogue.definitions = {name: self.catalogue.definitions[name] for name in plan.rehearsal.tools}
            self.control.offered &= set(plan.rehearsal.controls)
        taken = {permission_for(tool) for tool in TOOLS.values() if self.catalogue.offers(tool)}
        self.guard.moot_permissions = {each for each in PERMISSIONS if each not in taken}
        self._moves_clock = self.control.has("clock") and self.guard.allows("write")
        self.pace = Pace(self._sleep, plan.settings.transition_seconds, free=self._moves_clock)
        self.audit = Audit(self.catalogue, self.target.transport == "stdio", lambda: self.record.check_id)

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
        """Make another identity the run's own for a while. It has its own kept helpers, but for `sharing`."""
        shared: dict[object, Any] = {make: self.kept(make) for make in sharing}
        before = self.owner, self._kept
        self.owner, self._kept = connection, self._kept_by_others.setdefault(connection.name, shared)
        try:
            yield
        finally:
            self.owner, self._kept = before

    def has_succeeded(self, tool: Tool) -> bool:
        return tool.name in self._proven

    def unique(self) -> str:
        """A name that carries the run's marker and that no earlier run or call has used."""
        return f"{self.plan.marker}-{secrets.token_hex(4)}"

    def advise(self, advice: str) -> None:
        """Show a remark with the current check. It changes no verdict."""
        self.record.advice.append(advice)

    def offers(self, tool: str) -> bool:
        return self.catalogue.offers(tool_named(tool))

    def need_tool(self, tool: Tool) -> None:
        if not self.catalogue.offers(tool):
            raise Untested(f"{tool.short} is not offered", remedy="offer the tool to this connection")

    def need_http(self, what: str) -> None:
        if self.target.transport == "stdio":
            raise NoFixture(f"stdio cannot show {what}", remedy="test the server with --url")

    def quote(self, offer_id: object, credits: float | None) -> None:
        """Say what a job with this offer costs, before it is submitted. None: the price cannot be read."""
        self.spending.quote(offer_id, credits)

    def before_call(self, connection: Connection, tool: Tool, sent: Mapping[str, Any]) -> None:
        try:
            _ = connection.channel  # a call that cannot be sent must not be charged or recorded
        except ConnectFailed as error:
            raise Blocked(f"`{connection.name}` cannot connect: {error}") from error
        self._charges[connection] = self.quota.before_call(tool, sent)
        project = str(next(leaves(sent.get("projectId")), None))
        if tool.short == "projects.create":
            self.ledger.note("creating", connection.name)
        elif not self.guard.may_change(project):
            return
        elif tool.short == "workspace.jobs.submit":
            job = ascii(str(sent.get("jobId")))[1:-1][:100]  # a flawed one may be no text that a file can hold
            self.ledger.note("job", connection.name, project, job)
        elif (tool.topic == "runtime" and tool.billable) or tool.short == "workspace.terminal.open":
            self.ledger.note("runtime", connection.name, project)

    def after_call(self, connection: Connection, reply: Reply, mode: Mode, seconds: float) -> None:
        tool, project = reply.tool, reply.sent.get("projectId")
        if reply.succeeded and connection.name == self.owner.name:
            self._proven.add(tool.name)
        reply.proven = tool.name in self._proven or connection.name != self.owner.name
        reply.private = not self.guard.owns(project) if tool.takes_project else not tool.changes
        if tool.changes:
            reply.private = reply.private and reply.tool.guarded
            if reply.error is None or reply.error.kind == "crash" or mode == "raw":
                self.changes[str(project).lower()].append(tool.short)
                self.change_count += 1
        if (charge := self._charges.pop(connection, None)) is not None:
            self.spending.settle(charge, reply, under_nda=self._is_under_nda(str(project).lower()))
        broken = reply.exchange.broken
        if tool.short == "projects.create" and not (broken and broken.kind == "timeout"):
            self.ledger.note("answered", connection.name, detail="refused" if reply.refused else "")
        if tool.short == "projects.delete" and reply.succeeded:
            self.ledger.note("deleting", connection.name, str(next(leaves(project))))
        self.latencies[tool.name].append(seconds)
        self.record.add(connection.name, reply)
        self.health.note(reply)

    def _is_under_nda(self, project_id: str) -> bool:
        fixture = self.plan.settings.fixtures.nda_project
        return project_id in self.control.protected or (fixture is not None and fixture.id.lower() == project_id)

    def reconnect(self) -> bool:
        """Begin afresh, so that clean-up gets its chance on a server that was given up, or whose process has died."""
        for connection in self._connections:
            connection.close()
        try:
            _ = self.owner.channel
        except ConnectFailed:
            return False
        self.health = Health()
        return True

    def _sleep(self, seconds: float) -> None:
        """Skip a short wait on the server's clock where that can be done. Not every delay need follow that clock."""
        if self._moves_clock and seconds < _SKIPPED_WAIT_SECONDS:
            self.control.advance(seconds)
        else:
            self.target.sleep(seconds)

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        self.target.close()
        self.spending.close()
