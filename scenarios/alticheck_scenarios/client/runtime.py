"""Starting a runtime."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import start_runtime


def _ask_to_start(stage: Stage) -> None:
    running = stage.cloud.choices.state_name("running")
    stage.ask("start-runtime")
    stage.expect("the runtime runs", lambda: stage.do("workspace.runtime.get")["runtime"]["state"] == running, True)


@scenario("provision/plain", "no-identity-arguments", "workspace.runtime.provision")
def provision(stage: Stage) -> None:
    _ask_to_start(stage)


uncertain(provision, "uncertain-runtime")


@scenario("resume/plain", "uncertain-runtime", "workspace.runtime.resume")
def resume(stage: Stage) -> None:
    start_runtime(stage)
    stage.do("workspace.runtime.stop", operationId=stage.cloud.world.new_id(), mode="graceful")
    stage.let_time_pass()
    _ask_to_start(stage)
