"""Boundary and negative cases from the contract's schemas, each applied to a valid call."""

from collections.abc import Callable, Iterator

import pytest

from alticheck.calls.guard import OutOfBounds
from alticheck.checking import Scratch, Session, Untested, ValidCall, checks, checks_each
from alticheck.properties.generation import rules
from alticheck.properties.generation.cases import WRONG_TYPE, Case, Cases, unknown_arguments
from alticheck.topics.valid_calls import declaration_of, valid_call
from alticheck_contract import CLAUSES, TOOLS, Tool

_WITH_ARGUMENTS = CLAUSES[rules.TYPES].tools
_WITHOUT_ARGUMENTS = [tool for tool in TOOLS.values() if tool not in _WITH_ARGUMENTS]
_GUARDED = {"projectId", "userId"}
"""The guard lets no changing call go out with another value of these."""
_VARIABLE = [tool for tool in _WITH_ARGUMENTS if not tool.changes or tool.input_schema["properties"].keys() - _GUARDED]
_WITH_OPEN_POINTS = [
    tool for tool in _VARIABLE if not tool.billable and (not tool.changes or rules.unstated(tool) - _GUARDED)
]

_WRONG_TYPES = 3

pytestmark = pytest.mark.usefixtures("ide_settings_owner")


@checks(rules.TYPES, tool=_VARIABLE, verifies=False)
def test_null_fraction_or_other_type_is_refused(spare: ValidCall) -> None:
    _are_refused(spare, lambda case: case.rule is WRONG_TYPE, _WRONG_TYPES)


@checks_each(rules.clauses_by_tool(rules.VALUES))
def test_value_outside_the_stated_ones_is_refused(spare: ValidCall) -> None:
    _break_rule(spare, rules.VALUES)


@checks_each(rules.clauses_by_tool(rules.MANIFESTS))
def test_malformed_manifest_version_is_refused(spare: ValidCall) -> None:
    _break_rule(spare, rules.MANIFESTS)


@checks_each(rules.clauses_by_tool(rules.REFERENCES))
def test_malformed_reference_is_refused(spare: ValidCall) -> None:
    _break_rule(spare, rules.REFERENCES)


@checks("generation.current", tool=CLAUSES["generation.current"].tools, depth="deep", verifies=False)
def test_generation_that_is_not_positive_is_refused(spare: ValidCall) -> None:
    _break_rule(spare, rules.GENERATIONS)


@checks("access.unknown-arguments", tool=_WITHOUT_ARGUMENTS, verifies=False)
def test_unknown_argument_with_an_empty_value_is_refused(spare: ValidCall, tool: Tool) -> None:
    for arguments in unknown_arguments(tool):
        assert spare.send(arguments).refused, "a refusal of an unknown argument, whatever its value"
    spare.assert_unchanged()


@checks("protocol.replies", tool=_WITH_OPEN_POINTS, verifies=False)
def test_value_that_no_clause_settles_gets_a_result_or_a_refusal(
    session: Session, scratch: Scratch, spare: ValidCall, tool: Tool
) -> None:
    """Valid values go only to tools that change nothing: the scenarios and state machines vary the others."""

    def unsettled(case: Case) -> bool:
        return case.rule is None and (not tool.changes or case.breaks not in (None, "type"))

    sent = 0
    for case in _cases_to_send(spare, unsettled, 1):
        try:
            reply = spare.send(case.changes)
        except OutOfBounds:
            continue  # a lax server might aim such a call at something else
        sent += 1
        assert reply.refused or reply.ok, f"a result or a refusal for {case}"
        if reply.succeeded and case.breaks not in (None, "type", *rules.UPPER):
            session.advise(f"A call with {case} succeeds. No clause forbids that, but it can hide a client's mistake.")
        if reply.succeeded and tool.changes and spare.project:
            scratch.retire(spare.project)
            return

    if not sent:
        session.record.judged[tool.name] = set()


@checks_each(rules.clauses_by_tool(rules.LIMITS))
def test_value_at_a_stated_limit_is_accepted(session: Session, spare: ValidCall, tool: Tool) -> None:
    sent = 0

    for which, bounds in (("lower", rules.LOWER), ("upper", rules.UPPER)):
        if names := Cases(spare).at_limits(bounds):
            call = valid_call(session, tool) if tool.changes else spare
            reply = call.send(Cases(call).at_limits(bounds))
            sent += 1
            assert reply.ok, f"a successful result with {', '.join(f'`{each}`' for each in names)} at the {which} limit"

    if not sent:
        raise Untested("no argument of this call has a stated limit")


def _break_rule(spare: ValidCall, family: rules.Family) -> None:
    rule = rules.rules_by_tool(family)[spare.tool.short]
    _are_refused(spare, lambda case: case.rule is rule)


def _are_refused(spare: ValidCall, wanted: Callable[[Case], bool], at_least: int = 0) -> None:
    for case, reply in spare.send_each((case, case.changes) for case in _cases_to_send(spare, wanted, at_least)):
        if reply.succeeded and _may_go_in_a_receipt(spare.tool, case):
            assert spare.read_state() == spare.state_before, f"no change from a call with {case}"
        else:
            assert reply.refused, f"a refusal of {case}"


def _may_go_in_a_receipt(tool: Tool, case: Case) -> bool:
    stale = case.slot.name == "manifestVersion" and case.rule is not WRONG_TYPE
    return declaration_of(tool).refuses_in_receipts and (stale or len(case.slot.path) > 1)


def _cases_to_send(spare: ValidCall, wanted: Callable[[Case], bool], at_least: int) -> Iterator[Case]:
    """Standard depth sends every case of a common mistake, and the first few in any event."""
    is_deep = spare.session.plan.depth == "deep"
    cases = enumerate(Cases(spare).chosen(wanted))
    return (case for turn, case in cases if is_deep or case.is_common_mistake or turn < at_least)
