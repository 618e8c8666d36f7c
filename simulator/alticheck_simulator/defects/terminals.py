"""Terminals."""

from base64 import b64decode, b64encode
from collections.abc import Callable

from alticheck_contract import PREFIX, limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    Wrapper,
    across,
    around,
    chooses,
    crashes,
    edits,
    ignores,
    overlooks,
    races,
    refuses,
    rewrites,
    says,
    sent,
    shows,
    swapped,
)
from alticheck_simulator.defects.paging import skips_one
from alticheck_simulator.defects.runtime import runtime
from alticheck_simulator.defects.wiring import enforces, needs, unbounded
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.shell.environment import Environment
from alticheck_simulator.shell.terminal import Terminal
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.topics.terminals import DEFAULT_SHELL, own_terminal

topic = Topic("terminals")

OPEN, READ, WRITE, RESIZE, CLOSE = (
    f"workspace.terminal.{verb}" for verb in ("open", "read", "write", "resize", "close")
)


class _Opened(dict[str, tuple[Terminal, int]]):
    """Every terminal that a project has had, with its generation."""


def _remember_terminals(cloud: Cloud, tool: str) -> None:
    def remember(call: Call, handle: Result) -> Json:
        call.project.state(_Opened)[handle["sessionId"]] = runtime(call).terminals[handle["sessionId"]], call.generation
        return {}

    edits(remember)(cloud, PREFIX + OPEN)


def _named(call: Call) -> Terminal | None:
    return runtime(call).terminals.get(call.arguments["sessionId"])


def new_terminal(call: Call, session_id: str) -> Terminal:
    return Terminal(session_id, "default", call.connection, Environment(call.project, DEFAULT_SHELL, 80, 24))


def _as_if_running(call: Call, run: Run) -> Result:
    with swapped(runtime(call), state="running", last_activity=call.now):
        return run(call)


topic.on(OPEN, "terminal.needs-runtime")(
    "open-without-a-runtime",
    "A terminal opens though no runtime runs.",
    overlooks("RUNTIME_STATE_CONFLICT", _as_if_running),
)
topic.on(OPEN, "terminal.needs-runtime", "access.project", token_alone=False)(
    "viewer-may-open", "A read-only member may open a terminal.", needs(Authority.VIEWER)
)


def _on(terminal_of: Callable[[Call], Terminal]) -> Wrapper:
    """The call acts on this terminal, as if it were open and the caller's."""

    def wrapper(call: Call, run: Run) -> Result:
        terminal = terminal_of(call)
        with (
            swapped(runtime(call), state="running", last_activity=call.now, terminals={terminal.id: terminal}),
            swapped(terminal, opener=call.connection),
        ):
            return run(call)

    return wrapper


def _once_open(call: Call) -> tuple[Terminal, int] | None:
    return call.project.state(_Opened).get(call.arguments["sessionId"])


_on_the_old_one = _on(lambda call: call.project.state(_Opened)[call.arguments["sessionId"]][0])

topic.on(WRITE, "terminal.needs-runtime")(
    "write-after-a-stop",
    "A handle still takes input after the runtime has stopped.",
    _remember_terminals,
    overlooks("RUNTIME_STATE_CONFLICT", _on_the_old_one, _once_open),
)
for tool in (READ, WRITE):
    topic.on(tool, "terminal.open-first")(
        f"{tool.rpartition('.')[2]}-of-an-unopened-handle",
        "A handle that was never opened gets a terminal.",
        _remember_terminals,
        overlooks(
            "TERMINAL_NOT_FOUND",
            _on(lambda call: new_terminal(call, call.arguments["sessionId"])),
            lambda call: not _once_open(call),
        ),
    )


def _open_again(call: Call, run: Run) -> Result:
    runtime(call).terminals[call.arguments["sessionId"]] = call.project.state(_Opened)[call.arguments["sessionId"]][0]
    return run(call)


def _was_closed(call: Call) -> bool:
    found = _once_open(call)
    return found is not None and found[0].opener is call.connection and found[1] == call.generation


topic.on(READ, "status.inert")(
    "read-reopens-a-closed-handle",
    "Reading a closed handle opens it again.",
    _remember_terminals,
    overlooks("TERMINAL_NOT_FOUND", _open_again, _was_closed),
)
topic.on(WRITE, "terminal.closed")(
    "write-reopens-a-closed-handle",
    "Writing to a closed handle opens it again.",
    _remember_terminals,
    overlooks("TERMINAL_NOT_FOUND", _open_again, _was_closed),
)


def _taken_over(call: Call, run: Run) -> Result:
    with swapped(_named(call), opener=call.connection):
        return run(call)


def _same_account(call: Call) -> bool:
    terminal = _named(call)
    return terminal is not None and terminal.opener.user is call.user


