"""Checks in a user's own `pytest` run. The entry point loads this plugin when it meets the first check."""

import copy
import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from types import ModuleType

import click
import pytest

from alticheck.cli.options import plan_from, selection_options, target_options
from alticheck.client.plugin import OPTIONS, RUN_ID
from alticheck.errors import NoVerdict
from alticheck.outcomes import Untested
from alticheck.plan import Plan
from alticheck.redaction import SECRETS
from alticheck.runner import fixtures
from alticheck.runner.cases import Case
from alticheck.runner.interrupts import INTERRUPTS, say
from alticheck.runner.launch import require_assertions
from alticheck.runner.run import clean_up, remove_files, tool_list_checks
from alticheck.runner.worker import WORKER, Tally, Worker, checks_in, tallies_from
from alticheck_reports.model import Check


def pytest_configure(config: pytest.Config) -> None:
    try:
        require_assertions()
        config.pluginmanager.register(PytestWorker(_plan(config)))
    except (NoVerdict, click.ClickException) as error:
        cause = error.format_message() if isinstance(error, click.ClickException) else str(error)
        raise pytest.UsageError(f"alticheck: {_with_pytest_options(SECRETS.redact(cause))}") from None


def _plan(config: pytest.Config) -> Plan:
    parser = click.command()(target_options(selection_options(lambda: None)))
    words = [f"--{name}={value}" for name in OPTIONS if (value := config.getoption(f"--alticheck-{name}")) is not None]
    plan = plan_from(**parser.make_context("pytest", words).params)
    if sent := getattr(config, "workerinput", None):
        if not sent[RUN_ID]:
            raise NoVerdict("remote workers cannot share a run's bounds here; use `alticheck check --gateway`")
        plan.run_id, plan.workers, plan.process = sent[RUN_ID], sent["workercount"], os.getppid()
    else:
        plan.run_id = config.getoption(RUN_ID, plan.run_id)
    return plan


def _with_pytest_options(text: str) -> str:
    """Spell the options as pytest takes them, unless they belong to an `alticheck` command that the text quotes."""
    for name in OPTIONS if "alticheck " not in text else ():
        text = text.replace(f"--{name}", f"--alticheck-{name}")
    return text


def collect_checks(module: pytest.Module) -> pytest.CollectReport | None:
    """Collect a file of checks again, with alticheck's fixtures, which no other file gets. None if that was done."""
    worker = module.config.stash[WORKER]
    assert isinstance(worker, PytestWorker)
    if module.path in worker.files:
        return None
    worker.files.add(module.path)
    # pytest takes a file's fixtures from its module, once per module object. The file's own come last, and so win.
    for source in (fixtures, module.obj):
        module.obj = ModuleType(source.__name__)
        vars(module.obj).update(vars(source))
        report: pytest.CollectReport = module.ihook.pytest_make_collect_report(collector=module)
    return report


class PytestWorker(Worker):
    """Runs checks among other tests. In the main process it also ends the run, as `alticheck check` does."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.files: set[Path] = set()
        self._checks: list[Check] = []
        self._tallies: list[Tally] = []
        self._is_main = self._is_clean = False
        self._ready = plan.state_file("ready")
        """Under xdist, nothing is made on a server until the main process is ready to clean up after the workers."""

    def pytest_configure(self, config: pytest.Config) -> None:
        super().pytest_configure(config)
        self._is_main = not hasattr(config, "workerinput")
        if self._is_main and not self._plan.embedded:
            INTERRUPTS.handle()
        if config.pluginmanager.has_plugin("dsession"):
            _ = self.session  # it runs no check, but needs a connection to end the run
            if not self._plan.embedded:
                self._ready.parent.mkdir(exist_ok=True)
                self._ready.touch()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        collected = list(items)
        super().pytest_collection_modifyitems(items)
        items[:0] = [item for item in collected if item.nodeid not in self.cases]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if item.nodeid not in self.cases or item.config.getoption("setuponly", False):
            return None
        hooks = item.ihook
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        setup = self._passed_report(item, pytest.CallInfo.from_call(lambda: None, "setup"))
        setattr(setup, RUN_ID, self._plan.run_id)
        hooks.pytest_runtest_logreport(report=setup)
        while not (self._is_main or self._plan.embedded or self._ready.exists()):
            time.sleep(0.05)
        super().pytest_runtest_protocol(item, nextitem)
        teardown = self._passed_report(item, pytest.CallInfo.from_call(lambda: None, "teardown"))
        hooks.pytest_runtest_logreport(report=teardown)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._checks += checks_in(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self._tallies += tallies_from(node)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """What belongs to no single check is reported as one more failed test."""
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if self._is_main and self._session and finished and (faults := [*dict.fromkeys(self._faults())]):
            name, text = "alticheck::whole-run", "\n\n".join(faults)
            report = pytest.TestReport(name, ("alticheck", None, "whole run"), {}, "failed", text, "call")
            session.testscollected += 1
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            session.config.hook.pytest_runtest_logreport(report=report)
        yield from super().pytest_sessionfinish(session)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._session:
            terminalreporter.write_line(f"alticheck tested: {SECRETS.redact(self._session.target.label)}")

    def pytest_unconfigure(self) -> None:
        """After an interrupt, clean up only now, when the fixtures are torn down and the workers have ended."""
        if self._is_main and self._session:
            if not self._is_clean:
                say(self._clean_up())
            self._ready.unlink(missing_ok=True)
            remove_files(self._session)
            self._session.close()

    def _clean_up(self) -> str:
        self._is_clean, INTERRUPTS.cleaning_up = True, True
        return clean_up(self.session)

    def _faults(self) -> Iterator[str]:
        if left := self._clean_up():
            yield left
        tallies = [*self._tallies, self.tally()]
        audits = [*tool_list_checks(self.session), *(check for tally in tallies for check in tally.audits)]
        yield from (self._describe([check]) for check in audits if check.verdict == "fail")
        yield from (problem for tally in tallies for problem in tally.problems)
        untested = [check for check in self._checks if check.verdict == "untested"]
        if untested and len(untested) == len(self._checks):
            yield "every check was skipped, so nothing was tested; `pytest -rs` gives the reasons"
        if self._plan.allow is None and any(check.withheld_permission for check in untested):
            yield "the server was only read: give --alticheck-allow with what may be changed, or with `none`"
        if self._plan.depth != "deep" and (cut := [check for check in untested if check.lacks == "bound"]):
            yield f"a bound cut the run short; {self._describe(cut[:1])}"

    def _is_own(self, file: Path) -> bool:
        return file in self.files

    def _require_runnable(self, case: Case) -> None:
        if case.spec.alone and self._plan.workers > 1 and not self._plan.embedded:
            raise Untested("no other check may run beside it", remedy="run it without -n")
        super()._require_runnable(case)

    def _describe(self, checks: list[Check]) -> str:
        text = super()._describe(checks)
        return text if any(each.verdict == "fail" for each in checks) else _with_pytest_options(text)

    def _passed_report(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        passed = copy.copy(call)
        passed.excinfo = None
        return pytest.TestReport.from_item_and_call(item, passed)
