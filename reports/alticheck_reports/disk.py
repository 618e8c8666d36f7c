"""Bounded reads and atomic writes."""

import os
from pathlib import Path

from alticheck_reports.errors import BadFile


def read_text(path: Path, limit_mib: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit_mib * 2**20 + 1)
    except OSError as error:
        raise BadFile(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > limit_mib * 2**20:
        raise BadFile(f"{path}: is larger than {limit_mib} MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(f"{path}:{line}: is not UTF-8 text; save it as UTF-8") from None


def write_text(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    final = path.resolve()
    draft = final.with_name(f".{final.name}.{os.getpid()}.tmp")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        if final.exists() and not final.is_file():
            raise BadFile(f"{path}: cannot be written: it is not a regular file")
        try:
            draft.write_bytes(text.encode())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadFile(f"{path}: cannot be written: {error.strerror}") from None
