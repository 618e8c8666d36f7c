"""Reads that race with writes, and writes that race for one file. Each topic's scenarios hold its other races."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from alticheck.checking import Connection, Project, Reply, Untested, checks
from alticheck.resources.files import READ_MANIFEST, VERSION
from alticheck.text import numbered_text
from alticheck.topics.files.saved_files import WRITE
from alticheck.topics.racing import race
from alticheck.topics.search import driver as search
from alticheck_contract.limits import TEXT_CHUNK_UNITS

_WRITERS = 4
_REWRITES = 6
_MOST_READS = 24


@dataclass(frozen=True)
class _Snapshot:
    text: str
    version: str
    manifest: str


def _while_rewritten(
    project: Project, path: str, texts: list[str], read: Callable[[Project, _Snapshot, int], Reply]
) -> tuple[list[_Snapshot], list[Reply]]:
    """One connection saves each text in turn while another reads. `read` gets the latest snapshot that is known.

    The writer is the only one, so its own read after each write tells which versions belong to which text.
    """
    project.session.need_http("a race")
    saved, generation = project.write(path, texts[0]), project.current_generation()
    project.text_of(project.try_read(path, encoding="utf-8"))
    snapshots, is_written = [_Snapshot(texts[0], saved.version, saved.manifest)], Event()

    def rewrite(view: Project) -> None:
        for text in texts[1:]:
            last = snapshots[-1]
            arguments = view.write_arguments(path, text, file_version=last.version, manifest=last.manifest)
            view.do(WRITE, arguments | {"generation": generation})
            chunk = view.try_read(path, encoding="base64")
            snapshots.append(_Snapshot(text, chunk[VERSION], chunk[READ_MANIFEST]))

    def take_part(connection: Connection, index: int) -> list[Reply]:
        view = project.seen_by(connection)
        if index:
            return [read(view, snapshots[-1], n) for n in range(_MOST_READS) if n < 2 or not is_written.is_set()]
        try:
            rewrite(view)
        finally:
            is_written.set()
        return []

    return snapshots, race(project.session, 2, take_part)[1]


@checks("read.snapshot", tool="workspace.file.read")
def test_chunk_carries_its_own_versions_while_another_connection_writes(project: Project) -> None:
    path, filler = project.new_path(), numbered_text(TEXT_CHUNK_UNITS)
    texts = [f"text {each} opens {filler} text {each} ends" for each in range(_REWRITES)]

    def read(view: Project, _: _Snapshot, number: int) -> Reply:
        return view.try_read(path, offset=number % 2 * TEXT_CHUNK_UNITS, encoding="utf-8")

    snapshots, replies = _while_rewritten(project, path, texts, read)

    assert all(each.succeeded or each.refused for each in replies), "a chunk or a refusal for each read"
    for chunk in (each for each in replies if each.succeeded):
        rests = {(each.version, each.manifest): each.text[chunk.sent["offset"] :] for each in snapshots}
        rest = rests.get((chunk[VERSION], chunk[READ_MANIFEST]))
        assert rest is not None, "a `version` and a `manifestVersion` of one snapshot"
        text = project.text_of(chunk)
        assert text and rest.startswith(text), "the text of the version that the chunk carries"
    assert project.try_read(path).ok
    if not any(each.succeeded for each in replies):
        raise Untested("every read was refused while the file was being rewritten", remedy="serve reads during writes")


@checks("search.snapshot", tool=search.SEARCH)
def test_search_answers_for_its_manifest_while_another_connection_writes(project: Project) -> None:
    path, generation = project.new_path(), project.current_generation()
    texts = ["needle\n" * (each + 1) for each in range(_REWRITES)]

    def read(view: Project, latest: _Snapshot, _: int) -> Reply:
        return search.try_search(view, "needle", manifestVersion=latest.manifest, paths=[path], generation=generation)

    snapshots, replies = _while_rewritten(project, path, texts, read)

    assert all(each.succeeded or each.refused for each in replies), "matches or a refusal for each search"
    expected = {each.manifest: each.text.count("needle") for each in snapshots}
    for page in [*(each for each in replies if each.succeeded), read(project, snapshots[-1], 0).require()]:
        found, most = len(search.matches_on(page)), expected[page.sent["manifestVersion"]]
        assert found == most or (found < most and page.get(search.NEXT_CURSOR)), "the matches of the manifest sent"


@checks("file.current-manifest", "file.current-version", tool=WRITE)
def test_of_writers_with_one_version_at_most_one_wins(project: Project) -> None:
    project.session.need_http("a race")
    path = project.write(project.new_path(), "before the race").path
    generation = {"generation": project.current_generation()}
    calls = [project.write_arguments(path, f"writer {each}") | generation for each in range(_WRITERS)]

    replies = race(project.session, _WRITERS, lambda by, index: project.seen_by(by).call(WRITE, calls[index]))

    assert all(each.succeeded or each.refused for each in replies), "a result or a conflict for each"
    saved = [each.sent["content"] for each in replies if each.succeeded] or ["before the race"]
    assert len(saved) == 1, "at most one winner"
    assert project.content(path, saved[0]) == saved[0]
    project.write(path, "after the race")
