"""The decorators that make a function a check."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from alticheck.plan import Depth
from alticheck_contract import CLAUSES, Tool, tool_named

F = TypeVar("F", bound=Callable[..., object])

ATTRIBUTE = "alticheck_spec"


@dataclass(frozen=True)
class Spec:
    subjects: Mapping[str, tuple[str, ...]]
    """The clauses, by full tool name."""
    each: bool
    """Run once per tool, which the `tool` argument gives; otherwise one run judges them all."""
    depth: Depth
    needs: tuple[str, ...]
    alone: bool
    verifies: bool
    calls_its_tool: bool = True
    basic: bool = False
    together: bool = False


def checks(
    *clauses: str,
    tool: str | Iterable[Tool | str],
    depth: Depth = "standard",
    needs: Iterable[str] = (),
    alone: bool = False,
    verifies: bool = True,
    calls_its_tool: bool = True,
    basic: bool = False,
) -> Callable[[F], F]:
    """Declare what a check judges.

    tool: a short name, or several tools, for each of which the check runs with that `tool` as an argument.
    depth: the shallowest depth that runs it.
    needs: the capabilities of the control API without which the check is untested; `fault:ACTION` for a fault.
    alone: it disturbs the whole server or the whole account, so no other check runs beside it.
    verifies: False if it calls the tool successfully only to show that the valid call works, so cannot make it pass.
    calls_its_tool: False if it only looks at the tool's definition, and so needs no permission.
    basic: it shows a basic use of the tool, as every `smoke` check does. It runs early, and when it fails, failed
        checks of other tools that depend on this tool count as blocked by it.
    """
    tools = [tool] if isinstance(tool, str) else tool
    subjects = {one.name if isinstance(one, Tool) else tool_named(one).name: clauses for one in tools}
    each, basic = not isinstance(tool, str), basic or depth == "smoke"
    return _mark(Spec(subjects, each, depth, tuple(needs), alone, verifies, calls_its_tool, basic))


def checks_each(clause_by_tool: Mapping[str, str], *, needs: Iterable[str] = ()) -> Callable[[F], F]:
    """A rule across tools, where each tool has a clause of its own."""
    subjects = {tool_named(tool).name: (clause,) for tool, clause in clause_by_tool.items()}
    return _mark(Spec(subjects, True, "standard", tuple(needs), False, False))


def checks_together(
    subjects: Mapping[str, Iterable[str]], *, depth: Depth = "standard", basic: bool = False
) -> Callable[[F], F]:
    """One run that gives a result for each of several tools, as a state machine does.

    It puts what went wrong for a tool into `session.record.outcomes`. A tool that it never called is untested.
    """
    named = {tool_named(tool).name: tuple(clauses) for tool, clauses in subjects.items()}
    return _mark(Spec(named, False, depth, (), False, True, basic=basic or depth == "smoke", together=True))


def _mark(spec: Spec) -> Callable[[F], F]:
    if unknown := {clause for clauses in spec.subjects.values() for clause in clauses} - CLAUSES.keys():
        raise ValueError(f"no such clause: {', '.join(sorted(unknown))}")

    def mark(function: F) -> F:
        setattr(function, ATTRIBUTE, spec)
        return function

    return mark
