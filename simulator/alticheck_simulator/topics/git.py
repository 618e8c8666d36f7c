"""Status, history, diffs, staging and committing."""

import json
from functools import partial

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import next_offset, utf16_chunk
from alticheck_simulator.engine.registry import seeds, tool
from alticheck_simulator.git.objects import Commit, Signature
from alticheck_simulator.git.repository import BRANCH, Repository, Snapshot, require_message
from alticheck_simulator.git.sides import SIDES, chunk_sides
from alticheck_simulator.state.clock import timestamp
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import User
from alticheck_simulator.state.paths import require_path
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File
from alticheck_simulator.worlds.default_world import sample_contents

WORKTREE = "/workspace"
SAMPLE_COMMITS = 60

# What a page's entries may take of its 32 KiB. A commit's files leave room for its headline and body.
LISTING_BYTES = limits.GIT_PAGE_BYTES - limits.KIB
COMMIT_FILES_BYTES = limits.GIT_PAGE_BYTES - 12 * limits.KIB

NEXT_OFFSET = a.nullable(a.OFFSET)
PAGE = {"offset": a.OFFSET, "nextOffset": NEXT_OFFSET, "snapshotSha256": a.SHA256}
HEAD = {"branch": a.NAME, "head": a.nullable(a.COMMIT_HASH)}
HEADLINE = a.text(longest=limits.GIT_HEADLINE_CHARACTERS)
COMMIT = {
    "hash": a.COMMIT_HASH,
    "parents": a.array(a.COMMIT_HASH),
    "author": HEADLINE,
    "authorTruncated": a.BOOLEAN,
    "authoredAt": a.text(),
    "subject": HEADLINE,
    "subjectTruncated": a.BOOLEAN,
}
BODY = {
    "body": a.text(),
    "bodyOffset": a.OFFSET,
    "nextBodyOffset": NEXT_OFFSET,
    "bodyLength": a.integer(0),
    "bodySha256": a.SHA256,
}
STATUS_ENTRY = a.record(
    {
        "path": a.PATH,
        "staged": {"enum": ["added", "modified", "deleted", None]},
        "unstaged": {"enum": ["untracked", "modified", "deleted", None]},
    }
)
CHANGED_FILE = a.record({"path": a.PATH, "change": a.one_of("added", "modified", "deleted")})
STAGED = {"stagedCount": a.integer(0)}


def repository(call: Call) -> Repository:
    return call.project.state(Repository)


def signature(user: User, now: float) -> Signature:
    return Signature(user.profile.name, user.profile.email, int(now))


@tool("workspace.git.status", returns={**HEAD, "entries": a.array(STATUS_ENTRY), **PAGE})
def status(call: Call, offset: int = 0) -> Result:
    return {**_head(call), **_page(call, "entries", repository(call).status(call.project.files), offset)}


@tool("workspace.git.refs", returns={"refs": a.array(a.record({"name": a.NAME, "hash": a.COMMIT_HASH})), **PAGE})
def refs(call: Call, offset: int = 0) -> Result:
    return _page(call, "refs", repository(call).references(), offset)


@tool("workspace.git.worktrees", returns={"worktrees": a.array(a.record({"path": a.NAME, **HEAD}))})
def worktrees(call: Call) -> Result:
    return {"worktrees": [{"path": WORKTREE, **_head(call)}]}


@tool(
    "workspace.git.history",
    returns={"commits": a.array(a.record(COMMIT)), "offset": a.OFFSET, "nextOffset": NEXT_OFFSET, "hasMore": a.BOOLEAN},
)
def history(call: Call, limit: int = limits.HISTORY_DEFAULT_ITEMS, offset: int = 0, path: str | None = None) -> Result:
    if path is not None:
        require_path(path)
    size = call.cloud.choices.page(limit)
    commits = [describe_commit(each) for each in repository(call).history(path, offset, size + 1)]

    def page(count: int) -> Result:
        more = len(commits) > count
        following = offset + count if more and offset + count <= limits.HISTORY_OFFSET_ITEMS else None
        return {"commits": commits[:count], "offset": offset, "nextOffset": following, "hasMore": more}

    return call.fit(page, size)


@tool("workspace.git.commit.get", returns={**COMMIT, **BODY, "files": a.array(CHANGED_FILE), **PAGE})
def get_commit(call: Call, hash_: str, offset: int = 0, body_offset: int = 0) -> Result:
    found = repository(call).require_commit(hash_)
    files = _page(call, "files", repository(call).files_of(found), offset, COMMIT_FILES_BYTES)
    body = found.body.utf16 or b""

    def chunk(count: int) -> Result:
        text, following = utf16_chunk(body, body_offset, count)
        return {
            **describe_commit(found),
            "body": text,
            "bodyOffset": body_offset,
            "nextBodyOffset": following,
            "bodyLength": len(body) // 2,
            "bodySha256": found.body.version,
            **files,
        }

    return call.fit(chunk, call.cloud.choices.chunk(limits.GIT_CHUNK_UNITS))


