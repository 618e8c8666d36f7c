"""Terminals: opening one, following its output, and what the server shows of them."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.runtime import CLOSE, GET, OPEN, READ, STATUS, handle_in
from alticheck.resources.runtime_states import places
from alticheck.resources.session import Session
from alticheck.text import from_base64
from alticheck_contract import tool_named

WRITE, RESIZE = "workspace.terminal.write", "workspace.terminal.resize"

_BASE64_NAMES = ("*base64*", "*b64*", "data", "content", "bytes", "chunk", "output", "text", "payload")
_NO_OUTPUT = ("*id", "*cursor*", "stream", "type", "kind", "*encoding*", "*at", "name", "state", "status", "seq*")
CHUNKS = Field("chunks", kinds.array, ("*chunks*", "output", "data", "frames", "items", "events"))
CHUNK = Field("base64", kinds.text, _BASE64_NAMES, _NO_OUTPUT)
LOST = Field(
    "truncation",
    kinds.anything,
    ("*truncat*", "*lost*", "*dropped*", "*gap*", "*overflow*", "*discard*", "*evict*", "*missed*", "*loss*"),
    by_elimination=False,
)
NEXT_CURSOR = stated("nextCursor", "terminal.read-bounds")
HAS_MORE = stated("hasMore", "terminal.read-bounds", kinds.boolean)

_MOST_PAGES = 400
_ANSWER_SECONDS = 10.0
_ABOUT_TERMINALS = ("*terminal*", "*terminal*.*", "*session*", "*pty*")


def new_word() -> str:
    """Harmless to any shell, and in no output yet."""
    return f"w{secrets.token_hex(5)}"


def open_arguments(**changed: object) -> Arguments:
    return {"name": new_word(), "cols": 400, "rows": 50, **changed}


def chunks_of(page: Reply) -> list[bytes]:
    parts: list[Node] = page.items(CHUNKS) if page.has(CHUNKS) else [page] if page.has(CHUNK) else []
    decoded = [from_base64(part[CHUNK]) for part in parts]
    if None in decoded:
        raise Violation(page.tool, "terminal.read-bounds", expected="chunks in base64", got="other text")
    return [each or b"" for each in decoded]


def output_of(*pages: Reply) -> bytes:
    return b"".join(chunk for page in pages for chunk in chunks_of(page))


def says_lost(page: Reply) -> bool:
    """Whether a field that is known or named as the truncation mark is set."""
    marks = [value for path, value in page.candidates(LOST) if page.knows(LOST) or is_named(path, LOST.names)]
    return any(each and each not in ("none", "0") and not kinds.mapping(each) for each in marks)


def flags_of(page: Reply) -> set[tuple[Path, object]]:
    """What could be a truncation mark under another name: flags, words, and whether each other field is set."""
    return {
        (path, value if kinds.boolean(value) or kinds.matching(r"[A-Za-z_ -]+")(value) else bool(value))
        for path, value in walk(page.data)
        if not kinds.array(value) and not is_named(path, ("hasmore", "*cursor", "*id", "name"))
    }


class Terminal:
    def __init__(self, project: Project, handle: str) -> None:
        self.project = project
        self.handle = handle
        self.cursor: object = OMIT
        """Where `listen` continues."""
        self._output = b""

    def call(self, tool: str, arguments: Mapping[str, object] | None = None) -> Reply:
        return self.project.call(tool, {"sessionId": self.handle, **(arguments or {})})

    def try_read(self, cursor: object = OMIT) -> Reply:
        return self.call(READ, {"cursor": cursor})

    def try_write(self, data: str) -> Reply:
        return self.call(WRITE, {"data": data})

    def try_resize(self, cols: object = 400, rows: object = 50) -> Reply:
        return self.call(RESIZE, {"cols": cols, "rows": rows})

    def try_close(self) -> Reply:
        return self.call(CLOSE)

    def enter(self, line: str) -> None:
        self.try_write(f"{line}\n").require()

    def is_usable(self) -> bool:
        """Try two tools, in case one wrongly accepts a closed handle. Resize comes first: a write may reopen it."""
        resized = self.try_resize()
        if resized.refused:
            return False
        written = self.try_write("\n")
        return not written.refused and (resized if resized.succeeded else written).require().ok

    def need_usable(self) -> None:
        """Block the check if `is_usable` is false for this open terminal, as its answer then means nothing."""
        if not self.is_usable():
            self.try_resize().require()
            self.enter("")

    def has_received(self, word: str) -> bool:
        """Input keeps its order, so once a later word has come, an earlier one will not come any more."""
        with suppress(Untested):
            self.say()
        return word.encode() in self.listen()

    def dies(self) -> bool:
        """A close may take a moment."""
        return bool(
            self.project.session.pace.poll(lambda: not self.is_usable(), "a terminal to close", _ANSWER_SECONDS)
        )

    def need_dead(self) -> None:
        """For a terminal that was closed: `terminal.close` fails if the handle still works."""
        if not self.dies():
            raise Violation(
                tool_named(CLOSE), "terminal.closed", expected="a closed handle", got="one that still works"
            )

    def ignores(self, *commands: str) -> bool:
        """Whether no field of a read changes after these commands, for as long as a transition may take."""

        def shown() -> tuple[object, int]:
            page = self.try_read(self.cursor)
            texts = [value for path, value in places(page.data) if kinds.text(value) and not is_named(path, _NO_OUTPUT)]
            return page.get(NEXT_CURSOR), sum(map(len, texts))

        self.listen()
        before = shown()
        for command in commands:
            self.enter(command)
        return not self.project.session.pace.poll(lambda: shown() != before, "any output of a terminal")

    def pages(self, cursor: object = OMIT) -> Iterator[Reply]:
        """The reads from a cursor on, until one has no more."""
        for count in range(_MOST_PAGES):
            page = self.try_read(cursor)
            if count and page.refused:
                raise Violation(page.tool, "terminal.read-bounds", expected="the next output", got=page.describe())
            yield page.require()
            if not page.get(HAS_MORE):
                return
            if page.get(NEXT_CURSOR) in (None, cursor):
                break
            cursor = page[NEXT_CURSOR]
        raise Violation(page.tool, "terminal.read-bounds", expected="`hasMore` to end", got="reads that go on for ever")

    def listen(self) -> bytes:
        """Read on from the cursor, and return all the output so far."""
        repeated = b""
        for page in self.pages(self.cursor):
            if page.get(NEXT_CURSOR) is None:  # the same output will come again
                repeated = output_of(page)
            else:
                self.cursor, self._output = page[NEXT_CURSOR], self._output + output_of(page)
        return self._output + repeated

    def hears(
        self, wanted: str | Callable[[bytes], object], seconds: float = _ANSWER_SECONDS, *, set_up: bool = False
    ) -> bool:
        """Wait for a text, or for output that passes a test."""

        def has_come() -> object:
            return wanted(self.listen()) if callable(wanted) else wanted.encode() in self.listen()

        return bool(
            self.project.session.pace.poll(has_come, f"a terminal's answer within {seconds}", seconds, set_up=set_up)
        )

    def say(self) -> str:
        """Put a new word into the output: a shell prints it, and a mere echo repeats it."""
        word = new_word()
        self.enter(f"echo {word}")
        self.need_echo(word)
        return word

    def need_echo(self, word: str) -> None:
        """Without an echo, a write that was accepted cannot be told from one that was thrown away."""
        if self.hears(word, set_up=True):
            return
        self.blame_the_cursor(word)
        if word.encode() not in self.listen():  # it may have come just now
            raise Untested("the terminal shows nothing of what is written to it", remedy="give it a shell or an echo")

    def blame_the_cursor(self, word: str) -> None:
        """Fail `terminal.read` if the word shows in a read from the start, but not by following the cursor."""
        if word.encode() in output_of(*self.pages()) and word.encode() not in self.listen():
            got = "output that shows only without the cursor"
            raise Violation(tool_named(READ), "terminal.read-bounds", expected="the output since the cursor", got=got)

    def answer_to(self, command: str) -> str:
        """The output that a harmless command brings, without its echo and escape sequences."""
        start = len(self.listen())
        self.enter(command)
        word = self.say()
        self.hears(lambda heard: re.search(rb"(?<!echo )" + word.encode(), heard), 2, set_up=True)
        text = re.sub(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07]*\x07)", "", self.listen()[start:].decode(errors="replace"))
        return "\n".join(line for line in text.splitlines() if word not in line and not line.endswith(command))


def try_open(project: Project, **changed: object) -> Reply:
    return project.call(OPEN, open_arguments(**changed))


def terminal_of(project: Project, opened: Reply) -> Terminal:
    return Terminal(project, handle_in(project, opened.require()))


class _ObservedTerminals:
    """What this worker knows about the server's terminals."""

    def __init__(self, session: Session) -> None:
        self.standing: dict[str, Terminal] = {}
        self.last_closed: dict[str, Terminal] = {}
        """Both by project id."""
        self.count_paths: dict[str, Path | None] = {}
        """By tool, where its result shows the number of terminals."""


