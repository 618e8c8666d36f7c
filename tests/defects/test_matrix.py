import json
import subprocess
import sys
from importlib import import_module

import pytest

from alticheck_contract import PREFIX
from alticheck_reports.model import Check
from alticheck_simulator.defects import DEFECTS

DEFECT = DEFECTS["jobs/artifact-over-8-mib"]
OWN, CLAUSE = "workspace.jobs.artifact.read", "job.artifact-chunks"


@pytest.fixture
def judge(pytestconfig, monkeypatch):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return import_module("tools.defect_matrix.judging").judge


def check(tool, clause, verdict="fail"):
    return Check(id=f"{tool}/{clause}", tool=PREFIX + tool, clauses=[clause], verdict=verdict)


@pytest.mark.parametrize(
    ("checks", "verdict", "misblamed"),
    [
        ([check(OWN, CLAUSE)], "caught", []),
        ([check(OWN, CLAUSE), check("workspace.jobs.result", "job.result")], "caught", []),
        ([check(OWN, CLAUSE), check("workspace.jobs.get", "job.result")], "caught", ["workspace.jobs.get"]),
        ([check("workspace.jobs.get", CLAUSE)], "missed", ["workspace.jobs.get"]),
        ([check(OWN, "nda.refused")], "other-clause", []),
        ([check(OWN, CLAUSE, "blocked")], "blocked", []),
        ([check(OWN, CLAUSE, "pass")], "missed", []),
    ],
)
def test_only_a_failure_of_the_clause_on_the_tool_is_a_catch(judge, checks, verdict, misblamed):
    outcome = judge(DEFECT, checks, ())

    assert (outcome.verdict, outcome.misblamed) == (verdict, misblamed)
    assert outcome.good == (verdict == "caught" and not misblamed)


def test_a_check_that_fails_with_no_defect_catches_nothing(judge):
    failed = check(OWN, CLAUSE)

    assert judge(DEFECT, [failed], {failed.id}).verdict == "missed"


def test_the_command_catches_a_defect(pytestconfig, tmp_path):
    saved = tmp_path / "matrix.json"
    command = [sys.executable, "-m", "tools.defect_matrix", "--quick", "--json", saved, "projects/source-stays"]

    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    assert [each["verdict"] for each in json.loads(saved.read_text())["defects"]] == ["caught"]


@pytest.mark.parametrize("mode", ["--subsets", "--pairs"])
def test_a_small_sample_hides_no_defect(pytestconfig, tmp_path, mode):
    saved = tmp_path / "matrix.json"
    options = [mode, "--sample", "2", "--quick", "--json", saved, "projects/source-*"]

    done = subprocess.run(
        [sys.executable, "-m", "tools.defect_matrix", *options],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )

    outcomes = json.loads(saved.read_text())["defects"]
    assert done.returncode == 0, done.stdout + done.stderr
    assert (len(outcomes), "caught" in {each["verdict"] for each in outcomes}) == (2, True)
