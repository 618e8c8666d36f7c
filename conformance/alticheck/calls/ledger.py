"""What a run has created on a server, written before it is created, so that a killed run can be cleaned up."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec

from alticheck.errors import NoVerdict
from alticheck.outcomes import Blocked
from alticheck.plan import Plan

FORMAT = 1

Event = Literal["creating", "created", "runtime", "job", "setting", "restored", "removed"]


class Entry(msgspec.Struct, omit_defaults=True):
    format: int
    event: Event
    target: str
    process: int
    """The id of the run's main process."""
    caller: str
    project: str = ""
    job: str = ""
    patch: str = ""
    """For a `setting`: the JSON of the patch that puts the user's `ide` settings back."""


class Ledger:
    def __init__(self, plan: Plan, target: str) -> None:
        self._plan = plan
        self._target = target
        self._by_project: defaultdict[str, list[Entry]] = defaultdict(list)
        self.path = None if plan.embedded else plan.state_file("jsonl")

    def note(self, event: Event, caller: str, project: str = "", job: str = "", patch: str = "") -> None:
        entry = Entry(FORMAT, event, self._target, self._plan.process, caller, project.lower(), job, patch)
        self._by_project[entry.project].append(entry)
        if self.path is None:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:  # appends of one line are atomic between workers
                file.write(msgspec.json.encode(entry) + b"\n")
        except OSError as error:
            raise Blocked(f"cannot record scratch projects in {self.path.parent}: {error.strerror}") from error

    def reload(self) -> None:
        """Take in what other processes of the run have noted."""
        if self.path and self.path.exists():
            self._by_project.clear()
            for entry in read(self.path):
                self._by_project[entry.project].append(entry)

    def about(self, project: str, event: Event) -> list[Entry]:
        return [each for each in self._by_project[project.lower()] if each.event == event]

    def creators(self) -> list[str]:
        return list(dict.fromkeys(each.caller for each in self.about("", "creating")))

    def standing(self) -> list[Entry]:
        """The creations that no removal has followed."""
        left = (project for project in list(self._by_project) if not self.about(project, "removed"))
        return [entry for project in left for entry in self.about(project, "created")[:1]]


def read(path: Path) -> list[Entry]:
    """A last line that a kill cut short is left out."""
    try:
        entries = [msgspec.json.decode(line, type=Entry) for line in path.read_bytes().split(b"\n")[:-1]]
    except (OSError, msgspec.DecodeError) as error:
        raise NoVerdict(f"{path} is no usable record of a run: {error}") from error
    if any(each.format > FORMAT for each in entries):
        raise NoVerdict(f"{path} was written by a newer alticheck")
    return entries
