"""The status, refs, a commit's file list and worktrees."""

from collections import Counter
from itertools import pairwise

from alticheck.calls.audit import json_bytes
from alticheck.checking import Blocked, Reply, Scratch, Session, checks
from alticheck.dialect.fields import leaves
from alticheck.topics.git.driver import FULL_HASH, ChangedFiles, Repository, has_malformed_hash, hashes, marks_on, token
from alticheck.topics.git.pages import (
    NEXT_OFFSET,
    OFFSET,
    SNAPSHOT,
    entries,
    entry_counts,
    lists,
    longest_list,
    mentions,
)
from alticheck.topics.git.samples import ManyChanges, SampleHistory, ScratchRepository, readable_repository, sample
from alticheck.topics.valid_calls import ValidCall
from alticheck_contract import CLAUSES, Tool, tool_named
from alticheck_contract.limits import GIT_OFFSET_UNITS, GIT_PAGE_BYTES, GIT_PAGE_ITEMS

STATUS = "workspace.git.status"
REFS = "workspace.git.refs"
COMMIT_GET = "workspace.git.commit.get"
WORKTREES = "workspace.git.worktrees"
PAGED = ("git.metadata-page", "git.snapshot-hash")

_PAGES_TO_READ = 20


def assert_valid_page(session: Session, page: Reply) -> None:
    assert page.ok
    offset, following, items = page.sent.get("offset", 0), page[NEXT_OFFSET], longest_list(page)
    assert page[OFFSET] == offset
    assert page[SNAPSHOT]
    assert len(items) <= GIT_PAGE_ITEMS
    assert json_bytes(items) <= GIT_PAGE_BYTES
    if following is not None:
        assert following - offset in entry_counts(page), "`nextOffset` to count the entries so far"
        assert 0 < following - offset <= GIT_PAGE_ITEMS, "one to fifty entries on a page that has a successor"
    if page.tool.short != COMMIT_GET and json_bytes(page.data) > GIT_PAGE_BYTES:
        session.advise("A page's entries are within 32 KiB, but the whole page is not.")


