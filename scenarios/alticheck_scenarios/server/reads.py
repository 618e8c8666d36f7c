"""Reading a file: encodings, chunks, offsets and snapshots."""

from collections.abc import Iterator

import pytest

from alticheck.calls.paging import pages
from alticheck.checking import OMIT, Control, Project, Reply, checks
from alticheck.dialect import kinds
from alticheck.resources.files import ENCODING, NEXT_OFFSET, READ_MANIFEST, VERSION
from alticheck.text import as_decoded, ends_inside_pair, noise, numbered_text, utf16_join, utf16_length
from alticheck.topics.racing import twins
from alticheck.topics.reads.samples import analysis_result, gds
from alticheck.topics.replies import assert_ok
from alticheck_contract.codes import REQUIRES_BASE64
from alticheck_contract.limits import BINARY_CHUNK_BYTES, FILE_BYTES, TEXT_CHUNK_UNITS

READ = "workspace.file.read"


@checks("read.default-utf8", "read.continuation", "read.snapshot", tool=READ, depth="smoke")
def test_small_file_is_read_as_utf8_by_default(project: Project) -> None:
    saved = project.write("alu.sv", "module alu; endmodule\n")

    chunk = project.try_read("alu.sv")

    assert chunk.ok
    assert chunk[ENCODING] == "utf-8"
    assert project.text_of(chunk) == "module alu; endmodule\n"
    assert chunk[NEXT_OFFSET] is None
    assert kinds.sha256(chunk[VERSION]), "a full SHA-256 as `version`"
    assert chunk[READ_MANIFEST] == project.snapshot()[0], "the `manifestVersion` that files.list gives"
    assert project.try_read(saved.path, encoding="base64")[VERSION] == chunk[VERSION]


@checks("read.utf16-chunks", "read.continuation", tool=READ, depth="smoke")
def test_offset_counts_utf16_units(project: Project) -> None:
    chunk = _save_and_read(project, "emoji.txt", "😀éabcdef", offset=3)

    assert chunk.ok
    assert project.text_of(chunk) == "abcdef", 'offset 3 of "😀éabcdef" to give "abcdef"'


TEXTS = {
    "at-limit": numbered_text(TEXT_CHUNK_UNITS),
    "past-limit": numbered_text(TEXT_CHUNK_UNITS + 1),
    "two-full-chunks": numbered_text(2 * TEXT_CHUNK_UNITS),
    "astral": "".join(chr(0x1F300 + each % 700) for each in range(TEXT_CHUNK_UNITS + 100)),
    "pair-on-the-edge": numbered_text(TEXT_CHUNK_UNITS - 1) + "😀" + numbered_text(TEXT_CHUNK_UNITS),
    "three-byte": "".join(chr(0x4E00 + each % 9973) for each in range(TEXT_CHUNK_UNITS + 100)),
    "escapes": "".join(f'"\\\r\n\t{each}' for each in range(4000)),
    "marks": "\ufeff e\u0301\r\n\u2028 \ufffd \ufeff trailing  \n\n",
    "empty": "",
}


@checks("read.utf16-chunks", "read.continuation", "read.snapshot", tool=READ)
@pytest.mark.parametrize("kind", TEXTS)
def test_text_chunks_join_to_the_file(project: Project, kind: str) -> None:
    first = _save_and_read(project, "text.txt", TEXTS[kind], offset=0, encoding="utf-8")
    pieces: list[str] = []
    tags = set()

    for chunk in _chunks(project, first):
        pieces.append(project.text_of(chunk))
        tags.add((chunk[VERSION], chunk[READ_MANIFEST]))
        assert utf16_length(pieces[-1]) <= TEXT_CHUNK_UNITS
        assert chunk[NEXT_OFFSET] in (None, sum(map(utf16_length, pieces)))

    joined = utf16_join(pieces)
    assert joined == as_decoded(TEXTS[kind], joined)
    if joined != TEXTS[kind]:
        project.session.advise("A file's byte order mark is not read, so a client that writes the text back drops it.")
    assert len(tags) == 1, "the same `version` and `manifestVersion` on every chunk"
    if any(map(ends_inside_pair, pieces)):
        project.session.advise(
            "A chunk ends inside a surrogate pair. That is legal, but common clients cannot parse it."
        )


