"""Opening, resizing and closing terminals, and whose they are."""

import re
import uuid
from collections.abc import Callable, Mapping

from alticheck.checking import (
    Connection,
    People,
    Project,
    Reply,
    Scratch,
    Session,
    Untested,
    checks,
)
from alticheck.json_types import Arguments
from alticheck.resources import runtime
from alticheck.resources.prepared import prepared
from alticheck.resources.runtime import CLOSE, OPEN, READ
from alticheck.resources.runtime_projects import cycling_project, running_project, stopped_project, time_a_resume
from alticheck.topics.racing import race
from alticheck.topics.runtime.inertness import blame_a_starting_read, blame_an_opening_read, start_probe
from alticheck.topics.terminals import driver as terminals
from alticheck.topics.terminals.driver import RESIZE, WRITE, Terminal, closing, new_word, opened, terminal_of
from alticheck.topics.valid_calls import ReusableCall
from alticheck_contract import Tool
from alticheck_contract.limits import ACTIVE_TERMINALS, TERMINAL_COLUMNS, TERMINAL_NAME_CHARACTERS, TERMINAL_ROWS

WITH_HANDLE = [READ, WRITE, RESIZE, CLOSE]

_OTHER_SIZE = (123, 47)
_SIZES = list(zip(TERMINAL_COLUMNS, TERMINAL_ROWS, strict=True))
_WRONG_SIZES: list[Mapping[str, object]] = [
    *({"cols": each} for each in (TERMINAL_COLUMNS[0] - 1, TERMINAL_COLUMNS[1] + 1, 80.5)),
    *({"rows": each} for each in (TERMINAL_ROWS[0] - 1, TERMINAL_ROWS[1] + 1, 24.5)),
]


def _without_terminals(session: Session) -> Project:
    project = running_project(session)
    terminals.close_standing(project)
    return project


def _use(terminal: Terminal, tool: Tool) -> Reply:
    arguments: dict[str, Arguments] = {WRITE: {"data": "\n"}, RESIZE: {"cols": 100, "rows": 30}}
    return terminal.call(tool.short, arguments.get(tool.short))


@checks("terminal.values", tool=OPEN, depth="smoke")
def test_terminal_opens(session: Session) -> None:
    project = running_project(session)
    with closing(project) as try_open:
        assert try_open(cols=80, rows=24).ok


