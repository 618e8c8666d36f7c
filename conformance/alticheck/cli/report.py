"""`alticheck report`."""

from pathlib import Path

import click

from alticheck.cli.gating import publish
from alticheck.cli.stale import DEFAULT_OUT
from alticheck.errors import NoVerdict
from alticheck_reports import baseline, disk, files, gate, history, schema, shards
from alticheck_reports.model import Report
from alticheck_reports.pages import history as history_page

PATH = click.Path(path_type=Path)


@click.command("report")
@click.argument("paths", metavar="REPORT...", nargs=-1, type=PATH)
@click.option("--out", type=PATH, metavar="DIR", default=DEFAULT_OUT, show_default=True, help="Where to write.")
@click.option("--baseline", "baseline_path", type=PATH, metavar="FILE", help="Judge with this baseline instead.")
@click.option("--write-baseline", type=PATH, metavar="FILE", help="Record the failures as known, and judge with that.")
@click.option("--strict", is_flag=True, help="Count untested checks as no verdict.")
@click.option("--schema", "print_schema", is_flag=True, help="Print the JSON Schema of report.json.")
def command(
    paths: tuple[Path, ...],
    out: Path,
    baseline_path: Path | None,
    write_baseline: Path | None,
    strict: bool,
    print_schema: bool,
) -> int:
    """Render one report again, merge the shards of one run, or draw the history of several runs.

    A REPORT is a report.json or the folder that holds it. The exit code is that of the run, or of the latest one.
    """
    if print_schema:
        click.echo(schema.render().encode(), nl=False)
        return 0
    if not paths:
        raise NoVerdict("name at least one report.json, or a folder that holds one")
    if baseline_path and write_baseline and baseline_path.resolve() != write_baseline.resolve():
        raise NoVerdict("--baseline and --write-baseline name different files; give one of them")
    named = [(files.locate(path), files.read(path)) for path in paths]
    if any(report.run.shard for _, report in named):
        report = _merge(named, out)
    elif len(named) == 1:
        report = named[0][1]
    elif baseline_path or write_baseline or strict:
        raise NoVerdict("--baseline, --write-baseline and --strict apply to one run, and these are several")
    else:
        return _history([report for _, report in named], out)
    report.run.strict |= strict
    if write_baseline:
        baseline.load_draft(write_baseline)
    if baseline_path and not write_baseline:
        gate.conclude(report, baseline.load(baseline_path))
    else:
        gate.conclude(report, baseline.stored(report), report.baseline.applied if report.baseline else None)
    return publish(report, out, write_baseline)


def _merge(named: shards.Named, out: Path) -> Report:
    report = shards.merge(named)
    for path, _ in named:
        if path.resolve() == (out / "report.json").resolve():
            raise NoVerdict(f"the merged report would overwrite the shard {path}; choose another --out")
    return report


def _history(reports: list[Report], out: Path) -> int:
    if len({report.run.subject for report in reports}) > 1:
        raise NoVerdict("a history is of one server or one client, and these reports are of both")
    traced = history.trace(reports)
    disk.write_text(out / "history.html", history_page.render(traced))
    history.show(traced)
    click.echo(f"Report  {click.format_filename(out / 'history.html')}")
    return traced.runs[-1].summary.exit_code