@checks("read.base64-chunks", "read.continuation", "read.snapshot", tool=READ)
@pytest.mark.parametrize("size", [0, 1, BINARY_CHUNK_BYTES, BINARY_CHUNK_BYTES + 1, 3 * BINARY_CHUNK_BYTES - 1])
def test_base64_chunks_join_to_the_file(project: Project, size: int) -> None:
    content = noise(size)
    project.write("blob.bin", content)
    joined, tags = b"", set()

    for chunk in _chunks(project, project.try_read("blob.bin", offset=0, encoding="base64")):
        piece = project.bytes_of(chunk)
        joined += piece
        tags.add((chunk[ENCODING], chunk[VERSION], chunk[READ_MANIFEST]))
        assert len(piece) <= BINARY_CHUNK_BYTES
        assert chunk[NEXT_OFFSET] in (None, len(joined))

    assert joined == content
    assert [tag[0] for tag in tags] == ["base64"], "one `encoding`, `version` and `manifestVersion` on every chunk"


@checks("read.base64-chunks", tool=READ, depth="smoke")
def test_base64_offset_counts_bytes(project: Project) -> None:
    content = "😀é and more".encode()
    project.write("emoji.txt", content)

    chunk = project.try_read("emoji.txt", offset=5, encoding="base64")

    assert chunk.ok
    assert project.bytes_of(chunk) == content[5:]