@checks("terminal.values", tool=RESIZE, depth="smoke")
def test_terminal_takes_a_new_size(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        reply = terminal.try_resize(120, 40)

    assert reply.ok
    assert (120, 40) in (terminals.sizes_in(reply) or {(120, 40)}), "the new size"


@checks("terminal.closed", tool=CLOSE, depth="smoke")
def test_closed_terminal_is_no_longer_usable(session: Session) -> None:
    project = running_project(session)
    terminal = terminal_of(project, terminals.try_open(project))
    was_usable = terminal.is_usable()

    assert terminal.try_close().ok
    assert terminal.dies(), "the handle to be dead"
    if not was_usable:  # it looked dead all along
        session.credit_only(CLOSE)


@checks("terminal.values", tool=OPEN)
def test_names_and_sizes_at_their_limits_open(session: Session) -> None:
    project = running_project(session)
    longest = f"Az09_-{new_word()}".ljust(TERMINAL_NAME_CHARACTERS, "Z")

    for name, (cols, rows) in zip(("_", longest), _SIZES, strict=True):
        with closing(project) as try_open:
            reply = try_open(name=name, cols=cols, rows=rows)
            assert reply.ok
            assert (cols, rows) in (terminals.sizes_in(reply) or {(cols, rows)}), "the size that was asked for"


@checks("terminal.values", tool=OPEN)
def test_names_and_sizes_past_their_limits_are_refused(session: Session) -> None:
    names = ("", "n" * (TERMINAL_NAME_CHARACTERS + 1), "two words", "a.b", "a/b", "größe", "a٣", "line\n", "a^b")

    with closing(running_project(session)) as try_open:
        try_open().require()
        for flaw in (*({"name": each} for each in names), *_WRONG_SIZES):
            assert try_open(**flaw).refused


@checks("terminal.values", tool=RESIZE)
def test_resize_keeps_to_the_limits(session: Session) -> None:
    with opened(running_project(session)) as terminal:
        for cols, rows in _SIZES:
            assert terminal.try_resize(cols, rows).ok
        before = terminals.shown_sizes(terminal)

        for flaw in _WRONG_SIZES:
            assert terminal.try_resize(**flaw).refused

        assert terminals.shown_sizes(terminal) == before, "no change"


@checks("terminal.values", tool=RESIZE)
def test_resize_updates_the_size(session: Session) -> None:
    with opened(running_project(session), cols=131, rows=43) as terminal:
        listed = (131, 43) in terminals.shown_sizes(terminal)
        in_shell = terminals.shell_size(terminal) == (131, 43)

        reply = terminal.try_resize(157, 61)

        assert reply.ok
        if not (listed or in_shell or terminals.sizes_in(reply)):
            raise Untested("a terminal's size does not show", remedy="show it in runtime.get, or by `stty size`")
        assert (157, 61) in (terminals.sizes_in(reply) or {(157, 61)}), "the new size in the result"
        assert not listed or (157, 61) in terminals.shown_sizes(terminal), "the new size to show"
        assert not in_shell or terminals.shell_size(terminal) == (157, 61), "the shell to have the new size"


@checks("terminal.shell", tool=OPEN)
def test_shell_starts_in_the_workspace(session: Session) -> None:
    project, word = running_project(session), new_word()
    path = project.write(project.new_path("here.txt"), f"{word}\n").path

    with opened(project) as terminal:
        sees_files = word in terminal.answer_to(f"cat {path}") or path in terminal.answer_to("ls")
        found = re.search(r"(?m)(?:^| )(/\S*)\s*$", terminal.answer_to("pwd"))
        is_elsewhere = not sees_files and word in terminal.answer_to(f"cat /workspace/{path}")

    folder = found[1] if found else ""
    assert folder not in ("/tmp", "/root") and (sees_files or folder != "/"), "the workspace directory"
    assert not is_elsewhere or folder in ("", "/workspace"), "the directory that holds the saved files"
    if not (sees_files or re.search(rf"(?i)work|project|{project.id}", folder)):
        raise Untested("the terminal does not show where it is", remedy="give its shell `pwd`, `ls` or `cat`")


@checks("terminal.max-four", tool=OPEN)
def test_fifth_terminal_is_refused(session: Session) -> None:
    project, elsewhere = _without_terminals(session), cycling_project(session)
    runtime.ensure_running(elsewhere)

    with closing(project) as try_open, closing(elsewhere) as try_open_elsewhere:
        replies = [try_open() for _ in range(ACTIVE_TERMINALS)]
        if replies[-1].refused:
            blame_an_opening_read(session)
        assert all(each.ok for each in replies), "four terminals to open"
        assert try_open().refused
        assert try_open_elsewhere().ok, "the limit to be per project"
        four = [terminal_of(project, each) for each in replies]
        assert len({each.handle for each in four}) == ACTIVE_TERMINALS, "four handles"
        four[-1].need_usable()
        assert four[0].is_usable(), "the oldest terminal to live on"


@checks("terminal.max-four", tool=OPEN)
def test_terminals_of_all_sessions_count_together(session: Session, people: People) -> None:
    other = people.granted("second_session")
    project = _without_terminals(session)

    with closing(project) as try_open:
        try_open(project.seen_by(other)).require()
        for _ in range(ACTIVE_TERMINALS - 1):
            try_open().require()
        assert try_open().refused


@checks("terminal.max-four", tool=OPEN)
def test_racing_opens_never_make_five(session: Session) -> None:
    project = _without_terminals(session)
    generation = project.current_generation()

    with closing(project) as try_open:
        for _ in range(ACTIVE_TERMINALS - 1):
            try_open().require()
        replies = race(session, 4, lambda by, _: try_open(project.seen_by(by), generation=generation))
        if all(each.refused for each in replies):
            try_open().require()

    assert all(each.ok or each.refused for each in replies), "a result or a refusal for each"
    assert sum(each.ok for each in replies) <= 1, "at most one more terminal"


@checks("terminal.max-four", tool=OPEN)
def test_shells_that_have_exited_take_no_further_slots(session: Session) -> None:
    project = _without_terminals(session)

    with closing(project) as try_open:
        for _ in range(2):
            terminal_of(project, try_open()).try_write("exit\n")

        assert try_open().ok, "a third terminal to open"


@checks("terminal.max-four", tool=CLOSE)
def test_closing_frees_a_slot_and_leaves_the_others(session: Session) -> None:
    project = _without_terminals(session)

    with closing(project) as try_open:
        four = [terminal_of(project, try_open()) for _ in range(ACTIVE_TERMINALS)]
        four[0].need_usable()
        was_full = try_open().refused

        assert four[1].try_close().ok
        four[1].try_close()

        assert session.pace.poll(lambda: try_open().ok, "a closed terminal's slot", 10), "room for another terminal"
        assert not was_full or try_open().refused, "one slot for a terminal that was closed twice"
        assert four[0].is_usable(), "the other terminals to live on"


def _closed_terminal(project: Project, used_by: Tool | None = None, **changed: object) -> Terminal:
    """The tool `used_by` has worked on it while it was open."""
    with opened(project, **changed) as terminal:
        if used_by:
            _use(terminal, used_by).require()
    terminal.need_dead()
    return terminal


@checks("terminal.closed", tool=[WRITE, RESIZE], verifies=False)
def test_closed_handle_is_refused(session: Session, tool: Tool) -> None:
    closed = _closed_terminal(running_project(session), used_by=tool)

    assert _use(closed, tool).refused


@checks("status.inert", tool=READ, verifies=False)
def test_reading_a_closed_handle_does_not_open_it_again(session: Session) -> None:
    closed = _closed_terminal(running_project(session))

    reply = closed.try_read()

    assert reply.refused or reply.ok
    assert not session.pace.watch(closed.is_usable), "the closed handle to stay dead"


@checks("terminal.closed", tool=OPEN)
def test_closed_handle_does_not_come_back_with_its_name(session: Session) -> None:
    project, name = running_project(session), new_word()
    closed = _closed_terminal(project, name=name)

    with closing(project) as try_open:
        again = try_open(name=name)
        if again.refused:  # a name may stay taken
            again = try_open()
        assert terminal_of(project, again).handle != closed.handle, "a new handle"
        assert not closed.is_usable(), "the closed handle to stay dead"


@checks("terminal.open-first", tool=[READ, WRITE], verifies=False)
def test_handle_that_was_never_opened_is_refused(session: Session, tool: Tool) -> None:
    project = running_project(session)

    with opened(project) as terminal:
        _use(terminal, tool).require()
        alike = terminal.handle[:-4] + ("0000" if terminal.handle.endswith("ffff") else "ffff")
        for handle in (alike, str(uuid.uuid4())):
            assert _use(Terminal(project, handle), tool).refused


@checks("terminal.needs-runtime", tool=OPEN, verifies=False)
def test_stopped_runtime_opens_no_terminal(session: Session) -> None:
    time_a_resume(session)
    with opened(running_project(session)), closing(project := stopped_project(session)) as try_open:
        reply = try_open()
    _assert_stays_stopped(session, start_probe(project))
    assert reply.refused


def _assert_stays_stopped(session: Session, probe: Callable[[], bool]) -> None:
    if has_started := session.pace.watch(probe):
        blame_a_starting_read(session)
    assert not has_started, "the runtime to stay stopped"


def _terminal_of_a_stopped_runtime(project: Project) -> Terminal:
    runtime.ensure_running(project)
    terminal = terminal_of(project, terminals.try_open(project))
    runtime.ensure_stopped(project)
    return terminal


@checks("terminal.needs-runtime", tool=WITH_HANDLE, verifies=False)
def test_terminal_of_a_stopped_runtime_does_nothing(session: Session, scratch: Scratch, tool: Tool) -> None:
    session.kept(ReusableCall).prove(tool)
    time_a_resume(session)
    terminal = prepared(session, _terminal_of_a_stopped_runtime)
    if tool.short == CLOSE:  # the other tools need a handle that was never closed
        scratch.retire(terminal.project)
    has_started = start_probe(terminal.project)

    reply = _use(terminal, tool)

    _assert_stays_stopped(session, has_started)
    # The stop has closed it, and the contract allows reading or closing a closed handle.
    assert reply.refused or (tool.short in (READ, CLOSE) and reply.ok)


def _assert_unusable_by(terminal: Terminal, other: Project, tool: Tool) -> None:
    stranger = Terminal(other, terminal.handle)
    if tool.short == CLOSE:
        terminal.need_usable()
        reply = stranger.try_close()
        # To a stranger the handle is unknown, and closing an unknown one may be taken as done.
        assert reply.refused or reply.ok
        assert not terminal.project.session.pace.watch(lambda: not terminal.is_usable()), "the terminal to live on"
        return
    _use(terminal, tool).require()
    word = new_word()
    changes: dict[str, Arguments] = {
        WRITE: {"data": f"echo {word}\n"},
        RESIZE: {"cols": _OTHER_SIZE[0], "rows": _OTHER_SIZE[1]},
    }

    reply = stranger.call(tool.short, changes.get(tool.short))

    assert reply.refused
    if tool.short == WRITE and terminal.project.session.offers(READ):
        assert not terminal.has_received(word), "nothing of a refused write to arrive"
    if tool.short == RESIZE:
        assert _OTHER_SIZE not in terminals.shown_sizes(terminal), "the size to stay"


def _as_other(session: Session, other: Connection, tool: Tool) -> None:
    project = running_project(session)
    _assert_unusable_by(terminals.standing_terminal(project), project.seen_by(other), tool)


@checks("terminal.handle-owner", tool=WITH_HANDLE, verifies=False)
def test_handle_is_not_another_sessions(session: Session, people: People, tool: Tool) -> None:
    _as_other(session, people.granted("second_session"), tool)


@checks("terminal.handle-owner", tool=WITH_HANDLE, verifies=False)
def test_handle_is_not_another_accounts(session: Session, people: People, tool: Tool) -> None:
    people.colleague("editor")
    _as_other(session, people.member(running_project(session), "editor").connection, tool)


@checks("terminal.handle-owner", tool=WITH_HANDLE, verifies=False)
def test_handle_is_not_another_projects(session: Session, tool: Tool) -> None:
    other = cycling_project(session)
    runtime.ensure_running(other)

    with opened(running_project(session)) as terminal:
        _assert_unusable_by(terminal, other, tool)


def _terminal_of_an_earlier_generation(project: Project) -> Terminal:
    runtime.ensure_running(project)
    terminal = terminal_of(project, terminals.try_open(project))
    terminal.say()
    runtime.raise_generation(project)
    runtime.ensure_running(project)
    return terminal


@checks("terminal.handle-owner", tool=[READ, WRITE, RESIZE], verifies=False)
def test_handle_is_not_a_later_generations(session: Session, tool: Tool) -> None:
    runtime.need_generations(session)
    session.kept(ReusableCall).prove(tool)
    terminal = prepared(session, _terminal_of_an_earlier_generation)

    reply = _use(terminal, tool)

    assert reply.refused or (tool.short == READ and not terminals.output_of(reply)), "a refusal"
