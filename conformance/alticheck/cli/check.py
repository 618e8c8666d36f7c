"""`alticheck check`."""

from pathlib import Path
from typing import Any

import click

from alticheck.cli.gating import decide, gate_options
from alticheck.cli.options import plan_from, selection_options, target_options
from alticheck.plan import Plan
from alticheck.runner.interrupts import INTERRUPTS
from alticheck.runner.rehearsal import describe_changes, offer_of, rehearse
from alticheck.runner.run import run
from alticheck_reports import terminal
from alticheck_reports.model import Report


@click.command()
@target_options
@selection_options
@gate_options
@click.option("--dry-run", is_flag=True, help="Show what the run would change and spend.")
def command(baseline_file: Path | None, write_baseline: Path | None, out: Path, dry_run: bool, **options: Any) -> int:
    """Judge a server: the embedded simulator, or the one at --url or behind --stdio.

    The bearer token comes from ALTICHECK_TOKEN. Exit 0: passed. 1: failed. 2: no verdict.
    """
    plan = plan_from(**options)
    if dry_run:
        click.echo(describe_changes(plan, rehearse(plan, offer_of(plan))))
        return 0
    notice = "interrupted; cleaning up. If that is cut short, `alticheck cleanup` with the same target finishes it"
    INTERRUPTS.handle(notice if plan.allow and not plan.embedded else "")
    return decide(lambda: _run_with_progress(plan), out, baseline_file, write_baseline)


def _run_with_progress(plan: Plan) -> Report:
    with terminal.Progress(0) as progress:
        return run(plan, lambda total: setattr(progress, "total", total), progress.advance)
