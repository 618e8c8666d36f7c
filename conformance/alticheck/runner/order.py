"""The order in which checks run."""

import pytest

from alticheck.runner.cases import Case
from alticheck_contract import TOOLS
from alticheck_reports.model import MACHINES

_POSITIONS = {name: position for position, name in enumerate(TOOLS)}


def turn(case: Case, item: pytest.Item) -> tuple[bool, bool, int, int]:
    """The plainest checks first, so that a cut-short run has told the most; those that run alone last.

    The rules that cut across tools go tool by tool, so that they can share a spare call: first the checks that do
    without it, then those whose `call` serves as its control, last those that `take` it. The state machines follow,
    because in a deep run they take the time that is left.
    """
    spec, fixtures = case.spec, getattr(item, "fixturenames", ())
    if case.id.startswith(MACHINES):
        return spec.alone, True, len(_POSITIONS), 0
    if spec.verifies or not spec.each:
        return spec.alone, not spec.basic, -1, 0
    waits = spec.alone and "catalogue" not in spec.needs  # a process that runs such a check has no other beside it
    shares = "spare" in fixtures or case.cuts_across
    use = -1 if "call" in fixtures else 2 if "take" in fixtures else 0 if shares else -2
    use = 1 if use == 0 and case.id.startswith("uncertain/") else use  # it sends the spare call itself
    return waits, not spec.basic, _POSITIONS[case.subjects[0].tool.name], use
