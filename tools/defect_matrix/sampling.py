"""Seeded samples of harder conditions: a target with only some of the equipment, and a defect behind a baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tools.defect_matrix.judging import Outcome, Verdict, judge
from tools.defect_matrix.running import IDENTITIES, Equipment, Matrix

from alticheck.plan import Selection
from alticheck_reports import baseline, causes, diff, gate
from alticheck_reports.model import Check, Report
from alticheck_simulator.defects import WHOLE_SERVER, Defect

_SHARES_OF_CONTROLS = (0.0, 0.5, 0.8)
_ANY_TOOL = "cloud.identity"


@dataclass(frozen=True)
class Subset:
    """A defect, on a target that has only some controls and identities."""

    defect: Defect
    equipment: Equipment

    def run(self, matrix: Matrix) -> Outcome:
        selection = _selection(matrix, self.defect)
        clean = matrix.run_once(selection, [], self.equipment)
        outcome = _judge(matrix, self.defect, matrix.run_once(selection, [self.defect], self.equipment))
        if wrong := [check.id for check in clean.checks if check.verdict in ("fail", "blocked")]:
            outcome.verdict, outcome.problem = "false-alarm", f"with no defect: {', '.join(wrong[:5])}"
        elif clean.summary.exit_code and not matrix.quick:
            outcome.verdict, outcome.problem = "false-alarm", f"with no defect: {clean.summary.reasons[0]}"
        outcome.conditions = str(self.equipment)
        return outcome


@dataclass(frozen=True)
class Pair:
    """A defect that comes after another was recorded in a baseline."""

    defect: Defect
    known: Defect

    def run(self, matrix: Matrix) -> Outcome:
        selection = _selection(matrix, self.known, self.defect)
        before, after = (matrix.run_once(selection, each) for each in ([self.known], [self.known, self.defect]))
        with TemporaryDirectory() as folder:
            gate.record(before, path := Path(folder, "baseline.toml"))
            gate.conclude(after, baseline.load(path))
        outcome = judge(self.defect, [check for check in after.checks if check.excuse is None], ())
        if before.summary.exit_code == 1:
            outcome.verdict, outcome.problem = "false-alarm", f"under its own baseline: {before.summary.reasons[0]}"
        elif after.summary.exit_code != 1:
            outcome.verdict, outcome.problem = _why_not_caught(matrix, self.defect, after)
        elif diff.compare(before, after).exit_code != 1:
            outcome.verdict, outcome.problem = "missed", "by `diff`"
        else:
            outcome.verdict = "caught"
        outcome.conditions, outcome.misblamed = f"after {self.known.name}", []
        return outcome


def subsets(matrix: Matrix, defects: list[Defect], size: int) -> Iterator[Subset]:
    controls = matrix.run_once(Selection(tools=[_ANY_TOOL]), []).run.controls
    random = Random(matrix.seed)
    for _ in range(size):
        share = random.choice(_SHARES_OF_CONTROLS)
        kept = [each for each in controls if random.random() < share]
        yield Subset(random.choice(defects), Equipment(kept, [each for each in IDENTITIES if random.random() < 0.5]))


def pairs(matrix: Matrix, defects: list[Defect], size: int) -> Iterator[Pair]:
    """Defects hide behind those of their own topic, so half of the pairs are drawn from one."""
    random = Random(matrix.seed)
    for _ in range(size):
        known = random.choice(defects)
        others = [each for each in defects if each is not known]
        near = [each for each in others if _topic(each) == _topic(known)]
        yield Pair(random.choice(near if near and random.random() < 0.5 else others), known)


def _topic(defect: Defect) -> str:
    return defect.name.partition("/")[0]


def _selection(matrix: Matrix, *defects: Defect) -> Selection:
    tools = {_ANY_TOOL if each.tool == WHOLE_SERVER else each.tool for each in defects}
    return Selection(tools=sorted(tools) if matrix.quick else [])


def _judge(matrix: Matrix, defect: Defect, report: Report) -> Outcome:
    outcome = judge(defect, report.checks, ())
    if outcome.verdict != "caught":
        outcome.verdict, outcome.problem = _why_not_caught(matrix, defect, report)
    return outcome


def _why_not_caught(matrix: Matrix, defect: Defect, report: Report) -> tuple[Verdict, str]:
    """What became of the checks that catch the defect when it is alone, on a target with all the equipment."""
    alone = matrix.run_once(_selection(matrix, defect), [defect])
    catchers = {check.id for check in alone.checks if judge(defect, [check], ()).verdict == "caught"}
    checks = [check for check in report.checks if check.id in catchers]
    if lacking := next((check for check in checks if _names_a_lack(check)), None):
        return "untested", f"{lacking.id}: {lacking.message}"
    if known := next((check for check in checks if check.excuse is not None), None):
        return "masked", f"{known.id} is known to fail"
    if checks and not any(set(check.clauses) & set(defect.clauses) for check in checks):
        return "untested", f"{checks[0].id} does not credit the clause"
    return "missed", ", ".join(f"{check.id}: {check.verdict}" for check in checks[:3]) or "no check catches it alone"


def _names_a_lack(check: Check) -> bool:
    if check.verdict == "untested":
        return bool(check.remedy)
    return check.verdict == "blocked" and check.blocked_by is not None and not causes.is_consequence(check)
