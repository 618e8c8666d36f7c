"""`alticheck check` as a whole process."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from benchmarks.bench import ALTICHECK, Bench, Server
from benchmarks.figures import Figure, cost, duration
from benchmarks.replay import Recording
from benchmarks.timing import best

DELAY_SECONDS = 0.05
WORKERS = 8

_REPLAY = "a bare replay"


@dataclass(frozen=True)
class Run:
    seconds: float
    calls: int
    exit_code: int

    def judged(self, what: str) -> Figure:
        verdict = f", exit {self.exit_code}" if self.exit_code else ""
        return Figure(
            what, f"{self.calls / self.seconds:,.0f} a second ({self.calls:,} in {duration(self.seconds)}{verdict})"
        )


def check(bench: Bench, server: Server | None, *options: str, control: bool = True) -> Run:
    """Run the gate on a server, or without one on what the options name."""
    target = ["--url", server.url] if server else []
    if server and control:
        target += ["--control-url", server.info["controlUrl"]]
    report = bench.folder / "alticheck-out" / "report.json"
    report.unlink(missing_ok=True)
    started = time.perf_counter()
    done = bench.run(*ALTICHECK, "check", "--allow=all", *target, *options, **(_tokens(server) if server else {}))
    seconds = time.perf_counter() - started
    if not report.exists():
        raise RuntimeError(f"the gate wrote no report: {done.stderr}")
    return Run(seconds, json.loads(report.read_bytes())["summary"]["calls"], done.returncode)


def _tokens(server: Server) -> dict[str, str]:
    return {"ALTICHECK_TOKEN": server.token, "ALTICHECK_CONTROL_TOKEN": server.info["controlToken"]}


def standard(bench: Bench) -> Iterator[Figure]:
    yield from _against_a_replay(bench, "standard gate over HTTP, with the control API", control=True)
    yield from _against_a_replay(bench, "standard gate over HTTP, one token alone", control=False)
    yield check(bench, None).judged("judged calls: standard gate on the embedded simulator")


def _against_a_replay(bench: Bench, what: str, *, control: bool) -> Iterator[Figure]:
    with bench.serve("--clock=manual") as recorded, bench.serve() as live:
        recording = Recording(recorded)
        with recording.proxy() as proxy:
            check(bench, proxy, control=control)
        before = recording.replay()
        run = check(bench, live, control=control)
        baseline = min(before, recording.replay())
    yield cost(what, run.seconds, baseline, f"{_REPLAY} of {len(recording.requests):,} requests", at_most=2)
    yield run.judged(f"judged calls: {what}")


def workers(bench: Bench) -> Iterator[Figure]:
    alone, spread = (_delayed(bench, count) for count in (1, WORKERS))
    what = f"standard gate, {DELAY_SECONDS * 1e3:g} ms added to each call, `-n {WORKERS}`"
    baseline = f"{duration(alone.seconds)}, one worker"
    yield Figure(what, duration(spread.seconds), baseline, alone.seconds / spread.seconds, at_least=6)
    yield spread.judged("judged calls: the same")


def _delayed(bench: Bench, count: int) -> Run:
    with bench.serve() as server:
        server.control("/faults", {"action": "delay", "point": "request", "seconds": DELAY_SECONDS, "times": 10**9})
        return check(bench, server, f"-n{count}")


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
