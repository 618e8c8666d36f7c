"""Which tools a run answers for."""

from collections.abc import Iterator
from typing import Literal

from alticheck.plan import Plan, matches_tool
from alticheck.selection import tool_selected
from alticheck_contract import PREFIX, TOOLS
from alticheck_reports import scope
from alticheck_reports.model import Report

PLUGIN_TOOLS = frozenset(
    PREFIX + name
    for name in ("cloud.identity", "workspaces.list", "workspaces.get", "workspace.files.list", "workspace.file.read")
)


def set_scope(report: Report, plan: Plan) -> None:
    """Mark the tools in scope. The others' untested checks are no part of the run."""
    run = report.run
    run.scope, whole = _whole_scope(plan, {name for name, tool in report.tools.items() if tool.offered})
    chosen = {name for name in whole if tool_selected(plan, TOOLS[name])}
    if scope.is_judged_by_check(run):
        declared = {check.tool for check in report.checks if scope.is_asked_for(check, run)}
        chosen &= declared
    chosen.update(name for named in _named_tools(report, plan) if named.isdisjoint(whole) for name in named)
    for name, tool in report.tools.items():
        tool.selected = name in chosen
    report.checks = [
        check for check in report.checks if check.verdict != "untested" or not check.tool or check.tool in chosen
    ]


def _whole_scope(plan: Plan, offered: set[str]) -> tuple[Literal["contract", "plugin", "settings"], set[str]]:
    if plan.settings.tools:
        wanted = offered.union(plan.settings.tools)
        return "contract" if wanted == TOOLS.keys() else "settings", wanted
    return ("plugin", offered) if offered == PLUGIN_TOOLS else ("contract", set(TOOLS))


def _named_tools(report: Report, plan: Plan) -> Iterator[set[str]]:
    """The tools of each option. One that names only tools outside the scope is not passed over: it brings them in."""
    for glob in plan.selection.tools:
        yield {name for name, tool in TOOLS.items() if matches_tool(glob, tool)}
    for selector in scope.selectors(report.run) if not report.run.shard else ():
        yield {check.tool for check in report.checks if scope.selects(selector, check)}
