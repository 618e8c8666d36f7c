"""Running `alticheck` as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ALTICHECK = [sys.executable, "-m", "alticheck"]


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text("utf-8"))

    def checks(self, verdict):
        return [check for check in self.report["checks"] if check["verdict"] == verdict]

    def tools(self, verdict):
        tools = self.report["tools"].items()
        return {name.removeprefix("altifigence.") for name, tool in tools if tool["verdict"] == verdict}

    @property
    def failed_clauses(self):
        return {clause for check in self.checks("fail") for clause in check["clauses"]}

    @property
    def verdicts(self):
        return {check["id"]: check["verdict"] for check in self.report["checks"]}

    @property
    def all_output(self):
        files = [path.read_text("utf-8") for path in self.out.parent.rglob("*") if path.is_file()]
        return "\n".join([self.stdout, self.stderr, *files])


def environment(folder, variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ALTICHECK_")}
    return inherited | {"XDG_STATE_HOME": str(folder / "state")} | variables


def alticheck(folder, *arguments, **variables):
    done = subprocess.run(
        [*ALTICHECK, *map(str, arguments)],
        cwd=folder,
        env=environment(folder, variables),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr, folder / "alticheck-out")
