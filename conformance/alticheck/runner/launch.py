"""Running pytest on the suites, untouched by the user's own conftest, ini files, plugins and variables."""

import glob
import os
import shlex
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import pytest

from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.runner.cases import SUITES, Case
from alticheck.runner.interrupts import INTERRUPTS
from alticheck.runner.worker import Tally, Worker, checks_in, tallies_from
from alticheck_reports.model import Check

INTERRUPTED = "the run was interrupted"
PLAN = "alticheck.plan"
_USERS_VARIABLES = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DEBUG", "PYTEST_XDIST_AUTO_NUM_WORKERS")


class Collector:
    """The pytest plugin that gathers results, from this process or from workers."""

    def __init__(self, plan: Plan, on_total: Callable[[int], None], on_check: Callable[[Check], None]) -> None:
        self.plan = plan
        self._on_total = on_total
        self._on_check = on_check
        self.checks: list[Check] = []
        self.tallies: list[Tally] = []
        self.problems: list[str] = []
        self.load_errors: list[str] = []
        self._local_workers: dict[object, int] = {}

    def pytest_keyboard_interrupt(self) -> None:
        """A signal to this process alone would let the workers go on spending."""
        for process in self._local_workers.values():
            with suppress(OSError):
                os.kill(process, signal.SIGTERM)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._on_total(len(session.items))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            cause = report.longreprtext.strip().splitlines()[-1].removeprefix("E ").strip()
            self.load_errors.append(f"cannot load the checks in {report.nodeid}: {cause}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for check in checks_in(report):
            self.checks.append(check)
            self._on_check(check)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.problems.append(
            f"a fault in the harness ended the run: {excinfo.typename} at {excinfo.traceback[-1].name}"
        )
        return True

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        plan = self.plan
        shares = len(node.nodemanager.specs) if plan.gateways else 1  # remote workers cannot share a count
        credits = min(plan.max_credits / shares, sys.float_info.max)  # JSON has no infinity
        plan = msgspec.structs.replace(plan, max_billable=plan.max_billable // shares, max_credits=credits)
        node.workerinput[PLAN] = msgspec.json.encode(plan)
        if node.gateway.spec.popen and not node.gateway.spec.via and os.name == "posix":
            self._local_workers[node] = node.gateway.remote_exec("import os; channel.send(os.getpid())").receive()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._on_total(len(ids))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object, error: object) -> None:
        self._local_workers.pop(node, None)
        self.tallies += tallies_from(node)
        if error and not INTERRUPTS.came:
            self.problems.append(f"a worker was lost: {str(error).strip().splitlines()[-1]}")


def collect(plan: Plan) -> list[Case]:
    """Every check, without connecting to anything."""
    worker = Worker(plan)
    run_pytest(Collector(plan, lambda total: None, lambda check: None), worker, "--collect-only")
    return list(worker.cases.values())


def run_pytest(collector: Collector, worker: Worker | None, *options: str) -> None:
    """With no `worker` in this process, the checks run on xdist's.

    No argument is a path, because a remote worker has the suites elsewhere. The plugin finds them.
    """
    plan = collector.plan
    if worker is None:
        gateways = [f"--tx={each}" for each in plan.gateways] or [f"--tx={plan.workers}*popen"]
        options += ("-p", "xdist.plugin", "--dist=worksteal", "--max-worker-restart=0", *gateways)
    unused = ("cacheprovider", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "stepwise", "unittest")
    arguments = [
        *(f"--config-file={os.devnull}", "--noconftest", "--disable-plugin-autoload", "--capture=no"),
        *("-o", f"python_files={_check_files(plan)}", "-o", "python_classes=", "-o", "filterwarnings=ignore"),
        *("--import-mode=importlib", "-p", "alticheck.runner.plugin", "-p", "no:terminal"),
        *(word for name in (*unused, "unraisableexception", "threadexception") for word in ("-p", f"no:{name}")),
        *options,
    ]
    require_assertions()
    users_variables = {name: os.environ.pop(name) for name in _USERS_VARIABLES if name in os.environ}
    try:
        code = pytest.main(arguments, [worker, collector] if worker else [collector])
    finally:
        os.environ.update(users_variables)
    if collector.load_errors:
        raise NoVerdict(collector.load_errors[0])
    finished = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
    if code not in finished and not collector.problems:
        collector.problems.append(INTERRUPTED if code == pytest.ExitCode.INTERRUPTED else f"pytest: {code!r}")


def require_assertions() -> None:
    if sys.flags.optimize:
        raise NoVerdict("Python's -O option and PYTHONOPTIMIZE turn assertions off, so nothing could fail")


def _check_files(plan: Plan) -> str:
    """pytest recompiles each imported module that matches, so a plain `*.py` would cost seconds for the libraries."""
    folders = [*(f"*/{name.replace('.', '/')}" for name in SUITES), *map(glob.escape, plan.extra_checks)]
    return shlex.join(f"{folder}/*.py" for folder in folders)
