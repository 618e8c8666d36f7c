"""Writing, deleting and renaming files under their versions."""

from functools import partial
from typing import Any

import pytest

from alticheck.checking import (
    OMIT,
    Control,
    Project,
    Reply,
    Scratch,
    Violation,
    assert_refused,
    checks,
    checks_together,
)
from alticheck.dialect import kinds
from alticheck.json_types import Arguments
from alticheck.resources.files import READ_MANIFEST, VERSION
from alticheck.text import noise, numbered_text, sha256
from alticheck.topics.jobs.side_effects import has_side_effect, jobs_started, need_to_see_jobs, time_a_job
from alticheck.topics.racing import race
from alticheck.topics.reads.samples import ANALYSIS_FOLDER
from alticheck_contract import Tool, tool_named

WRITE, DELETE, RENAME = "workspace.file.write", "workspace.file.delete", "workspace.file.rename"
READ = "workspace.file.read"
CHANGES = [WRITE, DELETE, RENAME]

_RACERS = 4
_RACES = 3


def _arguments(project: Project, tool: Tool, path: str, **versions: Any) -> dict[str, Any]:
    """For a change of an existing file by any of the three tools."""
    if tool.short == WRITE:
        return project.write_arguments(path, project.session.unique(), **versions)
    paths = {"path": path} if tool.short == DELETE else {"from": path, "to": project.new_path(path)}
    return paths | project.versions_for(path, **versions)


@checks("file.round-trip", "file.create-null", "file.versions", tool=WRITE, depth="smoke")
def test_written_file_reads_back_at_the_returned_revisions(project: Project) -> None:
    path = project.new_path("rtl/alu.sv")

    for text in ("module alu; endmodule\n", "short"):
        reply = project.try_write(path, text)

        assert reply.ok
        assert project.content(path, text) == text
        chunk = project.try_read(path, encoding="base64")
        assert reply.holds(chunk[VERSION]), "the file's new version, as file.read gives it"
        assert reply.holds(project.snapshot()[0]), "the new manifest version, as files.list gives it"


@checks_together({WRITE: ["file.round-trip"], READ: ["read.base64-chunks"]}, depth="smoke")
def test_bytes_that_are_no_text_are_saved(project: Project) -> None:
    project.write("bytes.bin", noise(30))

    _assert_bytes(project, "bytes.bin", noise(30))


def _assert_bytes(project: Project, path: str, content: bytes) -> None:
    """If the file's version is the hash of its content, it shows whether the read or the write is wrong."""
    got = project.read_bytes(path)
    culprits = {sha256(content): (READ, "read.base64-chunks"), sha256(got): (WRITE, "file.round-trip")}
    if got != content and (culprit := culprits.get(project.version(path) or "")):
        raise Violation(tool_named(culprit[0]), culprit[1], expected="the bytes that were sent", got="others")
    assert got == content


CONTENTS: dict[str, str | bytes] = {
    "empty": "",
    "non-ascii": "größe 日本語 😀 e\u0301 \u212b",
    "line-ends": "\ufeff  one\r\ntwo\rthree\n\n \t",
    "looks-encoded": "aGVsbG8=",
    "metacharacters": '$& $$ \\1 \\u0041 %20 {{x}} <b>&amp; "',
    "binary": noise(3000) + bytes(range(256)),
    "text-as-base64": "\ufeffone\r\n😀".encode(),
}


@checks("file.round-trip", tool=WRITE)
@pytest.mark.parametrize("kind", CONTENTS)
def test_content_is_saved_unaltered(project: Project, kind: str) -> None:
    content = CONTENTS[kind]

    assert project.try_write("content.txt", content).ok

    if isinstance(content, bytes):
        _assert_bytes(project, "content.txt", content)
    else:
        assert project.content("content.txt", content) == content


