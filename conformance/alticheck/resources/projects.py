"""The list of projects, one project's details and generation, and whether a project has been deleted."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Self

from alticheck.calls.paging import pages
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.outcomes import Violation
from alticheck.resources.session import Connection, Session
from alticheck_contract import TOOLS, Tool, tool_named

LIFECYCLE = frozenset(tool.short for tool in TOOLS.values() if tool.topic == "runtime" and tool.changes)
"""The tools that start or stop a runtime. Their effects may come long after their reply."""

_OTHER_IDS = ("*org*", "org*.id", "*owner*", "owner.id", "*account*", "*user*", "*operation*", "*request*", "*by")

_DELETION = re.compile(r"delet|remov|purg|destr|eras|trash|tombston|tear.?down", re.I)
_UNFINISHED = re.compile(r"ing(?![a-z])|queued|progress|requested|scheduled|accepted|marked|fail|error", re.I)
_FINISHED = re.compile(r"(?:\w*[_ -])?(?:deleted|removed|purged|destroyed|erased|trashed|tombstoned?|gone)", re.I)
_DONE = re.compile(r"completed?|succe(?:eded|ss)|done|finished", re.I)
_STILL_THERE = re.compile(
    r"(?:delet|remov|purg|destroy|eras)ing|^(?!.*(?:deleted|removed|gone|found|exist)).*(?<![a-z])(?:locked|stuck|busy)"
    r"|(?:fail(?:ed)?|unable|(?:could|can).?not|not.(?:yet|fully)|being|pending|awaiting|scheduled|marked|queued"
    r"|stuck|partial(?:ly)?|incomplete)(?:.?(?:to|for|be|in|project))*[ _-]?(?:delet|remov|purg|destr|tear.?down)"
    r"|(?:delet(?:ion|e(?!d))|remov(?:al|e(?!d))|purge(?!d)|tear.?down|clean.?up)[^.;\n]{0,70}?(?:fail|error|stuck|stall"
    r"|pending|progress|under.?way|queued|scheduled|incomplete|abort|timed|blocked|not.(?:yet.)?(?:compl|finish|succe))",
    re.IGNORECASE | re.DOTALL,
)

PROJECTS = Field("projects", kinds.array, ("projects", "workspaces", "items"))
PROJECT_ID = Field("id", kinds.uuid, ("projectid", "project.id", "id", "uuid", "workspaceid"), never=_OTHER_IDS)
NEXT_CURSOR = stated("nextCursor", "list.cursor")
_GENERATION_NAMES = ("generation", "projectgeneration", "workspacegeneration")
GENERATION = Field(
    "generation",
    lambda value: (kinds.integer(value) and value != 0) or kinds.matching(r"[1-9][0-9]{0,14}")(value),
    (
        *_GENERATION_NAMES,
        "*generation*",
        "gen",
        "*epoch*",
        "workspace*version",
        "workspace.version",
        "*version*",
        "rev*",
    ),
)


def project_pages(connection: Connection) -> Iterator[Reply]:
    return pages(lambda after: connection.call("workspaces.list", {"after": after}), NEXT_CURSOR, "list.cursor")


def listed_projects(connection: Connection) -> Iterator[Node]:
    for page in project_pages(connection):
        yield from page.items(PROJECTS)


def is_listed(connection: Connection, value: str) -> bool:
    return any(page.holds(value) for page in project_pages(connection))


def id_of(entry: Node, connection: Connection) -> str:
    """The project id in a list entry. Among several ids, it is the one that `workspaces.get` takes."""
    if not entry.knows(PROJECT_ID) and connection.session.offers("workspaces.get"):
        entry.learn(PROJECT_ID, lambda each: connection.call("workspaces.get", {"projectId": each}).ok)
    return str(entry[PROJECT_ID])


@dataclass
class _Generation:
    value: int | None = None
    confirmed_after: int = 0
    """How many of the project's changes came before the value was last confirmed."""


