"""Programs and packages from outside Python that some tests need."""

import os
import shutil

import pytest


def require(present, missing):
    """Skip the test unless the thing is present. Under CI, where nothing may be skipped, fail it."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


def require_program(*names):
    """The path of the first of these programs that is on PATH."""
    path = next(filter(None, map(shutil.which, names)), None)
    require(path, f"{names[0]} is not on PATH")
    return path


def require_node_packages(folder):
    require_program("node")
    require((folder / "node_modules").is_dir(), f"Node packages are missing: npm install --prefix {folder}")
