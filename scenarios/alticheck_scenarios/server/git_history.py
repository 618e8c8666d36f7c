"""The history, and one commit's hash, body, subject and author."""

from itertools import islice

from alticheck.calls.audit import json_bytes
from alticheck.checking import OMIT, Blocked, Project, Reply, Session, checks
from alticheck.dialect import Node
from alticheck.dialect.fields import Path
from alticheck.text import numbered_text, sha256, utf16_join, utf16_length, utf16_slice
from alticheck.topics.git import pages as shown
from alticheck.topics.git.driver import COMMITS, FULL_HASH, Repository, has_malformed_hash, hash_of, hashes, token
from alticheck.topics.git.pages import BODY_HASH, BODY_LENGTH, BODY_OFFSET, NEXT_BODY_OFFSET
from alticheck.topics.git.samples import (
    LongHistory,
    Sample,
    SampleHistory,
    ScratchRepository,
    readable_repository,
    sample,
)
from alticheck.topics.replies import values_named
from alticheck.topics.valid_calls import ValidCall
from alticheck_contract import limits
from alticheck_contract.limits import GIT_CHUNK_UNITS, GIT_HEADLINE_CHARACTERS
from alticheck_scenarios.server.git_pages import COMMIT_GET, PAGED, assert_valid_page, offset_skips_one_entry

HISTORY = "workspace.git.history"

_COMMITS_TO_OPEN = 60
_FILLERS = ("s", "é")
"""One byte and two bytes long, which exposes a limit that counts bytes."""


class _SeededCommits(Sample):
    """For oversized commits from the control API, which must stay out of the histories that other checks page."""


@checks("git.history-page", "git.hash", tool=HISTORY, depth="smoke")
def test_history_lists_the_commits(session: Session) -> None:
    history = sample(session, SampleHistory)

    reply = history.git.call("history")

    assert reply.ok
    for commit in (history.first, history.second):
        assert reply.holds(commit), "each commit's hash, as 40 lowercase hex digits"


@checks("git.history-page", "git.hash", tool=HISTORY)
def test_existing_history_comes_in_pages(session: Session) -> None:
    session.credit_only(HISTORY, "git.hash")
    git = readable_repository(session)
    whole = git.call("history", limit=limits.HISTORY_PAGE_ITEMS)
    default, fifty, single = (git.call("history", limit=each) for each in (OMIT, limits.HISTORY_DEFAULT_ITEMS, 1))

    for page in (whole, default, fifty, single):
        assert page.ok
        assert len(hashes(page)) <= page.sent.get("limit", limits.HISTORY_DEFAULT_ITEMS)
    assert all(FULL_HASH(hash_of(each)) for each in whole.items(COMMITS)), "hashes of 40 lowercase hex digits"
    if len(listed := hashes(whole)) < 2:
        return
    part, unknown = git.call("history", limit=2, offset=1), git.call("history", path=f"{token()}.sv")
    if hashes(git.do("history", limit=limits.HISTORY_PAGE_ITEMS)) != listed:
        return  # someone committed meanwhile
    assert part.ok
    assert hashes(single) == listed[:1]
    assert hashes(part) in (listed[1:3], listed[1:2])
    assert len(hashes(default)) == len(hashes(fifty))
    assert set(shown.next_offsets(single)) <= {1}, "a continuation that follows the page's last entry"
    assert unknown.refused or not hashes(unknown), "no commit for a path that none touched"
    _assert_continuation(git, single, len(listed))
    session.credit_only(HISTORY, "git.history-page")


def _assert_continuation(git: Repository, first: Reply, total: int) -> None:
    last, beyond = (git.call("history", limit=1, offset=each) for each in (total - 1, total))
    if beyond.refused or not hashes(beyond):
        assert _signals_more(first, last, 1, total), "a continuation while commits remain, and none after"


def _whole_history(git: Repository, limit: int, **arguments: str) -> list[str]:
    """Page by counting entries, so that a wrong continuation fails only its own check."""
    found: list[str] = []
    while len(found) < 10 * limits.HISTORY_PAGE_ITEMS:
        page = git.call("history", limit=limit, offset=len(found), **arguments)
        if found and page.refused:
            break  # an offset past the end is open
        assert page.ok
        assert len(hashes(page)) <= limit
        assert not set(hashes(page)) & set(found), "`offset` to skip the commits before it"
        if not hashes(page):
            break
        found += hashes(page)
    return found


