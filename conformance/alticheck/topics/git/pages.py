"""Reading Git's pages: the status, refs and a commit's files, a commit's body, and the history's continuation."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.resources.files import Project
from alticheck.text import utf16_length

OFFSET = stated("offset", "git.metadata-page", kinds.integer)
NEXT_OFFSET = stated("nextOffset", "git.metadata-page", kinds.optional(kinds.integer))
SNAPSHOT = stated("snapshotSha256", "git.snapshot-hash", kinds.sha256)
BODY_OFFSET = stated("bodyOffset", "git.body-chunks", kinds.integer)
NEXT_BODY_OFFSET = stated("nextBodyOffset", "git.body-chunks", kinds.optional(kinds.integer))
BODY_LENGTH = stated("bodyLength", "git.body-chunks", kinds.integer)
BODY_HASH = stated("bodySha256", "git.body-chunks", kinds.sha256)
BODY = Field("body", kinds.text, ("body", "body*", "*body", "body.*", "message*"), ("*sha*", "*hash*"), False)
HEADLINES = ("subject", "summary", "title", "author", "authorname", "author.name")

_NO_ENTRIES = ("*parent*", "*warning*", "*trunc*", "*trailer*", "*capabilit*")
_CUT_MARKS = ("*trunc*", "*trunc*.*", "*cut*", "*clip*", "*shorten*")


def mentions(item: Any, path: str) -> bool:
    """Whether an entry is about this path: it holds the path alone, or after a status code."""
    return any(isinstance(each, str) and each.endswith(path) for each in leaves(item))


def metadata_pages(project: Project, action: str, **arguments: Any) -> Iterator[Reply]:
    def fetch(offset: Any) -> Reply:
        return project.call(f"workspace.git.{action}", {**arguments, "offset": offset})

    return pages(fetch, NEXT_OFFSET, "git.metadata-page", 200)


def body_chunks(project: Project, commit: str) -> Iterator[Reply]:
    def fetch(offset: Any) -> Reply:
        return project.call("workspace.git.commit.get", {"hash": commit, "bodyOffset": offset})

    return pages(fetch, NEXT_BODY_OFFSET, "git.body-chunks", 200)


def lists(page: Node) -> dict[str, list[Any]]:
    found = ((path, value) for path, value in walk(page.data) if isinstance(value, list))
    return {".".join(path): value for path, value in found if not is_named(path, _NO_ENTRIES)}


def entries(page: Node) -> list[tuple[str, Any]]:
    return [(name, item) for name, items in lists(page).items() for item in items]


def entry_counts(page: Node) -> set[int]:
    """How many entries the page may be said to have: its lists may be one sequence, or some may be asides."""
    counts = {0}
    for items in lists(page).values():
        counts |= {count + len(items) for count in counts}
    return counts - {0} or {0}


def longest_list(page: Node) -> list[Any]:
    return max(lists(page).values(), key=len, default=[])


def entry_path(item: Any) -> str | None:
    """The path in an entry of the status or of a commit's file list, if its name leaves no doubt."""
    named = (value for path, value in walk(item) if is_named(path, ("path", "filepath", "file", "filename")))
    return next(filter(kinds.text, named), None)


def body_of(chunk: Reply, opening: str = "") -> str:
    """A chunk of a commit's body. The first chunk calibrates by its stated length, or by a known `opening`."""
    if opening and not chunk[BODY_OFFSET]:
        length = chunk.get(NEXT_BODY_OFFSET) or chunk[BODY_LENGTH]
        _ = chunk.learn(BODY, lambda text: opening in text and utf16_length(text) == length) or chunk.learn(
            BODY, lambda text: opening in text
        )
    return str(chunk[BODY])


def place_of(reply: Reply, text: str) -> Path | None:
    """Where a short subject or author comes back."""
    found = [(path, value) for path, value in walk(reply.data) if isinstance(value, str) and value.startswith(text)]
    return min(found, key=lambda each: (len(each[1]), not is_named(each[0], HEADLINES)))[0] if found else None


def kept_and_added(reply: Reply, place: Path, text: str) -> tuple[int, str]:
    """How many characters of `text` stand at `place`, and what follows them."""
    shown = str(dict(walk(reply.data)).get(place, ""))
    kept = sum(1 for _ in takewhile(bool, map(str.__eq__, shown, text)))
    return kept, shown[kept:]


def cut_marks(reply: Reply) -> dict[Path, object]:
    """Whatever could say that a text was cut: flags of any name, and other values by theirs."""
    return {
        path: value
        for path, value in walk(reply.data)
        if value and not isinstance(value, dict) and (value is True or is_named(path, _CUT_MARKS))
    }


def signs(history: Reply) -> dict[Path, object]:
    """The values beside the history's list, one of which is its continuation."""
    return {
        path: int(value) if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 9 else value
        for path, value in walk(history.data)
        if not isinstance(value, dict | list) and path not in (("offset",), ("limit",))
        if not (is_named(path, ("*generation*", "*id", "*edat", "*time*")) or kinds.timestamp(value))
    }


def next_offsets(history: Reply) -> list[int]:
    """The history's continuation, where it is a number whose name leaves no doubt."""
    names = ("next", "nextoffset", "next.offset", "continuation", "continuation.*offset")
    return [value for path, value in signs(history).items() if type(value) is int and is_named(path, names)]
