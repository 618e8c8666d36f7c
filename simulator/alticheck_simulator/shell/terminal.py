"""A terminal: it edits and echoes input as a pty does, and retains the newest output."""

import re
from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from alticheck_contract import limits
from alticheck_simulator.shell.environment import Environment
from alticheck_simulator.shell.interpreter import Interpreter
from alticheck_simulator.state.model import Connection

CHUNK_BYTES = limits.TERMINAL_READ_BYTES // limits.TERMINAL_READ_CHUNKS
RETAINED_BYTES = 256 * limits.KIB
RETAINED_CHUNKS = 4096
LINE_CHARACTERS = 32 * limits.KIB
PROMPT = b"$ "

_KEYS = re.compile(r"\r\n|[\r\n\x03\x04\x7f]|[^\r\n\x03\x04\x7f]+")
_INTERRUPT, _END, _ERASE = "\x03", "\x04", "\x7f"


class Output:
    """Numbered chunks. A chunk never changes once it can be read."""

    def __init__(self) -> None:
        self.first = 0
        """The number of the oldest retained chunk, and so of those lost."""
        self._chunks: deque[bytes] = deque()
        self._bytes = 0
        self._unflushed = b""

    @property
    def end(self) -> int:
        return self.first + len(self._chunks)

    def chunks(self, start: int, count: int) -> list[bytes]:
        return list(islice(self._chunks, start - self.first, start - self.first + count))

    def show(self, data: bytes) -> None:
        data = self._unflushed + data.replace(b"\n", b"\r\n")
        whole = len(data) - len(data) % CHUNK_BYTES
        for start in range(0, whole, CHUNK_BYTES):
            self._retain(data[start : start + CHUNK_BYTES])
        self._unflushed = data[whole:]

    def flush(self) -> None:
        if self._unflushed:
            self._retain(self._unflushed)
            self._unflushed = b""

    def _retain(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._bytes += len(chunk)
        while self._bytes > RETAINED_BYTES or len(self._chunks) > RETAINED_CHUNKS:
            self._bytes -= len(self._chunks.popleft())
            self.first += 1


@dataclass(eq=False)
class Terminal:
    id: str
    name: str
    opener: Connection
    environment: Environment
    output: Output = field(default_factory=Output)
    _line: str = ""

    def __post_init__(self) -> None:
        self.output.show(PROMPT)
        self.output.flush()

    @property
    def active(self) -> bool:
        return not self.environment.exited

    def type(self, data: str) -> None:
        interpreter = Interpreter(self.environment, self.output.show)
        for keys in _KEYS.findall(data):
            if self.active:
                self._press(keys, interpreter)
        self.output.flush()

    def _press(self, keys: str, interpreter: Interpreter) -> None:
        if keys == _END:
            self.environment.exited = not self._line
        elif keys == _ERASE:
            self._echo("\b \b" if self._line else "")
            self._line = self._line[:-1]
        elif keys[0] in ("\r", "\n", _INTERRUPT):
            line, self._line = "" if keys == _INTERRUPT else self._line, ""
            self._echo("^C\n" if keys == _INTERRUPT else "\n")
            interpreter.run(line)
            if self.active:
                self.output.show(PROMPT)
        else:
            taken = keys[: LINE_CHARACTERS - len(self._line)]
            self._line += taken
            self._echo(taken)

    def _echo(self, text: str) -> None:
        if self.environment.echoes:
            self.output.show(text.encode())