@checks("git.history-page", tool=HISTORY)
def test_history_has_fifty_entries_by_default(session: Session) -> None:
    git = sample(session, LongHistory).git

    default, fifty, hundred = (git.call("history", limit=each) for each in (OMIT, 50, limits.HISTORY_PAGE_ITEMS))

    assert default.ok
    assert fifty.ok
    assert hundred.ok
    assert len(hashes(default)) <= limits.HISTORY_DEFAULT_ITEMS
    assert len(hashes(default)) == len(hashes(fifty))
    if len(hashes(hundred)) <= limits.HISTORY_DEFAULT_ITEMS:
        session.advise("With `limit` 100, a page of a longer history has no more than 50 entries.")


@checks("git.history-page", tool=HISTORY)
def test_limit_and_offset_page_the_whole_history(session: Session) -> None:
    long = sample(session, LongHistory)

    small, large = (_whole_history(long.git, limit) for limit in (17, limits.HISTORY_PAGE_ITEMS))

    assert small == large
    assert [each for each in small if each in long.commits] in (long.commits[::-1], long.commits)
    assert hashes(long.git.call("history", limit=1)) == small[:1]


@checks("git.history-page", tool=HISTORY)
def test_history_returns_its_continuation(session: Session) -> None:
    long = sample(session, LongHistory)

    for narrowed in ({}, {"path": long.path}):
        total = len(_whole_history(long.git, limits.HISTORY_PAGE_ITEMS, **narrowed))
        early, almost, last = (
            long.git.call("history", limit=2, offset=at, **narrowed) for at in (1, total - 3, total - 1)
        )

        for page in (early, almost):
            following = page.sent["offset"] + len(hashes(page))
            assert set(shown.next_offsets(page)) <= {following}, "a continuation that follows the page's last entry"
            assert _signals_more(page, last, following, total), "a continuation while commits remain, and none after"
        assert set(shown.next_offsets(last)) <= {total}, "no continuation past the end"


def _signals_more(page: Reply, last: Reply, following: int, total: int) -> bool:
    """Whether the page says that more follow: by a value that is null on the last page, a flag, or the total."""
    here, there = shown.paging_values(page), shown.paging_values(last)
    turned = [value for path, value in here.items() if value is not None and there.get(path) in (None, "")]
    flipped = [path for path, value in here.items() if isinstance(value, bool) and there.get(path) is not value]
    counted = [path for path, value in here.items() if value == total and there.get(path) == total]
    return any(each == following or (each and isinstance(each, str)) for each in turned) or bool(flipped or counted)


@checks("git.history-page", "message.response-size", tool=HISTORY)
def test_pages_of_the_longest_subjects_lose_no_commit(session: Session, fresh_project: Project) -> None:
    git, filler = Repository(fresh_project).ready(), "回"
    count = limits.RESPONSE_BYTES // (GIT_HEADLINE_CHARACTERS * len(filler.encode())) + 1
    subjects = [token().ljust(GIT_HEADLINE_CHARACTERS, filler) for _ in range(count)]
    commits = [git.add_commit({"long.txt": token()}, subject) for subject in subjects]

    page = git.call("history", limit=limits.HISTORY_PAGE_ITEMS)

    if page.refused:
        session.advise("A page that would pass 128 KiB is refused, where it could be shortened.")
        assert set(_whole_history(git, 10)) >= set(commits), "every commit"
        return
    assert page.ok
    assert set(_whole_history(git, limits.HISTORY_PAGE_ITEMS)) >= set(commits), "every commit"
    if not set(hashes(page)) >= set(commits):
        assert set(shown.next_offsets(page)) <= {len(hashes(page))}, "a continuation that follows a shortened page"


@checks("git.history-page", tool=HISTORY)
def test_path_narrows_the_history(session: Session) -> None:
    long, history = sample(session, LongHistory), sample(session, SampleHistory)

    assert sorted(_whole_history(long.git, 4, path=long.path)) == sorted(long.of_path)
    assert _whole_history(long.git, 1, path=f"{long.path}1") == [long.commits[1]]
    assert _whole_history(history.git, 5, path=history.other) == [history.first]
    unknown = history.git.call("history", path=f"{token()}.sv")
    assert unknown.refused or not hashes(unknown), "no commit for a path that none touched"


@checks("git.history-page", tool=[HISTORY])
def test_history_limit_and_offset_have_bounds(call: ValidCall) -> None:
    for limit in (1, limits.HISTORY_PAGE_ITEMS):
        assert call.send({"limit": limit}).ok

    for name, most in (("limit", limits.HISTORY_PAGE_ITEMS), ("offset", limits.HISTORY_OFFSET_ITEMS)):
        for value in (most + 1, 0 if name == "limit" else -1, 1.5):
            assert call.send({name: value}).refused, f"a refusal of `{name}` {value}"
    furthest = call.send({"offset": limits.HISTORY_OFFSET_ITEMS})
    assert furthest.ok or (furthest.refused and call.send({"offset": 999}).refused), "`offset` 10,000 to be taken"


