"""One clean run, which notes the checks that reach each mutant, and then those checks against each mutant."""

import builtins
import resource
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from unittest.mock import patch

import msgspec
import pytest
from tools.defect_matrix.running import _crashes
from tools.mutants.loading import PROBE, simulator_from, with_probes
from tools.mutants.making import Mutant

from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.runner.cases import Case
from alticheck.runner.results import audit_checks
from alticheck.runner.run import run
from alticheck.runner.worker import Worker
from alticheck_reports.gate import conclude
from alticheck_reports.model import Check, Report

Verdict = Literal["failed", "not-green", "no-start", "timeout", "survived"]

_FIRST_CHECKS = 8
_BROAD_MODULES = ("access", "arguments", "machines", "nda", "races")
_MEMORY_BYTES = 8 * 2**30
_STALL_SECONDS = 600


class Outcome(msgspec.Struct, rename="camel", kw_only=True):
    id: str
    line: int
    diff: str
    verdict: Verdict
    evidence: str = ""
    checks: int = 0
    """How many were chosen to run. With 0, no check reaches the statement."""
    crashed: bool = False
    """The mutant raised an exception in the simulator, which is easier to notice than a wrong answer."""
    cpu_seconds: float = 0.0


def outcome_of(mutant: Mutant, verdict: Verdict, evidence: str = "") -> Outcome:
    return Outcome(id=mutant.id, line=mutant.line, diff=mutant.diff, verdict=verdict, evidence=evidence)


@dataclass
class Trial:
    whole: bool
    cases: dict[str, Case] = field(default_factory=dict)
    """By id, in the order of the clean run."""
    reach: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """By mutant, then by case: the tools whose calls ran the statement. It lacks what runs before any check."""
    longest_check: float = 0.0
    """In seconds of CPU, which a loaded machine does not stretch."""

    def run_clean(self, mutants: list[Mutant]) -> None:
        trees, case_id, tool, began = {}, "", "", 0.0
        for module, source in {each.module: each.original for each in mutants}.items():
            trees[module], placed = with_probes(source, {one.id: one.line for one in mutants if one.module == module})
            self.reach |= {each: defaultdict(set) for each in placed}

        def begin(case: Case) -> None:
            nonlocal case_id, began
            self.longest_check = max(self.longest_check, time.process_time() - began if case_id else 0)
            self.cases[case.id], case_id, began = case, case.id, time.process_time()

        def spy(cloud: object, token: str | None, name: str, arguments: object) -> object:
            nonlocal tool
            tool = name
            return answer_call(cloud, token, name, arguments)

        probe = patch.object(builtins, PROBE, lambda key: self.reach[key][case_id].add(tool), create=True)
        with probe, simulator_from(trees):
            cloud = import_module("alticheck_simulator").Cloud
            answer_call = cloud.answer_call
            with patch.object(cloud, "answer_call", spy):
                report = _run(None, begin, lambda check: None)
        conclude(report, None)
        if report.summary.exit_code:
            raise NoVerdict(f"the run with no mutant is not green: {'; '.join(report.summary.reasons)}")
        self.reach = {key: cases for key, cases in self.reach.items() if "" not in cases}

    def run_mutant(self, mutant: Mutant) -> Outcome:
        """For a forked child alone: it replaces the simulator, and a mutant that hangs ends the process."""
        chosen = self._ranked(mutant)
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
        self._restart_timers()
        with _crashes() as crashes:
            outcome = outcome_of(mutant, *self._verdict(mutant, chosen)) if chosen else outcome_of(mutant, "survived")
        outcome.checks, outcome.crashed, outcome.cpu_seconds = len(chosen), bool(crashes), round(time.process_time(), 2)
        return outcome

    def _verdict(self, mutant: Mutant, chosen: list[str]) -> tuple[Verdict, str]:
        failures, doubts = [], []

        def note(check: Check) -> None:
            if check.verdict == "fail":
                failures.append(check.id)
                pytest.exit("failed")
            if check.verdict != "pass":
                doubts.append(f"{check.id} is {check.verdict}")

        # A short run first, as collecting every module costs more than most mutants last.
        stages = [chosen[:_FIRST_CHECKS], list(self.cases) if self.whole else chosen[_FIRST_CHECKS:]]
        with ExitStack() as stack:
            try:
                stack.enter_context(simulator_from({mutant.module: mutant.source}))
            except Exception as error:
                return "no-start", repr(error)[:200]
            for stage in filter(None, stages):
                try:
                    report = _run(stage, lambda case: self._restart_timers(), note)
                except Exception as error:  # the embedded simulator's own, from outside any tool
                    return ("failed", failures[0]) if failures else ("not-green", repr(error)[:200])
                failures += [check.id for check in report.checks if check.verdict == "fail"]
                if failures:
                    return "failed", failures[0]
                doubts += report.run.problems
        return ("not-green", doubts[0]) if doubts else ("survived", "")

    def _ranked(self, mutant: Mutant) -> list[str]:
        """The cases that reach the mutant, likeliest first."""
        reach = self.reach.get(mutant.id)

        def distance(case_id: str) -> tuple[bool, bool, bool]:
            tools = [each.tool for each in self.cases[case_id].subjects]
            if reach is None:
                own = any(f'"{each.short}"' in mutant.definition for each in tools)
            else:
                own = any(each.name in reach[case_id] for each in tools)
            same_topic = any(each.topic == mutant.module.rpartition("/")[2] for each in tools)
            return not own, not same_topic, _module(case_id).startswith(_BROAD_MODULES)

        return sorted(self.cases if reach is None else reach, key=distance)

    def _restart_timers(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, 5 + 3 * self.longest_check)
        signal.alarm(_STALL_SECONDS)


def _module(case_id: str) -> str:
    return case_id.partition("/")[0].replace("-", "_")


def _run(order: list[str] | None, on_case: Callable[[Case], None], on_check: Callable[[Check], None]) -> Report:
    """Run the cases of `order`, or all. A selection in the plan would drop the rules that judge every reply."""
    places = {case_id: place for place, case_id in enumerate(order or ())}
    modules = set(map(_module, places))

    class Ordering(Worker):
        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            return bool(modules and collection_path.suffix == ".py" and collection_path.stem not in modules) or None

        def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
            super().pytest_collection_modifyitems(items)
            if places:
                wanted = (item for item in items if self.cases[item.nodeid].id in places)
                items[:] = sorted(wanted, key=lambda item: places[self.cases[item.nodeid].id])

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
            on_case(self.cases[item.nodeid])
            super().pytest_runtest_protocol(item, nextitem)
            if places and places[self.cases[item.nodeid].id] % _FIRST_CHECKS == 0:
                for check in audit_checks(self.session):
                    if check.verdict == "fail":
                        on_check(check)
            return True

    with TemporaryDirectory() as folder, patch("alticheck.runner.run.Worker", Ordering):
        return run(Plan(strict=True, state_dir=folder), on_check=on_check)
