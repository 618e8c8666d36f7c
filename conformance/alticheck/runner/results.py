"""From how a check ended to its result."""

import shlex
import time
import traceback
from pathlib import Path
from typing import Literal

import pytest
from pytest import FixtureLookupError

from alticheck.calls.audit import RULES
from alticheck.calls.disclosure import Disclosure
from alticheck.calls.guard import permission_for
from alticheck.calls.record import Event, Record
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Crashed, CutShort, Finding, NoFixture, StartOver, Unequal, Untested, Violation
from alticheck.redaction import SECRETS
from alticheck.resources.session import Session
from alticheck.runner.assertions import assertion_of
from alticheck.runner.cases import AUDIT_PREFIX, Case, TooShallow
from alticheck.selection import Subject
from alticheck_contract import CLAUSES, TOOLS, Tool
from alticheck_reports import digest
from alticheck_reports.model import Check, Step
from alticheck_reports.text import printable

_TRANSCRIPT_STEPS = 12
_EXAMPLE_STEPS = 40
_OPERATORS = {"==": "", "is": "", "!=": "not ", "is not": "not ", "<=": "at most ", ">=": "at least ", "in": "one of "}
_PROPERTIES = {"refused": "a refusal", "ok": "a successful result"}
_LACKS: dict[type[Untested], Literal["fixture", "bound", "depth"]] = {
    NoFixture: "fixture",
    CutShort: "bound",
    TooShallow: "depth",
}


def result_of(session: Session, case: Case, subject: Subject, error: BaseException | None) -> Check:
    record, tool = session.record, subject.tool
    own = [reply for reply in record.replies if reply.tool is tool]
    error = record.outcomes.get(tool.name, error)
    if error is None and len(case.subjects) > 1 and not own and tool.name not in record.judged:
        error = _why_not_called(session, tool)
    if isinstance(error, pytest.skip.Exception):
        error = Untested(str(error))
    check = Check(id=subject.id, tool=tool.name, clauses=list(subject.clauses), verdict="pass")
    if subject is case.subjects[0]:
        check.calls = len(record.replies) + record.dropped_replies
        check.seconds = round(time.monotonic() - record.started, 4)
        check.advice = [SECRETS.redact(each) for each in dict.fromkeys(record.advice)]
    if error is None:
        check.clauses = [each for each in check.clauses if each in record.judged.get(tool.name, check.clauses)]
        check.verified = case.spec.verifies and any(reply.succeeded for reply in own)
        return check
    if isinstance(error, Untested):
        check.verdict, check.message, check.remedy = "untested", SECRETS.redact(str(error)), error.remedy
        check.withheld_permission = error.permission
        check.lacks = next((lack for kind, lack in _LACKS.items() if isinstance(error, kind)), None)
        check.incidental = not case.spec.calls_its_tool and session.catalogue.offers(tool)
        return check
    _explain(session, check, case, subject, error)
    events = record.transcripts.get(tool.name, record.events if len(case.subjects) == 1 else [])
    replies = [event.reply for event in events if event.reply]
    check.symptom = _symptom(check, error, replies or record.replies)
    if check.verdict == "fail":
        check.relies_on = sorted({*record.borrowed, *(reply.tool.name for reply in replies)} - {tool.name})
        check.rank = case.rank if case.spec.basic and case.spec.calls_its_tool else None
    return check


def summary_of(check: Check) -> str:
    """A result as pytest shows it."""
    cause = f"{check.message} ({check.remedy})" if check.remedy else check.message
    if check.verdict != "fail":
        return printable(f"{check.verdict}: {cause}")
    rows = (f"  {label:<9} {value}" for label, value in digest.evidence(check) if label != "rerun")
    clauses = (f"  {CLAUSES[each].text}" for each in check.clauses)
    return "\n".join(
        map(printable, [f"{check.tool or 'the server'} broke {', '.join(check.clauses)}", *clauses, *rows])
    )


def _why_not_called(session: Session, tool: Tool) -> Untested:
    try:
        session.need_tool(tool)
        session.guard.need(permission_for(tool))
    except Untested as obstacle:
        return obstacle
    return Untested(f"this run made no call of {tool.short}")


def _symptom(check: Check, error: BaseException, replies: list[Reply]) -> str:
    if isinstance(error, Violation) and check.verdict == "blocked":
        return error.clause
    last = next((reply for reply in reversed(replies) if reply.tool.name == (check.needs or check.tool)), None)
    if isinstance(error, Crashed) or (last and last.error and last.error.kind == "crash"):
        return "crash"
    if last is None or not last.succeeded:
        return "refusal" if last and last.refused else ""
    assertion = assertion_of(error)
    return "acceptance" if "refused" in assertion.attributes and last in assertion.replies else "result"


