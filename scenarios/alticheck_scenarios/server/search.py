"""Searching the saved files: literal matches, offsets, pages, snapshots and limits."""

import pytest

from alticheck.checking import Blocked, Project, Scratch, Session, Untested, checks
from alticheck.dialect.fields import is_named
from alticheck.resources.existing import readable_project
from alticheck.text import sha256
from alticheck.topics.search.bulk import AT_BOTH_ENDS, AT_LIMITS, IN_EVERY_FILE
from alticheck.topics.search.busy import first_page, one_by_one, scratch_instead
from alticheck.topics.search.driver import (
    NEXT_CURSOR,
    SEARCH,
    count_by_file,
    counts_in,
    find,
    matches_on,
    measures,
    occurrences,
    positions,
    search_pages,
    try_search,
)
from alticheck_contract import tool_named
from alticheck_contract.limits import SEARCH_PAGE_ITEMS

LITERALS = {
    "letter-case": ("Quokka", "Quokka quokka QUOKKA Quokka"),
    "inside-a-word": ("umbat", "numbat umbat numbats"),
    "dot": ("q.z", "q.z qaz q-z"),
    "operators": ("zq[0]+(x|y)*$", "zq[0]+(x|y)*$ zq0x"),
    "no-valid-pattern": ("zq(\\", "zq(\\ zq("),
    "wildcards": ("z%q_?", "z%q_? zooqa?"),
    "overlap": ("zzqzz", "zzqzzqzzqzzqzz"),
    "adjacent": ("qj", "qjqjqj"),
    "spaces": (" jq ", "a jq b jq. ajq c"),
    "combining-mark": ("zq\u00e9", "zq\u00e9 zqe\u0301 zqe"),
    "astral": ("🦘", "🦘 🦙 🦘"),
}
LITERAL_FILES = {"find/literals.txt": "\n".join(text for _, text in LITERALS.values())}
SPREAD_FILES = dict.fromkeys(("find/a.sv", "find/a.svh", "find/b.md", "other/find/a.sv"), "dingo\n")
PLAIN = "first line\n    an emu_bird, and\nlast: the third emu_bird or emu_bird\n"
WIDE = {
    "astral": "😀😀 é\n  😀 ü 回 emu😀bird 😀😀 emu😀bird\ne\u0301😀 emu😀bird",
    "crlf": "one\r\ntwo\r\n  a emu😀bird\r\n\tb and emu😀bird\r\n",
}
PAGED_FILES = {
    f"find/page{number}.txt": "".join(f"{' ' * line}koala, koala and koala\n" for line in range(lines))
    for number, lines in enumerate((7, 19, 9))
}
LONG_LINE_FILES = {"find/long.txt": f"echidna {'回' * 20} " * SEARCH_PAGE_ITEMS}


def _with_corpus(project: Project) -> None:
    offsets = {f"find/{name}.txt": text for name, text in {"plain": PLAIN, **WIDE}.items()}
    project.write_all(LITERAL_FILES | SPREAD_FILES | PAGED_FILES | LONG_LINE_FILES | offsets)


@pytest.fixture
def corpus(scratch: Scratch) -> Project:
    return scratch.shared(_with_corpus)


def _assert_finds(project: Project, query: str, files: dict[str, str], **arguments: object) -> None:
    assert count_by_file(find(project, query, **arguments), files) == occurrences(files, query)


@checks("search.literal", tool=SEARCH, depth="smoke")
def test_saved_text_is_found(fresh_project: Project) -> None:
    files = {"rtl/note.sv": "// one wombat\n"}
    fresh_project.write_all(files)

    _assert_finds(fresh_project, "wombat", files)


