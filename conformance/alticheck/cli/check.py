"""`alticheck check`."""

import signal
from pathlib import Path
from typing import Any

import click

from alticheck.cli.options import plan_from, selection_options, target_options
from alticheck.errors import NoVerdict
from alticheck.runner.rehearsal import describe_changes, offer_of, rehearse
from alticheck.runner.run import run
from alticheck_reports import baseline, files, terminal
from alticheck_reports.errors import BadFile
from alticheck_reports.gate import conclude


@click.command()
@target_options
@selection_options
@click.option("--baseline", "baseline_file", type=click.Path(path_type=Path), help="Known failures to excuse.")
@click.option("--write-baseline", type=click.Path(path_type=Path), help="Record this run's failures as a baseline.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="alticheck-out", show_default=True)
@click.option("--dry-run", is_flag=True, help="Show the changes and billable calls that the run would make.")
def command(baseline_file: Path | None, write_baseline: Path | None, out: Path, dry_run: bool, **options: Any) -> int:
    """Judge a server: the embedded simulator, or the one at --url or behind --stdio.

    The bearer token comes from ALTICHECK_TOKEN. Exit 0: passed. 1: failed. 2: no verdict.
    """
    plan = plan_from(**options)
    if dry_run:
        click.echo(describe_changes(rehearse(plan, offer_of(plan))))
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        known_failures = baseline.load(baseline_file) if baseline_file else None
        out.mkdir(parents=True, exist_ok=True)
        with terminal.Progress(0) as progress:
            report = run(plan, lambda total: setattr(progress, "total", total), progress.advance)
        conclude(report, known_failures)
        files.write(report, out)
        if write_baseline:
            baseline.record(report, write_baseline)
            conclude(report, baseline.load(write_baseline))
            files.write(report, out)
    except BadFile as error:
        raise NoVerdict(str(error)) from error
    except OSError as error:
        raise NoVerdict(f"{error.filename}: {error.strerror}") from error
    terminal.show(report, out)
    return report.summary.exit_code
