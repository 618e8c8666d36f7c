"""The entry point that every pytest run loads: the `altifigence` fixture, and the hooks that notice checks.

It imports nothing more of alticheck until a test asks for the fixture or a check is collected.
"""

import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from alticheck.client.simulation import Simulation

OPTIONS = ("url", "stdio", "control-url", "config", "allow", "depth", "seed", "max-billable", "max-credits")
RUN_ID = "alticheck_run_id"
_RUNS_CHECKS = "alticheck.cli.under_pytest"
_SUITES = ("alticheck_scenarios.server", "alticheck.properties")
_SIMULATION: "pytest.StashKey[Simulation]" = pytest.StashKey()


@pytest.fixture
def altifigence(request: pytest.FixtureRequest) -> Iterator["Simulation"]:
    """A fresh simulator of Altifigence Cloud. The test fails if its client breaks a clause."""
    from alticheck.client.simulation import Simulation

    with Simulation() as simulation:
        request.node.stash[_SIMULATION] = simulation
        yield simulation
    del request.node.stash[_SIMULATION]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Judging here, and not in the fixture's teardown, makes a breach a failure and not an error."""
    yield
    if (simulation := item.stash.get(_SIMULATION, None)) and (finding := simulation.unjudged_finding()):
        pytest.fail(finding, pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("alticheck", "checks of an Altifigence Cloud MCP server")
    for name in OPTIONS:
        group.addoption(f"--alticheck-{name}", metavar="VALUE", help=f"As `alticheck check --{name}`.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    """The files of a shipped suite are not named test_*.py. Collect them if the command line names their package."""
    package, named = ".".join(file_path.parts[-3:-1]), parent.session.isinitpath
    if package not in _SUITES or file_path.suffix != ".py" or file_path.stem == "__init__":
        return None
    if (name := f"{package}.{file_path.stem}") not in sys.modules:
        pytest.register_assert_rewrite(name)
    is_wanted = named(file_path.parent) and not named(file_path)  # pytest itself collects a file that is named
    return pytest.Module.from_parent(parent, path=file_path) if is_wanted else None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if "alticheck.marks" in sys.modules and isinstance(collector, pytest.Module):
        functions = (item.function for item in report.result if isinstance(item, pytest.Function))
        if any(hasattr(each, "alticheck_spec") for each in functions):
            collector.config.pluginmanager.import_plugin(_RUNS_CHECKS)
            report = sys.modules[_RUNS_CHECKS].collect_checks(collector) or report
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """xdist's workers share a run id, which names the files that hold their spending and what they have made."""
    run_id = vars(node.config.option).setdefault(RUN_ID, os.urandom(4).hex())
    node.workerinput[RUN_ID] = run_id if node.gateway.spec.popen and not node.gateway.spec.via else None


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """xdist's main process collects nothing. It learns of checks from the report that a worker sends before each."""
    if hasattr(report, RUN_ID) and (node := getattr(report, "node", None)):
        node.config.pluginmanager.import_plugin(_RUNS_CHECKS)
