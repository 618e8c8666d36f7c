"""Running a client's command through scenarios, side by side."""

import json
import os
import shlex
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from alticheck.client.brief import Outcome
from alticheck.client.entries import without_secrets
from alticheck.client.evidence import Evidence
from alticheck.client.judge import judge_file
from alticheck.client.outcome import outcome_of, printed_report
from alticheck.client.process import OUTPUT_BYTES, ClientProcess, adopting_orphans
from alticheck.client.scenario import Scenario
from alticheck.client.stage import Stage
from alticheck.redaction import SECRETS
from alticheck_reports.text import clip, count, some
from alticheck_simulator.serving.http import serve_http
from alticheck_simulator.serving.oauth import SignIn

MOST_REQUESTS = 3000
HOPELESS_AFTER = 6
"""When this many clients had to be ended, and none has ended by itself, the other scenarios are not started."""
TICK_SECONDS = 0.1
IDLE_TICKS = 4
START_SECONDS = 10.0
MOST_STRETCH = 4.0

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Plan:
    command: str
    scenarios: list[Scenario]
    folder: Path
    """Gets each run's journal and the end of its stderr."""
    timeout: float = 60.0
    repeat: int = 1
    seed: int = 0
    dialect: int | None = None
    jobs: int = 16


class Runner:
    """At most `jobs` clients exist at once, and a new one starts only while a core is free."""

    def __init__(self, plan: Plan) -> None:
        self.problems: list[str] = []
        self._plan = plan
        self._cores = threading.Semaphore(_CORES)
        self._interrupted = threading.Event()
        self._ended_by_force: list[bool] = []

    def run(self, on_result: Callable[[Evidence], None]) -> list[Evidence]:
        plan = self._plan
        plays = [(scenario, number) for number in range(plan.repeat) for scenario in plan.scenarios]
        plays.sort(key=lambda play: -play[0].waits)
        waiting = min(plan.jobs - 1, sum(bool(scenario.waits) for scenario, _ in plays))
        adopting = adopting_orphans(lambda names: self.problems.append(_left_behind(names)))
        with adopting, ThreadPoolExecutor(plan.jobs + waiting) as pool:
            futures = []
            try:
                futures = [pool.submit(self._play, *play) for play in plays]
                for future in as_completed(futures):
                    if evidence := future.result():
                        on_result(evidence)
            except KeyboardInterrupt:
                self.problems.append("the run was interrupted")
            finally:
                self._interrupted.set()
        results = [evidence for future in futures if (evidence := future.result())]
        if self._hopeless and len(results) < len(plays):
            rest = count(len(plays) - len(results), "scenario")
            self.problems.append(f"no client process ended by itself, so {rest} did not start")
        return results

    @property
    def _hopeless(self) -> bool:
        return len(self._ended_by_force) >= HOPELESS_AFTER and all(self._ended_by_force)

    def _play(self, scenario: Scenario, number: int) -> Evidence | None:
        plan = self._plan
        stem = scenario.name.replace("/", ".") + (f".{number + 1}" if plan.repeat > 1 else "")
        journal = plan.folder / f"{stem}.jsonl"
        with ExitStack() as core:  # held until the client is idle or has ended
            core.enter_context(self._cores)
            if self._interrupted.is_set() or self._hopeless:
                return None
            with journal.open("wb") as sink:
                stage = Stage.open(scenario.set_up, sink, seed=plan.seed + number, dialect=plan.dialect, real_time=True)
                with serve_http(stage.cloud, sign_in=SignIn(auto_consent="owner")) as info:
                    outcome, log = self._attend(stage, info.url, scenario.waits, core.close)
                stage.finish(outcome)
        if log:
            (plan.folder / f"{stem}.log").write_text(log, "utf-8")
        return judge_file(journal)

    def _attend(self, stage: Stage, url: str, waits: int, give_back: Callable[[], None]) -> tuple[Outcome, str]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ALTICHECK_")}
        environment["MCP_CONFORMANCE_SCENARIO"] = stage.brief.name
        environment["MCP_CONFORMANCE_CONTEXT"] = json.dumps(stage.context())
        client = ClientProcess(f"{self._plan.command.rstrip()} {shlex.quote(url)}", environment)
        try:
            ending = self._watch(client, stage, waits, give_back)
            give_back()
            strays = [] if isinstance(ending, str) else client.left_behind()
        finally:
            output, log = client.end()
        log = SECRETS.redact(log)
        self._ended_by_force.append(isinstance(ending, str))
        if isinstance(ending, str):
            return Outcome(trouble=f"{ending}, and was ended"), log
        if strays:
            return Outcome(trouble=_left_behind(strays)), log
        return _outcome(stage, ending, output, log), log

    def _watch(self, client: ClientProcess, stage: Stage, waits: int, give_back: Callable[[], None]) -> int | str:
        """The client's exit code, or why it has to be ended."""
        spent, idle_ticks, last = 0.0, 0, time.monotonic()
        while True:
            code = client.wait(TICK_SECONDS)
            before, last = last, time.monotonic()
            spent += (last - before) / _stretch()
            if stage.cloud.journal.sequence > MOST_REQUESTS:
                return f"the client flooded the server with over {MOST_REQUESTS:,} requests"
            if client.printed_too_much:
                return f"the client printed over {OUTPUT_BYTES >> 20} MiB"
            if code is not None:
                return code
            if self._interrupted.is_set():
                return "the client was interrupted"
            timeout = self._plan.timeout + (waits if stage.cloud.faults.planted else 0)
            if spent > timeout:
                return f"the client hung: it had not exited after {timeout:g} seconds (see --timeout)"
            if idle_ticks < IDLE_TICKS and spent < START_SECONDS:
                idle_ticks = 0 if client.wants_a_core else idle_ticks + 1
            else:
                give_back()


def _left_behind(names: list[str]) -> str:
    return f"the client left processes behind, which were ended: {some(names)}"


def _stretch() -> float:
    """On an overloaded machine a client gets only a share of each second, so its time counts for less."""
    return min(MOST_STRETCH, max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1)))


def _outcome(stage: Stage, code: int, output: str, log: str) -> Outcome:
    report = printed_report(output)
    if report and (code == 0 or (code > 0 and report["status"] != "done")):
        return outcome_of(report, stage.brief.task)
    how = f"crashed with exit code {code}" if code > 0 else f"was ended by signal {-code}" if code else "exited"
    missing = "" if report else " and printed no outcome (a JSON object with a status)"
    lines = [line.strip(" |") for line in log.splitlines() if any(map(str.isalpha, line))]
    last_error = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1] if lines else "")
    said = f"; stderr: {clip(without_secrets(last_error), 200)}" if last_error else ""
    return Outcome(trouble=f"the client {how}{missing}{said}")
