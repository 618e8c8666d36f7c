"""How records leave the diagnostics history: by deletion, by number and by age."""

from alticheck.checking import Control, Project, Scratch, Session, Violation, checks, checks_together
from alticheck.topics.diagnostics.driver import APPEND, DELETE, LIST, History, ids, shared_history, verify_full_append
from alticheck.topics.members.driver import in_role
from alticheck_contract import tool_named
from alticheck_contract.limits import DIAGNOSTICS_APPEND_ITEMS, DIAGNOSTICS_RECORDS, DIAGNOSTICS_RETENTION_DAYS

_HOUR = 3600
_RETENTION_SECONDS = DIAGNOSTICS_RETENTION_DAYS * 24 * _HOUR


@checks("diagnostics.watermark", tool=DELETE, depth="smoke")
def test_observed_records_are_deleted(scratch: Scratch) -> None:
    history = shared_history(scratch)
    history.add()

    assert history.try_delete(history.watermark()).ok
    assert history.listed() == [], "no record up to and including the watermark"


@checks("diagnostics.roles", tool=DELETE)
def test_only_an_owner_deletes(scratch: Scratch) -> None:
    history = shared_history(scratch)
    entry, watermark = history.add(), history.watermark()

    for role in ("editor", "viewer"):
        with in_role(history.project, role) as member:
            assert History(member).try_delete(watermark).refused, f"a refusal of the role `{role}`"
    assert entry.id in history.listed(), "no change"

    assert history.try_delete(watermark).ok


@checks("diagnostics.watermark", tool=DELETE)
def test_deletion_keeps_newer_records(scratch: Scratch, fresh_project: Project) -> None:
    history = shared_history(scratch)
    new_history = History(fresh_project)
    elsewhere = history.add()
    new_history.append(new_history.entries(9))  # as text, the sequence "10" would come before "9"
    watermark = new_history.watermark()
    newer = [new_history.entry(timestamp=elsewhere.timestamp - 120), new_history.entry()]
    new_history.append(newer)

    assert new_history.try_delete(watermark).ok

    assert sorted(new_history.listed()) == sorted(ids(newer)), "just the records that came after the watermark"
    assert elsewhere.id in history.listed(), "another project's records to stay"


@checks("diagnostics.watermark", tool=DELETE)
def test_repeated_deletion_keeps_records_that_came_since(scratch: Scratch) -> None:
    history = shared_history(scratch)
    history.add()
    watermark = history.watermark()
    history.try_delete(watermark, mode="abandon")
    history.try_delete(watermark)
    newer = history.add()

    repeat = history.try_delete(watermark)

    assert repeat.ok or repeat.refused
    assert history.listed() == [newer.id]


@checks_together({LIST: ["diagnostics.retention"], APPEND: ["diagnostics.retention"]})
def test_history_holds_2000_records(session: Session, scratch: Scratch, fresh_project: Project) -> None:
    """Record 2,001 may evict the oldest or be refused."""
    history = History(fresh_project)
    _ = history.form  # finding it may append an entry, which has to be counted
    earlier = history.everything()
    *entries, extra = history.entries(DIAGNOSTICS_RECORDS - len(earlier) + 1)
    history.append(entries[:1])
    for start in range(1, len(entries), DIAGNOSTICS_APPEND_ITEMS):
        reply = history.try_append(entries[start : start + DIAGNOSTICS_APPEND_ITEMS])
        if reply.refused and start > 1:
            raise Violation(reply.tool, "diagnostics.retention", expected="room for 2,000 records", got="a refusal")
        reply.require()

    last = history.try_append([extra])
    if not last.refused:
        last.require()
    listed = set(history.everything())

    assert len(listed) <= DIAGNOSTICS_RECORDS
    kept = {*ids(entries[DIAGNOSTICS_APPEND_ITEMS:]), *([extra.id] if last.succeeded else [])}
    if len(listed) < DIAGNOSTICS_RECORDS or not kept <= listed:
        verify_full_append(scratch)
        got = f"{len(listed):,} records, without {len(kept - listed):,} of the newer ones"
        flaw = Violation(tool_named(LIST), "diagnostics.retention", expected="the newest 2,000 records", got=got)
        session.record.outcomes[flaw.tool.name] = flaw


@checks("diagnostics.retention", tool=LIST)
def test_backdated_entry_is_kept_for_30_days(session: Session, scratch: Scratch) -> None:
    """Whether age counts from an entry's timestamp or its arrival is open, so a far older entry shows which it is."""
    history = shared_history(scratch)
    now = history.add().timestamp
    ages = (_RETENTION_SECONDS - 6 * _HOUR, _RETENTION_SECONDS + 6 * _HOUR, 13 * _RETENTION_SECONDS)
    inside, outside, ancient = entries = [history.entry(timestamp=now - age) for age in ages]
    replies = [history.try_append([each]) for each in entries]
    saved = [each for each, reply in zip(entries, replies, strict=True) if not reply.refused and reply.require().ok]

    listed = history.listed()

    if inside in saved:
        assert inside.id in listed, "an entry of under 30 days to be kept"
    else:
        session.credit_only(LIST)
    if ancient in saved and ancient.id not in listed:
        assert outside.id not in listed, "an entry of over 30 days to be gone"


@checks("diagnostics.retention", tool=LIST, needs=["clock"], alone=True)
def test_record_is_gone_after_30_days(fresh_project: Project, control: Control) -> None:
    history = History(fresh_project)
    old = history.add()

    control.advance(_RETENTION_SECONDS - _HOUR)
    history.project.reread_generation()
    assert old.id in history.listed(), "a record of under 30 days to be kept"
    young = history.add()

    control.advance(2 * _HOUR)
    assert history.listed() == [young.id], "only the record of under 30 days"
