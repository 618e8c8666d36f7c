"""A diagnostics history: entries that are appended, repeated and contradicted, and deleted through a watermark."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any, ClassVar

from alticheck.calls.caller import OMIT
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.diagnostics.driver import APPEND, CONFLICTING_IDS, DELETE, LIST, Entry, History, ids
from alticheck.topics.modelling.machine import FAULTS_OR_NONE, InjectedFault, Machine, is_lost
from alticheck.topics.modelling.rules import rule
from alticheck.topics.modelling.texts import TEXTS
from alticheck_contract.limits import DIAGNOSTICS_PAGE_ITEMS

_STORED_ONCE = "diagnostics.idempotent"
_OTHER_MESSAGE = "a contradiction"


class Diagnostics(Machine):
    judges: ClassVar = {LIST: ("diagnostics.page",), APPEND: (_STORED_ONCE,), DELETE: ("diagnostics.watermark",)}
    uses = ("projects.create", LIST, APPEND)
    rounds = 3

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.history = History(session.kept(Scratch).fresh())
        self.codes = self.history.form.values("code")[:2]
        self.unmodelled = {*self._listed()}
        """Records from before the first rule, such as the entry that was appended to find the form."""
        self.records: dict[str, Entry] = {}
        self.watermarks: list[tuple[object, set[str]]] = []
        """Each observed watermark, with the ids of the records that it covered."""
        self._numbers = count()

    @rule(APPEND, weight=2, new=(1, 2, 4), repeated=(0, 1, 2), pieces=TEXTS, fault=FAULTS_OR_NONE)
    def append(self, new: int, repeated: int, pieces: Sequence[str], fault: InjectedFault | None) -> None:
        entries = self._entries(new, pieces)
        batch = [self.history.render(each) for each in [*list(self.records.values())[:repeated], *entries]]
        reply = self.send(self.history.project, APPEND, {"entries": batch}, fault)
        if is_lost(reply, fault):
            self.settle(reply, lambda: {*ids(entries)} <= {*self._listed()})
            reply = self.history.try_append(batch)
        conflicts = self.accepted(reply, _STORED_ONCE).get(CONFLICTING_IDS)
        self.expect(APPEND, _STORED_ONCE, not conflicts, "no conflict for the same content", "`conflictingIds`")
        self.records |= {each.id: each for each in entries}
        self._verify_records(APPEND, _STORED_ONCE)

    @rule(APPEND, nth=range(4), part=("message", "timestamp", "severity", "code"))
    def contradict(self, nth: int, part: str) -> None:
        entry = self._record(nth)
        others: dict[str, list[Any]] = {"message": [_OTHER_MESSAGE], "timestamp": [entry.timestamp - 5]}
        values = others.get(part) or self.history.form.values(part)
        other = next((each for each in values if each != getattr(entry, part)), None)
        changed = replace(entry, **({"message": _OTHER_MESSAGE} if other is None else {part: other}))
        before = [each.data for each in self.history.records_of(entry)]
        conflicts = self.accepted(self.history.try_append([changed]), _STORED_ONCE)[CONFLICTING_IDS]
        is_named = [str(each).lower() for each in conflicts] == [entry.id]
        self.expect(APPEND, _STORED_ONCE, is_named, f"a conflict for another {part}", f"{len(conflicts)} ids")
        is_kept = [each.data for each in self.history.records_of(entry)] == before
        self.expect(APPEND, _STORED_ONCE, is_kept, "the record to stay as it was", "a changed one")

    @rule(LIST, nth=range(4), narrowed=("", "code", "query"), pages=(1, 2, 3))
    def list_records(self, nth: int, narrowed: str, pages: int) -> None:
        entry = self._record(nth)
        word = entry.message.partition(" ")[0]
        wanted = {
            "": list(self.records),
            "code": [each.id for each in self.records.values() if each.code == entry.code],
            "query": [entry.id],
        }[narrowed]
        filters = {narrowed: word if narrowed == "query" else entry.code} if narrowed else {}
        limit = min(-(-len(wanted) // pages), DIAGNOSTICS_PAGE_ITEMS) if pages > 1 else OMIT
        self.accepted(self.history.try_list(limit=limit, **filters), "diagnostics.page")
        got = [each for each in self.history.listed(limit=limit, **filters) if each not in self.unmodelled]
        expected = f"each of {len(wanted)} records once{narrowed and f', by `{narrowed}`'}"
        self.expect(LIST, "diagnostics.page", sorted(got) == sorted(wanted), expected, f"{len(got)} records")

    @rule(DELETE, back=(0, 1, 2), newer=(1, 0, 2), fault=FAULTS_OR_NONE)
    def delete(self, back: int, newer: int, fault: InjectedFault | None) -> None:
        self._record(0)
        self.watermarks.append((self.history.watermark(), {*self.records}))
        if newer:
            self.append(newer, 0, (), None)
        watermark, covered = self.watermarks[-1 - back % len(self.watermarks)]
        fault = fault if covered & self.records.keys() else None
        reply = self.send(self.history.project, DELETE, {"throughSequence": watermark}, fault)
        if not is_lost(reply, fault):
            self.accepted(reply, "diagnostics.watermark")
        elif not self.settle(reply, lambda: covered.isdisjoint(self._listed())):
            covered = set()
        self.records = {each: entry for each, entry in self.records.items() if each not in covered}
        self._verify_records(DELETE, "diagnostics.watermark")

    def _entries(self, count: int, pieces: Sequence[str]) -> list[Entry]:
        """Each message starts with a unique word."""
        numbered = zip(self.history.entries(count), self._numbers, strict=False)
        return [
            replace(entry, message=f"word{n:05}x {''.join(pieces)} end", code=self.codes[n % len(self.codes)])
            for entry, n in numbered
        ]

    def _record(self, nth: int) -> Entry:
        if not self.records:
            self.append(3, 0, (), None)
        return list(self.records.values())[nth % len(self.records)]

    def _listed(self) -> list[str]:
        return self.history.listed(limit=DIAGNOSTICS_PAGE_ITEMS - 1)

    def _verify_records(self, tool: str, clause: str) -> None:
        """Compare the list with the model. If a missing record still conflicts with an append, the list is wrong."""
        got = [each for each in self._listed() if each not in self.unmodelled]
        missing = sorted(self.records.keys() - got)
        if missing and tool == APPEND:
            probe = self.history.try_append([replace(self.records[missing[0]], message=_OTHER_MESSAGE)])
            is_stored = probe.succeeded and probe.get(CONFLICTING_IDS)
            self.expect(LIST, "diagnostics.page", not is_stored, "every stored record", f"{len(missing)} too few")
        if len(got) >= DIAGNOSTICS_PAGE_ITEMS - 1 and sorted(got) != sorted(self.records):
            is_same = sorted(self._listed()) == sorted(self.history.listed())
            self.expect(LIST, "diagnostics.page", is_same, "the same records at any page size", "others")
        surplus = len(got) - len(self.records) + len(missing)
        got_text = f"{len(missing)} missing, and {surplus} too many"
        self.expect(tool, clause, sorted(got) == sorted(self.records), f"{len(self.records)} records", got_text)
