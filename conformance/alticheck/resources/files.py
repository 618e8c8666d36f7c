"""A project's saved files. Plain methods are set-up, which blocks the check if it fails; `try_` ones give the reply."""

import posixpath
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, Violation
from alticheck.resources.projects import NEXT_CURSOR, ProjectHandle
from alticheck.resources.session import Connection
from alticheck.text import from_base64, to_base64, utf16_join

_NO_CHUNK = ("*version*", "*encoding*", "*path*", "*id", "*hash*", "sha*", "*type", "*at", "*name", "status", "kind")

FILES = Field("files", kinds.array, ("files", "entries", "items", "paths"))
PATH = Field("path", kinds.text, ("path", "*path", "file", "*name"), never=("*version*", "*hash*", "sha*", "*at"))
LIST_MANIFEST = stated("manifestVersion", "list.files-page", kinds.text)
TEXT_CHUNK = Field("text", kinds.text, ("content", "text", "chunk", "data", "contents", "body"), _NO_CHUNK)
BASE64_CHUNK = Field("base64", kinds.text, ("*base64*", *TEXT_CHUNK.names, "bytes"), _NO_CHUNK)
ENCODING = stated("encoding", "read.default-utf8")
VERSION = stated("version", "read.snapshot", kinds.text)
READ_MANIFEST = stated("manifestVersion", "read.snapshot", kinds.text)
NEXT_OFFSET = stated("nextOffset", "read.continuation", kinds.optional(kinds.integer))
NEW_VERSION = Field("version", kinds.text)
NEW_MANIFEST = Field("manifest", kinds.text)

CURRENT = object()
"""As a version: the current one."""


@dataclass(frozen=True)
class Saved:
    path: str
    version: str
    manifest: str


@dataclass
class _Known:
    """The files as last seen. Any change of the project after the first `changes` makes this stale."""

    changes: int = -1
    check: str = ""
    """The check that looked. Another looks for itself, so that its record shows each tool that it depends on."""
    manifest: str = ""
    versions: dict[str, str | None] = field(default_factory=dict)
    """By path; None until it has been looked up."""
    beginnings: dict[str, bytes] = field(default_factory=dict)
    """By path, the first bytes that were last sent, by which a reply's content field is recognized."""


