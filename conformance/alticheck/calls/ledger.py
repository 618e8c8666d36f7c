"""What a run has created on a server, written before it is created, so that a killed run can be cleaned up."""

from pathlib import Path
from typing import Literal

import msgspec

from alticheck.plan import Plan

FORMAT = 1


class Entry(msgspec.Struct, omit_defaults=True):
    format: int
    event: Literal["creating", "created", "runtime", "job", "removed"]
    target: str
    caller: str
    project: str = ""
    job: str = ""


class Ledger:
    def __init__(self, plan: Plan, target: str) -> None:
        self.entries: list[Entry] = []
        self._target = target
        self._path = None if plan.embedded else Path(plan.state_dir) / f"{plan.run_id}.jsonl"

    def note(
        self,
        event: Literal["creating", "created", "runtime", "job", "removed"],
        caller: str,
        project: str = "",
        job: str = "",
    ) -> None:
        entry = Entry(FORMAT, event, self._target, caller, project, job)
        self.entries.append(entry)
        if self._path is not None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:  # appends of one line are atomic between workers
                file.write(msgspec.json.encode(entry) + b"\n")

    def about(self, project: str, event: str) -> list[Entry]:
        return [each for each in self.entries if each.project == project and each.event == event]