@checks("file.round-trip", tool=WRITE)
def test_unknown_encoding_is_refused(project: Project) -> None:
    project.write("blob.bin", noise(30))
    arguments = project.write_arguments("blob.bin", noise(60))

    reply = project.call(WRITE, arguments | {"content": "*not base64!*"})

    if reply.succeeded:
        project.session.advise("Content that is not valid base64 was saved, so a damaged upload goes unnoticed.")
    flawed = project.write_arguments("blob.bin", "x") | {"encoding": "rot13"}
    assert_refused(partial(project.call, WRITE, flawed), project.snapshot)


@checks("file.versions", tool=WRITE)
def test_versions_change_with_the_content(project: Project) -> None:
    long = numbered_text(70_000)
    versions, manifests = [], []

    for text in ("abc", "abd", "ABD", "ABD\n", "ABD\r\n", long + "a", long + "b"):
        project.write("versioned.txt", text)
        chunk = project.try_read("versioned.txt", encoding="base64")
        versions.append(chunk[VERSION])
        manifests.append(chunk[READ_MANIFEST])

    assert all(map(kinds.sha256, versions + manifests)), "full SHA-256 hashes"
    assert len(set(versions)) == len(versions), "a new file version for each content"
    assert len(set(manifests)) == len(manifests), "a new manifest version for each content"


@checks("file.round-trip", tool=WRITE)
def test_write_leaves_other_files_alone(project: Project) -> None:
    texts = {path: project.session.unique() for path in ("same.txt", "a/same.txt", "same.txt.bak")}

    for path, text in texts.items():
        project.write(path, text)

    assert {path: project.content(path, text) for path, text in texts.items()} == texts


@checks("file.round-trip", "file.versions", tool=DELETE, depth="smoke")
def test_delete_removes_just_that_file(project: Project) -> None:
    project.write("doomed.txt.bak", "stays")
    project.write("doomed.txt", project.session.unique())
    manifest_before, before = project.snapshot()

    reply = project.try_delete("doomed.txt")

    assert reply.ok
    manifest, after = project.snapshot()
    assert after == [each for each in before if each != "doomed.txt"]
    assert project.try_read("doomed.txt").refused
    assert manifest != manifest_before
    assert reply.holds("doomed.txt"), "the deleted path"
    assert reply.holds(manifest), "the new manifest version, as files.list gives it"


@checks("file.round-trip", "file.versions", tool=RENAME, depth="smoke")
def test_rename_moves_the_content(project: Project) -> None:
    content, target = noise(300, project.session.unique()), project.new_path("moved/there.bin")
    project.write("here.bin.bak", "stays")
    project.write("here.bin", content)
    manifest_before, before = project.snapshot()
    was_read = project.read_bytes("here.bin")

    reply = project.try_rename("here.bin", target)

    assert reply.ok
    manifest, after = project.snapshot()
    assert after == sorted({*before, target} - {"here.bin"})
    assert project.read_bytes(target) == was_read
    assert manifest != manifest_before
    assert reply.holds(target), "the renamed file"
    assert reply.holds(manifest), "the new manifest version, as files.list gives it"


@checks("file.round-trip", tool=RENAME)
def test_rename_onto_a_file_is_refused_or_replaces_it(project: Project) -> None:
    project.write("from.txt", "moving")
    project.write("onto.txt", "in the way")

    reply = project.try_rename("from.txt", "onto.txt")

    assert reply.refused or reply.ok
    expected = "moving" if reply.succeeded else "in the way"
    assert project.content("onto.txt", expected) == expected
    assert ("from.txt" in project.paths()) == reply.refused


@checks("file.round-trip", tool=RENAME)
def test_refused_rename_keeps_the_file(project: Project, scratch: Scratch) -> None:
    """A server may or may not apply the naming rules of the destination folder to a rename."""
    path = project.write(project.new_path(), "stays").path
    target = f"{ANALYSIS_FOLDER}/{sha256(path.encode())}.json"

    reply = project.try_rename(path, target)

    assert reply.refused or reply.ok
    assert (target if reply.succeeded else path) in project.paths(), "the file under one of its names"
    if reply.succeeded:
        scratch.retire(project)
        project.session.advise("A rename makes an analysis file whose name is not the hash of its content.")


