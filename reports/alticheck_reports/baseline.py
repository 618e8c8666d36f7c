"""Baselines: the failures and untested checks that a team knows of, each with its reason."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from alticheck_reports import causes, disk
from alticheck_reports.errors import BadFile
from alticheck_reports.model import EVERY_REPLY, Check, Entry, Report
from alticheck_reports.text import clip, printable

FORMAT = 1
LIMIT_MIB = 8
_KEYS = "reason, verdict, link, expires = YYYY-MM-DD, clauses, expected, crashes, blocks, breaks and breaks_expected"
_EMPTY = f"""\
# Known results that do not fail the gate. Each entry takes a reason, and optionally a link and
# `expires = YYYY-MM-DD`. An entry whose check passes again fails the gate until it is removed.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Baseline:
    path: Path
    entries: dict[str, Entry]

    def obsolete(self, report: Report) -> Iterator[tuple[str, str]]:
        """The ids of entries that this run shows to be stale or unknown, each with the cause."""
        run = report.run
        verdicts = {check.id: check.verdict for check in report.checks}
        known = verdicts.keys() | set(run.known_checks)
        partial = bool(run.selection or run.shard or run.problems or run.depth == "smoke")
        # A run that was cut short, or never got going, may not have learnt which checks there are.
        knows_all = not run.problems and "pass" in verdicts.values()
        for check_id in self.entries:
            if partial and check_id.startswith(EVERY_REPLY):
                continue  # the reply that breaks it may be one that this run never asked for
            if check_id not in known and knows_all:
                yield check_id, "names no check"
            elif verdicts.get(check_id) == "pass":
                yield check_id, "is stale, as the check now passes"


def load(path: Path | str) -> Baseline:
    path = Path(path)
    return _parse(path, disk.read_text(path, LIMIT_MIB))


def stored(report: Report) -> Baseline | None:
    """The baseline that the report was concluded with."""
    return Baseline(Path(report.baseline.path), report.baseline.entries) if report.baseline else None


def load_draft(path: Path) -> tuple[str, Baseline]:
    """The text and entries of a file that is to be recorded, and so need not exist yet."""
    text = disk.read_text(path, LIMIT_MIB).replace("\r\n", "\n") if path.exists() else ""
    text = text if text.strip() else _EMPTY
    return text, _parse(path, text)


def record(report: Report, path: Path | str) -> None:
    """Bring the file in line with this run. What people wrote in it, comments included, stays."""
    import tomlkit

    path = Path(path)
    text, old = load_draft(path)
    document = tomlkit.parse(text)
    entries = document.setdefault("checks", tomlkit.table(is_super_table=True))
    for check_id, _ in old.obsolete(report):
        del entries[check_id]
    roots, unrun = causes.roots(report.checks), _unrun(report)
    blocked: dict[str, list[Check]] = {}
    for check in report.checks:
        if check.id in roots:
            blocked.setdefault(roots[check.id].id, []).append(check)
    for check in sorted(filter(partial(_is_recorded, report, old), report.checks), key=lambda each: each.id):
        name, entry = printable(check.id), old.entries.get(check.id)
        if entry is None:
            reason = clip(printable(check.message or check.got), 200).strip() or "No reason given yet."
            entries[name] = {"verdict": check.verdict, "reason": reason}
            entry = Entry(reason=reason)
        if check.verdict == "fail":
            for key, value in _facts(check, blocked.get(check.id, []), entry, unrun).items():
                if value != getattr(entry, key):
                    entries[name][key] = _toml(value)
    disk.write_text(path, tomlkit.dumps(document))


def _is_recorded(report: Report, old: Baseline, check: Check) -> bool:
    if check.verdict == "untested":
        return report.run.strict and check.lacks not in ("bound", "depth")
    # Without an entry of its own, an excused failure is the consequence of one that this run did not meet.
    return check.verdict == "fail" and (check.id in old.entries or check.excuse is None)


def _unrun(report: Report) -> set[str]:
    return {*report.run.known_checks, *(check.id for check in report.checks if check.verdict == "untested")}


def _facts(failure: Check, blocked: list[Check], old: Entry, unrun: set[str]) -> dict[str, object]:
    """What tells this failure from a later one. What is known of checks that did not run stays."""
    breaks = {each.id: each.broken for each in blocked if causes.is_consequence(each)}
    expected = {each.id: each.assertion for each in blocked if each.id in breaks and each.assertion}
    blocks = {each.id for each in blocked} - breaks.keys()
    return {
        "verdict": "fail",
        "clauses": failure.broken,
        "expected": failure.assertion,
        "crashes": failure.symptom == "crash",
        "blocks": sorted(blocks | unrun.intersection(old.blocks or ())),
        "breaks": {name: clauses for name, clauses in old.breaks.items() if name in unrun} | breaks,
        "breaks_expected": {name: text for name, text in old.breaks_expected.items() if name in unrun} | expected,
    }


def _toml(value: object) -> object:
    """A long list takes a line for each id. A table is inline, as its entry may be."""
    import tomlkit

    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({printable(key): _toml(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(printable, value))
        return array.multiline(len(value) > 1)
    return value


def _parse(path: Path, text: str) -> Baseline:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise BadFile(f"{path}{f':{line[1]}' if line else ''}: is not valid TOML: {error}") from None
    except (RecursionError, ValueError):
        raise BadFile(f"{path}: is not a baseline: a value is too long or nested too deeply") from None
    version = document.pop("format", None)
    if type(version) is int and version > FORMAT:
        raise BadFile(f"{path}: has baseline format {version}, and this alticheck reads {FORMAT}; upgrade alticheck")
    if type(version) is not int or version != FORMAT:
        raise BadFile(f"{path}: is not a baseline: it must start with `format = {FORMAT}`")
    entries = document.pop("checks", {})
    if document or not isinstance(entries, dict):
        key = next(iter(document), "checks")
        raise BadFile(f'{_place(path, text, key)}: unexpected `{printable(key)}`; an entry starts with [checks."ID"]')
    return Baseline(path, {check_id: _entry(path, text, check_id, fields) for check_id, fields in entries.items()})


def _entry(path: Path, text: str, check_id: str, fields: Any) -> Entry:
    try:
        entry = msgspec.convert(fields, Entry)
    except msgspec.ValidationError as error:
        cause = f"{error} (an entry takes {_KEYS})".replace("`$.", "`")
    else:
        if entry.reason.strip():
            return entry
        cause = "the reason is empty"
    raise BadFile(printable(f'{_place(path, text, check_id)}: entry "{check_id}": {cause}'))


def _place(path: Path, text: str, key: str) -> str:
    found = re.search(rf"""^[^#\n]*?(?<![\w/-]){re.escape(key)}["']?\s*[]=.]""", text, re.MULTILINE)
    line = text.count("\n", 0, found.start()) + 1 if found else None
    return f"{path}:{line}" if line else str(path)
