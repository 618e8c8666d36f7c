"""Finding a client's outcome in what it printed."""

import json
import re
from collections import deque
from contextlib import suppress
from typing import Any, get_args

from alticheck.client import tasks
from alticheck.client.brief import Json, Outcome, Status
from alticheck.redaction import SECRETS

CANDIDATES = 500
MESSAGE_CHARACTERS = 500

_OPENING = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)


def printed_report(output: str) -> Json | None:
    """The last JSON object that starts a line and has a status. Logs and prose may stand around it."""
    report, end = None, 0
    for start in deque((found.end() for found in _OPENING.finditer(output)), CANDIDATES):
        if start >= end:  # or it lies inside the last object
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(output, start)
                report = value if "status" in value else report
    return report


def outcome_of(report: Json, task: Json | None) -> Outcome:
    status: Any = report["status"]
    if status not in get_args(Status):
        return Outcome(trouble=f"the client's status is {status!a:.50}, not one of {', '.join(get_args(Status))}")
    message = SECRETS.redact(str(report.get("message") or ""))[:MESSAGE_CHARACTERS].encode(errors="replace").decode()
    try:
        result = tasks.comparable(task["kind"], report.get("result")) if task and status == "done" else None
    except ValueError as error:
        return Outcome(trouble=f"the client's result has the wrong form: {error}")
    return Outcome(status=status, result=result, message=message)
