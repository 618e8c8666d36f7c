"""Projects' files, from folders on disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from alticheck_contract import limits
from alticheck_simulator.state.paths import require_path
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.state.store import File, require_storable

FOLDER_FILES = 20_000
FOLDER_BYTES = 256 * limits.MIB
WORLD_ENTRIES = 250_000
WORLD_FILE_BYTES = 2 * FOLDER_BYTES
COMMITTED_BYTES = 16 * FOLDER_BYTES

_MOST_READ = limits.ANALYSIS_FILE_BYTES + 1


class FolderError(Exception):
    """The message names the file and the cause."""


@dataclass
class _Listing:
    targets: dict[str, str] = field(default_factory=dict)
    """By workspace path, the file on disk."""
    entries: int = 0
    size: int = 0


class Folders:
    """The folders of one world. A file on disk is read and held once, however many projects or links lead to it."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._files: dict[str, File | None] = {}
        self._entries = self._held_bytes = self._committed_bytes = 0

    def measure(self, folder: Path, *, committed: bool) -> None:
        """Count the folder of one more project. Each has its own list of files, and hashes its own commit."""
        root = os.path.realpath(folder)
        if root not in self._listings:
            with _reading():
                self._listings[root] = self._list(Path(root))
        self._entries += self._listings[root].entries
        self._committed_bytes += self._listings[root].size if committed else 0
        if self._entries > WORLD_ENTRIES:
            raise _too_many_entries()
        if self._held_bytes > WORLD_FILE_BYTES:
            raise FolderError(f"a world's distinct files have at most {WORLD_FILE_BYTES} bytes")
        if self._committed_bytes > COMMITTED_BYTES:
            raise FolderError(f"a world's projects commit at most {COMMITTED_BYTES} bytes")

    def read(self, folder: Path) -> dict[str, File]:
        """Every file of a measured folder outside `.git`, by its workspace path."""
        with _reading():
            targets = self._listings[os.path.realpath(folder)].targets
            return {name: _storable(name, self._file(target)) for name, target in targets.items()}

    def _list(self, root: Path) -> _Listing:
        listing = _Listing()
        for path, is_folder in _walk(root):
            listing.entries += 1
            if listing.entries > WORLD_ENTRIES:
                raise _too_many_entries()
            if is_folder:
                continue
            name = path.relative_to(root).as_posix()
            target = listing.targets[name] = _target(root, path, name)
            size = min(Path(target).stat().st_size, _MOST_READ)
            listing.size += size
            self._held_bytes += 0 if target in self._files else size
            self._files[target] = None
            if len(listing.targets) > FOLDER_FILES or listing.size > FOLDER_BYTES:
                raise FolderError(f"a folder has at most {FOLDER_FILES} files and {FOLDER_BYTES} bytes")
        return listing

    def _file(self, target: str) -> File:
        if (file := self._files[target]) is None:
            with Path(target).open("rb") as stream:
                file = self._files[target] = File(stream.read(_MOST_READ))
        return file


def _too_many_entries() -> FolderError:
    return FolderError(f"a world's projects have at most {WORLD_ENTRIES} files and folders")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FolderError(f"cannot read {error.filename!r}: {error.strerror}") from None


def _walk(root: Path) -> Iterator[tuple[Path, bool]]:
    """Each entry, and whether it is a folder."""
    waiting = [root]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path.name != ".git":
                is_folder = not path.is_symlink() and path.is_dir()
                waiting += [path] if is_folder else []
                yield path, is_folder


def _target(root: Path, path: Path, name: str) -> str:
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root):
        raise FolderError(f"{name!r} is a link that leads out of the folder")
    if not target.is_file():
        raise FolderError(f"{name!r} is neither a regular file nor a link to one")
    return str(target)


def _storable(name: str, file: File) -> File:
    try:
        require_path(name)
        require_storable(name, file)
    except Refusal as refusal:
        raise FolderError(f"{name!r}: {refusal.message}") from None
    except UnicodeEncodeError:
        raise FolderError(f"the name {name!r} is not UTF-8") from None
    return file
