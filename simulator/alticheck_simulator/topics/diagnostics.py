"""A project's diagnostics history."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from hashlib import sha256
from itertools import islice
from uuid import UUID, uuid5

import msgspec

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, read_cursor
from alticheck_simulator.engine.registry import seeds, tool
from alticheck_simulator.state.clock import timestamp
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json, invalid
from alticheck_simulator.topics.reads import NEXT_CURSOR

RETENTION_SECONDS = limits.DIAGNOSTICS_RETENTION_DAYS * 24 * 3600
LABEL_CHARACTERS = 128
SAMPLE_RECORDS = 45
REDACTED = "[redacted]"

LEVEL = a.one_of("debug", "info", "warning", "error")
SEQUENCE = a.integer(0)
ENTRY = {
    "id": a.UUID,
    "timestamp": {**a.text(longest=64), "format": "date-time"},
    "level": LEVEL,
    "source": a.text(1, LABEL_CHARACTERS),
    "code": a.text(1, LABEL_CHARACTERS),
    "message": a.text(longest=limits.DIAGNOSTICS_MESSAGE_CHARACTERS),
}
RECORDS = {"records": a.array(a.record({"sequence": SEQUENCE, **ENTRY})), "highWatermark": SEQUENCE}

_FREE_TEXT = ("source", "code", "message")
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_SECRET = re.compile(
    r"""
      (?P<label> (?i: \b bearer \s+ | (?:password|passwd|secret|token|api[_-]?key) ["']? \s* [=:] \s* ) )
        (?: "[^"]*" | '[^']*' | [^\s,;]+ )
    | (?P<scheme> :// ) [^\s/@:]+ : [^\s/@]+ (?=@)
    | \b (?: gh[pousr]_ | github_pat_ | glpat- | sk- | xox[abprs]- | AKIA | AIza | sim(?:gh|gl)?_ ) [\w-]{16,}
    | \b eyJ [\w-]+ \. [\w-]+ \. [\w-]*
    | -----BEGIN [A-Z ]* PRIVATE [ ] KEY----- (?s: .*? ) (?: -----END [A-Z ]* ----- | \Z )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Record:
    sequence: int
    received: float
    digest: bytes
    """Of the entry as it was sent, so that two entries that differ only in a secret still conflict."""
    fields: Json


class Diagnostics:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.by_id: dict[str, Record] = {}
        self.high_watermark = 0

    def append(self, entry: Json, now: float) -> Record | None:
        """The entry's record, new or as it was stored before. None if its id has other content."""
        entry = {name: entry[name] for name in ENTRY} | {"id": entry["id"].lower()}
        digest = sha256(msgspec.json.encode(entry)).digest()
        if known := self.by_id.get(entry["id"]):
            return known if known.digest == digest else None
        self.high_watermark += 1
        redacted = {name: redact(entry[name]) for name in _FREE_TEXT}
        record = Record(self.high_watermark, now, digest, {"sequence": self.high_watermark, **entry, **redacted})
        self.records.append(record)
        self.by_id[entry["id"]] = record
        return record

    def expire(self, now: float) -> None:
        too_old = bisect_left(self.records, now - RETENTION_SECONDS, key=lambda record: record.received)
        self._drop_oldest(max(too_old, len(self.records) - limits.DIAGNOSTICS_RECORDS))

    def delete_through(self, sequence: int) -> int:
        count = self._count_through(sequence)
        self._drop_oldest(count)
        return count

    def newest_first(self, through: int) -> Iterator[Json]:
        return (self.records[index].fields for index in reversed(range(self._count_through(through))))

    def _count_through(self, sequence: int) -> int:
        return bisect_right(self.records, sequence, key=lambda record: record.sequence)

    def _drop_oldest(self, count: int) -> None:
        for record in self.records[:count]:
            del self.by_id[record.fields["id"]]
        del self.records[:count]


def redact(text: str) -> str:
    def mask(found: re.Match[str]) -> str:
        label = found["label"] or found["scheme"] or ""
        return (label + REDACTED)[: len(found[0])]  # never longer, so the text stays within its limit

    return _SECRET.sub(mask, text)


def history(call: Call) -> Diagnostics:
    diagnostics = call.project.state(Diagnostics)
    diagnostics.expire(call.now)
    return diagnostics


@tool(
    "workspace.diagnostics.list",
    returns={**RECORDS, "nextCursor": NEXT_CURSOR},
    refines={"cursor": a.CURSOR, "level": LEVEL},
)
def list_records(
    call: Call,
    limit: int = limits.DIAGNOSTICS_DEFAULT_ITEMS,
    cursor: str | None = None,
    query: str = "",
    level: str | None = None,
    code: str | None = None,
) -> Result:
    diagnostics = history(call)
    listing = f"diagnostics {call.project.id} {(query, level, code)}"
    wanted = query.casefold()

    def matches(record: Json) -> bool:
        if level not in (None, record["level"]) or code not in (None, record["code"]):
            return False
        return not wanted or any(wanted in record[name].casefold() for name in _FREE_TEXT)

    size = call.cloud.choices.page(limit)
    remaining = diagnostics.newest_first(read_cursor(listing, cursor, diagnostics.high_watermark))
    records = list(islice(filter(matches, remaining), size + 1))

    def page(count: int) -> Result:
        following = make_cursor(listing, records[count]["sequence"]) if len(records) > count else None
        return {"records": records[:count], "nextCursor": following, "highWatermark": diagnostics.high_watermark}

    return call.fit(page, size)


@tool(
    "workspace.diagnostics.append",
    returns={**RECORDS, "conflictingIds": a.array(a.UUID), "abridged": a.BOOLEAN},
    refines={"entries": a.array(a.record(ENTRY), most=limits.DIAGNOSTICS_APPEND_ITEMS)},
)
def append(call: Call, entries: list[Json]) -> Result:
    for entry in entries:
        _require_date_time(entry["timestamp"])
    diagnostics = history(call)
    before = diagnostics.high_watermark
    outcomes = [(entry["id"], diagnostics.append(entry, call.now)) for entry in entries]
    diagnostics.expire(call.now)
    call.applied = diagnostics.high_watermark > before
    saved = {record.sequence: record.fields for _, record in outcomes if record}.values()

    def receipt(characters: int) -> Result:
        """Twenty long messages full of escapes would not fit, so the reply's copies may be cut."""
        return {
            "records": [each | {name: each[name][:characters] for name in _FREE_TEXT} for each in saved],
            "conflictingIds": list(dict.fromkeys(entry_id for entry_id, record in outcomes if record is None)),
            "highWatermark": diagnostics.high_watermark,
            "abridged": any(len(each[name]) > characters for each in saved for name in _FREE_TEXT),
        }

    return call.fit(receipt, limits.DIAGNOSTICS_MESSAGE_CHARACTERS)


def _require_date_time(text: str) -> None:
    try:
        valid = _DATE_TIME.fullmatch(text.upper()) and datetime.fromisoformat(text.upper())
    except ValueError:
        valid = None
    if not valid:
        raise invalid("entries: a timestamp is an RFC 3339 date and time, such as 2027-01-01T12:00:00Z")


@tool(
    "workspace.diagnostics.delete",
    returns={"deleted": a.integer(0), "highWatermark": SEQUENCE},
    refines={"throughSequence": SEQUENCE},
    needs=Authority.OWNER,
)
def delete(call: Call, through_sequence: int) -> Result:
    diagnostics = history(call)
    return {"deleted": diagnostics.delete_through(through_sequence), "highWatermark": diagnostics.high_watermark}


@seeds
def give_samples_diagnostics(cloud: CloudState) -> None:
    for project in cloud.world.named_projects.values():
        project.prepare(Diagnostics, partial(_sample_diagnostics, project.id, cloud.clock.now))


def _sample_diagnostics(project_id: str, now: float) -> Diagnostics:
    kinds = (
        ("info", "engine", "ANALYSIS_DONE", "The analysis finished"),
        ("warning", "lint", "WIDTH_MISMATCH", "An operand is narrower than its result"),
        ("error", "runtime", "CONNECTION_LOST", "The editor lost its connection"),
    )
    diagnostics = Diagnostics()
    for index in range(SAMPLE_RECORDS):
        level, source, code, message = kinds[index % len(kinds)]
        time = now - 600 * (SAMPLE_RECORDS - index)
        entry = {"id": str(uuid5(UUID(project_id), str(index))), "timestamp": timestamp(time), "level": level}
        diagnostics.append({**entry, "source": source, "code": code, "message": f"{message} (run {index})."}, time)
    return diagnostics
