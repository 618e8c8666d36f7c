"""What commands see and change."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat

from alticheck_contract import limits
from alticheck_simulator.shell.budget import Budget
from alticheck_simulator.state.model import Project
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.state.store import File, require_storable

HOME = "/workspace"
BLOCK_BYTES = 64 * limits.KIB

Stream = Iterator[bytes]


class Failure(Exception):
    """A command ends with this status, and this message unless it is empty."""

    def __init__(self, message: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Environment:
    project: Project
    shell: str
    cols: int
    rows: int
    directory: str = HOME
    echoes: bool = True
    status: int = 0
    exited: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)

    def variable(self, name: str) -> str:
        special = {"0": self.shell, "?": self.status, "PWD": self.directory, "COLUMNS": self.cols, "LINES": self.rows}
        return str({"SHELL": self.shell, "HOME": HOME, **self.variables, **special}.get(name, ""))

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, path))

    def saved_path(self, path: str) -> str:
        """The path within the workspace, which is empty for the workspace itself."""
        absolute = self.absolute(path) + "/"
        if not absolute.startswith(HOME + "/"):
            raise Failure(f"{path}: Permission denied")
        return absolute[len(HOME) + 1 : -1]

    def file(self, path: str) -> File | None:
        return self.project.files.get(self.saved_path(path))

    def names_in(self, path: str) -> Iterator[str]:
        """The names in a folder. A folder exists while it holds a file."""
        after = prefix = posixpath.join(self.saved_path(path), "")
        while (entry := next(self.project.files.items(after), None)) and entry[0].startswith(prefix):
            name, slash, _ = entry[0].removeprefix(prefix).partition("/")
            self.budget.spend()
            yield name
            after = max(entry[0], f"{prefix}{name}/\U0010ffff") if slash else entry[0]

    def is_folder(self, path: str) -> bool:
        return not self.saved_path(path) or any(self.names_in(path))

    def read(self, path: str) -> Stream:
        if path == "/dev/zero":
            return self.budget.meter(repeat(bytes(BLOCK_BYTES)))
        if path == "/dev/null":
            return iter(())
        if file := self.file(path):
            return self.budget.meter([file.data])
        raise Failure(f"{path}: {'Is a directory' if self.is_folder(path) else 'No such file or directory'}")

    def save(self, path: str, data: bytes) -> None:
        """Save under the same rules as `workspace.file.write`."""
        saved, file = self.saved_path(path), File(data)
        try:
            self.project.files.require_place(saved)
            require_storable(saved, file)
            self.project.organization.require_storage()
        except Refusal as refusal:
            raise Failure(f"{path}: {refusal}") from None
        self.project.files.put(saved, file)
