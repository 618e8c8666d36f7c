"""`alticheck serve`: run the simulator."""

import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from alticheck.client.scenario import named
from alticheck.client.stage import Stage, small_world
from alticheck.errors import NoVerdict
from alticheck_simulator import Cloud
from alticheck_simulator.chaos import chaos
from alticheck_simulator.cloud import Modifier
from alticheck_simulator.dialects import dialect
from alticheck_simulator.profiles import PROFILES
from alticheck_simulator.world_file import WorldError, load_world
from alticheck_simulator.worlds.default_world import default_world

DEFAULT_PORT = 8765

_FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class _Options:
    port: int | None
    stdio: bool
    info: Path | None
    seed: int
    journal: Path | None
    clock: str
    event_stream: bool
    world: Path | None
    profile: str
    dialect: int | None
    describe: bool
    defect: tuple[str, ...]
    list_defects: bool
    auto_consent: str | None
    token_lifetime: int | None
    anonymous: str | None
    scenario: str | None
    chaos: bool


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"The loopback port; 0 picks one. [default: {DEFAULT_PORT}]"
)
@click.option("--stdio", is_flag=True, help="Serve on standard input and output, as ALTICHECK_TOKEN or the owner.")
@click.option("--info", type=_FILE, help="Once ready, write the URLs and tokens to this JSON file.")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides the world's ids, names and tokens.")
@click.option("--journal", type=_FILE, help="Record every call in this JSON Lines file.")
@click.option(
    "--clock",
    type=click.Choice(["real", "manual"]),
    default="real",
    show_default=True,
    help="A manual clock moves only through the control API.",
)
@click.option("--event-stream", is_flag=True, help="Answer tool requests with an event stream, not JSON.")
@click.option("--world", type=_FILE, help="Load users, projects and faults from this TOML file.")
@click.option(
    "--profile",
    type=click.Choice(list(PROFILES)),
    default="full",
    show_default=True,
    help="The catalogue: all tools, the plugin's five, or a local process's (with --stdio).",
)
@click.option("--dialect", type=int, metavar="SEED", help="Choose otherwise wherever the contract is open.")
@click.option("--describe", is_flag=True, help="Print the choices of --dialect as JSON, and exit.")
@click.option("--defect", multiple=True, metavar="NAME", help="Plant a defect, to watch the gate catch it. Repeatable.")
@click.option("--list-defects", is_flag=True, help="Print the defects with their clauses, and exit.")
@click.option("--auto-consent", metavar="NAME", help="Grant each OAuth request as this token's user, with no page.")
@click.option("--token-lifetime", type=click.IntRange(1, 10**9), metavar="SECONDS", help="Let OAuth tokens expire.")
@click.option("--anonymous", metavar="NAME", help="Serve requests that have no token as this token's user.")
@click.option("--scenario", metavar="NAME", help="Set up a client scenario, and print its prompt.")
@click.option("--chaos", is_flag=True, help="Plant random faults, decided by --seed.")
def command(**given: Any) -> int:
    """Run the simulator on loopback or stdio.

    With --stdio, --port or --info also opens a port to the same world, with the control API.
    """
    options = _Options(**given)
    if options.describe:
        _describe(options.dialect)
        return 0
    if options.list_defects:
        _list_defects()
        return 0
    make_cloud = _cloud_maker(options)  # first, so that a bad option leaves an earlier journal as it was
    with ExitStack() as stack:
        listener = None
        if not options.stdio or options.port is not None or options.info:
            usual_port = 0 if options.stdio else DEFAULT_PORT
            listener = stack.enter_context(_listen(usual_port if options.port is None else options.port))
        sink = stack.enter_context(_open_journal(options.journal)) if options.journal else None
        cloud = make_cloud(journal_sink=sink)
        if options.scenario:
            stack.enter_context(_staged(cloud, options.scenario, options.dialect))
        stop = None if options.stdio else _stop_on_signal()
        if listener:
            stack.enter_context(_serve_on(listener, cloud, options))
        if stop:
            stop.wait()
        else:
            _serve_stdio(cloud, own_authorization=options.profile == "local")
    return 0


