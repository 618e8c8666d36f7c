"""Running one machine: its examples, the failures that they meet, and a result for each of its tools."""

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
from alticheck.topics.modelling.machine import Machine, UnknownState
from alticheck.topics.modelling.rules import Rule, Step, rules_of
from alticheck_contract import Tool, tool_named

_ERRORS_PER_RULE = 2
"""A rule that has ended this many examples is left out, so that the others get their turn."""
_CATCH_UP_EXAMPLES = 3
"""Short examples after the first, with only the rules of tools that have no result yet."""


class MachineRun:
    def __init__(self, session: Session, kind: type[Machine], waiting: Sequence[type[Machine]]) -> None:
        self._session = session
        self._kind = kind
        self._budget = Budget(session, waiting)
        self._never_abandoned: set[str] = set()
        """The tools whose abandoned call has ended an example, as further ones would too."""
        self._example = self._new_example()
        self._failures: dict[str, Violation] = {}
        self._blocked: dict[str, Exception] = {}
        self._untested: dict[str, Exception] = {}
        """The reason to give for a tool if no step tests it."""
        self._cut_short: dict[str, CutShort] = {}
        """The tools that missed some steps because the run reached one of its bounds."""
        self._errors: Counter[Rule] = Counter()
        self._start_overs = 0
        self._rules: list[Rule] = []
        for rule in rules_of(kind):
            if missing := rule.why_untested(session, kind.uses):
                self._untested = {each.name: missing for each in (rule.tool, *rule.uses)} | self._untested
            else:
                self._rules.append(rule)

    def run(self, wanted: Collection[str]) -> None:
        """A deep run ends early once all the `wanted` tools have failed, as they do when a failure is rerun."""
        self._run_example(self._rules, 0)
        for number in range(1, 1 + _CATCH_UP_EXAMPLES):
            self._run_example([each for each in self._rules if not self._has_result(each.tool)], number)
        for number in count(1 + _CATCH_UP_EXAMPLES):
            has_work = any(map(self._is_active, self._rules)) and any(each not in self._failures for each in wanted)
            if not (self._budget.has_extra_time and has_work and self._renew()):
                break
            self._run_example(self._rules, number)
        for tool in map(tool_named, self._kind.judges):
            if outcome := self._outcome(tool):
                self._session.record.outcomes[tool.name] = outcome

    def _run_example(self, rules: list[Rule], number: int) -> None:
        def take(step: Step) -> bool:
            if self._is_active(step.rule):
                self._take(step)
            late = self._session.quota.out_of_time()
            if late and number == 0:
                self._cut_short |= {each.tool.name: late for each in rules}
            return not late and (self._budget.has_extra_time or number <= _CATCH_UP_EXAMPLES)

        rounds = 1 if 0 < number <= _CATCH_UP_EXAMPLES else self._kind.rounds
        if any(map(self._is_active, rules)) and self._session.quota.seconds_left > 0:
            seed = f"{self._session.plan.seed}/{self._kind.__name__}/{number}"
            run_example(rules, seed, rounds * sum(each.weight for each in rules), take)

    def _renew(self) -> bool:
        """Move to a new project if the billable cap allows. Otherwise go on in the current one, if there is one."""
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
        except UnknownState as cause:
            self._never_abandoned.add(cause.abandoned)
        except StartOver as cause:
            self._stop_if_billing_is_uncertain(earlier)
            self._untested[step.rule.tool.name] = cause
            self._start_overs += 1
            if self._start_overs > 1:
                self._session.quota.slow_down()
        except Exception as cause:
            self._stop_if_billing_is_uncertain(earlier)
            self._note_error(step.rule, cause)
        self._errors[step.rule] += 1
        self._restart()

    def _stop_if_billing_is_uncertain(self, first_event: int) -> None:
        """Stop after a call that may have been billed without an answer: a new example would send it again."""
        replies = [each.reply for each in self._session.record.events[first_event:] if each.reply]
        last = next((each for each in reversed(replies) if each.tool.billable), None)
        if last is None or last.succeeded or last.refused or self._session.plan.embedded:
            return
        cause = Blocked(f"{last.tool.short} may have been billed without an answer, so the steps end", needs=last.tool)
        self._untested = {tool_named(each).name: cause for each in self._kind.judges} | self._untested
        self._errors.update(dict.fromkeys(self._rules, _ERRORS_PER_RULE))

    def _note_error(self, rule: Rule, cause: Exception) -> None:
        is_failure = isinstance(cause, Violation) and cause.tool.short in self._kind.judges
        transcripts = self._session.record.transcripts
        for each in [rule] if self._example.has_begun else self._rules:
            for tool in (each.tool, *each.uses):
                transcripts.setdefault(tool.name, self._example.events)
            if is_failure or isinstance(cause, Untested):
                self._untested |= {tool.name: cause for tool in (each.tool, *each.uses)}
            else:
                self._blocked.setdefault(each.tool.name, cause)
                self._untested |= {tool.name: cause for tool in each.uses}
            if isinstance(cause, CutShort):
                self._cut_short[each.tool.name] = cause
            if isinstance(cause, Untested) or not self._example.has_begun:
                self._errors[each] = _ERRORS_PER_RULE
        if isinstance(cause, Violation) and is_failure and cause.tool.name not in self._failures:
            self._failures[cause.tool.name] = self._shrunk(cause)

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
        record, spending = self._session.record, self._session.spending
        events, billed = len(record.events), spending.own_calls
        try:
            for step in steps:
                example.take(step)
        except Violation as violation:
            return violation, example.events
        except (Blocked, Untested, StartOver, UnknownState):
            pass
        finally:
            example.end()
            self._budget.note_replay(len(record.events) - events, spending.own_calls - billed)
        return None, []

    def _is_active(self, rule: Rule) -> bool:
        return self._errors[rule] < _ERRORS_PER_RULE

    def _has_result(self, tool: Tool) -> bool:
        return any(tool.name in each for each in (self._failures, self._blocked, self._session.record.judged))

    def _outcome(self, tool: Tool) -> Exception | None:
        if self._has_result(tool):
            # A deep run always ends at a bound.
            cut = None if self._session.plan.depth == "deep" else self._cut_short.get(tool.name)
            return self._failures.get(tool.name) or self._blocked.get(tool.name) or cut
        unreached = Untested(f"no step tested {tool.short}", remedy="try another --seed, or --depth deep")
        return self._session.quota.out_of_time() or self._untested.get(tool.name, unreached)
