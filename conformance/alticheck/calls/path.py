"""What all calls of one worker share, whoever makes them: the guard, the limits, the ledger and the record."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from alticheck.calls.audit import Audit
from alticheck.calls.discovery import Catalogue
from alticheck.calls.guard import Guard, permission_for
from alticheck.calls.health import Health
from alticheck.calls.ledger import Ledger
from alticheck.calls.quota import Quota
from alticheck.calls.record import Record
from alticheck.calls.reply import Reply
from alticheck.calls.spending import Spending
from alticheck.dialect import Dialect
from alticheck.dialect.fields import leaves
from alticheck.outcomes import NoFixture, Untested
from alticheck.plan import PERMISSIONS, Plan
from alticheck.redaction import SECRETS
from alticheck.targets.choice import open_target
from alticheck_contract import TOOLS, Tool, tool_named

Mode = Literal["normal", "large", "unauthorized", "limited", "raw", "abandon"]
"""Which replies the check gets as they are, with no retry and no set-up error.

`large`: a broken connection, as a server may cut off a body that is too big. `unauthorized`: a 401.
`limited`: a full account or an unverifiable NDA. `raw`: every reply. `abandon`: the reply is thrown away unread.
"""

NOT_BY_A_TOOL = "control"
"""In a project's `changes`: a change that the control API or the server itself made."""

_TIMED_OUT = re.compile(r"timed?.?out|deadline", re.IGNORECASE)


class CallPath:
    catalogue: Catalogue
    """What the run's own identity is offered. `begin` sets it and `audit`."""
    audit: Audit

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.secrets = SECRETS
        self.dialect = Dialect(plan.settings.dialect)
        self.guard = Guard(plan)
        self.health = Health()
        self.record = Record()
        self.latencies: defaultdict[str, list[float]] = defaultdict(list)
        self.spending = Spending(plan)
        self.target = open_target(plan)
        self.quota = Quota(plan, self.spending, self.target.sleep)
        self.ledger = Ledger(plan, self.secrets.redact(self.target.label))
        self.problems: list[str] = []
        self.changes: defaultdict[str, list[str]] = defaultdict(list)
        """By project id, what may have changed it, in order: a tool's short name, or `NOT_BY_A_TOOL`."""
        self.change_count = 0
        """How many tool calls may have changed anything."""
        self._succeeded: set[str] = set()
        self.protected: set[str] = set()
        """The projects that the run has put under NDA, by lower-case id."""
        self.acting = "owner"
        """The name of the identity that the current check acts as."""

    def begin(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        if self.plan.rehearsal:
            catalogue.definitions = {name: catalogue.definitions[name] for name in self.plan.rehearsal.tools}
        taken = {permission_for(tool) for tool in TOOLS.values() if catalogue.offers(tool)}
        self.guard.unused_permissions = {each for each in PERMISSIONS if each not in taken}
        self.audit = Audit(catalogue, self.target.transport == "stdio", lambda: self.record.check_id)

    def has_succeeded(self, tool: Tool) -> bool:
        return tool.name in self._succeeded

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

    def before_call(self, caller: str, tool: Tool, sent: Mapping[str, object]) -> int | None:
        """Wait for the call's turn and record what it may make. Gives its charge, if it is billable."""
        charge = self.quota.before_call(tool, sent)
        self._note_in_ledger(caller, tool, sent)
        return charge

    def _note_in_ledger(self, caller: str, tool: Tool, sent: Mapping[str, object]) -> None:
        project = str(next(leaves(sent.get("projectId")), None))
        if tool.short == "projects.create":
            self.ledger.note("creating", caller, name=self._name_of(sent))
        elif not self.guard.may_change(project):
            return
        elif tool.short == "workspace.jobs.submit":
            job = ascii(str(sent.get("jobId")))[1:-1][:100]  # an invalid id may not be encodable
            self.ledger.note("job", caller, project, job)
        elif (tool.topic == "runtime" and tool.billable) or tool.short == "workspace.terminal.open":
            self.ledger.note("runtime", caller, project)

    def after_call(self, caller: str, reply: Reply, charge: int | None, mode: Mode, seconds: float) -> None:
        tool, project = reply.tool, reply.sent.get("projectId")
        if reply.succeeded and caller == self.acting:
            self._succeeded.add(tool.name)
        reply.proven = tool.name in self._succeeded or caller != self.acting
        reply.private = not self.guard.owns(project) if tool.takes_project else not tool.changes
        if tool.changes:
            reply.private = reply.private and reply.tool.guarded
            if reply.error is None or reply.error.kind == "crash" or mode == "raw":
                self.changes[str(project).lower()].append(tool.short)
                self.change_count += 1
        if charge is not None:
            self.spending.settle(charge, reply, under_nda=self._is_under_nda(str(project).lower()))
        if tool.short == "projects.create" and (outcome := _outcome_of_creation(reply, mode)):
            self.ledger.note("answered", caller, detail=outcome, name=self._name_of(reply.sent))
        if tool.short == "projects.delete" and reply.succeeded:
            self.ledger.note("deleting", caller, str(next(leaves(project))))
        self.latencies[tool.name].append(seconds)
        self.record.add(caller, reply)
        self.health.note(reply)

    def _name_of(self, creation: Mapping[str, object]) -> str:
        return next(iter(self.ledger.names_in(creation.get("name"), creation.get("slug"), creation)), "")

    def _is_under_nda(self, project_id: str) -> bool:
        fixture = self.plan.settings.fixtures.nda_project
        return project_id in self.protected or (fixture is not None and fixture.id.lower() == project_id)


def _outcome_of_creation(reply: Reply, mode: Mode) -> str | None:
    """None if the server may still be at work on it. A check that plants a drop looks for the project itself."""
    if broken := reply.exchange.broken:
        is_void = broken.kind in ("unreachable", "session") or (broken.kind, mode) == ("dropped", "raw")
        return "refused" if is_void else "abandoned" if broken.kind == "abandoned" else None
    if reply.error is None or reply.error.kind == "crash":
        return "ran"
    return None if reply.uncertain or _TIMED_OUT.search(reply.error.text) else "refused"
