"""Staging and committing."""

from alticheck.checking import Blocked, Session, checks
from alticheck.topics.git.driver import ChangedFiles, Repository, has_malformed_hash, token
from alticheck.topics.git.pages import mentions
from alticheck.topics.git.samples import ManyChanges, ScratchRepository, sample
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import COMMIT_MESSAGE_BYTES, STAGE_PATHS

STAGE = "workspace.git.stage"
UNSTAGE = "workspace.git.unstage"
COMMIT = "workspace.git.commit"


def _similar_paths(git: Repository) -> ChangedFiles:
    """Three new files. The first path is a prefix of the second. Git quotes the third, if its name is allowed."""
    stem, content = token(), token()
    files = {f"{stem}.sv": token(), f"{stem}.svh": token()}
    git.project.write_all(files)
    third = f"{stem} é.v"
    if not git.project.try_write(third, content, file_version=None).succeeded:
        git.project.write(third := f"{stem}.v", content)
    return ChangedFiles(git, files | {third: content})


def _stage_or_block(changes: ChangedFiles, paths: list[str]) -> None:
    changes.git.stage(paths)
    if changes.staged(paths) != paths:
        raise Blocked("the paths that were staged for this check are not the staged ones", needs=tool_named(STAGE))


@checks("git.stage", tool=STAGE, depth="smoke")
def test_stage_acts_on_just_its_paths(session: Session) -> None:
    changes = _similar_paths(sample(session, ScratchRepository).git)
    first, _, third = changes.paths

    assert changes.git.attempt("stage", paths=[first, third]).ok

    assert changes.staged([first, third]) == [first, third]


@checks("git.stage", tool=UNSTAGE, depth="smoke")
def test_unstage_acts_on_just_its_paths(session: Session) -> None:
    changes = _similar_paths(sample(session, ScratchRepository).git)
    first, second, third = changes.paths
    _stage_or_block(changes, changes.paths)

    assert changes.git.attempt("unstage", paths=[first, third]).ok

    assert changes.staged([second]) == [second]


@checks("git.stage", tool=STAGE)
def test_stage_keeps_what_was_staged_before(session: Session) -> None:
    changes = _similar_paths(sample(session, ScratchRepository).git)
    first, second, _ = changes.paths
    saved = changes.git.project.snapshot()

    changes.git.project.call(STAGE, {"paths": [first]}, mode="abandon")
    for path in (first, first, second):
        reply = changes.git.call("stage", paths=[path])
        assert reply.ok or (reply.refused and path == first)

    assert changes.staged([first, second]) == [first, second]
    assert changes.git.project.snapshot()[1] == saved[1], "the saved files to stay"


@checks("git.stage", tool=STAGE)
def test_stage_takes_the_latest_content(session: Session) -> None:
    repo = sample(session, ScratchRepository)
    repo.git.save({repo.tracked: token()})
    once = repo.git.marks([repo.tracked])
    repo.project.write(repo.tracked, latest := token())

    assert repo.git.call("stage", paths=[repo.tracked]).ok

    assert repo.git.staged_diff_shows(repo.tracked, latest) or repo.git.marks([repo.tracked]) == once, (
        "the file's latest content to be staged"
    )


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_deletion_can_be_staged_and_unstaged(session: Session, tool: Tool) -> None:
    git, path = sample(session, ScratchRepository).git, f"{token()}.sv"
    git.commit({path: (content := token())})
    git.project.delete(path)
    changes = ChangedFiles(git, {path: content})
    expected = [path] if tool.short == STAGE else []
    if not expected:
        _stage_or_block(changes, [path])

    assert git.project.call(tool, {"paths": [path]}).ok

    assert changes.staged(expected) == expected
    assert path not in git.project.paths(), "the file to stay deleted"


