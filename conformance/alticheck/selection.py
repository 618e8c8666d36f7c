"""Which tools and checks `--tool`, `--clause` and `--check` select."""

from dataclasses import dataclass

from alticheck.plan import Plan, matches_tool
from alticheck_contract import Tool


@dataclass(frozen=True)
class Subject:
    id: str
    tool: Tool
    clauses: tuple[str, ...]


def tool_selected(plan: Plan, tool: Tool) -> bool:
    globs = plan.selection.tools
    return not globs or any(matches_tool(glob, tool) for glob in globs)


def id_selected(asked: list[str], check_id: str) -> bool:
    """A check is named by its id, or with all its parameters by the id's stem, or by its topic."""
    return any(each in (check_id, check_id.partition("[")[0], check_id.partition("/")[0]) for each in asked)


def subject_selected(plan: Plan, subject: Subject) -> bool:
    selection = plan.selection
    return (
        tool_selected(plan, subject.tool)
        and (not selection.clauses or any(each in selection.clauses for each in subject.clauses))
        and (not selection.checks or id_selected(selection.checks, subject.id))
    )
