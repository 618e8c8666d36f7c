"""What `check`, `client` and `judge` share: the options of a gate, and the way from a report to an exit code."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from alticheck.errors import NoVerdict
from alticheck_reports import baseline, files, terminal
from alticheck_reports.errors import BadFile
from alticheck_reports.gate import conclude
from alticheck_reports.model import Report

_FILE = click.Path(path_type=Path)


def gate_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--label", default="", help="Names what was tested in the report, such as a commit."),
        click.option("--strict", is_flag=True, help="An untested check gives exit 2."),
        click.option("--write-baseline", type=_FILE, help="Record this run's failures as a baseline."),
        click.option("--baseline", "baseline_file", type=_FILE, help="Known failures to excuse."),
        click.option(
            "--out", type=click.Path(file_okay=False, path_type=Path), default="alticheck-out", show_default=True
        ),
    ):
        function = option(function)
    return function


@dataclass(frozen=True)
class Gate:
    out: Path
    baseline_file: Path | None
    write_baseline: Path | None

    def decide(self, make_report: Callable[[], Report]) -> int:
        """A bad baseline or folder is refused before the run begins."""
        try:
            known_failures = baseline.load(self.baseline_file) if self.baseline_file else None
            if self.write_baseline:
                baseline.load_draft(self.write_baseline)
            self.out.mkdir(parents=True, exist_ok=True)
            report = make_report()
            conclude(report, known_failures)
            files.write(report, self.out)
            if self.write_baseline:
                baseline.record(report, self.write_baseline)
                conclude(report, baseline.load(self.write_baseline))
                files.write(report, self.out)
        except BadFile as error:
            raise NoVerdict(str(error)) from error
        except OSError as error:
            raise NoVerdict(f"{error.filename}: {error.strerror}") from error
        terminal.show(report, self.out)
        return report.summary.exit_code
