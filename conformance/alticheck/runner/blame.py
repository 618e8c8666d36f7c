"""One defect fails the tool that has it. Checks of other tools that tripped over it are blocked."""

from alticheck.runner.results import Result
from alticheck_contract import TOOLS


def assign_blame(results: list[Result]) -> None:
    """A tool that fails its plainest use is no witness against another, unless each was the other's witness."""
    failed = [each for each in results if each.check.verdict == "fail"]
    unsound = {each.check.tool: each for each in reversed(failed) if each.plainest}
    roots = {tool: each for tool, each in unsound.items() if not _leans_on_other(each, unsound)}
    for result in failed:
        check = result.check
        root = None if check.tool in roots else next((roots[each] for each in result.leaned_on if each in roots), None)
        if root:
            check.verdict, check.blocked_by, check.needs = "blocked", root.check.id, root.check.tool
            check.message = f"it relies on {TOOLS[root.check.tool].short}, which fails its plainest check"


def _leans_on_other(result: Result, unsound: dict[str, Result]) -> bool:
    others = (unsound[tool] for tool in result.leaned_on if tool in unsound)
    return any(result.check.tool not in other.leaned_on for other in others)
