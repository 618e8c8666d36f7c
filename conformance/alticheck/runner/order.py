"""The order in which checks run. It saves set-up calls, and no verdict depends on it."""

import pytest

from alticheck.runner.cases import Case
from alticheck_contract import TOOLS

_TOOL_POSITIONS = {name: position for position, name in enumerate(TOOLS)}
# One tool's rules, by the fixture that they name: a successful `call` is the proof that the spare call needs; the
# checks that send the spare with a flaw leave it for the next; `last_spare` and `take` use it up.
_FIXTURE_POSITIONS = {"call": 1, "last_spare": 3, "take": 4, "spares": 2}


def turn(case: Case, item: pytest.Item) -> tuple[bool, bool, int, int]:
    """The sort key: checks that run alone go last, and basic ones first, so that a run cut short has told the most.

    Within those groups come the topics' own checks, then the rules across tools, tool by tool, and then the checks
    that judge several tools in one run: in a deep run, the state machines among them take all the time that is left.
    """
    spec = case.spec
    if spec.verifies or not spec.each:
        return spec.alone, not spec.basic, len(TOOLS) if spec.together and not spec.basic else -1, 0
    # A check of the catalogue's switches stays with its tool's rules. Under `-n` it still runs after the workers end.
    goes_last = spec.alone and "catalogue" not in spec.needs
    named = getattr(item, "fixturenames", ())
    position = next((position for name, position in _FIXTURE_POSITIONS.items() if name in named), 0)
    return goes_last, not spec.basic, _TOOL_POSITIONS[case.subjects[0].tool.name], position