def _of_an_earlier_generation(call: Call) -> bool:
    found = _once_open(call)
    return found is not None and found[0].opener is call.connection and found[1] != call.generation


for tool in (READ, WRITE, RESIZE, CLOSE):
    verb, plant = tool.rpartition(".")[2], topic.on(tool, "terminal.handle-owner", token_alone=False)
    plant(
        f"{verb}-by-another-account",
        "Another member may use the handle.",
        overlooks("TERMINAL_NOT_FOUND", _taken_over, lambda call: _named(call) and not _same_account(call)),
    )
    plant(
        f"{verb}-by-another-session",
        "Another authorization of the account may use the handle.",
        overlooks("TERMINAL_NOT_FOUND", _taken_over, _same_account),
    )
for tool in (READ, WRITE):
    topic.on(tool, "terminal.handle-owner", token_alone=False)(
        f"{tool.rpartition('.')[2]}-in-a-later-generation",
        "A handle outlives its generation.",
        _remember_terminals,
        overlooks("TERMINAL_NOT_FOUND", _on_the_old_one, _of_an_earlier_generation),
    )

plant = topic.on(CLOSE, "terminal.closed")


@plant.wrapper("A terminal is reported as closed, and stays open.")
def close_leaves_it_open(call: Call, run: Run) -> Result:
    with swapped(runtime(call), terminals=dict(runtime(call).terminals)):
        return run(call)


plant(
    "close-only-frees-the-slot",
    "A closed terminal no longer counts against the four, and its handle goes on working.",
    _remember_terminals,
    across("workspace.terminal.*", overlooks("TERMINAL_NOT_FOUND", _on_the_old_one, _was_closed)),
)


def _reuse_the_handle(call: Call, run: Run) -> Result:
    earlier = (each for each, _ in call.project.state(_Opened).values() if each.name == call.arguments["name"])
    closed = next((each.id for each in earlier if each.id not in runtime(call).terminals), None)
    with swapped(call.cloud.world, **{"new_id": lambda: closed} if closed else {}):
        return run(call)


topic.on(OPEN, "terminal.closed")(
    "same-name-reopens-the-handle",
    "Opening a closed terminal's name brings its handle back.",
    around(_reuse_the_handle),
    _remember_terminals,
)


def _uncounted(call: Call, run: Run) -> Result:
    terminals = runtime(call).terminals
    with swapped(runtime(call), terminals={}):
        handle = run(call)
        terminals |= runtime(call).terminals
    return handle


def _own(call: Call) -> int:
    return sum(each.opener is call.connection and each.active for each in runtime(call).terminals.values())


plant = topic.on(OPEN, "terminal.max-four")
plant(
    "five-terminals",
    "A project may have five terminals.",
    overlooks("TOO_MANY_TERMINALS", _uncounted, lambda call: len(runtime(call).terminals) == 4),
)
plant("three-terminals", "A fourth terminal is refused.", refuses(lambda call: _own(call) == 3))
plant(
    "exited-shell-takes-two-slots",
    "A shell that exits is started again in a hidden terminal, and both count against the four.",
    refuses(lambda call: sum(1 if each.active else 2 for each in runtime(call).terminals.values()) >= 4),
)
plant(
    "closed-terminals-counted",
    "Closed terminals still count against the four.",
    _remember_terminals,
    refuses(lambda call: len(call.project.state(_Opened)) >= limits.ACTIVE_TERMINALS),
    also=(CLOSE,),
)
plant("open-races", "Opens that race all see a free place.", races(_uncounted), transport="http")
topic.on(OPEN, "terminal.max-four", token_alone=False)(
    "four-terminals-each",
    "Each authorization gets four terminals.",
    overlooks("TOO_MANY_TERMINALS", _uncounted, lambda call: _own(call) < 4),
)

plant = topic.on(OPEN, "terminal.values")
plant("open-crashes", "Every open ends in HTTP 500.", crashes())
for name, description, pattern in (
    ("name-of-65", "A name may have 65 characters.", "[A-Za-z0-9_-]{1,65}"),
    ("name-of-64-refused", "A name at its limit is refused.", "[A-Za-z0-9_-]{1,63}"),
    ("empty-name", "A name may be empty.", "[A-Za-z0-9_-]{0,64}"),
    ("name-with-any-letter", "A name may have letters that are not ASCII.", r"[\p{L}0-9_-]{1,64}"),
    ("name-with-a-dot-or-space", "A name may have dots and spaces.", "[A-Za-z0-9_. -]{1,64}"),
    ("name-with-a-final-newline", "`$` in the name's pattern lets a final newline through.", r"[A-Za-z0-9_-]{1,64}\n?"),
    ("name-with-a-hyphen-refused", "A name may have no hyphen.", "[A-Za-z0-9_]{1,64}"),
):
    plant(name, description, enforces("name", pattern=f"^{pattern}$"))
