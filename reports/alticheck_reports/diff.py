"""What changed between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from msgspec.structs import replace

from alticheck_reports import causes, digest, schema_changes
from alticheck_reports.model import Check, Report, Tool
from alticheck_reports.text import short

SLOWER_FACTOR = 1.5
NOTICEABLE_MS = 5


class Kind(Enum):
    """The kinds of change, in the order shown; each with its title and the verdict whose look it takes."""

    REGRESSED = "Regressed: passed before, fails now", "fail"
    NEW_FAILURE = "New failures in checks that had not run, or had failed otherwise", "fail"
    LOST = "Lost coverage", "fail"
    TOOL_GONE = "Tools no longer offered", "fail"
    BREAKING = "Breaking schema and dialect changes", "fail"
    EXCUSED = "Worse, but excused by the baseline", "untested"
    UNCONFIRMED = "Failed before, not run now", "untested"
    STILL_FAILING = "Still failing", "untested"
    FIXED = "Fixed", "pass"
    GAINED = "Gained coverage", "pass"
    TOOL_NEW = "Tools newly offered", "pass"
    COMPATIBLE = "Compatible schema and dialect changes", ""
    LATENCY = "Latency, for information", ""

    def __init__(self, title: str, look: str) -> None:
        self.title, self.look = title, look


@dataclass(frozen=True)
class Change:
    tool: str
    what: str
    detail: str = ""


@dataclass
class Diff:
    old: Report
    new: Report
    changes: dict[Kind, list[Change]] = field(default_factory=dict)
    incomparable: str = ""
    cautions: list[str] = field(default_factory=list)
    """How the two runs were made differently, which may explain a change."""

    @property
    def exit_code(self) -> int:
        return 1 if any(kind.look == "fail" for kind in self.changes) else 2 if self.incomparable else 0

    @property
    def headline(self) -> str:
        return ("No regression", "Regression", "Not comparable")[self.exit_code]

    @property
    def notes(self) -> list[str]:
        notes = [f"The runs are not comparable: {self.incomparable}"] if self.incomparable else []
        return notes + [f"The runs are not fully comparable: {caution}" for caution in self.cautions]

    @property
    def sides(self) -> list[tuple[str, str]]:
        return [
            (side, " · ".join(filter(None, (digest.headline(report), digest.subject(report), report.run.started))))
            for side, report in (("old", self.old), ("new", self.new))
        ]

    def findings(self, kind: Kind) -> list[digest.Finding]:
        """The new failures of that kind, folded as in a report."""
        ids = {change.what for change in self.changes[kind]} if kind in (Kind.REGRESSED, Kind.NEW_FAILURE) else set()
        checks = [replace(check) for check in self.new.checks if check.id in ids or check.verdict == "blocked"]
        causes.restore([check for check in checks if check.id in ids])
        return digest.findings(replace(self.new, checks=checks))


def compare(old: Report, new: Report) -> Diff:
    if old.run.subject != new.run.subject:
        return Diff(old, new, incomparable=f"one judges a {old.run.subject}, the other a {new.run.subject}")
    cautions = list(_cautions(old, new))
    if not {check.id for check in old.checks} & {check.id for check in new.checks}:
        return Diff(old, new, incomparable="they have no check in common", cautions=cautions)
    changes: dict[Kind, list[Change]] = {kind: [] for kind in Kind}
    for kind, change in (*_checks(old, new), *_tools(old, new), *_dialect(old, new)):
        changes[kind].append(change)
    return Diff(old, new, {kind: found for kind, found in changes.items() if found}, cautions=cautions)


def _cautions(old: Report, new: Report) -> Iterator[str]:
    before, after = digest.conditions(old), digest.conditions(new)
    for name in before:
        if before[name] != after[name] and name != "Seed" and (name != "Scope" or old.run.scope):
            yield f"{name} was {before[name] or 'none'}, now {after[name] or 'none'}"
    for side, report in (("old", old), ("new", new)):
        for problem in report.run.problems:
            yield f"the {side} run had a problem: {problem}"


def _checks(old: Report, new: Report) -> Iterator[tuple[Kind, Change]]:
    before, after = ({check.id: check for check in report.checks} for report in (old, new))
    skipped_before, skipped_now = set(old.run.known_checks), set(new.run.known_checks)
    roots = causes.roots(new.checks)
    for check_id, check in (before | after).items():
        was, now = before.get(check_id), after.get(check_id)
        # A failure that both runs have cannot be why they differ.
        root = roots.get(check_id)
        old_cause = root is not None and _has_failed(before.get(root.id))
        kind = _kind(was, now, old_cause)
        if kind is None:
            continue
        if kind.look == "fail" and now and now.excuse is not None and (not old_cause or _is_listed(new, check_id)):
            kind = Kind.EXCUSED
        origin = was.verdict if was else "not run" if check_id in skipped_before else "new check"
        outcome = now.verdict if now else "not run" if check_id in skipped_now else "gone"
        detail = f"{origin} → {outcome}" + (f": {now.message}" if now and now.message else "")
        yield kind, Change(short(check.tool), check_id, detail)


def _has_failed(check: Check | None) -> bool:
    return check is not None and (check.verdict == "fail" or causes.is_consequence(check))


def _is_listed(report: Report, check_id: str) -> bool:
    entries = report.baseline.entries if report.baseline else {}
    return check_id in entries or any(check_id in entry.blocked_ids for entry in entries.values())


def _kind(was: Check | None, now: Check | None, old_cause: bool) -> Kind | None:
    before = "fail" if _has_failed(was) else was.verdict if was else ""
    if now and now.verdict == "pass":
        return {"pass": None, "fail": Kind.FIXED}.get(before, Kind.GAINED)
    if not now or not (now.verdict == "fail" or (old_cause and causes.is_consequence(now))):
        return {"pass": Kind.LOST, "fail": Kind.UNCONFIRMED}.get(before)
    if was and before == "fail" and _fails_alike(was, now):
        return Kind.STILL_FAILING
    return Kind.REGRESSED if before == "pass" else Kind.NEW_FAILURE


def _fails_alike(was: Check, now: Check) -> bool:
    began_to_crash = now.symptom == "crash" and was.symptom not in ("crash", "")
    return set(now.broken) <= set(was.broken) and was.assertion in ("", now.assertion) and not began_to_crash


def _tools(old: Report, new: Report) -> Iterator[tuple[Kind, Change]]:
    if new.run.subject == "client":
        return  # the tools and schemas are the simulator's, not the client's
    absent = Tool(offered=False)
    for name in old.tools | new.tools:
        was, now = old.tools.get(name, absent), new.tools.get(name, absent)
        if was.offered != now.offered:
            yield (Kind.TOOL_NEW if now.offered else Kind.TOOL_GONE), Change(short(name), name)
        elif now.offered:
            yield from _schemas(short(name), was, now)
            yield from _latency(short(name), was, now)


def _schemas(name: str, was: Tool, now: Tool) -> Iterator[tuple[Kind, Change]]:
    arguments = schema_changes.compare(was.input_schema, now.input_schema, result=False)
    for change in arguments + schema_changes.compare(was.output_schema, now.output_schema, result=True):
        yield (Kind.BREAKING if change.breaking else Kind.COMPATIBLE), Change(name, change.where, change.what)


def _latency(name: str, was: Tool, now: Tool) -> Iterator[tuple[Kind, Change]]:
    if was.latency and now.latency:
        before, after = was.latency.median_ms, now.latency.median_ms
        if abs(after - before) >= NOTICEABLE_MS and max(before, after) >= SLOWER_FACTOR * min(before, after):
            yield Kind.LATENCY, Change(name, "median", f"{before:,.1f} ms → {after:,.1f} ms")


def _dialect(old: Report, new: Report) -> Iterator[tuple[Kind, Change]]:
    for name in old.dialect | new.dialect:
        was, now = old.dialect.get(name), new.dialect.get(name)
        if was != now:
            # A field that one run did not see has not moved: that run may never have asked for it.
            kind = Kind.BREAKING if was and now else Kind.COMPATIBLE
            yield kind, Change("dialect", name, f"{was or 'not seen'} → {now or 'not seen'}")
