"""Listing the diagnostics history: pages and filters."""

from functools import partial

from alticheck.calls.paging import pages
from alticheck.checking import Project, Scratch, Session, Untested, checks
from alticheck.resources.clock import server_now
from alticheck.resources.existing import readable_project
from alticheck.topics.diagnostics.driver import (
    APPEND,
    HIGH_WATERMARK,
    LIST,
    NEXT_CURSOR,
    RECORDS,
    History,
    ids,
    ids_on,
    prose,
    shared_history,
    verify_full_append,
    verify_watermark,
)
from alticheck.topics.members.driver import in_role
from alticheck.topics.replies import assert_ok
from alticheck_contract.limits import DIAGNOSTICS_DEFAULT_ITEMS, DIAGNOSTICS_MESSAGE_CHARACTERS, DIAGNOSTICS_PAGE_ITEMS


@checks("diagnostics.page", tool=LIST, depth="smoke")
def test_appended_entry_is_listed(scratch: Scratch) -> None:
    history = shared_history(scratch)
    entry = history.add()

    reply = history.try_list()

    assert reply.ok
    assert reply.has(NEXT_CURSOR) and reply.has(HIGH_WATERMARK), "`nextCursor` and `highWatermark`"
    assert entry.id in ids_on(reply) or entry.id in history.listed(), "the entry that was appended"


@checks("diagnostics.watermark", tool=LIST, verifies=False)
def test_watermark_parts_saved_records_from_later_ones(scratch: Scratch) -> None:
    verify_watermark(scratch)


@checks("diagnostics.page", tool=LIST)
def test_existing_history_keeps_to_its_page_sizes(session: Session, scratch: Scratch) -> None:
    try:
        history = History(readable_project(session))
    except Untested:
        history = shared_history(scratch)
        if session.offers(APPEND):
            history.append(history.entries(2))

    usual, page = history.try_list(), history.try_list(limit=1)

    assert usual.ok and page.ok
    assert len(ids_on(usual)) <= DIAGNOSTICS_DEFAULT_ITEMS
    assert len(ids_on(page)) <= 1
    if len(ids_on(usual)) < 2 or not ids_on(page):
        session.credit_only(LIST)
        return
    assert page[NEXT_CURSOR] is not None, "`nextCursor` while records remain"
    following = history.try_list(limit=1, cursor=page[NEXT_CURSOR])
    assert following.ok
    if following[RECORDS] == page[RECORDS]:
        has_grown = history.try_list(limit=1)[HIGH_WATERMARK] != page[HIGH_WATERMARK]
        assert has_grown, "`cursor` to lead to the next record"
        session.credit_only(LIST)  # a record that arrived meanwhile may have shifted the list


@checks("diagnostics.page", tool=LIST)
def test_pages_have_30_records_by_default_and_at_most_40(fresh_project: Project, scratch: Scratch) -> None:
    history = History(fresh_project)
    entries = history.entries(DIAGNOSTICS_PAGE_ITEMS + 5, timestamp=server_now(history.project.session))
    del entries[: history.probes]  # the page edges below need exactly 45 records
    history.append(entries)

    usual, largest = history.try_list(), history.try_list(limit=DIAGNOSTICS_PAGE_ITEMS)
    too_large = history.try_list(limit=DIAGNOSTICS_PAGE_ITEMS + 1)

    assert usual.ok and largest.ok
    assert len(ids_on(largest)) <= DIAGNOSTICS_PAGE_ITEMS
    assert len(ids_on(usual)) <= DIAGNOSTICS_DEFAULT_ITEMS
    if len(ids_on(largest)) == DIAGNOSTICS_PAGE_ITEMS:  # then the server has no cause to shorten a page
        assert len(ids_on(usual)) == DIAGNOSTICS_DEFAULT_ITEMS
    assert too_large.refused or len(ids_on(too_large)) <= DIAGNOSTICS_PAGE_ITEMS, "no page of 41 records"
    for limit in (9, 22, DIAGNOSTICS_PAGE_ITEMS):  # a last page that is full, and one that holds a single record
        listing = [ids_on(page) for page in history.pages(limit=limit)]
        assert max(map(len, listing)) <= limit
        listed = [each for page in listing for each in page if each in ids(entries)]
        if len(listed) < len(entries):
            verify_full_append(scratch)
        assert sorted(listed) == sorted(ids(entries)), "every record once, though their timestamps are equal"


@checks("diagnostics.page", "message.response-size", tool=LIST)
def test_pages_of_the_largest_records_lose_none(fresh_project: Project) -> None:
    history = History(fresh_project)
    entries = history.entries(DIAGNOSTICS_DEFAULT_ITEMS, message=prose(DIAGNOSTICS_MESSAGE_CHARACTERS - 1, "回路図 "))
    history.append(entries, at_once=10)

    limit = DIAGNOSTICS_PAGE_ITEMS
    if history.try_list(limit=limit).refused:
        history.project.session.advise("A page that would pass 128 KiB is refused, where it could be shortened.")
        limit = 5

    assert sorted(each for each in history.listed(limit=limit) if each in ids(entries)) == sorted(ids(entries))


@checks("diagnostics.page", tool=LIST)
def test_query_level_and_code_filter(fresh_project: Project) -> None:
    """How a filter matches is open: a level may mean "at least". So each must keep its matches and drop something."""
    history = History(fresh_project)
    levels, codes = history.form.values("severity")[:2], history.form.values("code")[:2]
    entries = [
        history.entry(message=f"{word} seen", severity=level, code=code)
        for word in ("walrus", "penguin")
        for level in levels
        for code in codes
    ]
    history.append(entries)

    def kept(**filters: object) -> list[str]:
        fetch = partial(history.try_list, limit=3, **filters)
        listing = pages(lambda cursor: assert_ok(fetch(cursor=cursor)), NEXT_CURSOR, "diagnostics.page")
        listed = [each for page in listing for each in ids_on(page)]
        return sorted(each for each in listed if each in ids(entries))

    def having(**parts: object) -> set[str]:
        return {each.id for each in entries if all(getattr(each, part) == value for part, value in parts.items())}

    for word in ("walrus", "penguin"):
        assert kept(query=word) == sorted(having(message=f"{word} seen")), "the records that hold the query"
    assert kept(query="albatross") == []
    assert kept(code=codes[-1]) == sorted(having(code=codes[-1])), "the records with that code"
    by_level = {level: set(kept(level=level)) for level in levels}
    assert all(by_level[level] >= having(severity=level) for level in levels), "the records of that level"
    assert len(levels) == 1 or min(map(len, by_level.values())) < len(entries), "`level` to leave records out"
    together = by_level[levels[-1]] & having(message="walrus seen", code=codes[0])
    assert kept(query="walrus", level=levels[-1], code=codes[0]) == sorted(together), "all three filters to apply"


@checks("diagnostics.roles", tool=LIST)
def test_viewer_searches(scratch: Scratch) -> None:
    history = shared_history(scratch)

    with in_role(history.project, "viewer") as project:
        viewer, entry = History(project), history.add(message="for the viewer")

        assert viewer.try_list().ok
        assert entry.id in viewer.listed(query="viewer"), "the record"
