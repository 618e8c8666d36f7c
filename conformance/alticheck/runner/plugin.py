"""The pytest plugin that `alticheck check` loads with `-p`. It is no entry point, so other runs never meet it."""

import gc
import os
import signal
import threading
import time
from collections.abc import Generator
from functools import partial

import msgspec
import pytest

from alticheck.plan import Plan
from alticheck.runner.interrupts import INTERRUPTS
from alticheck.runner.launch import SPENT
from alticheck.runner.worker import WORKER, Worker

PLAN = "alticheck.plan"
_YOUNG_OBJECTS = 50_000

pytest_plugins = ["alticheck.runner.fixtures"]


def pytest_configure(config: pytest.Config) -> None:
    # Collecting makes many objects that all live on, and the default threshold would scan them again and again.
    config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_YOUNG_OBJECTS)
    if sent := getattr(config, "workerinput", {}).get(PLAN):
        worker = Worker(msgspec.json.decode(sent, type=Plan), alone=False)
        config.pluginmanager.register(worker)
        if threading.current_thread() is threading.main_thread():
            INTERRUPTS.handle()
            threading.Thread(target=_stop_when_orphaned, args=[os.getppid()], daemon=True).start()
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Worker):
            config.stash[WORKER] = plugin


def pytest_runtest_setup() -> None:
    if INTERRUPTS.came:  # an error in a `finally` block took the interrupt's place
        raise KeyboardInterrupt


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    output = getattr(session.config, "workeroutput", None)
    if output is not None:
        INTERRUPTS.cleaning_up = True
        connected = session.config.stash[WORKER]._session
        if connected and not connected.spending.is_shared:
            output[SPENT] = connected.spending.totals()
    yield


def _stop_when_orphaned(parent: int) -> None:
    """A worker must not go on spending once the main process has been killed."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)
