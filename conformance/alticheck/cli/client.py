"""`alticheck client`."""

import os
import shlex
import signal
import time
from functools import partial
from pathlib import Path
from typing import Any

import click

from alticheck.cli.gating import decide, gate_options
from alticheck.client import report as client_report
from alticheck.client.scenario import select
from alticheck.client.verdicts import ELSEWHERE, checks_of
from alticheck.errors import NoVerdict
from alticheck.redaction import SECRETS, in_command, in_environment
from alticheck_reports import model, terminal

DEFAULT_TIMEOUT = 60.0


@click.command()
@click.option("--command", "client", metavar="COMMAND", help="Starts the client. The server's URL is appended.")
@click.option("--scenario", "globs", metavar="GLOB", multiple=True, help="Only these scenarios, by name or clause.")
@click.option("--list", "list_only", is_flag=True, help="Print the scenarios with their clauses, and exit.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    help="Seconds for each scenario, besides a wait that the contract asks for.",
)
@click.option(
    "--repeat", type=click.IntRange(1, 100), default=1, help="Run each scenario this often; the worst counts."
)
@click.option("--dialect", type=int, metavar="SEED", help="Serve other names wherever the contract is open.")
@click.option("--seed", type=click.IntRange(0, 2**62), default=0, help="Decides the worlds' ids and tokens.")
@click.option(
    "-n", "--jobs", type=click.IntRange(1, 64), default=16, show_default=True, help="The most clients at once."
)
@gate_options
def command(
    client: str | None,
    globs: tuple[str, ...],
    list_only: bool,
    out: Path,
    baseline_file: Path | None,
    write_baseline: Path | None,
    strict: bool,
    label: str,
    **options: Any,
) -> int:
    """Put a client through the contract's hard cases, and judge what it did.

    Each scenario starts COMMAND with MCP_CONFORMANCE_SCENARIO and MCP_CONFORMANCE_CONTEXT set. Exit 0: passed.
    1: failed. 2: no verdict.
    """
    if list_only:
        click.echo("\n".join(f"{each.name:<32}{each.clause}" for each in select(globs or ["*"])))
        return 0
    if not client or not client.strip():
        raise NoVerdict("give the command that starts the client, as --command COMMAND")
    select(globs)  # a misspelt name is refused before the folder is made
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    SECRETS.add_all(in_command(client), in_environment(os.environ))
    run = client_report.new_run(SECRETS.redact(client), "http", strict=strict, label=label)
    return decide(partial(_play, client, run, globs, out / "journals", options), out, baseline_file, write_baseline)


def _play(client: str, run: model.Run, globs: tuple[str, ...], folder: Path, options: dict[str, Any]) -> model.Report:
    from alticheck.client.runner import Plan, Runner

    started = time.monotonic()
    plan = Plan(client, select(globs or ["*"]), folder, **options)
    folder.mkdir(exist_ok=True)
    runner = Runner(plan)
    with terminal.Progress(len(plan.scenarios) * plan.repeat) as progress:
        runs = runner.run(lambda evidence: progress.advance(_own_check(checks_of([evidence], trust_stops=True))))
    run.seed, run.problems, run.selection = plan.seed, runner.problems, [f"--scenario={glob}" for glob in globs]
    usual = {"seed": 0, "dialect": None, "repeat": 1, "timeout": DEFAULT_TIMEOUT}
    unusual = [word for name in usual if options[name] != usual[name] for word in (f"--{name}", str(options[name]))]
    words = ["alticheck", "client", "--command", run.target, *unusual, "--scenario"]
    report = client_report.assemble(run, runs, lambda name: shlex.join([*words, name]))
    report.summary.seconds = round(time.monotonic() - started, 2)
    return report


def _own_check(checks: list[model.Check]) -> model.Check:
    return next(check for check in checks if not check.id.startswith(ELSEWHERE))
