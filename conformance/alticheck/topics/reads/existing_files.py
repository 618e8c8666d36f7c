"""Finding, among files that the run did not write, the few that can show the most of reading."""

import codecs
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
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
_BESIDE_SCRATCH_FILES = _Bounds(1, 20, 24)
"""What these reads do not find can be written."""

_LONG_ASTRAL = "😀é" + numbered_text(2 * TEXT_CHUNK_UNITS)


@dataclass
class Opening:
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


def read_opening(project: Project, path: str, most: int = CHUNKS_TO_READ) -> Opening:
    opening, offset = Opening(project, path), 0
    while offset is not None and len(opening.chunks) < most:
        chunk = project.try_read(path, offset=offset, encoding="base64")
        if not chunk.succeeded:
            opening.failure = chunk
            break
        if opening.chunks and chunk[VERSION] != opening.chunks[0][VERSION]:
            opening.was_edited = True
            break
        opening.chunks.append(chunk)
        offset = chunk[NEXT_OFFSET]
    return opening


@dataclass(frozen=True)
class Sample:
    project: Project
    path: str
    traits: frozenset[Trait]
    """Empty for a file that could not be read."""


def samples(session: Session) -> list[Sample]:
    """For each trait, the first existing file that has it; and the first that could not be read."""
    return session.kept(_survey)


def sample_with(session: Session, trait: Trait, what: str) -> Sample:
    """An existing file, else one that is written for the purpose. `what` describes it to the user."""
    if found := next((each for each in samples(session) if trait in each.traits), None):
        return found
    try:
        project = session.kept(Scratch).shared()
        path = project.write(project.new_path(), noise(64) if trait == "binary" else _LONG_ASTRAL).path
    except Untested as error:
        remedy = f"name a project with {what} as `fixtures.project` in alticheck.toml"
        # A broken list can hide every file, but cannot then leave the tool without a verdict unnoticed.
        lack = NoFixture if samples(session) else Untested
        raise lack(f"it needs {what}, and none was found", remedy=remedy, permission=error.permission) from error
    return Sample(project, path, frozenset([trait]))


def _survey(session: Session) -> list[Sample]:
    bounds = _BY_DEPTH[session.plan.depth]
    if session.plan.depth == "standard" and _can_write(session):
        bounds = _BESIDE_SCRATCH_FILES
    found: list[Sample] = []
    lacking, reads_left = set(get_args(Trait)), bounds.reads
    for project in islice(_projects(session), bounds.projects):
        share = reads_left if bounds.projects == 1 else reads_left * 3 // 4  # one project must not take them all
        for path in _likeliest_first(_sizes(project, bounds.pages)):
            if share <= 0 or not lacking:
                break
            opening = read_opening(project, path, min(CHUNKS_TO_READ, share))
            reads = len(opening.chunks) or 1
            share, reads_left = share - reads, reads_left - reads
            if opening.failure and all(each.traits for each in found):
                found.append(Sample(project, path, frozenset()))
            elif not opening.failure and lacking & opening.traits:
                found.append(Sample(project, path, frozenset(opening.traits)))
                lacking -= opening.traits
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
    """By path; 0 where the list shows none. A fault of the list is left to the checks of the list."""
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
    # Whether a file past its limit, which only a terminal or a fetch can make, can be read is open.
    return {path: size for path, size in sizes.items() if size <= FILE_BYTES or has_a_larger_limit(path)}


def has_a_larger_limit(path: str) -> bool:
    return path.endswith(".gds") or (path.startswith(f"{ANALYSIS_FOLDER}/") and path.endswith(".json"))


def _likeliest_first(sizes: dict[str, int]) -> list[str]:
    """One file of each suffix before a second of any; large ones first, then those that stand out."""
    crowds = Counter(map(posixpath.dirname, sizes))
    paths = sorted(sizes, key=lambda path: (-sizes[path], path.isascii(), crowds[posixpath.dirname(path)]))
    by_suffix: defaultdict[str, int] = defaultdict(int)
    turns = {}
    for path in paths:
        suffix = posixpath.splitext(path)[1].lower()
        turns[path] = by_suffix[suffix]
        by_suffix[suffix] += 1
    return sorted(paths, key=turns.__getitem__)
