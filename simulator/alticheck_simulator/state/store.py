"""A workspace's saved files."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import sha256

from alticheck_contract import limits
from alticheck_simulator.state.paths import parents, require_path
from alticheck_simulator.state.refusals import Refusal

_ANALYSIS_RESULT = re.compile(r"evolve/analysis/results/([^/]*)\.json")
_GDS_SUFFIXES = (".gds", ".gds2", ".gdsii")


class File:
    """Content that never changes, so projects, commits and jobs can share it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.version = sha256(data).hexdigest()

    @property
    def text(self) -> str | None:
        """None if the file is binary, which here means not valid UTF-8."""
        try:
            return self.data.decode()
        except UnicodeDecodeError:
            return None

    @property
    def utf16(self) -> bytes | None:
        return _utf16(self)


@lru_cache(maxsize=8)
def _utf16(file: File) -> bytes | None:
    """Kept only for the files that are being read, as it takes twice their size."""
    return None if (text := file.text) is None else text.encode("utf-16-le")


class Files:
    """Files by path, in order. The manifest hashes the XOR of the entries' hashes, so a change rehashes only itself."""

    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._paths: list[str] = []
        self._entries_hash = 0

    @property
    def manifest_version(self) -> str:
        return _manifest_version(self._entries_hash)

    def __len__(self) -> int:
        return len(self._paths)

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def get(self, path: str) -> File | None:
        return self._files.get(path)

    def items(self, after: str = "") -> Iterator[tuple[str, File]]:
        for index in range(bisect_right(self._paths, after), len(self._paths)):
            path = self._paths[index]
            yield path, self._files[path]

    def under(self, path: str) -> list[str]:
        """The file at `path`, or the files in that folder."""
        if path in self._files:
            return [path]
        return self._paths[bisect_left(self._paths, path + "/") : bisect_left(self._paths, path + "0")]  # "/" + 1

    def unshared_with(self, other: "Files") -> set[str]:
        """The paths at which the two do not hold the very same `File`. Their contents may still be equal."""
        return {path for path, _ in self._files.items() ^ other._files.items()}

    def manifest_version_with(self, versions: Mapping[str, str]) -> str:
        """What the manifest would be if these files had these versions."""
        entries = self._entries_hash
        for path, version in versions.items():
            present = self._files.get(path)
            entries ^= _entry_hash(path, version) ^ (_entry_hash(path, present.version) if present else 0)
        return _manifest_version(entries)

    def put(self, path: str, file: File) -> None:
        """Save with no checks."""
        if old := self._files.get(path):
            self._toggle(path, old)
        else:
            insort(self._paths, path)
        self._files[path] = file
        self._toggle(path, file)

    def put_all(self, contents: Mapping[str, bytes]) -> None:
        """Save files of any size, whatever their versions: all of them, or none if a path is refused."""
        batch = Files()
        for path, data in contents.items():
            self.require_place(path)
            batch.require_place(path)
            batch.put(path, File(data))
        for path, file in batch.items():
            self.put(path, file)

    def remove(self, path: str) -> None:
        self._toggle(path, self._files.pop(path))
        del self._paths[bisect_left(self._paths, path)]

    def require(self, path: str) -> File:
        if file := self._files.get(path):
            return file
        require_path(path)
        raise Refusal("FILE_NOT_FOUND", "There is no saved file at that path.")

    def require_manifest(self, manifest_version: str) -> None:
        if manifest_version != self.manifest_version:
            raise Refusal("MANIFEST_CONFLICT", "The saved files have changed. Read them again.")

    def require_version(self, path: str, file_version: str | None) -> None:
        """Refuse unless the file has that version. None stands for no file."""
        if file_version is None:
            if path in self._files:
                raise Refusal("FILE_EXISTS", "A file already exists at that path.")
        elif self.require(path).version != file_version:
            raise Refusal("FILE_VERSION_CONFLICT", "The file has changed. Read it again.")

    def require_current(self, manifest_version: str, path: str, file_version: str | None) -> None:
        self.require_manifest(manifest_version)
        self.require_version(path, file_version)

    def require_place(self, path: str) -> None:
        """Refuse an illegal path, and one that would make a name both a file and a folder."""
        if path in self._files:
            return
        require_path(path)
        following, _ = next(self.items(after=path + "/"), ("", None))
        if following.startswith(path + "/") or any(parent in self._files for parent in parents(path)):
            raise Refusal("PATH_CONFLICT", "A name cannot be both a file and a folder.")

    def _toggle(self, path: str, file: File) -> None:
        self._entries_hash ^= _entry_hash(path, file.version)


@lru_cache(maxsize=256)
def _manifest_version(entries_hash: int) -> str:
    return sha256(entries_hash.to_bytes(32)).hexdigest()


def _entry_hash(path: str, version: str) -> int:
    return int.from_bytes(sha256(f"{version}{path}".encode()).digest())


def require_storable(path: str, file: File) -> None:
    """Refuse content that is too large for its path, or an analysis result under another name than its hash."""
    analysis = _ANALYSIS_RESULT.fullmatch(path)
    if analysis:
        most = limits.ANALYSIS_FILE_BYTES
    else:
        most = limits.GDS_FILE_BYTES if path.lower().endswith(_GDS_SUFFIXES) else limits.FILE_BYTES
    if len(file.data) > most:
        raise Refusal("FILE_TOO_LARGE", f"A file at that path has at most {most} bytes.")
    if analysis and analysis[1] != file.version:
        raise Refusal("ANALYSIS_NAME_MISMATCH", "An analysis result is named by the SHA-256 of its content.")
