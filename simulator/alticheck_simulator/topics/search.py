"""Literal search and replace over the saved files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import fits, make_cursor, read_cursor
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.state.memo import Memo
from alticheck_simulator.state.paths import require_path
from alticheck_simulator.state.refusals import Json, Refusal, invalid
from alticheck_simulator.state.store import File, Files, require_storable
from alticheck_simulator.topics.reads import NEXT_CURSOR

CONTEXT_CHARACTERS = 60

MATCH = a.record(
    {
        "path": a.PATH,
        "fileVersion": a.SHA256,
        "offset": a.OFFSET,
        "length": a.integer(1),
        "line": a.integer(1),
        "preview": a.text(),
    }
)
RECEIPT = a.record(
    {
        "path": a.PATH,
        "status": a.one_of("written", "unchanged", "skipped", "conflict"),
        "replacements": a.integer(0),
        "fileVersion": a.nullable(a.SHA256),
    }
)

_SUMMARY_BYTES = 512


@dataclass(frozen=True)
class Scope:
    texts: list[tuple[str, File]]
    invalid_utf8: int


class Scopes(Memo[Scope]):
    """The files that a project's searches cover, by manifest and paths."""


class Place(NamedTuple):
    """Where a search goes on, so that a page never scans what the last one did."""

    file: int = 0
    character: int = 0
    unit: int = 0
    line: int = 1


@tool(
    "workspace.search",
    returns={
        "manifestVersion": a.SHA256,
        "matches": a.array(MATCH),
        "nextCursor": NEXT_CURSOR,
        "searchedFiles": a.integer(0),
        "skippedInvalidUtf8": a.integer(0),
    },
    refines={"cursor": a.CURSOR},
)
def search(
    call: Call,
    manifest_version: str,
    query: str,
    paths: list[str] | None = None,
    cursor: str | None = None,
    limit: int = limits.SEARCH_PAGE_ITEMS,
) -> Result:
    files = call.project.files
    files.require_manifest(manifest_version)
    chosen = None if paths is None else tuple(sorted(set(paths)))
    scope = call.project.state(Scopes).get((files.manifest_version, chosen), lambda: _scope(files, chosen))
    listing = f"search {call.project.id} {(manifest_version, query, chosen)}"
    start = Place(*map(int, read_cursor(listing, cursor, "").split()))
    size = call.cloud.choices.page(limit)
    found = list(islice(_matches(scope, query, start), size + 1))

    def page(count: int) -> Result:
        following = make_cursor(listing, " ".join(map(str, found[count][0]))) if len(found) > count else None
        return {
            "manifestVersion": manifest_version,
            "matches": [match for _, match in found[:count]],
            "nextCursor": following,
            "searchedFiles": len(scope.texts),
            "skippedInvalidUtf8": scope.invalid_utf8,
        }

    return call.fit(page, size)


def _scope(files: Files, paths: tuple[str, ...] | None) -> Scope:
    if paths is None:
        covered = dict(islice(files.items(), limits.SEARCH_FILES + 1))
    else:
        for path in paths:
            require_path(path)
        covered = {each: files.require(each) for each in sorted({one for path in paths for one in files.under(path)})}
    if len(covered) > limits.SEARCH_FILES or sum(len(file.data) for file in covered.values()) > limits.SEARCH_BYTES:
        most = f"{limits.SEARCH_FILES} files and {limits.SEARCH_BYTES} bytes"
        raise Refusal("SEARCH_TOO_LARGE", f"A search covers at most {most}. Narrow it with paths.")
    texts = [(path, file) for path, file in covered.items() if file.text is not None]
    return Scope(texts, len(covered) - len(texts))