@contextmanager
def closing(project: Project) -> Iterator[Callable[..., Reply]]:
    """Yields a `try_open` whose terminals are closed at the end of the block, each by the connection that opened it."""
    opens: list[tuple[Project, Reply]] = []
    last_closed = project.session.kept(_ObservedTerminals).last_closed

    def opener(by: Project = project, **changed: object) -> Reply:
        opens.append((by, reply := try_open(by, **changed)))
        if reply.refused and (closed := last_closed.pop(project.id, None)):
            closed.need_dead()  # if it is still open, it may be what fills the slot
        return reply

    try:
        yield opener
    finally:
        for by, reply in opens:
            with suppress(Blocked, Untested):
                if reply.succeeded:
                    last_closed[project.id] = terminal_of(by, reply)
                    last_closed[project.id].try_close()


@contextmanager
def opened(project: Project, **changed: object) -> Iterator[Terminal]:
    with closing(project) as opener:
        yield terminal_of(project, opener(**changed))


def standing_terminal(project: Project) -> Terminal:
    """A terminal that stays open from check to check, and is replaced when it no longer works."""
    standing = project.session.kept(_ObservedTerminals).standing
    if project.id not in standing or not standing[project.id].is_usable():
        close_standing(project)
        standing[project.id] = terminal_of(project, try_open(project))
    return standing[project.id]


