"""`alticheck init`."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from alticheck.cli.options import DEFAULT_SETTINGS, plan_from, target_options
from alticheck.dialect import kinds
from alticheck.errors import NoVerdict
from alticheck.outcomes import Blocked, Untested
from alticheck.plan import PERMISSIONS, Plan
from alticheck.redaction import SECRETS
from alticheck.resources.existing import find_nda_project
from alticheck.runner.rehearsal import offer_of, rehearse
from alticheck.runner.run import connect, run
from alticheck.settings import FORMAT, IdentityName
from alticheck.targets.base import ConnectFailed
from alticheck_reports.model import Report

_SOME_ID = "PROJECT_UUID"
# What each fixture is, the words by which a check's remedy asks for it, and its lines.
_FIXTURES = [
    ("The control API of a test build", "control", '[control]\nurl = "http://127.0.0.1:8000/control"'),
    ("A project under NDA", "fixtures.nda_project", f'[fixtures.nda_project]\nid = "{_SOME_ID}"\ndisposable = false'),
    ("The settings key of the NDA record", "fixtures.nda_settings_key", '[fixtures]\nnda_settings_key = "KEY"'),
    ("A repository to push to", "fixtures.repository", '[fixtures.repository]\nprovider = "gitlab"\nid = "123"'),
    *(
        (f"The identity `{name}`", f"identities.{name}", f'[identities.{name}]\ntoken_env = "{name.upper()}_TOKEN"')
        for name in get_args(IdentityName)
    ),
]


@click.command()
@target_options
@click.option("--force", is_flag=True, help="Replace an existing file.")
def command(force: bool, config: Path | None, **options: Any) -> int:
    """Look at a server, reading only, and write commented settings for it (to --config, or alticheck.toml)."""
    path = config or DEFAULT_SETTINGS
    if path.exists() and not force:
        raise NoVerdict(f"{path} exists; --force replaces it")
    plan = plan_from(allow="none", config=path if path.exists() else None, **options)
    if plan.embedded:
        raise NoVerdict("name the server, with --url or --stdio")
    offer = offer_of(plan)
    seen = run(msgspec.structs.replace(plan, depth="smoke"))
    foreseen = rehearse(msgspec.structs.replace(plan, allow=list(PERMISSIONS)), offer)
    sections = [
        *_target(plan, seen, offer.tools),
        *_kept(plan),
        *_fixtures(foreseen, _nda_project(plan)),
        _dialect(plan, seen),
    ]
    try:
        path.write_text("\n\n".join(sections) + "\n", "utf-8")
    except OSError as error:
        raise NoVerdict(f"cannot write {path}: {error.strerror}") from error
    click.echo(f"Wrote {path}: {len(offer.tools)} tools on offer. Next: alticheck check --allow all --dry-run")
    return 0


def _target(plan: Plan, seen: Report, tools: list[str]) -> Iterator[str]:
    settings = plan.settings
    server = _quoted(f"{seen.run.server_name} {seen.run.server_version}".strip())
    yield f"# Settings for alticheck. The token comes from ALTICHECK_TOKEN.\nformat = {FORMAT}"
    address = _line(("url",), settings.url) if settings.url else _line(("stdio",), settings.stdio)
    yield f"# The server calls itself {server} and speaks MCP {seen.run.revision}.\n{address}"
    yield (
        "# The tools on offer. One that vanishes fails the gate.\ntools = [\n"
        + "".join(f"    {_quoted(name)},\n" for name in tools)
        + "]"
    )


def _kept(plan: Plan) -> Iterator[str]:
    """What the replaced file or the options had set."""
    kept = msgspec.to_builtins(plan.settings)
    lines = [
        _line(path, value)
        for path, value in _flatten({key: kept[key] for key in kept if key not in _WRITTEN_ANEW}, ())
        if value is not None and (path, value) not in _DEFAULTS
    ]
    yield from ["\n".join(lines)] if lines else []


def _nda_project(plan: Plan) -> str:
    with suppress(ConnectFailed, Blocked, Untested, AssertionError), closing(connect(plan)) as session:
        if kinds.uuid(found := find_nda_project(session)):
            return str(found)
    return _SOME_ID


def _fixtures(foreseen: Report, nda_project: str) -> Iterator[str]:
    tested = {(each.tool, clause) for each in foreseen.checks if each.verdict != "untested" for clause in each.clauses}
    for title, words, lines in _FIXTURES:
        waiting = [each for each in foreseen.checks if each.verdict == "untested" and words in each.remedy]
        gained = {clause for each in waiting for clause in each.clauses if (each.tool, clause) not in tested}
        if waiting:
            gain = f"would enable {len(waiting)} more checks, and {len(gained)} more clauses on some tool"
            yield f"# {title} {gain}.\n" + "\n".join(
                f"# {line}" for line in lines.replace(_SOME_ID, nda_project).splitlines()
            )


def _dialect(plan: Plan, seen: Report) -> str:
    configured = plan.settings.dialect
    lines = [
        f"{'' if key in configured else '# '}{_quoted(key)} = {_quoted(path)}"
        for key, path in (seen.dialect | configured).items()
    ]
    return "\n".join(["# Where open fields were found. Uncomment a line only to correct it.", "[dialect]", *lines])


def _flatten(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        yield from _flatten(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


def _line(path: tuple[str, ...], value: object) -> str:
    key, option = ".".join(map(_key, path)), _OPTIONS.get(path)
    if option and SECRETS.redact(str(value)) != value:
        return f"# `{key}` is left out, as it holds a secret. Give {option} on the command line."
    return f"{key} = {_quoted(value)}"


def _key(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else _quoted(name)


def _quoted(value: object) -> str:
    """JSON's scalars are TOML's too, once a server's text has no unprintable character."""
    printable = "".join(each for each in value if each.isprintable()) if isinstance(value, str) else value
    return json.dumps(printable, ensure_ascii=False)


_OPTIONS = {("url",): "--url", ("stdio",): "--stdio", ("control", "url"): "--control-url"}
_WRITTEN_ANEW = ("format", "url", "stdio", "tools", "dialect")
_DEFAULTS = list(_flatten(msgspec.to_builtins(Plan().settings), ()))
