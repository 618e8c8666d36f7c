"""Staging and committing."""

from alticheck.checking import Blocked, Session, checks
from alticheck.topics.git.driver import Drafts, Repository, garbles, token
from alticheck.topics.git.pages import mentions
from alticheck.topics.git.samples import Crowd, ScratchRepository, sample
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import COMMIT_MESSAGE_BYTES, STAGE_PATHS

STAGE = "workspace.git.stage"
UNSTAGE = "workspace.git.unstage"
COMMIT = "workspace.git.commit"


def _alike(git: Repository) -> Drafts:
    """Three new files. The first one's path begins the second's, and Git quotes the third, if a path may be so."""
    stem, content = token(), token()
    files = {f"{stem}.sv": token(), f"{stem}.svh": token()}
    git.project.write_all(files)
    third = f"{stem} é.v"
    if not git.project.try_write(third, content, file_version=None).succeeded:
        git.project.write(third := f"{stem}.v", content)
    return Drafts(git, files | {third: content})


def _must_be_staged(drafts: Drafts, paths: list[str]) -> None:
    drafts.git.stage(paths)
    if drafts.staged(paths) != paths:
        raise Blocked("the paths that were staged for this check are not the staged ones", needs=tool_named(STAGE))


@checks("git.stage", tool=STAGE, depth="smoke")
def test_stage_acts_on_just_its_paths(session: Session) -> None:
    drafts = _alike(sample(session, ScratchRepository).git)
    first, _, third = drafts.paths

    assert drafts.git.attempt("stage", paths=[first, third]).ok

    assert drafts.staged([first, third]) == [first, third]


@checks("git.stage", tool=UNSTAGE, depth="smoke")
def test_unstage_acts_on_just_its_paths(session: Session) -> None:
    drafts = _alike(sample(session, ScratchRepository).git)
    first, second, third = drafts.paths
    _must_be_staged(drafts, drafts.paths)

    assert drafts.git.attempt("unstage", paths=[first, third]).ok

    assert drafts.staged([second]) == [second]


@checks("git.stage", tool=STAGE)
def test_stage_keeps_what_was_staged_before(session: Session) -> None:
    drafts = _alike(sample(session, ScratchRepository).git)
    first, second, _ = drafts.paths
    saved = drafts.git.project.snapshot()

    drafts.git.project.call(STAGE, {"paths": [first]}, mode="abandon")
    for path in (first, first, second):
        reply = drafts.git.call("stage", paths=[path])
        assert reply.ok or (reply.refused and path == first)

    assert drafts.staged([first, second]) == [first, second]
    assert drafts.git.project.snapshot()[1] == saved[1], "the saved files to stay"


@checks("git.stage", tool=STAGE)
def test_stage_takes_the_latest_content(session: Session) -> None:
    bench = sample(session, ScratchRepository)
    bench.git.save({bench.tracked: token()})
    once = bench.git.marks([bench.tracked])
    bench.project.write(bench.tracked, latest := token())

    assert bench.git.call("stage", paths=[bench.tracked]).ok

    assert bench.git.staged_diff_shows(bench.tracked, latest) or bench.git.marks([bench.tracked]) == once, (
        "the file's latest content to be staged"
    )


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_deletion_can_be_staged_and_unstaged(session: Session, tool: Tool) -> None:
    git, path = sample(session, ScratchRepository).git, f"{token()}.sv"
    git.commit({path: (content := token())})
    git.project.delete(path)
    drafts = Drafts(git, {path: content})
    expected = [path] if tool.short == STAGE else []
    if not expected:
        _must_be_staged(drafts, [path])

    assert git.project.call(tool, {"paths": [path]}).ok

    assert drafts.staged(expected) == expected
    assert path not in git.project.paths(), "the file to stay deleted"


@checks("git.stage", tool=UNSTAGE)
def test_unstage_keeps_the_saved_content(session: Session) -> None:
    git, changed = sample(session, ScratchRepository).git, f"{token()}.sv"
    git.commit({changed: (committed := token())})
    drafts = Drafts.write(git, changed, f"{token()}.sv")
    _must_be_staged(drafts, drafts.paths)

    git.project.call(UNSTAGE, {"paths": [changed]}, mode="abandon")
    again = git.call("unstage", paths=[changed])
    assert again.ok or again.refused
    assert git.call("unstage", paths=drafts.paths[1:]).ok

    assert drafts.staged([]) == []
    if drafts.staged_by_status():
        assert not git.staged_diff_changes(changed, committed), "the committed version to be back in the index"
    for path, content in drafts.contents.items():
        assert path in git.project.paths() and git.project.content(path, content) == content, "the saved content"


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_call_takes_one_to_a_hundred_paths(session: Session, tool: Tool) -> None:
    drafts = sample(session, Crowd).drafts
    git, paths, staging = drafts.git, drafts.paths, tool.short == STAGE
    before, after = ([], paths[:STAGE_PATHS]) if staging else (paths, paths[STAGE_PATHS:])
    git.stage(paths)
    if staging:
        git.stage(paths, "unstage")

    assert git.project.call(tool, {"paths": paths}).refused, "a refusal of 101 paths"
    assert git.project.call(tool, {"paths": []}).refused, "a refusal of no paths"
    assert drafts.staged(before) == before
    assert git.project.call(tool, {"paths": paths[:STAGE_PATHS]}).ok

    assert drafts.staged(after) == after


