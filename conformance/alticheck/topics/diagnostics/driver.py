"""A project's diagnostics history. Records are told apart by the ids that the harness gave them."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from alticheck.calls.paging import pages
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.entries import PARTS, EntryForm, entry_forms
from alticheck.dialect.fields import leaves
from alticheck.dialect.shapes import Shape
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, Violation
from alticheck.resources.clock import server_now
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck_contract import tool_named
from alticheck_contract.limits import DIAGNOSTICS_APPEND_ITEMS, DIAGNOSTICS_PAGE_ITEMS

LIST = "workspace.diagnostics.list"
APPEND = "workspace.diagnostics.append"
DELETE = "workspace.diagnostics.delete"

RECORDS = Field("records", kinds.array, ("records", "entries", "diagnostics", "items", "events", "results"))
NEXT_CURSOR = stated("nextCursor", "diagnostics.page")
HIGH_WATERMARK = stated("highWatermark", "diagnostics.watermark")
SEQUENCE = Field("sequence", kinds.scalar, ("sequence", "seq", "sequencenumber"), by_elimination=False)
CONFLICTING_IDS = stated("conflictingIds", "diagnostics.idempotent", kinds.array)

_ID_PREFIX = "a171c4ec"
"""The prefix of the id of every entry that the harness makes."""


@dataclass(frozen=True)
class Entry:
    id: str
    timestamp: int
    """In Unix seconds."""
    severity: object
    source: object
    code: object
    message: str


def ids(entries: Sequence[Entry]) -> list[str]:
    return [each.id for each in entries]


def ids_on(page: Reply) -> list[str]:
    """A value for each record: the id that the harness gave it, or else its first UUID."""
    return [_id_of(record) for record in page.items(RECORDS)]


def _id_of(record: Node) -> str:
    found = [each.lower() for each in leaves(record.data) if kinds.uuid(each)]
    return next((each for each in found if each.startswith(_ID_PREFIX)), found[0] if found else "")


def _new_id() -> str:
    return _ID_PREFIX + str(uuid.uuid4())[len(_ID_PREFIX) :]


def prose(length: int, word: str = "word ") -> str:
    """Short words, which no redaction takes for a secret and no trimming shortens."""
    return (word * length)[: length - 1] + "."


class _ObservedDiagnostics:
    """Finding out each of these appends entries, so it is done once."""

    def __init__(self, session: Session) -> None:
        self.form: EntryForm | None = None
        self.watermark_is_verified = False


class History:
    """The `try_` methods return any reply. The others are set-up, and block the check unless they succeed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._session = project.session
        self._observed = self._session.kept(_ObservedDiagnostics)
        self.probes = 0
        """How many entries this object has appended to find the `form`."""

    @property
    def form(self) -> EntryForm:
        """What this server calls the parts of an entry."""
        self._observed.form = self._observed.form or self._find_form()
        return self._observed.form

    def entries(self, count: int, **parts: object) -> list[Entry]:
        """New entries, not yet appended, a second apart and the oldest first."""
        return _entries(self.form, server_now(self._session), count, parts)

    def entry(self, **parts: object) -> Entry:
        return self.entries(1, **parts)[0]

    def render(self, entry: Entry) -> Arguments:
        return self.form.render(asdict(entry))

    def try_append(self, entries: Sequence[Entry | Arguments], *, mode: Mode = "normal") -> Reply:
        sent = [self.render(each) if isinstance(each, Entry) else each for each in entries]
        return self.project.call(APPEND, {"entries": sent}, mode=mode)

    def append(self, entries: Sequence[Entry], at_once: int = DIAGNOSTICS_APPEND_ITEMS - 1) -> None:
        """Batches stay below the limit of one call, so that a wrong limit fails only the append tool's checks."""
        for start in range(0, len(entries), at_once):
            self.try_append(entries[start : start + at_once]).require()

    def add(self, **parts: object) -> Entry:
        entry = self.entry(**parts)
        self.append([entry])
        return entry

    def try_list(self, **arguments: object) -> Reply:
        return self.project.call(LIST, arguments)

    def pages(self, **arguments: object) -> Iterator[Reply]:
        return pages(lambda cursor: self.try_list(cursor=cursor, **arguments), NEXT_CURSOR, "diagnostics.page", 400)

    def listed(self, **arguments: object) -> list[str]:
        """The ids of the harness's own records, in the server's order and with any repeats."""
        return [each for page in self.pages(**arguments) for each in ids_on(page) if each.startswith(_ID_PREFIX)]

    def unsaved(self, entries: Sequence[Entry], listed: Collection[str]) -> list[Entry]:
        """The entries that are neither `listed` nor found by a search. The search rules out a fault in paging."""
        return [each for each in entries if each.id not in listed and each.id not in self.listed(query=each.message)]

    def records_of(self, entry: Entry) -> list[Node]:
        return [record for page in self.pages() for record in page.items(RECORDS) if _id_of(record) == entry.id]

    def everything(self) -> list[str]:
        """A value for every record, the server's own included, in as few calls as can be."""
        return [each for page in self.pages(limit=DIAGNOSTICS_PAGE_ITEMS) for each in ids_on(page)]

    def watermark(self) -> object:
        """The observed `highWatermark`, in the type that the delete tool declares."""
        if not self._observed.watermark_is_verified:
            verify_watermark(self._session.kept(Scratch))
            self._observed.watermark_is_verified = True
        observed = self.try_list()[HIGH_WATERMARK]
        shape = Shape(self._session.catalogue.declared(tool_named(DELETE)))["throughSequence"]
        other = int(observed) if isinstance(observed, str) and observed.isdecimal() else str(observed)
        return next(iter(shape.accepted([observed, other])), observed)

    def try_delete(self, watermark: object, *, mode: Mode = "normal") -> Reply:
        return self.project.call(DELETE, {"throughSequence": watermark}, mode=mode)

    def _find_form(self) -> EntryForm:
        tool, settings = tool_named(APPEND), self._session.dialect.configured
        self._session.need_tool(tool)
        configured = {part: settings[key][0] for part in PARTS if (key := f"{APPEND}:entry.{part}") in settings}
        forms = list(entry_forms(Shape(self._session.catalogue.declared(tool))["entries"].items, configured))
        for form in forms:
            probe = _entries(form, server_now(self._session), 1, {})[0]
            if self.project.seen_by(self.project.home).call(tool, {"entries": [form.render(asdict(probe))]}).ok:
                self.probes += 1
                return form
        if forms and forms[0].declared:
            return forms[0]  # the server refuses what its own schema asks for, which its checks will report
        raise Blocked(
            f"cannot tell what {APPEND} calls the parts of an entry",
            needs=tool,
            remedy=f'put them in its schema, or add under [dialect] in alticheck.toml: "{APPEND}:entry.PART" = "name"'
            f" for each of {', '.join(PARTS)}",
        )


