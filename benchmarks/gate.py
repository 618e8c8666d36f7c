"""`alticheck check` as a whole process."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.bench import ALTICHECK, Bench, Server
from benchmarks.figures import Figure, cost, duration
from benchmarks.replay import Recording
from benchmarks.timing import best

DELAY_SECONDS = 0.05
WORKERS = 8
MEANS = {"with the control API": True, "one token alone": False}


@dataclass(frozen=True)
class Run:
    seconds: float
    calls: int
    exit_code: int

    def describe(self) -> str:
        return f"{duration(self.seconds)} for {self.calls:,} calls" + f" (exit {self.exit_code})" * bool(self.exit_code)

    def rate(self, what: str) -> Figure:
        return Figure(what, f"{self.calls / self.seconds:,.0f} calls/s: {self.describe()}")


def check(bench: Bench, server: Server | None, *options: str, control: bool = True) -> Run:
    """Run the gate on a server, or without one on what the options name."""
    target = ["--url", server.url] if server else []
    if server and control:
        target += ["--control-url", server.info["controlUrl"]]
    report = Path(tempfile.mkdtemp(dir=bench.folder), "report.json")
    command = [*ALTICHECK, "check", "--allow=all", f"--out={report.parent}", *target, *options]
    started = time.perf_counter()
    done = bench.run(*command, **(_tokens(server) if server else {}))
    seconds = time.perf_counter() - started
    if not report.exists():
        raise RuntimeError(f"the gate wrote no report: {done.stderr}")
    return Run(seconds, json.loads(report.read_bytes())["summary"]["calls"], done.returncode)


def _tokens(server: Server) -> dict[str, str]:
    return {"ALTICHECK_TOKEN": server.token, "ALTICHECK_CONTROL_TOKEN": server.info["controlToken"]}


def standard(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        recordings = [Recording(stack.enter_context(bench.serve("--clock=manual"))) for _ in MEANS]
        with ThreadPoolExecutor() as pool:  # nothing is timed yet
            list(pool.map(partial(_record, bench), recordings, MEANS.values()))
        for (means, control), recording in zip(MEANS.items(), recordings, strict=True):
            with bench.serve() as server:
                run = check(bench, server, control=control)
            with bench.serve() as server:
                spread = check(bench, server, "-n4", control=control)
            replay, baseline = recording.replay(), f"a bare replay of {len(recording.requests):,} requests"
            yield cost(f"standard gate over HTTP, {means}", passing(run), replay, baseline, at_most=2)
            yield run.rate("the same, in judged calls")
            yield cost("the same with `-n 4`", passing(spread), replay, "that replay")
    yield check(bench, None).rate("standard gate on the embedded simulator, in judged calls")


def _record(bench: Bench, recording: Recording, control: bool) -> None:
    with recording.proxy() as proxy:
        check(bench, proxy, control=control)


def workers(bench: Bench) -> Iterator[Figure]:
    with ThreadPoolExecutor() as pool:  # each baseline takes minutes, and mostly waits
        baselines = list(pool.map(partial(_delayed, bench, 1), MEANS.values()))
    for (means, control), alone in zip(MEANS.items(), baselines, strict=True):
        spread = _delayed(bench, WORKERS, control)
        what = f"standard gate, {means}, {DELAY_SECONDS * 1e3:g} ms added to each call, `-n {WORKERS}`"
        baseline = f"{alone.describe()}, one worker"
        yield Figure(what, spread.describe(), baseline, alone.seconds / spread.seconds, at_least=6)


def _delayed(bench: Bench, count: int, control: bool) -> Run:
    with bench.serve() as server:
        server.control("/faults", {"action": "delay", "point": "request", "seconds": DELAY_SECONDS, "times": 10**9})
        return check(bench, server, f"-n{count}", control=control)


def gateways(bench: Bench) -> Iterator[Figure]:
    with bench.serve() as server:

        def remote() -> float:
            with ExitStack() as stack:
                options = [stack.enter_context(_socket_worker(bench, server)) for _ in range(2)]
                return passing(check(bench, server, "--depth=smoke", *options))

        sockets, local = best(2, remote, lambda: passing(check(bench, server, "--depth=smoke", "-n2")))
    yield cost("smoke gate on two socket workers on loopback", sockets, local, "`-n 2`")


def passing(run: Run) -> float:
    if run.exit_code:
        raise RuntimeError(f"the gate exited {run.exit_code} on the simulator")
    return run.seconds


@contextmanager
def _socket_worker(bench: Bench, server: Server) -> Iterator[str]:
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    variables = bench.environment | _tokens(server)
    with subprocess.Popen(command, cwd=bench.folder, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            port = re.findall(r"\d+", process.stdout.readline())[-1]
            yield f"--gateway=socket=127.0.0.1:{port}"
        finally:
            process.kill()
