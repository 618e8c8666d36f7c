"""Merging the reports of `--shard` runs into that of one whole run."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from alticheck_reports import verdicts
from alticheck_reports.errors import BadFile
from alticheck_reports.model import EVERY_REPLY, Check, Latency, Report, Summary, Tool
from alticheck_reports.text import clip, printable, some

Named = list[tuple[Path, Report]]

# The target is left out: each job may start its own server, on a port of its own.
_SHARED: dict[str, Callable[[Report], object]] = {
    "number of shards": lambda report: report.run.shard and report.run.shard[1],
    "subject": lambda report: report.run.subject,
    "alticheck version": lambda report: report.run.harness_version,
    "contract version": lambda report: report.run.contract_version,
    "server": lambda report: f"{report.run.server_name} {report.run.server_version}",
    "transport": lambda report: report.run.transport,
    "MCP revision": lambda report: report.run.revision,
    "set of controls": lambda report: sorted(report.run.controls),
    "--label": lambda report: report.run.label,
    "--seed": lambda report: report.run.seed,
    "--depth": lambda report: report.run.depth,
    "--allow": lambda report: report.run.permissions and sorted(report.run.permissions),
    "--strict": lambda report: report.run.strict,
    "scope": lambda report: report.run.scope,
    "selection": lambda report: sorted(report.run.selection),
}


def merge(named: Named) -> Report:
    """The whole run, not yet concluded. Raises BadFile for a missing, repeated or mismatched shard."""
    _require_alike(named)
    named = _in_order(named)
    reports = [report for _, report in named]
    checks = _checks(named)
    ran = {check.id for check in checks}
    run = replace(
        reports[0].run,
        shard=None,
        started=min(report.run.started for report in reports),
        known_checks=sorted({each for report in reports for each in report.run.known_checks} - ran),
        problems=list(dict.fromkeys(problem for report in reports for problem in report.run.problems)),
    )
    summary = Summary(
        calls=sum(report.summary.calls for report in reports),
        billable_calls=sum(report.summary.billable_calls for report in reports),
        credits=sum(report.summary.credits for report in reports),
        seconds=max(report.summary.seconds for report in reports),
    )
    names = dict.fromkeys(name for report in reports for name in report.tools)
    return Report(
        run=run,
        summary=summary,
        tools={name: _tool([report.tools[name] for report in reports if name in report.tools]) for name in names},
        checks=checks,
        clauses={clause: text for report in reports for clause, text in report.clauses.items()},
        dialect={field: place for report in reports for field, place in report.dialect.items()},
        baseline=reports[0].baseline,
    )


def _require_alike(named: Named) -> None:
    first_path, first = named[0]
    for path, report in named:
        if report.run.shard is None:
            raise BadFile(f"{path}: is a whole run, which cannot be merged with shards")
    for path, report in named[1:]:
        mismatch = f"{path}: is not of the same run as {first_path}"
        for name, read in _SHARED.items():
            if read(report) != read(first):
                raise BadFile(clip(printable(f"{mismatch}: its {name} is {read(report)}, not {read(first)}"), 600))
        if (report.baseline and report.baseline.entries) != (first.baseline and first.baseline.entries):
            raise BadFile(f"{mismatch}: it had another baseline")
        for name in report.tools.keys() & first.tools.keys():
            if _offer(report.tools[name]) != _offer(first.tools[name]):
                raise BadFile(printable(f"{mismatch}: the server offered {name} differently"))


def _offer(tool: Tool) -> object:
    return tool.offered, tool.input_schema, tool.output_schema


def _in_order(named: Named) -> Named:
    found: dict[int, tuple[Path, Report]] = {}
    total = 0
    for path, report in named:
        number, total = report.run.shard or (0, 0)
        if not 1 <= number <= total:
            raise BadFile(f"{path}: claims to be shard {number} of {total}")
        if number in found:
            raise BadFile(f"{path}: is shard {number} of {total}, and so is {found[number][0]}")
        found[number] = path, report
    if len(found) < total:
        missing = [f"{number}/{total}" for number in range(1, min(total, 1000) + 1) if number not in found]
        raise BadFile(f"{named[0][0]}: is one of {total} shards; missing: {some(missing, 8)}")
    return [found[number] for number in sorted(found)]


def _checks(named: Named) -> list[Check]:
    copies: dict[str, list[tuple[Path, Check]]] = {}
    for path, report in named:
        for check in report.checks:
            earlier = copies.setdefault(check.id, [])
            if earlier and not check.id.startswith(EVERY_REPLY):
                raise BadFile(printable(f'{path}: ran the check "{check.id}", and so did {earlier[0][0]}'))
            earlier.append((path, check))
    checks = [_worst([check for _, check in copies[check_id]]) for check_id in sorted(copies)]
    for check in checks:
        if check.needs and not check.relies_on:
            check.blocked_by = None  # a likelier root cause may be in another shard
    return checks


def _worst(copies: list[Check]) -> Check:
    verdict = verdicts.worst(copies)
    copies = sorted(copies, key=lambda check: check.lacks is not None)  # the server's doing, before any other cause
    return replace(
        next(check for check in copies if check.verdict == verdict),
        verified=verdict == "pass" and verdicts.is_verified(copies),
        advice=list(dict.fromkeys(text for check in copies for text in check.advice)),
        calls=sum(check.calls for check in copies),
        seconds=sum(check.seconds for check in copies),
    )


def _tool(copies: list[Tool]) -> Tool:
    return replace(
        copies[0],
        selected=any(tool.selected for tool in copies),
        clauses=list(dict.fromkeys(clause for tool in copies for clause in tool.clauses)),
        latency=_latency([tool.latency for tool in copies if tool.latency and tool.latency.calls]),
    )


def _latency(parts: list[Latency]) -> Latency | None:
    """Shards keep no single timings, so their percentiles can only be averaged."""
    if not parts:
        return None
    calls = sum(part.calls for part in parts)
    return Latency(
        calls=calls,
        median_ms=round(sum(part.median_ms * part.calls for part in parts) / calls, 3),
        p95_ms=round(sum(part.p95_ms * part.calls for part in parts) / calls, 3),
        max_ms=max(part.max_ms for part in parts),
    )
