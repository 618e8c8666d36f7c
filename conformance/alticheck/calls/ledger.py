"""What a run has made or changed on a server, written beforehand, so that a killed run can be cleaned up."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from alticheck.errors import NoVerdict
from alticheck.outcomes import Blocked
from alticheck.plan import Plan

FORMAT = 2

Event = Literal[
    "account",  # who the caller is; `detail` has a digest
    "creating",
    "answered",  # the tool replied to a creation, or the run discarded that; `detail` is "refused" if none is to show
    "created",
    "runtime",
    "job",
    "setting",
    "restored",
    "control",  # `detail` has the JSON of the control request that undoes a change
    "undone",
    "deleting",  # the deletion was accepted
    "removed",  # the project was seen to be gone or, if it is a fixture, idle
]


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
    detail: str = ""
    began: float = 0.0
    """When the run began. This tells it from a later process that was given the same id."""
    name: str = ""
    """What ties a project to its creation: the names with the run's marker that it carries."""
    at: float = 0.0


class Ledger:
    def __init__(self, plan: Plan, target: str) -> None:
        self._plan = plan
        self._target = target
        self._by_project: defaultdict[str, list[Entry]] = defaultdict(list)
        self._settings: list[Entry] = []
        self.refused_restores: Counter[str] = Counter()
        """By project, how often the server would not put a setting back. This is not written to the file."""
        self.path = None if plan.embedded else plan.state_file("jsonl")

    def note(self, event: Event, caller: str, project: str = "", job: str = "", **more: Any) -> None:
        process, began = self._plan.process, self._plan.began
        entry = Entry(FORMAT, event, self._target, process, caller, project.lower(), job, began=began, **more)
        entry.at = time.time()
        self._take(entry)
        if self.path is None:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:  # appends of one line are atomic between workers
                file.write(msgspec.json.encode(entry) + b"\n")
        except OSError as error:
            if event not in ("answered", "restored", "undone", "deleting", "removed"):  # a full disk stops no clean-up
                raise Blocked(f"cannot record scratch projects in {self.path.parent}: {error.strerror}") from error

    def reload(self) -> None:
        """Take in what other processes of the run have noted. None of them may still be writing."""
        if self.path and self.path.exists():
            if not (written := self.path.read_bytes()).endswith(b"\n"):  # a kill cut the last line short
                os.truncate(self.path, written.rfind(b"\n") + 1)
            self._by_project.clear()
            self._settings.clear()
            for entry in read(self.path):
                self._take(entry)

    def about(self, project: str, event: Event) -> list[Entry]:
        return [each for each in self._by_project.get(project.lower(), ()) if each.event == event]

    def creators(self) -> list[str]:
        """The accounts that created projects. A limited connection (`account/what`) may be unable to delete them."""
        return list(dict.fromkeys(each.caller.partition("/")[0] for each in self.about("", "creating")))

    def names_in(self, *values: object) -> list[str]:
        return list(dict.fromkeys(re.findall(rf"{self._plan.marker}(?:-[0-9a-f]{{8}})?", str(values))))

    def unaccounted(self) -> Iterator[tuple[Entry, float]]:
        """The creations that were not refused and have no recorded project, each with the time by which it must show.

        One with no answer from the tool may still be at work. For the others, only the list may lag.
        """
        sent, answers = self.about("", "creating"), self.about("", "answered")
        unanswered = Counter(each.name for each in sent) - Counter(each.name for each in answers)
        known = Counter(each.name for each in answers if each.detail == "refused")
        known.update(
            name for key in self._by_project for each in self.about(key, "created") for name in each.name.split()
        )
        seconds = self._plan.settings.transition_seconds if self.path else 0
        for each in sent:
            known[each.name] -= 1
            if known[each.name] < 0:
                yield each, each.at + seconds / (2 if unanswered[each.name] else 4)

    def standing(self) -> list[Entry]:
        """The `created` entries of the projects that have not been removed."""
        left = (project for project in list(self._by_project) if not self.about(project, "removed"))
        return [entry for project in left for entry in self.about(project, "created")[:1]]

    def busy_fixtures(self) -> list[str]:
        """The projects that the run did not create, and in which it may have started something."""
        used = [project for project in self._by_project if self.about(project, "runtime") or self.about(project, "job")]
        # Format 1 also holds the made-up ids of flawed calls.
        used = [project for project in used if self._by_project[project][0].format > 1]
        return [project for project in used if not self.about(project, "created") + self.about(project, "removed")]

    def unrestored(self) -> list[Entry]:
        """The changed settings, newest first."""
        return self._settings[::-1]

    def not_undone(self) -> list[str]:
        """The control requests that are still to be sent, newest first."""
        latest = {each.detail: each.event for each in self._by_project[""] if each.event in ("control", "undone")}
        return [request for request, event in reversed(latest.items()) if event == "control"]

    def _take(self, entry: Entry) -> None:
        self._by_project[entry.project].append(entry)
        if entry.event == "setting":
            self._settings.append(entry)
        elif entry.event == "restored":
            for index, each in reversed(list(enumerate(self._settings))):
                if (each.caller, each.project) == (entry.caller, entry.project) and entry.patch in ("", each.patch):
                    del self._settings[index]
                    return


def read(path: Path) -> list[Entry]:
    """A last line that a kill cut short is left out."""
    try:
        entries = [msgspec.json.decode(line, type=Entry) for line in path.read_bytes().split(b"\n")[:-1]]
    except (OSError, msgspec.DecodeError) as error:
        raise NoVerdict(f"{path} is no usable record of a run: {error}") from error
    if any(each.format > FORMAT for each in entries):
        raise NoVerdict(f"{path} was written by a newer alticheck")
    for each in entries:
        if each.format == 1 and each.event == "removed":  # it only said that the deletion was accepted
            each.event = "deleting"
    return entries
