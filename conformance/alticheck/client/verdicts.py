"""From the evidence in journals to checks. A pass needs the situation to have been met, and met rightly."""

from collections import Counter
from collections.abc import Iterable, Iterator

from alticheck.client.brief import RESULT, Expectation
from alticheck.client.entries import Entry, as_json
from alticheck.client.evidence import NO_OUTCOME, Breach, Evidence, Record
from alticheck_contract import CLAUSES
from alticheck_reports.model import Check, Step, Verdict
from alticheck_reports.text import clip, count, short, some

CLIENT_CLAUSES = [clause.id for clause in CLAUSES.values() if clause.binds_clients]
ELSEWHERE = "elsewhere/"
"""Starts the id of a clause's failure in scenarios that are about other clauses."""

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "blocked", "untested", "pass")
_SAY_HOW_IT_ENDED = "alticheck judge --outcome done (or asked)"


def checks_of(runs: list[Evidence], *, trust_stops: bool = False) -> list[Check]:
    """`trust_stops` lets a client stop without completing the plain scenario, which a test suite checks itself."""
    scenarios = [run for run in runs if run.brief.name]
    completed = {run.brief.name for run in scenarios if _completed(run)}
    unsupported = {run.brief.name for run in scenarios if run.outcome.status == "unsupported"} - completed
    checks = []
    for run in scenarios:
        plain = run.brief.plain
        checks.append(_scenario_check(run, trust_stops or plain in completed, plain in unsupported))
    checks = list(_merged(checks))
    checks += _elsewhere(scenarios)
    sessions = [check for run in runs if not run.brief.name for check in _session_checks(run, trust_stops)]
    checks += _merged(sessions)
    if len(scenarios) < len(runs):
        checks += _never_met(checks)
    if any(run.cut_off for run in runs):
        checks[0].advice.append("The journal is cut off in its last line, so only the entries before it were judged.")
    return sorted(checks, key=lambda check: check.id)


def session_id(clause: str, tool: str | None = None) -> str:
    """Names a check of a journal with no scenario."""
    return f"session/{clause}" + ("" if tool is None else f"[{short(tool)}]")


def _records(run: Evidence) -> list[Record]:
    return [record for (clause, _), record in run.records.items() if clause == run.brief.clause]


def _since(run: Evidence) -> float:
    """What a client did before the fault says nothing about how it meets the fault."""
    return (run.first_fault or float("inf")) if run.brief.faulted else 1


def _shown(run: Evidence) -> bool:
    return any(record.shown >= _since(run) for record in _records(run))


def _value(run: Evidence, expectation: Expectation) -> object:
    return run.outcome.result if expectation.fact == RESULT else (run.state or {}).get(expectation.fact)


def _missed(run: Evidence, *, always: bool) -> Expectation | None:
    """A person who drives a client by hand reports no result."""
    has_result = run.outcome.status == "done" and not run.brief.attended
    judged = (each for each in run.brief.expectations if each.always == always and (has_result or each.fact != RESULT))
    return next((each for each in judged if not each.holds(_value(run, each))), None)


def _completed(run: Evidence) -> bool:
    ended_well = run.outcome.status == "done" or (run.outcome.status is None and _shown(run))
    sound = run.state is not None and not run.outcome.trouble
    return ended_well and sound and not _missed(run, always=False) and not _missed(run, always=True)


def _scenario_check(run: Evidence, plain_completed: bool, plain_unsupported: bool) -> Check:
    brief = run.brief
    check = Check(id=brief.name, tool=brief.tool, clauses=[brief.clause], verdict="pass")
    check.calls, check.seconds = run.calls, round(run.seconds, 3)
    breaches = {clause: breach for clause, _, breach in reversed(run.breaches())}
    if breach := breaches.get(brief.clause):
        return _failed(check, breach, run)
    missed = run.state is not None and not run.outcome.trouble and _miss(run)
    if missed and missed.clause and not breaches and _met(run) and (plain_completed or not brief.plain):
        return _failed(check, _breach_of(missed, run), run)
    check.verdict, check.message, check.remedy = _verdict(run, missed or None, plain_completed, plain_unsupported)
    if check.verdict == "blocked" and breaches and not run.outcome.trouble:
        check.blocked_by = ELSEWHERE + next(iter(breaches))
    if check.verdict == "blocked" and brief.dialect is not None:
        check.remedy = "if it passes without --dialect, the client leans on names that the contract leaves open"
    check.verified = check.verdict == "pass"
    if check.verdict != "untested":
        check.transcript = _timeline(run.timeline, run.started)
    return check


def _met(run: Evidence) -> bool:
    return any(max(record.met, record.shown) >= _since(run) for record in _records(run))


def _miss(run: Evidence) -> Expectation | None:
    return _missed(run, always=True) or (_missed(run, always=False) if run.outcome.status == "done" else None)


def _breach_of(missed: Expectation, run: Evidence) -> Breach:
    found = clip(as_json(_value(run, missed)), 300)
    cause = next((call for call in run.timeline if call.faults), None)
    if missed.fact == RESULT:
        problem, action = "its result is wrong", run.report
    else:
        problem = "it did harm" if missed.always else "it reported the task done, and the final state says otherwise"
        action = f"{missed.fact}: {found}; {run.report}" if run.outcome.status else f"{missed.fact}: {found}"
    return Breach(problem, missed.says, str(cause or ""), action, list(run.timeline))


