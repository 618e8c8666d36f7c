"""A project's repository. Plain methods are set-up, which blocks the check if it fails; `attempt` gives the reply."""

import json
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds
from alticheck.dialect.fields import leaves
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.control import encode_files
from alticheck.resources.files import Project
from alticheck.resources.runtime import ensure_running
from alticheck.resources.session import Session
from alticheck.topics.git.pages import entries, mentions, metadata_pages
from alticheck_contract import tool_named

FULL_HASH = kinds.matching(r"[0-9a-f]{40}")
COMMITS = Field("commits", kinds.array, ("commits", "history", "entries", "items", "log"))
HASH = Field(
    "hash",
    kinds.matching(r"[0-9a-fA-F]{7,64}"),
    ("hash", "commithash", "sha", "commitsha", "oid", "commitid", "commit", "id", "head"),
    never=("*parent*", "*parent*.*", "*tree*", "tree.*", "*short*", "*abbrev*", "*prev*", "*256", "*version*"),
)

_STAGE_BATCH = 50
_WANTS_RUNTIME = re.compile(r"runtime|running|provision|stopped|not.?(?:ready|active)|inactive", re.IGNORECASE)
_INCIDENTAL = re.compile(r"[0-9a-f]{7,}|\d{4}-\d\d-\d\d[\d:.TZ+-]*|\d{2,}")


@dataclass
class _Habits:
    probed: bool = False
    needs_runtime: bool = False


def _habits(session: Session) -> _Habits:
    return _Habits()


def token() -> str:
    """A word that stands nowhere else, so that it shows where a path, a content or a message comes back."""
    return f"t{secrets.token_hex(5)}"


class Repository:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.session = project.session

    def ready(self) -> "Repository":
        """Start the runtime, if Git needs one on this server."""
        habits = self.session.kept(_habits)
        if habits.needs_runtime:
            ensure_running(self.project)
        elif not habits.probed and self.session.offers("workspace.git.status"):
            self.attempt("status")
            habits.probed = True
        return self

    def call(self, action: str, **arguments: Any) -> Reply:
        return self.project.call(f"workspace.git.{action}", arguments)

    def attempt(self, action: str, **arguments: Any) -> Reply:
        """A valid call. Whether Git needs a running runtime is open, so a first refusal is tried again with one."""
        reply = self.call(action, **arguments)
        if not reply.refused or self.session.has_succeeded(reply.tool) or not self.session.guard.owns(self.project.id):
            return reply
        try:
            ensure_running(self.project)
        except (Untested, Blocked):
            if reply.error and _WANTS_RUNTIME.search(reply.error.text):
                raise
            return reply
        again = self.call(action, **arguments)
        self.session.kept(_habits).needs_runtime |= again.succeeded
        return again

    def do(self, action: str, **arguments: Any) -> Reply:
        return self.attempt(action, **arguments).require()

    def stage(self, paths: Iterable[str], action: str = "stage") -> None:
        listed = list(paths)
        for start in range(0, len(listed), _STAGE_BATCH):
            self.do(action, paths=listed[start : start + _STAGE_BATCH])

    def save(self, files: Mapping[str, str]) -> None:
        """Write and stage."""
        self.project.write_all(files)
        self.stage(files)

    def commit(self, files: Mapping[str, str], message: str | None = None) -> str:
        """Commit these files with whatever is staged already, and give the hash."""
        self.save(files)
        return self.hash_made_by(self.do("commit", message=message or token()))

    def hash_made_by(self, commit: Reply) -> str:
        if FULL_HASH(named := str(commit.get(HASH)).lower()):
            return named
        listed, opening = self.do("history").items(COMMITS), commit.sent["message"][:11]
        found = next((each for each in listed if each.mentions(opening)), listed[0] if listed else None)
        if found is None or not FULL_HASH(hash_of(found).lower()):
            raise Blocked("the history does not give a new commit's hash", needs=tool_named("workspace.git.history"))
        return hash_of(found).lower()

    def seed_commit(self, message: str, files: Mapping[str, str] | None = None, **more: object) -> str:
        """A commit made through the control API, which may have a long body, an `author` and further `refs`."""
        content = encode_files({path: text.encode() for path, text in (files or {"seeded.txt": token()}).items()})
        body = {"message": message, "files": content, **more}
        return str(
            self.session.control.request("commits", "POST", f"/projects/{self.project.id}/commits", body)["hash"]
        )

    def add_commit(self, files: Mapping[str, str], message: str | None = None) -> str:
        """A commit for a check that reads it, by the cheapest means. Nothing may be staged."""
        if self.session.control.has("commits"):
            return self.seed_commit(message or token(), files)
        return self.commit(files, message)

    def listing(self, action: str, **arguments: Any) -> list[tuple[str, Any]]:
        """Every entry of the status, the refs or a commit's file list, with the name of the list that holds it."""
        return [entry for page in metadata_pages(self.project, action, **arguments) for entry in entries(page)]

    def marks(self, paths: Iterable[str]) -> dict[str, list[str]]:
        return marks_on(metadata_pages(self.project, "status"), paths)

    def recent(self) -> list[Any]:
        """The history's entries, enough of them to show a new commit."""
        return [each.data for each in self.do("history", limit=100).items(COMMITS)]

    def staged_diff_shows(self, path: str, content: str) -> bool:
        reply = self.call("diff", path=path, staged=True)
        return reply.succeeded and reply.mentions(content)

    def staged_diff_changes(self, path: str, content: str) -> bool:
        """Whether the content comes or goes with what is staged. An unchanged file may show it on both sides."""
        reply = self.call("diff", path=path, staged=True)
        return reply.succeeded and reply.mentions(content) and list(leaves(reply.data)).count(content) < 2


