"""Appending to the diagnostics history: entries, repeats and conflicts."""

from dataclasses import replace
from functools import partial

import pytest

from alticheck.checking import Project, Reply, Scratch, Session, Untested, assert_refused, checks
from alticheck.dialect.entries import PARTS
from alticheck.topics.diagnostics.driver import APPEND, CONFLICTING_IDS, Entry, History, ids, prose, shared_history
from alticheck.topics.members.driver import in_role
from alticheck.topics.racing import race
from alticheck_contract.limits import DIAGNOSTICS_APPEND_ITEMS, DIAGNOSTICS_MESSAGE_CHARACTERS

_RACERS = 4


def _conflicts(reply: Reply, entry: Entry) -> bool:
    if reply.refused:
        return reply.reveals(CONFLICTING_IDS.key) and reply.reveals(entry.id)
    return reply.ok and [str(each).lower() for each in reply[CONFLICTING_IDS]] == [entry.id]


@checks("diagnostics.entries", "diagnostics.idempotent", tool=APPEND, depth="smoke")
def test_entry_is_appended(scratch: Scratch) -> None:
    history = shared_history(scratch)
    entry = history.entry()

    reply = history.try_append([entry])

    assert reply.ok
    assert reply[CONFLICTING_IDS] == []
    assert _conflicts(history.try_append([replace(entry, message="other")]), entry), "the entry's id to be taken"


@checks("diagnostics.entries", tool=APPEND)
def test_entry_keeps_its_parts(scratch: Scratch) -> None:
    history = shared_history(scratch)
    last = {part: history.form.values(part)[:2][-1] for part in ("severity", "source", "code")}
    entry = history.entry(message='Größe "über" 😀 <b>', **last)

    assert history.try_append([entry]).ok

    records = history.records_of(entry)
    assert len(records) == 1
    for part in ("severity", "source", "code", "message"):
        value = getattr(entry, part)
        assert any(map(records[0].holds, (value, str(value).lower(), str(value).upper()))), f"the {part} as it was sent"


@checks("diagnostics.entries", tool=APPEND)
def test_entry_with_a_secret_is_saved_or_refused(session: Session, scratch: Scratch) -> None:
    """Which secrets are redacted is open."""
    history, made_up = shared_history(scratch), "x7Kq" * 8
    entry = history.entry(message=f"request failed with Authorization: Bearer {made_up}")

    reply = history.try_append([entry])

    assert reply.refused or reply.ok
    if reply.succeeded:
        records = history.records_of(entry)
        assert len(records) == 1, "the entry to be saved"
        if made_up in str(records[0].data):
            session.advise("A bearer token in a message is not redacted.")


@checks("diagnostics.entries", tool=APPEND)
def test_call_appends_up_to_20_entries(fresh_project: Project) -> None:
    history = History(fresh_project)
    allowed, too_many = history.entries(DIAGNOSTICS_APPEND_ITEMS), history.entries(DIAGNOSTICS_APPEND_ITEMS + 1)

    assert history.try_append(allowed).ok
    assert history.try_append(too_many).refused

    listed = set(history.listed())
    assert not history.unsaved(allowed, listed), "all 20 entries to be saved"
    assert listed.isdisjoint(ids(too_many)), "no entry of the refused call"


@checks("diagnostics.entries", tool=APPEND)
@pytest.mark.parametrize("word", ["word ", "été "], ids=["ascii", "multi-byte"])
def test_message_has_up_to_2000_characters(scratch: Scratch, word: str) -> None:
    history = shared_history(scratch)
    longest = history.entry(message=prose(DIAGNOSTICS_MESSAGE_CHARACTERS, word))
    valid, too_long = history.entry(), history.entry(message=prose(DIAGNOSTICS_MESSAGE_CHARACTERS + 1, word))

    assert history.try_append([longest]).ok
    assert history.try_append([valid, too_long]).refused

    assert any(each.holds(longest.message) for each in history.records_of(longest)), "the whole message"
    assert {valid.id, too_long.id}.isdisjoint(history.listed()), "no entry of the refused call"


@checks("diagnostics.entries", tool=APPEND)
def test_entry_needs_a_uuid_and_each_of_its_parts(scratch: Scratch) -> None:
    history = shared_history(scratch)
    form = history.form
    history.add()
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
        assert_refused(partial(history.try_append, [entry]), history.everything, f"an entry with {flaw}")


@checks("diagnostics.idempotent", tool=APPEND)
def test_same_entry_is_stored_once(scratch: Scratch) -> None:
    history = shared_history(scratch)
    entry, twice, new = history.add(), history.entry(), history.entry()
    reordered = dict(reversed(history.render(entry).items()))

    for repeat in ([entry], [reordered, history.render(new)]):
        reply = history.try_append(repeat)
        assert reply.ok
        assert reply[CONFLICTING_IDS] == []
    doubled = history.try_append([twice, twice])

    assert doubled.ok or doubled.refused
    listed = history.listed()
    assert (listed.count(entry.id), listed.count(new.id)) == (1, 1), "one record for each id"
    assert listed.count(twice.id) <= 1


@checks("diagnostics.idempotent", "diagnostics.entries", tool=APPEND)
def test_same_id_with_other_content_conflicts_and_changes_nothing(scratch: Scratch) -> None:
    history = shared_history(scratch)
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
def test_conflict_names_only_the_entry_that_has_it(session: Session, scratch: Scratch) -> None:
    history = shared_history(scratch)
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
def test_racing_appends_store_one_id_once(session: Session, scratch: Scratch) -> None:
    history = shared_history(scratch)
    session.need_http("a race")
    entry, project = history.entry(), history.project
    messages = [f"racer {each % 2}" for each in range(_RACERS)]  # each meets both a repeat and a conflict
    calls = [{"entries": [history.render(replace(entry, message=each))]} for each in messages]
    generation = {"generation": project.current_generation()}

    replies = race(session, _RACERS, lambda by, at: project.seen_by(by).call(APPEND, calls[at] | generation))

    assert all(each.ok or each.refused for each in replies), "a result or a refusal for each call"
    winners = {messages[at] for at, reply in enumerate(replies) if reply.succeeded and not reply[CONFLICTING_IDS]}
    assert len(winners) <= 1, "at most one content without a conflict"
    records = history.records_of(entry)
    assert len(records) <= 1
    assert all(any(each.holds(message) for each in records) for message in winners), "the winner's message"
    if not records:
        raise Untested("none of the racing appends was carried out", remedy="let one of the calls that race win")


@checks("diagnostics.idempotent", tool=APPEND)
def test_append_can_be_repeated_after_a_lost_reply(scratch: Scratch) -> None:
    history = shared_history(scratch)
    entry = history.entry()

    history.try_append([entry], mode="abandon")
    repeat = history.try_append([entry])

    assert repeat.ok
    assert repeat[CONFLICTING_IDS] == []
    assert history.listed().count(entry.id) == 1


@checks("diagnostics.roles", tool=APPEND)
def test_editor_appends_and_viewer_does_not(scratch: Scratch) -> None:
    history = shared_history(scratch)
    allowed, denied = history.entries(2)

    with in_role(history.project, "editor") as editor:
        assert History(editor).try_append([allowed]).ok
    with in_role(history.project, "viewer") as viewer:
        assert History(viewer).try_append([denied]).refused

    assert {allowed.id, denied.id}.intersection(history.listed()) == {allowed.id}
