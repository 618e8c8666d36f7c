"""After a command that gave no verdict, the reports of an earlier one must not be taken for its."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from alticheck_reports import files
from alticheck_reports.errors import BadFile

DEFAULT_OUT = "alticheck-out"
SUBJECTS: dict[str, Literal["server", "client"]] = {
    "check": "server",
    "report": "server",
    "client": "client",
    "judge": "client",
}
_NO_RUN = {"--dry-run", "--list", "--schema", "--help", "-h"}


def replace_reports(arguments: list[str], cause: str) -> None:
    """The arguments are read here, and not by click, as they may be what is wrong. `cause` must hold no secret."""
    command, *words = arguments or [""]
    out, others = _split_out(words, "" if command == "diff" else DEFAULT_OUT)
    if not out or not _NO_RUN.isdisjoint(words):
        return
    with suppress(BadFile, OSError, ValueError):
        target = Path(out, "report.json").resolve()
        is_input = command == "report" and any(files.locate(each).resolve() == target for each in others)
        if command == "diff":
            files.replace_diff(Path(out), cause)
        elif command in SUBJECTS and not is_input and any(Path(out, name).exists() for name in files.NAMES):
            files.write_no_verdict(out, SUBJECTS[command], cause)


def _split_out(words: list[str], out: str) -> tuple[str, list[str]]:
    others, rest = [], iter(words)
    for word in rest:
        if word == "--out":
            out = next(rest, out)
        elif word.startswith("--out="):
            out = word.removeprefix("--out=")
        else:
            others.append(word)
    return out, others
