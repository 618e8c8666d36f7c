"""A project's repository. `call` and `attempt` return any reply; the other methods are set-up and need a success."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping

from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds
from alticheck.dialect.fields import leaves
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.control import encode_files
from alticheck.resources.files import Project
from alticheck.resources.runtime import ensure_running
from alticheck.resources.session import Session
from alticheck.topics.git.pages import NEXT_BODY_OFFSET, NEXT_OFFSET, entries, mentions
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
_VOLATILE = re.compile(r"[0-9a-f]{7,}|\d{4}-\d\d-\d\d[\d:.TZ+-]*|\d{2,}")
"""Hashes, times and sizes."""


class _ObservedGit:
    """Whether Git needs a running runtime on this server, which the contract leaves open."""

    def __init__(self, session: Session) -> None:
        self.probed = False
        self.needs_runtime = False
        self.accepted_actions: set[str] = set()


def token() -> str:
    """A unique word, which shows where a path, a file's content or a message comes back in a reply."""
    return f"t{secrets.token_hex(5)}"


class Repository:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.session = project.session
        self._observed = self.session.kept(_ObservedGit)

    def ready(self) -> "Repository":
        """Start the runtime, if Git needs one on this server."""
        if self._observed.needs_runtime:
            ensure_running(self.project)
        elif not self._observed.probed and self.session.offers("workspace.git.status"):
            self.attempt("status")
            self._observed.probed = True
        return self

    def call(self, action: str, **arguments: object) -> Reply:
        reply = self.project.call(f"workspace.git.{action}", arguments)
        if reply.succeeded:
            self._observed.accepted_actions.add(action)
        return reply

    def attempt(self, action: str, **arguments: object) -> Reply:
        """Send a valid call. If it is refused and the action has never succeeded, start the runtime and try again."""
        reply = self.call(action, **arguments)
        is_known_to_work = action in self._observed.accepted_actions
        if not reply.refused or is_known_to_work or not self.session.guard.owns(self.project.id):
            return reply
        try:
            ensure_running(self.project)
        except (Untested, Blocked):
            if reply.error and _WANTS_RUNTIME.search(reply.error.text):
                raise
            return reply
        again = self.call(action, **arguments)
        self._observed.needs_runtime |= again.succeeded
        return again

    def do(self, action: str, **arguments: object) -> Reply:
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
        """Commit these files with whatever is staged already, and return the hash."""
        self.save(files)
        return self.hash_made_by(self.do("commit", message=message or token()))

    def hash_made_by(self, commit: Reply) -> str:
        if FULL_HASH(named := str(commit.get(HASH)).lower()):
            return named
        listed, prefix = self.do("history").items(COMMITS), commit.sent["message"][:11]
        found = next((each for each in listed if each.mentions(prefix)), listed[0] if listed else None)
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
        """Commit through the control API if there is one, else with the tools. Nothing may be staged beforehand."""
        if self.session.control.has("commits"):
            return self.seed_commit(message or token(), files)
        return self.commit(files, message)

    def pages(self, action: str, continuation: Field = NEXT_OFFSET, /, **arguments: object) -> Iterator[Reply]:
        """Follow `continuation` to the end. The default pages the status, the refs or a commit's file list."""
        argument = "bodyOffset" if continuation is NEXT_BODY_OFFSET else "offset"
        clause = str(continuation.clause)
        return pages(lambda at: self.call(action, **arguments, **{argument: at}), continuation, clause, 200)

    def listing(self, action: str, **arguments: object) -> list[tuple[str, object]]:
        """Every entry of `pages`, with the name of the list that holds it."""
        return [entry for page in self.pages(action, **arguments) for entry in entries(page)]

    def marks(self, paths: Iterable[str]) -> dict[str, list[str]]:
        return marks_on(self.pages("status"), paths)

    def recent(self) -> list[object]:
        """The history's entries, enough of them to show a new commit."""
        return [each.data for each in self.do("history", limit=100).items(COMMITS)]

    def staged_diff_shows(self, path: str, content: str) -> bool:
        reply = self.call("diff", path=path, staged=True)
        return reply.succeeded and reply.mentions(content)

    def staged_diff_changes(self, path: str, content: str) -> bool:
        """Whether the staged change adds or removes this content. An unchanged file may show it on both sides."""
        reply = self.call("diff", path=path, staged=True)
        return reply.succeeded and reply.mentions(content) and list(leaves(reply.data)).count(content) < 2


class ChangedFiles:
    """Files that start as unstaged changes, with ways to tell later which of them are staged."""

    def __init__(self, git: Repository, contents: Mapping[str, str]) -> None:
        self.git = git
        self.contents = dict(contents)
        self.paths = list(contents)
        self.unstaged_marks = git.marks(contents)

    @classmethod
    def write(cls, git: Repository, *paths: str) -> "ChangedFiles":
        contents = {path: token() for path in paths}
        git.project.write_all(contents)
        return cls(git, contents)

    def staged_by_status(self) -> list[str]:
        return [path for path, mark in self.git.marks(self.paths).items() if mark != self.unstaged_marks[path]]

    def staged_by_diff(self) -> list[str]:
        return [path for path, content in self.contents.items() if self.git.staged_diff_changes(path, content)]

    def staged(self, expected: list[str]) -> list[str]:
        """The staged paths. If the status disagrees with `expected` but the diff agrees, the status is at fault."""
        found = self.staged_by_status()
        if found != expected and self.git.session.offers("workspace.git.diff") and self.staged_by_diff() == expected:
            return expected
        return found


def marks_on(status: Iterable[Reply], paths: Iterable[str]) -> dict[str, list[str]]:
    """How the status marks each path: by flags, codes or the list that it is in. Compare marks; do not parse them."""
    listed = [(name, item, json.dumps(item, sort_keys=True)) for page in status for name, item in entries(page)]
    return {
        path: sorted(name + _VOLATILE.sub("", text) for name, item, text in listed if mentions(item, path))
        for path in paths
    }


def hash_of(entry: Node) -> str:
    return str(entry[HASH])


def hashes(history: Reply) -> list[str]:
    return [hash_of(entry).lower() for entry in history.items(COMMITS)]


def has_malformed_hash(reply: Reply, commit: str) -> bool:
    """Whether the reply shows this commit's hash, but only abbreviated or in upper case."""
    forms = {each for each in leaves(reply.data) if isinstance(each, str) and len(each) >= 7}
    return commit not in forms and any(commit.startswith(each.lower()) for each in forms)
