"""What can be judged of reading without changing anything, on files that someone may be editing."""

from collections.abc import Iterator

from alticheck.checking import OMIT, Reply, Session, Untested, checks
from alticheck.dialect import kinds
from alticheck.resources.files import ENCODING, LIST_MANIFEST, NEXT_OFFSET, READ_MANIFEST, VERSION
from alticheck.text import utf16_length, utf16_slice
from alticheck.topics.reads.existing_files import CHUNKS_TO_READ, Opening, Sample, read_opening, sample_with, samples
from alticheck_contract import tool_named
from alticheck_contract.codes import REQUIRES_BASE64
from alticheck_contract.limits import BINARY_CHUNK_BYTES, TEXT_CHUNK_UNITS

READ = "workspace.file.read"

_ATTEMPTS = 3


@checks("read.default-utf8", "read.utf16-chunks", "read.base64-chunks", "read.continuation", tool=READ, depth="smoke")
def test_existing_files_read_alike_in_both_encodings(session: Session) -> None:
    most = 2 if session.plan.depth == "smoke" else CHUNKS_TO_READ
    shown: set[str] = set()

    for sample in samples(session) or [sample_with(session, "text", "a text file")]:
        if opening := _open(sample, most):
            _bytes_are_counted(opening)
            shown |= opening.traits & {"long", "binary"}
            if "text" in opening.traits and _reads_as_the_same_text(opening):
                shown |= opening.traits

    if not shown:
        raise Untested("no file stayed as it was while it was read, or could be read as text")
    needs = {
        "read.default-utf8": "text",
        "read.utf16-chunks": "long-astral",
        "read.base64-chunks": "long",
        "read.continuation": "long",
    }
    session.record.judged[tool_named(READ).name] = {clause for clause, trait in needs.items() if trait in shown}


def _bytes_are_counted(opening: Opening) -> None:
    project, end = opening.project, 0
    for chunk in opening.chunks:
        piece = project.bytes_of(chunk)
        end += len(piece)
        assert chunk[ENCODING] == "base64"
        assert len(piece) <= BINARY_CHUNK_BYTES
        assert chunk[NEXT_OFFSET] in (None, end)

    middle = len(opening.content) // 2
    if middle and (chunk_in_the_middle := _read_again(opening, middle, "base64")):
        assert chunk_in_the_middle.ok
        piece, rest = project.bytes_of(chunk_in_the_middle), opening.content[middle:]
        assert piece and piece[: len(rest)] == rest[: len(piece)], "the bytes from that offset on"


def _reads_as_the_same_text(opening: Opening) -> bool:
    """False if the file changed, or the server takes it for binary: what counts as that is open."""
    offset, length = 0, utf16_length(opening.text or "")
    while offset is not None and offset < length:
        chunk = _read_again(opening, offset or OMIT)
        if chunk is None or (not offset and chunk.has_code(REQUIRES_BASE64)):
            return False
        end = offset + _holds_the_text(opening, chunk, offset)
        assert chunk[ENCODING] == "utf-8"
        offset = chunk[NEXT_OFFSET]
        assert offset in (None, end)
        assert offset is not None or end >= length, "a continuation, as there is more in base64"
        assert end <= length or not opening.is_whole, "no more than there is in base64"
    return True


def _holds_the_text(opening: Opening, chunk: Reply, offset: int) -> int:
    """Gives the chunk's length."""
    assert chunk.ok
    piece, rest = opening.project.text_of(chunk), utf16_slice(opening.text or "", offset)
    common = min(utf16_length(piece), utf16_length(rest))
    assert utf16_length(piece) <= TEXT_CHUNK_UNITS
    assert common and utf16_slice(piece, 0, common) == utf16_slice(rest, 0, common), (
        f"the text that base64 shows from UTF-16 unit {offset} on"
    )
    return utf16_length(piece)


@checks("read.utf16-chunks", tool=READ)
def test_offset_in_an_existing_text_counts_utf16_units(session: Session) -> None:
    for sample in samples(session):  # this much tells units from bytes, where there is no emoji to tell more
        if "non-ascii" in sample.traits and "astral" not in sample.traits:
            _offsets_count_units(sample)

    if not _offsets_count_units(sample_with(session, "astral", "a text file with an emoji")):
        raise Untested("the file with an emoji changed while it was read, or counts as binary")


