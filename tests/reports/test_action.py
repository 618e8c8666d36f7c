"""The GitHub Action's script, run as a runner would run it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from alticheck_reports import files
from reports.samples import check, run_of
from support.requirements import require_program

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))


def run_gate(folder, program, **inputs):
    step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "gate")
    values = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | inputs
    variables = {name: values[re.search(r"inputs\.([\w-]+)", source)[1]] for name, source in step["env"].items()}
    variables |= {"RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
    installed = folder / "alticheck/bin/alticheck"
    installed.parent.mkdir(parents=True)
    installed.write_text(f"#!/bin/sh\n{program}\n")
    installed.chmod(0o755)
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=60)


def test_inputs_become_options_and_the_server_is_started(tmp_path):
    program = 'until [ -e up ]; do sleep 0.02; done; printf "%s\\n" "$ALTICHECK_TOKEN" "$@" >seen; exit 2'
    inputs = {"url": "http://127.0.0.1:1/mcp", "token": "t", "seed": "4", "label": "a $b", "args": "--tool=x.*\n"}
    done = run_gate(tmp_path, program, start="echo ::error::booted; touch up; sleep 30", strict="true", **inputs)
    assert (tmp_path / "seen").read_text().splitlines() == [
        *("t", "check", "--out=alticheck-out", "--strict", "--url=http://127.0.0.1:1/mcp", "--wait=60"),
        *("--seed=4", "--label=a $b", "--tool=x.*"),
    ]
    assert (tmp_path / "output").read_text() == "exit-code=2\n"
    assert "| ::error::booted" in done.stdout


def test_the_default_seed_is_the_one_that_a_baseline_was_recorded_with(tmp_path):
    run_gate(tmp_path, 'printf "%s\\n" "$@" >seen', stdio="server")
    assert "--seed=0" in (tmp_path / "seen").read_text().splitlines()


def test_an_empty_url_never_gates_the_simulator(tmp_path):
    assert run_gate(tmp_path, "exit 0").returncode == 2


def test_a_run_is_never_compared_with_itself(tmp_path):
    files.write(run_of(check("a")), tmp_path / "alticheck-out")
    assert run_gate(tmp_path, "exit 0", stdio="server", previous="alticheck-out/report.json").returncode == 2


def test_shards_are_merged_and_compared(tmp_path):
    for number in (1, 2):
        files.write(run_of(check(str(number)), shard=(number, 2)), tmp_path / f"shards/{number}")
    files.write(run_of(check("1"), check("2"), check("3")), tmp_path / "before")
    run_gate(tmp_path, f'exec {shlex.quote(sys.executable)} -m alticheck "$@"', merge="shards", previous="before")
    summary = (tmp_path / "summary").read_text("utf-8")
    assert ("alticheck: Passed" in summary, "Lost coverage" in summary) == (True, True)
    assert (tmp_path / "output").read_text() == "exit-code=1\n"


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    actionlint = require_program("actionlint")
    workflows = tmp_path / ".github/workflows"
    shutil.copytree(ROOT / "examples/ci", workflows, ignore=shutil.ignore_patterns("gitlab*"))
    for folder in (".git", "alticheck"):
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / "alticheck")
    # actionlint reads the steps of workflows only, so the action's are given to it as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "")