def _describe(seed: int | None) -> None:
    if seed is None:
        raise NoVerdict("--describe needs --dialect SEED")
    click.echo(msgspec.json.format(msgspec.json.encode(dialect(seed).describe())))


def _list_defects() -> None:
    from alticheck_simulator.defects import DEFECTS

    for each in DEFECTS.values():
        click.echo(f"{each.name}\t{each.tool}\t{','.join(each.clauses)}\t{each.description}")


def _defects(names: tuple[str, ...]) -> list[Modifier]:
    from alticheck_simulator.defects import UnknownDefect, defect

    try:
        return [defect(name) for name in names]
    except UnknownDefect as error:
        raise NoVerdict(str(error)) from None


def _cloud_maker(options: _Options) -> partial[Cloud]:
    if options.profile == "local" and not options.stdio:
        raise NoVerdict("--profile local is a local process, so it needs --stdio")
    try:
        populate: Modifier = load_world(options.world) if options.world else default_world
    except WorldError as error:
        raise NoVerdict(str(error)) from None
    modifiers = [PROFILES[options.profile]]
    if options.dialect is not None:
        modifiers.append(dialect(options.dialect))
    if options.defect:
        modifiers += _defects(options.defect)
    if options.scenario:
        if options.world:
            raise NoVerdict("a scenario has its own world, so --scenario does not go with --world")
        named(options.scenario)
        populate = small_world
    if options.chaos:
        modifiers.append(chaos)
    make = partial(Cloud, options.seed, populate=populate, modifiers=modifiers, real_time=options.clock == "real")
    for option, name in (("--auto-consent", options.auto_consent), ("--anonymous", options.anonymous)):
        if name is not None and name not in (names := make().tokens):
            raise NoVerdict(f"{option} takes the name of a token: {', '.join(names)}")
    return make


@contextmanager
def _staged(cloud: Cloud, scenario: str, dialect: int | None) -> Iterator[None]:
    stage = Stage(cloud, attended=True, dialect=dialect)
    stage.begin(named(scenario).set_up)
    click.echo(f"Give the client this prompt:\n\n{stage.brief.prompt}\n", err=True)
    yield
    stage.finish(None)


def _listen(port: int) -> socket.socket:
    from alticheck_simulator.serving.http import listen

    try:
        return listen(port)
    except OSError as error:
        raise NoVerdict(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; --port 0 picks one") from None


def _open_journal(path: Path) -> BinaryIO:
    try:
        return path.open("wb")
    except OSError as error:
        raise NoVerdict(f"cannot write the journal {path}: {error.strerror}") from None


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


@contextmanager
def _serve_on(listener: socket.socket, cloud: Cloud, options: _Options) -> Iterator[None]:
    from alticheck_simulator.serving.http import serve_http
    from alticheck_simulator.serving.oauth import SignIn

    info_file, sign_in = options.info, SignIn(options.auto_consent, options.token_lifetime, options.anonymous)
    with serve_http(cloud, listener, event_stream=options.event_stream, sign_in=sign_in) as info:
        if info_file:
            _write_privately(info_file, msgspec.json.format(msgspec.json.encode(info)) + b"\n")
        lines = {"MCP": info.url, "control API": info.control_url}
        if not info_file:
            lines |= {"control token": info.control_token}
            lines |= {f"{name} token": token for name, token in info.tokens.items()}
        click.echo("\n".join(f"{label:<15} {value}" for label, value in lines.items()), err=True)
        yield


def _write_privately(path: Path, content: bytes) -> None:
    """Whoever waits for the file finds all of it, and only its owner can read it."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            path.write_bytes(content)
            return
        with tempfile.NamedTemporaryFile(dir=path.resolve().parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path.resolve())
    except OSError as error:
        raise NoVerdict(f"cannot write {path}: {error.strerror}") from None


def _serve_stdio(cloud: Cloud, *, own_authorization: bool) -> None:
    from alticheck_simulator.serving.stdio import serve_stdio

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # KeyboardInterrupt would wait for the thread that reads the input
    token = "" if own_authorization else os.environ.get("ALTICHECK_TOKEN", "")
    serve_stdio(cloud, token if token in cloud.world.connections else cloud.tokens["owner"])
