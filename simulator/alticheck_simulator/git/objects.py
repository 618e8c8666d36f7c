"""Trees and commits. They never change, so repositories share them. dulwich encodes and hashes them."""

import stat
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from alticheck_simulator.state.paths import parents
from alticheck_simulator.state.store import File

if TYPE_CHECKING:
    from dulwich.objects import ObjectID

Changes = Mapping[str, File | None]
"""New content by path. None deletes."""

_FILE_MODE = stat.S_IFREG | 0o644


class Tree:
    def __init__(self) -> None:
        self._children: dict[str, File | Tree] = {}
        self._entries: dict[bytes, tuple[int, ObjectID]] = {}

    @cached_property
    def id(self) -> "ObjectID":
        from dulwich import objects

        tree = objects.Tree()
        for name, (mode, object_id) in self._entries.items():
            tree.add(name, mode, object_id)
        return tree.id

    def file(self, path: str) -> File | None:
        found = self._find(path)
        return found if isinstance(found, File) else None

    def under(self, path: str) -> list[str]:
        """The file at `path`, or the files in that folder."""
        paths, pending = [], [(path, self._find(path))]
        while pending:
            place, found = pending.pop()
            if isinstance(found, Tree):
                pending += [(f"{place}/{name}", child) for name, child in found._children.items()]
            elif found:
                paths.append(place)
        return paths

    def clashes(self, path: str) -> list[str]:
        """The files that cannot stay if `path` is to be a file."""
        return [] if self.file(path) else [*self.under(path), *filter(self.file, parents(path))]

    def changed(self, changes: Changes) -> "Tree":
        """A new tree, which shares every untouched folder with this one."""
        tree = Tree()
        tree._children, tree._entries = self._children.copy(), self._entries.copy()
        by_folder: dict[str, dict[str, File | None]] = defaultdict(dict)
        for path, file in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                by_folder[name][rest] = file
            else:
                tree._set(name, file)
        for name, inner in by_folder.items():
            if not changes.get(name):  # or else a file has taken the folder's name
                old = self._children.get(name)
                folder = (old if isinstance(old, Tree) else Tree()).changed(inner)
                tree._set(name, folder if folder._children else None)
        return tree

    def _set(self, name: str, child: "File | Tree | None") -> None:
        from dulwich.objects import Blob

        if child is None:
            self._children.pop(name, None)
            self._entries.pop(name.encode(), None)
            return
        self._children[name] = child
        self._entries[name.encode()] = (
            (_FILE_MODE, Blob.from_string(child.data).id) if isinstance(child, File) else (stat.S_IFDIR, child.id)
        )

    def _find(self, path: str) -> "File | Tree | None":
        found: File | Tree | None = self
        for name in path.split("/"):
            found = found._children.get(name) if isinstance(found, Tree) else None
        return found


def within(path: str, scope: str) -> bool:
    """Whether `path` is the file `scope`, or lies in that folder."""
    return path == scope or path.startswith(scope + "/")


def change_kind(before: File | None, after: File | None) -> str | None:
    if before is None:
        return None if after is None else "added"
    if after is None:
        return "deleted"
    return None if before.version == after.version else "modified"


@dataclass(frozen=True)
class Signature:
    name: str
    email: str
    time: int


class Commit:
    """No tool merges, so a commit has at most one parent and its ancestry is a list."""

    def __init__(self, parent: "Commit | None", changes: Changes, author: Signature, message: str) -> None:
        self.parent = parent
        self.author = author
        self.message = message
        self.base: Tree = parent.tree if parent else Tree()
        displaced = {clash: None for path, file in changes.items() if file for clash in self.base.clashes(path)}
        changes = {**displaced, **changes}
        self.changes = {
            path: kind for path in sorted(changes) if (kind := change_kind(self.base.file(path), changes[path]))
        }
        self.tree: Tree = self.base.changed({path: changes[path] for path in self.changes})
        self.hash = self._hash()
        self.depth: int = parent.depth + 1 if parent else 0
        self.line: list[Commit] = parent.line if parent else []
        """The ancestors, oldest first, up to `depth`. Commits share the list until one branches off."""
        if len(self.line) > self.depth:
            self.line = self.line[: self.depth]
        self.line.append(self)

    @cached_property
    def subject(self) -> str:
        return self.message.lstrip("\r\n").partition("\n")[0].removesuffix("\r")

    @cached_property
    def body(self) -> File:
        return File(self.message.lstrip("\r\n").partition("\n")[2].lstrip("\r\n").encode())

    def descends_from(self, other: "Commit") -> bool:
        return other.depth <= self.depth and self.line[other.depth].hash == other.hash

    def _hash(self) -> str:
        from dulwich import objects

        commit = objects.Commit()
        commit.tree = self.tree.id
        commit.parents = [objects.ObjectID(self.parent.hash.encode())] if self.parent else []
        commit.author = commit.committer = f"{self.author.name} <{self.author.email}>".encode()
        commit.author_time = commit.commit_time = self.author.time
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = self.message.removesuffix("\n").encode() + b"\n"
        return commit.id.decode()
