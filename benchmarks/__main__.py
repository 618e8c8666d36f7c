"""`python -m benchmarks [ROW…]`."""

import signal
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks import endurance, gate, peer, simulator, sizes, startup
from benchmarks.bench import Bench
from benchmarks.figures import HEADER, Figure, hardware, with_rows

ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "gate": gate.standard,
    "smoke": peer.smoke,
    "defects": peer.defects,
    "workers": gate.workers,
    "gateways": gate.gateways,
    "simulator": simulator.measure,
    "startup": startup.measure,
    "endurance": endurance.measure,
    "sizes": sizes.measure,
}
SLOW_ROWS = ("workers", "defects")
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seconds", type=click.FloatRange(1, 3600), default=20, show_default=True, help="For `endurance`.")
@click.option(
    "--mcp-assert",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path),
    help="An installed mcp-assert, for `smoke` and `defects`.",
)
@click.option("--write", is_flag=True, help="Replace the measured rows in docs/performance.md.")
def main(rows: tuple[str, ...], seconds: float, mcp_assert: Path | None, write: bool) -> None:
    """Print a Markdown table of ratios to baselines from the same run. The default is all rows but the slow ones."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    click.echo("\n".join([hardware(), "", *HEADER]))
    measured: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for row in rows or [each for each in ROWS if each not in SLOW_ROWS]:
            measured[row] = []
            for figure in ROWS[row](Bench(Path(folder), seconds, mcp_assert)):
                measured[row].append(figure.line(row))
                click.echo(figure.line(row))
            if write:
                PAGE.write_text(with_rows(PAGE.read_text("utf-8"), measured, ROWS), "utf-8")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
