"""Each family of tools at ten times its usual size, in process."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.figures import Figure, cost
from benchmarks.sized_worlds import FAMILIES, Operation
from benchmarks.timing import best, timed

SCALE = 10
ROUNDS = 25
PAGE_GROWTH = 2
SCAN_GROWTH = 1.5 * SCALE
"""Linear growth, with room for sorting and for the processor's caches."""


def measure(bench: Bench) -> Iterator[Figure]:
    for family in FAMILIES:
        for usual, large in zip(family(1), family(SCALE), strict=True):
            large_seconds, usual_seconds = best(ROUNDS, partial(_time, large), partial(_time, usual))
            most = SCAN_GROWTH if large.scans else PAGE_GROWTH
            yield cost(f"{large.what}; {large.size}", large_seconds, usual_seconds, usual.size, most)


def _time(operation: Operation) -> float:
    operation.prepare()
    return timed(operation.run)
