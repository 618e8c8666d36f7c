"""The diagnostics history: entries, pages and filters, roles, deletion and retention."""

from dataclasses import replace

import pytest

from alticheck.checking import (
    Control,
    People,
    Project,
    Reply,
    Scratch,
    Session,
    Untested,
    Violation,
    checks,
    checks_together,
)
from alticheck.dialect.entries import PARTS
from alticheck.workspace.clock import server_now
from alticheck.workspace.diagnostics import (
    APPEND,
    CONFLICTING_IDS,
    DELETE,
    HIGH_WATERMARK,
    LIST,
    NEXT_CURSOR,
    Entry,
    History,
    ids,
    ids_on,
)
from alticheck.workspace.existing import readable_project
from alticheck.workspace.racing import race
from alticheck_contract import tool_named
from alticheck_contract.limits import (
    DIAGNOSTICS_APPEND_ITEMS,
    DIAGNOSTICS_DEFAULT_ITEMS,
    DIAGNOSTICS_MESSAGE_CHARACTERS,
    DIAGNOSTICS_PAGE_ITEMS,
    DIAGNOSTICS_RECORDS,
    DIAGNOSTICS_RETENTION_DAYS,
)

_HOUR = 3600
_RETENTION_SECONDS = DIAGNOSTICS_RETENTION_DAYS * 24 * _HOUR
_RACERS = 4


def _for_few_records(project: Project) -> None:
    """Checks that share this project add few records, so that one page shows them all."""


@pytest.fixture
def history(scratch: Scratch) -> History:
    return History(scratch.shared(_for_few_records))


@pytest.fixture
def new_history(fresh_project: Project) -> History:
    return History(fresh_project)


def _prose(length: int, word: str = "word ") -> str:
    """Short words, which no redaction takes for a secret and no trimming shortens."""
    return (word * length)[: length - 1] + "."


def _conflicts(reply: Reply, entry: Entry) -> bool:
    if reply.refused:
        return reply.reveals(CONFLICTING_IDS.key) and reply.reveals(entry.id)
    return reply.ok and [str(each).lower() for each in reply[CONFLICTING_IDS]] == [entry.id]


@checks("diagnostics.entries", "diagnostics.idempotent", tool=APPEND, depth="smoke")
def test_entry_is_appended(history: History) -> None:
    entry = history.entry()

    reply = history.try_append([entry])

    assert reply.ok
    assert reply[CONFLICTING_IDS] == []
    assert _conflicts(history.try_append([replace(entry, message="other")]), entry), "the entry's id to be taken"


@checks("diagnostics.page", tool=LIST, depth="smoke")
def test_appended_entry_is_listed(history: History) -> None:
    entry = history.add()

    reply = history.try_list()

    assert reply.ok
    assert reply.has(NEXT_CURSOR) and reply.has(HIGH_WATERMARK), "`nextCursor` and `highWatermark`"
    assert entry.id in ids_on(reply) or entry.id in history.listed(), "the entry that was appended"


@checks("diagnostics.watermark", tool=DELETE, depth="smoke")
def test_observed_records_are_deleted(history: History) -> None:
    history.add()

    assert history.try_delete(history.watermark()).ok
    assert history.listed() == [], "no record up to and including the watermark"


@checks("diagnostics.page", tool=LIST)
def test_existing_history_keeps_to_its_page_sizes(session: Session, scratch: Scratch) -> None:
    try:
        history = History(readable_project(session))
    except Untested:
        history = History(scratch.shared(_for_few_records))

    for arguments, most in (({}, DIAGNOSTICS_DEFAULT_ITEMS), ({"limit": 1}, 1)):
        page = history.try_list(**arguments)
        assert page.ok
        assert len(ids_on(page)) <= most


@checks("diagnostics.entries", tool=APPEND)
def test_entry_keeps_its_parts(history: History) -> None:
    last = {part: history.form.values(part)[:2][-1] for part in ("severity", "source", "code")}
    entry = history.entry(message='Größe "über" 😀 <b>', **last)

    assert history.try_append([entry]).ok

    records = history.records_of(entry)
    assert len(records) == 1
    for part in ("severity", "source", "code", "message"):
        value = getattr(entry, part)
        assert any(map(records[0].holds, (value, str(value).lower(), str(value).upper()))), f"the {part} as it was sent"


