"""Walking one machine: its examples, what it finds on the way, and a result for each of its tools."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from alticheck.outcomes import Blocked, Finding, StartOver, Untested, Violation
from alticheck.properties.engine.budget import Budget
from alticheck.properties.engine.drawing import run_example
from alticheck.properties.engine.example import Example
from alticheck.properties.engine.machine import Machine, Unsettled
from alticheck.properties.engine.rules import Rule, Step, rules_of
from alticheck.properties.engine.shrinking import shrink
from alticheck.session import Session
from alticheck_contract import Tool, tool_named

_STUMBLES_PER_RULE = 2
_SECOND_CHANCES = 3


class Walk:
    def __init__(self, session: Session, kind: type[Machine], waiting: Sequence[type[Machine]]) -> None:
        self._session = session
        self._kind = kind
        self._budget = Budget(session, waiting)
        self._example = Example(session, kind)
        self._findings: dict[str, Finding] = {}
        self._blocks: dict[str, Exception] = {}
        self._excuses: dict[str, Exception] = {}
        """Why a tool was not judged, should it turn out so."""
        self._stumbles: Counter[Rule] = Counter()
        self._start_overs = 0
        self._rules: list[Rule] = []
        for rule in rules_of(kind):
            if obstacle := rule.obstacle(session, kind.uses):
                self._excuses = {each.name: obstacle for each in (rule.tool, *rule.uses)} | self._excuses
            else:
                self._rules.append(rule)

    def run(self) -> None:
        self._run_example(self._rules, 0)
        for number in range(1, 1 + _SECOND_CHANCES):
            self._run_example([each for each in self._rules if not self._is_decided(each.tool)], number)
        for number in count(1 + _SECOND_CHANCES):
            if not (self._budget.is_deep and any(map(self._is_open, self._rules)) and self._renew()):
                break
            self._run_example(self._rules, number)
        for tool in map(tool_named, self._kind.judges):
            if outcome := self._outcome(tool):
                self._session.record.outcomes[tool.name] = outcome

    def _run_example(self, rules: list[Rule], number: int) -> None:
        def take(step: Step) -> bool:
            if self._is_open(step.rule):
                self._take(step)
            in_time = self._budget.is_deep or number <= _SECOND_CHANCES
            return in_time and self._session.quota.seconds_left > 0

        rounds = 1 if 0 < number <= _SECOND_CHANCES else self._kind.rounds
        if any(map(self._is_open, rules)) and self._session.quota.seconds_left > 0:
            seed = f"{self._session.plan.seed}/{self._kind.__name__}/{number}"
            run_example(rules, seed, rounds * sum(each.weight for each in rules), take)

    def _renew(self) -> bool:
        """Move to a new project if the billable cap allows. Otherwise the present one has to do, while it lasts."""
        if not self._budget.affords(self._kind):
            return self._example.has_begun
        self._restart()
        return True

    def _restart(self) -> None:
        self._example.end()
        self._session.record.condense()
        self._example = Example(self._session, self._kind)

    def _take(self, step: Step) -> None:
        try:
            for tool, clause in self._example.take(step):
                self._session.record.judged.setdefault(tool, set()).add(clause)
            return
        except Unsettled:
            pass
        except StartOver as cause:
            self._excuses[step.rule.tool.name] = cause
            self._start_overs += 1
            if self._start_overs > 1:
                self._session.quota.slow_down()
        except Exception as cause:
            self._stumble(step.rule, cause)
        self._stumbles[step.rule] += 1
        self._restart()

    def _stumble(self, rule: Rule, cause: Exception) -> None:
        is_finding = isinstance(cause, Violation) and cause.tool.short in self._kind.judges
        for each in [rule] if self._example.has_begun else self._rules:
            if is_finding or isinstance(cause, Untested):
                self._excuses |= {tool.name: cause for tool in (each.tool, *each.uses)}
            else:
                self._blocks.setdefault(each.tool.name, cause)
                self._excuses |= {tool.name: cause for tool in each.uses}
            if isinstance(cause, Untested) or not self._example.has_begun:
                self._stumbles[each] = _STUMBLES_PER_RULE
        if isinstance(cause, Violation) and is_finding and cause.tool.name not in self._findings:
            self._findings[cause.tool.name] = self._shrunk(cause)

    def _shrunk(self, violation: Violation) -> Finding:
        steps, finding = self._example.steps, Finding(violation, self._example.events, len(self._example.steps))
        self._example.end()
        self._budget.begin_shrinking()

        def replay(fewer: list[Step]) -> list[Step] | None:
            nonlocal finding
            again, taken = self._replay(fewer)
            if again is None or (again.tool, again.clause) != (violation.tool, violation.clause):
                return None
            finding = again
            return taken

        finding_again = shrink(steps, replay, self._budget.can_shrink) is not None
        finding.reproduced, finding.steps_at_first = finding_again, len(steps)
        return finding

    def _replay(self, steps: list[Step]) -> tuple[Finding | None, list[Step]]:
        record, quota = self._session.record, self._session.quota
        events, billed, example = len(record.events), quota.billable_calls, Example(self._session, self._kind)
        try:
            for step in steps:
                example.take(step)
        except Violation as violation:
            return Finding(violation, example.events, len(example.steps)), example.steps
        except (Blocked, Untested, StartOver, Unsettled):
            pass
        finally:
            example.end()
            self._budget.note_replay(len(record.events) - events, quota.billable_calls - billed)
        return None, steps

    def _is_open(self, rule: Rule) -> bool:
        """A rule that keeps ending its example is left out, so that the others get their turn."""
        return self._stumbles[rule] < _STUMBLES_PER_RULE

    def _is_decided(self, tool: Tool) -> bool:
        return any(tool.name in each for each in (self._findings, self._blocks, self._session.record.judged))

    def _outcome(self, tool: Tool) -> Exception | None:
        if self._is_decided(tool):
            return self._findings.get(tool.name) or self._blocks.get(tool.name)
        if self._session.quota.seconds_left <= 0:
            return Untested("the run's time was up", remedy="raise --max-time")
        unreached = Untested(f"no step came to judge {tool.short}", remedy="try another --seed, or --depth deep")
        return self._excuses.get(tool.name, unreached)