for tool in (OPEN, RESIZE):
    verb, plant = tool.rpartition(".")[2], topic.on(tool, "terminal.values")
    for size, (least, most) in (("cols", limits.TERMINAL_COLUMNS), ("rows", limits.TERMINAL_ROWS)):
        plant(f"{verb}-{size}-{least - 1}", f"`{size}: {least - 1}` is accepted.", enforces(size, minimum=least - 1))
        plant(f"{verb}-{size}-{most + 1}", f"`{size}: {most + 1}` is accepted.", enforces(size, maximum=most + 1))
        plant(
            f"{verb}-{size}-bounds-refused",
            f"`{size}` of {least} or {most} is refused.",
            enforces(size, minimum=least + 1, maximum=most - 1),
        )

plant = topic.on(RESIZE, "terminal.values")


@plant.wrapper("The new size is returned, but the terminal keeps its old one.")
def resize_not_applied(call: Call, run: Run) -> Result:
    environment = own_terminal(call, call.arguments["sessionId"]).environment
    with swapped(environment, cols=environment.cols, rows=environment.rows):
        return run(call)


plant(
    "resize-swaps-cols-and-rows",
    "Columns and rows are swapped.",
    unbounded,
    rewrites(lambda call: {"cols": call.arguments["rows"], "rows": call.arguments["cols"]}),
)

plant = topic.on(OPEN, "terminal.shell")


@plant.wrapper("The shell starts in the root directory.")
def shell_starts_outside_the_workspace(call: Call, run: Run) -> Result:
    handle = run(call)
    runtime(call).terminals[handle["sessionId"]].environment.directory = "/"
    return handle | {"cwd": "/"}


def _in_chunks_of(size: int) -> Mistake:
    def regroup(chunks: list[Json]) -> list[Json]:
        data = b"".join(b64decode(each["data"]) for each in chunks)
        parts = [b64encode(data[start : start + size]).decode() for start in range(0, len(data), size)]
        return [{"sequence": chunks[0]["sequence"] + at, "data": part} for at, part in enumerate(parts)]

    return shows("chunks", regroup)


plant = topic.on(READ, "terminal.read-bounds")
plant("read-of-too-many-chunks", "A read gives more than 32 chunks.", unbounded, _in_chunks_of(256))
plant(
    "read-of-66-kib",
    "A read gives up to 66 KiB.",
    chooses(page_share=33.5 / 32, reply_bytes=limits.MIB),
    _in_chunks_of(4096),
)
plant("read-cursor-ignored", "Every read starts from the beginning.", ignores("cursor"))
plant("read-cursor-skips", "A continued read lacks its first chunk.", skips_one("chunks", "cursor"))
plant("has-more-never-set", "`hasMore` is always false.", says(hasMore=False))
plant("has-more-always-set", "`hasMore` is always true.", says(hasMore=True))
plant(
    "chunks-are-plain-text",
    "Chunks are text, not base64.",
    shows(
        "chunks", lambda chunks: [each | {"data": b64decode(each["data"]).decode(errors="replace")} for each in chunks]
    ),
)

plant = topic.on(READ, "terminal.truncation")
plant("loss-unreported", "A read never says that output was lost.", says(truncated=False))


def _type_anyway(call: Call, run: Run) -> Result:
    own_terminal(call, call.arguments["sessionId"]).type(call.arguments["data"])
    return {"sessionId": call.arguments["sessionId"], "bytesWritten": _written(call)}


def _written(call: Call) -> int:
    return len(call.arguments["data"].encode())


plant = topic.on(WRITE, "terminal.write-size")
plant("write-counts-characters", "The limit counts characters, not bytes.", overlooks("INPUT_TOO_LARGE", _type_anyway))
plant(
    "write-of-16385-bytes",
    "A write may be one byte too large.",
    enforces("data", maxLength=limits.TERMINAL_WRITE_BYTES + 1),
    overlooks("INPUT_TOO_LARGE", _type_anyway, lambda call: _written(call) == limits.TERMINAL_WRITE_BYTES + 1),
)
plant(
    "write-of-16384-bytes-refused",
    "A write at its limit is refused.",
    refuses(lambda call: _written(call) == limits.TERMINAL_WRITE_BYTES),
)


@plant.wrapper("Input is acknowledged, and never reaches the shell.")
def write_dropped(call: Call, run: Run) -> Result:
    size = _written(call)
    if size > limits.TERMINAL_WRITE_BYTES:
        return run(call)
    return run(sent(call, data="")) | {"bytesWritten": size}


@plant.wrapper("Input reaches every terminal of the project.")
def write_reaches_every_terminal(call: Call, run: Run) -> Result:
    result = run(call)
    for terminal in runtime(call).terminals.values():
        if terminal is not _named(call):
            terminal.type(call.arguments["data"])
    return result
