"""Replacing in the saved files: literal text, limits, and each file's guard and receipt."""

from collections.abc import Mapping

import pytest

from alticheck.checking import Project, Reply, Scratch, Session, Untested, checks
from alticheck.text import as_decoded, sha256
from alticheck.topics.racing import race
from alticheck.topics.search.bulk import IN_EVERY_FILE, MANY_BYTES, padded
from alticheck.topics.search.driver import (
    FINAL_CHECK,
    REPLACE,
    Receipt,
    is_refusal,
    receipt_for,
    replace_arguments,
    send_replace,
    try_replace,
    versions_of,
)
from alticheck.topics.witnesses import require_true_write
from alticheck_contract.limits import FILE_BYTES, REPLACE_FILES, REPLACE_MATCHES

LITERALS = {
    "dollar-signs": ("old", "$& $$ $1 $` $' $0 ${x}", "a old b old"),
    "backslashes": ("old", r"\1 \g<0> \n \\ &", "a old b"),
    "pattern": ("a.c[0]+$", "new", "a.c[0]+$ abc0"),
    "letter-case": ("Old", "new", "old Old OLD bOlder"),
    "overlap": ("aba", "-", "ababa abaaba"),
    "query-in-replacement": ("old", "old old", "old, old"),
    "empty-replacement": ("ab", "", "aabb ab."),
    "rest-of-the-file": ("old", "né😀", "\ufeff😀 \ufeff old\r\ne\u0301\t old \n\r\nold"),
}
_RACERS = 4


@pytest.fixture
def project(scratch: Scratch) -> Project:
    """Checks that share this project overwrite the same few files."""
    return scratch.shared(name="replacing")


def _saved(project: Project, *texts: str) -> dict[str, str]:
    files = {f"edit/{letter}.sv": text for letter, text in zip("abc", texts, strict=False)}
    project.write_all(files)
    return files


