"""The diagnostics history."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from alticheck_contract import limits
from alticheck_contract.arguments import Schema
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    FULL_SIZE,
    Mistake,
    Run,
    across,
    around,
    crashes,
    defaults,
    edits,
    first,
    ignores,
    maps,
    races,
    refuses,
    rewrites,
    says,
    shows,
    swapped,
)
from alticheck_simulator.defects.paging import skips_one
from alticheck_simulator.defects.wiring import enforces, needs, omits, unbounded, validates
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.topics.ai import DAY_SECONDS
from alticheck_simulator.topics.diagnostics import Diagnostics, Record

topic = Topic("diagnostics")

LIST, APPEND, DELETE = (f"workspace.diagnostics.{verb}" for verb in ("list", "append", "delete"))


def _history(call: Call) -> Diagnostics:
    return call.project.state(Diagnostics)


def _keeps(days: int = limits.DIAGNOSTICS_RETENTION_DAYS, records: int = limits.DIAGNOSTICS_RECORDS) -> Mistake:
    def wrapper(call: Call, run: Run) -> Result:
        history = _history(call)

        def expire(now: float) -> None:
            old = [each for each in history.records if each.received < now - days * DAY_SECONDS]
            history.delete_through(max((each.sequence for each in (*old, *history.records[:-records])), default=0))

        with swapped(history, expire=expire):
            return run(call)

    return across("workspace.diagnostics.*", around(wrapper))


plant = topic.on(LIST, "diagnostics.retention", token_alone=False)
plant("kept-for-28-days", "Records go after 28 days.", _keeps(days=28))
plant("kept-for-ever", "Records never expire.", _keeps(days=10**6))
plant = topic.on(LIST, "diagnostics.retention")
plant("2001-records-kept", "A project keeps 2,001 records.", _keeps(records=2001), also=(APPEND,))
plant("1000-records-kept", "A project keeps only 1,000 records.", _keeps(records=1000), also=(APPEND,))


def _of_the_last_week(call: Call, page: Result) -> Json:
    since = call.now - 7 * DAY_SECONDS
    times = ((each, datetime.fromisoformat(each["timestamp"].upper())) for each in page["records"])
    return {"records": [each for each, time in times if time.timestamp() > since]}


plant(
    "only-the-last-week-listed", "Records with a timestamp of over seven days ago are hidden.", edits(_of_the_last_week)
)

plant = topic.on(LIST, "diagnostics.page")
plant("default-of-31", "The default page has 31 records.", defaults(limit=31), FULL_SIZE)
plant("limit-41", "`limit: 41` gives 41 records.", enforces("limit", maximum=41), FULL_SIZE)
plant("limit-40-refused", "`limit: 40` is refused.", enforces("limit", maximum=39))
plant("cursor-skips", "Each later page lacks its first record.", skips_one("records", "cursor"))
plant("page-without-watermark", "A page lacks the `highWatermark`.", omits("highWatermark"))
for argument in ("limit", "cursor", "query", "level", "code"):
    plant(f"{argument}-ignored", f"`{argument}` is ignored.", ignores(argument))
plant(
    "code-overrides-level",
    "`level` is ignored when `code` is given.",
    ignores("level", lambda call: "code" in call.arguments),
)

# In a dialect that has another word for a record's sequence, these look like faults of the deletion.
plant = topic.on(LIST, "diagnostics.watermark", token_alone=False)
plant("watermark-lags", "`highWatermark` is one record behind.", shows("highWatermark", lambda n: max(n - 1, 0)))
plant("watermark-runs-ahead", "`highWatermark` is the next record's sequence.", shows("highWatermark", lambda n: n + 1))

topic.on(LIST, "diagnostics.watermark")("watermark-constant", "`highWatermark` is always 1.", says(highWatermark=1))

topic.on(LIST, "diagnostics.roles", token_alone=False)(
    "viewer-may-not-search", "A read-only member is refused.", needs(Authority.EDITOR)
)
plant = topic.on(APPEND, "diagnostics.roles", token_alone=False)
plant("viewer-may-append", "A read-only member may append.", needs(Authority.VIEWER))
plant("editor-may-not-append", "An editor is refused.", needs(Authority.OWNER))
topic.on(DELETE, "diagnostics.roles", token_alone=False)(
    "editor-may-delete", "An editor may delete.", needs(Authority.EDITOR)
)


def _entry_schema(change: Callable[[Schema], Schema]) -> Mistake:
    def within(schema: Schema) -> Schema:
        entries = schema["properties"]["entries"]
        return schema | {
            "properties": schema["properties"] | {"entries": entries | {"items": change(entries["items"])}}
        }

    return validates(within)


def _field(known_by: Schema, instead: Schema) -> Mistake:
    """A dialect renames an entry's fields, so one is known by its keywords."""

    def change(entry: Schema) -> Schema:
        fields = entry["properties"]
        return entry | {
            "properties": {name: instead if known_by.items() <= each.items() else each for name, each in fields.items()}
        }

    return _entry_schema(change)


def _each_entry(fields: Callable[[Call, Json], Json]) -> Mistake:
    return rewrites(lambda call: {"entries": [each | fields(call, each) for each in call.arguments["entries"]]})


