"""The sample clients: the Python one through every scenario in process, and both through the real command."""

import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client

from alticheck.client.scenario import all_scenarios
from alticheck.client.simulation import Simulation
from alticheck.client.verdicts import CLIENT_CLAUSES, checks_of
from support.command import alticheck
from support.requirements import require_node_packages

EXAMPLES = Path(__file__).parents[2] / "examples"
PYTHON, TYPESCRIPT = EXAMPLES / "python-client", EXAMPLES / "typescript-client"


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.syspath_prepend(PYTHON)
    yield runpy.run_path(str(PYTHON / "client.py"))
    for module in PYTHON.glob("*.py"):
        if getattr(sys.modules.get(module.stem), "__file__", None) == str(module):
            del sys.modules[module.stem]


def test_the_python_client_passes_all_clauses(sample):
    async def play(name):
        with Simulation().start(name, real_time=False) as simulation:

            async def sleep(seconds):
                simulation.advance(seconds)

            async with Client(simulation.server(), validate_tool_results=False) as client:
                simulation.report(**await sample["perform"](sample["Cloud"](client, sleep), simulation.context()))
            return simulation.evidence()

    checks = checks_of([anyio.run(play, name) for name in all_scenarios()])

    assert [(check.id, check.message) for check in checks if check.verdict != "pass"] == []
    assert {clause for check in checks for clause in check.clauses} == set(CLIENT_CLAUSES)


def test_the_python_client_as_a_command(tmp_path):
    command = shlex.join([sys.executable, str(PYTHON / "client.py")])

    ran = alticheck(tmp_path, "client", "--command", command, "--scenario", "create/dropped-applied")

    assert (ran.code, ran.verdicts) == (0, {"create/plain": "pass", "create/dropped-applied": "pass"})


def test_a_dialect_shows_that_it_leans_on_the_simulators_names(tmp_path):
    command = shlex.join([sys.executable, str(PYTHON / "client.py")])

    ran = alticheck(tmp_path, "client", "--command", command, "--scenario", "submit/plain", "--dialect", "1")

    [check] = ran.checks("blocked")
    assert ran.code == 2
    assert "leans on names" in check["remedy"]
    assert "--dialect 1" in check["rerun"]


@pytest.mark.node
def test_the_typescript_client_as_a_command(tmp_path):
    require_node_packages(TYPESCRIPT)
    subprocess.run(["npm", "run", "--silent", "build"], cwd=TYPESCRIPT, check=True)
    supported = ["read/file-changes", "write/conflict", "create/dropped-not-applied"]
    chosen = [word for name in (*supported, "chat/plain") for word in ("--scenario", name)]

    ran = alticheck(tmp_path, "client", "--command", shlex.join(["node", str(TYPESCRIPT / "dist/client.js")]), *chosen)

    assert ran.code == 0
    assert {ran.verdicts[name] for name in supported} == {"pass"}
    assert [check["id"] for check in ran.checks("untested")] == ["chat/plain"]
