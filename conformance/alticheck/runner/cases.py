"""A collected test as a case: its check ids, and whether the plan selects it."""

import inspect
import traceback
import zlib
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

import pytest

from alticheck.calls.audit import RULES
from alticheck.marks import ATTRIBUTE, Spec
from alticheck.outcomes import Untested
from alticheck.plan import DEPTHS, Plan
from alticheck.selection import Subject, subject_selected, tool_selected
from alticheck_contract import TOOLS, Tool

SUITES = ("alticheck_scenarios.server", "alticheck.properties")
AUDIT_PREFIX = "replies/"


class TooShallow(Untested):
    """The run's depth leaves out one of the user's own checks, which they would otherwise take to have passed."""


@dataclass(frozen=True)
class Case:
    id: str
    spec: Spec
    subjects: tuple[Subject, ...]
    title: str
    code: CodeType
    shipped: bool
    """It belongs to one of `SUITES`."""
    own: bool = False
    """The user named its file, so it is reported even if the depth leaves it out."""
    rank: int = 0
    """Its place in the order in which all cases run."""

    def place_of(self, error: BaseException | None) -> str:
        """The last line of the check's own file that the error came through, or else the check's first line."""
        file, frames = self.code.co_filename, traceback.walk_tb(error.__traceback__ if error else None)
        lines = [self.code.co_firstlineno, *(line for frame, line in frames if frame.f_code.co_filename == file)]
        return f"{Path(file).name}:{lines[-1]}"


def case_of(item: pytest.Item) -> Case | None:
    if not isinstance(item, pytest.Function) or not hasattr(item.function, ATTRIBUTE):
        return None
    spec: Spec = getattr(item.function, ATTRIBUTE)
    name = item.originalname.removeprefix("test_")
    stem = f"{item.path.stem.removeprefix('test_')}/{name}".replace("_", "-")
    case_id = stem + item.name[len(item.originalname) :]
    if spec.each:
        tool = item.callspec.params["tool"]
        assert isinstance(tool, Tool)
        subjects = [Subject(case_id, tool, spec.subjects[tool.name])]
    else:
        several = len(spec.subjects) > 1
        subjects = [
            Subject(f"{case_id}[{TOOLS[tool].short}]" if several else case_id, TOOLS[tool], clauses)
            for tool, clauses in spec.subjects.items()
        ]
    code, shipped = inspect.unwrap(item.function).__code__, item.function.__module__.startswith(SUITES)
    return Case(case_id, spec, tuple(subjects), name.replace("_", " "), code, shipped)


def case_selected(plan: Plan, case: Case) -> bool:
    """Selecting a clause that every reply is judged on runs the checks that get replies."""
    selection = plan.selection
    if selection.shard and zlib.crc32(case.id.encode()) % selection.shard[1] != selection.shard[0] - 1:
        return False
    if any(subject_selected(plan, each) for each in case.subjects):
        return case.own or is_deep_enough(plan, case)
    return is_deep_enough(plan, case) and any(_gets_replies(plan, each.tool) for each in case.subjects)


def is_deep_enough(plan: Plan, case: Case) -> bool:
    """A check that is named by its id runs at any depth."""
    named = any(each.id in plan.selection.checks for each in case.subjects)
    return named or DEPTHS.index(case.spec.depth) <= DEPTHS.index(plan.depth)


def _gets_replies(plan: Plan, tool: Tool) -> bool:
    by_id = [each for each in plan.selection.checks if f"{each}/".startswith(AUDIT_PREFIX)]
    asked = any("[" not in each or each.endswith(f"[{tool.short}]") for each in by_id)
    return tool_selected(plan, tool) and (asked or not RULES.keys().isdisjoint(plan.selection.clauses))
