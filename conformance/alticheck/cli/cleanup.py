"""`alticheck cleanup`."""

import os
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import msgspec
import psutil

from alticheck.calls import ledger
from alticheck.cli.options import plan_from, target_options
from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.resources.leftovers import Sweep
from alticheck.resources.removal import account_of
from alticheck.resources.session import Session
from alticheck.runner.run import connect
from alticheck.targets.base import ConnectFailed

_LOOPBACK = re.compile(r"(?<=://)(?:localhost|\[::1\])(?=[:/]|$)")
_CLOCK_ERROR_SECONDS = 2.0


class _Elsewhere(NoVerdict):
    """The record is of a run on another server."""


@click.command()
@target_options
@click.option("--run", "run_id", metavar="ID", help="Only this run. Without its record, go by the projects' names.")
def command(run_id: str | None, **options: Any) -> int:
    """Remove what earlier runs left on a server, and nothing else.

    Run it in the folder that `alticheck check` ran in: the records are under .alticheck/.
    Exit 0: all is seen to be gone. 2: something may be left, and its record is kept.
    """
    plan = plan_from(allow="write,execute,settings", **options)
    if plan.embedded:
        raise NoVerdict("name the server to clean up, with --url or --stdio")
    if run_id is not None and not re.fullmatch(r"[0-9a-f]{8}", run_id):
        raise NoVerdict("--run takes the 8 hex digits that follow `alticheck-` in a scratch project's name")
    runs = [run_id] if run_id else [path.stem for path in sorted(Path(plan.state_dir).glob("*.jsonl"))]
    if not runs:
        click.echo(f"There is no record of a run in {Path(plan.state_dir).resolve()}. --run ID does without one.")
    unfinished: list[NoVerdict] = []
    for each in runs:
        try:
            _clean_up(msgspec.structs.replace(plan, run_id=each))
        except NoVerdict as error:
            unfinished.append(error)
            click.echo(f"Run {each}: {''.join(sign if sign.isprintable() else ' ' for sign in str(error))}")
    are_all_elsewhere = all(isinstance(each, _Elsewhere) for each in unfinished)
    return 2 if unfinished and (not are_all_elsewhere or len(unfinished) == len(runs)) else 0


def _clean_up(plan: Plan) -> None:
    """Raises `NoVerdict` unless all is gone."""
    record = plan.state_file("jsonl")
    entries = ledger.read(record) if record.exists() else []
    if entries and _is_running(entries[0], record):
        raise NoVerdict(f"it is still going, as process {entries[0].process}, so nothing was removed.")
    try:
        session = connect(plan)
    except ConnectFailed as error:
        raise NoVerdict(f"{error}. Nothing was removed.") from error
    with closing(session):
        try:
            _sweep(session, entries, record)
        except NoVerdict as error:
            raise type(error)(session.secrets.redact(str(error))) from None
    for suffix in ("spent", "hold", "billed"):
        plan.state_file(suffix).unlink(missing_ok=True)


def _sweep(session: Session, entries: list[ledger.Entry], record: Path) -> None:
    """Projects are hidden from other accounts, so their absence counts only on the run's server and account."""
    sweep = Sweep(session, by_marker=True)
    sweep.find()
    if "owner" in sweep.unlisted and not (entries and _plain(entries[0].target) == _plain(session.target.label)):
        raise NoVerdict(f"the projects cannot be listed ({sweep.unlisted['owner']}), so nothing was removed.")
    if not record.exists() and not sweep.left():
        raise NoVerdict(
            f"there is no record {record}, and this token sees no project of it: gone, or not this account's."
        )
    if entries and not sweep.listed and _plain(entries[0].target) != _plain(session.target.label):
        target = entries[0].target if entries[0].format > 1 or "://" in entries[0].target else "a stdio command"
        shown = re.sub(r"(://[^/]*)/(?!mcp$).+", r"\1/…", target) if entries[0].format == 1 else target
        raise _Elsewhere(f"it was made on {shown}, and none of its projects shows here. Its record is kept.")
    recorded = next((each.detail for each in entries if each.event == "account" and each.caller == "owner"), "")
    present = account_of(session.owner) if recorded else ""
    is_same, is_other = bool(present) and present == recorded, bool(present) and present != recorded
    if is_other and not sweep.listed:
        raise NoVerdict("it was made with another account's token, so nothing was removed. Its record is kept.")
    owners = {each.project for each in entries if each.event == "created" and each.caller.partition("/")[0] == "owner"}
    accepted = set() if is_other else {each.project for each in entries if each.event == "deleting"}
    hidden = set() if is_same else owners - sweep.listed - accepted
    hidden &= {each.project for each in session.ledger.standing()}
    sweep.clear(hidden)
    click.echo(f"Run {session.plan.run_id}: scratch projects removed: {sweep.removed}.")
    if left := sweep.left():
        why = f" {len(hidden)} of them do not show to this token, which may be another account's." if hidden else ""
        raise NoVerdict(f"still there: {'; '.join(left)}.{why} Once they are gone by other means, delete {record}.")


def _plain(target: str) -> str:
    return _LOOPBACK.sub("127.0.0.1", target).rstrip("/")


def _is_running(first: ledger.Entry, record: Path) -> bool:
    """The id may have passed to another process, which then started later or runs something else."""
    with suppress(psutil.Error, ValueError):
        process = psutil.Process(first.process)
        began = first.began or record.stat().st_mtime
        words = process.cmdline()
        is_check = "check" in words and any("alticheck" in word for word in words)
        return first.process != os.getpid() and is_check and process.create_time() <= began + _CLOCK_ERROR_SECONDS
    return False