@checks("git.stage", tool=[STAGE, UNSTAGE])
def test_path_outside_the_workspace_is_refused(session: Session, tool: Tool) -> None:
    drafts = Drafts.write(sample(session, ScratchRepository).git, f"{token()}.sv")
    before = [] if tool.short == STAGE else drafts.paths
    drafts.git.stage(before)

    for outside in (f"../{session.unique()}", f"rtl/../../{session.unique()}"):
        assert drafts.git.project.call(tool, {"paths": [*drafts.paths, outside]}).refused

    assert drafts.staged(before) == before
    drafts.git.project.do(tool, {"paths": drafts.paths})


@checks("git.commit", tool=COMMIT, depth="smoke")
def test_commit_records_just_the_staged_changes(session: Session) -> None:
    git = sample(session, ScratchRepository).git
    drafts = Drafts.write(git, f"{token()}.sv", f"{token()}.sv")
    staged, unstaged = drafts.paths
    _must_be_staged(drafts, [staged])

    reply = git.attempt("commit", message=token())

    assert reply.ok
    if git.marks(drafts.paths) != {staged: [], unstaged: drafts.unstaged_marks[unstaged]}:
        files = git.listing("commit.get", hash=git.hash_made_by(reply))
        assert [path for path in drafts.paths if any(mentions(item, path) for _, item in files)] == [staged]


@checks("git.commit", "git.hash", tool=COMMIT)
def test_commit_records_the_staged_version_and_its_message(session: Session) -> None:
    git, edited, deleted = sample(session, ScratchRepository).git, f"{token()}.sv", f"{token()}.sv"
    git.commit({edited: token(), deleted: (gone := token())})
    git.project.delete(deleted)
    git.project.write(edited, staged := token())
    _must_be_staged(Drafts(git, {edited: staged, deleted: gone}), [edited, deleted])
    git.project.write(edited, later := token())

    reply = git.call("commit", message=(message := f"{token()} é😀"))

    assert reply.ok
    commit = git.hash_made_by(reply)
    assert not garbles(reply, commit), "a hash of 40 lowercase hex digits"
    assert message in str(git.recent()) or git.do("commit.get", hash=commit).mentions(message), "the message"
    marks = git.marks([edited, deleted])
    if not marks[edited] or marks[deleted]:
        assert git.do("commit.file", hash=commit, path=edited).mentions(staged), "the staged version, not the later one"
        assert git.do("commit.get", hash=commit).mentions(deleted), "the staged deletion"
    assert git.project.content(edited, later) == later


@checks("git.commit", tool=COMMIT)
def test_message_has_one_to_4096_bytes(session: Session) -> None:
    bench = sample(session, ScratchRepository)
    git = bench.git

    for filler in ("x", "é", "回", "😀"):
        git.save({bench.tracked: token()})
        before = git.recent()
        longest = _message(filler, COMMIT_MESSAGE_BYTES)
        assert git.call("commit", message=f"{longest}x").refused, "a refusal of 4,097 bytes"
        assert filler != "x" or git.call("commit", message="").refused, "a refusal of an empty message"
        assert git.recent() == before, "no new commit"
        assert git.call("commit", message=longest).ok, "a message of 4,096 bytes to be taken"

    git.save({bench.tracked: token()})
    assert git.call("commit", message="x").ok, "a message of one byte to be taken"


def _message(filler: str, size: int) -> str:
    opening = f"{token()}\n\n"
    count, rest = divmod(size - len(opening), len(filler.encode()))
    return opening + filler * count + "x" * rest


@checks("git.commit", tool=COMMIT)
def test_commit_with_nothing_staged_takes_no_unstaged_change(session: Session) -> None:
    bench = sample(session, ScratchRepository)
    bench.git.commit({bench.tracked: token()})
    drafts = Drafts.write(bench.git, bench.tracked, f"{token()}.sv")

    reply = bench.git.call("commit", message=token())

    assert reply.ok or reply.refused
    assert bench.git.marks(drafts.paths) == drafts.unstaged_marks