def shared_history(scratch: Scratch) -> History:
    """Checks that share this history add few records, so that one page shows them all."""
    return History(scratch.shared(name="few diagnostics"))


def verify_watermark(scratch: Scratch) -> None:
    """Fail the list for a wrong `highWatermark`, so that a deletion that relies on it is not blamed."""
    history = shared_history(scratch)
    earlier, watermark = history.add(), history.try_list()[HIGH_WATERMARK]
    later = history.add()
    if history.try_list()[HIGH_WATERMARK] == watermark and later.id in history.listed():
        expected = "a `highWatermark` that rises with a new record"
        raise Violation(tool_named(LIST), "diagnostics.watermark", expected=expected, got="the same one")
    sequences = {_id_of(record): record.get(SEQUENCE) for page in history.pages() for record in page.items(RECORDS)}
    shown = [str(each) for each in (sequences.get(earlier.id), watermark, sequences.get(later.id))]
    if all(map(str.isdecimal, shown)) and not int(shown[0]) <= int(shown[1]) < int(shown[2]):
        expected = f"a `highWatermark` of at least {shown[0]}, a saved record, and below {shown[2]}, a later one"
        raise Violation(tool_named(LIST), "diagnostics.watermark", expected=expected, got=shown[1])


def verify_full_append(scratch: Scratch) -> None:
    """Fail the append if it drops entries of a full batch. Call this before blaming the list for missing records."""
    history = History(scratch.fresh())
    entries = history.entries(DIAGNOSTICS_APPEND_ITEMS)
    history.append(entries, at_once=len(entries))
    if 0 < (lost := len(history.unsaved(entries, history.listed()))) < len(entries):
        raise Violation(tool_named(APPEND), "diagnostics.entries", expected="every entry saved", got=f"{lost} lost")


def _entries(form: EntryForm, now: int, count: int, parts: dict[str, Any]) -> list[Entry]:
    severity, source, code = (form.values(part)[0] for part in ("severity", "source", "code"))
    usual = (Entry(_new_id(), now - count + at, severity, source, code, f"entry number {at:02}") for at in range(count))
    return [replace(each, **parts) for each in usual]
