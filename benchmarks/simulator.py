"""The simulator against an SDK server that does nothing."""

import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from alticheck.client.simulation import Simulation
from alticheck_contract import PREFIX
from alticheck_simulator import Cloud
from benchmarks.bare_client import BareClient
from benchmarks.bench import SERVE, Bench, Server
from benchmarks.figures import Figure, cost, speed
from benchmarks.mix import Calls, record_mix
from benchmarks.timing import best, timed

IDLE = (sys.executable, str(Path(__file__).with_name("idle_server.py")))
ROUNDS = 40
FIXTURE_ROUNDS = 10


def measure(bench: Bench) -> Iterator[Figure]:
    mix, cloud = record_mix(), Cloud()
    with ExitStack() as stack:
        ours, idle = stack.enter_context(bench.serve()), stack.enter_context(bench.serve(command=IDLE))
        portal = stack.enter_context(start_blocking_portal())

        def sdk(server: Server | tuple[str, ...], *, validates: bool = True) -> Callable[[], float]:
            client = stack.enter_context(portal.wrap_async_context_manager(_sdk_client(bench, server, validates)))
            return partial(portal.call, _through_the_sdk, client, mix)

        def bare(server: Server) -> Callable[[], float]:
            return partial(_bare, stack.enter_context(closing(BareClient(server.url, server.token))), mix)

        of = "SDK client, idle SDK server, HTTP"
        baseline, direct, fresh, used = best(
            ROUNDS, sdk(idle), partial(_in_process, cloud, mix), partial(timed, Cloud), partial(timed, _use_a_new_world)
        )
        yield speed("the mix in process", direct, baseline, of, at_least=20)
        yield cost("a fresh default world", fresh, baseline, "one such call", at_most=5)
        yield cost("a fresh world and its first page of files", used, baseline, "one such call", at_most=5)

        plain, served, baseline = best(FIXTURE_ROUNDS, _fixture, partial(_fixture, port=True), sdk(idle))
        yield cost("the `altifigence` fixture: set-up, one call, judging", plain, baseline, "one such call")
        yield cost("the same, with its port opened and closed", served, baseline, "one such call")

        checked, unchecked, baseline = best(ROUNDS, sdk(ours), sdk(ours, validates=False), sdk(idle))
        yield speed("the mix over HTTP, SDK client", checked, baseline, of, at_least=0.8)
        yield speed("the same, with `validate_tool_results=False`", unchecked, baseline, of, at_least=0.8)
        over_http, baseline = best(ROUNDS, bare(ours), bare(idle))
        yield speed("the mix over HTTP, bare client", over_http, baseline, "same client, idle SDK server")
        over_stdio, baseline = best(ROUNDS, sdk((*SERVE, "--stdio"), validates=False), sdk(IDLE))
        yield speed("the mix over stdio, SDK client, not validating", over_stdio, baseline, "idle SDK server, stdio")


def _use_a_new_world() -> None:
    cloud = Cloud()
    cloud.call("workspace.files.list", projectId=cloud.world.named_projects["main"].id)


def _fixture(*, port: bool = False) -> float:
    started = time.perf_counter()
    with Simulation() as simulation:
        if port and not simulation.url:
            raise RuntimeError("the fixture has no URL")
        simulation.cloud.call("cloud.identity", token=simulation.token)
        simulation.unjudged_finding()
    return time.perf_counter() - started


def _in_process(cloud: Cloud, mix: Calls, repeats: int = 10) -> float:
    started = time.perf_counter()
    for tool, arguments in mix * repeats:
        cloud.call(tool, arguments)
    return (time.perf_counter() - started) / (repeats * len(mix))


def _bare(client: BareClient, mix: Calls) -> float:
    started = time.perf_counter()
    for tool, arguments in mix:
        status, result = client.call(tool, arguments)
        if status != 200 or result.get("isError"):
            raise RuntimeError(f"{tool} failed with HTTP {status}: {result}")
    return (time.perf_counter() - started) / len(mix)


async def _through_the_sdk(client: Client, mix: Calls) -> float:
    started = time.perf_counter()
    for tool, arguments in mix:
        result = await client.call_tool(PREFIX + tool, arguments)
        if result.is_error:
            raise RuntimeError(f"{tool} was refused: {result.content}")
    return (time.perf_counter() - started) / len(mix)


@asynccontextmanager
async def _sdk_client(bench: Bench, server: Server | tuple[str, ...], validates: bool) -> AsyncIterator[Client]:
    """A client of a running server, or of a stdio command."""
    if isinstance(server, tuple):
        process = StdioServerParameters(command=server[0], args=list(server[1:]), env=bench.environment)
        async with Client(process, validate_tool_results=validates) as client:
            yield client
        return
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {server.token}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(server.url, http_client=http), validate_tool_results=validates) as client,
    ):
        yield client