@tool("workspace.git.commit.file", returns={"hash": a.COMMIT_HASH, **SIDES})
def commit_file(call: Call, hash_: str, path: str, offset: int = 0) -> Result:
    found = repository(call).require_commit(hash_)
    return {"hash": hash_, **_sides(call, path, found.base.file(path), found.tree.file(path), offset)}


@tool("workspace.git.diff", returns={"staged": a.BOOLEAN, **SIDES})
def diff(call: Call, path: str, staged: bool, offset: int = 0) -> Result:
    indexed = repository(call).index.get(path)
    before, after = (repository(call).tree.file(path), indexed) if staged else (indexed, call.project.files.get(path))
    return {"staged": staged, **_sides(call, path, before, after, offset)}


@tool("workspace.git.stage", returns=STAGED)
def stage(call: Call, paths: list[str]) -> Result:
    files, repo = call.project.files, repository(call)
    chosen = []
    for path in paths:
        require_path(path)
        found = [*files.under(path), *repo.index.under(path)]
        if not found and not repo.tree.under(path):
            raise Refusal("FILE_NOT_FOUND", f"Nothing is saved or tracked at {path[:100]!r}.")
        chosen += found
    repo.set_index({path: files.get(path) for path in chosen})
    return {"stagedCount": len(repo.staged)}


@tool("workspace.git.unstage", returns=STAGED)
def unstage(call: Call, paths: list[str]) -> Result:
    repo = repository(call)
    for path in paths:
        require_path(path)
    chosen = [each for path in paths for each in (*repo.index.under(path), *repo.tree.under(path))]
    repo.set_index({path: repo.tree.file(path) for path in chosen})
    return {"stagedCount": len(repo.staged)}


@tool("workspace.git.commit", returns={"branch": a.NAME, **COMMIT})
def commit(call: Call, message: str) -> Result:
    if len(message.encode()) > limits.COMMIT_MESSAGE_BYTES:
        raise Refusal("MESSAGE_TOO_LONG", f"A commit message has at most {limits.COMMIT_MESSAGE_BYTES} UTF-8 bytes.")
    require_message(message)
    if not repository(call).staged:
        raise Refusal("NOTHING_STAGED", "There are no staged changes to commit.")
    call.project.organization.require_storage()
    return {
        "branch": BRANCH,
        **describe_commit(repository(call).commit_staged(signature(call.user, call.now), message)),
    }


def describe_commit(commit: Commit) -> Json:
    most = limits.GIT_HEADLINE_CHARACTERS
    return {
        "hash": commit.hash,
        "parents": [commit.parent.hash] if commit.parent else [],
        "author": commit.author.name[:most],
        "authorTruncated": len(commit.author.name) > most,
        "authoredAt": timestamp(commit.author.time),
        "subject": commit.subject[:most],
        "subjectTruncated": len(commit.subject) > most,
    }


def _head(call: Call) -> Json:
    return {"branch": BRANCH, "head": repository(call).head_hash}


def _page(call: Call, name: str, snapshot: Snapshot, offset: int, room: int = LISTING_BYTES) -> Json:
    entries = snapshot.entries[offset : offset + call.cloud.choices.page(limits.GIT_PAGE_ITEMS)]
    while len(json.dumps(entries)) > room:  # the longest of the usual encodings
        entries = entries[: len(entries) * 3 // 4]
    following = next_offset(offset + len(entries), len(snapshot.entries))
    return {name: entries, "offset": offset, "nextOffset": following, "snapshotSha256": snapshot.sha256}


def _sides(call: Call, path: str, before: File | None, after: File | None, offset: int) -> Json:
    require_path(path)
    if before is None and after is None:
        raise Refusal("FILE_NOT_FOUND", "Neither side has a file at that path.")
    most = call.cloud.choices.chunk(limits.GIT_CHUNK_UNITS)
    return call.fit(lambda count: {"path": path, **chunk_sides(before, after, offset, count)}, most)


@seeds
def give_samples_a_history(cloud: CloudState) -> None:
    for project in cloud.world.named_projects.values():
        author = cloud.world.users[next(iter(project.members))]
        project.prepare(Repository, partial(_sample_history, cloud.seed, author, cloud.clock.now))


def _sample_history(seed: int, author: User, now: float) -> Repository:
    """The sample design as it was at the start, so that each later change to it shows in the status."""
    repo = Repository()
    design = list(sample_contents(seed).items())
    batches = [design[: -SAMPLE_COMMITS + 1], *([each] for each in design[-SAMPLE_COMMITS + 1 :])]
    for index, batch in enumerate(batches):
        message = f"Add {batch[0][0]}" if index else "Start the design"
        repo.commit_only(dict(batch), signature(author, now - 3600 * (len(batches) - index)), message)
    return repo