def close_standing(project: Project) -> None:
    if terminal := project.session.kept(_ObservedTerminals).standing.pop(project.id, None):
        terminal.try_close()


def sizes_in(reply: Reply) -> set[tuple[object, object]]:
    """Every (cols, rows) that a reply shows."""
    found = set()
    for _, value in places(reply.payload if reply.succeeded else None):
        numbers = {key: each for key, each in value.items() if kinds.integer(each)} if kinds.mapping(value) else {}
        cols = [each for key, each in numbers.items() if is_named((key,), ("cols", "columns", "width"))]
        rows = [each for key, each in numbers.items() if is_named((key,), ("rows", "height"))]
        if cols and rows:
            found.add((cols[0], rows[0]))
    return found


def shown_sizes(terminal: Terminal, tools: tuple[str, ...] = (GET, STATUS, READ)) -> set[tuple[object, object]]:
    """The sizes that the reading tools show, of this terminal and perhaps others."""
    project = terminal.project
    offered = filter(project.session.offers, tools)
    replies = [terminal.try_read(terminal.cursor) if tool == READ else project.call(tool) for tool in offered]
    return {size for reply in replies for size in sizes_in(reply)}


def shell_size(terminal: Terminal) -> tuple[int, int] | None:
    """The (cols, rows) that the shell reports, if it can."""
    found = re.findall(r"(?m)(?:^| )(\d+) (\d+)\s*$", terminal.answer_to("stty size"))
    return (int(found[-1][1]), int(found[-1][0])) if found else None


def terminal_count(project: Project, via: str | None = None) -> int | None:
    """A number that each new terminal raises by one, if a reading tool shows one. The first call needs a free slot."""
    known = project.session.kept(_ObservedTerminals).count_paths
    for tool in filter(project.session.offers, [via] if via else [GET, STATUS]):
        if tool not in known:
            before = _counts(project, tool)
            with opened(project):
                after = _counts(project, tool)
            known[tool] = next((path for path, count in after.items() if count == before.get(path, 0) + 1), None)
        if (path := known[tool]) is not None:
            return _counts(project, tool).get(path, 0)
    return None


def _counts(project: Project, tool: str) -> dict[Path, int]:
    return {
        path: len(value) if kinds.array(value) else value
        for path, value in walk(project.call(tool).payload)
        if (kinds.array(value) or kinds.integer(value)) and is_named(path, _ABOUT_TERMINALS)
    }


def free_slots(project: Project, most: int) -> int:
    """How many more terminals can be opened, found by opening them."""
    with closing(project) as opener:
        for count in range(most):
            if (reply := opener()).refused:
                return count
            reply.require()
    return most
