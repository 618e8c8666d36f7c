"""Writing to a terminal, and reading its output in bounded pieces."""

from itertools import pairwise

from alticheck.checking import OMIT, Reply, Session, Untested, checks
from alticheck.resources.runtime import READ
from alticheck.resources.runtime_projects import running_project
from alticheck.topics.terminals.bulk_output import FIRST, numbers_in, printer
from alticheck.topics.terminals.driver import (
    HAS_MORE,
    NEXT_CURSOR,
    WRITE,
    Terminal,
    chunks_of,
    flags_of,
    new_word,
    opened,
    output_of,
    says_lost,
)
from alticheck_contract.limits import KIB, MIB, TERMINAL_READ_BYTES, TERMINAL_READ_CHUNKS, TERMINAL_WRITE_BYTES

_FLOODS = (300 * KIB, MIB, 4 * MIB)


def _assert_bounded(page: Reply) -> None:
    chunks = chunks_of(page)
    assert len(chunks) <= TERMINAL_READ_CHUNKS
    assert sum(map(len, chunks)) <= TERMINAL_READ_BYTES
    assert page[NEXT_CURSOR] is not None or not page[HAS_MORE], "a cursor with which to go on"
    assert page.has(HAS_MORE), "the field `hasMore`"


def _start_of(terminal: Terminal) -> object:
    """A cursor after which the shell is ready, and has printed nothing of interest."""
    terminal.say()
    return terminal.cursor


