"""Which failure blocked which checks."""

from alticheck_reports.model import Check


def link(checks: list[Check]) -> None:
    """Blame a blocked check that names no root cause on the first failure of the tool that it needed."""
    ids = {check.id for check in checks}
    first_failure = {check.tool: check.id for check in reversed(checks) if check.verdict == "fail" and check.tool}
    for check in checks:
        if check.verdict == "blocked" and check.blocked_by not in ids and check.needs in first_failure:
            check.blocked_by = first_failure[check.needs]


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
