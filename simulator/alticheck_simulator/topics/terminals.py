"""The workspace's status and activity, and its terminals."""

from base64 import b64encode

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, read_cursor
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.shell.environment import Environment
from alticheck_simulator.shell.terminal import Terminal
from alticheck_simulator.state.model import Authority, Project
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.projects import WORKSPACE, describe_workspace
from alticheck_simulator.topics.runtime import (
    RUNTIME,
    TERMINAL,
    describe_runtime,
    describe_terminal,
    require_running,
    runtime_of,
)
from alticheck_simulator.topics.settings import Settings

DEFAULT_SHELL = "/bin/sh"
SHELL_CHARACTERS = 255
KEPT_EXITED_TERMINALS = 4

HANDLE = {"sessionId": a.NAME}


@tool(
    "workspace.status",
    returns={
        "workspace": WORKSPACE,
        "capabilities": a.record(dict.fromkeys(("files", "jobs", "terminals"), a.BOOLEAN)),
        "runtime": RUNTIME,
    },
    while_deleting=True,
)
def status(call: Call) -> Result:
    workspace = describe_workspace(call.project)
    ready = workspace["state"] == "ready"
    may_run = ready and call.authority >= Authority.EDITOR and "execute" in call.connection.scopes
    running = runtime_of(call.cloud, call.project).state == "running"
    jobs = may_run and (running or not call.cloud.choices.jobs_need_runtime)
    capabilities = {"files": ready, "jobs": jobs, "terminals": may_run and running}
    return {"workspace": workspace, "capabilities": capabilities, "runtime": describe_runtime(call)}


@tool("workspace.activity", returns={"runtime": RUNTIME})
def activity(call: Call) -> Result:
    _record_activity(call)
    return {"runtime": describe_runtime(call)}


@tool("workspace.terminal.open", returns={**HANDLE, **TERMINAL, "shell": a.NAME, "cwd": a.NAME})
def open_terminal(call: Call, name: str, cols: int, rows: int) -> Result:
    terminals = require_running(call).terminals
    exited = [each.id for each in terminals.values() if not each.active]
    if len(terminals) - len(exited) >= limits.ACTIVE_TERMINALS:
        raise Refusal("TOO_MANY_TERMINALS", f"A project has at most {limits.ACTIVE_TERMINALS} active terminals.")
    for session_id in exited[:-KEPT_EXITED_TERMINALS]:
        del terminals[session_id]
    environment = Environment(call.project, _configured_shell(call.project), cols, rows)
    terminal = Terminal(call.cloud.world.new_id(), name, call.connection, environment)
    terminals[terminal.id] = terminal
    _record_activity(call)
    handle = {"sessionId": terminal.id, **describe_terminal(terminal)}
    return {**handle, "shell": environment.shell, "cwd": environment.directory}


@tool(
    "workspace.terminal.read",
    returns={
        **HANDLE,
        "encoding": a.one_of("base64"),
        "chunks": a.array(a.record({"sequence": a.integer(0), "data": a.text()}), most=limits.TERMINAL_READ_CHUNKS),
        "nextCursor": a.CURSOR,
        "hasMore": a.BOOLEAN,
        "truncated": a.BOOLEAN,
        "exitCode": a.nullable(a.integer(0)),
    },
    refines={"cursor": a.CURSOR},
    needs=Authority.EDITOR,
)
def read(call: Call, session_id: str, cursor: str | None = None) -> Result:
    terminal = own_terminal(call, session_id)
    output, listing = terminal.output, f"terminal {terminal.id}"
    wanted = read_cursor(listing, cursor, 0)
    start = max(wanted, output.first)

    def page(count: int) -> Result:
        chunks = output.chunks(start, count)
        end = start + len(chunks)
        return {
            "sessionId": terminal.id,
            "encoding": "base64",
            "chunks": [{"sequence": at, "data": b64encode(each).decode()} for at, each in enumerate(chunks, start)],
            "nextCursor": make_cursor(listing, end),
            "hasMore": end < output.end,
            "truncated": wanted < start,
            "exitCode": None if terminal.active else terminal.environment.status,
        }

    return call.fit(page, call.cloud.choices.page(limits.TERMINAL_READ_CHUNKS))


@tool("workspace.terminal.write", returns={**HANDLE, "bytesWritten": a.integer(0)})
def write(call: Call, session_id: str, data: str) -> Result:
    size = len(data.encode())
    if size > limits.TERMINAL_WRITE_BYTES:
        raise Refusal("INPUT_TOO_LARGE", f"A write has at most {limits.TERMINAL_WRITE_BYTES} bytes of UTF-8.")
    _active_terminal(call, session_id).type(data)
    _record_activity(call)
    return {"sessionId": session_id, "bytesWritten": size}


@tool("workspace.terminal.resize", returns={**HANDLE, **TERMINAL})
def resize(call: Call, session_id: str, cols: int, rows: int) -> Result:
    terminal = _active_terminal(call, session_id)
    terminal.environment.cols, terminal.environment.rows = cols, rows
    return {"sessionId": session_id, **describe_terminal(terminal)}


@tool("workspace.terminal.close", returns={**HANDLE, "closed": a.BOOLEAN})
def close(call: Call, session_id: str) -> Result:
    del require_running(call).terminals[own_terminal(call, session_id).id]
    return {"sessionId": session_id, "closed": True}


def own_terminal(call: Call, session_id: str) -> Terminal:
    terminal = require_running(call).terminals.get(session_id)
    if terminal is None or terminal.opener is not call.connection:
        raise Refusal("TERMINAL_NOT_FOUND", "That is no open terminal of this authorization and generation.")
    return terminal


def _active_terminal(call: Call, session_id: str) -> Terminal:
    terminal = own_terminal(call, session_id)
    if not terminal.active:
        raise Refusal("TERMINAL_EXITED", "The terminal's shell has exited. Open another terminal.")
    return terminal


def _record_activity(call: Call) -> None:
    runtime_of(call.cloud, call.project).last_activity = call.now


def _configured_shell(project: Project) -> str:
    match project.state(Settings).by_scope.get("ide"):
        case {"terminal": {"shell": str(shell)}} if 0 < len(shell) <= SHELL_CHARACTERS:
            return shell
    return DEFAULT_SHELL