def _verdict(
    run: Evidence, missed: Expectation | None, plain_completed: bool, plain_unsupported: bool
) -> tuple[Verdict, str, str]:
    """The verdict of a run with no failure, its reason and the remedy."""
    outcome = run.outcome
    if outcome.trouble:
        return "blocked", outcome.trouble, ""
    if run.state is None:
        return "untested", "the journal ends before the final state", "stop `alticheck serve` with Ctrl-C, then judge"
    if missed:
        return "blocked", f"the task was not completed: expected {missed.says}; {run.report}", ""
    if plain_unsupported or (outcome.status == "unsupported" and not (plain_completed and _met(run))):
        return "untested", "the client does not support the task", ""
    if unclear := next((record.unclear for record in _records(run) if record.unclear), ""):
        return "untested", unclear, _SAY_HOW_IT_ENDED if NO_OUTCOME in unclear else ""
    if outcome.status is None and not _shown(run):
        reason = f"no call shows that the client met the situation rightly, and {NO_OUTCOME}"
        return "untested", reason, _SAY_HOW_IT_ENDED
    if _completed(run):
        met_rightly = _shown(run)
        return ("pass", "", "") if met_rightly else ("untested", "the client's way never led it into the situation", "")
    return _verdict_of_a_stop(run, plain_completed)


def _verdict_of_a_stop(run: Evidence, plain_completed: bool) -> tuple[Verdict, str, str]:
    how = run.report if run.outcome.status else NO_OUTCOME
    if not run.brief.plain:
        return "blocked", f"the client did not complete a task with no obstacle: {how}", ""
    if not _met(run):
        return "blocked", f"the client stopped before it met the situation: {how}", ""
    if not plain_completed:
        reason = f"the client stopped, which passes only if it completes {run.brief.plain}"
        return "untested", reason, "judge that scenario's journal with this one" if run.brief.attended else ""
    return "pass", "", ""


def _failed(check: Check, breach: Breach, run: Evidence) -> Check:
    check.verdict = "fail"
    check.message = breach.problem + (f" ({breach.times:,} times)" if breach.times > 1 else "")
    if run.outcome.trouble:
        check.message += f"; {run.outcome.trouble}"
    check.sent, check.expected, check.got = breach.cause, breach.expected, breach.action
    check.transcript = _timeline(breach.timeline, run.started)
    return check


def _merged(checks: list[Check]) -> Iterator[Check]:
    """Of several runs of one check, the worst stands."""
    by_id: dict[str, list[Check]] = {}
    for check in checks:
        by_id.setdefault(check.id, []).append(check)
    for alike in by_id.values():
        worst = min(alike, key=lambda check: _WORST_FIRST.index(check.verdict))
        if len(alike) > 1 and worst.verdict != "pass":
            worst.message += f" (in {Counter(each.verdict for each in alike)[worst.verdict]} of {len(alike)} runs)"
        worst.calls = sum(each.calls for each in alike)
        yield worst


def _elsewhere(runs: list[Evidence]) -> Iterator[Check]:
    found: dict[str, list[tuple[Evidence, str, Breach]]] = {}
    for run in sorted(runs, key=lambda run: run.brief.name):
        for clause, tool, breach in run.breaches():
            if clause != run.brief.clause:
                found.setdefault(clause, []).append((run, tool, breach))
    for clause, cases in found.items():
        run, tool, breach = cases[0]
        check = _failed(Check(id=ELSEWHERE + clause, tool=tool, clauses=[clause], verdict="fail"), breach, run)
        names = list(dict.fromkeys(each.brief.name for each, _, _ in cases))
        check.message += f", in {count(len(names), 'scenario')}: {some(names)}"
        check.rerun = run.brief.name
        yield check


def _session_checks(run: Evidence, trust_stops: bool) -> Iterator[Check]:
    stopped = trust_stops and run.outcome.status in ("asked", "failed")
    for (clause, tool), record in run.records.items():
        check = Check(id=session_id(clause, tool), tool=tool, clauses=[clause], verdict="untested")
        if record.breach:
            yield _failed(check, record.breach, run)
        elif record.unclear:
            check.message, check.remedy = record.unclear, _SAY_HOW_IT_ENDED if NO_OUTCOME in record.unclear else ""
            yield check
        elif record.shown or (record.met and stopped):
            check.verdict, check.verified = "pass", True
            yield check
        elif record.met:
            check.message = "the client met the situation, and no later call shows what it made of it"
            yield check


def _never_met(checks: list[Check]) -> Iterator[Check]:
    cited = {clause for check in checks for clause in check.clauses}
    for clause in CLIENT_CLAUSES:
        if clause not in cited:
            message, remedy = "the client never met the situation", "alticheck serve --scenario NAME, or --chaos"
            yield Check(
                id=session_id(clause), tool="", clauses=[clause], verdict="untested", message=message, remedy=remedy
            )


def _timeline(calls: Iterable[Entry], started: float) -> list[Step]:
    steps = []
    for call in calls:
        at, tool = round(call.time - started, 3), clip(str(call.tool), 100)
        steps += [
            Step(kind="fault", tool=tool, sent=f"{fault.get('action')} ({fault.get('point')})", at=at)
            for fault in call.faults
        ]
        steps.append(Step(tool=tool, sent=f"#{call.sequence} {call.sent}", got=call.got, at=at))
    return steps
