"""The pytest plugin that `alticheck check` loads with `-p`. It is no entry point, so other runs never meet it."""

import gc
from functools import partial

import msgspec
import pytest

from alticheck.plan import Plan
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
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Worker):
            config.stash[WORKER] = plugin
