"""A dry run: the same checks on a simulator that offers only what the outside server offers."""

import secrets
from collections.abc import Iterator
from contextlib import closing

import msgspec

from alticheck.errors import NoVerdict
from alticheck.plan import Plan, Rehearsal
from alticheck.runner.run import connect, run
from alticheck.settings import Settings
from alticheck.targets.base import ConnectFailed
from alticheck_contract import TOOLS
from alticheck_reports.model import Report


def offer_of(plan: Plan) -> Rehearsal:
    """This only lists the server's tools and controls."""
    try:
        with closing(connect(plan)) as session:
            return Rehearsal(
                [name for name in TOOLS if name in session.catalogue.definitions], [*session.control.offered]
            )
    except ConnectFailed as error:
        raise NoVerdict(str(error)) from error


def rehearse(plan: Plan, offer: Rehearsal) -> Report:
    on_simulator = msgspec.structs.replace(
        plan,
        run_id=secrets.token_hex(4),
        settings=Settings(),
        allow=plan.permissions or [],
        rehearsal=offer,
        rate=None,
        revision=None,
        gateways=[],
    )
    return run(on_simulator)


def describe_changes(plan: Plan, rehearsed: Report) -> str:
    summary = rehearsed.summary
    sent = {name: tool.latency.calls for name, tool in rehearsed.tools.items() if tool.latency}
    rows = [
        f"  {calls:6,}  {name}{'  (billable)' if TOOLS[name].billable else ''}"
        for name, calls in sent.items()
        if TOOLS[name].changes
    ]
    changes = ["Changing calls, most of them flawed on purpose, all aimed at scratch projects and fixtures:", *rows]
    return "\n".join(
        [
            "Nothing was changed. The figures come from the same run on the simulator, so they are estimates.",
            *(changes if rows else ["The run would only read."]),
            f"{summary.calls:,} calls in all; a correct server bills {summary.billable_calls:,} of them.",
            *_spending(plan, rehearsed),
        ]
    )


def _spending(plan: Plan, rehearsed: Report) -> Iterator[str]:
    summary = rehearsed.summary
    sent = {TOOLS[name].short for name, tool in rehearsed.tools.items() if tool.latency}
    if summary.billable_calls > plan.max_billable:
        yield f"That is more than --max-billable {plan.max_billable:,}, so the run would be cut short."
    if "projects.create" in sent:
        yield f"If new projects come running, each is billable too, within --max-billable {plan.max_billable:,}."
    if "workspace.jobs.submit" in sent:
        yield (
            f"The jobs cost {summary.credits:,g} credits at the simulator's prices. This server's show only in its"
            f" estimates; the run takes the cheapest offers, within --max-credits {plan.max_credits:,g}."
        )
    if "ai.chat" in sent:
        yield "The provider bills the chats apart from that."
    if plan.settings.fixtures.repository and "push" in (plan.permissions or ()):
        yield "Branches named alticheck-… are pushed to the fixture repository and stay there: no tool deletes one."
