"""One clean run, and then one run for each defect."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import product
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

import pytest
from tools.defect_matrix.judging import Outcome, affects, judge, stem, unjudged
from tools.defect_matrix.served import served

from alticheck.calls.audit import RULES
from alticheck.errors import NoVerdict
from alticheck.plan import PERMISSIONS, Plan, Rehearsal, Selection
from alticheck.runner.launch import collect
from alticheck.runner.run import run
from alticheck.runner.worker import Worker
from alticheck.settings import FixtureProject, Identity, IdentityName, Settings
from alticheck_contract import TOOLS
from alticheck_reports.gate import conclude
from alticheck_reports.model import EVERY_REPLY, Check, Report
from alticheck_simulator import Cloud
from alticheck_simulator.cloud import Modifier
from alticheck_simulator.defects import WHOLE_SERVER, Defect
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.state.refusals import Json

RUN_SECONDS = 300
IDENTITIES: tuple[str, ...] = get_args(IdentityName)


@dataclass(frozen=True)
class Equipment:
    """The controls that a target offers, and the identities that the settings name."""

    controls: list[str]
    identities: list[str]

    def __str__(self) -> str:
        return f"controls: {' '.join(self.controls) or 'none'}; identities: {' '.join(self.identities) or 'none'}"


@dataclass
class Matrix:
    quick: bool
    token_alone: bool
    dialect: int | None
    seed: int
    called: dict[str, set[str]] = field(default_factory=dict)
    """By check id: its own tool, and those that it called in the clean run."""
    ran: set[str] = field(default_factory=set)
    """The checks that passed the clean run."""
    unsound: set[str] = field(default_factory=set)
    modules: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    """By the name of a module of checks: the tools and clauses that it judges."""

    def run_clean(self, defects: list[Defect]) -> None:
        tools = sorted({each.tool for each in defects} - {WHOLE_SERVER}) or ["cloud.identity"]
        calls: list[str] = []
        answer_call, previous = Cloud.answer_call, ""

        def spy(cloud: Cloud, token: str | None, name: str, arguments: Json) -> Reply:
            calls.append(name)
            return answer_call(cloud, token, name, arguments)

        def note(check: Check) -> None:
            nonlocal previous
            # A check of several tools reports each of them after its last call.
            shared = self.called[previous] if not calls and stem(previous) == stem(check.id) else set()
            self.called[check.id], previous = {check.tool, *calls, *shared}, check.id
            calls.clear()

        with patch.object(Cloud, "answer_call", spy):
            report = self.run_once(Selection(tools=tools if self.quick else []), [], on_check=note)
        for case in collect(Plan()):
            judged = {(each.tool.short, clause) for each in case.subjects for clause in each.clauses}
            self.modules.setdefault(case.id.partition("/")[0].replace("-", "_"), set()).update(judged)
        self.ran = {check.id for check in report.checks if check.verdict == "pass"}
        self.unsound = {check.id for check in report.checks if check.verdict in ("fail", "blocked")}

    def run_defect(self, defect: Defect) -> Outcome:
        began = time.monotonic()
        try:
            with _crashes() as crashes:
                outcome = self._outcome(defect)
        except NoVerdict as error:
            return unjudged(defect, str(error))
        outcome.seconds = round(time.monotonic() - began, 2)
        if crashes:  # a check would then catch the crash, not the declared mistake
            outcome.verdict, outcome.problem = "error", f"the defect crashed the simulator: {crashes[0].exc_info}"
        return outcome

    def _outcome(self, defect: Defect) -> Outcome:
        def stop_once_caught(check: Check) -> None:
            if judge(defect, [check], self.unsound).verdict == "caught":
                pytest.exit("caught")

        # On the real clock of a served simulator, more than the checks of its clauses would take minutes.
        served_apart = defect.transport != "embedded"
        if self.quick or served_apart:
            tool = "cloud.identity" if served_apart and defect.tool == WHOLE_SERVER else defect.tool
            selection = Selection(tools=[tool], clauses=list(defect.clauses))
            report = self.run_once(selection, [defect], on_check=stop_once_caught)
            outcome = judge(defect, report.checks, self.unsound)
            if outcome.verdict == "caught" or served_apart:
                return outcome
        report = self.run_once(Selection(tools=[defect.tool]) if self.quick else self._callers(defect), [defect])
        outcome = judge(defect, report.checks, self.unsound)
        outcome.problem = "; ".join(report.run.problems)
        return outcome

    def _callers(self, defect: Defect) -> Selection:
        """The checks that called an affected tool in the clean run."""
        affected = {name for name in TOOLS if affects(defect, name)}
        chosen = [each for each, tools in self.called.items() if tools & affected and not each.startswith(EVERY_REPLY)]
        everyone, picked = Counter(map(stem, self.called)), Counter(map(stem, chosen))
        return Selection(
            checks=sorted({stem(each) if picked[stem(each)] == everyone[stem(each)] else each for each in chosen})
        )

    def _needless_modules(self, selection: Selection) -> set[str]:
        """Collecting every module would cost more than a quick run's checks. Any reply can break an audited clause."""
        wanted = set(product(selection.tools, selection.clauses))
        if not wanted or WHOLE_SERVER in selection.tools or not RULES.keys().isdisjoint(selection.clauses):
            return set()
        return {name for name, judged in self.modules.items() if wanted.isdisjoint(judged)}

    def run_once(
        self,
        selection: Selection,
        defects: list[Defect],
        equipment: Equipment | None = None,
        on_check: Callable[[Check], None] = lambda check: None,
    ) -> Report:
        """Without `equipment` the target has every control, or with `token_alone` none."""
        equipment = equipment or (Equipment([], []) if self.token_alone else None)
        with ExitStack() as stack:
            folder, settings = stack.enter_context(TemporaryDirectory()), Settings()
            if defects and defects[0].transport != "embedded":
                settings = stack.enter_context(served(defects[0], self.dialect, Path(folder)))
            elif equipment and equipment.identities:
                settings = stack.enter_context(_configured(equipment.identities))
            if self.token_alone and settings.url is None and settings.stdio is None:
                # Naming the account's NDA project takes no more than the token.
                settings.fixtures.nda_project = FixtureProject(id=Cloud(seed=self.seed).world.named_projects["nda"].id)
            plan = Plan(
                settings=settings,
                selection=selection,
                allow=list(PERMISSIONS),
                seed=self.seed,
                max_time=RUN_SECONDS,
                state_dir=folder,
                rehearsal=Rehearsal(list(TOOLS), equipment.controls) if equipment else None,
                simulator={
                    "dialect": [] if self.dialect is None else [str(self.dialect)],
                    "defects": [each.name for each in defects],
                },
            )
            with _not_collecting(self._needless_modules(selection)):
                report = run(plan, on_check=on_check)
        conclude(report, None)
        return report


