import subprocess
from pathlib import Path

import pytest

from support.requirements import require_node_packages

HERE = Path(__file__).parent
NODE = HERE / "node_modules/.bin/node"


@pytest.fixture(scope="session")
def node():
    """Run a script of this folder on its own Node 22."""
    require_node_packages(HERE)

    def run(*arguments):
        return subprocess.run([NODE, *arguments], cwd=HERE, capture_output=True, text=True, timeout=120)

    return run