class Project(ProjectHandle):
    def __init__(self, connection: Connection, project_id: str) -> None:
        super().__init__(connection, project_id)
        self._known = _Known()
        self.idle_jobs: set[str] = set()
        """The ids of jobs that were seen to have ended, so that removal need not cancel them."""
        self.prepared: object = None
        """For a shared project: what its `prepare` function returned."""

    def new_path(self, like: str = "note.txt") -> str:
        """A path that does not exist yet, with the folder and suffix of `like`."""
        stem, suffix = posixpath.splitext(like)
        return f"{stem}_{secrets.token_hex(4)}{suffix}"

    def file_pages(self) -> Iterator[Reply]:
        return pages(lambda after: self._look("workspace.files.list", {"after": after}), NEXT_CURSOR, "list.cursor")

    def paths_on(self, page: Reply) -> list[str]:
        return [self._path_of(entry) for entry in page.items(FILES) if not _is_folder(entry)]

    def snapshot(self) -> tuple[str, list[str]]:
        """The manifest version and sorted paths, read now. Equal snapshots mean that no file changed."""
        listing = list(self.file_pages())
        paths = sorted(path for page in listing for path in self.paths_on(page))
        known, manifest = self._known, listing[0][LIST_MANIFEST]
        unchanged = manifest == known.manifest and self._is_known
        known.versions = {path: known.versions.get(path) if unchanged else None for path in paths}
        known.manifest, known.changes, known.check = manifest, len(self.changes), self.session.record.check_id
        return manifest, paths

    def paths(self) -> list[str]:
        return self.snapshot()[1]

    @property
    def known_file_count(self) -> int:
        return len(self._known.versions)

    @property
    def distinctive_texts(self) -> list[str]:
        """Known paths and beginnings of files that are too distinctive to appear in a message by chance."""
        paths = [each for each in self._known.versions if "/" in each]
        beginnings = [each.decode(errors="ignore").partition("\n")[0] for each in self._known.beginnings.values()]
        return [each for each in paths if len(each) >= 10] + [each for each in beginnings if len(set(each)) >= 10]

    @property
    def _is_known(self) -> bool:
        return (self._known.changes, self._known.check) == (len(self.changes), self.session.record.check_id)

    @property
    def manifest(self) -> str:
        if not self._is_known:
            self.snapshot()
        return self._known.manifest

    def exists(self, path: str) -> bool:
        _ = self.manifest  # lists the files again if they may have changed
        return path in self._known.versions

    def version(self, path: str) -> str | None:
        """The file's current version, or None if there is no such file."""
        exists = self.exists(path)
        versions = self._known.versions
        if exists and versions[path] is None:
            versions[path] = self._look("workspace.file.read", {"path": path, "encoding": "base64"})[VERSION]
        return versions.get(path)

    def try_read(self, path: str, *, offset: object = OMIT, encoding: object = OMIT) -> Reply:
        return self.call("workspace.file.read", {"path": path, "offset": offset, "encoding": encoding})

    def chunks(self, path: str, encoding: object = OMIT) -> Iterator[Reply]:
        return pages(
            lambda offset: self.try_read(path, offset=offset, encoding=encoding), NEXT_OFFSET, "read.continuation", 5000
        )

    def text_of(self, chunk: Reply) -> str:
        self._calibrate(chunk, TEXT_CHUNK)
        return str(chunk[TEXT_CHUNK])

    def bytes_of(self, chunk: Reply) -> bytes:
        self._calibrate(chunk, BASE64_CHUNK)
        decoded = from_base64(chunk[BASE64_CHUNK])
        if decoded is None:
            raise Violation(chunk.tool, "read.base64-chunks", expected="a chunk in base64", got="other text")
        return decoded

    def read(self, path: str) -> str:
        return utf16_join([self.text_of(chunk) for chunk in self.chunks(path, "utf-8")])

    def read_bytes(self, path: str) -> bytes:
        return b"".join(self.bytes_of(chunk) for chunk in self.chunks(path, "base64"))

    def content(self, path: str, expected: str) -> str:
        """The file's text, read in both encodings if need be, so that one broken encoding fails no other tool."""
        try:
            if self.read_bytes(path) == expected.encode():
                return expected
        except (Blocked, Violation):
            pass
        return self.read(path)

    def write_arguments(
        self, path: str, content: str | bytes, *, file_version: object = CURRENT, manifest: object = CURRENT
    ) -> Arguments:
        """Text is sent as `utf-8`, bytes as `base64`."""
        binary = isinstance(content, bytes)
        self._known.beginnings[path] = content[:64] if isinstance(content, bytes) else content[:64].encode()
        return {
            "path": path,
            **self.versions_for(path, file_version, manifest),
            "encoding": "base64" if binary else "utf-8",
            "content": to_base64(content) if isinstance(content, bytes) else content,
        }

    def versions_for(self, path: str, file_version: object = CURRENT, manifest: object = CURRENT) -> Arguments:
        return {
            "manifestVersion": self.manifest if manifest is CURRENT else manifest,
            "fileVersion": self.version(path) if file_version is CURRENT else file_version,
        }

    def try_write(
        self,
        path: str,
        content: str | bytes,
        *,
        file_version: object = CURRENT,
        manifest: object = CURRENT,
        mode: Mode = "normal",
    ) -> Reply:
        arguments = self.write_arguments(path, content, file_version=file_version, manifest=manifest)
        return self.call("workspace.file.write", arguments, mode=mode)

    def try_delete(self, path: str, *, file_version: object = CURRENT, manifest: object = CURRENT) -> Reply:
        return self.call("workspace.file.delete", {"path": path, **self.versions_for(path, file_version, manifest)})

    def try_rename(self, path: str, to: str) -> Reply:
        return self.call("workspace.file.rename", {"from": path, "to": to, **self.versions_for(path)})

    def write(self, path: str, content: str | bytes) -> Saved:
        reply = self.try_write(path, content)
        if reply.refused:  # a terminal or a starting runtime may have changed a file since the last look
            self._known.changes = -1
            versions = self.versions_for(path)
            if any(reply.sent[name] != version for name, version in versions.items()):
                reply = self.try_write(path, content)
        return self._note_write(path, reply.require())

    def write_all(self, files: Mapping[str, str | bytes]) -> None:
        """Save many files, in one step if the control API can."""
        if len(files) > 3 and self.session.control.has("files"):
            encoded = {path: each.encode() if isinstance(each, str) else each for path, each in files.items()}
            self._known.beginnings.update({path: each[:64] for path, each in encoded.items()})
            self.session.control.seed_files(self.id, encoded)
            return
        for path, content in files.items():
            self.write(path, content)

    def delete(self, path: str) -> None:
        self.try_delete(path).require()

    def _note_write(self, path: str, reply: Reply) -> Saved:
        """Take the new versions from the reply. Until it is known which fields hold them, read the file instead."""
        known = self._known
        learnt = reply.knows(NEW_VERSION) and reply.knows(NEW_MANIFEST)
        version, manifest = (reply.get(NEW_VERSION), reply.get(NEW_MANIFEST)) if learnt else (None, None)
        if version is None or manifest is None:
            chunk = self._look("workspace.file.read", {"path": path, "encoding": "base64"})
            version, manifest = chunk[VERSION], chunk[READ_MANIFEST]
            reply.learn(NEW_VERSION, version)
            reply.learn(NEW_MANIFEST, manifest)
        known.versions[path] = version
        known.manifest, known.changes = manifest, len(self.changes)
        return Saved(path, version, manifest)

    def _look(self, tool: str, arguments: Arguments) -> Reply:
        return self.home.call(tool, {"projectId": self.id, **arguments})

    def _path_of(self, entry: Node) -> str:
        if not entry.knows(PATH):
            entry.learn(PATH, lambda value: "/" in value and value in self._known.beginnings)
        return str(entry[PATH])

    def _calibrate(self, chunk: Reply, which: Field) -> None:
        beginning = self._known.beginnings.get(chunk.sent["path"], b"")[:12]
        if len(beginning) >= 3 and not chunk.sent.get("offset") and not chunk.knows(which):
            start = (
                to_base64(beginning[: len(beginning) // 3 * 3])
                if which is BASE64_CHUNK
                else beginning.decode(errors="ignore")
            )
            chunk.learn(
                which, lambda value: len(start) >= 3 and value.startswith(start) and value != chunk.sent["path"]
            )


def _is_folder(entry: Node) -> bool:
    values = entry.data if isinstance(entry.data, dict) else {}
    return any(values.get(key) in ("directory", "dir", "folder", "tree") for key in ("type", "kind"))
