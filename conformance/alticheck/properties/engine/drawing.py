"""Hypothesis's part: it draws one example's steps and takes them. It is imported only when a machine runs."""

from collections.abc import Callable, Sequence
from functools import cache
from random import Random
from typing import TYPE_CHECKING, Any, NoReturn

from alticheck.properties.engine.rules import Rule, Several, Step, Values

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_BACKEND = "alticheck-machines"


def run_example(rules: Sequence[Rule], seed: str, length: int, take: Callable[[Step], bool]) -> None:
    """Draw up to `length` steps, and `take` each until it answers false.

    Rules are dealt in rounds, so that even a single example reaches them all.
    """
    import hypothesis
    from hypothesis import stateful, strategies

    class Example(stateful.RuleBasedStateMachine):
        round: Sequence[Rule] = ()
        is_going = False

        @stateful.initialize(salt=strategies.integers(0, 2**62))
        def begin(self, salt: int) -> None:
            # Hypothesis always opens with its simplest example, which would spend every call on one rule.
            self.is_going = salt != 0

        @stateful.rule(data=strategies.data())
        def step(self, data: strategies.DataObject) -> None:
            if self.is_going:
                left = list(self.round) or [each for each in rules for _ in range(each.weight)]
                rule = left.pop(data.draw(strategies.integers(0, len(left) - 1)))
                self.round = left
                self.is_going = take(Step(rule, dict(zip(rule.arguments, data.draw(_arguments(rule)), strict=True))))

    _register_backend(Random(seed))
    settings = hypothesis.settings(
        backend=_BACKEND,
        database=None,
        deadline=None,
        derandomize=True,
        max_examples=2,
        phases=[hypothesis.Phase.generate],
        stateful_step_count=length + 1,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    stateful.run_state_machine_as_test(Example, settings=settings)


@cache
def _arguments(rule: Rule) -> "SearchStrategy[tuple[Any, ...]]":
    from hypothesis import strategies

    def strategy(values: Values) -> "SearchStrategy[Any]":
        if not isinstance(values, Several):
            return strategies.sampled_from(values)
        item = strategy(values.of)
        return strategies.one_of([strategies.tuples(*[item] * size) for size in range(values.least, values.most + 1)])

    return strategies.tuples(*map(strategy, rule.arguments.values()))


def _register_backend(random: Random) -> None:
    """The usual backend mixes in constants from whichever modules are loaded, and caches them in the user's folder.

    That would let the number of workers change a verdict. This one draws from the seed alone.
    """
    from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

    class Seeded(PrimitiveProvider):
        def draw_boolean(self, p: float = 0.5) -> bool:
            return random.random() < p

        def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
            return random.randint(min_value or 0, max_value or 0)

        def _undrawn(self, *_: Any, **__: Any) -> NoReturn:
            raise NotImplementedError("rules choose among listed values")

        draw_float = draw_string = draw_bytes = _undrawn

    AVAILABLE_PROVIDERS[_BACKEND] = Seeded