@checks("message.response-size", "read.continuation", tool=READ)
def test_control_characters_fit_the_response(project: Project) -> None:
    content = "\x7f" + "\x01\x02\x1b" * (TEXT_CHUNK_UNITS // 2)
    project.write("control.txt", content.encode())

    first = project.try_read("control.txt")

    if first.has_code(REQUIRES_BASE64):  # what counts as binary is open
        project.session.credit_only(READ)
    else:
        assert first.ok
        assert project.read("control.txt") == content


@checks("read.snapshot", tool=READ)
@pytest.mark.parametrize("encoding", ["utf-8", "base64"])
def test_change_in_mid_read_shows(project: Project, encoding: str) -> None:
    old = numbered_text(2 * TEXT_CHUNK_UNITS)
    new = old.replace(" ", "\n")
    project.write("long.txt", old)
    first = project.try_read("long.txt", encoding=encoding)
    offset = first[NEXT_OFFSET]
    assert offset is not None, "a continuation, as the file is longer than a chunk"

    _other_connection(project).write("long.txt", new)
    second = project.try_read("long.txt", offset=offset, encoding=encoding)

    assert second.ok
    piece = _piece(project, second, encoding)
    changed = not old[offset:].startswith(piece)
    assert (second[VERSION] != first[VERSION]) == changed, "a new `version` exactly if the chunk has new content"
    assert (second[READ_MANIFEST] != first[READ_MANIFEST]) == changed, "`manifestVersion` to go with the content"
    assert new.startswith(_piece(project, project.try_read("long.txt", encoding=encoding), encoding)), "the new content"


@checks("read.snapshot", tool=READ)
def test_change_of_another_file_shows_in_the_manifest(project: Project) -> None:
    project.write("alu.sv", "module alu; endmodule")
    before = project.try_read("alu.sv")

    _other_connection(project).write("other.txt", project.session.unique())
    after = project.try_read("alu.sv")

    assert after[VERSION] == before[VERSION]
    assert after[READ_MANIFEST] == project.snapshot()[0], "the `manifestVersion` that files.list gives"


@checks("read.snapshot", tool=READ, needs=["fault:change-file"])
@pytest.mark.parametrize("point", ["before", "after"])
def test_change_during_a_call_keeps_chunk_and_version_together(project: Project, control: Control, point: str) -> None:
    old = project.write("racy.txt", "old text")

    with control.fault(READ, point, "change-file", projectId=project.id, path=old.path, content="new text") as fault:
        chunk = project.try_read(old.path)
        fault.require_fired()

    assert chunk.ok
    assert (project.text_of(chunk), chunk[VERSION] == old.version, chunk[READ_MANIFEST] == old.manifest) in (
        ("old text", True, True),
        ("new text", False, False),
    ), "a chunk with the versions that it came from"


BINARY = {
    "invalid-at-start": noise(64),
    "invalid-in-a-later-chunk": numbered_text(2 * TEXT_CHUNK_UNITS).encode() + b"\xff",
    "cut-sequence": b"caf\xc3",
}


@checks("read.requires-base64", tool=READ)
@pytest.mark.parametrize("kind", BINARY)
def test_binary_file_needs_base64(project: Project, kind: str) -> None:
    project.write("binary.txt", BINARY[kind])
    project.try_read("binary.txt", encoding="base64").require()

    for encoding in ("utf-8", OMIT):
        assert project.try_read("binary.txt", encoding=encoding).has_code(REQUIRES_BASE64), REQUIRES_BASE64


@checks("read.requires-base64", "read.base64-chunks", tool=READ)
@pytest.mark.parametrize("kind", ["gds", "analysis"])
def test_large_text_needs_base64(project: Project, kind: str) -> None:
    size = FILE_BYTES + 1
    path, content = ("large.gds", numbered_text(size).encode()) if kind == "gds" else analysis_result(size)
    if not project.try_write(path, content).ok:
        project.write(path, gds(size) if kind == "gds" else content)  # a server may insist on a real GDS header
        content = gds(size)

    end = project.try_read(path, offset=size - 100, encoding="base64")

    assert end.ok
    assert project.bytes_of(end) == content[-100:]
    assert project.try_read(path).has_code(REQUIRES_BASE64), REQUIRES_BASE64


@checks("read.requires-base64", "read.utf16-chunks", tool=READ)
@pytest.mark.parametrize("kind", ["ordinary", "analysis"])
def test_text_of_one_mib_is_read_as_utf8(project: Project, kind: str) -> None:
    path, content = (
        ("full.txt", numbered_text(FILE_BYTES).encode()) if kind == "ordinary" else analysis_result(FILE_BYTES)
    )
    project.write(path, content.decode())

    end = project.try_read(path, offset=FILE_BYTES - 100)

    assert end.ok
    assert project.text_of(end) == content[-100:].decode()


@checks("read.path-limits", tool=READ)
def test_path_that_leaves_the_workspace_is_refused(project: Project) -> None:
    name = project.write(f"{project.session.unique()}.txt", "inside").path
    project.try_read(name).require()

    for path in (f"../{name}", f"rtl/../../{name}", f"../../../../{name}"):
        assert project.try_read(path).refused


@checks("read.path-limits", tool=READ)
def test_paths_are_limited_as_for_writes(project: Project) -> None:
    name = project.write(f"odd/{project.session.unique()}.txt", "plain").path
    aliases = [f"./{name}", f"/{name}", name.replace("/", "//"), name.replace("/", "\\"), f"odd/../{name}"]
    unusual = ["odd/with space.txt", "odd/größe_日本.txt", "odd/a..b.txt", "odd/.hidden", f"odd/{'long/' * 40}x.txt"]

    for path in aliases:
        if not (read := project.try_read(path)).refused:
            assert read.ok
            written = project.try_write(path, project.session.unique(), file_version=project.version(name))
            assert not written.refused, "a refusal of a path that file.write refuses"
            written.require()
    for path in unusual:
        if project.try_write(path, "unusual").succeeded:
            assert project.try_read(path).ok, "to read a path that file.write took"


@checks("read.continuation", tool=READ)
def test_missing_file_is_refused(project: Project) -> None:
    project.try_read(project.write("alu.sv", "module alu; endmodule").path).require()

    assert project.try_read(project.new_path()).refused


def _save_and_read(project: Project, path: str, text: str, **arguments: object) -> Reply:
    """Save as base64, which a write that alters text cannot affect. If the file then counts as binary, save as text."""
    project.write(path, text.encode())
    chunk = project.try_read(path, **arguments)
    if chunk.has_code(REQUIRES_BASE64):
        project.write(path, text)
        chunk = project.try_read(path, **arguments)
    return chunk


def _chunks(project: Project, first: Reply) -> Iterator[Reply]:
    def read(offset: object) -> Reply:
        return assert_ok(first if offset is OMIT else project.call(READ, {**first.sent, "offset": offset}))

    return pages(read, NEXT_OFFSET, "read.continuation")


def _other_connection(project: Project) -> Project:
    session = project.session
    return project if session.target.transport == "stdio" else project.seen_by(twins(session, 1)[0])


def _piece(project: Project, chunk: Reply, encoding: str) -> str:
    return project.text_of(chunk) if encoding == "utf-8" else project.bytes_of(chunk).decode(errors="replace")
