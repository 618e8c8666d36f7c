"""The smoke gate against `mcp-assert fuzz`, which sends requests only to the server that it is given."""

import json
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass

from alticheck_simulator.defects import DEFECTS
from benchmarks.bench import SERVE, Bench, Server
from benchmarks.figures import Figure, cost
from benchmarks.gate import MEANS, Run, check, passing

ROUNDS = 2
DEFECT_SAMPLE = 20

_SMOKE = "--depth=smoke"
_NO_PEER = "not measured: give `--mcp-assert PATH`"


@dataclass(frozen=True)
class Fuzzed:
    run: Run
    flagged: set[tuple[str, str]]
    """Each tool with a failure, and the input that made it."""


def fuzz(bench: Bench, server: Server, *options: str) -> Fuzzed:
    target = ("--transport=http", f"--server={server.url}", f"--headers=Authorization=Bearer {server.token}")
    started = time.perf_counter()
    done = bench.run(str(bench.mcp_assert), "fuzz", *target, "--json", *options)
    seconds = time.perf_counter() - started
    report = json.loads(done.stdout or '{"tools": []}')  # it has no report if it cannot list the tools
    flagged = {(tool["tool"], each["label"]) for tool in report["tools"] for each in tool.get("failures", ())}
    return Fuzzed(Run(seconds, sum(tool["runs"] for tool in report["tools"]), done.returncode), flagged)


def smoke(bench: Bench) -> Iterator[Figure]:
    runs: dict[str, list[Run]] = {means: [] for means in MEANS}
    peer: list[Run] = []
    with bench.serve() as server:
        for _ in range(ROUNDS):
            for means, control in MEANS.items():
                runs[means].append(check(bench, server, _SMOKE, control=control))
            if bench.mcp_assert:
                peer.append(fuzz(bench, server).run)
                server.control("/reset")
    if not all(each.calls for each in peer):
        raise RuntimeError("mcp-assert called no tool")
    for means, each in runs.items():
        what, fastest = f"smoke gate over HTTP, {means}", min(each, key=passing)
        if peer:
            yield cost(what, fastest.seconds, min(one.seconds for one in peer), "`mcp-assert fuzz`", at_most=0.5)
        else:
            yield Figure(what, f"{fastest.seconds:.1f} s", _NO_PEER)
        yield fastest.rate("the same, in judged calls")
    if peer:
        yield min(peer, key=lambda each: each.seconds).rate("`mcp-assert fuzz`, which judges no semantics")
    stdio = check(bench, None, _SMOKE, f"--stdio={shlex.join([*SERVE, '--stdio'])}")
    yield stdio.rate("smoke gate over stdio, with the server's start")


def defects(bench: Bench) -> Iterator[Figure]:
    """Evenly spaced defects. The peer catches one if anything fails that passes without it, on whichever tool."""
    what = f"defects caught by the smoke gate, one token alone, of {DEFECT_SAMPLE}"
    if not bench.mcp_assert:
        yield Figure(what, _NO_PEER)
        return
    with bench.serve() as server:
        usual = fuzz(bench, server, "--seed=1").flagged
    names, ours, theirs = list(DEFECTS), 0, 0
    for index in range(DEFECT_SAMPLE):
        with bench.serve(f"--defect={names[index * len(names) // DEFECT_SAMPLE]}") as server:
            ours += check(bench, server, _SMOKE, control=False).exit_code == 1
            server.control("/reset")
            fuzzed = fuzz(bench, server, "--seed=1")
            theirs += bool(fuzzed.flagged - usual) or not fuzzed.run.calls
    yield Figure(what, str(ours), f"{theirs}, `mcp-assert fuzz`", ours / max(theirs, 1), at_least=2)
