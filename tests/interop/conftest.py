import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NODE = HERE / "node_modules/.bin/node"


@pytest.fixture(scope="session")
def node():
    """Run a script of this folder on its own Node 22."""
    if not NODE.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the Node packages are missing: npm install --prefix tests/interop --no-package-lock")

    def run(*arguments):
        return subprocess.run([NODE, *arguments], cwd=HERE, capture_output=True, text=True, timeout=120)

    return run
