"""`alticheck judge`."""

import shlex
from itertools import cycle
from pathlib import Path
from typing import Any

import click

from alticheck.cli.gating import decide, gate_options
from alticheck.client import report as client_report
from alticheck.client.brief import Outcome, Status
from alticheck.client.judge import judge_file
from alticheck.errors import NoVerdict
from alticheck_reports.model import Report


@click.command()
@click.argument("journals", metavar="JOURNAL...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--outcome",
    "outcomes",
    multiple=True,
    type=click.Choice(["done", "asked", "failed"]),
    help="What the client said at the end, for journals that do not hold it: once, or once for each.",
)
@gate_options
def command(journals: tuple[Path, ...], outcomes: tuple[Status, ...], strict: bool, label: str, **gate: Any) -> int:
    """Judge a client from journals of `alticheck serve --journal` or `alticheck client`.

    Exit 0: passed. 1: failed. 2: no verdict.
    """
    names = list(map(str, journals))
    rerun = shlex.join(["alticheck", "judge", *names, *(f"--outcome={each}" for each in outcomes)])
    if len(outcomes) not in (0, 1, len(journals)):
        raise NoVerdict("give --outcome once, or once for each journal")

    def judge() -> Report:
        run = client_report.new_run(shlex.join(names), "journal", strict=strict, label=label)
        runs = [judge_file(path, Outcome(status=outcome)) for path, outcome in zip(journals, cycle(outcomes or [None]))]
        run.seed = runs[0].seed
        report = client_report.assemble(run, runs, lambda name: rerun)
        report.summary.seconds = round(sum(each.seconds for each in runs), 2)
        return report

    return decide(judge, **gate)
