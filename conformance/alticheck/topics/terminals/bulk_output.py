"""Making a terminal print many numbered lines, by whatever its shell can do."""

import re
from collections.abc import Callable

from alticheck.outcomes import Untested
from alticheck.resources.runtime_projects import running_project
from alticheck.resources.session import Session
from alticheck.topics.terminals.driver import Terminal, opened
from alticheck_contract.limits import FILE_BYTES, TERMINAL_WRITE_BYTES

FIRST = 70_000_000

_LINE_BYTES = 64
_PADDING = "é" * ((_LINE_BYTES - 16) // 2) + "x"  # a read's limit counts bytes
_MOST_WRITES = 80
_SEQ_LINE_BYTES = 9
_TRIAL_SECONDS = 2.0

Printer = Callable[[Terminal, int, int], int]
"""Given a first number and a size, prints about that many bytes of numbered lines. Returns the next number."""


def numbers_in(output: bytes) -> list[int]:
    return [int(each) for each in re.findall(rb"(?<![0-9a-z_])(7[0-9]{7})\r*\n", output)]


def _lines(start: int, size: int, opening: str) -> list[str]:
    return [f"{opening:5}{_PADDING} {each}\n" for each in range(start, start + size // _LINE_BYTES)]


def _by_cat(terminal: Terminal, start: int, size: int) -> int:
    for done in range(0, size, FILE_BYTES):
        lines = _lines(start, min(size - done, FILE_BYTES), "line")
        terminal.enter(f"cat {terminal.project.write(terminal.project.new_path('bulk.txt'), ''.join(lines)).path}")
        start += len(lines)
    return start


def _by_seq(terminal: Terminal, start: int, size: int) -> int:
    end = start + size // _SEQ_LINE_BYTES
    terminal.enter(f"seq {start} {end - 1} ")  # the space keeps the command's echo from counting as a line
    return end


def _by_typing(opening: str) -> Printer:
    def type_lines(terminal: Terminal, start: int, size: int) -> int:
        lines = _lines(start, min(size, _MOST_WRITES * TERMINAL_WRITE_BYTES), opening)
        step = TERMINAL_WRITE_BYTES // _LINE_BYTES - 1
        for first in range(0, len(lines), step):
            terminal.try_write("".join(lines[first : first + step])).require()
        return start + len(lines)

    return type_lines


def _find_printer(session: Session) -> tuple[Printer, bool] | None:
    project, repeating = running_project(session), None
    printers = [_by_cat] if session.offers("workspace.file.write") else []
    for each in (*printers, _by_seq, _by_typing("#"), _by_typing("echo")):
        with opened(project) as terminal:
            expected, printed = _try_printing(terminal, each)
        if printed == expected:
            return each, True
        if set(printed) == set(expected):
            repeating = repeating or (each, False)
    return repeating


def _try_printing(terminal: Terminal, candidate: Printer) -> tuple[list[int], list[int]]:
    """The numbers that it should print, and those that it did."""
    expected = list(range(FIRST, candidate(terminal, FIRST, 3 * _LINE_BYTES)))
    terminal.say()
    terminal.hears(lambda heard: expected[-1] in numbers_in(heard), _TRIAL_SECONDS)
    return expected, numbers_in(terminal.listen())


def printer(session: Session) -> tuple[Printer, bool]:
    """A printer, and whether each line shows just once: a terminal may echo a line, and then quote it in its answer."""
    if found := session.kept(_find_printer):
        return found
    raise Untested("the terminal cannot be made to print numbered lines", remedy="give its shell `cat` or `echo`")
