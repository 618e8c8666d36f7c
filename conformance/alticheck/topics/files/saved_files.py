"""The model of a project's saved files, and the reads that compare the server with it."""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Violation
from alticheck.resources.files import NEXT_OFFSET, READ_MANIFEST, VERSION
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.text import sha256
from alticheck.topics.modelling.machine import Machine, UnknownState
from alticheck.topics.modelling.texts import NUL, difference

LIST, READ = "workspace.files.list", "workspace.file.read"
WRITE, DELETE, RENAME = "workspace.file.write", "workspace.file.delete", "workspace.file.rename"

MARK = "model/mark.txt"
"""Always rewritten with new content, which gives a manifest version that the project never had."""


@dataclass(frozen=True)
class File:
    content: bytes
    version: str

    @property
    def text(self) -> str | None:
        try:
            return self.content.decode()
        except UnicodeDecodeError:
            return None

    @property
    def may_be_binary(self) -> bool:
        """Invalid UTF-8 is binary. A server may also take text with a NUL for binary."""
        return self.text is None or NUL in self.text


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


class SavedFiles(Machine):
    """The base of the machines whose answers follow from the files that they save."""

    uses: ClassVar[tuple[str, ...]] = ("projects.create", LIST, READ, WRITE)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        self.prepare()
        self.files: dict[str, File] = {}
        self.manifest, self.initial_paths = self.project.snapshot()
        self.old_manifests: list[str] = []
        self.old_versions: dict[str, list[str]] = {}
        self._marks = count()
        self._versions_are_hashes = False
        self.save(MARK, self.new_mark())
        self._versions_are_hashes = self.files[MARK].version == sha256(self.files[MARK].content)

    def prepare(self) -> None:
        """Whatever has to happen to the project before its files are first listed."""

    def new_mark(self) -> str:
        return f"mark number {next(self._marks)}"

    def version(self, path: str) -> str | None:
        return self.files[path].version if path in self.files else None

    def write_arguments(self, path: str, content: str | bytes) -> dict[str, object]:
        return self.project.write_arguments(path, content, file_version=self.version(path), manifest=self.manifest)

    def save(self, path: str, content: str | bytes) -> None:
        reply = self.project.call(WRITE, self.write_arguments(path, content))
        if reply.refused:
            self.require_model_is_current(path)
        if reply.refused and WRITE not in self.judges:  # other tools, such as Git's, may change the manifest
            self.move_to(self.project.snapshot()[0])
            reply = self.project.call(WRITE, self.write_arguments(path, content))
        self.note_write(self.accepted(reply, "file.round-trip"), as_bytes(content))

    def note_write(self, reply: Reply, content: bytes) -> None:
        path, manifest = reply.sent["path"], self.manifest
        before = self.files.get(path)
        self.read_back(WRITE, "file.round-trip", path, content)
        version = self.files[path].version
        if before is None or before.content != content:
            moved = self.manifest != manifest and (before is None or before.version != version)
            self._expect_versions(WRITE, "file.versions", moved, "new file and manifest versions for new content")
        if reply.succeeded:
            returned = reply.holds(version) and reply.holds(self.manifest)
            self._expect_versions(WRITE, "file.round-trip", returned, "the revisions at which the file reads back")

    def _expect_versions(self, tool: str, clause: str, holds: bool, expected: str) -> None:
        """Judge versions that a read gave. If the list has another manifest, the read is at fault."""
        if not holds:
            listed = self.project.snapshot()[0]
            self.expect(READ, "read.snapshot", listed == self.manifest, "the manifest version that files.list gives")
        self.expect(tool, clause, holds, expected, "other versions")

    def read_back(self, tool: str, clause: str, path: str, *outcomes: bytes) -> None:
        """Expect `tool` to have left one of these contents at the path, and update the model."""
        first = self.project.try_read(path, encoding="base64")
        if first.refused:
            self.expect(tool, clause, path in self.project.paths(), f"a file at {path}", "none")
            self.accepted(first, "read.base64-chunks")
        got = self.project.bytes_of(first)
        if got not in outcomes or first.get(NEXT_OFFSET) is not None:
            got = self.project.read_bytes(path)
        mismatch = "" if got in outcomes else difference(got, outcomes[0])
        if mismatch:
            is_saved = self._versions_are_hashes and first[VERSION] in map(sha256, outcomes)
            misread = is_saved or self._as_text(path) in outcomes
            self.expect(READ, "read.base64-chunks", not misread, "the saved bytes", mismatch)
        self.expect(tool, clause, not mismatch, f"{path} to hold what the call asked for", mismatch)
        if self.version(path) != first[VERSION]:
            self.forget(path)
        self.files[path] = File(got, first[VERSION])
        self.move_to(first[READ_MANIFEST])

    def _as_text(self, path: str) -> bytes | None:
        try:
            return self.project.read(path).encode("utf-8", "surrogatepass")
        except (Blocked, Violation):
            return None

    def require_model_is_current(self, *paths: str) -> None:
        """End the example if an earlier call changed one of these files unnoticed: this tool is not to blame."""
        for path in filter(self.files.__contains__, paths if self._versions_are_hashes else ()):
            chunk = self.project.try_read(path, encoding="base64")
            is_whole = chunk.succeeded and chunk.get(VERSION) == sha256(self.project.bytes_of(chunk))
            if is_whole and chunk[VERSION] != self.version(path):
                raise UnknownState

    def forget(self, path: str) -> None:
        if gone := self.files.pop(path, None):
            self.old_versions.setdefault(path, []).append(gone.version)

    def move_to(self, manifest: str) -> None:
        if manifest != self.manifest:
            self.old_manifests.append(self.manifest)
            self.manifest = manifest

    def stale_manifest(self) -> str:
        """The latest one that is not current. Going back to earlier content may bring an earlier manifest back."""
        return next(each for each in reversed(self.old_manifests) if each != self.manifest)

    def stale_version(self, path: str) -> str:
        known = [*reversed(self.old_versions.get(path, [])), self.files[MARK].version]
        return next(each for each in known if each != self.version(path))

    def listed(self, tool: str, clause: str) -> str:
        """Expect `tool` to have left the model's paths, and return the manifest. A read shows if the list is wrong."""
        manifest, paths = self.project.snapshot()
        expected = sorted({*self.initial_paths, *self.files})
        for path in sorted({*paths} ^ {*expected})[:1]:
            exists = self.project.try_read(path, encoding="base64").succeeded
            self.expect(LIST, "list.files-page", exists == (path in paths), "the files that can be read, and no other")
        got = f"{len({*expected} - {*paths})} missing, and {len(paths) - len({*paths} & {*expected})} too many"
        self.expect(tool, clause, {*paths} == {*expected}, "the files that the calls so far should have left", got)
        self.expect(LIST, "list.files-page", paths == expected, "each file once", got)
        return manifest

    def unchanged_by(self, reply: Reply, clause: str) -> None:
        same = self.listed(reply.tool.short, clause) == self.manifest
        self.expect(reply.tool, clause, same, "no change of the files", "another manifest version")
