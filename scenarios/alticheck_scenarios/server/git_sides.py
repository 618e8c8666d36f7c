"""Diffs and a commit's files: two sides, chunk by chunk."""

from alticheck.checking import Reply, Session, checks
from alticheck.dialect.fields import Path, is_named
from alticheck.text import numbered_text, utf16_join, utf16_length, utf16_slice
from alticheck.topics.git import sides
from alticheck.topics.git.driver import token
from alticheck.topics.git.samples import Change, SampleDiffs, SampleHistory, ScratchRepository, sample
from alticheck.topics.git.sides import NEXT_OFFSET
from alticheck.topics.valid_calls import ValidCall
from alticheck_contract import Tool
from alticheck_contract.limits import GIT_CHUNK_UNITS

DIFF = "workspace.git.diff"
COMMIT_FILE = "workspace.git.commit.file"
BOTH = [DIFF, COMMIT_FILE]

_OPPOSITE = {"old": "new", "new": "old"}
_RENDERED = ("*patch*", "*diff*", "*hunk*", "*unified*", "*message*", "*body*")
"""Names of multi-line texts that are not a side."""


def _place(first: Reply, side: str, text: str) -> Path:
    assert first.ok
    place = sides.place_of(first, text)
    assert place is not None, f"the {side} side's content"
    assert sides.side_named(place) != _OPPOSITE[side], f"the {side} content on the {side} side"
    return place


def _assert_sides(reply: Reply, old: str | None, new: str | None) -> None:
    for side, text in (("old", old), ("new", new)):
        if text is not None:
            assert sides.text_at(reply, _place(reply, side, text)) == text
    assert reply[NEXT_OFFSET] is None


def _change(session: Session, tool: Tool, kind: str) -> tuple[SampleDiffs, Change, list[Reply]]:
    texts, action = sample(session, SampleDiffs), tool.short.removeprefix("workspace.git.")
    change = texts.changes[action][kind]
    assert texts.project.call(tool, change.arguments).ok
    return texts, change, list(texts.git.pages(action, NEXT_OFFSET, **change.arguments))


def _both(change: Change) -> list[tuple[str, str]]:
    return [(side, text) for side, text in (("old", change.old), ("new", change.new)) if text is not None]


@checks("git.two-sides", tool=DIFF, depth="smoke")
def test_staged_diff_has_the_committed_and_the_staged_side(session: Session) -> None:
    history = sample(session, SampleHistory)

    _assert_sides(history.git.call("diff", path=history.path, staged=True), history.versions[1], history.versions[2])


@checks("git.two-sides", tool=DIFF)
def test_unstaged_diff_has_the_staged_and_the_saved_side(session: Session) -> None:
    history = sample(session, SampleHistory)
    _, committed, staged, saved = history.versions

    reply = history.git.call("diff", path=history.path, staged=False)

    assert reply.ok
    if reply.holds(committed) and not reply.holds(staged):
        session.advise("An unstaged diff compares with the last commit; Git compares with the staged version.")
        staged = committed
    _assert_sides(reply, staged, saved)


@checks("git.two-sides", tool=COMMIT_FILE, depth="smoke")
def test_commit_file_has_the_sides_before_and_after(session: Session) -> None:
    history = sample(session, SampleHistory)

    _assert_sides(
        history.git.call("commit.file", hash=history.second, path=history.path),
        history.versions[0],
        history.versions[1],
    )
    _assert_sides(history.git.call("commit.file", hash=history.first, path=history.path), None, history.versions[0])


@checks("git.two-sides", tool=BOTH)
def test_added_and_deleted_files_have_one_side(session: Session, tool: Tool) -> None:
    for kind in ("added", "deleted"):
        _, change, chunks = _change(session, tool, kind)

        _assert_sides(chunks[0], change.old, change.new)


@checks("git.two-sides", tool=BOTH)
def test_both_sides_come_at_one_offset_until_the_longer_ends(session: Session, tool: Tool) -> None:
    for kind in ("grown", "shrunk"):
        _, change, chunks = _change(session, tool, kind)

        for side, text in _both(change):
            place = _place(chunks[0], side, text)
            for chunk in chunks:
                piece = sides.text_at(chunk, place)
                assert utf16_length(piece) <= GIT_CHUNK_UNITS
                assert piece == utf16_slice(text, chunk.sent.get("offset", 0), chunk[NEXT_OFFSET])


