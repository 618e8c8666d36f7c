"""What every row gets: the options, a scratch folder, and the processes that it runs there."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.timing import timed

ALTICHECK = (sys.executable, "-m", "alticheck")
SERVE = (*ALTICHECK, "serve")

_START_SECONDS = 60
# A peer would write its own report into the CI job's summary, and pytest's variables would change the baselines.
_NOT_INHERITED = ("ALTICHECK_", "PYTEST_", "GITHUB_STEP_SUMMARY", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Server:
    pid: int
    info: dict[str, Any]
    """As `alticheck serve --info` writes it."""

    @property
    def url(self) -> str:
        return str(self.info["url"])

    @property
    def token(self) -> str:
        return str(self.info["tokens"]["owner"])

    def control(self, path: str, body: object = None) -> None:
        headers = {"Authorization": f"Bearer {self.info['controlToken']}"}
        reply = httpx2.post(self.info["controlUrl"] + path, json=body, headers=headers, timeout=60, trust_env=False)
        if reply.status_code >= 300:
            raise RuntimeError(f"POST {path} got HTTP {reply.status_code}: {reply.content!r}")


@dataclass(frozen=True)
class Bench:
    folder: Path
    seconds: float = 20
    mcp_assert: Path | None = None

    @property
    def environment(self) -> dict[str, str]:
        """Bytecode is cached, as it is for an installed package."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        return inherited | {"PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"), "XDG_STATE_HOME": str(self.folder)}

    def run(self, *command: str, **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.folder, env=self.environment | variables, capture_output=True, text=True
        )

    def time(self, *command: str) -> float:
        """The wall time of a whole process, which must succeed."""
        return timed(lambda: self.run(*command).check_returncode())

    @contextmanager
    def serve(self, *options: str, command: tuple[str, ...] = (*SERVE, "--port", "0")) -> Iterator[Server]:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        info, log = home / "info.json", home / "log"
        with log.open("w") as errors:
            process = subprocess.Popen([*command, *options, "--info", info], env=self.environment, stderr=errors)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not info.exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start: {log.read_text()}")
                time.sleep(0.02)
            yield Server(process.pid, json.loads(info.read_text()))
        finally:
            process.terminate()
            process.wait()
