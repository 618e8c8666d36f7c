"""What every renderer says about a report, grouped and worded once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from alticheck_reports import causes, scope, verdicts
from alticheck_reports.model import EVERY_REPLY, Check, Report, Tool, Verdict
from alticheck_reports.text import count, short, some

FOLD_FROM = 4
"""From this many failures of one kind on, one stands for the rest."""

_SCOPES = {"plugin": "only the plugin's five tools", "settings": "only the tools in the settings or on offer"}


@dataclass
class Finding:
    check: Check
    alike: list[Check] = field(default_factory=list)
    blocked: list[Check] = field(default_factory=list)

    @property
    def consequences(self) -> list[tuple[str, str]]:
        rows = []
        if self.alike:
            rows.append(("also", f"{len(self.alike)} more like it: {tools_of(self.alike, 6)}"))
        if self.blocked:
            rows.append(("blocks", f"{count(len(self.blocked), 'check')}: {tools_of(self.blocked)}"))
        return rows


@dataclass
class Gap:
    """Checks that did not run and that share a remedy."""

    verdict: Verdict
    remedy: str
    reasons: dict[str, list[Check]] = field(default_factory=dict)
    """The commonest first."""

    @property
    def checks(self) -> list[Check]:
        return [check for checks in self.reasons.values() for check in checks]

    @property
    def rerun(self) -> str:
        """For blocked checks, the line that shows one of them again."""
        return self.checks[0].rerun if self.verdict == "blocked" else ""


def findings(report: Report) -> list[Finding]:
    """The failures: new ones before excused ones, and among those the causes that blocked most first."""
    roots = causes.roots(report.checks)
    kinds: dict[tuple[object, ...], list[Check]] = {}
    for check in report.checks:
        if check.verdict == "fail":
            kinds.setdefault((check.id.partition("[")[0], check.excuse is None, *check.clauses), []).append(check)
    found: list[Finding] = []
    for kind in kinds.values():
        found += [Finding(kind[0], kind[1:])] if len(kind) >= FOLD_FROM else map(Finding, kind)
    holder = {check.id: finding for finding in found for check in (finding.check, *finding.alike)}
    for check in report.checks:
        if check.id in roots:
            holder[roots[check.id].id].blocked.append(check)
    return sorted(found, key=lambda each: (each.check.excuse is not None, -len(each.blocked), bool(each.check.tool)))


def gaps(report: Report) -> list[Gap]:
    """Blocked checks that no failure explains, then untested ones; the largest groups first."""
    roots = causes.roots(report.checks)
    alike: dict[tuple[Verdict, str, str], list[Check]] = {}
    for check in report.checks:
        if not verdicts.ran(check) and check.id not in roots:
            # A reason that names its own tool would make a group for each tool.
            reason = check.message.replace(check.tool, "the tool") if check.tool else check.message
            alike.setdefault((check.verdict, check.remedy, reason or "no reason was recorded"), []).append(check)
    groups: dict[tuple[Verdict, str], Gap] = {}
    for (verdict, remedy, reason), checks in sorted(alike.items(), key=lambda each: -len(each[1])):
        groups.setdefault((verdict, remedy), Gap(verdict, remedy)).reasons[reason] = checks
    return sorted(groups.values(), key=lambda gap: (gap.verdict != "blocked", -len(gap.checks)))


def size(checks: list[Check]) -> str:
    excused = sum(check.excuse is not None for check in checks)
    return count(len(checks), "check") + (f" ({excused:,} in the baseline)" if excused else "")


def places(report: Report, checks: list[Check], most: int = 3) -> str:
    """Where to look: a server's tools, or a client's scenarios."""
    return some([check.id for check in checks], most) if report.run.subject == "client" else tools_of(checks, most)


def advice(report: Report) -> dict[str, list[Check]]:
    given: dict[str, list[Check]] = {}
    for check in report.checks:
        for text in dict.fromkeys(check.advice):
            given.setdefault(text, []).append(check)
    return given


def evidence(check: Check) -> list[tuple[str, str]]:
    """The labelled lines of a failure. A client's quotes what the server had said, and what the client did then."""
    of_client = any(map(verdicts.binds_clients, check.clauses))
    rows = [
        ("problem", "" if check.message == check.got else check.message),
        ("after" if of_client else "sent", check.sent),
        ("expected", check.expected),
        ("did" if of_client else "got", check.got),
        ("replay", "it did not fail again when replayed" if check.reproduced is False else ""),
        ("baseline", f"{check.excuse} {check.excuse_link}".strip() if check.excuse is not None else ""),
    ]
    return [row for row in rows if row[1]] + [("rerun", check.rerun) if check.rerun else ("check", check.id)]