@contextmanager
def _configured(identities: list[str]) -> Iterator[Settings]:
    """Settings that name these identities of the simulator, whose tokens are set once it is made."""
    variables = {name: f"MATRIX_{name.upper()}_TOKEN" for name in identities}

    def make_cloud(seed: int, modifiers: list[Modifier]) -> Cloud:
        cloud = Cloud(seed=seed, modifiers=modifiers)
        second = cloud.world.connect(cloud.world.connections[cloud.tokens["owner"]].user)
        tokens = cloud.tokens | {"read_only": cloud.tokens["readOnly"], "second_session": second}
        os.environ.update({variable: tokens[name] for name, variable in variables.items()})
        return cloud

    with patch.dict(os.environ), patch("alticheck.targets.embedded.Cloud", make_cloud):
        yield Settings(identities={name: Identity(token_env=variable) for name, variable in variables.items()})


def _not_collecting(modules: set[str]) -> AbstractContextManager[object]:
    class Sparing(Worker):
        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            return (collection_path.suffix == ".py" and collection_path.stem in modules) or None

    return patch("alticheck.runner.run.Worker", Sparing)


@contextmanager
def _crashes() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("alticheck_simulator"), BufferingHandler(capacity=10**6)
    handler.setLevel(logging.ERROR)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
