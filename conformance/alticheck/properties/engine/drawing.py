"""Drawing one example's steps with Hypothesis, which is imported only when a machine runs."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NoReturn

from alticheck.topics.modelling.rules import Rule, Several, Step, Values

_BACKEND = "alticheck-machines"


def run_example(rules: Sequence[Rule], seed: str, length: int, take: Callable[[Step], bool]) -> None:
    """Draw up to `length` steps, and `take` each until it answers false.

    Rules and values are drawn without replacement, so that one short example reaches many of them.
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
            self.undrawn: dict[object, list[object]] = {}
            self.is_running = True

        @stateful.initialize(salt=strategies.integers(0, 2**62))
        def begin(self, salt: int) -> None:
            # Hypothesis always opens with its simplest example, which would spend every call on one rule.
            hypothesis.assume(salt != 0)

        @stateful.rule(data=strategies.data())
        def step(self, data: strategies.DataObject) -> None:
            def draw(name: object, values: Values) -> Any:
                if isinstance(values, Several):
                    size = data.draw(strategies.integers(values.least, values.most))
                    return tuple(draw(name, values.of) for _ in range(size))
                left = self.undrawn[name] = self.undrawn.get(name) or list(values)
                return left.pop(data.draw(strategies.integers(0, len(left) - 1)))

            if self.is_running:
                rule = draw("rules", [each for each in rules for _ in range(each.weight)])
                arguments = {name: draw((rule, name), each) for name, each in rule.arguments.items()}
                self.is_running = take_safely(Step(rule, arguments))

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

        def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: object) -> int:
            return random.randint(min_value or 0, max_value or 0)

        def _unsupported(self, *_: object, **__: object) -> NoReturn:
            raise NotImplementedError("rules choose among listed values")

        draw_float = draw_string = draw_bytes = _unsupported

    AVAILABLE_PROVIDERS[_BACKEND] = Seeded
