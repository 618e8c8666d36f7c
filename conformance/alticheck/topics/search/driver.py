"""Search and replace: matches and receipts, whatever their fields are called."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from alticheck.calls.paging import pages
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.json_types import Arguments
from alticheck.resources.files import Project
from alticheck.text import sha256, utf16_length
from alticheck.topics.replies import assert_ok

SEARCH = "workspace.search"
REPLACE = "workspace.search.replace"

_GROUPS = ("matches", "hits", "results", "occurrences", "ranges", "spans", "offsets", "locations", "positions", "items")
MATCHES = Field("matches", kinds.array, (*_GROUPS, "files"), never=("*skip*", "*invalid*", "paths"))
NEXT_CURSOR = stated("nextCursor", "search.page")
FINAL_CHECK = stated("finalCheck", "replace.per-file")

_COUNT_NAMES = ("replace*ments", "replaced", "matches", "*matchcount", "replace*count", "count")
_OTHER_MEASURES = ("*byte*", "*codepoint*", "*utf8*", "*preview*", "*snippet*", "*context*", "*excerpt*")


@dataclass(frozen=True)
class Match:
    data: object

    def path_among(self, paths: Collection[str]) -> str:
        return next((each for each in leaves(self.data) if isinstance(each, str) and each in paths), "another file")

    @property
    def numbers(self) -> dict[Path, int]:
        """Every number that could be a position in UTF-16 units."""
        found: dict[Path, object] = {}
        for path, value in walk(self.data):
            found |= {(*path, str(at)): each for at, each in enumerate(value)} if kinds.array(value) else {path: value}
        return {
            path: value
            for path, value in found.items()
            if type(value) is int and not any(is_named((key,), _OTHER_MEASURES) for key in path)
        }

    @property
    def key(self) -> str:
        """A key that identifies the match."""
        return json.dumps(self.data, sort_keys=True)


def try_search(project: Project, query: str, **arguments: object) -> Reply:
    manifest = arguments.pop("manifestVersion", None) or project.manifest
    return project.call(SEARCH, {"manifestVersion": manifest, "query": query, **arguments})


def search_pages(project: Project, query: str, **arguments: object) -> Iterator[Reply]:
    fetch = partial(try_search, project, query, **arguments)
    return pages(lambda cursor: assert_ok(fetch(cursor=cursor)), NEXT_CURSOR, "search.page", 600)


def matches_on(page: Reply) -> list[Match]:
    page.learn(MATCHES, lambda value: bool(value) and kinds.mapping(value[0]))
    return [Match(each) for item in page[MATCHES] for each in _ungrouped(item)]


def find(project: Project, query: str, **arguments: object) -> list[Match]:
    return [match for page in search_pages(project, query, **arguments) for match in matches_on(page)]


def count_by_file(matches: list[Match], paths: Collection[str]) -> dict[str, int]:
    return dict(Counter(each.path_among(paths) for each in matches))


def occurrences(files: Mapping[str, str], query: str) -> dict[str, int]:
    """How many matches a literal search must find in each file."""
    return {path: text.count(query) for path, text in files.items() if query in text}


def _ungrouped(item: object) -> Iterator[object]:
    """Matches may come grouped by file or by line."""
    fields = item if isinstance(item, dict) else {}
    group = next((key for key in fields if kinds.array(fields[key]) and is_named((key,), _GROUPS)), None)
    if group is None:
        yield item
        return
    rest = {key: value for key, value in fields.items() if key != group}
    for member in fields[group]:
        yield from _ungrouped({**rest, **member} if kinds.mapping(member) else {**rest, "offset": member})


def positions(text: str, query: str) -> dict[str, list[int]]:
    """The positions of the matches, for each legal way to count them."""
    starts = [match.start() for match in re.finditer(re.escape(query), text)]
    length = utf16_length(query)
    in_file = [utf16_length(text[:at]) for at in starts]
    in_line = [utf16_length(text[:at].rpartition("\n")[2]) for at in starts]
    return {
        "file start": in_file,
        "file end": [each + length for each in in_file],
        "length": [length] * len(starts),
        "line start": sorted(in_line),
        "line start, from 1": sorted(each + 1 for each in in_line),
        "line end": sorted(each + length for each in in_line),
        "line end, from 1": sorted(each + length + 1 for each in in_line),
    }


def measures(matches: list[Match]) -> dict[Path, list[int]]:
    """The sorted values of each number that every match has."""
    numbers = [each.numbers for each in matches]
    shared = [path for path in (numbers[0] if numbers else ()) if all(path in each for each in numbers)]
    return {path: sorted(each[path] for each in numbers) for path in shared}


def counts_in(reply: Reply) -> dict[Path, int]:
    """Every number in a result, and the length of every list."""
    places = walk(reply.data)
    return {path: len(v) if kinds.array(v) else v for path, v in places if kinds.array(v) or kinds.integer(v)}


def versions_of(project: Project, files: Mapping[str, str]) -> dict[str, str | None]:
    """The versions of files whose content is known. If the first is the SHA-256 of its content, no other is read."""
    hashes: dict[str, str | None] = {path: sha256(text.encode()) for path, text in files.items()}
    first = next(iter(files))
    return hashes if project.version(first) == hashes[first] else {path: project.version(path) for path in files}


def replace_arguments(project: Project, query: str, replacement: str, versions: Mapping[str, str | None]) -> Arguments:
    files = [{"path": path, "fileVersion": version} for path, version in versions.items()]
    return {"manifestVersion": project.manifest, "query": query, "replacement": replacement, "files": files}


def try_replace(project: Project, query: str, replacement: str, files: Mapping[str, str]) -> Reply:
    """Replace in these files, given with their present content."""
    return send_replace(project, replace_arguments(project, query, replacement, versions_of(project, files)))


def send_replace(project: Project, arguments: Mapping[str, object], *, mode: Mode = "normal") -> Reply:
    reply = project.call(REPLACE, arguments, mode=mode)
    if reply.error:
        project.changes.append(REPLACE)  # a partial replace may come as an error
    return reply


def is_refusal(reply: Reply) -> bool:
    """An error that carries receipts is a partial replace, and no refusal."""
    return reply.refused and not reply.reveals(FINAL_CHECK.key)


@dataclass(frozen=True)
class Receipt:
    values: dict[Path, object]
    """Its scalars by path. The path starts with that of the list that holds the receipt."""

    @property
    def outcome(self) -> dict[Path, object]:
        """The receipt without numbers, paths, times and ids. It is equal for files with the same outcome."""
        varying = (kinds.sha256, kinds.uuid, kinds.timestamp)
        return {
            path: "a value" if any(kind(value) for kind in varying) else value
            for path, value in self.values.items()
            if type(value) not in (int, float) and not is_named(path, ("*message", "*detail", "*note"))
        }

    def named(self, kind: kinds.Kind, *names: str) -> list[object]:
        return [value for path, value in self.values.items() if kind(value) and is_named(path, names)]

    def reads_like(self, other: "Receipt") -> bool:
        """Whether a client could not tell the two apart, or would read the same status in both."""
        has_status = bool(self.named(kinds.scalar, "*status", "*state", "*outcome", "result", "ok", "applied"))
        return self.outcome == other.outcome and (has_status or self.counts == other.counts)

    @property
    def counts(self) -> list[object]:
        return self.named(kinds.integer, *_COUNT_NAMES)

    @property
    def versions(self) -> list[object]:
        """All its hashes, if one of them claims to be the file's version."""
        claims = self.named(kinds.sha256, "version", "fileversion", "new*version", "after*version", "versionafter")
        return self.named(kinds.sha256, "*") if claims else []


def receipt_for(reply: Reply, path: str) -> Receipt | None:
    """The item of a list, or the member of a mapping, that is about this file."""
    for place, value in walk(reply.payload):
        if FINAL_CHECK.key in place:
            continue
        if kinds.array(value):
            item = next((each for each in value if path in leaves(each)), None)
        else:
            item = value.get(path) if kinds.mapping(value) else None
        if item is not None:
            scalars = [(key, each) for key, each in walk(item) if not isinstance(each, dict | list)]
            return Receipt({(*place, *key): "its path" if each == path else each for key, each in scalars})
    return None
