"""What the `altifigence` fixture gives a test."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, BinaryIO, Self, cast

from alticheck.client.brief import Json, Outcome, Status
from alticheck.client.evidence import Evidence
from alticheck.client.judge import judge_stream
from alticheck.client.outcome import outcome_of
from alticheck.client.scenario import named
from alticheck.client.stage import Stage
from alticheck.client.verdicts import CLIENT_CLAUSES, checks_of
from alticheck_contract import CLAUSES
from alticheck_reports import digest
from alticheck_reports.console import labelled
from alticheck_reports.model import Check
from alticheck_simulator import Cloud

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server


class Simulation:
    """A simulator with the default world or a scenario's, and the judge of what a client does to it."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._stage: Stage | None = None
        self._url: str | None = None
        self._outcome: Outcome | None = None
        self._judged_through = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def start(
        self, scenario: str | None = None, *, seed: int = 0, dialect: int | None = None, real_time: bool = True
    ) -> Self:
        """Needed only for other than the defaults, and then before any other use."""
        if self._stage:
            raise RuntimeError("the simulator is already running: call start() before any other use")
        self._journal = cast(BinaryIO, self._resources.enter_context(tempfile.TemporaryFile("a+b")))  # noqa: SIM115
        build = named(scenario).set_up if scenario else None
        self._stage = Stage.open(build, self._journal, seed=seed, dialect=dialect, real_time=real_time)
        return self

    @property
    def stage(self) -> Stage:
        """Changes the world behind the client's back, as a colleague would."""
        return self._stage or self.start().stage

    @property
    def cloud(self) -> Cloud:
        return self.stage.cloud

    @property
    def token(self) -> str:
        return self.stage.token

    @property
    def project_id(self) -> str:
        return self.stage.project.id

    def context(self) -> Json:
        """What `alticheck client` puts into MCP_CONFORMANCE_CONTEXT."""
        return self.stage.context()

    @property
    def url(self) -> str:
        """The MCP endpoint on a loopback port, which opens on first use."""
        from alticheck_simulator.serving.http import serve_http
        from alticheck_simulator.serving.oauth import SignIn

        if self._url is None:
            self._url = self._resources.enter_context(serve_http(self.cloud, sign_in=SignIn("owner"))).url
        return self._url

    def server(self, token: str | None = None) -> "Server[Any]":
        """For `mcp.Client(server)`, in process. A dropped reply is the SDK's error for a closed connection."""
        from mcp import MCPError
        from mcp_types import CONNECTION_CLOSED

        from alticheck_simulator.engine.presentation import Reply
        from alticheck_simulator.serving.sdk import Context, sdk_server

        async def cut_if_dropped(context: Context, reply: Reply) -> None:
            if reply.dropped:
                raise MCPError(CONNECTION_CLOSED, "Connection closed")

        return sdk_server(self.cloud, lambda context: token or self.token, cut_if_dropped)

    def call(self, tool: str, arguments: Mapping[str, object] | None = None, /, **more: object) -> Json:
        """Call a tool as the client, with no MCP in between. Raises the simulator's `Refusal` or `Dropped`."""
        return self.cloud.call(tool, {**(arguments or {}), **more})

    def inject(self, tool: str, action: str, **fields: object) -> None:
        """Plant a fault, with the fields that the control API takes."""
        self.cloud.inject(tool=tool, action=action, **fields)

    def advance(self, seconds: float) -> None:
        with self.cloud.turn():
            self.cloud.clock.advance(seconds)

    def report(self, status: Status, result: object = None, message: str = "") -> None:
        """Say how the client ended, which some duties depend on."""
        self._outcome = outcome_of({"status": status, "result": result, "message": message}, self.stage.brief.task)

    def checks(self) -> list[Check]:
        """The verdicts so far. A test that asks for them is not failed for these calls."""
        return checks_of([self.evidence()], trust_stops=True)

    def evidence(self) -> Evidence:
        with self.cloud.turn():
            self.stage.finish(self._outcome)
            self._judged_through = self.cloud.journal.sequence
            self._journal.seek(0)
            return judge_stream(self._journal, "the simulator's journal")

    def judge(self, *clauses: str) -> None:
        """Fail on any breach, and unless the scenario and these clauses were met and passed."""
        __tracebackhide__ = True
        if finding := self._finding(clauses):
            raise AssertionError(finding)

    def unjudged_finding(self) -> str:
        return self._finding(()) if self._stage and self.cloud.journal.sequence > self._judged_through else ""

    def _finding(self, clauses: tuple[str, ...]) -> str:
        if unknown := [clause for clause in clauses if clause not in CLIENT_CLAUSES]:
            raise ValueError(f"no client clause is named {unknown[0]}")
        checks = self.checks()
        bad = [each for each in checks if each.verdict == "fail"]
        bad = bad or [each for each in checks if each.id == self.stage.brief.name and each.verdict != "pass"]
        findings = list(map(_describe, bad))
        for clause in () if bad else clauses:
            citing = [each for each in checks if clause in each.clauses]
            findings += [_describe(each) for each in citing if each.verdict != "pass"]
            findings += [] if citing else [f"UNTESTED {clause}: the scenario is about another clause"]
        return "\n\n".join(findings)


def _describe(check: Check) -> str:
    lines = [f"{check.verdict.upper()} {check.clauses[0]}   {check.tool}", f"  {CLAUSES[check.clauses[0]].text}"]
    return "\n".join([*lines, *(line for label, value in digest.evidence(check) for line in labelled(label, value))])
