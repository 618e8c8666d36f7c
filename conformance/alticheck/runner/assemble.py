"""From a run's results to its report."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from alticheck import __version__
from alticheck.calls.audit import RULES
from alticheck.calls.discovery import Catalogue
from alticheck.plan import Plan
from alticheck.runner.cases import Case
from alticheck.runner.results import audit_id
from alticheck.runner.scoping import set_scope
from alticheck.runner.worker import Tally
from alticheck.selection import id_selected, tool_selected
from alticheck_contract import CLAUSES, CONTRACT_VERSION, TOOLS, Tool
from alticheck_reports import model, scope


def outline(plan: Plan, started: str, target: str, transport: str, catalogue: Catalogue | None) -> model.Report:
    """A report with no results yet. Without a catalogue, every tool is taken to be offered."""
    selection = plan.selection
    chosen = {"tool": selection.tools, "clause": selection.clauses, "check": selection.checks}
    run = model.Run(
        id=plan.run_id,
        started=started,
        target=target,
        transport=transport,
        label=plan.label,
        harness_version=__version__,
        contract_version=CONTRACT_VERSION,
        seed=plan.seed,
        depth=plan.depth,
        permissions=plan.permissions,
        selection=[f"--{option}={value}" for option, values in chosen.items() for value in values],
        shard=selection.shard,
        strict=plan.strict,
    )
    binding = defaultdict(list)
    for clause in CLAUSES.values():
        for tool in clause.tools:
            binding[tool.name].append(clause.id)
    tools = {name: _tool(plan, tool, binding[name], transport, catalogue) for name, tool in TOOLS.items()}
    texts = {clause.id: clause.text for clause in CLAUSES.values() if not clause.binds_clients}
    return model.Report(run=run, summary=model.Summary(), tools=tools, checks=[], clauses=texts)


def _tool(plan: Plan, tool: Tool, clauses: list[str], transport: str, catalogue: Catalogue | None) -> model.Tool:
    output_schema = catalogue.declared(tool, "outputSchema") if catalogue else None
    moot = {
        "protocol.stdout": transport != "stdio",
        "protocol.transport": transport != "http",
        "protocol.output-schema": output_schema is None,
    }
    return model.Tool(
        topic=tool.topic,
        offered=catalogue is None or catalogue.offers(tool),
        selected=tool_selected(plan, tool),
        clauses=[each for each in clauses if not moot.get(each)],
        input_schema=catalogue.declared(tool) if catalogue else None,
        output_schema=output_schema,
    )


def add_results(
    report: model.Report, plan: Plan, checks: list[model.Check], tallies: list[Tally], cases: Iterable[Case]
) -> None:
    """`cases` are all that were collected, whether or not they ran."""
    report.checks = sorted([*report.checks, *checks, *_merged_audits(plan, tallies)], key=lambda check: check.id)
    report.checks += list(_missing_audits(report, plan, [check for tally in tallies for check in tally.unshown]))
    set_scope(report, plan)
    ran = {check.id for check in report.checks}
    known = [subject.id for case in cases for subject in case.subjects]
    audit_ids = [audit_id(clause, tool.name) for clause in RULES for tool in CLAUSES[clause].tools]
    report.run.known_checks = sorted({*known, *audit_ids} - ran)
    seconds: defaultdict[str, list[float]] = defaultdict(list)
    for tally in tallies:
        report.dialect |= tally.dialect
        report.run.problems += [each for each in tally.problems if each not in report.run.problems]
        for tool, samples in tally.latencies.items():
            seconds[tool] += samples
    for tool, samples in seconds.items():
        report.tools[tool].latency = _latency(sorted(samples))
        report.summary.calls += len(samples)
    for check in report.checks:
        if check.verdict == "untested" and check.tool and not report.tools[check.tool].offered:
            check.message, check.lacks, check.withheld_permission = "not offered", None, None


def _merged_audits(plan: Plan, tallies: list[Tally]) -> list[model.Check]:
    merged: dict[str, model.Check] = {}
    for check in (each for tally in tallies for each in tally.audits if _audit_selected(plan, each)):
        earlier = merged.setdefault(check.id, check)
        if check.verdict == "fail" and earlier.verdict != "fail":
            merged[check.id] = check
        merged[check.id].advice = sorted({*earlier.advice, *check.advice})
    return list(merged.values())


def _missing_audits(report: model.Report, plan: Plan, unshown: list[model.Check]) -> Iterator[model.Check]:
    """Where a selection asks about a tool's replies and too few came, say what kept them from coming."""
    cut = [each for each in unshown if each.lacks == "bound"]
    if cut and plan.depth != "deep":
        report.run.problems.append(f"the run was cut short: {cut[0].message} ({cut[0].remedy})")
    judged = {check.id for check in report.checks}
    causes = {each.tool: each for each in sorted(unshown, key=lambda each: not scope.is_users_choice(each))}
    for clause, (name, cause) in product(RULES, causes.items()):
        check = model.Check(id=audit_id(clause, name), tool=name, clauses=[clause], verdict="untested")
        if check.id not in judged and clause in report.tools[name].clauses and _audit_selected(plan, check):
            check.message, check.remedy = f"no reply to judge: {cause.message}", cause.remedy
            check.lacks, check.withheld_permission = cause.lacks, cause.withheld_permission
            yield check


def _audit_selected(plan: Plan, check: model.Check) -> bool:
    """Under `--check`, a breach is shown whichever check met it, so that its rerun line shows it again."""
    selection = plan.selection
    return (
        tool_selected(plan, TOOLS[check.tool])
        and (not selection.clauses or check.clauses[0] in selection.clauses)
        and (not selection.checks or check.verdict == "fail" or id_selected(selection.checks, check.id))
    )


def _latency(seconds: list[float]) -> model.Latency:
    return model.Latency(
        calls=len(seconds),
        median_ms=round(1000 * statistics.median(seconds), 2),
        p95_ms=round(1000 * seconds[int(0.95 * (len(seconds) - 1))], 2),
        max_ms=round(1000 * seconds[-1], 2),
    )