@checks("file.create-null", tool=WRITE)
def test_null_version_is_refused_for_an_existing_file(project: Project) -> None:
    path = project.new_path()

    for text in ("", "first"):
        project.write(path, text)
        flawed = project.write_arguments(path, "second", file_version=None)
        assert_refused(partial(project.call, WRITE, flawed), project.snapshot)

    assert project.content(path, "first") == "first"


@checks("access.required-arguments", tool=WRITE)
def test_creation_needs_both_versions_as_arguments(project: Project) -> None:
    """A null `fileVersion` is not one that is left out."""
    arguments = project.write_arguments(project.new_path(), "new")

    for name in ("fileVersion", "manifestVersion"):
        assert project.call(WRITE, arguments | {name: OMIT}).refused, f"a refusal of a creation without `{name}`"

    project.do(WRITE, arguments)


@checks("file.current-version", tool=CHANGES, basic=True)
def test_stale_file_version_is_refused(project: Project, tool: Tool) -> None:
    other = project.write("other.txt", project.session.unique())
    first = project.write("alu.sv", project.session.unique())
    current = project.write("alu.sv", project.session.unique())
    nearly = current.version[:-1] + ("0" if current.version[-1] != "0" else "1")

    for version in (first.version, other.version, nearly, None):
        if version is not None or tool.short != WRITE:
            assert project.call(tool, _arguments(project, tool, "alu.sv", file_version=version)).refused

    assert project.snapshot()[0] == current.manifest, "no change"
    project.do(tool, _arguments(project, tool, "alu.sv"))


@checks("file.current-version", tool=CHANGES)
def test_version_of_a_file_that_is_gone_is_refused(project: Project, tool: Tool) -> None:
    gone = project.write(project.new_path(), project.session.unique())
    project.delete(gone.path)

    flawed = _arguments(project, tool, gone.path, file_version=gone.version)
    assert_refused(partial(project.call, tool, flawed), project.snapshot)

    project.do(tool, _arguments(project, tool, project.write("alu.sv", "valid").path))


@checks("file.current-manifest", tool=CHANGES, depth="smoke")
def test_stale_manifest_is_refused(project: Project, tool: Tool) -> None:
    stale = project.write("alu.sv", project.session.unique()).manifest
    current = project.write("other.txt", project.session.unique()).manifest

    assert project.call(tool, _arguments(project, tool, "alu.sv", manifest=stale)).refused

    assert project.snapshot()[0] == current, "no change"
    project.do(tool, _arguments(project, tool, "alu.sv"))


@checks("file.current-manifest", tool=WRITE)
def test_creation_with_a_stale_manifest_is_refused(project: Project) -> None:
    stale = project.write("other.txt", project.session.unique()).manifest
    project.write("other.txt", project.session.unique())
    path = project.new_path()

    for manifest in (stale, sha256(path.encode())):
        flawed = project.write_arguments(path, "new", manifest=manifest)
        assert_refused(partial(project.call, WRITE, flawed), project.snapshot)

    project.write(path, "new")


@checks("file.current-manifest", tool=CHANGES)
def test_of_racing_changes_one_wins(project: Project, tool: Tool) -> None:
    project.session.need_http("a race")
    paths = [f"race/{tool.short}/{each}.txt" for each in range(_RACERS)]
    saved: dict[str, str] = {}
    for _ in range(_RACES):
        saved |= {path: project.write(path, project.session.unique()).version for path in paths if path not in saved}
        replies = _race(project, tool, [_arguments(project, tool, path, file_version=saved[path]) for path in paths])

        assert all(reply.succeeded or reply.refused for reply in replies), "a result or a conflict for each"
        assert sum(reply.succeeded for reply in replies) <= 1, "at most one winner among changes from one manifest"
        saved = {path: saved[path] for path, reply in zip(paths, replies, strict=True) if reply.refused}
    project.do(tool, _arguments(project, tool, project.write("alu.sv", "valid").path))


