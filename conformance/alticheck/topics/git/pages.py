"""Reading Git's pages: the status, refs and a commit's files, a commit's body, and the history's continuation."""

from itertools import takewhile

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.text import utf16_length
from alticheck.topics.replies import values_named

OFFSET = stated("offset", "git.metadata-page", kinds.integer)
NEXT_OFFSET = stated("nextOffset", "git.metadata-page", kinds.optional(kinds.integer))
SNAPSHOT = stated("snapshotSha256", "git.snapshot-hash", kinds.sha256)
BODY_OFFSET = stated("bodyOffset", "git.body-chunks", kinds.integer)
NEXT_BODY_OFFSET = stated("nextBodyOffset", "git.body-chunks", kinds.optional(kinds.integer))
BODY_LENGTH = stated("bodyLength", "git.body-chunks", kinds.integer)
BODY_HASH = stated("bodySha256", "git.body-chunks", kinds.sha256)
BODY = Field("body", kinds.text, ("body", "body*", "*body", "body.*", "message*"), ("*sha*", "*hash*"), False)
HEADLINES = ("subject", "summary", "title", "author", "authorname", "author.name")

_PATH_NAMES = ("path", "filepath", "file", "filename")
_OTHER_LISTS = ("*parent*", "*warning*", "*trunc*", "*trailer*", "*capabilit*")
_TRUNCATION_NAMES = ("*trunc*", "*trunc*.*", "*cut*", "*clip*", "*shorten*")


def mentions(item: object, path: str) -> bool:
    """Whether an entry is about this path: it holds the path alone, or after a status code."""
    return any(isinstance(each, str) and each.endswith(path) for each in leaves(item))


def lists(page: Node) -> dict[str, list[object]]:
    found = ((path, value) for path, value in walk(page.data) if isinstance(value, list))
    return {".".join(path): value for path, value in found if not is_named(path, _OTHER_LISTS)}


def entries(page: Node) -> list[tuple[str, object]]:
    return [(name, item) for name, items in lists(page).items() for item in items]


def entry_counts(page: Node) -> set[int]:
    """Every possible number of entries on the page: the contract leaves open which of its lists count."""
    counts = {0}
    for items in lists(page).values():
        counts |= {count + len(items) for count in counts}
    return counts - {0} or {0}


def longest_list(page: Node) -> list[object]:
    return max(lists(page).values(), key=len, default=[])


def entry_path(item: object) -> str | None:
    """The path in an entry of the status or of a commit's file list, if its name leaves no doubt."""
    return next((each for each in values_named(item, *_PATH_NAMES) if isinstance(each, str)), None)


def body_of(chunk: Reply, prefix: str = "") -> str:
    """A chunk of a commit's body. Given the body's known `prefix`, the first chunk locates the field."""
    if prefix and not chunk[BODY_OFFSET]:
        length = chunk.get(NEXT_BODY_OFFSET) or chunk[BODY_LENGTH]
        if not chunk.learn(BODY, lambda text: prefix in text and utf16_length(text) == length):
            chunk.learn(BODY, lambda text: prefix in text)
    return str(chunk[BODY])


def place_of_headline(reply: Reply, text: str) -> Path | None:
    """Where a short subject or author comes back."""
    found = [(path, value) for path, value in walk(reply.data) if isinstance(value, str) and value.startswith(text)]
    return min(found, key=lambda each: (len(each[1]), not is_named(each[0], HEADLINES)))[0] if found else None


def kept_and_added(reply: Reply, place: Path, text: str) -> tuple[int, str]:
    """How many leading characters of `text` the reply has at `place`, and the rest of the value there."""
    shown = str(dict(walk(reply.data)).get(place, ""))
    kept = sum(1 for _ in takewhile(bool, map(str.__eq__, shown, text)))
    return kept, shown[kept:]


def truncation_marks(reply: Reply) -> dict[Path, object]:
    """The values that could mean that a text was truncated: any true flag, and any value with such a name."""
    return {
        path: value
        for path, value in walk(reply.data)
        if value and not isinstance(value, dict) and (value is True or is_named(path, _TRUNCATION_NAMES))
    }


def paging_values(history: Reply) -> dict[Path, object]:
    """The scalars beside the history's list. One of them must tell whether more commits follow."""
    return {
        path: int(value) if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 9 else value
        for path, value in walk(history.data)
        if not isinstance(value, dict | list) and path not in (("offset",), ("limit",))
        if not (is_named(path, ("*generation*", "*id", "*edat", "*time*")) or kinds.timestamp(value))
    }


def next_offsets(history: Reply) -> list[int]:
    """The history's continuation, where it is a number whose name leaves no doubt."""
    names = ("next", "nextoffset", "next.offset", "continuation", "continuation.*offset")
    return [value for path, value in paging_values(history).items() if type(value) is int and is_named(path, names)]
