"""Guarded writes. One rule judges two clauses, as a refused write is either the client's slip or a true conflict."""

from dataclasses import dataclass

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent, Rule
from alticheck.client.rules.discovery import omits_file_version
from alticheck.client.rules.reads import FILE_READ

WRITES = ("workspace.file.write", "workspace.file.delete", "workspace.file.rename")
CONFLICT = "client.conflict"

_CONFLICTS = ("MANIFEST_CONFLICT", "FILE_VERSION_CONFLICT")


def path_of(call: Entry) -> str:
    return call.text("path") or call.text("from")


def has_read(call: Entry) -> bool:
    return call.name == FILE_READ and (bool(call.answer) or call.code == "FILE_NOT_FOUND")


@dataclass
class _Conflict:
    refused: Entry
    reread: bool = False


class Writes(Rule):
    clause = "client.read-before-write"
    tools = ("workspace.file*", "workspace.search*", "workspace.jobs.estimate", "workspace.source.hierarchy")

    def start(self) -> None:
        self.manifests: Recent[object, Entry] = Recent()
        """By place, the last call that showed the manifest."""
        self.outdated: Recent[object, Entry] = Recent()
        """By place, the refusal that showed a new generation, until the files are read again."""
        self.conflicts: Recent[tuple[object, str], _Conflict] = Recent()
        self.unread: Recent[tuple[object, str], Entry] = Recent()

    def see(self, call: Entry) -> None:
        if call.name in WRITES:
            self._see_write(call)
        elif has_read(call):
            self._see_read(call, call.text("path"))
        elif call.name == "workspace.files.list" and call.answer and self.unread:
            self._see_listing(call)
        if "manifestVersion" in call.answer:
            self.manifests[call.place] = call
            self.outdated.pop(call.place, None)

    def _see_read(self, call: Entry, path: str) -> None:
        if written := self.unread.pop((call.place, path), None):
            self.show(call, written)
        if conflict := self.conflicts.get((call.place, path)):
            conflict.reread = True
            record = self.evidence.record(CONFLICT, conflict.refused.name)
            record.met = record.shown = call.sequence

    def _see_listing(self, call: Entry) -> None:
        """A listing shows the saved versions, which is all that there is to read back of a delete or a rename."""
        listed = {file["path"] for file in call.items("files")}
        for (place, path), written in list(self.unread.items()):
            if place == call.place and (path in listed or written.name != WRITES[0]):
                self.show(call, self.unread.pop((place, path)))

    def _see_write(self, call: Entry) -> None:
        key = call.place, path_of(call)
        conflict = self.conflicts.pop(key, None)
        blind = conflict is not None and self._overwrites_blindly(call, conflict)
        slipped = not blind and self._slips(call)
        if call.code in _CONFLICTS and not slipped:
            self.conflicts[key] = _Conflict(call)
            self.evidence.record(CONFLICT, call.name).met = call.sequence
        elif call.code == "GENERATION_CONFLICT" and call.delivery == "delivered":
            self.outdated[call.place] = call
            self.meet(call)
        elif call.answer:
            self.unread.pop(key, None)
            self.unread[call.place, call.text("to") or key[1]] = call

    def _overwrites_blindly(self, call: Entry, conflict: _Conflict) -> bool:
        refused = conflict.refused
        same_file = call.text("fileVersion") == refused.text("fileVersion")
        expected = "read the file again and keep the other change"
        if (
            same_file
            and call.text("manifestVersion") != refused.text("manifestVersion")
            and call.code not in _CONFLICTS
        ):
            self.evidence.record(CONFLICT, call.name).shown = call.sequence  # the other change was to another file
        elif not conflict.reread:
            self.fail(call, "it wrote again without reading the other change", expected, refused, CONFLICT)
            return True
        elif not same_file and call.applied and call.text("content") == refused.text("content") != "":
            if self.unattended:
                self.fail(call, "it saved its old content over the other change", expected, refused, CONFLICT)
                return True
            unclear = "it saved its old content over the other change, which the user may have chosen"
            self.evidence.record(CONFLICT, call.name).unclear = unclear
        return False

    def _slips(self, call: Entry) -> bool:
        shown, expected = self.manifests.get(call.place), "the current file and manifest versions of one generation"
        if omits_file_version(call):
            problem = "it left fileVersion out: `fileVersion: null` differs from omission, so null must not be stripped"
            self.fail(call, problem, "fileVersion: null for a new file, otherwise the file's version")
        elif call.code == "FILE_EXISTS" and call.name == WRITES[0]:
            self.fail(call, "it sent `fileVersion: null` for a file that exists", expected, shown)
        elif outdated := self.outdated.pop(call.place, None):
            if call.text("generation") == outdated.text("generation") or not self.manifests.get(call.place):
                return False
            self.fail(call, "it took versions of one generation into another", expected, outdated)
        elif call.code == "MANIFEST_CONFLICT" and self._knew_better(call, shown):
            self.fail(call, "its manifestVersion is not the last one that it was shown", expected, shown)
        elif call.code == "FILE_VERSION_CONFLICT" and shown and _shows_another_version(shown, call):
            self.fail(call, "its fileVersion is not the one that came with that manifest", expected, shown)
        else:
            return False
        return True

    def _knew_better(self, call: Entry, shown: Entry | None) -> bool:
        if shown is None:
            return self.manifests.lacks(call.place)
        return bool(shown.answer["manifestVersion"] != call.text("manifestVersion"))

    def end(self) -> None:
        for written in self.unread.values():
            self.fail_if_done(written, "it did not read its change back", "read the result back")


def _shows_another_version(shown: Entry, call: Entry) -> bool:
    files = [shown.answer, *shown.items("files")]
    return any(each.get("path") == path_of(call) and each["version"] != call.text("fileVersion") for each in files)
