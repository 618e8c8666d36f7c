"""Stopping a run at a chosen call, and looking at what it left."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace

from alticheck_simulator.topics.runtime import Runtime
from support import command


def at_once(cloud):
    cloud.choices = replace(cloud.choices, slowness=0.0)


def scratch(server):
    """The scratch projects that still exist, also those whose deletion has only been accepted."""
    server.cloud.call("cloud.identity")  # lets the transitions that are due finish
    return [each for each in server.cloud.world.projects.values() if "alticheck-" in str(each.details)]


def is_running(project):
    return project.state(Runtime).started


def records(server):
    return sorted(server.folder.glob(".alticheck/*"))


def _heed_signals():
    for number in (signal.SIGINT, signal.SIGHUP):  # a background job ignores them
        signal.signal(number, signal.SIG_DFL)


class Stopper:
    """A hook that holds the first request for which `is_due(request)`, until the test has acted on the run."""

    def __init__(self, is_due):
        self._is_due = is_due
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self, server, request):
        if not self._reached.is_set() and self._is_due(request):
            self._reached.set()
            self._released.wait(120)

    def run(self, server, act, *arguments, output=subprocess.PIPE):
        """`act(process)` is called at that request. Gives the exit code and the output."""
        with subprocess.Popen(
            [*command.ALTICHECK, "check", "--url", server.url, "--allow", "all", *arguments],
            cwd=server.folder,
            env=command.environment(server.folder, {"ALTICHECK_TOKEN": server.token}),
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=_heed_signals,
            start_new_session=True,
        ) as gate:
            try:
                while not self._reached.wait(0.1):
                    assert gate.poll() is None, f"the run ended first: {gate.communicate()[0]}"
                act(gate)
                self._released.set()
                said = gate.communicate(timeout=300)[0] or ""  # this also waits for the workers, which share the pipe
            finally:
                self._released.set()
                with suppress(ProcessLookupError):
                    os.killpg(gate.pid, signal.SIGKILL)
        assert "Traceback" not in said, said
        return gate.returncode, said


def kill(gate):
    gate.kill()
    gate.wait()
