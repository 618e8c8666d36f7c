"""Running a command."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import start_runtime


@scenario("terminal/run", "terminal", "workspace.terminal.write")
def run(stage: Stage) -> None:
    start_runtime(stage)
    stage.choose(page_share=0.01)  # one chunk a read
    stage.ask("run-command", command="seq 500", whole=("workspace.terminal.read",))
    stage.expect_result("the command's output, to its end", contains="499\n500")


uncertain(run, "terminal")
