"""Narrowing what a passing check counts as tested, where the account's data had little to show."""

from alticheck.session import Session
from alticheck_contract import Tool, tool_named


def credit_only(session: Session, tool: Tool | str, *clauses: str) -> None:
    """Of the clauses that the check cites, only these and those of its earlier calls of this could have failed."""
    name = (tool_named(tool) if isinstance(tool, str) else tool).name
    session.record.judged.setdefault(name, set()).update(clauses)
