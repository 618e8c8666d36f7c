"""Staging and committing, against a model of the working tree, the index and the commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked
from alticheck.text import utf16_join, utf16_length
from alticheck.topics.files.saved_files import SavedFiles
from alticheck.topics.git import pages as git_pages
from alticheck.topics.git import sides as git_sides
from alticheck.topics.git.driver import FULL_HASH, Repository, hashes
from alticheck.topics.modelling.machine import FAULTS_OR_NONE, InjectedFault, Skip, is_lost
from alticheck.topics.modelling.rules import Several, rule
from alticheck.topics.modelling.texts import EDGES, TEXTS, across_edge, difference
from alticheck_contract.limits import GIT_CHUNK_UNITS, HISTORY_PAGE_ITEMS

STAGE, UNSTAGE, COMMIT = "workspace.git.stage", "workspace.git.unstage", "workspace.git.commit"
STATUS, HISTORY, DIFF = "workspace.git.status", "workspace.git.history", "workspace.git.diff"
COMMIT_GET, COMMIT_FILE = "workspace.git.commit.get", "workspace.git.commit.file"

PATHS = ("model/a.txt", "model/a.txt.bak", "model/c.txt")
_BASE = "model/base.txt"
_SOME_PATHS = Several(PATHS, 1, 2)
_TAG_LENGTH = 8
_MOST_COMMITS = HISTORY_PAGE_ITEMS // 2


@dataclass(frozen=True)
class Commit:
    hash: str
    changes: dict[str, tuple[str | None, str]]
    """The old and new text of each path."""


def _tag(text: str) -> str:
    """The unique word that starts each text of the model, and identifies it in a reply."""
    return text[:_TAG_LENGTH]


class Git(SavedFiles):
    judges: ClassVar = {
        STAGE: ("git.stage",),
        UNSTAGE: ("git.stage",),
        COMMIT: ("git.commit",),
        STATUS: ("git.metadata-page", "git.snapshot-hash"),
        HISTORY: ("git.history-page",),
        COMMIT_GET: ("git.metadata-page",),
        COMMIT_FILE: ("git.two-sides",),
        DIFF: ("git.two-sides",),
    }
    uses = (*SavedFiles.uses, STAGE, COMMIT, HISTORY, DIFF, COMMIT_FILE)
    rounds = 2

    def prepare(self) -> None:
        self.git = Repository(self.project).ready()
        self.git.commit({_BASE: "the base"})
        self.known_commits = set(self._history())
        self.commits: list[Commit] = []
        self.head: dict[str, str] = {}
        self.index: dict[str, str] = {}
        self.texts: dict[str, list[str]] = {path: [] for path in PATHS}
        """Every text that each path has had in the working tree."""
        self._numbers = count()
        self._last_status: tuple[object, str] | None = None

    @rule(STAGE, paths=_SOME_PATHS, also_edited=PATHS, fault=FAULTS_OR_NONE)
    def stage(self, paths: Sequence[str], also_edited: str, fault: InjectedFault | None) -> None:
        for path in dict.fromkeys([*paths, also_edited]):
            self._ensure_unstaged(path)
        reply = self.send(self.project, STAGE, {"paths": sorted({*paths})}, fault)
        if self._has_applied(reply, fault, paths[0], self.texts[paths[0]][-1], is_staged=True):
            self.index |= {path: self.texts[path][-1] for path in paths}
        self._verify_index(STAGE)

    @rule(UNSTAGE, path=PATHS, also_staged=PATHS, fault=FAULTS_OR_NONE)
    def unstage(self, path: str, also_staged: str, fault: InjectedFault | None) -> None:
        self._ensure_staged(path, also_staged)
        reply = self.send(self.project, UNSTAGE, {"paths": [path]}, fault)
        if self._has_applied(reply, fault, path, self.index[path], is_staged=False):
            self.index = {each: text for each, text in self.index.items() if each != path}
            self.index |= {path: self.head[path]} if path in self.head else {}
        self._verify_index(UNSTAGE)
        self.read_back(UNSTAGE, "git.stage", path, self.files[path].content)

    @rule(COMMIT, path=PATHS, edited_since=PATHS, fault=FAULTS_OR_NONE)
    def commit(self, path: str, edited_since: str, fault: InjectedFault | None) -> None:
        self._ensure_staged(path)
        self._ensure_unstaged(edited_since)
        if made := self._commit(fault):
            for each, (_, text) in made.changes.items():
                self._verify_committed(made, each, text)
        self._verify_index(COMMIT)

    @rule(DIFF, path=PATHS, staged=(True, False), pieces=TEXTS, edge=("", "", *EDGES))
    def diff(self, path: str, staged: bool, pieces: Sequence[str], edge: str) -> None:
        self._edit(path, across_edge(GIT_CHUNK_UNITS - _TAG_LENGTH, edge, 1, pieces) if edge else "".join(pieces))
        old, new = self.index.get(path), self.texts[path][-1]
        if staged:
            self._stage(path)
        elif old != self.head.get(path):
            old = None  # whether an unstaged change is compared with the index or the last commit is open
        self._judge_sides("diff", self.head.get(path) if staged else old, new, path=path, staged=staged)

    @rule(COMMIT_FILE, back=range(4), nth=range(3))
    def commit_file(self, back: int, nth: int) -> None:
        made = self._earlier_commit(back)
        path = sorted(made.changes)[nth % len(made.changes)]
        self._judge_sides("commit.file", *made.changes[path], hash=made.hash, path=path)

    @rule(COMMIT_GET, back=range(4))
    def commit_details(self, back: int) -> None:
        made = self._earlier_commit(back)
        listed = self._own_paths(self.accepted(self.git.call("commit.get", hash=made.hash), "git.metadata-page"))
        is_right = listed == sorted(made.changes)
        if extra := sorted({*listed} - {*made.changes}):
            shown = self.git.call("commit.file", hash=made.hash, path=extra[0])
            unstaged = [each for each in self.texts[extra[0]] if shown.succeeded and shown.mentions(_tag(each))]
            committed = [text for each in self.commits for _, text in each.changes.values()]
            self.expect(COMMIT, "git.commit", {*unstaged} <= {*committed}, "only the staged changes to be committed")
        self.expect(COMMIT_GET, "git.metadata-page", is_right, f"the files {sorted(made.changes)}", str(listed))

    @rule(HISTORY, path=PATHS, limit=(1, 2, 3), offset=(0, 1, 2))
    def history(self, path: str, limit: int, offset: int) -> None:
        self._earlier_commit(0)
        whole = self._history()
        offset = min(offset, len(whole) - 1)
        page = self._history(limit=limit, offset=offset)
        is_part = page and page == whole[offset : offset + limit][: len(page)] and len(page) <= limit
        self.expect(HISTORY, "git.history-page", is_part, f"up to {limit} of its commits, from {offset}", "others")
        if wanted := {each.hash for each in self.commits if path in each.changes}:
            got = self._history(path=path)
            self.expect(HISTORY, "git.history-page", sorted(got) == sorted(wanted), f"the commits of {path}", "others")

    @rule(STATUS, path=PATHS)
    def status(self, path: str) -> None:
        self._ensure_unstaged(path)
        page = self.accepted(self.git.call("status"), "git.metadata-page")
        entries = self.git.listing("status") if page.get(git_pages.NEXT_OFFSET) else git_pages.entries(page)
        listed = {each for each in (*PATHS, _BASE) if any(git_pages.mentions(item, each) for _, item in entries)}
        wanted = {each for each in PATHS if self._is_changed(each)}
        holds = listed >= wanted if _BASE in listed else listed == wanted  # a server may list unchanged files too
        self.expect(STATUS, "git.metadata-page", holds, f"the changed files {sorted(wanted)}", str(sorted(listed)))
        if self._last_status and self._last_status[0] != listed:
            is_new = page[git_pages.SNAPSHOT] != self._last_status[1]
            self.expect(STATUS, "git.snapshot-hash", is_new, "a new `snapshotSha256` for other entries", "the old one")
        self._last_status = listed, page[git_pages.SNAPSHOT]

    def _is_changed(self, path: str) -> bool:
        return bool(self.texts[path]) and self.texts[path][-1] != self.head.get(path)

    def _edit(self, path: str, rest: str = "") -> None:
        self.texts[path].append(f"t{next(self._numbers):06}x{rest}")
        self.save(path, self.texts[path][-1])

    def _ensure_unstaged(self, path: str) -> None:
        if not self.texts[path] or self.texts[path][-1] == self.index.get(path):
            self._edit(path)

    def _ensure_staged(self, *paths: str) -> None:
        for path in dict.fromkeys(paths):
            if self.index.get(path) == self.head.get(path):
                self._ensure_unstaged(path)
                self._stage(path)

    def _stage(self, path: str) -> None:
        self.accepted(self.git.call("stage", paths=[path]), "git.stage")
        self.index[path] = self.texts[path][-1]
        self._verify_index(STAGE)

    def _has_applied(self, reply: Reply, fault: InjectedFault | None, path: str, text: str, *, is_staged: bool) -> bool:
        if is_lost(reply, fault):
            return self.settle(reply, lambda: self.git.staged_diff_shows(path, _tag(text)) == is_staged)
        self.accepted(reply, "git.stage")
        return True

    def _verify_index(self, tool: str) -> None:
        """Compare the staged diff with the model. If they differ, a commit shows if `tool` or the diff is wrong."""
        for path in filter(self._is_changed, PATHS):
            wanted = [self.index[path]] if self.index.get(path) != self.head.get(path) else []
            if self._uncommitted_in(self.git.call("diff", path=path, staged=True), path) != wanted:
                truth = self.git.call("commit.file", hash=self.git.commit({_BASE: self.new_mark()}), path=path)
                expected = f"{'the last staged change' if wanted else 'no change'} of {path} to be staged"
                self.expect(DIFF, "git.two-sides", self._uncommitted_in(truth, path) != wanted, expected)
                self.expect(tool, self.judges[tool][0], False, expected)
        self.expect(tool, self.judges[tool][0], True, "")

    def _uncommitted_in(self, reply: Reply, path: str) -> list[str]:
        others = (each for each in self.texts[path] if each != self.head.get(path))
        return [each for each in others if reply.succeeded and reply.mentions(_tag(each))]

    def _history(self, **arguments: object) -> list[str]:
        reply = self.git.attempt("history", **{"limit": HISTORY_PAGE_ITEMS - 1, **arguments})
        listed = hashes(self.accepted(reply, "git.history-page"))
        if not all(map(FULL_HASH, listed)):
            raise Blocked("the history does not give whole hashes", needs=reply.tool)
        return listed

    def _commit(self, fault: InjectedFault | None) -> Commit | None:
        if len(self.commits) >= _MOST_COMMITS:
            raise Skip
        reply = self.send(self.project, COMMIT, {"message": self.new_mark()}, fault)
        if not is_lost(reply, fault):
            self.accepted(reply, "git.commit")
        elif not self.settle(reply, lambda: not self.known_commits.issuperset(self._history())):
            return None
        new = [each for each in self._history() if each not in self.known_commits]
        changes = {
            path: (self.head.get(path), text) for path, text in self.index.items() if text != self.head.get(path)
        }
        if len({*new}) != len(new) or not (new or self._is_still_staged(changes)):
            self.expect(HISTORY, "git.history-page", False, "the new commit, once", f"it {len(new)} times")
        self.expect(COMMIT, "git.commit", len(new) == 1, "one new commit", f"{len(new)}")
        self.known_commits.add(new[0])
        self.commits.append(Commit(new[0], changes))
        self.head = dict(self.index)
        return self.commits[-1]

    def _is_still_staged(self, changes: dict[str, tuple[str | None, str]]) -> bool:
        return any(self.git.staged_diff_shows(path, _tag(text)) for path, (_, text) in changes.items())

    def _verify_committed(self, made: Commit, path: str, text: str) -> None:
        """If the commit's file is not the staged text, a diff against it tells which of the two tools is wrong."""
        shown = self.git.call("commit.file", hash=made.hash, path=path)
        if shown.succeeded and shown.mentions(_tag(text)):
            return
        self._edit(path)
        self.git.stage([path])
        expected = f"the staged text of {path} in the commit"
        self.expect(COMMIT, "git.commit", self.git.staged_diff_shows(path, _tag(text)), expected)
        self.expect(COMMIT_FILE, "git.two-sides", False, expected)

    def _earlier_commit(self, back: int) -> Commit:
        if not self.commits:
            self.commit(PATHS[0], PATHS[-1], None)
        return self.commits[-1 - back % len(self.commits)]

    def _own_paths(self, page: Reply) -> list[str]:
        return sorted(path for _, item in git_pages.entries(page) for path in PATHS if git_pages.mentions(item, path))

    def _judge_sides(self, action: str, old: str | None, new: str, **arguments: object) -> None:
        tool, clause = f"workspace.git.{action}", "git.two-sides"
        first = self.accepted(self.git.call(action, **arguments), clause)
        has_more = first[git_sides.NEXT_OFFSET] is not None
        chunks = list(self.git.pages(action, git_sides.NEXT_OFFSET, **arguments)) if has_more else [first]
        for side, text in [("new", new), *([("old", old)] if old else [])]:
            place = git_sides.place_of(first, text)
            self.expect(tool, clause, place, f"the {side} side's text", "a result without it")
            assert place
            self.expect(tool, clause, git_sides.side_named(place) in (side, None), f"the {side} text on its own side")
            parts = [git_sides.text_at(each, place) for each in chunks]
            longest, got = max(map(utf16_length, parts)), utf16_join(parts)
            self.expect(tool, clause, longest <= GIT_CHUNK_UNITS, f"at most {GIT_CHUNK_UNITS:,} units", f"{longest:,}")
            self.expect(tool, clause, got == text, f"chunks that join to the {side} side", difference(got, text))
