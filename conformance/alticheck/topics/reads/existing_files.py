"""Finding existing files that exercise reading: long ones, binary ones, and ones with characters outside ASCII."""

import codecs
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Literal, get_args

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources.existing import other_projects, readable_project
from alticheck.resources.files import FILES, NEXT_OFFSET, VERSION, Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.text import noise, numbered_text, utf16_length
from alticheck.topics.reads.samples import ANALYSIS_FOLDER
from alticheck_contract.limits import BINARY_CHUNK_BYTES, FILE_BYTES, TEXT_CHUNK_UNITS

Trait = Literal["text", "non-ascii", "astral", "long", "long-text", "long-astral", "binary"]

SIZE = Field("size", kinds.integer, ("size", "*size*", "*bytes", "*length"), by_elimination=False)
CHUNKS_TO_READ = 8


@dataclass(frozen=True)
class _Bounds:
    projects: int
    pages: int
    """Of each project's list."""
    reads: int


_BY_DEPTH = {"smoke": _Bounds(1, 3, 3), "standard": _Bounds(8, 20, 400), "deep": _Bounds(12, 100, 2000)}
_WITH_WRITE_ACCESS = _Bounds(1, 20, 24)
"""A smaller search, for a run that can write whatever file it does not find."""

_LONG_ASTRAL = "😀é" + numbered_text(2 * TEXT_CHUNK_UNITS)


@dataclass
class FileStart:
    """The first chunks of a file, read as base64."""

    project: Project
    path: str
    chunks: list[Reply] = field(default_factory=list)
    """The successful ones, all of one version."""
    failure: Reply | None = None
    was_edited: bool = False

    @cached_property
    def content(self) -> bytes:
        return b"".join(map(self.project.bytes_of, self.chunks))

    @property
    def is_whole(self) -> bool:
        return bool(self.chunks) and self.chunks[-1][NEXT_OFFSET] is None

    @cached_property
    def text(self) -> str | None:
        """None for what is not valid UTF-8."""
        try:
            return codecs.getincrementaldecoder("utf-8")().decode(self.content, self.is_whole)
        except UnicodeDecodeError:
            return None

    @property
    def traits(self) -> set[Trait]:
        # A decoder may drop a byte order mark, which leaves the offsets open. A control character may count as binary.
        text = "" if self.text is None or self.text.startswith("\ufeff") or "\0" in self.text else self.text
        is_long, has_astral = utf16_length(text) > TEXT_CHUNK_UNITS, utf16_length(text[:-1]) > len(text[:-1])
        has: dict[Trait, bool] = {
            "text": bool(text),
            "non-ascii": not text[:-1].isascii(),
            "astral": has_astral,
            "long": len(self.content) > BINARY_CHUNK_BYTES,
            "long-text": is_long,
            "long-astral": is_long and has_astral,
            "binary": self.text is None,
        }
        return {trait for trait, holds in has.items() if holds}


def read_start(project: Project, path: str, most: int = CHUNKS_TO_READ) -> FileStart:
    start, offset = FileStart(project, path), 0
    while offset is not None and len(start.chunks) < most:
        chunk = project.try_read(path, offset=offset, encoding="base64")
        if not chunk.succeeded:
            start.failure = chunk
            break
        if start.chunks and chunk[VERSION] != start.chunks[0][VERSION]:
            start.was_edited = True
            break
        start.chunks.append(chunk)
        offset = chunk[NEXT_OFFSET]
    return start


@dataclass(frozen=True)
class Sample:
    project: Project
    path: str
    traits: frozenset[Trait]
    """Empty for a file that could not be read."""


class FileSurvey:
    """Finding the samples can take thousands of reads, so checks share one survey through `session.kept`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.samples = _survey(session)
        """For each trait, the first existing file that has it; and the first that could not be read."""

    def sample_with(self, trait: Trait, what: str) -> Sample:
        """An existing file, else one that is written for the purpose. `what` describes it to the user."""
        if found := next((each for each in self.samples if trait in each.traits), None):
            return found
        try:
            project = self._session.kept(Scratch).shared()
            path = project.write(project.new_path(), noise(64) if trait == "binary" else _LONG_ASTRAL).path
        except Untested as error:
            remedy = f"name a project with {what} as `fixtures.project` in alticheck.toml"
            # Finding no file at all may be the list's fault, so that does not count as a missing fixture.
            lack = NoFixture if self.samples else Untested
            raise lack(f"it needs {what}, and none was found", remedy=remedy, permission=error.permission) from error
        return Sample(project, path, frozenset([trait]))


def _survey(session: Session) -> list[Sample]:
    bounds = _BY_DEPTH[session.plan.depth]
    if session.plan.depth == "standard" and _can_write(session):
        bounds = _WITH_WRITE_ACCESS
    found: list[Sample] = []
    lacking, reads_left = set(get_args(Trait)), bounds.reads
    for project in islice(_projects(session), bounds.projects):
        share = reads_left if bounds.projects == 1 else reads_left * 3 // 4  # one project must not take them all
        for path in _likeliest_first(_sizes(project, bounds.pages)):
            if share <= 0 or not lacking:
                break
            start = read_start(project, path, min(CHUNKS_TO_READ, share))
            reads = len(start.chunks) or 1
            share, reads_left = share - reads, reads_left - reads
            if start.failure and all(each.traits for each in found):
                found.append(Sample(project, path, frozenset()))
            elif not start.failure and lacking & start.traits:
                found.append(Sample(project, path, frozenset(start.traits)))
                lacking -= start.traits
        if not lacking - {"long-astral"}:
            break
    return found


def _can_write(session: Session) -> bool:
    tools = ("projects.create", "projects.delete", "workspace.file.write")
    return session.guard.allows("write") and all(map(session.offers, tools))


def _projects(session: Session) -> Iterator[Project]:
    """A project that the settings name is the only one."""
    try:
        first = readable_project(session)
    except Untested:
        return
    yield first
    if session.plan.settings.fixtures.project is None:
        yield from (each for each in other_projects(session) if each.id != first.id)


def _sizes(project: Project, most_pages: int) -> dict[str, int]:
    """Each file's size, or 0 if the list shows none. Faults on later pages are ignored: the list has its own checks."""
    sizes: dict[str, int] = {}
    if project.id != readable_project(project.session).id and not project.call("workspace.files.list").succeeded:
        return sizes
    pages = islice(project.file_pages(), most_pages)
    listing = [next(pages)]
    with suppress(Blocked, Violation):
        listing.extend(pages)
    for page in listing:
        paths, entries = project.paths_on(page), page.items(FILES)
        by_name = {name: each.get(SIZE) or 0 for each in entries for name in paths if each.holds(name)}
        sizes |= {path: by_name.get(path, 0) for path in paths}
    # A terminal or a fetch can make a file over its size limit. Whether such a file can be read is open.
    return {path: size for path, size in sizes.items() if size <= FILE_BYTES or _has_a_larger_limit(path)}


def _has_a_larger_limit(path: str) -> bool:
    return path.endswith(".gds") or (path.startswith(f"{ANALYSIS_FOLDER}/") and path.endswith(".json"))


def _likeliest_first(sizes: dict[str, int]) -> list[str]:
    """One file of each suffix before a second of any; large ones first, then non-ASCII names, then small folders."""
    folder_sizes = Counter(map(posixpath.dirname, sizes))
    paths = sorted(sizes, key=lambda path: (-sizes[path], path.isascii(), folder_sizes[posixpath.dirname(path)]))
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    turn_of = {path: next(turns[posixpath.splitext(path)[1].lower()]) for path in paths}
    return sorted(paths, key=turn_of.__getitem__)