def _explain(session: Session, check: Check, case: Case, subject: Subject, error: BaseException) -> None:
    example = session.record.transcripts.get(subject.tool.name)
    record = session.record if example is None else Record(events=example)
    show = Disclosure(dict(reply.sent) for reply in record.replies if not reply.private)
    culprit = error.tool if isinstance(error, Violation) else getattr(error, "needs", None)
    check.rerun = rerun_line(session, subject.id)
    steps = _EXAMPLE_STEPS if isinstance(error, Finding) else _TRANSCRIPT_STEPS
    check.transcript = [_step(event, show) for event in record.events[-steps:]]
    check.reproduced = getattr(error, "reproduced", None)
    if isinstance(error, AssertionError | Crashed | pytest.fail.Exception) and culprit in (None, subject.tool):
        check.verdict, check.message = "fail", f"The server failed the check “{case.title}”."
        if isinstance(error, Violation):
            check.clauses = [error.clause, *(each for each in subject.clauses if each != error.clause)]
            check.clauses = [error.clause] if len(case.subjects) > 1 or isinstance(error, Finding) else check.clauses
        if isinstance(error, Finding):
            shrunk = f", shrunk from {error.steps_at_first}" if error.steps < error.steps_at_first else ""
            check.message = f"The server differed from the model at step {error.steps}{shrunk}."
        last = record.last_reply(subject.tool)
        check.sent = _sent(last, show) if last else ""
        check.expected, check.got = _expected_and_got(error, record, last, show)
        return
    check.verdict = "blocked"
    check.needs = culprit.name if culprit else ""
    if isinstance(error, Violation):
        check.message = show.line(f"{error.tool.short} broke {error.clause}: {error}")
    elif isinstance(error, Blocked | StartOver):
        check.message, check.remedy = show.line(str(error)), getattr(error, "remedy", "")
    elif not case.shipped:
        check.message = f"an error in the check, not the server: {type(error).__name__} at {case.place_of(error)}"
        said = f"no fixture is named {error.argname}" if isinstance(error, FixtureLookupError) else str(error)
        check.message += f": {show.line(said)}" if said else ""
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        check.message = f"a fault in the harness, not the server: {type(error).__name__} at {place}"


def _expected_and_got(error: BaseException, record: Record, last: Reply | None, show: Disclosure) -> tuple[str, str]:
    if isinstance(error, Violation):
        return show.line(error.expected), show.line(error.got)
    if isinstance(error, Crashed):
        return "a result or a refusal", _got(last, show) if last else show.line(str(error))
    assertion = assertion_of(error)
    stated = show.line(assertion.message)
    private = any(reply.private and reply.succeeded and reply.tool.guarded for reply in record.replies)
    private = private or (last is not None and last.private)
    if comparison := error.comparison if isinstance(error, Unequal) else record.comparison:
        operator, left, right = comparison
        got, wanted = _operands(left, right, private, show)
        if last and last.dialect.last_read[1] is left:
            got = f"{got} as `{last.dialect.last_read[0]}`"
        return stated or f"{_OPERATORS.get(operator, f'{operator} ')}{wanted}", got
    implied = (words for name, words in _PROPERTIES.items() if assertion.replies and name in assertion.attributes)
    subject = next((reply for reply in reversed(record.replies) if reply in assertion.replies), last)
    return stated or next(implied, "what the clause says"), _got(subject, show) if subject else "otherwise"


def _operands(left: object, right: object, private: bool, show: Disclosure) -> tuple[str, str]:
    def render(value: object) -> str:
        return "another value" if private and not isinstance(value, int | float | None) else show.theirs(value)

    if isinstance(left, str | bytes) and isinstance(right, str | bytes) and max(len(left), len(right)) > 100:
        at = next((n for n, pair in enumerate(zip(left, right, strict=False)) if pair[0] != pair[1]), None)
        at = min(len(left), len(right)) if at is None else at
        got, wanted = (f"{render(each[at : at + 40])} from position {at:,} of {len(each):,}" for each in (left, right))
        return got, wanted
    return render(left), render(right)


def _sent(reply: Reply, show: Disclosure) -> str:
    arguments = dict(reply.sent)
    if reply.private:
        hidden = ("path", "paths", "after", "cursor", "query", "root")
        arguments = {name: "…" if name in hidden else value for name, value in arguments.items()}
    return show.ours(arguments)


def _got(reply: Reply, show: Disclosure) -> str:
    if reply.succeeded and not reply.private:
        return f"a successful result: {show.theirs(reply.payload)}"
    return show.line(reply.describe())


def _step(event: Event, show: Disclosure) -> Step:
    at = round(event.at, 3)
    if event.reply is None:
        return Step(kind="control", tool="", sent=show.line(event.control), at=at)
    reply = event.reply
    return Step(tool=reply.tool.name, caller=event.caller, sent=_sent(reply, show), got=_got(reply, show), at=at)


def audit_checks(session: Session) -> list[Check]:
    """A result for each tool and each clause that its replies were judged on."""
    results = []
    for (clause, tool), seen in session.audit.observations.items():
        check = Check(id=audit_id(clause, tool), tool=tool, clauses=[clause], verdict="pass")
        check.advice = sorted(seen.advice)
        if seen.flaw:
            flaw, reply, during = seen.flaw
            show = Disclosure([dict(reply.sent)])
            check.verdict, check.message = "fail", f"A reply broke this clause, during {during or 'clean-up'}."
            check.sent, check.expected, check.got = _sent(reply, show), CLAUSES[clause].text, show.line(flaw)
            check.rerun = rerun_line(session, during or check.id)
        if seen.replies:
            results.append(check)
    return results


def audit_id(clause: str, tool: str) -> str:
    return f"{AUDIT_PREFIX}{RULES[clause]}[{TOOLS[tool].short}]"


def rerun_line(session: Session, check_id: str) -> str:
    plan = session.plan
    words = ["alticheck", "check", *plan.target_options, "--seed", str(plan.seed), "--check", check_id]
    if plan.depth != "standard":
        words += ["--depth", plan.depth]
    return SECRETS.redact(shlex.join(words))
