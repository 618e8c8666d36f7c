"""Hypothesis's part: it draws one example's steps and takes them. It is imported only when a machine runs."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NoReturn

from alticheck.topics.modelling.rules import Rule, Several, Step, Values

_BACKEND = "alticheck-machines"


def run_example(rules: Sequence[Rule], seed: str, length: int, take: Callable[[Step], bool]) -> None:
    """Draw up to `length` steps, and `take` each until it answers false.

    Rules and values are dealt like cards, none again before all have come, so that one short example reaches many.
    """
    import hypothesis
    from hypothesis import stateful, strategies

    escaped: list[Exception] = []

    def take_safely(step: Step) -> bool:
        """Hypothesis would answer an exception by replaying the example, on a server that has moved on."""
        try:
            return take(step)
        except Exception as error:
            escaped.append(error)
            return False

    class Example(stateful.RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.decks: dict[object, list[Any]] = {}
            self.is_going = True

        @stateful.initialize(salt=strategies.integers(0, 2**62))
        def begin(self, salt: int) -> None:
            # Hypothesis always opens with its simplest example, which would spend every call on one rule.
            hypothesis.assume(salt != 0)

        @stateful.rule(data=strategies.data())
        def step(self, data: strategies.DataObject) -> None:
            def deal(name: object, values: Values) -> Any:
                if isinstance(values, Several):
                    size = data.draw(strategies.integers(values.least, values.most))
                    return tuple(deal(name, values.of) for _ in range(size))
                deck = self.decks[name] = self.decks.get(name) or list(values)
                return deck.pop(data.draw(strategies.integers(0, len(deck) - 1)))

            if self.is_going:
                rule = deal("rules", [each for each in rules for _ in range(each.weight)])
                self.is_going = take_safely(
                    Step(rule, {name: deal((rule, name), each) for name, each in rule.arguments.items()})
                )

    _register_backend(Random(seed))
    settings = hypothesis.settings(
        backend=_BACKEND,
        database=None,
        deadline=None,
        derandomize=True,
        max_examples=1,
        phases=[hypothesis.Phase.generate],
        stateful_step_count=length + 1,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    stateful.run_state_machine_as_test(Example, settings=settings)
    if escaped:
        raise escaped[0]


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
