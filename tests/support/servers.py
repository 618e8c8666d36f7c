"""Servers in processes of their own, started as their READMEs say."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support.command import ALTICHECK, alticheck
from support.requirements import require_node_packages

ROOT = Path(__file__).parents[2]


class Served:
    def __init__(self, folder, info):
        self.folder, self.info, self.url = folder, info, info["url"]

    def check(self, *arguments, control=False):
        tokens = {"ALTICHECK_TOKEN": self.info["tokens"]["owner"], "ALTICHECK_CONTROL_TOKEN": self.info["controlToken"]}
        controls = ["--control-url", self.info["controlUrl"]] if control else []
        return alticheck(self.folder, "check", "--url", self.url, "--allow", "all", *controls, *arguments, **tokens)


@contextmanager
def started(folder, command, cwd=None):
    info = folder / "info.json"
    info.unlink(missing_ok=True)
    with subprocess.Popen([*command, "--port", "0", "--info", info], cwd=cwd, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not info.exists():
                assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
                time.sleep(0.05)
            yield Served(folder, json.loads(info.read_text()))
        finally:
            process.terminate()


def simulator(folder, *options):
    return started(folder, [*ALTICHECK, "serve", *options])


def typescript_server(folder):
    example = ROOT / "examples/typescript-server"
    require_node_packages(example)
    return started(folder, ["node", "--import", "tsx", "src/main.ts"], cwd=example)
