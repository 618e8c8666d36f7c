"""What can be judged of reading without changing anything, on files that someone may be editing."""

from alticheck.checking import Project, Scratch, Session, Untested, checks
from alticheck.workspace.existing import readable_project
from alticheck.workspace.files import ENCODING, NEXT_OFFSET, VERSION
from alticheck.workspace.text import as_decoded, utf16_length, utf16_slice
from alticheck_contract.limits import BINARY_CHUNK_BYTES, TEXT_CHUNK_UNITS

_FILES_TO_READ = 12
_CHUNKS_TO_READ = 4


@checks(
    "read.default-utf8",
    "read.utf16-chunks",
    "read.base64-chunks",
    "read.continuation",
    tool="workspace.file.read",
    depth="smoke",
)
def test_existing_files_read_alike_in_both_encodings(session: Session) -> None:
    project = _project_with_files(session)
    paths = project.paths_on(next(project.file_pages()))

    for path in paths[:: max(1, len(paths) // _FILES_TO_READ)][: 1 if session.plan.depth == "smoke" else None]:
        _compare_encodings(project, path)


def _compare_encodings(project: Project, path: str) -> None:
    first = project.try_read(path, encoding="base64")
    if first.refused and path not in project.paths():
        return  # someone removed it meanwhile
    assert first.ok
    content, chunk = b"", first
    for _ in range(_CHUNKS_TO_READ):
        if not chunk.succeeded or chunk[VERSION] != first[VERSION]:
            return
        piece = project.bytes_of(chunk)
        content += piece
        assert len(piece) <= BINARY_CHUNK_BYTES
        assert chunk[NEXT_OFFSET] in (None, len(content))
        if chunk[NEXT_OFFSET] is None:
            break
        chunk = project.try_read(path, offset=len(content), encoding="base64")
    text = project.try_read(path)
    if text.succeeded and text[VERSION] == first[VERSION]:
        piece_of_text = project.text_of(text)
        decoded = as_decoded(content.decode(errors="ignore"), piece_of_text)
        common = min(utf16_length(piece_of_text), utf16_length(decoded))
        assert text[ENCODING] == "utf-8"
        assert utf16_length(piece_of_text) <= TEXT_CHUNK_UNITS
        assert text[NEXT_OFFSET] in (None, utf16_length(piece_of_text))
        assert utf16_slice(piece_of_text, 0, common) == utf16_slice(decoded, 0, common), "the same content as in base64"


def _project_with_files(session: Session) -> Project:
    try:
        project = readable_project(session)
        if project.paths_on(next(project.file_pages())):
            return project
    except Untested:
        pass
    project = session.kept(Scratch).shared()
    project.write("alu.sv", "module alu; endmodule")
    return project