def _a_uuid(call: Call, entry: Json) -> Json:
    return {} if len(entry["id"]) == 36 and entry["id"].count("-") == 4 else {"id": call.cloud.world.new_id()}


_MESSAGE = {"maxLength": limits.DIAGNOSTICS_MESSAGE_CHARACTERS}
_BLANK = {"timestamp": "2027-01-01T00:00:00Z", "level": "info", "source": "unknown", "code": "UNKNOWN", "message": ""}

plant = topic.on(APPEND, "diagnostics.entries")
plant("21-entries-accepted", "21 entries are accepted.", enforces("entries", maxItems=21))
plant("20-entries-refused", "20 entries are refused.", enforces("entries", maxItems=19))
plant(
    "message-of-2001", "A message may have 2,001 characters.", _field(_MESSAGE, {"type": "string", "maxLength": 2001})
)
plant(
    "message-of-2000-refused",
    "A message at its limit is refused.",
    _field(_MESSAGE, {"type": "string", "maxLength": 1999}),
)
plant(
    "message-limit-in-bytes",
    "A message may have only 2,000 bytes.",
    refuses(lambda call: any(len(each["message"].encode()) > 2000 for each in call.arguments["entries"])),
)
plant(
    "any-id-accepted",
    "An id that is no UUID is replaced by one.",
    _field({"format": "uuid"}, {"type": "string"}),
    _each_entry(_a_uuid),
)
plant(
    "missing-fields-filled-in",
    "An entry needs only its id.",
    _entry_schema(lambda entry: entry | {"required": entry["required"][:1]}),
    _each_entry(lambda call, entry: _BLANK | entry),
)
plant(
    "message-cut-at-1000",
    "Only 1,000 characters of a message are saved.",
    _each_entry(lambda call, entry: {"message": entry["message"][:1000]}),
)
plant(
    "message-html-escaped",
    "A message is saved with `<` as `&lt;`.",
    unbounded,
    _each_entry(lambda call, entry: {"message": entry["message"].replace("<", "&lt;")}),
)
plant(
    "redaction-crashes",
    "A message with a bearer token gets an internal error.",
    crashes(lambda call: any("Bearer " in each["message"] for each in call.arguments["entries"])),
)
plant(
    "only-ten-entries-saved",
    "Entries after the tenth are silently dropped.",
    maps("entries", lambda entries: entries[:10]),
)


def _stored_again(call: Call, run: Run) -> Result:
    history = _history(call)
    for entry in call.arguments["entries"]:
        if (known := history.by_id.get(entry["id"].lower())) and known.fields["message"] == entry["message"]:
            history.high_watermark += 1
            sequence = history.high_watermark
            history.records.append(replace(known, sequence=sequence, fields=known.fields | {"sequence": sequence}))
    return run(call)


def _tolerate_twins(call: Call) -> None:
    """Dropping a record drops its id, which a twin may have done already."""
    history = _history(call)
    history.by_id = _Forgiving(history.by_id)


class _Forgiving(dict[str, Record]):
    def __delitem__(self, key: str) -> None:
        self.pop(key, None)


plant = topic.on(APPEND, "diagnostics.idempotent")
plant("repeat-stored-twice", "The same entry is stored again.", around(_stored_again), first(_tolerate_twins))
plant(
    "append-races",
    "Appends that race with one id each store it.",
    races(_stored_again, "entries"),
    first(_tolerate_twins),
    transport="http",
)
plant(
    "doubled-entry-crashes",
    "One entry twice in a call gets an internal error.",
    crashes(lambda call: any(call.arguments["entries"].count(each) > 1 for each in call.arguments["entries"])),
)
plant("conflict-unreported", "`conflictingIds` is always empty.", says(conflictingIds=[]))


@plant.wrapper("A conflicting id is listed, and its record is overwritten.")
def conflict_overwrites(call: Call, run: Run) -> Result:
    result = run(call)
    for entry in call.arguments["entries"]:
        if entry["id"] in result["conflictingIds"]:
            _history(call).by_id[entry["id"].lower()].fields.update(entry)
    return result


@plant.wrapper("Only the messages are compared, so other changes are no conflict.")
def conflict_only_by_message(call: Call, run: Run) -> Result:
    result, known = run(call), _history(call).by_id
    messages = {each["id"]: each["message"] for each in call.arguments["entries"]}
    return result | {
        "conflictingIds": [
            each for each in result["conflictingIds"] if known[each.lower()].fields["message"] != messages[each]
        ]
    }


@plant.wrapper("A repeat with the same content is listed as a conflict.")
def repeat_is_a_conflict(call: Call, run: Run) -> Result:
    known = [each["id"] for each in call.arguments["entries"] if each["id"].lower() in _history(call).by_id]
    return run(call) | {"conflictingIds": known}


plant = topic.on(DELETE, "diagnostics.watermark")
plant(
    "delete-takes-everything",
    "Newer records are deleted too.",
    rewrites(lambda call: {"throughSequence": _history(call).high_watermark}),
)
plant(
    "delete-takes-one-more",
    "The record after the watermark is deleted too.",
    maps("throughSequence", lambda sequence: sequence + 1),
)
plant(
    "delete-keeps-the-watermark",
    "The record at the watermark stays.",
    maps("throughSequence", lambda sequence: sequence - 1),
)
