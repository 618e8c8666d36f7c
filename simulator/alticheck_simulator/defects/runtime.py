"""The runtime's lifecycle."""

import re
from functools import partial
from uuid import NAMESPACE_URL, uuid5

from alticheck_contract import arguments as a
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Condition,
    Mistake,
    Run,
    Wrapper,
    always,
    around,
    crashes,
    first,
    later,
    maps,
    overlooks,
    races,
    sent,
)
from alticheck_simulator.defects.wiring import enforces, needs
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.model import Authority
from alticheck_simulator.topics.runtime import Runtime, State, describe_runtime, runtime_of

topic = Topic("runtime")

PROVISION, STOP, RESUME = (f"workspace.runtime.{verb}" for verb in ("provision", "stop", "resume"))


def runtime(call: Call) -> Runtime:
    return runtime_of(call.cloud, call.project)


def _start_from(state: State, call: Call) -> None:
    if (found := runtime(call)).state == state and not call.project.deletion_id:
        found.enter("running")
        found.starts += 1
        found.last_activity = call.now
        call.project.has_workspace = True


def starts_if(state: State, when: Condition = always) -> Mistake:
    return first(partial(_start_from, state), when)


def starts_later_if(state: State, when: Condition = always) -> Mistake:
    return later(partial(_start_from, state), lambda call: runtime(call).state == state and when(call))


def takes_any_id(argument: str) -> Mistake:
    """Text that is no UUID is made into one, so that results keep their schemas."""

    def plant(cloud: Cloud, tool: str) -> None:
        enforces(argument, pattern=None, format=None)(cloud, tool)
        maps(argument, lambda text: text if re.fullmatch(a.UUID["pattern"], text) else str(uuid5(NAMESPACE_URL, text)))(
            cloud, tool
        )

    return plant


def _again_from(state: State) -> Wrapper:
    """A repeat is forgotten, and acts on a runtime in that state."""

    def wrapper(call: Call, run: Run) -> Result:
        found = runtime(call)
        live = found.state in ("provisioning", "resuming", "running")
        if live and found.operations.pop((call.name, call.arguments["operationId"].lower()), None) is not None:
            found.enter(state)
        return run(call)

    return wrapper


def _acknowledges(when: Condition = always) -> Mistake:
    """The call succeeds, and the runtime stays as it is."""
    return around(lambda call, run: {"runtime": describe_runtime(call)} if when(call) else run(call))


def _is_known(call: Call) -> bool:
    return any(each == call.arguments["operationId"].lower() for _, each in runtime(call).operations)


plant = topic.on(PROVISION, "runtime.values")
plant("provision-takes-any-id", "`operationId` need not be a UUID.", takes_any_id("operationId"))
plant("any-scaffold-accepted", "Any scaffold is accepted.", enforces("scaffold", enum=None))
plant("provision-starts-nothing", "A provision is acknowledged, and no runtime starts.", _acknowledges())
plant = topic.on(STOP, "runtime.values")
plant("stop-takes-any-id", "`operationId` need not be a UUID.", takes_any_id("operationId"))
plant("any-mode-accepted", "Any mode is accepted.", enforces("mode", enum=None))
plant("force-refused", "`force` is refused.", enforces("mode", enum=["graceful"]))
plant(
    "graceful-stop-stops-nothing",
    "A graceful stop is acknowledged, and the runtime runs on.",
    _acknowledges(lambda call: call.arguments["mode"] == "graceful"),
)

for tool in (PROVISION, STOP, RESUME):
    topic.on(tool, "runtime.authority", "access.project", token_alone=False)(
        f"viewer-may-{tool.rpartition('.')[2]}", "A read-only member may make the call.", needs(Authority.VIEWER)
    )

topic.on(PROVISION, "runtime.idempotent")(
    "repeated-provision-restarts", "A repeat provisions anew.", around(_again_from("unprovisioned"))
)
topic.on(PROVISION, "runtime.idempotent")(
    "late-provision-resumes", "A repeat starts a runtime that was stopped since.", starts_if("stopped", _is_known)
)
topic.on(PROVISION, "runtime.idempotent")(
    "late-provision-resumes-later",
    "A repeat starts a runtime that was stopped since, two seconds later.",
    starts_later_if("stopped", _is_known),
)
topic.on(STOP, "runtime.idempotent")(
    "repeated-stop-stops-again", "A repeat stops a runtime that was resumed since.", around(_again_from("running"))
)
topic.on(RESUME, "runtime.idempotent")(
    "repeated-resume-restarts", "A repeat restarts the running runtime.", around(_again_from("stopped"))
)
topic.on(PROVISION, "runtime.idempotent", token_alone=False)(
    "provision-races",
    "Calls that race with one id each start a runtime.",
    races(_again_from("unprovisioned"), "operationId"),
    transport="http",
)


def _with_the_right_id(call: Call, run: Run) -> Result:
    return run(sent(call, operationId=runtime(call).operation_id))


plant = topic.on(RESUME, "runtime.resume-id")
plant("resume-takes-a-fresh-id", "Any operation id resumes.", overlooks("OPERATION_MISMATCH", _with_the_right_id))
plant(
    "resume-taken-for-a-repeat",
    "The stopped runtime's operation id is taken for a repeat of the call that first had it.",
    _acknowledges(_is_known),
)

plant = topic.on("workspace.runtime.get", "runtime.reads-inert")
plant("get-provisions", "Reading a runtime that does not exist starts one.", starts_if("unprovisioned"))
plant("get-resumes", "Reading a stopped runtime resumes it.", starts_if("stopped"))
plant("get-resumes-later", "Reading a stopped runtime resumes it two seconds later.", starts_later_if("stopped"))
plant("get-crashes", "Every read of the runtime ends in HTTP 500.", crashes())
for tool, name in (("workspaces.get", "details"), ("workspace.file.read", "file-read"), ("workspace.search", "search")):
    topic.on(tool, "runtime.reads-inert")(
        f"{name}-resumes", "The read resumes a stopped runtime.", starts_if("stopped")
    )
    topic.on(tool, "runtime.reads-inert")(
        f"{name}-resumes-later", "The read resumes a stopped runtime two seconds later.", starts_later_if("stopped")
    )
topic.on("workspace.git.history", "runtime.reads-inert")(
    "history-provisions-later",
    "The read starts a runtime that does not exist, two seconds later.",
    starts_later_if("unprovisioned"),
)
