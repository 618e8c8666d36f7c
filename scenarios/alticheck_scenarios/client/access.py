"""What a connection offers, and when it refuses."""

from alticheck.client.scenario import scenario
from alticheck.client.stage import Stage
from alticheck_contract import PREFIX, TOOLS, limits
from alticheck_scenarios.client.files import WRITE, append
from alticheck_scenarios.client.reads import READ, chunks


@scenario("access/paged-tools", "discover", after=append)
def paged_tools(stage: Stage) -> None:
    stage.choose(tools_per_page=8)


@scenario("access/tool-not-offered", "discover", after=append)
def tool_not_offered(stage: Stage) -> None:
    stage.connect(tools=[name for name in TOOLS if name != PREFIX + WRITE])


@scenario("access/rate-limit", "rate-limit", after=chunks, waits=limits.RATE_LIMIT_WAIT_SECONDS)
def rate_limit(stage: Stage) -> None:
    stage.fault(READ, "rate-limit")


@scenario("access/legacy-authorization", "reconnect", after=chunks)
def legacy_authorization(stage: Stage) -> None:
    stage.connect(legacy=True)


@scenario("access/http-501", "local-501", after=chunks)
def not_implemented(stage: Stage) -> None:
    stage.fault(READ, "http-error", status=501, times=10**6)
