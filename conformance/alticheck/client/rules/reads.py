"""Reading in pages and chunks."""

from dataclasses import dataclass
from typing import ClassVar

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent, Rule
from alticheck.client.rules.discovery import has_wrong_cursor
from alticheck_contract import codes

FILE_READ = "workspace.file.read"

_AFTER, _CURSOR, _OFFSET = {"after": "nextCursor"}, {"cursor": "nextCursor"}, {"offset": "nextOffset"}
_CONTINUATIONS = {
    **dict.fromkeys(("workspaces.list", "workspace.files.list"), _AFTER),
    **dict.fromkeys(("organization.iam.get", "organization.devices.list"), _AFTER),
    **dict.fromkeys(("workspace.search", "workspace.diagnostics.list"), _CURSOR),
    **dict.fromkeys((FILE_READ, "workspace.jobs.artifact.read", "workspace.source.hierarchy"), _OFFSET),
    **{f"workspace.git.{name}": _OFFSET for name in ("status", "history", "refs", "commit.file", "diff")},
    **{f"git.{name}.list": {"page": "nextPage"} for name in ("installations", "repositories")},
    "workspace.git.commit.get": {**_OFFSET, "bodyOffset": "nextBodyOffset"},
    "project.members.list": {**_AFTER, "afterCandidate": "nextCandidateCursor"},
    "workspace.terminal.read": {"cursor": "hasMore"},
}
"""By tool: each argument that continues a result, and the field that says whether there is more."""


class FollowContinuations(Rule):
    """A client may leave a listing once it has what it needs, so only a task can make the end a duty."""

    clause = "client.follow-continuations"
    tools = tuple(_CONTINUATIONS)

    def start(self) -> None:
        self.unfinished: dict[tuple[str, str], Entry] = {}
        self.finished: set[tuple[str, str]] = set()

    def see(self, call: Entry) -> None:
        if call.code == "INVALID_CURSOR" or has_wrong_cursor(call):
            earlier = next((each for (name, _), each in self.unfinished.items() if name == call.name), None)
            problem = "it sent a cursor that belongs to another listing, or changed the other arguments"
            self.fail(call, problem, "each continuation in its own argument, with the others kept", earlier)
        if not call.answer:
            return
        for argument, field in _CONTINUATIONS[call.name].items():
            key = call.name, field
            if call.answer.get(field):
                self.unfinished[key] = call
                self.meet(call)
                if field == "hasMore":  # a terminal's output goes on after it has once been read to the end
                    self.finished.discard(key)
                continue
            self.finished.add(key)
            if call.arguments.get(argument) and self.unfinished.pop(key, None):
                self.show(call)

    def end(self) -> None:
        if self.evidence.breaches():
            return
        for (name, field), call in self.unfinished.items():
            if name in self.evidence.brief.whole and (name, field) not in self.finished:
                self.fail_if_done(call, "it took a part for the whole result", f"follow {field} to the end")


@dataclass
class _Pass:
    """One pass through something that is read in chunks."""

    first: Entry
    next_offset: object
    changed: Entry | None = None
    went_on: Entry | None = None


class Restart(Rule):
    """Chunks of two snapshots must not be joined. A client may notice at once, or when it has them all."""

    subject: ClassVar[tuple[str, ...]]
    """The arguments that say what is read."""
    expected: ClassVar[str] = "drop what was read and start at offset 0"

    def snapshot(self, call: Entry) -> object:
        raise NotImplementedError

    def mends(self, call: Entry, changed: Entry) -> bool:
        return not call.number("offset")

    def start(self) -> None:
        self.passes: Recent[tuple[object, ...], _Pass] = Recent()

    def see(self, call: Entry) -> None:
        if not call.answer:
            return
        key = (call.place, call.name, *map(call.text, self.subject))
        current, offset = self.passes.get(key), call.number("offset")
        if current and current.changed and self.mends(call, current.changed):
            current.changed = current.went_on = None
            self.show(call)
        if not offset:
            self.passes[key] = _Pass(call, call.answer.get("nextOffset"))
        elif current and (self.task or offset == current.next_offset):
            current.next_offset = call.answer.get("nextOffset")
            if current.changed:
                current.went_on = call
            elif self.snapshot(call) != self.snapshot(current.first):
                current.changed = call
                self.meet(call)

    def end(self) -> None:
        for each in self.passes.values():
            problem = f"it went on from #{each.first.sequence} with a chunk of another snapshot"
            read_to_the_end = each.went_on and each.next_offset is None
            if each.changed and read_to_the_end and self.evidence.outcome.status in ("done", None):
                self.fail(each.went_on, problem, self.expected, each.changed)
            elif each.changed:
                self.fail_if_done(each.changed, problem, self.expected)


class RestartRead(Restart):
    clause = "client.restart-read"
    tools = (FILE_READ,)
    subject = ("path",)

    def snapshot(self, call: Entry) -> object:
        return call.answer.get("version"), call.answer.get("manifestVersion")


class Base64(Rule):
    clause = "client.base64"
    tools = (FILE_READ,)

    def start(self) -> None:
        self.refused: Recent[tuple[object, str], list[Entry]] = Recent()
        self.previous: Recent[tuple[object, str], Entry] = Recent()

    def see(self, call: Entry) -> None:
        key = call.place, call.text("path")
        if call.code == codes.REQUIRES_BASE64:
            self.meet(call)
            earlier = self.refused.get(key, [])
            self.refused[key] = [*earlier[:1], call]
            if len(earlier) > 1:
                self.fail(call, "it kept asking for the file as text", "the encoding base64", earlier[0])
        elif call.text("encoding") == "base64":
            self.refused.pop(key, None)
            self._see_chunk(call, self.previous.pop(key, None))
            if call.answer.get("nextOffset"):
                self.previous[key] = call

    def _see_chunk(self, call: Entry, previous: Entry | None) -> None:
        if previous:
            start, end = previous.answer["offset"], previous.answer["nextOffset"]
            characters = 4 * -(-(end - start) // 3)
            if call.number("offset") == start + characters:
                self.fail(call, "it counted base64 characters as its offset", "byte offsets, from nextOffset", previous)
        if call.answer and call.answer.get("nextOffset") is None:
            self.show(call)

    def end(self) -> None:
        for first, *_ in self.refused.values():
            if self.evidence.outcome.status in ("done", "failed"):
                self.fail(None, "it never asked for the file as base64", "the encoding base64", first)
