"""Timing the sides of a ratio."""

import time
from collections.abc import Callable


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def best(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """Each side's least time. The sides take turns, so that other work on the machine meets them alike."""
    times = [[side() for side in sides] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]