@checks("search.page", tool=SEARCH)
def test_existing_project_keeps_to_its_page_sizes(session: Session, scratch: Scratch) -> None:
    try:
        first = first_page(project := readable_project(session), SEARCH, query="e")
    except Untested as cause:
        project = scratch_instead(cause, lambda: scratch.shared(_with_corpus))
        first = try_search(project, "e")

    assert first.ok
    assert len(matches_on(first)) <= SEARCH_PAGE_ITEMS
    found = one_by_one(project, first, matches_on, NEXT_CURSOR)
    assert len({each.key for each in found}) == len(found), "no match twice"
    if len(found) < 2:
        session.credit_only(SEARCH)


@checks("search.literal", tool=SEARCH)
@pytest.mark.parametrize("case", LITERALS)
def test_matches_are_literal_and_do_not_overlap(corpus: Project, case: str) -> None:
    _assert_finds(corpus, LITERALS[case][0], LITERAL_FILES)


@checks("search.literal", tool=SEARCH)
def test_search_keeps_within_paths(corpus: Project) -> None:
    _assert_finds(corpus, "dingo", SPREAD_FILES)
    _assert_finds(corpus, "no such dingo", {})
    for paths in (["find/a.sv"], ["other/find/a.sv", "find/b.md"]):
        _assert_finds(corpus, "dingo", {path: SPREAD_FILES[path] for path in paths}, paths=paths)


@checks("search.offsets", tool=SEARCH)
@pytest.mark.parametrize("case", WIDE)
def test_offsets_count_utf16_units(session: Session, corpus: Project, case: str) -> None:
    """ASCII shows what each number of a match means. The same numbers then have to hold on other text."""
    legal, plain = positions(PLAIN, "emu_bird"), measures(find(corpus, "emu_bird"))
    meanings = {path: way for path, values in plain.items() for way in legal if legal[way] == values}
    has_start = any("start" in way for way in meanings.values())
    offset_names = ("offset", "startoffset", *(() if has_start else ("start", "from", "utf16offset", "offsetutf16")))
    for path, values in plain.items():
        if path not in meanings and is_named(path, offset_names):
            assert values == legal["file start"], "offsets from the start of the file, or of the line"
    if not has_start:
        raise Blocked("cannot tell which number of a match is its offset", needs=tool_named(SEARCH))

    found = [each for each in find(corpus, "emu😀bird") if each.path_among([f"find/{case}.txt"]).endswith(".txt")]

    got, expected = measures(found), positions(WIDE[case], "emu😀bird")
    for path, way in meanings.items():
        if way.startswith("line") and "file start" in meanings.values() and got.get(path) != expected[way]:
            session.advise("A match's column does not count UTF-16 units, as its offset has to.")
        else:
            assert got.get(path) == expected[way]


@checks("search.page", tool=SEARCH)
@pytest.mark.parametrize("limit", [None, SEARCH_PAGE_ITEMS, 7, 26])
def test_pages_give_every_match_once(corpus: Project, limit: int | None) -> None:
    """Pages end inside a line and between files, and the last one is full or holds a single match."""
    arguments = {"limit": limit} if limit else {}

    listing = list(search_pages(corpus, "koala", **arguments))

    found = [each for page in listing for each in matches_on(page)]
    assert max(len(matches_on(page)) for page in listing) <= (limit or SEARCH_PAGE_ITEMS)
    assert count_by_file(found, PAGED_FILES) == occurrences(PAGED_FILES, "koala")
    assert len({each.key for each in found}) == len(found), "no match twice"
    assert listing[-1][NEXT_CURSOR] is None


@checks("search.page", "message.response-size", tool=SEARCH)
def test_pages_of_matches_in_a_long_line_lose_none(session: Session, corpus: Project) -> None:
    """A match may come with its line, and fifty copies of this line exceed the response limit."""
    limit = SEARCH_PAGE_ITEMS
    if try_search(corpus, "echidna", limit=limit).refused:
        session.advise("A page that would pass 128 KiB is refused, where it could be shortened.")
        limit = 5

    _assert_finds(corpus, "echidna", LONG_LINE_FILES, limit=limit)


