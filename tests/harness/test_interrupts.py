"""A run that is stopped at any call leaves nothing, or says what it left and how to remove it.

INTERRUPT_SEEDS=100 tries more seeds than the one for each way to stop.
"""

import itertools
import os
import random
import shlex
import signal
import time

import pytest

from support.command import alticheck
from support.stopping import Stopper, at_once, is_running, kill, records, scratch

WAYS = ("SIGINT", "SIGTERM", "SIGHUP", "two signals", "kill", "lost server")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
TOPICS = ("workspace.runtime.*", "workspace.jobs.*", "workspace.terminal.*", "projects.*")
LATEST_CALL = 120


@pytest.mark.parametrize("seed", range(int(os.environ.get("INTERRUPT_SEEDS", len(WAYS)))))
def test_stopped_run_leaves_nothing_unnamed(serve, seed):
    draw, way, calls = random.Random(seed), WAYS[seed % len(WAYS)], itertools.count()
    due = draw.randrange(3, LATEST_CALL)
    stopper, is_lost = Stopper(lambda request: request.tool and next(calls) >= due), False

    def hook(server, request):
        stopper(server, request)
        return is_lost and not request.hang_up()

    def stop(gate):
        nonlocal is_lost
        send = draw.choice([os.kill, os.killpg])
        if way == "lost server":
            is_lost = True
        elif way == "kill":
            kill(gate)
        elif way == "two signals":
            send(gate.pid, draw.choice(SIGNALS))
            time.sleep(draw.random() / 10)
            send(gate.pid, draw.choice(SIGNALS))
        else:
            send(gate.pid, getattr(signal, way))

    server = serve(hook, [at_once])
    others = set(server.cloud.world.projects)
    controls = draw.choice([[], ["--control-url", server.control_url]])
    options = ["--tool", draw.choice(TOPICS), "-n", draw.choice("112"), *controls]
    options += ["--timeout", "5"] if way == "lost server" else []

    code, output = stopper.run(server, stop, *options)

    is_lost = False
    if way == "kill":
        assert server.run("cleanup", *controls).code == 0
    elif way == "lost server" and scratch(server):
        assert all(each.id in output for each in scratch(server) if is_running(each))
        assert all(each.id in output or "perhaps a project named" in output for each in scratch(server))
        printed = next(line for line in output.splitlines() if ": alticheck cleanup " in line)
        ran = alticheck(
            server.folder, *shlex.split(printed.rpartition(": alticheck ")[2]), ALTICHECK_TOKEN=server.token
        )
        assert ran.code == 0, ran.stdout
    assert way == "kill" or code == 2, output
    assert scratch(server) == [], output
    assert way == "lost server" or records(server) == []
    assert set(server.cloud.world.projects) == others