def _race(project: Project, tool: Tool, calls: list[Arguments]) -> list[Reply]:
    generation = {"generation": project.current_generation()}
    return race(
        project.session, len(calls), lambda by, index: project.seen_by(by).call(tool, calls[index] | generation)
    )


@checks("file.current-manifest", "file.round-trip", tool=CHANGES)
def test_change_with_a_lost_reply_cannot_apply_twice(project: Project, tool: Tool) -> None:
    """The first call may apply, not apply, or apply late. In each case, only one change may use a manifest version."""
    text = project.session.unique()
    path = project.write(project.new_path(), text).path
    uncertain = _arguments(project, tool, path)
    rival = project.write_arguments(project.new_path(), "rival")

    project.call(tool, uncertain, mode="abandon")
    project.session.pace.poll(lambda: project.snapshot()[0] != rival["manifestVersion"], "an abandoned change", 0.3)
    rival_reply = project.call(WRITE, rival)

    def has_applied() -> bool:
        return path not in project.paths() or project.content(path, text) != text

    applied, paths = has_applied(), project.paths()
    if not applied:
        rival_reply.require()
        assert not project.session.pace.watch(has_applied), "no change from a manifest that is no longer current"
    assert project.call(tool, uncertain).refused, "a conflict for a repeat, as the manifest has moved on"
    if applied and tool.short == WRITE:
        assert project.content(path, uncertain["content"]) == uncertain["content"], "the whole new content"
        assert rival["path"] not in paths, "a conflict for a second change from the same manifest"
    if applied and tool.short == RENAME:
        assert uncertain["to"] in paths, "the file under its new name"


@checks("file.current-manifest", tool=CHANGES, needs=["fault:change-file"])
def test_change_that_slips_in_before_the_tool_runs_is_a_conflict(
    project: Project, control: Control, tool: Tool
) -> None:
    project.write("alu.sv", "mine")
    arguments = _arguments(project, tool, "alu.sv")

    with control.fault(tool, "before", "change-file", projectId=project.id, path="alu.sv", content="theirs") as fault:
        reply = project.call(tool, arguments)
        fault.require_fired()

    assert reply.refused
    assert project.content("alu.sv", "theirs") == "theirs"
    project.do(tool, _arguments(project, tool, "alu.sv"))


@checks("read.path-limits", tool=[WRITE, RENAME])
def test_path_that_leaves_the_workspace_is_refused(project: Project, tool: Tool) -> None:
    name = f"{project.session.unique()}.txt"
    project.write("alu.sv", "stays")
    before = project.snapshot()

    for path in (f"../{name}", f"rtl/../../{name}", name):
        reply = project.try_write(path, "x") if tool.short == WRITE else project.try_rename("alu.sv", path)
        if path == name:
            reply.require()
        else:
            assert reply.refused
            assert project.snapshot() == before, "no change"


def _create_a_design(project: Project) -> None:
    project.write("top.sv", f"module top; endmodule // {project.session.unique()}")


def _edit_each_kind_of_source(project: Project) -> None:
    for path in ("rtl/a.sv", "rtl/b.v", "rtl/c.svh", "rtl/d.vh") * 2:
        project.write(path, f"module {path[4]}; endmodule // {project.session.unique()}")


def _analyses(project: Project) -> object:
    return [each for each in project.paths() if each.startswith(ANALYSIS_FOLDER)], jobs_started(project)


@checks("file.no-analysis", tool=WRITE)
def test_writing_saves_no_analysis(fresh_project: Project) -> None:
    time_a_job(fresh_project.session)

    assert not has_side_effect(fresh_project, _create_a_design, _analyses), "no job and no saved analysis"

    need_to_see_jobs(fresh_project.session)


@checks("file.no-analysis", tool=WRITE, needs=["usage"])
def test_writing_starts_no_job(fresh_project: Project) -> None:
    time_a_job(fresh_project.session)

    assert not has_side_effect(fresh_project, _edit_each_kind_of_source, _analyses), "no job and no saved analysis"
