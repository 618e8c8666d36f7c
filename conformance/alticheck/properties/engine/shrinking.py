"""Making a failing example small. Every try costs calls, so whole steps go first, and arguments after them."""

from collections.abc import Callable, Iterator
from typing import Any

from alticheck.topics.modelling.rules import Several, Step, Values

_LONGEST_REPLAY = 200

Replay = Callable[[list[Step]], list[Step] | None]
"""Takes the steps on a new project. Returns those up to the same failure, or None if it did not recur."""


def shrink(steps: list[Step], replay: Replay, can_go_on: Callable[[], bool]) -> list[Step] | None:
    """The smallest steps that were seen to fail again, or None if not even all of them did."""
    guesses = (replay(each) for each in _short_guesses(steps) if len(each) < len(steps) and can_go_on())
    best = next(filter(None, guesses), None) or replay(steps[-_LONGEST_REPLAY:])
    if best is None:
        return None
    best = _with_fewer_steps(best, replay, can_go_on)
    for position in reversed(range(len(best))):
        for name in best[position].arguments if position < len(best) else ():
            best = _with_simpler_argument(best, position, name, replay, can_go_on)
    return best


def _short_guesses(steps: list[Step]) -> Iterator[list[Step]]:
    """Most failures need their own step and at most one more, and such tries are cheap."""
    yield steps[-1:]
    latest_of_each_rule = {each.rule: each for each in steps[:-1]}
    yield from ([earlier, steps[-1]] for earlier in latest_of_each_rule.values())
    yield from (steps[-size:] for size in (4, 8))


def _with_fewer_steps(best: list[Step], replay: Replay, can_go_on: Callable[[], bool]) -> list[Step]:
    size = len(best) // 2
    while size:
        start = 0
        while start < len(best) - 1 and can_go_on():
            smaller = replay(best[:start] + best[min(start + size, len(best) - 1) :])
            best, start = (smaller, start) if smaller else (best, start + size)
        size //= 2
    return best


def _with_simpler_argument(
    best: list[Step], position: int, name: str, replay: Replay, can_go_on: Callable[[], bool]
) -> list[Step]:
    while position < len(best):
        step = best[position]
        simpler = _simpler(step.arguments[name], step.rule.arguments[name])
        changed = (Step(step.rule, {**step.arguments, name: value}) for value in simpler)
        tries = (replay([*best[:position], each, *best[position + 1 :]]) for each in changed if can_go_on())
        if not (smaller := next(filter(None, tries), None)):
            break
        best = smaller
    return best


def _simpler(value: Any, values: Values) -> Iterator[object]:
    if not isinstance(values, Several):
        yield from [values[0]] if value != values[0] else []
        return
    if len(value) // 2 >= max(values.least, 2):
        yield from (value[: len(value) // 2], value[len(value) // 2 :])
    if len(value) > values.least:
        yield from (value[:at] + value[at + 1 :] for at in range(len(value)))
