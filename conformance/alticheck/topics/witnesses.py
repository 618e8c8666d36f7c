"""Which file tool is at fault when a change, the list and a read disagree: the one that differs from the other two."""

import re

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Violation
from alticheck.resources.files import READ_MANIFEST, VERSION, Project
from alticheck.text import as_decoded, sha256
from alticheck.topics.search.driver import SEARCH, try_search
from alticheck_contract import tool_named

LIST, READ, WRITE = "workspace.files.list", "workspace.file.read", "workspace.file.write"
CLAUSE_OF = {LIST: "list.files-page", READ: "read.snapshot"}

_STALE = re.compile(r"manifest|snapshot|stale|conflict", re.IGNORECASE)


def follow_a_file(project: Project) -> None:
    """Create, overwrite and delete a file. Where the list and a read agree, any fault is the change's."""
    change = _create(project, project.new_path("followed/file.txt"), "first")
    for text in ("first", "second"):
        chunk = _compare(project, change, text)
        if not chunk.succeeded:
            raise Blocked("a file that was written is neither listed nor read", needs=change.tool)
        earlier, path = change, change.sent["path"]
        versions = {"file_version": chunk[VERSION], "manifest": chunk[READ_MANIFEST]}
        if text == "first":
            change = project.try_write(path, "second", **versions)
        elif project.session.offers("workspace.file.delete"):
            change = project.try_delete(path, **versions)
        else:
            return
        if change.refused and not earlier.holds(chunk[VERSION]):
            raise _outvoted(READ, "the `version` that the write returned, which the next change needs")
        change.require()
    _compare(project, change, None)


def _create(project: Project, path: str, text: str) -> Reply:
    listed, paths = project.snapshot()
    creation = project.try_write(path, text)
    if not creation.refused:
        return creation.require()
    other = project.try_read(paths[0], encoding="base64") if paths else None
    if other and other.succeeded and other[READ_MANIFEST] != listed:
        is_wrong = project.try_write(path, text, manifest=other[READ_MANIFEST]).succeeded
    else:
        is_wrong = _is_stale(creation) and project.session.offers(SEARCH) and _is_stale(try_search(project, text))
    if is_wrong:
        raise _outvoted(LIST, "the `manifestVersion` that the other tools take")
    return creation.require()


def _compare(project: Project, change: Reply, text: str | None) -> Reply:
    """Check the list and a read against a change that left `text`, or no file if None. Gives the read."""
    path = change.sent["path"]
    listed, paths = project.snapshot()
    chunk = project.try_read(path, encoding="base64")
    if chunk.succeeded != (path in paths):
        expected = "no file that was deleted" if text is None else "the file that was written"
        raise _outvoted(LIST if chunk.succeeded == (text is not None) else READ, expected)
    if text is None or not chunk.succeeded:
        return chunk
    manifests = {LIST: listed, READ: chunk[READ_MANIFEST]}
    old = change.sent["manifestVersion"]
    wrong = [tool for tool, each in manifests.items() if each == old or not change.holds(each)]
    if len(wrong) == 1:
        raise _outvoted(wrong[0], "the `manifestVersion` that the write returned")
    if chunk[VERSION] == sha256(text.encode()) and project.bytes_of(chunk) != text.encode():
        raise _outvoted(READ, "the content that its `version` is the hash of")
    return chunk


def require_true_write(project: Project, text: str) -> None:
    """Blame the write if it alters this text, which would otherwise look like a fault of the next tool to edit it."""
    path = project.write(project.new_path(), text).path
    if (content := project.content(path, text)) != as_decoded(text, content):
        raise Violation(tool_named(WRITE), "file.round-trip", expected="the text as it was sent", got="another")


def _is_stale(reply: Reply) -> bool:
    return reply.refused and reply.error is not None and _STALE.search(reply.error.text) is not None


def _outvoted(tool: str, expected: str) -> Violation:
    return Violation(tool_named(tool), CLAUSE_OF[tool], expected=expected, got="otherwise")