def _assert_each_listed_once(git: Repository, action: str, names: list[str], **arguments: object) -> None:
    """Walk the pages. Then start a page at the first long name, where the limit in bytes applies before the count."""
    listing = list(git.pages(action, **arguments))
    for page in listing:
        assert_valid_page(git.session, page)
        assert page[SNAPSHOT] == listing[0][SNAPSHOT], "one `snapshotSha256` on all pages"
    on_pages = [[name for name in names if _is_on(page, name)] for page in listing]
    times = Counter(name for page in on_pages for name in page)
    assert max(map(len, on_pages)) <= GIT_PAGE_ITEMS
    assert [times[name] for name in names] == [1] * len(names), "every entry on exactly one page"

    order = [item for page in listing for item in longest_list(page)]
    start = next((at for at, item in enumerate(order) if json_bytes(item) > GIT_PAGE_BYTES // GIT_PAGE_ITEMS), 1)
    assert_valid_page(git.session, git.call(action, **arguments, offset=start))
    final = listing[-1][OFFSET] + len(longest_list(listing[-1]))
    for offset in (final - GIT_PAGE_ITEMS - 1, final - GIT_PAGE_ITEMS) if final == len(order) else ():
        page = git.call(action, **arguments, offset=max(offset, 0))
        assert_valid_page(git.session, page)
        if sum(map(bool, lists(page).values())) == 1 and page[NEXT_OFFSET] is None:
            assert page[OFFSET] + len(longest_list(page)) == final, "null `nextOffset` only after the last entry"


def _is_on(page: Reply, name: str) -> bool:
    return any(mentions(item, name.rpartition("/")[2]) for _, item in entries(page))


def offset_skips_one_entry(git: Repository, first: Reply, **arguments: object) -> bool:
    """Assert that offset 1 starts at the second entry. Returns False if that could not be tested."""
    if len(entries(first)) < 2:
        return False
    shifted = git.project.call(first.tool, {**arguments, "offset": 1})
    if _changed_meanwhile(git, first, shifted):
        return False
    assert_valid_page(git.session, shifted)
    assert shifted[SNAPSHOT] == first[SNAPSHOT], "one `snapshotSha256` at every offset"
    filled = {name: items for name, items in lists(first).items() if items}
    if len(filled) == 1:
        [(name, items)] = filled.items()
        rest = lists(shifted).get(name, [])
        assert rest and rest[: len(items) - 1] == items[1 : len(rest) + 1], "offset 1 to start at the second entry"
    return True


def _changed_meanwhile(git: Repository, first: Reply, later: Reply) -> bool:
    """Whether someone changed an existing project between two pages: the first page now has a new hash as well."""
    if git.session.guard.owns(git.project.id) or (not later.refused and later[SNAPSHOT] == first[SNAPSHOT]):
        return False
    again = git.project.call(first.tool, first.sent)
    return bool(again[SNAPSHOT] != first[SNAPSHOT])


@checks(*PAGED, tool=[STATUS, REFS], depth="smoke")
def test_existing_repositories_come_in_pages(session: Session, tool: Tool) -> None:
    session.credit_only(tool)
    git = readable_repository(session)
    page = first = git.project.call(tool)
    assert_valid_page(session, first)
    if offset_skips_one_entry(git, first):
        session.credit_only(tool, *PAGED)
    for _ in range(_PAGES_TO_READ):
        if page[NEXT_OFFSET] is None:
            break
        page = git.project.call(tool, {"offset": page[NEXT_OFFSET]})
        if _changed_meanwhile(git, first, page):
            break
        assert_valid_page(session, page)
        assert page[SNAPSHOT] == first[SNAPSHOT], "one `snapshotSha256` on all pages"


@checks(*PAGED, tool=STATUS)
def test_status_and_its_hash_follow_every_change(session: Session) -> None:
    git, path = sample(session, ScratchRepository).git, f"{token()}.sv"
    seen: list[tuple[list[str], str]] = []

    def look() -> list[str]:
        status = list(git.pages("status"))
        seen.append((marks_on(status, [path])[path], status[0][SNAPSHOT]))
        return seen[-1][0]

    look()
    changes = ChangedFiles.write(git, path)
    assert look(), "a new file to be listed"
    git.stage([path])
    if look() == seen[-2][0]:
        if not changes.staged_by_diff():
            raise Blocked(
                "a staged file shows neither in the status nor in a diff", needs=tool_named("workspace.git.stage")
            )
        assert seen[-1][0] != seen[-2][0], "a staged file to be told from an unstaged one"
    git.do("commit", message=token())
    assert look() not in (seen[1][0], seen[2][0]), "a committed file to be listed as a change no more"
    git.project.write(path, token())
    assert look() not in ([], seen[-2][0]), "a changed file to be listed"
    git.stage([path])
    assert look() != seen[-2][0], "a staged change to be told from an unstaged one"
    git.do("commit", message=token())
    look()
    git.project.delete(path)
    assert look() not in ([], seen[-2][0]), "a deleted file to be listed"

    for (_, before), (_, after) in pairwise(seen):
        assert before != after, "`snapshotSha256` to change with the status"
    assert git.call("status")[SNAPSHOT] == seen[-1][1], "`snapshotSha256` to hold while nothing changes"


@checks(*PAGED, tool=STATUS)
def test_long_status_is_listed_whole(session: Session) -> None:
    changes = sample(session, ManyChanges).changed
    git = changes.git
    git.stage(changes.paths)

    _assert_each_listed_once(git, "status", changes.paths)

    first = git.call("status")
    offset_skips_one_entry(git, first)
    git.stage([next(path for path in reversed(changes.paths) if not _is_on(first, path))], "unstage")
    assert git.call("status")[SNAPSHOT] != first[SNAPSHOT], "`snapshotSha256` to change with an entry on a later page"


@checks(*PAGED, tool=COMMIT_GET)
def test_long_file_list_is_listed_whole(session: Session, scratch: Scratch) -> None:
    many = sample(session, ManyChanges)
    git, paths = many.git, many.changed.paths
    scratch.retire(many.project)
    git.stage(paths)
    large = git.commit({})

    _assert_each_listed_once(git, "commit.get", paths, hash=large)

    first = git.call("commit.get", hash=large)
    offset_skips_one_entry(git, first, hash=large)
    other = git.call("commit.get", hash=many.first)
    assert other[SNAPSHOT] != first[SNAPSHOT], "another `snapshotSha256` for another commit's files"
    assert any(mentions(item, many.tracked) for _, item in git.listing("commit.get", hash=many.first)), (
        "the file that the commit changed"
    )


def _shows_a_commit(reply: Reply) -> bool:
    return any(map(FULL_HASH, leaves(reply.data)))


@checks(*PAGED, "git.hash", tool=REFS)
def test_refs_and_their_hash_follow_a_commit(session: Session) -> None:
    repo = sample(session, ScratchRepository)
    git = repo.git
    git.commit({repo.tracked: token()})
    before = git.call("refs")

    commit = git.commit({repo.tracked: token()})

    after = git.call("refs")
    assert_valid_page(session, after)
    assert entries(after), "the current branch"
    assert not has_malformed_hash(after, commit), "a hash of 40 lowercase hex digits"
    if _shows_a_commit(after):
        assert after.holds(commit), "the branch to have moved to the new commit"
    else:
        session.credit_only(REFS, *PAGED)
    assert entries(after) == entries(before) or after[SNAPSHOT] != before[SNAPSHOT], "`snapshotSha256` to change"
    assert git.call("refs")[SNAPSHOT] == after[SNAPSHOT], "`snapshotSha256` to hold while nothing changes"


@checks(*PAGED, tool=REFS)
def test_offset_skips_the_first_ref(session: Session) -> None:
    """No tool makes a second ref, so this offset may be past the end, where a refusal is legal."""
    git = sample(session, SampleHistory).git
    first = git.do("refs")

    second = git.call("refs", offset=1)

    if second.refused:
        assert len(longest_list(first)) < 2, "the second ref"
        session.credit_only(REFS)
        return
    assert second.ok
    assert entries(second) != entries(first), "offset 1 to leave out the first ref"
    assert second[SNAPSHOT] == first[SNAPSHOT], "one `snapshotSha256` at every offset"


@checks(*PAGED, tool=REFS, needs=["commits"])
def test_many_refs_are_listed_whole(session: Session, scratch: Scratch) -> None:
    git, stem = Repository(scratch.fresh()).ready(), token()
    names = [f"a{stem}{number:03}" for number in range(GIT_PAGE_ITEMS + 2)]
    git.seed_commit(token(), refs=names)
    long = [f"{'/'.join(['z' * 230] * 3)}/{stem}{number:03}z" for number in range(GIT_PAGE_ITEMS)]
    try:
        git.seed_commit(token(), refs=long)
    except Blocked:
        long = []  # how long a branch's name may be is open

    _assert_each_listed_once(git, "refs", names + long)

    first = git.call("refs")
    offset_skips_one_entry(git, first)
    git.seed_commit(token(), refs=[f"zz{stem}"])
    assert git.call("refs")[SNAPSHOT] != first[SNAPSHOT], "`snapshotSha256` to change with the refs"


@checks("git.offset-range", tool=CLAUSES["git.offset-range"].tools)
def test_offset_is_an_integer_of_at_most_16777216(call: ValidCall) -> None:
    assert call.send().ok

    for name in (each for each in ("offset", "bodyOffset") if each in call.arguments):
        for offset in (GIT_OFFSET_UNITS + 1, -1, 0.5):
            assert call.send({name: offset}).refused, f"a refusal of `{name}` {offset}"
        # Whether an offset past the end is refused is open, but the limit itself is no worse than any other.
        far, furthest = call.send({name: GIT_OFFSET_UNITS // 64}), call.send({name: GIT_OFFSET_UNITS})
        assert furthest.ok or (furthest.refused and far.refused), f"`{name}` 16,777,216 to be taken"
        if furthest.succeeded and name == "offset":
            assert furthest.get(NEXT_OFFSET) is None, "null `nextOffset` past the end"


@checks("git.worktrees", tool=WORKTREES, depth="smoke")
def test_repository_has_a_worktree(session: Session) -> None:
    git = readable_repository(session)

    reply = git.call("worktrees")

    assert reply.ok
    assert entries(reply) or not lists(reply), "at least the repository's own worktree"
    assert [each for each in leaves(reply.data) if isinstance(each, str) and each != git.project.id], "a worktree"


@checks("git.worktrees", "git.hash", tool=WORKTREES)
def test_worktree_is_at_the_latest_commit(session: Session) -> None:
    history = sample(session, SampleHistory)

    reply = history.git.call("worktrees")

    assert reply.ok
    assert [each for each in leaves(reply.data) if isinstance(each, str) and each != history.project.id], "a worktree"
    assert not has_malformed_hash(reply, history.second), "a hash of 40 lowercase hex digits"
    if _shows_a_commit(reply):
        # Other checks commit to a disposable fixture too.
        latest = [history.second] if session.guard.owns(history.project.id) else hashes(history.git.do("history"))
        assert any(map(reply.holds, latest)), "the latest commit"
    else:
        session.credit_only(WORKTREES, "git.worktrees")