class Drafts:
    """Changed files that are not staged at first, and which of them are staged later on."""

    def __init__(self, git: Repository, contents: Mapping[str, str]) -> None:
        self.git = git
        self.contents = dict(contents)
        self.paths = list(contents)
        self.unstaged_marks = git.marks(contents)

    @classmethod
    def write(cls, git: Repository, *paths: str) -> "Drafts":
        contents = {path: token() for path in paths}
        git.project.write_all(contents)
        return cls(git, contents)

    def staged_by_status(self) -> list[str]:
        return [path for path, mark in self.git.marks(self.paths).items() if mark != self.unstaged_marks[path]]

    def staged_by_diff(self) -> list[str]:
        return [path for path, content in self.contents.items() if self.git.staged_diff_changes(path, content)]

    def staged(self, expected: list[str]) -> list[str]:
        """For a check of another tool: a fault of the status alone is not held against that tool."""
        found = self.staged_by_status()
        if found != expected and self.git.session.offers("workspace.git.diff") and self.staged_by_diff() == expected:
            return expected
        return found


def marks_on(status: Iterable[Reply], paths: Iterable[str]) -> dict[str, list[str]]:
    """How the status shows each path, be it by flags, codes or the list it is in. Marks are only compared."""
    listed = [(name, item, json.dumps(item, sort_keys=True)) for page in status for name, item in entries(page)]
    return {
        path: sorted(name + _INCIDENTAL.sub("", text) for name, item, text in listed if mentions(item, path))
        for path in paths
    }


def hash_of(entry: Node) -> str:
    return str(entry[HASH])


def hashes(history: Reply) -> list[str]:
    return [hash_of(entry).lower() for entry in history.items(COMMITS)]


def garbles(reply: Reply, commit: str) -> bool:
    """Whether the reply gives this commit's hash only cut short or in upper case."""
    forms = {each for each in leaves(reply.data) if isinstance(each, str) and len(each) >= 7}
    return commit not in forms and any(commit.startswith(each.lower()) for each in forms)
