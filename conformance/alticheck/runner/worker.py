"""The pytest plugin that collects and runs checks: one per process."""

import random
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import msgspec
import pytest

from alticheck.calls.guard import permission_for
from alticheck.calls.record import Record
from alticheck.errors import NoVerdict
from alticheck.marks import ATTRIBUTE
from alticheck.outcomes import StartOver, Untested
from alticheck.plan import Plan
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.runner import own_checks
from alticheck.runner.cases import SUITES, Case, TooShallow, case_of, case_selected, is_deep_enough
from alticheck.runner.interrupts import INTERRUPTS
from alticheck.runner.order import turn
from alticheck.runner.results import audit_checks, result_of, summary_of
from alticheck.selection import subject_selected
from alticheck.targets.base import ConnectFailed
from alticheck_contract import TOOLS
from alticheck_reports.model import Check

RESULTS = "alticheck_results"
"""The attribute of a test's report that holds its checks, as JSON."""
_TALLY = "alticheck.tally"
_ATTEMPTS = 4


class Tally(msgspec.Struct):
    """What one worker gathered beside its checks' results."""

    audits: list[Check]
    latencies: dict[str, list[float]]
    dialect: dict[str, str]
    problems: list[str]
    unshown: list[Check]
    """The checks that ran only to get replies for the audit, and did not pass."""
    unshared_spending: tuple[int, float]
    """The billable calls and credits of a worker that keeps its own count."""


