"""`alticheck serve`: run the simulator."""

import os
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from alticheck.errors import NoVerdict
from alticheck_simulator import Cloud, dialects

DEFAULT_PORT = 8765

_FILE = click.Path(dir_okay=False, path_type=Path)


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
@click.option("--dialect", type=int, metavar="SEED", help="Speak one of the legal dialects.")
def command(
    port: int | None,
    stdio: bool,
    info: Path | None,
    seed: int,
    journal: Path | None,
    clock: str,
    event_stream: bool,
    dialect: int | None,
) -> int:
    """Run the simulator on loopback or stdio.

    With --stdio, --port or --info also opens a port to the same world, with the control API.
    """
    with ExitStack() as stack:
        listener = None
        if not stdio or port is not None or info:
            listener = stack.enter_context(_listen((0 if stdio else DEFAULT_PORT) if port is None else port))
        sink = stack.enter_context(_open_journal(journal)) if journal else None
        cloud = Cloud(
            seed,
            modifiers=[] if dialect is None else [dialects.dialect(dialect)],
            real_time=clock == "real",
            journal_sink=sink,
        )
        stop = None if stdio else _stop_on_signal()
        if listener:
            stack.enter_context(_serve_on(listener, cloud, info, event_stream))
        if stop:
            stop.wait()
        else:
            _serve_stdio(cloud)
    return 0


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
def _serve_on(listener: socket.socket, cloud: Cloud, info_file: Path | None, event_stream: bool) -> Iterator[None]:
    from alticheck_simulator.serving.http import serve_http

    with serve_http(cloud, listener, event_stream=event_stream) as info:
        if info_file:
            _write_privately(info_file, msgspec.json.format(msgspec.json.encode(info)) + b"\n")
        lines = {"MCP": info.url, "control API": info.control_url}
        if not info_file:
            lines |= {"control token": info.control_token}
            lines |= {f"{name} token": token for name, token in info.tokens.items()}
        click.echo("\n".join(f"{label:<16}{value}" for label, value in lines.items()), err=True)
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


def _serve_stdio(cloud: Cloud) -> None:
    from alticheck_simulator.serving.stdio import serve_stdio

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # KeyboardInterrupt would wait for the thread that reads the input
    token = os.environ.get("ALTICHECK_TOKEN", "")
    serve_stdio(cloud, token if token in cloud.world.connections else cloud.tokens["owner"])