@checks("git.stage", tool=UNSTAGE)
def test_unstage_keeps_the_saved_content(session: Session) -> None:
    git, changed = sample(session, ScratchRepository).git, f"{token()}.sv"
    git.commit({changed: (committed := token())})
    changes = ChangedFiles.write(git, changed, f"{token()}.sv")
    _stage_or_block(changes, changes.paths)

    git.project.call(UNSTAGE, {"paths": [changed]}, mode="abandon")
    again = git.call("unstage", paths=[changed])
    assert again.ok or again.refused
    assert git.call("unstage", paths=changes.paths[1:]).ok

    assert changes.staged([]) == []
    if changes.staged_by_status():
        assert not git.staged_diff_changes(changed, committed), "the committed version to be back in the index"
    for path, content in changes.contents.items():
        assert path in git.project.paths() and git.project.content(path, content) == content, "the saved content"


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_call_takes_one_to_a_hundred_paths(session: Session, tool: Tool) -> None:
    changes = sample(session, ManyChanges).changed
    git, paths, staging = changes.git, changes.paths, tool.short == STAGE
    before, after = ([], paths[:STAGE_PATHS]) if staging else (paths, paths[STAGE_PATHS:])
    git.stage(paths)
    if staging:
        git.stage(paths, "unstage")

    assert git.project.call(tool, {"paths": paths}).refused, "a refusal of 101 paths"
    assert git.project.call(tool, {"paths": []}).refused, "a refusal of no paths"
    assert changes.staged(before) == before
    assert git.project.call(tool, {"paths": paths[:STAGE_PATHS]}).ok

    assert changes.staged(after) == after


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_path_outside_the_workspace_is_refused(session: Session, tool: Tool) -> None:
    changes = ChangedFiles.write(sample(session, ScratchRepository).git, f"{token()}.sv")
    before = [] if tool.short == STAGE else changes.paths
    changes.git.stage(before)

    for outside in (f"../{session.unique()}", f"rtl/../../{session.unique()}"):
        assert changes.git.project.call(tool, {"paths": [*changes.paths, outside]}).refused

    assert changes.staged(before) == before
    changes.git.project.do(tool, {"paths": changes.paths})


@checks("git.commit", tool=COMMIT, depth="smoke")
def test_commit_records_just_the_staged_changes(session: Session) -> None:
    git = sample(session, ScratchRepository).git
    changes = ChangedFiles.write(git, f"{token()}.sv", f"{token()}.sv")
    staged, unstaged = changes.paths
    _stage_or_block(changes, [staged])

    reply = git.attempt("commit", message=token())

    assert reply.ok
    if git.marks(changes.paths) != {staged: [], unstaged: changes.unstaged_marks[unstaged]}:
        files = git.listing("commit.get", hash=git.hash_made_by(reply))
        assert [path for path in changes.paths if any(mentions(item, path) for _, item in files)] == [staged]


@checks("git.commit", "git.hash", tool=COMMIT)
def test_commit_records_the_staged_version_and_its_message(session: Session) -> None:
    git, edited, deleted = sample(session, ScratchRepository).git, f"{token()}.sv", f"{token()}.sv"
    git.commit({edited: token(), deleted: (gone := token())})
    git.project.delete(deleted)
    git.project.write(edited, staged := token())
    _stage_or_block(ChangedFiles(git, {edited: staged, deleted: gone}), [edited, deleted])
    git.project.write(edited, later := token())

    reply = git.call("commit", message=(message := f"{token()} é😀"))

    assert reply.ok
    commit = git.hash_made_by(reply)
    assert not has_malformed_hash(reply, commit), "a hash of 40 lowercase hex digits"
    assert message in str(git.recent()) or git.do("commit.get", hash=commit).mentions(message), "the message"
    marks = git.marks([edited, deleted])
    if not marks[edited] or marks[deleted]:
        assert git.do("commit.file", hash=commit, path=edited).mentions(staged), "the staged version, not the later one"
        assert git.do("commit.get", hash=commit).mentions(deleted), "the staged deletion"
    assert git.project.content(edited, later) == later


@checks("git.commit", tool=COMMIT)
def test_message_has_one_to_4096_bytes(session: Session) -> None:
    repo = sample(session, ScratchRepository)
    git = repo.git

    for filler in ("x", "é", "回", "😀"):
        git.save({repo.tracked: token()})
        before = git.recent()
        longest = _message(filler, COMMIT_MESSAGE_BYTES)
        assert git.call("commit", message=f"{longest}x").refused, "a refusal of 4,097 bytes"
        assert filler != "x" or git.call("commit", message="").refused, "a refusal of an empty message"
        assert git.recent() == before, "no new commit"
        assert git.call("commit", message=longest).ok, "a message of 4,096 bytes to be taken"

    git.save({repo.tracked: token()})
    assert git.call("commit", message="x").ok, "a message of one byte to be taken"


def _message(filler: str, size: int) -> str:
    prefix = f"{token()}\n\n"
    count, rest = divmod(size - len(prefix), len(filler.encode()))
    return prefix + filler * count + "x" * rest


@checks("git.commit", tool=COMMIT)
def test_commit_with_nothing_staged_takes_no_unstaged_change(session: Session) -> None:
    repo = sample(session, ScratchRepository)
    repo.git.commit({repo.tracked: token()})
    changes = ChangedFiles.write(repo.git, repo.tracked, f"{token()}.sv")

    reply = repo.git.call("commit", message=token())

    assert reply.ok or reply.refused
    assert repo.git.marks(changes.paths) == changes.unstaged_marks