def _offsets_count_units(sample: Sample) -> bool:
    opening = _open(sample)
    if opening is None or opening.text is None or not sample.traits & opening.traits & {"astral", "non-ascii"}:
        return False
    text, widest = opening.text, "\uffff" if "astral" in opening.traits else "\x7f"
    after_the_first = next(at for at, each in enumerate(text, 1) if each > widest)
    for offset in dict.fromkeys(utf16_length(text[:at]) for at in (after_the_first, len(text) - 1)):
        chunk = _read_again(opening, offset, "utf-8")
        if chunk is None or chunk.has_code(REQUIRES_BASE64):
            return False
        end = offset + _holds_the_text(opening, chunk, offset)
        assert chunk[NEXT_OFFSET] in (None, end)
    return True


@checks("read.requires-base64", tool=READ)
def test_existing_binary_file_needs_base64(session: Session) -> None:
    opening = _open(sample_with(session, "binary", "a binary file"))

    for encoding in ("utf-8", OMIT):
        chunk = _read_again(opening, OMIT, encoding) if opening and opening.text is None else None
        if chunk is None:
            raise Untested("the binary file changed while it was read")
        assert chunk.has_code(REQUIRES_BASE64), REQUIRES_BASE64


@checks("read.snapshot", tool=READ)
def test_existing_chunks_carry_their_snapshot(session: Session) -> None:
    found = [each for each in samples(session) if each.traits] or [sample_with(session, "long", "a file")]
    versions: dict[bytes, str] = {}

    for sample in found:
        for manifest, opening, text in _reads_of_one_manifest(sample):
            chunks = [*opening.chunks, *([text] if text.succeeded else [])]
            assert not opening.was_edited and len({each[VERSION] for each in chunks}) == 1, "one `version` for a file"
            assert kinds.sha256(chunks[0][VERSION]), "a full SHA-256 as `version`"
            assert {each[READ_MANIFEST] for each in chunks} == {manifest}, "the `manifestVersion` that files.list gives"
            versions[opening.content] = chunks[0][VERSION]

    if not versions:
        raise Untested("the project kept changing while it was read")
    assert len(set(versions.values())) == len(versions), "another `version` for other content"


def _reads_of_one_manifest(sample: Sample) -> Iterator[tuple[str, Opening, Reply]]:
    """At most one set of reads, during which the list showed no change."""
    project = sample.project
    for _ in range(_ATTEMPTS):
        manifest = next(project.file_pages())[LIST_MANIFEST]
        opening, text = read_opening(project, sample.path, 2), project.try_read(sample.path)
        if opening.chunks and next(project.file_pages())[LIST_MANIFEST] == manifest:
            yield manifest, opening, text
            return


@checks("read.path-limits", tool=READ)
def test_existing_file_is_not_read_from_outside_the_workspace(session: Session) -> None:
    sample = sample_with(session, "text", "a text file")
    sample.project.try_read(sample.path, encoding="base64").require()

    for path in (f"../{sample.path}", f"rtl/../../{sample.path}"):
        assert sample.project.try_read(path, encoding="base64").refused


def _open(sample: Sample, most: int = CHUNKS_TO_READ) -> Opening | None:
    """None if someone removed the file, or keeps changing it."""
    project = sample.project
    for _ in range(_ATTEMPTS):
        opening = read_opening(project, sample.path, most)
        if opening.failure and not _has_changed(opening):
            assert opening.failure.ok
        if not (opening.failure or opening.was_edited):
            return opening
    return None


def _read_again(opening: Opening, offset: object, encoding: object = OMIT) -> Reply | None:
    """None if the file is no longer the one that was opened."""
    chunk = opening.project.try_read(opening.path, offset=offset, encoding=encoding)
    if chunk.succeeded:
        return chunk if chunk[VERSION] == opening.chunks[0][VERSION] else None
    return None if chunk.refused and _has_changed(opening) else chunk


def _has_changed(opening: Opening) -> bool:
    now = opening.project.try_read(opening.path, encoding="base64")
    if now.succeeded:
        return not opening.chunks or now[VERSION] != opening.chunks[0][VERSION]
    return now.refused and opening.path not in opening.project.paths()