class ProjectHandle:
    """One project, as one connection sees it. `call` fills in the project's id and current generation."""

    def __init__(self, connection: Connection, project_id: str) -> None:
        self.connection = connection
        self.home = connection
        """The connection that looks up ids and versions, also in a view from `seen_by`."""
        self.session = connection.session
        self.id = project_id
        self._generation = _Generation()

    def seen_by(self, connection: Connection) -> Self:
        """The same project through another connection."""
        view = copy(self)
        view.connection = connection
        return view

    @property
    def changes(self) -> list[str]:
        return self.session.changes[self.id.lower()]

    @property
    def last_lifecycle_call(self) -> str | None:
        return next((each for each in reversed(self.changes) if each in LIFECYCLE), None)

    def call(self, tool: Tool | str, arguments: Mapping[str, object] | None = None, *, mode: Mode = "normal") -> Reply:
        tool = tool_named(tool) if isinstance(tool, str) else tool
        filled = {"projectId": self.id, **(arguments or {})}
        if not tool.takes_generation or "generation" in filled:
            return self.connection.call(tool, filled, mode=mode)
        generation = self.generation if mode == "normal" else self.current_generation()
        before = len(self.changes)
        reply = self.connection.call(tool, {**filled, "generation": generation}, mode=mode, generation_is_current=True)
        if mode == "normal" and reply.refused and self._has_moved_from(generation, before, reply):
            # The contract does not say what raises a generation, so the refusal may only be for a stale one.
            return self.connection.call(tool, {**filled, "generation": self.generation}, generation_is_current=True)
        return reply

    def do(self, tool: Tool | str, arguments: Mapping[str, object] | None = None) -> Reply:
        """A set-up call: the check is blocked unless it succeeds."""
        return self.call(tool, arguments).require()

    def details(self) -> Reply:
        return self.home.call("workspaces.get", {"projectId": self.id})

    def states(self) -> dict[Path, object] | None:
        """What the details say of the project's and workspace's state; None once they are refused."""
        details = self.details()
        return None if details.refused else _states_in(details.data)

    def note_details(self, details: Reply) -> None:
        """Take the generation from details that were read anyway. A new project's may still rise as it starts."""
        if details.knows(GENERATION) and (generation := details.get(GENERATION)):
            self._generation.value = int(generation)
            self.changes.append("projects.create")

    @property
    def generation(self) -> int:
        """The generation as last seen."""
        return self.current_generation() if self._generation.value is None else self._generation.value

    def current_generation(self) -> int:
        """The generation, read again if anything since the last look could have raised it."""
        if self._generation.value is None or self._generation.confirmed_after < len(self.changes):
            self.reread_generation()
        assert self._generation.value is not None
        return self._generation.value

    def reread_generation(self, *, settled: bool = False) -> None:
        """A lifecycle call can raise the generation later on, until the runtime has `settled`."""
        self._generation.value = self._locate_generation(self.details().require())
        if settled or LIFECYCLE.isdisjoint(self.changes[self._generation.confirmed_after :]):
            self._generation.confirmed_after = len(self.changes)

    def _has_moved_from(self, generation: int, changes: int, refusal: Reply) -> bool:
        """`changes` is how many the project had before the refused call."""
        hinted = refusal.error is not None and "generation" in refusal.error.text.lower()
        if hinted or self._generation.confirmed_after < changes:
            self.reread_generation()
        return self.generation != generation

    def _locate_generation(self, details: Reply) -> int:
        candidates = details.candidates(GENERATION)
        if candidates and is_named(candidates[0][0], _GENERATION_NAMES):
            details.remember(GENERATION, candidates[0][0])
            return int(candidates[0][1])
        if details.knows(GENERATION):
            # The field may hold another number that only happened to equal the generation, so test a new value.
            shown, before = int(details[GENERATION]), self._generation.value
            if before in (None, shown) or self._accepts(shown) or not self._accepts(before):
                return shown
            return before
        accepted = next((int(value) for _, value in islice(candidates, 8) if self._accepts(int(value))), None)
        places = [path for path, value in candidates if int(value) == accepted]
        if len(places) == 1:  # several fields may start at 1 and differ later
            details.remember(GENERATION, places[0])
        if accepted is not None:
            return accepted
        return self._generation_elsewhere(details)

    def _generation_elsewhere(self, details: Reply) -> int:
        """No number in the details was accepted: the workspace is not usable yet, or shows its generation elsewhere."""
        if self.session.offers("workspace.files.list"):
            listing = self.home.call("workspace.files.list", {"projectId": self.id})
            for path, value in listing.candidates(GENERATION) if listing.succeeded else []:
                if is_named(path, _GENERATION_NAMES):
                    return int(value)
        for path, value in details.candidates(GENERATION):
            if is_named(path, GENERATION.names):
                return int(value)
        for guess in (self._generation.value or 1, (self._generation.value or 1) + 1):
            if self._accepts(guess):
                return guess
        raise details.not_found(GENERATION)

    def _accepts(self, generation: int) -> bool:
        probes = {"workspace.settings.get": {"scope": "project"}, "workspace.runtime.get": {}, "workspace.status": {}}
        aim = {"projectId": self.id, "generation": generation}
        offered = (tool for tool in probes if self.session.offers(tool))
        return any(self.home.call(tool, aim | probes[tool]).succeeded for tool in offered)


