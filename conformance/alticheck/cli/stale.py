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
    if command not in SUBJECTS or not _NO_RUN.isdisjoint(words):
        return
    out, others = _split_out(words)
    with suppress(BadFile, OSError, ValueError):
        target = (out / "report.json").resolve()
        is_input = command == "report" and any(files.locate(each).resolve() == target for each in others)
        if not is_input and any((out / name).exists() for name in files.NAMES):
            files.write_no_verdict(out, SUBJECTS[command], cause)


def _split_out(words: list[str]) -> tuple[Path, list[str]]:
    out, others, rest = DEFAULT_OUT, [], iter(words)
    for word in rest:
        if word == "--out":
            out = next(rest, out)
        elif word.startswith("--out="):
            out = word.removeprefix("--out=")
        else:
            others.append(word)
    return Path(out), others
