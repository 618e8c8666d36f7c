"""The part of the plugin that runs checks: one per process."""

from collections.abc import Generator
from dataclasses import replace
from importlib.util import find_spec

import msgspec
import pytest
from _pytest.runner import runtestprotocol

from alticheck.calls.audit import RULES
from alticheck.calls.guard import permission_for
from alticheck.calls.record import Record
from alticheck.errors import NoVerdict
from alticheck.marks import ATTRIBUTE
from alticheck.outcomes import Blocked, StartOver, Untested
from alticheck.plan import Plan
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.runner import own_checks
from alticheck.runner.cases import Case, TooShallow, case_of, case_selected, id_stem, is_deep_enough
from alticheck.runner.order import turn
from alticheck.runner.results import Result, audit_checks, result_of
from alticheck.selection import subject_selected
from alticheck.targets.base import ConnectFailed
from alticheck_contract import TOOLS
from alticheck_reports.model import Check

SUITES = ("alticheck_scenarios.server", "alticheck.properties")
RESULTS = "alticheck.results"
_ATTEMPTS = 4


class Tally(msgspec.Struct):
    """What one worker gathered beside its checks' results."""

    audits: list[Check]
    latencies: dict[str, list[float]]
    billable_calls: int
    dialect: dict[str, str]
    problems: list[str]
    unshown: list[Check]
    """The checks that ran only to bring replies, and did not pass."""


def tally_of(session: Session) -> Tally:
    problems = [*session.problems, *([str(session.health.lost)] if session.health.lost else [])]
    return Tally(
        audits=audit_checks(session),
        latencies=session.latencies,
        billable_calls=session.quota.billable_calls,
        dialect=session.dialect.describe(),
        problems=problems,
        unshown=session.kept(_unshown),
    )


def _unshown(session: Session) -> list[Check]:
    return []


class Worker:
    def __init__(self, plan: Plan, session: Session | None = None, *, alone: bool | None = None) -> None:
        """`alone` picks the checks that run alone, the others, or (None) both."""
        self._plan = plan
        self._session = session
        self._alone = alone
        self.cases: dict[str, Case] = {}
        self._error: BaseException | None = None
        self.known_ids: list[str] = []
        self._all_loaded = True

    @property
    def session(self) -> Session:
        if self._session is None:
            try:
                self._session = Session(self._plan)
            except (ConnectFailed, NoVerdict) as error:
                pytest.exit(f"a worker could not connect: {error}")
        return self._session

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        suites = [spec.submodule_search_locations or () for name in SUITES if (spec := find_spec(name))]
        session.config.args = [*(folder for suite in suites for folder in suite), *self._plan.extra_checks]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> list[pytest.Item] | None:
        """A smoke run needs only the ids of the rules across tools, which are most of the items."""
        plan, spec = self._plan, getattr(obj, ATTRIBUTE, None)
        if isinstance(collector, pytest.Module) and own_checks.is_own(plan, collector.path):
            if mistake := own_checks.mistake_in(name, obj, collector.obj.__name__):
                raise collector.CollectError(mistake)
            return None
        if not spec or plan.depth != "smoke" or plan.selection.checks or plan.extra_checks:
            return None
        if spec.depth == "smoke" or not spec.each or hasattr(obj, "pytestmark"):
            return None
        self.known_ids += (f"{id_stem(collector.path, name)}[{TOOLS[each].short}]" for each in spec.subjects)
        return []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """The run will have no verdict, so it need make no call."""
        self._all_loaded &= not report.failed

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        spec = getattr(metafunc.function, ATTRIBUTE, None)
        if spec and spec.each:
            if "tool" not in metafunc.fixturenames:
                metafunc.fixturenames.append("tool")
            metafunc.parametrize("tool", [TOOLS[name] for name in spec.subjects], ids=lambda tool: tool.short)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        found = [(item, case) for item in items if (case := case_of(item))]
        own = {item.path for item, _ in found if self._plan.extra_checks and own_checks.is_own(self._plan, item.path)}
        turns = sorted(found, key=lambda each: turn(each[1], each[0]))
        ranks = {item.nodeid: rank for rank, (item, _) in enumerate(turns)}
        self.cases = {item.nodeid: replace(case, own=item.path in own, rank=ranks[item.nodeid]) for item, case in found}
        if self._plan.extra_checks:
            for place, mistake in own_checks.mistakes_among(self._plan, own, (case for _, case in found)):
                items[0].ihook.pytest_collectreport(report=pytest.CollectReport(place, "failed", mistake, None))
        self.known_ids += [subject.id for case in self.cases.values() for subject in case.subjects]
        audited = frozenset(RULES)
        chosen = {
            nodeid: case
            for nodeid, case in self.cases.items()
            if case_selected(self._plan, case, audited) and self._alone in (None, case.spec.alone)
        }
        items[:] = [item for item, _ in turns if item.nodeid in chosen and self._all_loaded]

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str]:
        self.session.record.comparison = (op, left, right)
        return ["a comparison"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        case, session = self.cases[item.nodeid], self.session
        for attempt in range(_ATTEMPTS):
            if attempt > 1:
                session.quota.slow_down()
            session.record = Record(case.id, case.spec.alone)
            self._error = self._obstacle(case)
            if self._error is None:
                runtestprotocol(item, log=False, nextitem=nextitem)
            else:
                item.session._setupstate.teardown_exact(nextitem)
            results = [result_of(session, case, each, self._error) for each in case.subjects]
            session.record = Record()
            session.kept(Scratch).end_check(clean=all(each.check.verdict in ("pass", "untested") for each in results))
            if not isinstance(self._error, StartOver):
                break
        selected = {each.id for each in case.subjects if subject_selected(self._plan, each)}
        if not selected:
            session.kept(_unshown).extend(each.check for each in results if each.check.verdict != "pass")
        self._report(item, [each for each in results if each.check.id in selected])
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        """Keep the exception, and spare pytest the rendering of a traceback that nobody reads."""
        if call.excinfo and self._error is None:
            self._error = call.excinfo.value
        assert call.when != "collect"
        return pytest.TestReport(item.nodeid, _NOWHERE, {}, "failed" if call.excinfo else "passed", None, call.when)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        output = getattr(session.config, "workeroutput", None)
        if output is not None and self._session is not None:
            self._session.kept(Scratch).remove_shared()
            output[RESULTS] = msgspec.json.encode(tally_of(self._session))
            self._session.close()
        yield

    def _obstacle(self, case: Case) -> Exception | None:
        """What rules the check out before anything is set up for it."""
        session = self.session
        if not is_deep_enough(self._plan, case):
            return TooShallow(f"not run at --depth {self._plan.depth}", remedy=f"give --depth {case.spec.depth}")
        try:
            if len(case.subjects) == 1 and case.spec.calls_its_tool:
                session.need_tool(case.subjects[0].tool)
                session.guard.need(permission_for(case.subjects[0].tool))
                session.health.ensure(case.subjects[0].tool)
            session.control.need(*case.spec.needs)
            session.quota.need_time()
        except (Untested, Blocked) as obstacle:
            return obstacle
        return None

    def _report(self, item: pytest.Item, results: list[Result]) -> None:
        encoded = [(RESULTS, msgspec.json.encode(results))]
        report = pytest.TestReport(item.nodeid, _NOWHERE, {}, "passed", None, "call", user_properties=encoded)
        item.ihook.pytest_runtest_logreport(report=report)


WORKER = pytest.StashKey[Worker]()
_NOWHERE = ("", None, "")
