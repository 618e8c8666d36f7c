"""Projects as the account tools show them: identity, the list, one project and its generation."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from alticheck.calls.connection import Connection, Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.outcomes import Violation
from alticheck.session import Session
from alticheck.workspace.paging import pages
from alticheck_contract import Tool, tool_named

_LIFECYCLE = "workspace.runtime."
_OTHER_IDS = ("*org*", "org*.id", "*owner*", "owner.id", "*account*", "*user*", "*operation*", "*request*", "*by")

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


def is_listed(connection: Connection, project_id: str) -> bool:
    return any(page.holds(project_id) for page in project_pages(connection))


def id_of(entry: Node, connection: Connection) -> str:
    """The project id in a list entry. Among several ids, it is the one that `workspaces.get` takes."""
    if not entry.knows(PROJECT_ID) and connection.session.offers("workspaces.get"):
        entry.learn(PROJECT_ID, lambda each: connection.call("workspaces.get", {"projectId": each}).ok)
    return str(entry[PROJECT_ID])


def _steady_tools(session: Session) -> set[str]:
    """The changing tools that were seen to leave the generation alone."""
    return set()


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
        self.session = connection.session
        self.id = project_id
        self._generation = _Generation()

    def seen_by(self, connection: Connection) -> Self:
        """The same project through another connection. Ids and versions still come from the first one."""
        view = copy(self)
        view.connection = connection
        return view

    @property
    def changes(self) -> list[str]:
        return self.session.changes[self.id.lower()]

    def call(self, tool: Tool | str, arguments: Mapping[str, Any] | None = None, *, mode: Mode = "normal") -> Reply:
        tool = tool_named(tool) if isinstance(tool, str) else tool
        filled = {"projectId": self.id, **(arguments or {})}
        if not tool.takes_generation or "generation" in filled:
            return self.connection.call(tool, filled, mode=mode)
        generation = self.generation if mode == "normal" else self.current_generation()
        before = len(self.changes)
        reply = self.connection.call(tool, {**filled, "generation": generation}, mode=mode, generation_is_current=True)
        if mode != "normal":
            return reply
        if reply.succeeded and self._may_have_moved(before):
            self._confirm(before)
        elif reply.refused and self._has_moved_from(generation, before, reply):
            # What raises a generation is open, and a refusal for a stale one would prove nothing.
            return self.connection.call(tool, {**filled, "generation": self.generation}, generation_is_current=True)
        return reply

    def do(self, tool: Tool | str, arguments: Mapping[str, Any] | None = None) -> Reply:
        """A set-up call: the check is blocked unless it succeeds."""
        return self.call(tool, arguments).require()

    def details(self) -> Reply:
        return self.home.call("workspaces.get", {"projectId": self.id})

    def states(self) -> dict[Path, object] | None:
        """What the details say of the project's and workspace's state; None once they are refused."""
        details = self.details()
        if details.refused:
            return None
        return {
            path: bool(value) if is_named(path, ("*delet*",)) else value
            for path, value in walk(details.data)
            if not isinstance(value, dict) and (is_named(path, ("*delet*",)) or _is_word(path, value))
        }

    def note_details(self, details: Reply) -> None:
        """Take the generation from details that were read anyway. A new project's may still rise as it starts."""
        if details.knows(GENERATION) and (generation := details.get(GENERATION)):
            self._generation.value = int(generation)
            self.changes.append("projects.create")

    @property
    def generation(self) -> int:
        """The generation as last seen."""
        if self._generation.value is None:
            return self.current_generation()
        return self._generation.value

    def current_generation(self) -> int:
        """The generation, read again if anything since the last look could have raised it."""
        if self._generation.value is None or self._may_have_moved(len(self.changes)):
            self.reread_generation()
        assert self._generation.value is not None
        return self._generation.value

    def reread_generation(self, *, settled: bool = False) -> None:
        """A lifecycle call can raise the generation later on, until the runtime has `settled`."""
        before, self._generation.value = self._generation.value, self._locate_generation(self.details().require())
        if before == self._generation.value:
            self._confirm(len(self.changes))
        if settled or not any(each.startswith(_LIFECYCLE) for each in self.changes[self._generation.confirmed_after :]):
            self._generation.confirmed_after = len(self.changes)

    def _may_have_moved(self, changes: int) -> bool:
        return not self.session.kept(_steady_tools).issuperset(self.changes[self._generation.confirmed_after : changes])

    def _has_moved_from(self, generation: int, changes: int, refusal: Reply) -> bool:
        hinted = refusal.error is not None and "generation" in refusal.error.text.lower()
        if hinted or self._may_have_moved(changes):
            self.reread_generation()
        return self.generation != generation

    def _confirm(self, changes: int) -> None:
        """The generation is still the known one. Only slow changes and controls can still raise it."""
        since = self.changes[self._generation.confirmed_after : changes]
        quick = {each for each in since if each != "control" and not each.startswith(_LIFECYCLE)}
        self.session.kept(_steady_tools).update(quick)

    def _locate_generation(self, details: Reply) -> int:
        candidates = details.candidates(GENERATION)
        if candidates and is_named(candidates[0][0], _GENERATION_NAMES):
            details.remember(GENERATION, candidates[0][0])
            return int(candidates[0][1])
        if details.knows(GENERATION):
            # A number that only happened to equal the generation shows itself when it first moves.
            shown, before = int(details[GENERATION]), self._generation.value
            if before in (None, shown) or self._accepts(shown) or not self._accepts(before):
                return shown
            return before
        accepted = next((int(value) for _, value in islice(candidates, 8) if self._accepts(int(value))), None)
        places = [path for path, value in candidates if int(value) == accepted]
        if len(places) == 1:  # several fields may start at 1, and part ways later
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
    """The details lack a value that an update took. The list tells a wrong read from a wrong write."""
    listing = project_pages(project.home) if project.session.offers("workspaces.list") else ()
    is_saved = any(page.holds(value) for page in listing)
    tool, clause = ("workspaces.get", "access.project") if is_saved else ("projects.update", "project.update")
    return Violation(tool_named(tool), clause, expected="each field as it was last saved", got="details without one")


def _is_word(path: Path, value: object) -> bool:
    """A state is a word or a flag; names, ids and times are not states."""
    wordy = isinstance(value, bool) or kinds.matching(r"[A-Za-z][A-Za-z_ -]*")(value)
    return wordy and not is_named(path, ("*name", "slug", "description", "*id"))
