"""One whole run: connect, run the suites, clean up, and give the report."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from alticheck.calls.record import Record
from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.resources.existing import verify_fixtures
from alticheck.resources.leftovers import Sweep, cleanup_command, describe_leftovers
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.runner.assemble import add_results, outline
from alticheck.runner.interrupts import INTERRUPTS, drop_closed_outputs, say
from alticheck.runner.launch import INTERRUPTED, Collector, run_pytest
from alticheck.runner.worker import Worker
from alticheck.selection import id_selected
from alticheck.targets.base import ConnectFailed
from alticheck_contract import CLAUSES, TOOLS
from alticheck_reports.model import Check, Report

_CONNECT_PAUSE_SECONDS = 0.25


def run(
    plan: Plan,
    on_total: Callable[[int], None] = lambda total: None,
    on_check: Callable[[Check], None] = lambda check: None,
) -> Report:
    """The report, not yet concluded. Raises `NoVerdict` if the server cannot be reached."""
    began, started = time.monotonic(), datetime.now(UTC).isoformat(timespec="seconds")
    try:
        session = connect(plan)
    except ConnectFailed as error:
        return _unusable_server(plan, started, error)
    try:
        if not plan.rehearsal:
            verify_fixtures(session)
        report = _run_suites(session, started, Collector(plan, on_total, on_check))
    finally:
        session.close()
    report.summary.seconds = round(time.monotonic() - began, 3)
    return report


def _run_suites(session: Session, started: str, collector: Collector) -> Report:
    plan, channel = session.plan, session.owner.channel
    report = outline(plan, started, session.target.label, session.target.transport, session.catalogue)
    report.run.revision, report.run.controls = channel.revision, sorted(session.control.offered)
    report.run.server_name = session.secrets.redact(str(channel.server_info.get("name", "")))[:200]
    report.run.server_version = session.secrets.redact(str(channel.server_info.get("version", "")))[:200]
    spread = plan.workers > 1 or bool(plan.gateways)
    worker = Worker(plan, session, alone=True if spread else None)
    try:
        try:
            if spread:
                run_pytest(collector, None)
                for tally in collector.tallies:
                    session.spending.add(*tally.unshared_spending)
            if not collector.problems:
                run_pytest(collector, worker)
        finally:
            INTERRUPTS.cleaning_up = True
    except KeyboardInterrupt:
        collector.problems.append(INTERRUPTED)
    except BaseException:
        say(clean_up(session))  # no report will name what is left
        remove_files(session)
        raise
    if left := clean_up(session):
        session.problems.append(left)
    spent, tallies = session.spending.totals(), [*collector.tallies, worker.tally()]
    remove_files(session)
    report.run.problems += collector.problems
    report.checks = tool_list_checks(session)
    add_results(report, plan, collector.checks, tallies, worker.cases.values())
    report.summary.billable_calls, report.summary.credits = spent
    report.run.problems = list(dict.fromkeys(report.run.problems))
    _reject_unknown_ids(plan, report)
    return report


def connect(plan: Plan) -> Session:
    """Raises `ConnectFailed`, once `--wait` has given a server that is starting its time."""
    while True:
        try:
            return Session(plan)
        except ConnectFailed as error:
            status = error.exchange.status if error.exchange else None
            starting = plan.settings.url is not None and status not in (401, 403)
            if not starting or time.time() >= plan.began + plan.wait:
                raise
        time.sleep(_CONNECT_PAUSE_SECONDS)


def clean_up(session: Session) -> str:
    """Remove what the run made. Returns a line that names what is left and how to remove it, or ""."""
    plan = session.plan
    session.record = Record()
    try:
        session.kept(Scratch).remove_shared()
        left = _sweep(session)
        if left and (lost := session.health.lost) and session.reconnect():
            session.problems.append(str(lost))
            left = _sweep(session)
    except KeyboardInterrupt:
        left = [*describe_leftovers(session.ledger), "whatever else the interrupted clean-up had not found yet"]
    drop_closed_outputs()
    if not left or plan.embedded:
        return ""
    command = f"{cleanup_command(plan)} --run {plan.run_id}"
    return session.secrets.redact(
        f"left on the server: {'; '.join(left)}. To remove them, run in this folder: {command}"
    )


def _sweep(session: Session) -> list[str]:
    """A remote worker keeps its record on its own machine, so its projects are found by their names."""
    sweep = Sweep(session, by_marker=bool(session.plan.gateways) and session.guard.allows("write"))
    sweep.find()
    sweep.clear()
    return sweep.left()


def remove_files(session: Session) -> None:
    session.quota.remove_files()
    with suppress(OSError):  # it stays while it holds a record
        Path(session.plan.state_dir).rmdir()


def tool_list_checks(session: Session) -> list[Check]:
    """The tool list is the one reply that belongs to no tool."""
    flaws = session.catalogue.flaws
    check = Check(id="replies/tool-list", tool="", clauses=["protocol.result"], verdict="fail" if flaws else "pass")
    if flaws:
        check.clauses = list(dict.fromkeys(clause for clause, _ in flaws))
        check.message, check.sent = "The tool list is not well formed.", "tools/list"
        check.got = session.secrets.redact("; ".join(dict.fromkeys(flaw for _, flaw in flaws)))[:600]
    selection = session.plan.selection
    narrowed = selection.tools or selection.clauses or selection.checks
    return [check] if flaws or not narrowed else []


def _reject_unknown_ids(plan: Plan, report: Report) -> None:
    known = [*report.run.known_checks, *(check.id for check in report.checks), "replies/tool-list"]
    for asked in plan.selection.checks if not report.run.problems else ():
        if not any(id_selected([asked], each) for each in known):
            raise NoVerdict(f"no check is named {asked}; `alticheck list checks` shows them")


def _unusable_server(plan: Plan, started: str, error: ConnectFailed) -> Report:
    """A server that breaks the protocol before any tool can be called gets one finding, which blocks the rest."""
    flaws = error.exchange.flaws if error.exchange else []
    if not flaws:
        raise NoVerdict(str(error)) from error
    clause = flaws[0][0]
    report = outline(plan, started, "", "stdio" if plan.settings.stdio else "http", None)
    cause = Check(id="replies/connect", tool="", clauses=[clause], verdict="fail", expected=CLAUSES[clause].text)
    cause.message, cause.got = "No connection could be made.", str(error)
    blocked = [
        Check(
            id=f"replies/connect[{tool.short}]",
            tool=tool.name,
            clauses=[],
            verdict="blocked",
            message="no connection could be made",
            blocked_by=cause.id,
        )
        for tool in TOOLS.values()
    ]
    report.checks = [cause, *blocked]
    return report