@checks("diagnostics.entries", tool=APPEND)
def test_call_appends_up_to_20_entries(new_history: History) -> None:
    allowed, too_many = new_history.entries(DIAGNOSTICS_APPEND_ITEMS), new_history.entries(DIAGNOSTICS_APPEND_ITEMS + 1)

    assert new_history.try_append(allowed).ok
    assert new_history.try_append(too_many).refused

    listed = set(new_history.listed())
    assert listed >= set(ids(allowed)), "all 20 entries to be saved"
    assert listed.isdisjoint(ids(too_many)), "no entry of the refused call"


@checks("diagnostics.entries", tool=APPEND)
@pytest.mark.parametrize("word", ["word ", "été "], ids=["ascii", "multi-byte"])
def test_message_has_up_to_2000_characters(history: History, word: str) -> None:
    longest = history.entry(message=_prose(DIAGNOSTICS_MESSAGE_CHARACTERS, word))
    valid, too_long = history.entry(), history.entry(message=_prose(DIAGNOSTICS_MESSAGE_CHARACTERS + 1, word))

    assert history.try_append([longest]).ok
    assert history.try_append([valid, too_long]).refused

    assert any(each.holds(longest.message) for each in history.records_of(longest)), "the whole message"
    assert {valid.id, too_long.id}.isdisjoint(history.listed()), "no entry of the refused call"


@checks("diagnostics.entries", tool=APPEND)
def test_entry_needs_a_uuid_and_each_of_its_parts(history: History) -> None:
    form = history.form
    history.add()
    before = history.everything()
    flawed = {"an id that is no UUID": history.render(history.entry(id="entry-1"))}
    if form.shape[form.names["severity"]].choices:
        flawed["a severity that the schema rules out"] = history.render(history.entry(severity="alticheck"))
    timestamp = form.shape[form.names["timestamp"]]
    if timestamp.keyword("format") == "date-time" or not timestamp.accepts("soon"):
        flawed["a timestamp that is no time"] = history.render(history.entry()) | {form.names["timestamp"]: "soon"}
    for part in PARTS:  # the service may fill in a part that its schema makes optional
        if form.names[part] in form.shape.required or (part == "id" and not form.shape.properties):
            entry = history.render(history.entry())
            flawed[f"no {part}"] = {name: value for name, value in entry.items() if name != form.names[part]}

    for flaw, entry in flawed.items():
        assert history.try_append([entry]).refused, f"a refusal of an entry with {flaw}"

    assert history.everything() == before, "no change"


@checks("diagnostics.idempotent", tool=APPEND)
def test_same_entry_is_stored_once(history: History) -> None:
    entry, twice, new = history.add(), history.entry(), history.entry()
    reordered = dict(reversed(history.render(entry).items()))

    for repeat in ([entry], [reordered, history.render(new)]):
        reply = history.try_append(repeat)
        assert reply.ok
        assert reply[CONFLICTING_IDS] == []
    history.try_append([twice, twice])  # refusing this is legal

    listed = history.listed()
    assert (listed.count(entry.id), listed.count(new.id)) == (1, 1), "one record for each id"
    assert listed.count(twice.id) <= 1


@checks("diagnostics.idempotent", "diagnostics.entries", tool=APPEND)
def test_same_id_with_other_content_conflicts_and_changes_nothing(history: History) -> None:
    entry = history.add()
    before = [each.data for each in history.records_of(entry)]
    others = {"message": replace(entry, message="other"), "timestamp": replace(entry, timestamp=entry.timestamp - 60)}
    for part in ("severity", "source", "code"):
        for value in history.form.values(part)[1:2] if history.form.declared or part != "source" else ():
            others[part] = replace(entry, **{part: value})

    for part, other in others.items():
        assert _conflicts(history.try_append([other]), entry), f"`conflictingIds` to list an id with another {part}"

    assert [each.data for each in history.records_of(entry)] == before, "the record to stay as it was"


@checks("diagnostics.idempotent", tool=APPEND)
def test_conflict_names_only_the_entry_that_has_it(session: Session, history: History) -> None:
    taken, new, twice = history.add(), history.entry(), history.entry()

    reply = history.try_append([replace(taken, message="other"), new])
    within_call = history.try_append([twice, replace(twice, message="other")])

    assert _conflicts(reply, taken), "`conflictingIds` to list the one id that is taken"
    assert within_call.refused or _conflicts(within_call, twice), "a conflict between two entries of one call"
    listed = history.listed()
    assert listed.count(twice.id) <= 1
    if new.id not in listed:
        assert not (reply.succeeded and reply.holds(new.id)), "an entry that is reported as saved to be listed"
        session.advise("One conflicting entry keeps the call's other entries from being saved.")


