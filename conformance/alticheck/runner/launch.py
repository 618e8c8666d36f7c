"""Running pytest on the suites, untouched by the user's own conftest, ini files, plugins and variables."""

import glob
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import pytest

from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.runner.cases import Case
from alticheck.runner.results import Result
from alticheck.runner.worker import RESULTS, SUITES, Tally, Worker

_USERS_VARIABLES = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DEBUG", "PYTEST_XDIST_AUTO_NUM_WORKERS")


class Collector:
    """The part of the plugin that gathers results, from this process or from workers."""

    def __init__(self, plan: Plan, on_total: Callable[[int], None], on_result: Callable[[Result], None]) -> None:
        self._plan = plan
        self._on_total = on_total
        self._on_result = on_result
        self.results: list[Result] = []
        self.tallies: list[Tally] = []
        self.problems: list[str] = []
        self.load_errors: list[str] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._on_total(len(session.items))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            cause = report.longreprtext.strip().splitlines()[-1].removeprefix("E ").strip()
            self.load_errors.append(f"cannot load the checks in {report.nodeid}: {cause}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        encoded = dict(report.user_properties).get(RESULTS)
        for result in msgspec.json.decode(encoded, type=list[Result]) if isinstance(encoded, bytes) else []:
            self.results.append(result)
            self._on_result(result)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.problems.append(
            f"a fault in the harness ended the run: {excinfo.typename} at {excinfo.traceback[-1].name}"
        )
        return True

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["alticheck.plan"] = msgspec.json.encode(self._plan)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._on_total(len(ids))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if encoded := getattr(node, "workeroutput", {}).pop(RESULTS, None):
            self.tallies.append(msgspec.json.decode(encoded, type=Tally))
        if error:
            self.problems.append(f"a worker was lost: {str(error).strip().splitlines()[-1]}")


def run_here(plan: Plan, worker: Worker, collector: Collector, *options: str) -> None:
    _pytest(plan, [worker, collector], collector, ["-p", "no:terminal", *options])


def collect(plan: Plan) -> list[Case]:
    """Every check, without connecting to anything."""
    worker = Worker(plan)
    run_here(plan, worker, Collector(plan, lambda total: None, lambda result: None), "--collect-only")
    return list(worker.cases.values())


def run_on_workers(plan: Plan, collector: Collector) -> None:
    gateways = [f"--tx={each}" for each in plan.gateways] or [f"--tx={plan.workers}*popen"]
    options = ["-p", "xdist.plugin", "-p", "no:terminal", "--dist=worksteal", "--max-worker-restart=0", *gateways]
    _pytest(plan, [collector], collector, options)


def _pytest(plan: Plan, plugins: list[object], collector: Collector, options: list[str]) -> None:
    """No argument is a path, because a remote worker has the suites elsewhere. The plugin finds them."""
    unused = ("cacheprovider", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "stepwise", "unittest")
    arguments = [
        *(f"--config-file={os.devnull}", "--noconftest", "--disable-plugin-autoload", "--capture=no"),
        *("-o", f"python_files={_check_files(plan)}", "-o", "python_classes=", "-o", "filterwarnings=ignore"),
        *("--import-mode=importlib", "-p", "alticheck.runner.plugin"),
        *(word for name in (*unused, "unraisableexception", "threadexception") for word in ("-p", f"no:{name}")),
        *options,
    ]
    with _without_users_variables():
        code = pytest.main(arguments, plugins)
    if collector.load_errors:
        raise NoVerdict(collector.load_errors[0])
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and not collector.problems:
        collector.problems.append(
            "the run was interrupted" if code == pytest.ExitCode.INTERRUPTED else f"pytest: {code!r}"
        )


def _check_files(plan: Plan) -> str:
    """pytest recompiles each imported module that matches, so a plain `*.py` would cost seconds for the libraries."""
    folders = [*(f"*/{name.replace('.', '/')}" for name in SUITES), *map(glob.escape, plan.extra_checks)]
    return shlex.join(f"{folder}/*.py" for folder in folders)


@contextmanager
def _without_users_variables() -> Iterator[None]:
    if sys.flags.optimize:
        raise NoVerdict("Python's -O option and PYTHONOPTIMIZE turn assertions off, so nothing could fail")
    removed = {name: os.environ.pop(name) for name in _USERS_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(removed)