def tools_of(checks: Iterable[Check], most: int = 3) -> str:
    return some(list(dict.fromkeys(short(check.tool) for check in checks)), most)


def by_topic(tools: dict[str, Tool]) -> dict[str, dict[str, Tool]]:
    topics: dict[str, dict[str, Tool]] = {}
    for name, tool in tools.items():
        topics.setdefault(tool.topic or "other", {})[name] = tool
    return topics


def in_view(report: Report) -> dict[str, Tool]:
    """The tools that a selection is about, and any in which a set-up call showed a fault."""
    asked = {check.tool for check in report.checks if not check.id.startswith(EVERY_REPLY)}
    return {
        name: tool
        for name, tool in report.tools.items()
        if (tool.selected and (name in asked or report.run.scope or not report.run.selection))
        or tool.verdict in ("fail", "blocked")
    }


def coverage(tool: Tool) -> str:
    partial = f", {len(tool.clauses_partial)} in part" if tool.clauses_partial else ""
    return f"{len(tool.clauses_tested)} of {len(tool.clauses)} clauses tested{partial}"


def clause_coverage(checks: list[Check]) -> str:
    if not checks:
        return "no check ran"
    return breakdown(verdicts.tally(check.verdict for check in checks))


def breakdown(counts: dict[Verdict, int]) -> str:
    words = {"pass": "passed", "fail": "failed"}
    return ", ".join(f"{n:,} {words.get(verdict, verdict)}" for verdict, n in counts.items() if n) or "none"


def totals(report: Report) -> dict[str, dict[Verdict, int]]:
    """Verdict counts of what the run is about (tools, or a client's clauses), and of its checks."""
    if report.run.subject == "client":
        clauses = verdicts.tally(map(verdicts.worst, verdicts.client_clauses(report).values()))
        return {"Clauses": clauses, "Checks": report.summary.checks}
    return {"Tools": report.summary.tools, "Checks": report.summary.checks}


def headline(report: Report) -> str:
    return {0: "Passed", 1: "Failed"}.get(report.summary.exit_code, "No verdict")


def caveats(report: Report) -> list[str]:
    """What a reader of the headline alone would miss."""
    run, summary = report.run, report.summary
    notes = _left_untested(report) if summary.exit_code == 0 else []  # beside "Failed" it would read as the cause
    if summary.excused:
        notes.append(f"{count(summary.excused, 'check')} excused by the baseline")
    if tools := scope.excused_tools(report):
        notes.append(f"no verdict on {count(len(tools), 'tool')}, which the baseline excuses")
    if own := sum(check.lacks == "depth" for check in report.checks):
        notes.append(f"{own:,} of your own checks not run at this depth")
    if run.scope in _SCOPES:
        notes.append(_SCOPES[run.scope])
    if run.shard:
        notes.append(f"shard {run.shard[0]} of {run.shard[1]}")
    if run.selection:
        notes.append(f"only {' '.join(run.selection)}")
    return notes


def _left_untested(report: Report) -> list[str]:
    unit, counts = next(iter(totals(report).items()))
    if report.run.subject == "server" and scope.selectors(report.run):
        if unjudged := list(scope.unjudged(report)):
            return unjudged
    elif untested := counts.get("untested"):
        return [f"{untested} of {sum(counts.values())} {unit.lower()} untested"]
    if untested := report.summary.checks.get("untested"):
        return [f"{count(untested, 'check')} untested"]
    return []


def subject(report: Report) -> str:
    run = report.run
    server = f"{run.server_name} {run.server_version}".strip()
    return " · ".join(dict.fromkeys(filter(None, (run.label, server, run.target))))


def effort(report: Report) -> str:
    summary = report.summary
    credits = f", {summary.credits:,.10g} credits" if summary.credits else ""
    billable = f" ({summary.billable_calls:,} billable{credits})" if summary.billable_calls else ""
    return f"{count(summary.calls, 'call')}{billable} in {summary.seconds:.1f} s, seed {report.run.seed}"


def conditions(report: Report) -> dict[str, str]:
    """How the run was made."""
    run = report.run
    return {
        "Transport": run.transport,
        "MCP revision": run.revision,
        "Depth": run.depth,
        "Seed": str(run.seed),
        "Permissions": "not given" if run.permissions is None else ", ".join(sorted(run.permissions)) or "none",
        "Controls": ", ".join(sorted(run.controls)),
        "Scope": run.scope or "",
        "Selection": " ".join(sorted(run.selection)),
        "Shard": f"{run.shard[0]}/{run.shard[1]}" if run.shard else "",
        "Harness version": run.harness_version,
        "Contract version": run.contract_version,
    }