@checks("diagnostics.idempotent", tool=APPEND)
def test_racing_appends_store_one_id_once(session: Session, history: History) -> None:
    session.need_http("a race")
    entry, project = history.entry(), history.project
    messages = [f"racer {each % 2}" for each in range(_RACERS)]  # each meets both a repeat and a conflict
    calls = [{"entries": [history.render(replace(entry, message=each))]} for each in messages]
    generation = {"generation": project.current_generation()}

    replies = race(session, _RACERS, lambda by, at: project.seen_by(by).call(APPEND, calls[at] | generation))

    winners = {messages[at] for at, reply in enumerate(replies) if reply.succeeded and not reply[CONFLICTING_IDS]}
    assert len(winners) <= 1, "at most one content without a conflict"
    records = history.records_of(entry)
    assert len(records) <= 1
    assert all(any(each.holds(message) for each in records) for message in winners), "the winner's message"


@checks("diagnostics.idempotent", tool=APPEND)
def test_append_can_be_repeated_after_a_lost_reply(history: History) -> None:
    entry = history.entry()

    history.try_append([entry], mode="abandon")
    repeat = history.try_append([entry])

    assert repeat.ok
    assert repeat[CONFLICTING_IDS] == []
    assert history.listed().count(entry.id) == 1


@checks("diagnostics.page", tool=LIST)
def test_pages_have_30_records_by_default_and_at_most_40(new_history: History) -> None:
    entries = new_history.entries(DIAGNOSTICS_PAGE_ITEMS + 5, timestamp=server_now(new_history.project.session))
    new_history.append(entries)

    usual, largest = new_history.try_list(), new_history.try_list(limit=DIAGNOSTICS_PAGE_ITEMS)
    too_large = new_history.try_list(limit=DIAGNOSTICS_PAGE_ITEMS + 1)

    assert usual.ok and largest.ok
    assert len(ids_on(largest)) <= DIAGNOSTICS_PAGE_ITEMS
    assert len(ids_on(usual)) <= DIAGNOSTICS_DEFAULT_ITEMS
    if len(ids_on(largest)) == DIAGNOSTICS_PAGE_ITEMS:  # then the server has no cause to shorten a page
        assert len(ids_on(usual)) == DIAGNOSTICS_DEFAULT_ITEMS
    assert too_large.refused or len(ids_on(too_large)) <= DIAGNOSTICS_PAGE_ITEMS, "no page of 41 records"
    for limit in (9, 22, DIAGNOSTICS_PAGE_ITEMS):  # a last page that is full, and one that holds a single record
        listing = [ids_on(page) for page in new_history.pages(limit=limit)]
        assert max(map(len, listing)) <= limit
        listed = [each for page in listing for each in page if each in ids(entries)]
        assert sorted(listed) == sorted(ids(entries)), "every record once, though their timestamps are equal"


@checks("diagnostics.page", "message.response-size", tool=LIST)
def test_pages_of_the_largest_records_lose_none(new_history: History) -> None:
    entries = new_history.entries(
        DIAGNOSTICS_DEFAULT_ITEMS, message=_prose(DIAGNOSTICS_MESSAGE_CHARACTERS - 1, "回路図 ")
    )
    new_history.append(entries, at_once=10)

    limit = DIAGNOSTICS_PAGE_ITEMS
    if new_history.try_list(limit=limit).refused:
        new_history.project.session.advise("A page that would pass 128 KiB is refused, where it could be shortened.")
        limit = 5

    assert sorted(each for each in new_history.listed(limit=limit) if each in ids(entries)) == sorted(ids(entries))


@checks("diagnostics.page", tool=LIST)
def test_query_level_and_code_filter(new_history: History) -> None:
    """How a filter matches is open: a level may mean "at least". So each has to keep its own, and drop something."""
    levels, codes = new_history.form.values("severity")[:2], new_history.form.values("code")[:2]
    entries = [
        new_history.entry(message=f"{word} seen", severity=level, code=code)
        for word in ("walrus", "penguin")
        for level in levels
        for code in codes
    ]
    new_history.append(entries)

    def kept(**filters: object) -> list[str]:
        assert new_history.try_list(**filters).ok
        return sorted(each for each in new_history.listed(limit=3, **filters) if each in ids(entries))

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
def test_viewer_searches(history: History, people: People) -> None:
    viewer = History(people.member(history.project, "viewer"))
    entry = history.add(message="for the viewer")

    assert viewer.try_list().ok
    assert entry.id in viewer.listed(query="viewer"), "the record"


