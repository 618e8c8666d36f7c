"""`alticheck serve` as the target, for a defect that needs real connections or real stdio."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from alticheck.errors import NoVerdict
from alticheck.settings import ControlSettings, Settings
from alticheck.targets.choice import TOKEN_VARIABLE
from alticheck_simulator.defects import Defect

_START_SECONDS = 60


@contextmanager
def served(defect: Defect, dialect: int | None, folder: Path) -> Iterator[Settings]:
    command = [sys.executable, "-m", "alticheck", "serve", "--defect", defect.name]
    command += [] if dialect is None else ["--dialect", str(dialect)]
    if defect.transport == "stdio":
        yield Settings(stdio=shlex.join([*command, "--stdio"]))
        return
    info_file = folder / "info.json"
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, "--port", "0", "--info", str(info_file)], stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not info_file.exists():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise NoVerdict("the simulator did not start")
                time.sleep(0.05)
            info = json.loads(info_file.read_bytes())
            control = ControlSettings(url=info["controlUrl"])
            tokens = {TOKEN_VARIABLE: info["tokens"]["owner"], control.token_env: info["controlToken"]}
            with patch.dict(os.environ, tokens):
                yield Settings(url=info["url"], control=control)
        finally:
            server.terminate()
