"""Writing, deleting, renaming, reading and listing files."""

from collections.abc import Sequence
from typing import ClassVar

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.resources.files import NEXT_OFFSET, READ_MANIFEST, VERSION
from alticheck.text import noise, utf16_join, utf16_length
from alticheck.topics.files.saved_files import DELETE, LIST, MARK, READ, RENAME, WRITE, File, SavedFiles, as_bytes
from alticheck.topics.modelling.machine import FAULTS, FAULTS_OR_NONE, InjectedFault, is_lost, may_apply_late
from alticheck.topics.modelling.rules import rule
from alticheck.topics.modelling.texts import EDGES, NUL, OPENINGS, TEXTS, across_edge, difference
from alticheck_contract.codes import REQUIRES_BASE64
from alticheck_contract.limits import BINARY_CHUNK_BYTES, TEXT_CHUNK_UNITS

PATHS = ("model/a.txt", "model/a.txt.bak", "model/b/a.txt", "model/bb/a.txt")
_CHANGES = ("file.round-trip", "file.versions", "file.current-version", "file.current-manifest")
_STALE = ("manifestVersion", "fileVersion")


class Files(SavedFiles):
    judges: ClassVar = {
        WRITE: (*_CHANGES, "file.create-null"),
        DELETE: _CHANGES,
        RENAME: _CHANGES,
        READ: ("read.continuation", "read.utf16-chunks", "read.base64-chunks", "read.snapshot", "read.requires-base64"),
        LIST: ("list.files-page",),
    }
    rounds = 3

    @rule(WRITE, weight=2, path=PATHS, opening=OPENINGS, pieces=TEXTS)
    def write(self, path: str, opening: str, pieces: Sequence[str]) -> None:
        text = opening + "".join(pieces)
        if reply := self._change(WRITE, self.write_arguments(path, text), None, may_be_refused=NUL in text):
            self.note_write(reply, text.encode())

    @rule(WRITE, path=PATHS, pieces=TEXTS, fault=FAULTS)
    def write_uncertainly(self, path: str, pieces: Sequence[str], fault: InjectedFault) -> None:
        text = "".join(pieces) + self.new_mark()
        if reply := self._change(WRITE, self.write_arguments(path, text), fault):
            self.note_write(reply, text.encode())

    @rule(WRITE, path=PATHS, stale=(*_STALE, "null"))
    def write_stale(self, path: str, stale: str) -> None:
        if stale == "null":
            self._file(path)
        self._expect_conflict(WRITE, path, self.write_arguments(path, self.new_mark()), stale)

    @rule(DELETE, weight=2, path=PATHS, fault=FAULTS_OR_NONE)
    def delete(self, path: str, fault: InjectedFault | None) -> None:
        if reply := self._change(DELETE, {"path": path, **self._versions(path)}, fault):
            self.forget(path)
            self._note_new_listing(reply)

    @rule(DELETE, path=PATHS, stale=_STALE)
    def delete_stale(self, path: str, stale: str) -> None:
        self._expect_conflict(DELETE, path, {"path": path, **self._versions(path)}, stale)

    @rule(RENAME, weight=2, path=PATHS, onto_a_file=(False, False, True), fault=FAULTS_OR_NONE)
    def rename(self, path: str, onto_a_file: bool, fault: InjectedFault | None) -> None:
        others = [each for each in (*PATHS, "model/moved/a.txt") if each != path]
        to = next((each for each in others if (each in self.files) == onto_a_file), others[-1])
        arguments: Arguments = {"from": path, "to": to, **self._versions(path)}
        if reply := self._change(RENAME, arguments, fault, may_be_refused=to in self.files):
            moved = self.files[path]
            self.forget(path)
            self.forget(to)
            self.files[to] = moved
            self._note_new_listing(reply)
            self.read_back(RENAME, "file.round-trip", to, moved.content)

    @rule(RENAME, path=PATHS, stale=_STALE)
    def rename_stale(self, path: str, stale: str) -> None:
        self._expect_conflict(RENAME, path, {"from": path, "to": "model/never.txt", **self._versions(path)}, stale)

    @rule(READ, weight=2, path=PATHS, encoding=("utf-8", OMIT, "base64"), skip=range(6))
    def read(self, path: str, encoding: object, skip: int) -> None:
        file = self._file(path)
        if encoding == "base64":
            self._read_bytes(path, skip if skip < len(file.content) else 0)
            return
        first = self.project.try_read(path, encoding=encoding) if file.may_be_binary else None
        if first is None or (first.succeeded and file.text is not None):
            self._read_text(path, encoding, skip if skip < len(file.text or "") else 0)
        else:
            has_code = first.has_code(REQUIRES_BASE64)
            self.expect(READ, "read.requires-base64", has_code, REQUIRES_BASE64, first.describe())

    @rule(READ, edge=EDGES, short_by=(1, 2), tail=TEXTS)
    def read_across_an_edge(self, edge: str, short_by: int, tail: Sequence[str]) -> None:
        self.save("model/long.txt", across_edge(TEXT_CHUNK_UNITS, edge, short_by, tail))
        self._read_text("model/long.txt", "utf-8", 0)

    @rule(READ, path=PATHS, size=(5, 300, BINARY_CHUNK_BYTES, BINARY_CHUNK_BYTES + 1), skip=range(4))
    def read_binary(self, path: str, size: int, skip: int) -> None:
        self.save(path, noise(size, path))
        self.read(path, "base64" if skip else "utf-8", skip)

    @rule(LIST)
    def list_files(self) -> None:
        same = self.listed(LIST, "list.files-page") == self.manifest
        self.expect(LIST, "list.files-page", same, "the manifest version that the last change left", "another")

    def _file(self, path: str) -> File:
        if path not in self.files:
            self.save(path, f"the first text of {path}")
        return self.files[path]

    def _versions(self, path: str) -> dict[str, str]:
        return {"fileVersion": self._file(path).version, "manifestVersion": self.manifest}

    def _change(
        self, tool: str, arguments: Arguments, fault: InjectedFault | None, *, may_be_refused: bool = False
    ) -> Reply | None:
        """The reply, if the change applied. Otherwise the files have to be as they were."""
        reply = self.send(self.project, tool, arguments, fault)
        if is_lost(reply, fault):
            return reply if self._has_applied(reply) else None
        if reply.refused and not may_be_refused:
            self.require_model_is_current(str(arguments.get("path") or arguments["from"]))
        elif reply.refused:
            self.unchanged_by(reply, "file.round-trip")
            return None
        return self.accepted(reply, "file.round-trip")

    def _has_applied(self, lost: Reply) -> bool:
        """Only one change can use a manifest version, so a second one rules out that the lost call applies late."""
        if self.shows(lost, lambda: self.project.snapshot()[0] != self.manifest):
            return True
        if may_apply_late(lost):
            mark = self.new_mark()
            rival = self.project.call(WRITE, self.write_arguments(MARK, mark))
            if rival.refused and self.project.snapshot()[0] != self.manifest:
                return True
            self.note_write(self.accepted(rival, "file.round-trip"), as_bytes(mark))
        self.unchanged_by(lost, "file.current-manifest")
        return False

    def _note_new_listing(self, reply: Reply) -> None:
        manifest = self.listed(reply.tool.short, "file.round-trip")
        self.expect(reply.tool, "file.versions", manifest != self.manifest, "a new manifest version", "the old one")
        if reply.succeeded:
            self.expect(reply.tool, "file.round-trip", reply.holds(manifest), "the manifest version of files.list")
        self.move_to(manifest)

    def _expect_conflict(self, tool: str, path: str, arguments: Arguments, stale: str) -> None:
        clause, name, value = {
            "manifestVersion": ("file.current-manifest", stale, self.stale_manifest()),
            "fileVersion": ("file.current-version", stale, self.stale_version(path)),
            "null": ("file.create-null", "fileVersion", None),
        }[stale]
        reply = self.project.call(tool, arguments | {name: value})
        self.refused(reply, clause, f"a `{name}` that is not current")
        self.unchanged_by(reply, clause)

    def _chunks(self, path: str, encoding: object, start: int) -> list[Reply]:
        def fetch(offset: object) -> Reply:
            reply = self.project.try_read(path, encoding=encoding, offset=(start or OMIT) if offset is OMIT else offset)
            return self.accepted(reply, "read.continuation")

        chunks = list(pages(fetch, NEXT_OFFSET, "read.continuation", 200))
        current = all((each[VERSION], each[READ_MANIFEST]) == (self.version(path), self.manifest) for each in chunks)
        if not current:
            self.require_model_is_current(path)
        self.expect(READ, "read.snapshot", current, "the current versions on every chunk", "other versions")
        return chunks

    def _read_text(self, path: str, encoding: object, skip: int) -> None:
        text = self.files[path].text or ""
        start, rest = utf16_length(text[:skip]), text[skip:]
        chunks = self._chunks(path, encoding, start)
        parts = [self.project.text_of(each) for each in chunks]
        self._judge_offsets(chunks, start, [*map(utf16_length, parts)], TEXT_CHUNK_UNITS, "read.utf16-chunks")
        got, clause = utf16_join(parts), "read.utf16-chunks" if start else "read.continuation"
        self.expect(READ, clause, got == rest, f"the text from UTF-16 unit {start}", difference(got, rest))

    def _read_bytes(self, path: str, start: int) -> None:
        chunks, rest = self._chunks(path, "base64", start), self.files[path].content[start:]
        parts = [self.project.bytes_of(each) for each in chunks]
        self._judge_offsets(chunks, start, [*map(len, parts)], BINARY_CHUNK_BYTES, "read.base64-chunks")
        got = b"".join(parts)
        self.expect(READ, "read.base64-chunks", got == rest, f"the bytes from {start}", difference(got, rest))

    def _judge_offsets(self, chunks: list[Reply], start: int, sizes: list[int], most: int, clause: str) -> None:
        self.expect(READ, clause, max(sizes) <= most, f"chunks of at most {most:,}", f"one of {max(sizes):,}")
        for chunk, size in zip(chunks[:-1], sizes, strict=False):
            start += size
            self.expect(READ, clause, chunk[NEXT_OFFSET] == start, f"`nextOffset` {start}", str(chunk[NEXT_OFFSET]))
