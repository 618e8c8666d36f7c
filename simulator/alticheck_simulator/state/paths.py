"""Workspace paths and branch names."""

import re
from collections.abc import Iterator

from alticheck_simulator.state.refusals import Refusal

PATH_BYTES = 1024
SEGMENT_BYTES = 255

_BAD_PATH = re.compile(r"[\x00-\x1f\x7f\\]|^[A-Z]:|(?:^|/)(?:\.{0,2}|\.git)(?:/|$)", re.IGNORECASE)
_BAD_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|(?:^|/)\.|\.lock(?:/|$)|[/.]$|^(?:@|HEAD)?$")


def parents(path: str) -> Iterator[str]:
    return (path[:index] for index, character in enumerate(path) if character == "/")


def require_path(path: str) -> None:
    encoded = path.encode()
    if len(encoded) > PATH_BYTES or max(map(len, encoded.split(b"/"))) > SEGMENT_BYTES:
        raise Refusal("INVALID_PATH", f"A path has at most {PATH_BYTES} bytes, and a segment {SEGMENT_BYTES}.")
    if _BAD_PATH.search(path):
        raise Refusal(
            "INVALID_PATH",
            "A path is relative to the workspace, has no empty, '.', '..' or '.git' segment, "
            "and holds no backslash or control character.",
        )


def require_branch(name: str) -> None:
    """Apply the rules of `git check-ref-format --branch`."""
    if len(name.encode()) > SEGMENT_BYTES or _BAD_BRANCH.search(name):
        raise Refusal("INVALID_BRANCH", "That is not a valid Git branch name.")
