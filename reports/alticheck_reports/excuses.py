"""Which results of a run a baseline excuses: those that it recorded, and no others."""

from collections.abc import Iterable
from datetime import date

from alticheck_reports import causes
from alticheck_reports.baseline import Baseline
from alticheck_reports.model import MACHINES, AppliedBaseline, Check, Entry, Report


def apply(baseline: Baseline | None, report: Report, today: date) -> list[str]:
    """Trace root causes, excuse what the baseline covers, and return what is wrong with it."""
    checks = report.checks
    causes.restore(checks)
    for check in checks:
        check.excuse, check.excuse_link = None, ""
    live = {name: each for name, each in baseline.entries.items() if not each.expired(today)} if baseline else {}
    _excuse_named(live, checks)
    causes.blame(checks)
    causes.link(checks)
    _excuse_blocked(live, checks)
    if baseline is None:
        report.baseline = None
        return []
    report.baseline = AppliedBaseline(path=str(baseline.path), applied=today, entries=baseline.entries)
    complaints = [(check_id, f"{cause}: remove it") for check_id, cause in baseline.obsolete(report)]
    for check in checks:
        if (entry := baseline.entries.get(check.id)) and check.verdict == entry.verdict:
            if entry.expired(today):
                complaints.append((check.id, f"expired on {entry.expires}: remove or renew it"))
            elif check.verdict == "fail" and check.excuse is None:
                known = f'; it knows of "{entry.expected}"' * (entry.expected not in ("", check.assertion))
                complaints.append((check.id, f"does not name this failure, of {', '.join(check.broken)}{known}"))
    return [f'{baseline.path}: the entry "{check_id}" {cause}' for check_id, cause in complaints]


def _excuse(check: Check, entry: Entry) -> None:
    check.excuse, check.excuse_link = entry.reason, entry.link


def _excuse_named(entries: dict[str, Entry], checks: list[Check]) -> None:
    by_id = {check.id: check for check in checks}
    covered = [check for check in checks if check.id in entries and entries[check.id].covers(check)]
    for check in covered:
        if not _is_vague(entries[check.id], check, covered):
            _excuse(check, entries[check.id])
    for entry in entries.values():
        for check_id in entry.breaks:
            if (other := by_id.get(check_id)) and entry.covers_consequence(other):
                _excuse(other, entry)


def _is_vague(entry: Entry, check: Check, covered: Iterable[Check]) -> bool:
    """A state machine judges many clauses. If its entry names none, only a known breach of this one will do."""
    if check.verdict != "fail" or entry.clauses or not check.id.startswith(MACHINES):
        return False
    known = (each for each in covered if each.verdict == "fail" and not each.id.startswith(MACHINES))
    return not any(each.tool == check.tool and set(check.broken) <= set(each.clauses) for each in known)


def _excuse_blocked(entries: dict[str, Entry], checks: list[Check]) -> None:
    by_id, roots = {check.id: check for check in checks}, causes.roots(checks)
    listing = {blocked: root_id for root_id, entry in entries.items() for blocked in entry.blocked_ids}
    for check in checks:
        if check.verdict != "blocked" or causes.is_consequence(check):
            continue
        root, recorded = roots.get(check.id), listing.get(check.id)
        known_root = root is not None and root.excuse is not None
        # The failure may be in another shard, or outside the selection.
        if recorded and (known_root or (check.needs and recorded not in by_id)):
            _excuse(check, entries[recorded])
        elif root and known_root and (entry := entries.get(root.id)) and _blocks_unlisted(entry, root, check):
            _excuse(check, entry)


def _blocks_unlisted(entry: Entry, root: Check, blocked: Check) -> bool:
    """An entry that was not recorded with what it blocks excuses the checks that met the same behaviour."""
    return entry.blocks is None and causes.is_alike(root, blocked)
