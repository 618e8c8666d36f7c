"""Rules and steps as plain data, so that declaring a machine does not import Hypothesis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from alticheck.calls.guard import permission_for
from alticheck.outcomes import Untested
from alticheck.resources.session import Session
from alticheck_contract import Tool, tool_named

F = TypeVar("F", bound=Callable[..., None])

_ATTRIBUTE = "alticheck_rule"


@dataclass(frozen=True)
class Several:
    """An argument that is a tuple of `least` to `most` values."""

    of: "Values"
    least: int
    most: int


Values = Sequence[object] | Several
"""What an argument can be. The first value of a sequence is its simplest."""


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    tool: Tool
    uses: tuple[Tool, ...]
    controls: tuple[str, ...]
    weight: int
    arguments: Mapping[str, Values]

    def why_untested(self, session: Session, uses: Sequence[str]) -> Untested | None:
        """The tool, permission or control that the target lacks, if any. `uses` are the machine's own tools."""
        try:
            for tool in (self.tool, *self.uses, *map(tool_named, uses)):
                session.need_tool(tool)
                session.guard.need(permission_for(tool))
            session.control.need(*self.controls)
        except Untested as missing:
            return missing
        return None


@dataclass(frozen=True)
class Step:
    rule: Rule
    arguments: Mapping[str, object]


def rule(
    tool: str, /, *uses: str, controls: Sequence[str] = (), weight: int = 1, **arguments: Values
) -> Callable[[F], F]:
    """Make a machine's method a rule about `tool`, taken `weight` times in each round of steps.

    A rule can be taken in any state, and sets up what it lacks. So the steps depend on the seed alone, and any of them
    can be left out when a failure is shrunk.
    """

    def mark(method: F) -> F:
        others = tuple(map(tool_named, uses))
        setattr(method, _ATTRIBUTE, Rule(method.__name__, tool_named(tool), others, tuple(controls), weight, arguments))
        return method

    return mark


def rules_of(machine: type) -> list[Rule]:
    found = (getattr(getattr(machine, name), _ATTRIBUTE, None) for name in dir(machine))
    return [each for each in found if isinstance(each, Rule)]
