"""The interactive runtime: a state machine on the clock."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args
from uuid import UUID, uuid5

from alticheck_contract import arguments as a
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import on_deletion, tool
from alticheck_simulator.shell.terminal import Terminal
from alticheck_simulator.state.clock import timestamp
from alticheck_simulator.state.cloud_state import CloudState, on_generation_rise
from alticheck_simulator.state.model import Project
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File

State = Literal["unprovisioned", "provisioning", "running", "stopping", "stopped", "resuming"]

PROVISION_SECONDS = 0.2
RESUME_SECONDS = 0.1
STOP_SECONDS = {"graceful": 0.15, "force": 0.05}
IDLE_SECONDS = 3600
KEPT_OPERATIONS = 1024

_ALLOCATED = {"cpus": 2, "memoryMiB": 4096}
_STARTER = {
    "README.md": File(b"# RTL starter\n\nrtl/ holds the design, and tb/ its testbench.\n"),
    "rtl/counter.sv": File(
        b"module counter #(parameter int WIDTH = 8) (input logic clk, reset, output logic [WIDTH-1:0] count);\n"
        b"  always_ff @(posedge clk) count <= reset ? '0 : count + 1'b1;\n"
        b"endmodule\n"
    ),
    "tb/counter_tb.sv": File(
        b"module counter_tb;\n"
        b"  logic clk = 0, reset = 1;\n"
        b"  logic [7:0] count;\n"
        b"  counter dut (.*);\n"
        b"  always #5 clk = ~clk;\n"
        b"  initial begin #12 reset = 0; #100 $finish; end\n"
        b"endmodule\n"
    ),
}


def named_state(states: object) -> a.Schema:
    """No enum, because `Choices.state_names` can rename the states."""
    return {**a.NAME, "description": f"By default one of: {', '.join(get_args(states))}."}


TIME = a.nullable(a.text())
TERMINAL = {"name": a.NAME, **a.TERMINAL_SIZE, "active": a.BOOLEAN}
RUNTIME = a.record(
    {"state": named_state(State), "operationId": a.nullable(a.UUID), "lastActivityAt": TIME, "idleDeadline": TIME}
)
LIFECYCLE = {"runtime": RUNTIME}


@dataclass(eq=False)
class Runtime:
    state: State = "unprovisioned"
    operation_id: str | None = None
    starts: int = 0
    last_activity: float | None = None
    terminals: dict[str, Terminal] = field(default_factory=dict)
    operations: dict[tuple[str, str], str] = field(default_factory=dict)
    """The newest lifecycle calls: by tool and operation id, the scaffold or mode that each had."""
    changes: int = 0
    """Counts changes of state, so that an overtaken transition does not finish."""

    @property
    def started(self) -> bool:
        return self.state not in ("unprovisioned", "stopped")

    @property
    def idle_deadline(self) -> float | None:
        running = self.state == "running"
        return self.last_activity + IDLE_SECONDS if running and self.last_activity is not None else None

    def enter(self, state: State) -> None:
        self.state = state
        self.changes += 1
        self.terminals.clear()


def runtime_of(cloud: CloudState, project: Project) -> Runtime:
    """The runtime as it is now. An idle one stops here, for a timer would keep a deleted project in memory."""
    runtime = project.state(Runtime)
    if runtime.idle_deadline is not None and cloud.clock.now >= runtime.idle_deadline:
        runtime.enter("stopped")
        if not cloud.choices.resumes_by_provision_id:
            runtime.operation_id = str(uuid5(UUID(project.id), f"idle stop {runtime.changes}"))
    return runtime


def require_running(call: Call) -> Runtime:
    runtime = runtime_of(call.cloud, call.project)
    if runtime.state != "running":
        raise _wrong_state(call, "This needs a running one.")
    return runtime


def describe_runtime(call: Call) -> Json:
    runtime = runtime_of(call.cloud, call.project)
    return {
        "state": call.cloud.choices.state_name(runtime.state),
        "operationId": runtime.operation_id,
        "lastActivityAt": None if runtime.last_activity is None else timestamp(runtime.last_activity),
        "idleDeadline": None if runtime.idle_deadline is None else timestamp(runtime.idle_deadline),
    }


def describe_terminal(terminal: Terminal) -> Json:
    environment = terminal.environment
    return {"name": terminal.name, "cols": environment.cols, "rows": environment.rows, "active": terminal.active}


@tool(
    "workspace.runtime.get",
    returns={
        "runtime": RUNTIME,
        "resources": a.record({name: a.integer(0) for name in _ALLOCATED}),
        "terminals": a.array(a.record({"sessionId": a.nullable(a.NAME), **TERMINAL})),
    },
    while_deleting=True,
)
def get(call: Call) -> Result:
    runtime = runtime_of(call.cloud, call.project)
    return {
        "runtime": describe_runtime(call),
        "resources": {name: amount if runtime.started else 0 for name, amount in _ALLOCATED.items()},
        "terminals": [
            {"sessionId": each.id if each.opener is call.connection else None, **describe_terminal(each)}
            for each in runtime.terminals.values()
        ],
    }


@tool("workspace.runtime.provision", returns=LIFECYCLE)
def provision(call: Call, operation_id: str, scaffold: str) -> Result:
    runtime = runtime_of(call.cloud, call.project)
    if _repeats(call, scaffold):
        return _unchanged(call)
    if runtime.state in ("stopping", "stopped"):
        raise _wrong_state(call, "It is provisioned already: resume it once it has stopped.")
    if runtime.started:
        return _unchanged(call)
    call.project.organization.require_storage()
    _lay_down_starter(call.project)
    runtime.operation_id = operation_id.lower()
    return _begin(call, scaffold, "provisioning", PROVISION_SECONDS, "running")


@tool("workspace.runtime.stop", returns=LIFECYCLE)
def stop(call: Call, operation_id: str, mode: str) -> Result:
    runtime = runtime_of(call.cloud, call.project)
    if _repeats(call, mode):
        return _unchanged(call)
    if not runtime.started:
        raise _wrong_state(call, "There is nothing to stop.")
    if mode != "force" and runtime.state != "running":
        raise _wrong_state(call, "Wait, or stop it by force.")
    if not call.cloud.choices.resumes_by_provision_id:
        runtime.operation_id = operation_id.lower()
    return _begin(call, mode, "stopping", STOP_SECONDS.get(mode, STOP_SECONDS["graceful"]), "stopped")


@tool("workspace.runtime.resume", returns=LIFECYCLE)
def resume(call: Call, operation_id: str) -> Result:
    runtime = runtime_of(call.cloud, call.project)
    if runtime.state in ("resuming", "running") and _repeats(call, ""):
        return _unchanged(call)
    if runtime.state != "stopped":
        raise _wrong_state(call, "Only a stopped one resumes.")
    if operation_id.lower() != runtime.operation_id:
        raise Refusal("OPERATION_MISMATCH", "Resume with the operation id that the stopped runtime shows.")
    return _begin(call, "", "resuming", RESUME_SECONDS, "running")


@on_generation_rise
def close_terminals(cloud: CloudState, project: Project) -> None:
    project.state(Runtime).terminals.clear()


@on_deletion
def end_runtime(cloud: CloudState, project: Project) -> None:
    if (runtime := project.state(Runtime)).started:
        runtime.enter("stopped")


def _operation(call: Call) -> tuple[str, str]:
    return call.name, call.arguments["operationId"].lower()


def _repeats(call: Call, argument: str) -> bool:
    earlier = call.project.state(Runtime).operations.get(_operation(call))
    if earlier not in (None, argument):
        raise Refusal("OPERATION_CONFLICT", "That operation id was used with other arguments.")
    return earlier is not None


def _unchanged(call: Call) -> Result:
    call.applied = False
    return {"runtime": describe_runtime(call)}


def _begin(call: Call, argument: str, passing: State, seconds: float, goal: State) -> Result:
    cloud, project = call.cloud, call.project
    runtime = project.state(Runtime)
    runtime.operations[_operation(call)] = argument
    if len(runtime.operations) > KEPT_OPERATIONS:
        del runtime.operations[next(iter(runtime.operations))]
    runtime.enter(passing)
    change = runtime.changes
    if goal == "running":
        runtime.starts += 1
        runtime.last_activity = call.now

    def finish() -> None:
        if runtime.changes == change:
            runtime.enter(goal)
            project.has_workspace = True

    cloud.transition(seconds, finish)
    if cloud.choices.lifecycle_raises_generation:
        cloud.raise_generation(project)
        call.generation += 1
    return {"runtime": describe_runtime(call)}


def _lay_down_starter(project: Project) -> None:
    for path, file in _STARTER.items():
        with suppress(Refusal):  # the user's file or folder stays
            project.files.require_version(path, None)
            project.files.require_place(path)
            project.files.put(path, file)


def _wrong_state(call: Call, advice: str) -> Refusal:
    return Refusal("RUNTIME_STATE_CONFLICT", f"The runtime is {describe_runtime(call)['state']}. {advice}")
