"""What can be judged of reading without changing anything, on files that someone may be editing."""

from collections.abc import Iterator

import pytest

from alticheck.checking import OMIT, Reply, Session, Untested, checks
from alticheck.dialect import kinds
from alticheck.resources.files import ENCODING, LIST_MANIFEST, NEXT_OFFSET, READ_MANIFEST, VERSION
from alticheck.text import utf16_length, utf16_slice
from alticheck.topics.reads.existing_files import CHUNKS_TO_READ, FileStart, FileSurvey, Sample, read_start
from alticheck_contract.codes import REQUIRES_BASE64
from alticheck_contract.limits import BINARY_CHUNK_BYTES, TEXT_CHUNK_UNITS

READ = "workspace.file.read"

_ATTEMPTS = 3


@pytest.fixture
def survey(session: Session) -> FileSurvey:
    return session.kept(FileSurvey)


@checks("read.default-utf8", "read.utf16-chunks", "read.base64-chunks", "read.continuation", tool=READ, depth="smoke")
def test_existing_files_read_alike_in_both_encodings(session: Session, survey: FileSurvey) -> None:
    most = 2 if session.plan.depth == "smoke" else CHUNKS_TO_READ
    shown: set[str] = set()

    for sample in survey.samples or [survey.sample_with("text", "a text file")]:
        if start := _open(sample, most):
            _assert_offsets_count_bytes(start)
            shown |= start.traits & {"long", "binary"}
            if "text" in start.traits and _reads_as_the_same_text(start):
                shown |= start.traits

    if not shown:
        raise Untested("no file stayed as it was while it was read, or could be read as text")
    needs = {
        "read.default-utf8": "text",
        "read.utf16-chunks": "long-astral",
        "read.base64-chunks": "long",
        "read.continuation": "long",
    }
    session.credit_only(READ, *(clause for clause, trait in needs.items() if trait in shown))


def _assert_offsets_count_bytes(start: FileStart) -> None:
    project, end = start.project, 0
    for chunk in start.chunks:
        piece = project.bytes_of(chunk)
        end += len(piece)
        assert chunk[ENCODING] == "base64"
        assert len(piece) <= BINARY_CHUNK_BYTES
        assert chunk[NEXT_OFFSET] in (None, end)

    middle = len(start.content) // 2
    if middle and (chunk_in_the_middle := _read_again(start, middle, "base64")):
        assert chunk_in_the_middle.ok
        piece, rest = project.bytes_of(chunk_in_the_middle), start.content[middle:]
        assert piece and piece[: len(rest)] == rest[: len(piece)], "the bytes from that offset on"


def _reads_as_the_same_text(start: FileStart) -> bool:
    """False if the file changed, or the server takes it for binary: what counts as that is open."""
    offset, length = 0, utf16_length(start.text or "")
    while offset is not None and offset < length:
        chunk = _read_again(start, offset or OMIT)
        if chunk is None or (not offset and chunk.has_code(REQUIRES_BASE64)):
            return False
        end = offset + _assert_text_at(start, chunk, offset)
        assert chunk[ENCODING] == "utf-8"
        offset = chunk[NEXT_OFFSET]
        assert offset in (None, end)
        assert offset is not None or end >= length, "a continuation, as there is more in base64"
        assert end <= length or not start.is_whole, "no more than there is in base64"
    return True


def _assert_text_at(start: FileStart, chunk: Reply, offset: int) -> int:
    """Returns the chunk's length."""
    assert chunk.ok
    piece, rest = start.project.text_of(chunk), utf16_slice(start.text or "", offset)
    common = min(utf16_length(piece), utf16_length(rest))
    assert utf16_length(piece) <= TEXT_CHUNK_UNITS
    assert common and utf16_slice(piece, 0, common) == utf16_slice(rest, 0, common), (
        f"the text that base64 shows from UTF-16 unit {offset} on"
    )
    return utf16_length(piece)


@checks("read.utf16-chunks", tool=READ)
def test_offset_in_an_existing_text_counts_utf16_units(survey: FileSurvey) -> None:
    for sample in survey.samples:  # without an emoji, a file still tells UTF-16 units from bytes
        if "non-ascii" in sample.traits and "astral" not in sample.traits:
            _offsets_count_units(sample)

    if not _offsets_count_units(survey.sample_with("astral", "a text file with an emoji")):
        raise Untested("the file with an emoji changed while it was read, or counts as binary")


