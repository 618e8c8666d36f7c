"""Writing a run's four files and a diff's two, and reading `report.json` back."""

import os
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from alticheck_reports import causes, diff_text, disk, junit, summary
from alticheck_reports.diff import Diff
from alticheck_reports.errors import BadFile
from alticheck_reports.model import FORMAT, Report, Run, Summary
from alticheck_reports.pages import diff as diff_page
from alticheck_reports.pages import run as page
from alticheck_reports.text import printable

NAMES = ("report.json", "junit.xml", "report.html", "summary.md")
DIFF_NAMES = ("diff.md", "diff.html")
LIMIT_MIB = 256
_DEEPEST = 100
# What JSON leaves unescaped and a terminal or CI runner would act on: C1 controls, bidi marks, `##[`.
_ACTIVE = re.compile(r"[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


class _Versioned(msgspec.Struct):
    format: int


def write(report: Report, out_dir: Path | str) -> None:
    """Write report.json, junit.xml, report.html and summary.md. Raises BadFile if the folder cannot take them."""
    for name, render in zip(NAMES, (_json, junit.render, page.render, summary.render), strict=True):
        disk.write_text(Path(out_dir, name), render(report))


def write_no_verdict(out_dir: Path | str, subject: Literal["server", "client"], cause: str) -> None:
    """Write the files of a run that has no result, so that those of an earlier run are not taken for its."""
    run = Run(subject=subject, started=datetime.now(UTC).isoformat(timespec="seconds"), problems=[cause])
    write(Report(run=run, summary=Summary(exit_code=2, reasons=[cause]), tools={}, checks=[]), out_dir)


def write_diff(diff: Diff, out_dir: Path) -> None:
    for name, render in zip(DIFF_NAMES, (diff_text.markdown, diff_page.render), strict=True):
        disk.write_text(out_dir / name, render(diff))


def replace_diff(out_dir: Path, cause: str) -> None:
    """After a comparison that could not be made, the files of an earlier one must not be taken for its."""
    if any((out_dir / name).exists() for name in DIFF_NAMES):
        unread = Report(summary=Summary(), tools={}, checks=[])
        write_diff(Diff(unread, unread, incomparable=cause), out_dir)


def locate(path: Path | str) -> Path:
    return Path(path, "report.json") if os.path.isdir(path) else Path(path)  # noqa: PTH112 - Path.is_dir can raise


def read(path: Path | str) -> Report:
    """Read a report, given its file or the folder that holds it."""
    path = locate(path)
    content = disk.read_text(path, LIMIT_MIB).encode()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        if version != FORMAT:
            advice = "; upgrade alticheck" if version > FORMAT else ""
            raise BadFile(f"{path}: has report format {version}, and this alticheck reads {FORMAT}{advice}")
        report = msgspec.json.decode(content, type=Report)
    except (msgspec.ValidationError, RecursionError) as error:
        raise BadFile(printable(f"{path}: is not an alticheck report: {error}")) from None
    except msgspec.DecodeError as error:
        raise BadFile(_malformed(path, content, str(error))) from None
    for check_id, times in Counter(check.id for check in report.checks).most_common(1):
        if times > 1:
            raise BadFile(printable(f'{path}: holds the check "{check_id}" {times} times'))
    causes.upgrade(report.checks)
    return report


def _malformed(path: Path, content: bytes, cause: str) -> str:
    if not content.strip():
        return f"{path}: is empty"
    byte = re.search(r"\(byte (\d+)\)", cause)
    line = content.count(b"\n", 0, int(byte[1]) if byte else None) + 1
    if "truncated" in cause:
        return f"{path}:{line}: is truncated: the JSON ends early"
    return f"{path}:{line}: is not an alticheck report: {cause}"


def _json(report: Report) -> str:
    try:
        content = msgspec.json.encode(report)
    except (UnicodeEncodeError, RecursionError):
        content = msgspec.json.encode(_encodable(report, _DEEPEST))
    text = msgspec.json.format(content, indent=1).decode()
    text = text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[")
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _encodable(value: Any, depth: int) -> Any:
    """Spell out lone surrogates, which strict JSON parsers refuse even when escaped, and cut endless nesting."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return {_encodable(key, 0): _encodable(each, depth - 1) for key, each in value.items()} if depth else {}
    if isinstance(value, list | tuple):
        return [_encodable(each, depth - 1) for each in value] if depth else []
    return value
