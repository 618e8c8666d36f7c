"""The pytest plugin that `alticheck check` loads with `-p`. It is no entry point, so other runs never meet it."""

import msgspec
import pytest

from alticheck.plan import Plan
from alticheck.runner.worker import WORKER, Worker

PLAN = "alticheck.plan"

pytest_plugins = ["alticheck.runner.fixtures"]


def pytest_configure(config: pytest.Config) -> None:
    if sent := getattr(config, "workerinput", {}).get(PLAN):
        worker = Worker(msgspec.json.decode(sent, type=Plan), alone=False)
        config.pluginmanager.register(worker)
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Worker):
            config.stash[WORKER] = plugin
