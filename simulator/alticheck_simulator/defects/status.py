"""Status and activity."""

from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Run,
    crashes,
    edits,
    first,
    later,
    swapped,
    then,
)
from alticheck_simulator.defects.runtime import runtime, starts_if, starts_later_if
from alticheck_simulator.defects.terminals import new_terminal
from alticheck_simulator.engine.call import Call, Result

topic = Topic("terminals")


def _ensure_a_terminal(call: Call) -> None:
    if runtime(call).state == "running" and not runtime(call).terminals:
        terminal = new_terminal(call, call.cloud.world.new_id())
        runtime(call).terminals[terminal.id] = terminal


plant = topic.on("workspace.status", "status.inert")
plant("status-resumes", "A status call resumes a stopped runtime.", starts_if("stopped"))
plant("status-provisions", "A status call starts a runtime that does not exist.", starts_if("unprovisioned"))
plant("status-resumes-later", "A status call resumes a stopped runtime two seconds later.", starts_later_if("stopped"))
plant("status-opens-a-terminal-later", "A terminal opens two seconds after a status call.", later(_ensure_a_terminal))
plant(
    "status-extends-idle-time-later",
    "A status call counts as activity two seconds later.",
    later(lambda call: setattr(runtime(call), "last_activity", call.cloud.clock.now)),
)
plant("status-crashes", "Every status call ends in HTTP 500.", crashes())
plant("status-opens-a-terminal", "A status call makes sure that there is a terminal.", first(_ensure_a_terminal))
topic.on("workspace.runtime.get", "status.inert")(
    "get-opens-a-terminal", "Reading the runtime makes sure that there is a terminal.", first(_ensure_a_terminal)
)
plant(
    "status-always-running",
    "A status call shows every runtime as running.",
    edits(lambda call, status: {"runtime": status["runtime"] | {"state": call.cloud.choices.state_name("running")}}),
)
plant(
    "status-extends-idle-time",
    "A status call counts as activity.",
    then(lambda call: setattr(runtime(call), "last_activity", call.now)),
)

plant = topic.on("workspace.activity", "status.activity")
plant("activity-crashes", "Recording activity ends in HTTP 500.", crashes())


@plant.wrapper("Activity is acknowledged, and not recorded.")
def activity_not_recorded(call: Call, run: Run) -> Result:
    with swapped(runtime(call), last_activity=runtime(call).last_activity):
        return run(call)


topic.on("workspace.terminal.write", "terminal.needs-runtime")(
    "write-resumes-later", "A refused write resumes a stopped runtime two seconds later.", starts_later_if("stopped")
)