def _matches(scope: Scope, query: str, start: Place) -> Iterator[tuple[Place, Json]]:
    length = _units(query)
    for number in range(start.file, len(scope.texts)):
        path, file = scope.texts[number]
        text = file.text or ""
        index = text.find(query, start.character if number == start.file else 0)
        if index < 0:
            continue
        place = start if number == start.file else Place(number)
        while index >= 0:
            passed = text[place.character : index]
            place = Place(number, index, place.unit + _units(passed), place.line + passed.count("\n"))
            match = {"path": path, "fileVersion": file.version, "offset": place.unit, "length": length}
            yield place, {**match, "line": place.line, "preview": _preview(text, index)}
            index = text.find(query, index + len(query))


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _preview(text: str, index: int) -> str:
    before = text[max(0, index - CONTEXT_CHARACTERS) : index].rpartition("\n")[2]
    return before + text[index : index + 2 * CONTEXT_CHARACTERS].partition("\n")[0].removesuffix("\r")


@dataclass(frozen=True)
class Edit:
    path: str
    status: str
    file: File | None
    """What the path holds afterwards."""
    replacements: int = 0

    def receipt(self) -> Json:
        version = self.file.version if self.file else None
        return {"path": self.path, "status": self.status, "replacements": self.replacements, "fileVersion": version}


@tool(
    "workspace.search.replace",
    returns={"manifestVersion": a.SHA256, "receipts": a.array(RECEIPT), "finalCheck": a.one_of("passed", "conflict")},
)
def replace(call: Call, manifest_version: str, query: str, replacement: str, files: list[Json]) -> Result:
    saved = call.project.files
    versions = {each["path"]: each["fileVersion"] for each in files}
    if len(versions) < len(files):
        raise invalid("files: a path is named twice")
    for path in versions:
        require_path(path)
    # Named files that changed since the snapshot are conflicts of their own. Any other change refuses the call.
    if manifest_version != saved.manifest_version_with(versions):
        saved.require_manifest(manifest_version)
    edits = plan(saved, versions, query, replacement)
    receipts = [edit.receipt() for edit in edits]
    if not fits({"receipts": receipts}, call.cloud.choices.reply_bytes - _SUMMARY_BYTES, twice=False):
        raise _too_large("The receipts would not fit in a response. Name fewer files.")
    writes = {edit.path: edit.file for edit in edits if edit.file and edit.status == "written"}
    if writes:
        call.project.organization.require_storage()
    for path, file in writes.items():
        saved.put(path, file)
    call.applied = bool(writes)
    final_check = "conflict" if any(edit.status == "conflict" for edit in edits) else "passed"
    return {"manifestVersion": saved.manifest_version, "receipts": receipts, "finalCheck": final_check}


def plan(saved: Files, versions: dict[str, str], query: str, replacement: str) -> list[Edit]:
    """Every limit is checked before the first write."""
    current = {
        path: file for path, version in versions.items() if (file := saved.get(path)) and file.version == version
    }
    if sum(len(file.data) for file in current.values()) > limits.SEARCH_BYTES:
        raise _too_large(f"The files have more than {limits.SEARCH_BYTES} bytes in all.")
    if sum((file.text or "").count(query) for file in current.values()) > limits.REPLACE_MATCHES:
        raise _too_large(f"There are more than {limits.REPLACE_MATCHES} matches.")
    return [
        _edit(path, current[path], query, replacement) if path in current else Edit(path, "conflict", saved.get(path))
        for path in versions
    ]


def _edit(path: str, file: File, query: str, replacement: str) -> Edit:
    if file.text is None:
        return Edit(path, "skipped", file)
    count = file.text.count(query)
    if not count or query == replacement:
        return Edit(path, "unchanged", file, count)
    if len(file.data) + count * (len(replacement.encode()) - len(query.encode())) > limits.FILE_BYTES:
        raise _too_large(f"A resulting file would have more than {limits.FILE_BYTES} bytes.")
    edited = File(file.text.replace(query, replacement).encode())
    require_storable(path, edited)
    return Edit(path, "written", edited, count)


def _too_large(message: str) -> Refusal:
    return Refusal("REPLACE_TOO_LARGE", message)