@checks("diagnostics.roles", tool=APPEND)
def test_editor_appends_and_viewer_does_not(history: History, people: People) -> None:
    editor, viewer = (History(people.member(history.project, role)) for role in ("editor", "viewer"))
    allowed, denied = history.entries(2)

    assert editor.try_append([allowed]).ok
    assert viewer.try_append([denied]).refused
    assert {allowed.id, denied.id}.intersection(history.listed()) == {allowed.id}


@checks("diagnostics.roles", tool=DELETE)
def test_only_an_owner_deletes(history: History, people: People) -> None:
    members = [History(people.member(history.project, role)) for role in ("editor", "viewer")]
    entry, watermark = history.add(), history.watermark()

    for member in members:
        assert member.try_delete(watermark).refused
    assert entry.id in history.listed(), "no change"

    assert history.try_delete(watermark).ok


@checks("diagnostics.watermark", tool=DELETE)
def test_deletion_keeps_newer_records(history: History, new_history: History) -> None:
    elsewhere = history.add()
    new_history.append(new_history.entries(9))  # as text, the sequence "10" would come before "9"
    watermark = new_history.watermark()
    newer = [new_history.entry(timestamp=elsewhere.timestamp - 120), new_history.entry()]
    new_history.append(newer)

    assert new_history.try_delete(watermark).ok

    assert sorted(new_history.listed()) == sorted(ids(newer)), "just the records that came after the watermark"
    assert elsewhere.id in history.listed(), "another project's records to stay"


@checks("diagnostics.watermark", tool=DELETE)
def test_repeated_deletion_keeps_records_that_came_since(history: History) -> None:
    history.add()
    watermark = history.watermark()
    history.try_delete(watermark, mode="abandon")
    history.try_delete(watermark)
    newer = history.add()

    repeat = history.try_delete(watermark)

    assert repeat.ok or repeat.refused
    assert history.listed() == [newer.id]


@checks_together({LIST: ["diagnostics.retention"], APPEND: ["diagnostics.retention"]})
def test_history_holds_2000_records(session: Session, new_history: History) -> None:
    """Record 2,001 may evict the oldest or be refused."""
    _ = new_history.form
    earlier = new_history.everything()
    *entries, extra = new_history.entries(DIAGNOSTICS_RECORDS - len(earlier) + 1)
    new_history.append(entries[:1])
    for start in range(1, len(entries), DIAGNOSTICS_APPEND_ITEMS):
        reply = new_history.try_append(entries[start : start + DIAGNOSTICS_APPEND_ITEMS])
        if reply.refused and start > 1:
            raise Violation(reply.tool, "diagnostics.retention", expected="room for 2,000 records", got="a refusal")
        reply.require()

    last = new_history.try_append([extra])
    listed = set(new_history.everything())

    assert len(listed) <= DIAGNOSTICS_RECORDS
    kept = {*ids(entries[DIAGNOSTICS_APPEND_ITEMS:]), *([extra.id] if last.succeeded else [])}
    if len(listed) < DIAGNOSTICS_RECORDS or not kept <= listed:
        got = f"{len(listed):,} records, without {len(kept - listed):,} of the newer ones"
        flaw = Violation(tool_named(LIST), "diagnostics.retention", expected="the newest 2,000 records", got=got)
        session.record.outcomes[flaw.tool.name] = flaw


@checks("diagnostics.retention", tool=LIST)
def test_backdated_entry_is_kept_for_30_days(history: History) -> None:
    """Whether age counts from an entry's timestamp or its arrival is open, so a far older entry shows which it is."""
    now = history.add().timestamp
    ages = (_RETENTION_SECONDS - 6 * _HOUR, _RETENTION_SECONDS + 6 * _HOUR, 13 * _RETENTION_SECONDS)
    inside, outside, ancient = entries = [history.entry(timestamp=now - age) for age in ages]
    saved = [each for each in entries if history.try_append([each]).succeeded]

    listed = history.listed()

    assert inside not in saved or inside.id in listed, "an entry of under 30 days to be kept"
    if ancient in saved and ancient.id not in listed:
        assert outside.id not in listed, "an entry of over 30 days to be gone"


@checks("diagnostics.retention", tool=LIST, needs=["clock"], alone=True)
def test_record_is_gone_after_30_days(new_history: History, control: Control) -> None:
    old = new_history.add()

    control.advance(_RETENTION_SECONDS - _HOUR)
    new_history.project.reread_generation()
    assert old.id in new_history.listed(), "a record of under 30 days to be kept"
    young = new_history.add()

    control.advance(2 * _HOUR)
    assert new_history.listed() == [young.id], "only the record of under 30 days"