def unshown_update(project: ProjectHandle, value: str) -> Violation:
    """For details that lack an updated value. If the list shows it, the details are at fault; if not, the update."""
    is_saved = project.session.offers("workspaces.list") and is_listed(project.home, value)
    tool, clause = ("workspaces.get", "access.project") if is_saved else ("projects.update", "project.update")
    return Violation(tool_named(tool), clause, expected="each field as it was last saved", got="details without one")


def is_gone(project: ProjectHandle, before: Mapping[Path, object] | None = None) -> bool:
    """Whether a deletion has completed. The project may then be unknown, or stay behind as a record that says so.

    `before` are its `states()` from before the deletion. They help to interpret ambiguous words.
    """
    details = project.details() if project.session.offers("workspaces.get") else None
    if details is not None and not details.refused:
        states = _states_in(details.data)
        if (said := _says_gone(states, before)) is not None:
            return said
        has_moved = before is not None and states != before
        return not _serves_files(project) and (has_moved or _list_entry(project) is None)
    if details is not None and lingers(project, details):
        return False
    if (entry := _list_entry(project)) is None:
        return True
    said = _says_gone(_states_in(entry.data), None)
    return details is not None if said is None else said


def lingers(project: ProjectHandle, refusal: Reply) -> bool:
    """Whether a refusal speaks of a failed or unfinished deletion, in words that an unknown project does not get."""
    said = _wording(refusal)
    return _STILL_THERE.search(said) is not None and said != project.session.kept(_wording_for_no_project)


def _wording_for_no_project(session: Session) -> str:
    return _wording(session.owner.call("workspaces.get", {"projectId": session.guard.unused_id()}))


def _wording(refusal: Reply) -> str:
    """Without the ids and times."""
    return re.sub(r"[\w-]*\d[\w-]*", "", refusal.error.text[:2000]) if refusal.error else ""


def shows_deletion(project: ProjectHandle) -> bool:
    """Whether a deletion has clearly begun, or ended."""
    states = project.states()
    return states is None or _says_gone(states, None) is not None


def _says_gone(states: Mapping[Path, object], before: Mapping[Path, object] | None) -> bool | None:
    """None if the states are ambiguous. Those that are as `before`, such as a pending workspace, are ignored."""
    moved = {path: each for path, each in states.items() if each and (before is None or before.get(path) != each)}
    words = [
        each
        for path, each in moved.items()
        if isinstance(each, str) and (before is not None or _DELETION.search(" ".join((*path, each))))
    ]
    flags = [path[-1].removesuffix("At").removesuffix("_at") for path, each in moved.items() if path and each is True]
    if any(map(_UNFINISHED.search, words)):
        return False
    of_the_deletion = [str(each) for path, each in moved.items() if _DELETION.search(" ".join((*path, str(each))))]
    has_ended = any(_DONE.search(each) for each in of_the_deletion)
    if has_ended or any(_FINISHED.fullmatch(each.removeprefix("is")) for each in (*words, *flags)):
        return True
    return False if any(_DELETION.search(each) and _UNFINISHED.search(each) for each in flags) else None


def _serves_files(project: ProjectHandle) -> bool:
    tool = "workspace.files.list"
    return project.session.offers(tool) and not project.home.call(tool, {"projectId": project.id}).refused


def _list_entry(project: ProjectHandle) -> Node | None:
    listing = project_pages(project.home) if project.session.offers("workspaces.list") else ()
    entries = (each for page in listing if page.holds(project.id) for each in page.items(PROJECTS))
    return next((each for each in entries if each.holds(project.id)), None)


def _states_in(data: object) -> dict[Path, object]:
    """The fields that describe a state. A deletion's time or id counts as a flag."""
    return {
        path: value if _is_word(path, value) else bool(value)
        for path, value in walk(data)
        if not isinstance(value, dict) and (is_named(path, ("*delet*",)) or _is_word(path, value))
    }


def _is_word(path: Path, value: object) -> bool:
    """A state is a word or a flag; names, ids and times are not states."""
    wordy = isinstance(value, bool) or kinds.matching(r"[A-Za-z][A-Za-z_ -]*")(value)
    return wordy and not is_named(path, ("*name", "slug", "description", "*id"))
