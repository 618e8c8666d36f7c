"""Which failure explains which other results. One defect fails the tool that has it, and blocks those that used it."""

from alticheck_reports.model import Check
from alticheck_reports.text import short

RELIES = "it relies on "
"""Starts the message of a failure that is put down to another tool's."""


def is_consequence(check: Check) -> bool:
    """The check failed, but counts as blocked, because a failure of another tool explains that."""
    return check.verdict == "blocked" and bool(check.relies_on)


def restore(checks: list[Check]) -> None:
    """Undo `blame`."""
    for check in filter(is_consequence, checks):
        check.verdict, check.blocked_by, check.needs = "fail", None, ""
        check.message = check.message.partition(". ")[2]


def blame(checks: list[Check]) -> None:
    """A tool that fails its basic use is no witness against another, unless each was the other's witness."""
    failed = [check for check in checks if check.verdict == "fail"]
    unsound: dict[str, list[Check]] = {}
    for check in sorted((each for each in failed if each.rank is not None), key=lambda each: each.rank or 0):
        unsound.setdefault(check.tool, []).append(check)

    def suspects(check: Check) -> list[Check]:
        found = ([each for each in unsound.get(tool, ()) if _may_explain(each, check)] for tool in check.relies_on)
        return [each[0] for each in found if each]

    culprits = {tool for tool, (first, *_) in unsound.items() if all(tool in s.relies_on for s in suspects(first))}
    for check in failed:
        root = next((each for each in suspects(check) if each.tool in culprits), None)
        if root and check.tool not in culprits:
            check.verdict, check.blocked_by, check.needs = "blocked", root.id, root.tool
            check.message = f"{RELIES}{short(root.tool)}, which fails its basic check. {check.message}"


def _may_explain(root: Check, failure: Check) -> bool:
    """A known failure explains no new one, nothing explains a crash, and a lax tool still serves valid calls."""
    if (root.excuse is not None and failure.excuse is None) or failure.symptom == "crash":
        return False
    return root.symptom != "acceptance" or failure.symptom == "acceptance"


def link(checks: list[Check]) -> None:
    """Put a blocked check that names no root cause down to the likeliest failure of the tool that it needed."""
    ids = {check.id for check in checks}
    failures: dict[str, list[Check]] = {}
    for check in checks:
        if check.tool and (check.verdict == "fail" or is_consequence(check)):
            failures.setdefault(check.tool, []).append(check)
    for check in checks:
        if check.verdict == "blocked" and check.blocked_by not in ids and check.needs in failures:
            ranked = ((not is_alike(each, check), is_consequence(each)) for each in failures[check.needs])
            check.blocked_by = min(zip(ranked, failures[check.needs], strict=True), key=lambda pair: pair[0])[1].id


def is_alike(failure: Check, blocked: Check) -> bool:
    """Whether the tool did the same in both."""
    return blocked.symptom in ("", failure.symptom, *failure.clauses)


def roots(checks: list[Check]) -> dict[str, Check]:
    """For the id of each blocked check, the failure that its `blocked_by` leads to, if there is one."""
    waiting: dict[str | None, list[Check]] = {}
    for check in checks:
        if check.verdict == "blocked":
            waiting.setdefault(check.blocked_by, []).append(check)
    found: dict[str, Check] = {}
    for failure in (check for check in checks if check.verdict == "fail"):
        reached = waiting.pop(failure.id, [])
        for blocked in reached:
            found[blocked.id] = failure
            reached.extend(waiting.pop(blocked.id, []))
    return found


def upgrade(checks: list[Check]) -> None:
    """Earlier reports tell a consequence only by its message."""
    by_id = {check.id: check for check in checks}
    for check in checks:
        root = by_id.get(check.blocked_by or "")
        if root and check.verdict == "blocked" and not check.relies_on and check.message.startswith(RELIES):
            check.relies_on, root.rank = [root.tool], 0
