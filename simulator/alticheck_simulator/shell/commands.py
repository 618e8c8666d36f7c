"""The commands. Each takes the environment, its arguments and its input, and gives its output a block at a time."""

import re
from collections.abc import Callable, Iterable
from getopt import getopt
from itertools import chain, repeat

from alticheck_simulator.shell.budget import STEP_BYTES
from alticheck_simulator.shell.environment import BLOCK_BYTES, HOME, Environment, Failure, Stream

Program = Callable[[Environment, list[str], Stream], Iterable[bytes]]

_ESCAPE = re.compile(rb"\\([0-7]{1,3}|[abefnrtv\\])")
_ESCAPED = dict(zip(b"abefnrtv\\", b"\a\b\x1b\f\n\r\t\v\\", strict=True))
_CONVERSION = re.compile(rb"(%%|%[-0]?\d{0,6}(?:\.\d{1,6})?[sdb])")
_NUMBERS_PER_BLOCK = 4096
_SET_CHARACTERS = 256


def _line(*parts: object) -> list[bytes]:
    return [f"{' '.join(map(str, parts))}\n".encode()]


def _unescape(text: str) -> bytes:
    def byte(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8) % 256 if found[1].isdigit() else _ESCAPED[found[1][0]]])

    return _ESCAPE.sub(byte, text.encode())


def _inputs(environment: Environment, paths: list[str], stdin: Stream) -> Stream:
    return chain.from_iterable(map(environment.read, paths)) if paths else stdin


def cd(environment: Environment, arguments: list[str], stdin: Stream) -> Iterable[bytes]:
    (path,) = arguments or [HOME]
    if not environment.is_folder(path):
        raise Failure(f"{path}: No such file or directory")
    environment.directory = environment.absolute(path)
    return ()


def ls(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    options, paths = getopt(arguments, "1aA")
    hidden = any(option != "-1" for option, _ in options)
    for path in paths or ["."]:
        if environment.file(path):
            yield from _line(path)
        elif environment.is_folder(path):
            names = sorted(environment.names_in(path))
            yield "".join(f"{name}\n" for name in names if hidden or name[0] != ".").encode()
        else:
            raise Failure(f"{path}: No such file or directory", 2)


def touch(environment: Environment, arguments: list[str], stdin: Stream) -> Iterable[bytes]:
    for path in arguments:
        if not environment.file(path):
            environment.save(path, b"")
    return ()


def echo(environment: Environment, arguments: list[str], stdin: Stream) -> Iterable[bytes]:
    return [" ".join(arguments[1:]).encode()] if arguments[:1] == ["-n"] else _line(*arguments)


def printf(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    template, *values = arguments
    environment.budget.spend(sum(each.count("\\") for each in arguments) * STEP_BYTES)  # each escape is a step
    pieces = _CONVERSION.split(_unescape(template))
    values.reverse()
    while True:
        left = len(values)
        for index, piece in enumerate(pieces):
            if index % 2 == 0 or piece == b"%%":
                yield b"%" if index % 2 else piece
            else:
                yield _convert(piece, values.pop() if values else "")
        if len(values) in (0, left):
            return


def _convert(conversion: bytes, value: str) -> bytes:
    if conversion.endswith(b"d"):
        return conversion % int(value or 0)
    return conversion % (_unescape(value) if conversion.endswith(b"b") else value.encode())


def seq(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    *leading, last = numbers = [int(each) for each in arguments]
    if len(numbers) > 3 or max(map(abs, numbers)) >= 2**63:
        raise ValueError
    first, step = [*leading, 1, 1][:2]
    remaining = range(first, last + (1 if step > 0 else -1), step)
    while remaining:
        yield ("\n".join(map(str, remaining[:_NUMBERS_PER_BLOCK])) + "\n").encode()
        remaining = remaining[_NUMBERS_PER_BLOCK:]


def yes(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    (line,) = _line(*arguments or "y")
    return repeat(line * (BLOCK_BYTES // len(line) or 1))


def head(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    options, paths = getopt([re.sub(r"^-(?=\d)", "-n", each) for each in arguments], "c:n:")
    unit, count = options[-1] if options else ("-n", "10")
    left = int(count[:-1]) << 10 * ("KM".index(count[-1]) + 1) if count.endswith(("K", "M")) else int(count)
    for block in _inputs(environment, paths, stdin) if left > 0 else ():
        held = len(block) if unit == "-c" else block.count(b"\n")
        if held >= left:
            yield block[:left] if unit == "-c" else block[: len(block) - len(block.split(b"\n", left)[-1])]
            return
        left -= held
        yield block


def tr(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    first, second = arguments
    if first == "-d":
        deleted = _characters(second)
        return (block.translate(None, deleted) for block in stdin)
    old, new = _characters(first), _characters(second)
    table = bytes.maketrans(old, new.ljust(len(old), new[-1:] or b"\0")[: len(old)])
    return (block.translate(table) for block in stdin)


def _characters(text: str) -> bytes:
    if len(text) > _SET_CHARACTERS:
        raise ValueError
    return re.sub(rb"(?s)(.)-(.)", lambda span: bytes(range(span[1][0], span[2][0] + 1)), _unescape(text))


def wc(environment: Environment, arguments: list[str], stdin: Stream) -> Iterable[bytes]:
    ((unit, _),), paths = getopt(arguments, "cl")
    if len(paths) > 1:
        raise ValueError
    blocks = _inputs(environment, paths, stdin)
    return _line(sum(len(block) if unit == "-c" else block.count(b"\n") for block in blocks), *paths)


def stty(environment: Environment, arguments: list[str], stdin: Stream) -> Iterable[bytes]:
    if arguments == ["size"]:
        return _line(environment.rows, environment.cols)
    environment.echoes = bool([["-echo"], ["echo"]].index(arguments))
    return ()


def exit_(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    status = int(arguments[0]) % 256 if arguments else environment.status
    environment.exited = True
    raise Failure(status=status)


def false(environment: Environment, arguments: list[str], stdin: Stream) -> Stream:
    raise Failure


PROGRAMS: dict[str, Program] = {
    **{each.__name__: each for each in (cd, ls, touch, echo, printf, seq, yes, head, tr, wc, stty, false)},
    "cat": _inputs,
    "exit": exit_,
    "pwd": lambda environment, arguments, stdin: _line(environment.directory),
    **dict.fromkeys(("true", ":"), lambda environment, arguments, stdin: ()),
}
"""A program raises ValueError for arguments that it does not take."""
