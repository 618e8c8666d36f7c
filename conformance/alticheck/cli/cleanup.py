"""`alticheck cleanup`."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import msgspec

from alticheck.calls import ledger
from alticheck.cli.options import plan_from, target_options
from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.runner.run import connect
from alticheck.targets.base import ConnectFailed
from alticheck.workspace.removal import sweep


@click.command()
@target_options
@click.option("--run", "run_id", metavar="ID", help="Remove this run's projects by their marker, without its record.")
def command(run_id: str | None, **options: Any) -> int:
    """Remove the scratch projects that killed runs left on a server, and nothing else.

    Run it in the folder that `alticheck check` ran in: the records are under .alticheck/.
    """
    plan = plan_from(allow="write,execute", **options)
    if plan.embedded:
        raise NoVerdict("name the server to clean up, with --url or --stdio")
    if run_id is not None and not re.fullmatch(r"[0-9a-f]{8}", run_id):
        raise NoVerdict("--run takes the 8 hex digits that follow `alticheck-` in a scratch project's name")
    try:
        outcomes = [_sweep(plan, each) for each in ([run_id] if run_id else _killed_runs(plan))]
    except ConnectFailed as error:
        raise NoVerdict(str(error)) from error
    removed, left = (sum(each[index] for each in outcomes) for index in (0, 1))
    click.echo(f"Scratch projects removed: {removed}." + (f" Still there: {left}." if left else ""))
    return 2 if left else 0


def _killed_runs(plan: Plan) -> list[str]:
    with closing(connect(plan)) as session:
        target = session.target.label
    first_entries = {path.stem: ledger.read(path)[:1] for path in sorted(Path(plan.state_dir).glob("*.jsonl"))}
    return [
        run_id
        for run_id, entries in first_entries.items()
        if any(each.target == target and not _is_running(each.process) for each in entries)
    ]


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return process != os.getpid()


def _sweep(plan: Plan, run_id: str) -> tuple[int, int]:
    with closing(connect(msgspec.structs.replace(plan, run_id=run_id))) as session:
        session.ledger.note("creating", session.owner.name)
        return sweep(session)
