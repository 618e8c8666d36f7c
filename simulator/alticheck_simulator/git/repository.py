"""A project's repository. Its working tree is the project's saved files."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from hashlib import sha256

import msgspec

from alticheck_simulator.git.objects import Changes, Commit, Signature, Tree, change_kind, within
from alticheck_simulator.state.memo import Memo
from alticheck_simulator.state.paths import parents, require_branch
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File, Files

BRANCH = "main"
HEADS = "refs/heads/"


@dataclass(frozen=True)
class Snapshot:
    """A listing that is read in pages, and the hash that holds across them."""

    entries: list[Json]
    sha256: str

    @classmethod
    def of(cls, entries: list[Json], *sources: object) -> "Snapshot":
        return cls(entries, sha256(msgspec.json.encode([entries, sources])).hexdigest())


class Repository:
    def __init__(self) -> None:
        self.refs: dict[str, Commit] = {}
        self.commits: dict[str, Commit] = {}
        self.index = Files()
        self.staged: set[str] = set()
        """The paths at which the index differs from the head."""
        self._ref_changes = 0
        self._snapshots: Memo[Snapshot] = Memo()
        self._histories: Memo[list[Commit]] = Memo()

    @property
    def head(self) -> Commit | None:
        return self.refs.get(HEADS + BRANCH)

    @property
    def head_hash(self) -> str | None:
        return self.head.hash if self.head else None

    @property
    def tree(self) -> Tree:
        return self.head.tree if self.head else Tree()

    def require_commit(self, commit_hash: str) -> Commit:
        if commit_hash not in self.commits:
            raise Refusal("COMMIT_NOT_FOUND", "The repository has no such commit.")
        return self.commits[commit_hash]

    def set_ref(self, name: str, commit: Commit) -> None:
        self.refs[name] = commit
        self._ref_changes += 1
        unseen: Commit | None = commit
        while unseen and unseen.hash not in self.commits:
            self.commits[unseen.hash] = unseen
            unseen = unseen.parent

    def set_index(self, changes: Changes) -> None:
        """As in Git, a file displaces a folder of its name, and the other way round."""
        for path, file in changes.items():
            if file:
                for clash in [*parents(path), *self.index.under(path)]:
                    self._set_entry(clash, None)
            self._set_entry(path, file)

    def _set_entry(self, path: str, file: File | None) -> None:
        if file:
            self.index.put(path, file)
        elif path in self.index:
            self.index.remove(path)
        if change_kind(self.tree.file(path), file):
            self.staged.add(path)
        else:
            self.staged.discard(path)

    def commit_staged(self, author: Signature, message: str) -> Commit:
        commit = Commit(self.head, {path: self.index.get(path) for path in self.staged}, author, message)
        self.set_ref(HEADS + BRANCH, commit)
        self.staged.clear()
        return commit

    def commit_only(self, changes: Changes, author: Signature, message: str) -> Commit:
        """Commit these files, and leave what else is staged as it is."""
        commit = Commit(self.head, changes, author, message)
        self.set_ref(HEADS + BRANCH, commit)
        self.set_index({path: commit.tree.file(path) for path in (*commit.changes, *changes)})
        return commit

    def history(self, path: str | None, offset: int, count: int) -> list[Commit]:
        """Up to `count` of the commits that changed a file or folder, or of all, newest first."""
        head = self.head
        if head is None:
            return []
        if path is None:
            return [head.line[depth] for depth in range(head.depth - offset, -1, -1)[:count]]

        def scan() -> list[Commit]:
            return [each for each in head.line[head.depth :: -1] if any(within(one, path) for one in each.changes)]

        return self._histories.get((head.hash, path), scan)[offset : offset + count]

    def status(self, files: Files) -> Snapshot:
        sources = (self.head_hash, self.index.manifest_version, files.manifest_version)
        return self._snapshots.get(sources, lambda: Snapshot.of(self._changes(files), *sources))

    def _changes(self, files: Files) -> list[Json]:
        tree, index = self.tree, self.index
        unstaged = {path: change_kind(index.get(path), files.get(path)) for path in files.unshared_with(index)}
        return [
            {
                "path": path,
                "staged": change_kind(tree.file(path), index.get(path)),
                "unstaged": "untracked" if unstaged.get(path) == "added" else unstaged.get(path),
            }
            for path in sorted(self.staged.union(path for path, kind in unstaged.items() if kind))
        ]

    def references(self) -> Snapshot:
        def scan() -> Snapshot:
            return Snapshot.of([{"name": name, "hash": self.refs[name].hash} for name in sorted(self.refs)])

        return self._snapshots.get(self._ref_changes, scan)

    def files_of(self, commit: Commit) -> Snapshot:
        def scan() -> Snapshot:
            return Snapshot.of([{"path": path, "change": kind} for path, kind in commit.changes.items()], commit.hash)

        return self._snapshots.get(commit.hash, scan)


def require_branches(names: Collection[str], present: Iterable[str]) -> None:
    """Refuse illegal names, and those that Git could not store: `a` beside `a/b`."""
    for name in names:
        require_branch(name)
    every = {*names, *present}
    if any(parent in every for name in every for parent in parents(name)):
        raise Refusal("BRANCH_CONFLICT", "One branch's name cannot be a folder of another's.")


def require_message(message: str) -> None:
    if not message.strip(" \t\r\n") or "\0" in message:
        raise Refusal("INVALID_MESSAGE", "A commit message is not blank and holds no NUL.")