class Worker:
    def __init__(self, plan: Plan, session: Session | None = None, *, alone: bool | None = None) -> None:
        """`alone` picks the checks that run alone, the others, or (None) both."""
        self._plan = plan
        self._session = session
        self._alone = alone
        self.cases: dict[str, Case] = {}
        self._unshown: list[Check] = []
        self._is_running = False
        self._all_loaded = True

    @property
    def session(self) -> Session:
        if self._session is None:
            try:
                self._session = Session(self._plan)
            except (ConnectFailed, NoVerdict) as error:
                pytest.exit(f"alticheck could not connect: {error}")
        return self._session

    def tally(self) -> Tally:
        session = self.session
        return Tally(
            audits=audit_checks(session),
            latencies=session.latencies,
            dialect=session.dialect.describe(),
            problems=[*session.problems, *([str(session.health.lost)] if session.health.lost else [])],
            unshown=self._unshown,
            unshared_spending=(0, 0.0) if session.spending.is_shared else session.spending.totals(),
        )

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[WORKER] = self
        if hasattr(config, "workerinput"):
            INTERRUPTS.handle_as_worker()

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        suites = [spec.submodule_search_locations or () for name in SUITES if (spec := find_spec(name))]
        session.config.args = [*(folder for suite in suites for folder in suite), *self._plan.extra_checks]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: object) -> None:
        if not isinstance(collector, pytest.Module) or not self._is_own(collector.path):
            return
        if mistake := own_checks.mistake_in(name, obj, collector.obj.__name__):
            raise collector.CollectError(mistake)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """After an error in collection the run has no verdict, so it makes no call."""
        self._all_loaded &= not report.failed

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        spec = getattr(metafunc.function, ATTRIBUTE, None)
        if spec and spec.each:
            if "tool" not in metafunc.fixturenames:
                metafunc.fixturenames.append("tool")
            metafunc.parametrize("tool", [TOOLS[name] for name in spec.subjects], ids=lambda tool: tool.short)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        found = [(item, case) for item in items if (case := case_of(item))]
        own = set(filter(self._is_own, {item.path for item, _ in found}))
        turns = sorted(found, key=lambda each: turn(each[1], each[0]))
        ranks = {item.nodeid: rank for rank, (item, _) in enumerate(turns)}
        self.cases = {item.nodeid: replace(case, own=item.path in own, rank=ranks[item.nodeid]) for item, case in found}
        if self._plan.extra_checks:
            for place, mistake in own_checks.mistakes_among(self._plan, own, (case for _, case in found)):
                items[0].ihook.pytest_collectreport(report=pytest.CollectReport(place, "failed", mistake, None))
        mine = (item for item, case in turns if self._all_loaded and self._alone in (None, case.spec.alone))
        items[:] = [item for item in mine if case_selected(self._plan, self.cases[item.nodeid])]
        if self._plan.shuffle is not None:
            random.Random(self._plan.shuffle).shuffle(items)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        if self._is_running:
            self.session.record.comparison = (op, left, right)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """A verdict depends on all three phases and may take several attempts, so one `call` report gives it."""
        case, session, began = self.cases[item.nodeid], self.session, time.monotonic()
        for attempt in range(1, _ATTEMPTS + 1):
            if attempt > 2:
                session.quota.slow_down()
            session.record = Record(case.id, case.spec.alone)
            error = self._attempt(item if attempt == 1 else _collect_again(item), nextitem)
            checks = [result_of(session, case, each, error) for each in case.subjects]
            session.record = Record()
            is_last = attempt == _ATTEMPTS or not isinstance(error, StartOver)
            if is_last:  # before the scratch projects are removed, so that --pdb can look at them
                report = self._conclude(item, checks, error)
            session.kept(Scratch).end_check(clean=all(each.verdict in ("pass", "untested") for each in checks))
            if is_last:
                break
        selected = {each.id for each in case.subjects if subject_selected(self._plan, each)}
        if not selected:
            self._unshown += (each for each in checks if each.verdict != "pass")
        setattr(report, RESULTS, msgspec.json.encode([each for each in checks if each.id in selected]).decode())
        report.duration = time.monotonic() - began
        item.ihook.pytest_runtest_logreport(report=report)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if INTERRUPTS.came:  # an error in a `finally` block took the interrupt's place
            raise KeyboardInterrupt
        if case := self.cases.get(item.nodeid):
            self._require_runnable(case)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport | None:
        """Without a traceback, which is slow to render and could show a server's text unmasked."""
        if item.nodeid not in self.cases:
            return None
        report = self._passed_report(item, call)
        if call.excinfo and isinstance(call.excinfo.value, Untested | pytest.skip.Exception):
            line = self.cases[item.nodeid].code.co_firstlineno
            report.outcome, report.longrepr = "skipped", (str(item.path), line, str(call.excinfo.value))
        elif call.excinfo:
            report.outcome, report.longrepr = "failed", call.excinfo.typename
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        output = getattr(session.config, "workeroutput", None)
        if output is not None:
            INTERRUPTS.cleaning_up = True
            if self._session is not None:
                self._session.kept(Scratch).remove_shared()
                output[_TALLY] = msgspec.json.encode([self.tally()])
                self._session.close()
        yield

    def _is_own(self, file: Path) -> bool:
        return any(file.is_relative_to(each) for each in self._plan.extra_checks)

    def _require_runnable(self, case: Case) -> None:
        """Raise if something rules the check out, before anything is set up for it."""
        session = self.session
        if not is_deep_enough(self._plan, case):
            raise TooShallow(f"not run at --depth {self._plan.depth}", remedy=f"give --depth {case.spec.depth}")
        if len(case.subjects) == 1 and case.spec.calls_its_tool:
            session.need_tool(case.subjects[0].tool)
            session.guard.need(permission_for(case.subjects[0].tool))
            session.health.ensure(case.subjects[0].tool)
        session.control.need(*case.spec.needs)
        if late := session.quota.out_of_time():
            raise late

    def _attempt(self, item: pytest.Item, nextitem: pytest.Item | None) -> BaseException | None:
        """Set up, call and tear down, and give the first error."""
        hooks, self._is_running = item.ihook, True
        error = _run_phase(item, "setup", partial(hooks.pytest_runtest_setup, item=item))
        error = error or _run_phase(item, "call", partial(hooks.pytest_runtest_call, item=item))
        late = _run_phase(item, "teardown", partial(hooks.pytest_runtest_teardown, item=item, nextitem=nextitem))
        self._is_running = False
        if isinstance(item, pytest.Function):
            item.funcargs.clear()
        return error or late

    def _conclude(self, item: pytest.Item, checks: list[Check], error: BaseException | None) -> pytest.TestReport:
        """Failed if it failed or was blocked for any of its tools, and skipped if it was untested for all."""
        wrong = [each for each in checks if each.verdict in ("fail", "blocked")]

        def end() -> None:
            if wrong:
                raise error if error and not isinstance(error, Untested) else AssertionError()
            if all(each.verdict == "untested" for each in checks):
                raise Untested(self._describe(checks[:1]))

        call = pytest.CallInfo.from_call(end, "call")
        report: pytest.TestReport = item.ihook.pytest_runtest_makereport(item=item, call=call)
        if wrong and report.failed:
            report.longrepr = f"{self._describe(wrong)}\n\n{self.cases[item.nodeid].place_of(error)}"
            item.ihook.pytest_exception_interact(node=item, call=call, report=report)
        return report

    def _describe(self, checks: list[Check]) -> str:
        return "\n\n".join(map(summary_of, checks))

    def _passed_report(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        """`alticheck check` shows no location, keywords or captured output, so no time is spent on them."""
        assert call.when != "collect"
        return pytest.TestReport(item.nodeid, ("", None, ""), {}, "passed", None, call.when)


WORKER = pytest.StashKey[Worker]()


def checks_in(report: pytest.TestReport) -> list[Check]:
    return msgspec.json.decode(getattr(report, RESULTS, "[]"), type=list[Check])


def tallies_from(node: object) -> list[Tally]:
    """One from an xdist worker that has ended, or none if it never connected."""
    return msgspec.json.decode(getattr(node, "workeroutput", {}).pop(_TALLY, "[]"), type=list[Tally])


def _run_phase(
    item: pytest.Item, when: Literal["setup", "call", "teardown"], hook: Callable[[], None]
) -> BaseException | None:
    call = pytest.CallInfo.from_call(hook, when, reraise=(pytest.exit.Exception, KeyboardInterrupt))
    item.ihook.pytest_runtest_makereport(item=item, call=call)  # fixtures such as `tmp_path` rely on it
    return call.excinfo.value if call.excinfo else None


def _collect_again(item: pytest.Item) -> pytest.Item:
    """An item's fixtures can be set up only once, so another attempt needs a new item."""
    assert isinstance(item, pytest.Function)
    made = item.ihook.pytest_pycollect_makeitem(collector=item.parent, name=item.originalname, obj=item.obj)
    again: pytest.Item = next(each for each in made if each.name == item.name)
    return again
