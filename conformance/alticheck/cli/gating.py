"""What `check`, `client` and `judge` share: the options of a gate, and the way from a report to an exit code."""

from collections.abc import Callable
from pathlib import Path

import click

from alticheck.cli import all_of
from alticheck.cli.stale import DEFAULT_OUT, SUBJECTS
from alticheck.errors import NoVerdict
from alticheck.redaction import SECRETS
from alticheck_reports import baseline, files, gate, terminal
from alticheck_reports.errors import BadFile
from alticheck_reports.model import Report
from alticheck_reports.text import printable

_FILE = click.Path(path_type=Path)


gate_options = all_of(
    click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=DEFAULT_OUT, show_default=True),
    click.option("--baseline", "baseline_file", type=_FILE, help="Known failures to excuse."),
    click.option("--write-baseline", type=_FILE, help="Record this run's failures as a baseline."),
    click.option("--strict", is_flag=True, help="An untested check gives exit 2."),
    click.option("--label", default="", help="Names what was tested in the report, such as a commit."),
)


def decide(
    make_report: Callable[[], Report], out: Path, baseline_file: Path | None, write_baseline: Path | None
) -> int:
    """A bad baseline or folder is refused before the run begins."""
    try:
        known_failures = baseline.load(baseline_file) if baseline_file else None
        if write_baseline:
            baseline.load_draft(write_baseline)
        # Whatever ends the run, even a kill, the files of an earlier one are gone.
        files.write_no_verdict(out, SUBJECTS[str(click.get_current_context().info_name)], "the run did not finish")
        report = make_report()
    except OSError as error:
        raise NoVerdict(f"{error.filename}: {error.strerror}") from error
    _redact(report)
    gate.conclude(report, known_failures)
    return publish(report, out, write_baseline)


def publish(report: Report, out: Path, write_baseline: Path | None) -> int:
    """Write and show a concluded report. A file that cannot be written costs the green exit code, not the verdict."""
    errors = []
    try:
        if write_baseline:
            gate.record(report, write_baseline)
    except BadFile as error:
        errors.append(error)
        report.summary.exit_code = report.summary.exit_code or 2
        report.summary.reasons.append("the baseline was not recorded")
    written: Path | None = out
    try:
        files.write(report, out)
    except BadFile as error:
        errors.append(error)
        written = None
    terminal.show(report, written)
    for each in errors:
        click.echo(f"alticheck: {printable(str(each))}", err=True)
    return report.summary.exit_code or (2 if errors else 0)


def _redact(report: Report) -> None:
    """Ids, clauses and tool names are left alone: they are ours, and a short secret might be a part of one."""
    run = report.run
    parts: list[tuple[object, str]] = [(report, "dialect"), (run, "target server_name server_version problems")]
    parts += [(tool, "input_schema output_schema") for tool in report.tools.values()]
    parts += [(check, "message sent expected got remedy advice rerun") for check in report.checks]
    parts += [(step, "sent got") for check in report.checks for step in check.transcript]
    for part, fields in parts:
        for name in fields.split():
            if value := getattr(part, name):
                setattr(part, name, SECRETS.redact_all(value))
