"""What alticheck costs before it does anything."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import distribution

from benchmarks.bench import ALTICHECK, Bench
from benchmarks.figures import Figure, cost
from benchmarks.timing import best

ROUNDS = 10

_OF = '`python -c "import pytest"`'


def measure(bench: Bench) -> Iterator[Figure]:
    import_pytest = partial(bench.time, sys.executable, "-c", "import pytest")
    help_, baseline = best(ROUNDS, partial(bench.time, *ALTICHECK, "--help"), import_pytest)
    yield cost("`alticheck --help`", help_, baseline, _OF, at_most=1.5)

    what = "what the plugin adds to an unrelated pytest run"
    plugins = distribution("altifigence-conformance").entry_points.select(group="pytest11")
    if not plugins:
        yield Figure(what, "not measured: the installed package has no pytest plugin")
        return
    (bench.folder / "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    pytest = (sys.executable, "-m", "pytest", "--disable-plugin-autoload", "test_unrelated.py")
    load = [word for plugin in plugins for word in ("-p", plugin.module)]
    loaded, plain, baseline = best(
        ROUNDS, partial(bench.time, *pytest, *load), partial(bench.time, *pytest), import_pytest
    )
    yield cost(what, max(loaded - plain, 0), baseline, _OF, at_most=0.1)