@checks("terminal.read-bounds", tool=READ, depth="smoke")
def test_read_ends_with_a_cursor(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        page = terminal.try_read()

        assert page.ok
        _assert_bounded(page)


@checks("terminal.write-size", tool=WRITE, depth="smoke")
def test_write_is_accepted(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        word = new_word()

        assert terminal.try_write(f"echo {word}\n").ok

        try:
            terminal.need_echo(word)
        except Untested:
            assert not terminal.ignores("pwd", "ls", f"echo {word}"), "input that has an effect"
            raise
    session.credit_only(WRITE)


@checks("terminal.write-size", tool=WRITE)
def test_write_reaches_its_own_terminal_only(session: Session) -> None:
    project = running_project(session)
    with opened(project) as first, opened(project) as second:
        words = {terminal: terminal.say() for terminal in (first, second)}

        assert not second.has_received(words[first]), "the first terminal's input not to reach the second"
        assert not first.has_received(words[second]), "the second terminal's input not to reach the first"


def _comments(size: int, letter: str, word: str) -> str:
    """Exactly `size` bytes that do nothing but print `word` last, in lines that any terminal takes."""
    line, last = f"# {letter * 250}\n", f"\necho {word}\n"
    count, rest = divmod(size - len(last) - 1, len(line.encode()))
    return line * count + "#" * (rest + 1) + last


@checks("terminal.write-size", tool=WRITE, verifies=False)
def test_write_takes_16_kib_of_utf8_and_no_more(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        too_long = new_word()
        for letter in ("x", "é"):
            assert terminal.try_write(_comments(TERMINAL_WRITE_BYTES + 1, letter, too_long)).refused
            assert terminal.try_write(_comments(TERMINAL_WRITE_BYTES, letter, new_word())).ok
            assert not terminal.has_received(too_long), "nothing of a refused write to arrive"


@checks("terminal.write-size", tool=WRITE)
def test_longest_write_arrives_whole(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        terminal.say()
        word = new_word()

        assert terminal.try_write(_comments(TERMINAL_WRITE_BYTES, "x", word)).ok

        if not terminal.hears(word):
            terminal.say()
            assert word.encode() in terminal.listen(), "the end of the write to arrive before later input"


@checks("terminal.read-bounds", "terminal.truncation", tool=READ)
def test_cursor_continues_the_output(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        words = [terminal.say()]
        cursor, earlier = terminal.cursor, terminal.listen()
        words += [terminal.say() for _ in range(3)]
        piecemeal = terminal.listen()[len(earlier) :]

        pages = list(terminal.pages(cursor))
        whole = output_of(*terminal.pages())

    assert not any(map(says_lost, pages)), "no truncation mark, as nothing was lost"
    assert all(word.encode() in output_of(*pages) for word in words[1:]), "the output since the cursor"
    assert piecemeal in output_of(*pages) or cursor is OMIT, "the same output in one read as in several"
    if words[0].encode() in whole:  # a read without a cursor need not start at the beginning
        assert whole[: len(earlier + piecemeal)] == earlier + piecemeal
    session.credit_only(READ, "terminal.read-bounds")  # no output was lost, so no mark could be missed


@checks("terminal.read-bounds", tool=READ)
def test_many_small_outputs_come_in_at_most_32_chunks(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        cursor, words = _start_of(terminal), [new_word() for _ in range(TERMINAL_READ_CHUNKS + 3)]
        for word in words:
            terminal.enter(f"echo {word}")
        terminal.say()

        pages = list(terminal.pages(cursor))

    for page in pages:
        _assert_bounded(page)
    output = output_of(*pages)
    missing = [word for word in words if word.encode() not in output]
    assert not missing or any(map(says_lost, pages)), "all the output by the time that `hasMore` is false"
    assert output.count(words[-2].encode()) <= output.count(words[0].encode()) + 1 or missing, "no output twice"


def _read_after_printing(terminal: Terminal, cursor: object, last: int) -> list[Reply]:
    """Wait for the last line on a cursor of its own, then read everything from the earlier one."""
    terminal.hears(lambda heard: str(last).encode() + b"\n" in heard[-4 * KIB :].replace(b"\r", b""))
    return list(terminal.pages(cursor))


def _is_marked(page: Reply, ordinary: Reply) -> bool:
    return says_lost(page) or bool(flags_of(page) - flags_of(ordinary))


@checks("terminal.read-bounds", tool=READ)
def test_long_output_comes_in_reads_of_at_most_64_kib(session: Session) -> None:
    print_lines, prints_each_once = printer(session)
    with opened(running_project(session)) as terminal:
        cursor = _start_of(terminal)
        ordinary = terminal.try_read(cursor)
        end = print_lines(terminal, FIRST, 2 * TERMINAL_READ_BYTES + 8 * KIB)

        pages = _read_after_printing(terminal, cursor, end - 1)
        heard = numbers_in(terminal.listen())

    for page in pages:
        _assert_bounded(page)
    numbers = numbers_in(output_of(*pages))
    if prints_each_once:
        assert all(later > each for each, later in pairwise(numbers)), "each line once, in order"
        if not any(_is_marked(page, ordinary) for page in pages[1:]) and numbers[:1] == [FIRST]:
            assert len(numbers) == numbers[-1] - FIRST + 1, "no line to be skipped between reads"
    assert end - 1 in numbers or end - 1 not in heard, "the last line by the time that `hasMore` is false"


@checks("terminal.truncation", tool=READ)
def test_lost_output_is_marked(session: Session) -> None:
    print_lines, _ = printer(session)
    with opened(running_project(session)) as terminal:
        cursor = _start_of(terminal)
        end = print_lines(terminal, FIRST, KIB)
        ordinary = _read_after_printing(terminal, cursor, end - 1)[0]
        for size in _FLOODS:
            end = print_lines(terminal, end, size)
            page = session.pace.poll(lambda: _read_past_a_loss(terminal, cursor), "a terminal to overflow", 0.5)
            if page:
                break
        else:
            raise Untested("no output was lost, however much was printed", remedy="retain less in a test build")

    assert page.ok, "what is left of the output"
    _assert_bounded(page)
    assert _is_marked(page, ordinary), "a truncation mark"


def _read_past_a_loss(terminal: Terminal, cursor: object) -> Reply | None:
    page = terminal.try_read(cursor)
    if page.refused:
        return page
    numbers = numbers_in(output_of(page))
    return page if numbers and numbers[0] != FIRST else None
