"""The options that name a target and select checks, and the plan that they make."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from alticheck import settings as settings_file
from alticheck.cli import all_of
from alticheck.errors import NoVerdict
from alticheck.plan import DEFAULT_MAX_BILLABLE, DEFAULT_MAX_CREDITS, DEPTHS, PERMISSIONS, Plan, Selection, matches_tool
from alticheck.redaction import SECRETS
from alticheck.targets.base import REVISIONS
from alticheck.targets.choice import learn_secrets
from alticheck_contract import CLAUSES, TOOLS

DEFAULT_SETTINGS = Path("alticheck.toml")


target_options = all_of(
    click.option("--url", help="The server's Streamable HTTP endpoint."),
    click.option("--stdio", metavar="COMMAND", help="The command that starts a stdio server."),
    click.option("--control-url", help="The control API of a test build. Its token: ALTICHECK_CONTROL_TOKEN."),
    click.option("--config", type=click.Path(path_type=Path), help="Settings.  [default: alticheck.toml, if present]"),
    click.option("--revision", type=click.Choice(REVISIONS), help="Use this MCP revision, not the newest in common."),
    click.option("--timeout", type=click.FloatRange(0, 3600, min_open=True), default=30.0, help="Seconds per call."),
    click.option(
        "--wait", type=click.FloatRange(0), default=0.0, help="Seconds to wait for a server that is starting."
    ),
    click.option("--rate", type=click.FloatRange(0, min_open=True), help="The most calls a second."),
)

selection_options = all_of(
    click.option("--allow", metavar="LIST", help=f"What may be changed: {', '.join(PERMISSIONS)}, all or none."),
    click.option("--tool", "tools", metavar="GLOB", multiple=True, help="Only these tools."),
    click.option("--clause", "clauses", metavar="ID", multiple=True, help="Only the checks of this clause."),
    click.option("--check", "checks", metavar="ID", multiple=True, help="Only this check."),
    click.option("--checks", "extra_checks", multiple=True, type=click.Path(exists=True), help="Your own checks too."),
    click.option("--depth", type=click.Choice(DEPTHS), default="standard", show_default=True),
    click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, help="For generated cases and the simulator."),
    click.option("-n", "--workers", type=click.IntRange(1, 64), default=1, help="Processes that run checks."),
    click.option("--shard", metavar="I/N", help="Run the Ith of N parts."),
    click.option("--gateway", "gateways", metavar="SPEC", multiple=True, help="A remote worker, as for xdist's --tx."),
    click.option("--max-time", type=click.FloatRange(0, min_open=True), help="Seconds after which no check starts."),
    click.option("--max-projects", type=click.IntRange(1), help="The most scratch projects at once."),
    click.option(
        "--max-billable",
        type=click.IntRange(0),
        default=DEFAULT_MAX_BILLABLE,
        show_default=True,
        help="The most runtime starts, jobs and chats, counting all that may have been billed.",
    ),
    click.option(
        "--max-credits",
        type=click.FloatRange(0),
        default=DEFAULT_MAX_CREDITS,
        show_default=True,
        help="The most that jobs may cost, in the unit of the server's offers.",
    ),
)


def plan_from(
    *,
    url: str | None,
    stdio: str | None = None,
    control_url: str | None = None,
    config: Path | None,
    allow: str | None = None,
    tools: tuple[str, ...] = (),
    clauses: tuple[str, ...] = (),
    checks: tuple[str, ...] = (),
    extra_checks: tuple[str, ...] = (),
    gateways: tuple[str, ...] = (),
    shard: str | None = None,
    **plain: Any,
) -> Plan:
    found = config or (DEFAULT_SETTINGS if DEFAULT_SETTINGS.exists() else None)
    settings = settings_file.load(found) if found else settings_file.Settings()
    if url is not None or stdio is not None:
        settings.url, settings.stdio = url, stdio
    settings.control.url = control_url or settings.control.url
    if settings.url is not None and settings.stdio is not None:
        raise NoVerdict("give either a URL or a stdio command, not both")
    if control_url and settings.url is None:
        raise NoVerdict("--control-url goes with --url")
    if found and settings.url is None and settings.stdio is None:
        raise NoVerdict(f"{found} names no server: set `url` or `stdio` in it, or give --url or --stdio")
    given = {
        "--url": url and _without_credentials(url),
        "--stdio": stdio,
        "--control-url": control_url and _without_credentials(control_url),
        "--config": config,
        "--revision": plain.get("revision"),
        "--rate": plain.get("rate"),
        "--allow": allow,
    }
    words = [word for option, value in given.items() if value for word in (option, str(value))]
    plan = Plan(
        settings=settings,
        selection=Selection(tools=_tools(tools), clauses=_clauses(clauses), checks=list(checks), shard=_shard(shard)),
        gateways=list(gateways),
        allow=_permissions(allow),
        shuffle=int(seed) if (seed := os.environ.get("ALTICHECK_SHUFFLE", "")).isdecimal() else None,
        extra_checks=[str(Path(each).resolve()) for each in extra_checks],
        target_options=[*words, *(word for each in extra_checks for word in ("--checks", each))],
        **plain,
    )
    learn_secrets(plan)
    plan.target_options = [SECRETS.redact(each) for each in plan.target_options]  # before a shell's quoting hides one
    return plan


def _without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise NoVerdict("not a usable URL: its host is invalid") from error
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="…" if parts.query else "").geturl()


def _permissions(allow: str | None) -> list[str] | None:
    if allow is None:
        return None
    words = allow.replace(",", " ").split()
    if not words or not {*PERMISSIONS, "all", "none"}.issuperset(words) or ("none" in words and len(words) > 1):
        raise NoVerdict(f"--allow takes a list of {', '.join(PERMISSIONS)}, or all, or none; not {allow!r}")
    return [each for each in PERMISSIONS if each in words or "all" in words]


def _tools(globs: tuple[str, ...]) -> list[str]:
    for glob in globs:
        if not any(matches_tool(glob, tool) for tool in TOOLS.values()):
            raise NoVerdict(f"no tool matches {glob}; `alticheck list tools` shows them")
    return list(globs)


def _clauses(ids: tuple[str, ...]) -> list[str]:
    for each in ids:
        if each not in CLAUSES or CLAUSES[each].binds_clients:
            raise NoVerdict(f"no server clause is named {each}; `alticheck list clauses` shows them")
    return list(ids)


def _shard(shard: str | None) -> tuple[int, int] | None:
    if shard is None:
        return None
    parts = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", shard)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise NoVerdict(f"--shard takes I/N with I from 1 to N, not {shard!r}")
    return int(parts[1]), int(parts[2])