@checks("git.hash", tool=[COMMIT_GET, "workspace.git.commit.file"])
def test_hash_is_forty_lowercase_hex_digits(call: ValidCall) -> None:
    commit = call.arguments["hash"]

    reply = call.send()

    assert reply.ok
    assert not has_malformed_hash(reply, commit), "the hash in full and in lower case"
    for flawed in dict.fromkeys((commit.upper(), commit[:39], commit[:7], f"{commit}0", f"{commit}\n", "HEAD")):
        assert flawed == commit or call.send({"hash": flawed}).refused, "a refusal of a hash in another form"
    assert call.send({"hash": sha256(commit.encode())[:40]}).refused, "a refusal of a commit that does not exist"


def _whole_body(git: Repository, commit: str, prefix: str = "") -> str:
    chunks = list(git.pages("commit.get", NEXT_BODY_OFFSET, hash=commit))
    texts = [shown.body_of(chunk, prefix) for chunk in chunks]
    reached = 0
    for chunk, text in zip(chunks, texts, strict=True):
        assert chunk[BODY_OFFSET] == reached
        reached += utf16_length(text)
        assert utf16_length(text) <= GIT_CHUNK_UNITS
        assert chunk[NEXT_BODY_OFFSET] in (None, reached)
        assert (chunk[BODY_LENGTH], chunk[BODY_HASH]) == (chunks[0][BODY_LENGTH], chunks[0][BODY_HASH])
        assert shown.entries(chunk) == shown.entries(chunks[0]), "the file list not to move with `bodyOffset`"
    body = utf16_join(texts)
    assert chunks[0][BODY_LENGTH] == utf16_length(body)
    assert chunks[0][BODY_HASH] == sha256(body.encode("utf-8", "surrogatepass")), "the SHA-256 of the whole body"
    return body


@checks(*PAGED, "git.body-chunks", tool=COMMIT_GET, depth="smoke")
def test_commit_has_its_subject_body_and_files(session: Session) -> None:
    history = sample(session, SampleHistory)

    reply = history.git.call("commit.get", hash=history.first)

    assert_valid_page(session, reply)
    assert reply.mentions(history.subject), "the subject"
    assert history.body in _whole_body(history.git, history.first, history.body[:11]), "the body"


@checks("git.metadata-page", tool=COMMIT_GET)
def test_file_list_has_the_commits_changes(session: Session) -> None:
    history = sample(session, SampleHistory)

    first, second = (history.git.listing("commit.get", hash=each) for each in (history.first, history.second))

    for listed, path in ((first, history.path), (first, history.other), (second, history.path)):
        assert any(shown.mentions(item, path) for _, item in listed), "each file that the commit changed"


@checks("git.body-chunks", tool=COMMIT_GET)
def test_body_is_paged_apart_from_the_files(session: Session) -> None:
    history = sample(session, SampleHistory)
    first = history.git.do("commit.get", hash=history.first)
    body = _whole_body(history.git, history.first, history.body[:11])
    offset = utf16_length(body.partition(" é ")[0])

    later_body = history.git.call("commit.get", hash=history.first, bodyOffset=offset)
    later_files = history.git.call("commit.get", hash=history.first, offset=1)

    assert later_body.ok
    assert later_body[BODY_OFFSET] == offset
    assert shown.body_of(later_body)[:20] == utf16_slice(body, offset, offset + 20)
    assert (later_body[BODY_LENGTH], later_body[BODY_HASH]) == (first[BODY_LENGTH], first[BODY_HASH])
    assert shown.entries(later_body) == shown.entries(first), "the file list not to move with `bodyOffset`"
    assert later_files.ok
    assert (later_files[BODY_OFFSET], shown.body_of(later_files)) == (0, shown.body_of(first))


@checks("git.body-chunks", tool=COMMIT_GET)
def test_longest_message_comes_back_whole(session: Session) -> None:
    repo, body = sample(session, ScratchRepository), f"{token()} {numbered_text(4000)}."

    commit = repo.git.commit({repo.tracked: token()}, f"{token()}\n\n{body}")

    assert body in _whole_body(repo.git, commit, body[:11]), "the whole body"