@checks("search.page", tool=SEARCH)
def test_no_page_has_51_matches(corpus: Project) -> None:
    try_search(corpus, "koala").require()

    reply = try_search(corpus, "koala", limit=SEARCH_PAGE_ITEMS + 1)

    assert reply.refused or len(matches_on(reply)) <= SEARCH_PAGE_ITEMS, "a refusal, or at most 50 matches"


@checks("search.page", tool=SEARCH)
def test_cursor_keeps_to_its_paths(session: Session, corpus: Project) -> None:
    chosen = {path: PAGED_FILES[path] for path in ("find/page0.txt", "find/page2.txt")}

    _assert_finds(corpus, "koala", chosen, paths=list(chosen), limit=20)

    cursor = try_search(corpus, "koala", limit=2)[NEXT_CURSOR]
    if try_search(corpus, "dingo", limit=2, cursor=cursor).succeeded:
        session.advise("A cursor is accepted with another query than the one that it came from.")


@checks("search.snapshot", "search.page", tool=SEARCH)
def test_search_never_answers_one_manifest_with_anothers_content(project: Project) -> None:
    old, new, path = project.session.unique(), project.session.unique(), project.new_path()
    stale = project.write(path, f"{old}\n" * 3).manifest
    cursor = try_search(project, old, limit=1)[NEXT_CURSOR]
    project.write(path, f"{old}\n{new}\n")

    for_new = try_search(project, new, manifestVersion=stale)
    for_old = try_search(project, old, manifestVersion=stale)
    continued = try_search(project, old, manifestVersion=stale, limit=1, cursor=cursor) if cursor else for_old
    crossed = try_search(project, old, cursor=cursor) if cursor else None

    assert for_new.refused or matches_on(for_new) == [], "a refusal, or no text that was saved later"
    assert for_old.refused or len(matches_on(for_old)) == 3, "a refusal, or the matches of that manifest"
    assert continued.refused or matches_on(continued), "a refusal, or the next match of that manifest"
    if crossed and crossed.succeeded and not crossed.holds(stale):
        assert len(matches_on(crossed)) <= 1, "no matches of the cursor's manifest in answer to the current one"
    assert try_search(project, old, manifestVersion=sha256(new.encode())).refused, "a refusal of an unknown manifest"
    _assert_finds(project, old, {path: old})


@checks("search.invalid-utf8", tool=SEARCH)
def test_invalid_files_are_counted_and_skipped(fresh_project: Project) -> None:
    flaws = {"b.txt": b"\xff\xfe\xfd", "c.sv": b"\xed\xa0\x80", "d.txt": b"a\xe2\x82"}
    valid = {"a.txt": "bilby \ufffd", "e.txt": "bilby"}  # a replacement character is valid text
    fresh_project.write_all(valid | dict.fromkeys(flaws, "other ..."))
    before = counts_in(try_search(fresh_project, "bilby"))
    fresh_project.write_all({path: b"bilby " + flaw for path, flaw in flaws.items()})

    reply = try_search(fresh_project, "bilby")

    assert reply.ok
    assert count_by_file(matches_on(reply), [*valid, *flaws]) == dict.fromkeys(valid, 1)
    risen = [count - before.get(path, 0) for path, count in counts_in(reply).items()]
    assert len(flaws) in risen, "a count that rises by the three files that are not UTF-8"


@checks("search.limits", tool=SEARCH)
@pytest.mark.parametrize("limit", AT_LIMITS)
def test_search_covers_up_to_its_limit(scratch: Scratch, limit: str) -> None:
    """Past the limit it may be refused or cut short, and a cursor may lead on to what one call did not cover."""
    bulk = AT_LIMITS[limit]
    project = bulk.project(scratch)

    _assert_finds(project, IN_EVERY_FILE, bulk.files)

    with bulk.one_past(project) as files:
        reply = try_search(project, AT_BOTH_ENDS)
        if not reply.refused and count_by_file(matches_on(reply), files) == occurrences(files, AT_BOTH_ENDS):
            assert len(count_by_file(find(project, IN_EVERY_FILE), files)) < len(files), (
                "a refusal, or a search cut short"
            )
