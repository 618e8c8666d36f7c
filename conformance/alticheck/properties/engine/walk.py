"""Walking one machine: its examples, what it finds on the way, and a result for each of its tools."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count

from alticheck.calls.record import Event
from alticheck.outcomes import Blocked, CutShort, Finding, StartOver, Untested, Violation
from alticheck.properties.engine.budget import Budget
from alticheck.properties.engine.drawing import run_example
from alticheck.properties.engine.example import Example
from alticheck.properties.engine.shrinking import shrink
from alticheck.resources.session import Session
from alticheck.topics.modelling.machine import Machine, Unsettled
from alticheck.topics.modelling.rules import Rule, Step, rules_of
from alticheck_contract import Tool, tool_named

_STUMBLES_PER_RULE = 2
_SECOND_CHANCES = 3


class Walk:
    def __init__(self, session: Session, kind: type[Machine], waiting: Sequence[type[Machine]]) -> None:
        self._session = session
        self._kind = kind
        self._budget = Budget(session, waiting)
        self._never_abandoned: set[str] = set()
        """The tools of which an abandoned call has cost an example, as further ones would."""
        self._example = self._new_example()
        self._findings: dict[str, Violation] = {}
        self._blocks: dict[str, Exception] = {}
        self._excuses: dict[str, Exception] = {}
        """Why a tool was not judged, should it turn out so."""
        self._cuts: dict[str, CutShort] = {}
        """The tools that a bound of the run kept from some of their steps."""
        self._stumbles: Counter[Rule] = Counter()
        self._start_overs = 0
        self._rules: list[Rule] = []
        for rule in rules_of(kind):
            if obstacle := rule.obstacle(session, kind.uses):
                self._excuses = {each.name: obstacle for each in (rule.tool, *rule.uses)} | self._excuses
            else:
                self._rules.append(rule)

    def run(self, wanted: Collection[str]) -> None:
        """A deep run ends early once all the `wanted` tools have failed, as they do when a failure is rerun."""
        self._run_example(self._rules, 0)
        for number in range(1, 1 + _SECOND_CHANCES):
            self._run_example([each for each in self._rules if not self._is_decided(each.tool)], number)
        for number in count(1 + _SECOND_CHANCES):
            has_work = any(map(self._is_open, self._rules)) and any(each not in self._findings for each in wanted)
            if not (self._budget.is_deep and has_work and self._renew()):
                break
            self._run_example(self._rules, number)
        for tool in map(tool_named, self._kind.judges):
            if outcome := self._outcome(tool):
                self._session.record.outcomes[tool.name] = outcome

    def _run_example(self, rules: list[Rule], number: int) -> None:
        def take(step: Step) -> bool:
            if self._is_open(step.rule):
                self._take(step)
            if number == 0 and self._session.quota.seconds_left <= 0:
                self._cuts |= {each.tool.name: _out_of_time() for each in rules}
            in_time = self._budget.is_deep or number <= _SECOND_CHANCES
            return in_time and self._session.quota.seconds_left > 0

        rounds = 1 if 0 < number <= _SECOND_CHANCES else self._kind.rounds
        if any(map(self._is_open, rules)) and self._session.quota.seconds_left > 0:
            seed = f"{self._session.plan.seed}/{self._kind.__name__}/{number}"
            run_example(rules, seed, rounds * sum(each.weight for each in rules), take)

    def _renew(self) -> bool:
        """Move to a new project if the billable cap allows. Otherwise the present one has to do, while it lasts."""
        if not self._budget.affords(self._kind):
            self._example.forget_events()
            return self._example.has_begun
        self._restart()
        return True

    def _restart(self) -> None:
        self._example.end()
        self._session.record.condense()
        self._example = self._new_example()

    def _new_example(self) -> Example:
        return Example(self._session, self._kind, self._never_abandoned)

    def _take(self, step: Step) -> None:
        earlier = len(self._session.record.events)
        try:
            for tool, clause in self._example.take(step):
                self._session.record.judged.setdefault(tool, set()).add(clause)
            return
        except Unsettled as cause:
            self._never_abandoned.add(cause.abandoned)
        except StartOver as cause:
            self._stop_if_unsettled(earlier)
            self._excuses[step.rule.tool.name] = cause
            self._start_overs += 1
            if self._start_overs > 1:
                self._session.quota.slow_down()
        except Exception as cause:
            self._stop_if_unsettled(earlier)
            self._stumble(step.rule, cause)
        self._stumbles[step.rule] += 1
        self._restart()

    def _stop_if_unsettled(self, first_event: int) -> None:
        """End the walk after a call that may have been billed without an answer: a new example would send it again."""
        replies = [each.reply for each in self._session.record.events[first_event:] if each.reply]
        last = next((each for each in reversed(replies) if each.tool.billable), None)
        if last is None or last.succeeded or last.refused or self._session.plan.embedded:
            return
        cause = Blocked(f"{last.tool.short} may have been billed without an answer, so the steps end", needs=last.tool)
        self._excuses = {tool_named(each).name: cause for each in self._kind.judges} | self._excuses
        self._stumbles.update(dict.fromkeys(self._rules, _STUMBLES_PER_RULE))

    def _stumble(self, rule: Rule, cause: Exception) -> None:
        is_finding = isinstance(cause, Violation) and cause.tool.short in self._kind.judges
        transcripts = self._session.record.transcripts
        for each in [rule] if self._example.has_begun else self._rules:
            for tool in (each.tool, *each.uses):
                transcripts.setdefault(tool.name, self._example.events)
            if is_finding or isinstance(cause, Untested):
                self._excuses |= {tool.name: cause for tool in (each.tool, *each.uses)}
            else:
                self._blocks.setdefault(each.tool.name, cause)
                self._excuses |= {tool.name: cause for tool in each.uses}
            if isinstance(cause, CutShort):
                self._cuts[each.tool.name] = cause
            if isinstance(cause, Untested) or not self._example.has_begun:
                self._stumbles[each] = _STUMBLES_PER_RULE
        if isinstance(cause, Violation) and is_finding and cause.tool.name not in self._findings:
            self._findings[cause.tool.name] = self._shrunk(cause)

    def _shrunk(self, violation: Violation) -> Violation:
        steps, transcripts = self._example.steps, self._session.record.transcripts
        transcripts[violation.tool.name] = self._example.events
        if not self._budget.may_replay(self._kind, self._example.events):
            return violation
        self._example.end()
        self._budget.begin_shrinking()

        def replay(fewer: list[Step]) -> list[Step] | None:
            nonlocal violation
            example = self._new_example()
            again, events = self._replay(example, fewer)
            if again is None or (again.tool, again.clause) != (violation.tool, violation.clause):
                return None
            violation, transcripts[again.tool.name] = again, events
            return example.steps

        smallest = shrink(steps, replay, self._budget.can_shrink)
        return Finding(violation, len(smallest or steps), len(steps), reproduced=smallest is not None)

    def _replay(self, example: Example, steps: list[Step]) -> tuple[Violation | None, list[Event]]:
        record, quota = self._session.record, self._session.quota
        events, billed = len(record.events), quota.billable_calls
        try:
            for step in steps:
                example.take(step)
        except Violation as violation:
            return violation, example.events
        except (Blocked, Untested, StartOver, Unsettled):
            pass
        finally:
            example.end()
            self._budget.note_replay(len(record.events) - events, quota.billable_calls - billed)
        return None, []

    def _is_open(self, rule: Rule) -> bool:
        """A rule that keeps ending its example is left out, so that the others get their turn."""
        return self._stumbles[rule] < _STUMBLES_PER_RULE

    def _is_decided(self, tool: Tool) -> bool:
        return any(tool.name in each for each in (self._findings, self._blocks, self._session.record.judged))

    def _outcome(self, tool: Tool) -> Exception | None:
        if self._is_decided(tool):
            cut = (
                None if self._session.plan.depth == "deep" else self._cuts.get(tool.name)
            )  # a deep walk ends by a bound
            return self._findings.get(tool.name) or self._blocks.get(tool.name) or cut
        if self._session.quota.seconds_left <= 0:
            return _out_of_time()
        unreached = Untested(f"no step came to judge {tool.short}", remedy="try another --seed, or --depth deep")
        return self._excuses.get(tool.name, unreached)


def _out_of_time() -> CutShort:
    return CutShort("the run's time was up", remedy="raise --max-time")
