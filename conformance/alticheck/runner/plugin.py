"""The module that `alticheck check` loads with `-p`, in its own process and in each xdist worker."""

import gc
from functools import partial

import msgspec
import pytest

from alticheck.plan import Plan
from alticheck.runner.launch import PLAN
from alticheck.runner.worker import Worker

_YOUNG_OBJECTS = 50_000

pytest_plugins = ["alticheck.runner.fixtures"]


def pytest_configure(config: pytest.Config) -> None:
    # Collection makes many long-lived objects, which the default threshold would scan again and again.
    config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_YOUNG_OBJECTS)
    if sent := getattr(config, "workerinput", {}).get(PLAN):
        config.pluginmanager.register(Worker(msgspec.json.decode(sent, type=Plan), alone=False))