@checks("git.body-chunks", tool=COMMIT_GET, needs=["commits"])
def test_long_body_comes_in_chunks(session: Session) -> None:
    git = sample(session, _SeededCommits).git
    prefix = token()

    # The second has a surrogate pair across the first chunk's end, with or without the subject before it.
    for filler in (numbered_text(GIT_CHUNK_UNITS - 11), f" {'😀' * 5000}x{'😀' * 5000}", f"  {'😀' * 5000}"):
        body = f"{prefix}{filler}."
        assert body in _whole_body(git, git.seed_commit(f"{token()}\n\n{body}"), prefix), "the whole body"


def _place(reply: Reply, text: str, what: str) -> Path:
    place = shown.place_of_headline(reply, text)
    if place is None:
        raise Blocked(f"cannot tell where a commit's {what} comes back", needs=reply.tool)
    return place


def _assert_truncated(reply: Reply, short: Reply, place: Path, text: str) -> None:
    kept, added = shown.kept_and_added(reply, place, text)
    assert kept <= GIT_HEADLINE_CHARACTERS
    assert kept + len(added) >= GIT_HEADLINE_CHARACTERS, "the first 1,024 characters"
    assert added or shown.truncation_marks(reply) != shown.truncation_marks(short), (
        "a mark that says that the text was cut"
    )


@checks("git.truncation", tool=COMMIT_GET)
def test_subject_is_cut_at_1024_characters(session: Session) -> None:
    repo = sample(session, ScratchRepository)

    for subjects in map(_around_the_limit, _FILLERS):
        commits = [repo.git.commit({repo.tracked: token()}, f"{each}\n\nbody") for each in subjects]

        short, longest, over = (repo.git.call("commit.get", hash=each) for each in commits)

        place = _place(short, subjects[0], "subject")
        assert shown.kept_and_added(longest, place, subjects[1]) == (GIT_HEADLINE_CHARACTERS, "")
        assert shown.truncation_marks(longest) == shown.truncation_marks(short), "no mark on a subject that is whole"
        _assert_truncated(over, short, place, subjects[2])


@checks("git.truncation", tool=COMMIT_GET, needs=["commits"])
def test_author_is_cut_at_1024_characters(session: Session) -> None:
    git = sample(session, _SeededCommits).git

    for authors in map(_around_the_limit, _FILLERS):
        short, longest, over = (git.call("commit.get", hash=git.seed_commit(token(), author=each)) for each in authors)

        place = _place(short, authors[0], "author")
        if shown.kept_and_added(short, place, authors[0])[1] == "":  # otherwise an address follows the name
            assert shown.kept_and_added(longest, place, authors[1]) == (GIT_HEADLINE_CHARACTERS, "")
            assert shown.truncation_marks(longest) == shown.truncation_marks(short), (
                "no mark on an author that is whole"
            )
        _assert_truncated(over, short, place, authors[2])


def _around_the_limit(filler: str) -> list[str]:
    return [token().ljust(length, filler) for length in (20, GIT_HEADLINE_CHARACTERS, GIT_HEADLINE_CHARACTERS + 1)]


@checks(*PAGED, "git.body-chunks", "git.truncation", tool=COMMIT_GET)
def test_existing_commits_are_consistent(session: Session) -> None:
    to_open = _COMMITS_TO_OPEN * (5 if session.plan.depth == "deep" else 1)
    session.credit_only(COMMIT_GET)
    git = readable_repository(session)
    listed = git.do("history", limit=limits.HISTORY_PAGE_ITEMS).items(COMMITS)
    for entry in islice(_unusual_first(listed), to_open):
        commit = hash_of(entry).lower()
        reply = git.call("commit.get", hash=commit)
        assert_valid_page(session, reply)
        files = [item for _, item in shown.entries(reply) if shown.entry_path(item)]
        if len(files) > 1 and offset_skips_one_entry(git, reply, hash=commit):
            session.credit_only(COMMIT_GET, *PAGED)
        named = values_named(reply.data, *shown.HEADLINES)
        longest = max((len(each) for each in named if isinstance(each, str)), default=0)
        assert longest <= GIT_HEADLINE_CHARACTERS + len(" … [truncated]"), "at most 1,024 characters"
        if longest >= GIT_HEADLINE_CHARACTERS:
            session.credit_only(COMMIT_GET, "git.truncation")
        if reply[BODY_LENGTH] and reply.has(shown.BODY):
            _whole_body(git, commit)
            session.credit_only(COMMIT_GET, "git.body-chunks")


def _unusual_first(listed: list[Node]) -> list[Node]:
    """The longest entries, and both ends of the history, are the likeliest to have something to cut."""
    longest = sorted(listed, key=lambda each: -json_bytes(each.data))
    return list(dict.fromkeys([*longest[:2], *listed[:2], *listed[-2:], *longest]))