@checks("git.two-sides", tool=BOTH)
def test_offset_counts_utf16_units(session: Session, tool: Tool) -> None:
    texts, change, chunks = _change(session, tool, "grown")

    reply = texts.project.call(tool, {**change.arguments, "offset": 101})

    assert reply.ok
    for side, text in _both(change):
        assert sides.text_at(reply, _place(chunks[0], side, text)) == utf16_slice(text, 101, reply[NEXT_OFFSET])


@checks("git.two-sides", tool=BOTH)
def test_surrogate_pair_at_a_chunks_end_is_kept(session: Session, tool: Tool) -> None:
    _, change, chunks = _change(session, tool, "split")

    for side, text in _both(change):
        place = _place(chunks[0], side, text)
        pieces = [sides.text_at(chunk, place) for chunk in chunks]
        assert max(map(utf16_length, pieces)) <= GIT_CHUNK_UNITS
        # Where one side stops a unit early, the other may run on past `nextOffset`.
        placed = ""
        for chunk, piece in zip(chunks, pieces, strict=True):
            placed = utf16_slice(placed, 0, chunk.sent.get("offset", 0)) + piece
        assert text in (utf16_join(pieces), utf16_join([placed])), f"the {side} side's chunks to join to its content"


@checks("git.two-sides", tool=BOTH)
def test_hashes_and_lengths_hold_across_chunks(session: Session, tool: Tool) -> None:
    _, change, chunks = _change(session, tool, "grown")

    for chunk in chunks:
        assert sides.digests(chunk) == sides.digests(chunks[0]), "the same hashes on every chunk"
        assert len(set(sides.digests(chunk).values())) >= 2, "a hash for each side"
        for side, text in _both(change):
            lengths = [utf16_length(text), len(text.encode())]
            holding = sides.sides_holding(chunk, *lengths, *map(str, lengths))
            assert holding - {_OPPOSITE[side]}, f"the whole {side} side's length, {lengths[0]:,}, on every chunk"
            assert sides.sides_holding(chunk, *sides.usual_digests(text)) != {_OPPOSITE[side]}, "each side's own hash"


@checks("git.two-sides", tool=BOTH)
def test_hash_covers_the_content_past_the_first_chunk(session: Session, tool: Tool) -> None:
    git, path = sample(session, ScratchRepository).git, f"{token()}.sv"
    old, new = (numbered_text(GIT_CHUNK_UNITS + 9) + token() for _ in range(2))
    git.commit({path: old})
    git.save({path: new})

    reply = git.project.call(
        tool, {"path": path, **({"staged": True} if tool.short == DIFF else {"hash": git.commit({})})}
    )

    assert reply.ok
    by_side = {
        side: {each for at, each in sides.digests(reply).items() if sides.side_named(at) == side} for side in _OPPOSITE
    }
    assert len(set(sides.digests(reply).values())) >= 2, "two hashes for sides that differ only at their ends"
    assert not by_side["new"] or not by_side["new"] <= by_side["old"], "two hashes for sides that differ"


@checks("git.two-sides", tool=BOTH)
def test_any_file_has_bounded_sides(session: Session, call: ValidCall) -> None:
    """What can be judged without knowing the file's content."""
    reply = call.send()

    assert reply.ok
    longest = max((utf16_length(each) for each in sides.values(reply).values() if isinstance(each, str)), default=0)
    assert longest <= GIT_CHUNK_UNITS
    assert reply[NEXT_OFFSET] is None or 0 < reply[NEXT_OFFSET] <= longest, "`nextOffset` to follow the chunk"
    session.credit_only(call.tool)
    texts = {
        place: each
        for place, each in sides.values(reply).items()
        if isinstance(each, str) and "\n" in each[:-1] and not is_named(place, _RENDERED)
    }
    if not texts:
        return
    offset = min(utf16_length(each[: each.rindex("\n", 0, -1) + 1]) for each in texts.values())
    later = call.send({"offset": offset})
    if sides.digests(call.send()) != sides.digests(reply):
        return  # someone saved the file meanwhile
    assert later.ok
    assert sides.digests(later) == sides.digests(reply), "the same hashes at every offset"
    pairs = [(sides.text_at(later, place), utf16_slice(text, offset)) for place, text in texts.items()]
    assert any(got and got[: len(expected)] == expected[: len(got)] for got, expected in pairs), (
        "a side from the offset on"
    )
    session.credit_only(call.tool, "git.two-sides")