def _assert_contents(project: Project, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        assert project.content(path, text) == text


def _replaced(files: Mapping[str, str], query: str, replacement: str) -> dict[str, str]:
    return {path: text.replace(query, replacement) for path, text in files.items()}


def _receipt(reply: Reply, path: str) -> Receipt:
    receipt = receipt_for(reply, path)
    assert receipt is not None, "a receipt for every file that was named"
    return receipt


def _receipt_of_success(project: Project) -> Receipt:
    """The valid call, which also shows how this server says that a file was changed."""
    files = _saved(project, "old old")
    return _receipt(try_replace(project, "old", "new", files).require(), *files)


@checks("replace.literal", "replace.per-file", tool=REPLACE, depth="smoke")
def test_text_is_replaced(project: Project) -> None:
    files = _saved(project, "wire old;")

    reply = try_replace(project, "old", "new", files)

    assert reply.ok
    _ = reply[FINAL_CHECK]
    _assert_contents(project, _replaced(files, "old", "new"))


@checks("replace.literal", tool=REPLACE)
@pytest.mark.parametrize("case", LITERALS)
def test_query_and_replacement_are_literal(project: Project, case: str) -> None:
    query, replacement, text = LITERALS[case]
    files = _saved(project, text)

    assert try_replace(project, query, replacement, files).ok

    expected = text.replace(query, replacement)
    content = project.content(next(iter(files)), expected)
    if content != as_decoded(expected, content):
        require_true_write(project, text)
    assert content == as_decoded(expected, content)
    if content != expected:
        project.session.advise("A replace drops the file's byte order mark.")


@checks("replace.literal", "replace.per-file", tool=REPLACE)
def test_only_named_files_change_and_each_has_a_true_receipt(project: Project) -> None:
    named = _saved(project, "old old", "old\nold old\n")
    bystander = {"edit/a.svh": "old old"}
    project.write_all(bystander)

    reply = try_replace(project, "old", "newer", named)

    assert reply.ok
    _assert_contents(project, _replaced(named, "old", "newer") | bystander)
    for path, text in named.items():
        receipt = _receipt(reply, path)
        assert set(receipt.counts) <= {text.count("old")}, "the number of replacements in that file"
        assert not receipt.versions or project.version(path) in receipt.versions, "the file's new version"


@checks("replace.per-file", tool=REPLACE)
def test_file_without_a_match_is_not_reported_as_changed(project: Project) -> None:
    files = _saved(project, "old", "other")

    reply = try_replace(project, "old", "new", files)

    if is_refusal(reply):
        _assert_contents(project, files)
        return
    _assert_contents(project, _replaced(files, "old", "new"))
    assert not any(_receipt(reply, "edit/b.sv").counts), "no replacement in a file without a match"


@checks("replace.literal", tool=REPLACE)
def test_file_that_is_not_utf8_is_not_mangled(project: Project) -> None:
    _receipt_of_success(project)
    content = b"\xff old \xe9"
    saved = project.write("edit/latin.txt", content)

    reply = send_replace(project, replace_arguments(project, "old", "new", {saved.path: saved.version}))

    assert reply.refused or reply.ok
    assert project.read_bytes(saved.path) in (content, content.replace(b"old", b"new"))


@checks("replace.per-file", tool=REPLACE)
@pytest.mark.parametrize("stale", ["edit/a.sv", "edit/b.sv"], ids=["first", "later"])
def test_stale_file_is_kept_and_receipts_say_what_happened(project: Project, stale: str) -> None:
    success = _receipt_of_success(project)
    outdated = project.write(stale, "old one").version
    files = _saved(project, "old old", "old old", "old old")
    arguments = replace_arguments(project, "old", "new", versions_of(project, files) | {stale: outdated})

    reply = send_replace(project, arguments)

    assert reply.refused or reply.ok
    _assert_contents(project, files if is_refusal(reply) else {stale: files[stale]})
    if reply.succeeded:
        _ = reply[FINAL_CHECK]
        for path in files:
            content, receipt = project.content(path, "new new"), _receipt(reply, path)
            assert content in ("old old", "new new")
            if content == "new new":
                assert receipt.outcome == success.outcome, "a receipt that says the file was changed"
            else:
                assert not receipt.reads_like(success), "a receipt that says the file was not changed"


@checks("search.snapshot", tool=REPLACE)
def test_replace_never_works_on_another_manifests_content(project: Project) -> None:
    _receipt_of_success(project)
    stale = project.write("edit/a.sv", "old, at first").manifest
    files = _saved(project, "old, and saved later")

    for manifest in (stale, sha256(project.session.unique().encode())):
        arguments = replace_arguments(project, "old", "new", versions_of(project, files))
        reply = send_replace(project, arguments | {"manifestVersion": manifest})
        assert reply.refused or reply.ok
        _assert_contents(project, files)


@checks("replace.per-file", tool=REPLACE)
def test_racing_replaces_change_a_file_once(session: Session, project: Project) -> None:
    session.need_http("a race")
    success = _receipt_of_success(project)
    versions = versions_of(project, _saved(project, "old old"))
    calls = [replace_arguments(project, "old", f"old{each}", versions) for each in range(_RACERS)]
    generation = {"generation": project.current_generation()}

    replies = race(session, _RACERS, lambda by, at: send_replace(project.seen_by(by), calls[at] | generation))

    assert all(each.ok or each.refused for each in replies), "a result or a refusal for each call"
    winners = [
        at for at, each in enumerate(replies) if each.succeeded and _receipt(each, *versions).reads_like(success)
    ]
    assert len(winners) <= 1, "at most one winner among replaces of one version"
    outcomes = [f"old{at} old{at}" for at in winners or range(_RACERS)]
    content = project.read(*versions)
    assert content in (outcomes if winners else [*outcomes, "old old"])
    if content == "old old":
        raise Untested("none of the racing replaces was carried out", remedy="let one of the calls that race win")


@checks("replace.per-file", tool=REPLACE)
def test_replace_with_a_lost_reply_cannot_apply_twice(project: Project) -> None:
    arguments = replace_arguments(project, "old", "old+", versions_of(project, _saved(project, "old")))

    send_replace(project, arguments, mode="abandon")
    send_replace(project, arguments)

    project.session.pace.poll(lambda: project.read("edit/a.sv") != "old", "an abandoned replace", 5)
    repeat = send_replace(project, arguments | {"manifestVersion": project.snapshot()[0]})
    assert repeat.ok or repeat.refused
    _assert_contents(project, {"edit/a.sv": "old+"})


def _assert_stops_short(project: Project, reply: Reply, files: Mapping[str, str], manifest: str) -> None:
    """Past a limit, a replace is refused with no change, or leaves some file as it was."""
    if is_refusal(reply):
        assert project.snapshot()[0] == manifest, "no change"
        return
    assert reply.refused or reply.ok
    sent = {each["path"]: each["fileVersion"] for each in reply.sent["files"]}
    assert any(project.version(path) == sent[path] for path in reversed(list(files))), "a refusal, or a partial replace"


@checks("replace.limits", tool=REPLACE)
def test_replace_takes_up_to_50_files(fresh_project: Project) -> None:
    files = {f"edit/f{each:02}.sv": f"old {each}" for each in range(REPLACE_FILES + 1)}
    fresh_project.write_all(files)
    manifest, allowed = fresh_project.manifest, list(versions_of(fresh_project, files).items())

    too_many = send_replace(fresh_project, replace_arguments(fresh_project, "old", "new", dict(allowed)))
    assert too_many.refused
    assert fresh_project.snapshot()[0] == manifest, "no change"

    reply = send_replace(fresh_project, replace_arguments(fresh_project, "old", "new", dict(allowed[:-1])))
    assert reply.ok
    assert all(receipt_for(reply, path) for path, _ in allowed[:-1]), "a receipt for every file"
    _assert_contents(fresh_project, {"edit/f00.sv": "new 0", "edit/f49.sv": "new 49", "edit/f50.sv": "old 50"})


@checks("replace.limits", tool=REPLACE)
def test_replace_takes_up_to_1000_matches_in_all(project: Project) -> None:
    half = "old\n" * (REPLACE_MATCHES // 2)
    files = _saved(project, half, half)
    assert try_replace(project, "old", "new", files).ok
    _assert_contents(project, _replaced(files, "old", "new"))

    files = _saved(project, half, half + "old")
    manifest = project.manifest
    _assert_stops_short(project, try_replace(project, "old", "new", files), files, manifest)


@checks("replace.limits", tool=REPLACE)
def test_resulting_file_has_up_to_one_mib(fresh_project: Project) -> None:
    files = _saved(fresh_project, padded("old", FILE_BYTES - 1))
    manifest = fresh_project.manifest

    _assert_stops_short(fresh_project, try_replace(fresh_project, "old", "old++", files), files, manifest)

    assert try_replace(fresh_project, "old", "old+", files).ok
    assert fresh_project.text_of(fresh_project.try_read(*files)).startswith("old+/"), "a result of exactly 1 MiB"


@checks("replace.limits", tool=REPLACE)
def test_replace_reads_up_to_16_mib(session: Session, scratch: Scratch) -> None:
    project, files = MANY_BYTES.project(scratch), dict(MANY_BYTES.files)
    scratch.retire(project)
    query, replacement = IN_EVERY_FILE, IN_EVERY_FILE.upper()

    with MANY_BYTES.one_past(project) as larger:
        manifest = project.manifest
        reply = try_replace(project, query, replacement, larger)
        _assert_stops_short(project, reply, larger, manifest)
    if project.manifest != manifest and not is_refusal(reply):
        project.write_all(files)

    reply = try_replace(project, query, replacement, files)
    if reply.refused:
        session.advise("Files of exactly 16 MiB are refused, which is right only if the arguments count as input.")
        files.popitem()
        reply = try_replace(project, query, replacement, files)
    assert reply.ok
    assert replacement in project.text_of(project.try_read(list(files)[-1])), "the last file to be changed too"
