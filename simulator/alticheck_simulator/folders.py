"""A project's files, from a folder on disk."""

import os
from collections.abc import Iterator
from pathlib import Path

from alticheck_contract import limits
from alticheck_simulator.paths import require_path
from alticheck_simulator.refusals import Refusal
from alticheck_simulator.store import File, require_storable

FOLDER_FILES = 20_000
FOLDER_BYTES = 256 * limits.MIB


class FolderError(Exception):
    """The message names the file and the cause."""


def read_folder(folder: Path) -> dict[str, File]:
    """Every file outside `.git`, by its workspace path."""
    files: dict[str, File] = {}
    size = 0
    root = Path(os.path.realpath(folder))
    try:
        for path in _walk(root):
            name = path.relative_to(root).as_posix()
            files[name] = _read(root, path, name)
            size += len(files[name].data)
            if len(files) > FOLDER_FILES or size > FOLDER_BYTES:
                raise FolderError(f"a folder has at most {FOLDER_FILES} files and {FOLDER_BYTES} bytes")
    except OSError as error:
        raise FolderError(f"cannot read {error.filename!r}: {error.strerror}") from None
    return files


def _walk(root: Path) -> Iterator[Path]:
    waiting = [root]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path.name == ".git":
                continue
            if not path.is_symlink() and path.is_dir():
                waiting.append(path)
            else:
                yield path


def _read(root: Path, path: Path, name: str) -> File:
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root):
        raise FolderError(f"{name!r} is a link that leads out of the folder")
    if not target.is_file():
        raise FolderError(f"{name!r} is neither a regular file nor a link to one")
    with target.open("rb") as stream:
        file = File(stream.read(limits.ANALYSIS_FILE_BYTES + 1))
    try:
        require_path(name)
        require_storable(name, file)
    except Refusal as refusal:
        raise FolderError(f"{name!r}: {refusal.message}") from None
    except UnicodeEncodeError:
        raise FolderError(f"the name {name!r} is not UTF-8") from None
    return file
