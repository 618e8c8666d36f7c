"""What a run's report says about the defect that was planted."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Literal

import msgspec

from alticheck_contract import PREFIX
from alticheck_reports.model import Check
from alticheck_simulator.defects import WHOLE_SERVER, Defect

Verdict = Literal["caught", "other-clause", "blocked", "missed", "error", "untested", "masked", "false-alarm"]


class Outcome(msgspec.Struct, rename="camel", kw_only=True):
    name: str
    tool: str
    clauses: list[str]
    verdict: Verdict
    """Only `caught` counts. `other-clause`: its tool failed, but no failed check cites its clause.

    In a sample, two more are in order. `untested`: a check that would catch it says what it lacks. `masked`: those
    that would are in the baseline, and fail as they did.
    """
    conditions: str = ""
    """What was drawn for a sample."""
    failed: list[str] = []
    blocked: list[str] = []
    misblamed: list[str] = []
    """The tools that failed and that the defect does not affect."""
    problem: str = ""
    seconds: float = 0.0

    @property
    def good(self) -> bool:
        return self.verdict in ("caught", "untested", "masked") and not self.misblamed


def stem(check_id: str) -> str:
    return check_id.partition("[")[0]


def affects(defect: Defect, tool: str) -> bool:
    return any(fnmatchcase(tool.removeprefix(PREFIX), glob) for glob in (defect.tool, *defect.also))


def judge(defect: Defect, checks: Iterable[Check], unsound: Collection[str]) -> Outcome:
    """`unsound` are the checks that fail or are blocked with no defect, and so prove nothing."""
    telling = [check for check in checks if check.id not in unsound]
    failed = [check for check in telling if check.verdict == "fail"]
    blocked = [check.id for check in telling if check.verdict == "blocked"]
    own = [check for check in failed if defect.tool in (WHOLE_SERVER, check.tool.removeprefix(PREFIX))]
    verdict: Verdict = "other-clause" if own else "blocked" if blocked else "missed"
    if any(clause in defect.clauses for check in own for clause in check.clauses):
        verdict = "caught"
    others = {check.tool.removeprefix(PREFIX) for check in failed if check.tool and not affects(defect, check.tool)}
    return Outcome(
        name=defect.name,
        tool=defect.tool,
        clauses=list(defect.clauses),
        verdict=verdict,
        failed=[check.id for check in failed],
        blocked=blocked,
        misblamed=sorted(others),
    )


def unjudged(defect: Defect, problem: str) -> Outcome:
    return Outcome(name=defect.name, tool=defect.tool, clauses=list(defect.clauses), verdict="error", problem=problem)