def _offsets_count_units(sample: Sample) -> bool:
    start = _open(sample)
    if start is None or start.text is None or not sample.traits & start.traits & {"astral", "non-ascii"}:
        return False
    text, widest = start.text, "\uffff" if "astral" in start.traits else "\x7f"
    after_the_first = next(at for at, each in enumerate(text, 1) if each > widest)
    for offset in dict.fromkeys(utf16_length(text[:at]) for at in (after_the_first, len(text) - 1)):
        chunk = _read_again(start, offset, "utf-8")
        if chunk is None or chunk.has_code(REQUIRES_BASE64):
            return False
        end = offset + _assert_text_at(start, chunk, offset)
        assert chunk[NEXT_OFFSET] in (None, end)
    return True


@checks("read.requires-base64", tool=READ)
def test_existing_binary_file_needs_base64(survey: FileSurvey) -> None:
    start = _open(survey.sample_with("binary", "a binary file"))

    for encoding in ("utf-8", OMIT):
        chunk = _read_again(start, OMIT, encoding) if start and start.text is None else None
        if chunk is None:
            raise Untested("the binary file changed while it was read")
        assert chunk.has_code(REQUIRES_BASE64), REQUIRES_BASE64


@checks("read.snapshot", tool=READ)
def test_existing_chunks_carry_their_snapshot(survey: FileSurvey) -> None:
    found = [each for each in survey.samples if each.traits] or [survey.sample_with("long", "a file")]
    versions: dict[bytes, str] = {}

    for sample in found:
        for manifest, start, text in _reads_of_one_manifest(sample):
            chunks = [*start.chunks, *([text] if text.succeeded else [])]
            assert not start.was_edited and len({each[VERSION] for each in chunks}) == 1, "one `version` for a file"
            assert kinds.sha256(chunks[0][VERSION]), "a full SHA-256 as `version`"
            assert {each[READ_MANIFEST] for each in chunks} == {manifest}, "the `manifestVersion` that files.list gives"
            versions[start.content] = chunks[0][VERSION]

    if not versions:
        raise Untested("the project kept changing while it was read")
    assert len(set(versions.values())) == len(versions), "another `version` for other content"


def _reads_of_one_manifest(sample: Sample) -> Iterator[tuple[str, FileStart, Reply]]:
    """At most one set of reads, during which the list showed no change."""
    project = sample.project
    for _ in range(_ATTEMPTS):
        manifest = next(project.file_pages())[LIST_MANIFEST]
        start, text = read_start(project, sample.path, 2), project.try_read(sample.path)
        if start.chunks and next(project.file_pages())[LIST_MANIFEST] == manifest:
            yield manifest, start, text
            return


@checks("read.path-limits", tool=READ)
def test_existing_file_is_not_read_from_outside_the_workspace(survey: FileSurvey) -> None:
    sample = survey.sample_with("text", "a text file")
    sample.project.try_read(sample.path, encoding="base64").require()

    for path in (f"../{sample.path}", f"rtl/../../{sample.path}"):
        assert sample.project.try_read(path, encoding="base64").refused


def _open(sample: Sample, most: int = CHUNKS_TO_READ) -> FileStart | None:
    """None if someone removed the file, or keeps changing it."""
    project = sample.project
    for _ in range(_ATTEMPTS):
        start = read_start(project, sample.path, most)
        if start.failure and not _has_changed(start):
            assert start.failure.ok
        if not (start.failure or start.was_edited):
            return start
    return None


def _read_again(start: FileStart, offset: object, encoding: object = OMIT) -> Reply | None:
    """None if the file is no longer the one that was opened."""
    chunk = start.project.try_read(start.path, offset=offset, encoding=encoding)
    if chunk.succeeded:
        return chunk if chunk[VERSION] == start.chunks[0][VERSION] else None
    return None if chunk.refused and _has_changed(start) else chunk


def _has_changed(start: FileStart) -> bool:
    now = start.project.try_read(start.path, encoding="base64")
    if now.succeeded:
        return not start.chunks or now[VERSION] != start.chunks[0][VERSION]
    return now.refused and start.path not in start.project.paths()
