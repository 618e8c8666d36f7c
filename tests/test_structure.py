"""The dependencies match the imports, and the harness's folders stay small."""

import ast
import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = [ROOT / each for each in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
LOADED_BY_ANOTHER = {
    "httptools": "uvicorn's HTTP protocol, which the simulator extends",
    "uvloop": "uvicorn's event loop",
    "pytest-xdist": "a pytest plugin",
}
MOST_FILES = 20


def normalized(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


DECLARED = set(map(normalized, PROJECT["project"]["dependencies"]))


def dotted_names(node):
    if isinstance(node, ast.Import):
        return [each.name for each in node.names]
    if isinstance(node, ast.ImportFrom) and not node.level:
        return [f"{node.module}.{each.name}" for each in node.names]
    return []


@pytest.fixture(scope="module")
def imported():
    """The dotted names that the packages import from third parties."""
    trees = (ast.parse(file.read_bytes()) for package in PACKAGES for file in package.rglob("*.py"))
    names = {name for tree in trees for node in ast.walk(tree) for name in dotted_names(node)}
    own = {*sys.stdlib_module_names, *(package.name for package in PACKAGES)}
    return {name for name in names if name.partition(".")[0] not in own}


@pytest.fixture(scope="module")
def used(imported):
    providers = packages_distributions()
    tops = {name.partition(".")[0] for name in imported}
    return {normalized(each) for top in tops for each in providers.get(top, [top])}


def test_every_import_is_declared(used):
    assert used - DECLARED == set()


def test_every_dependency_is_imported(used):
    assert DECLARED - used - LOADED_BY_ANOTHER.keys() == set()


def test_nothing_private_is_imported(imported):
    private = {name for name in imported if re.search(r"(^|\.)(_(?!_)|internal\b)", name)}

    assert {name for name in private if not name.startswith("hypothesis.")} == set()


def test_no_folder_of_the_harness_is_crowded():
    files = (each for each in (ROOT / "conformance").rglob("*") if each.is_file() and each.parent.name != "__pycache__")
    counts = Counter(each.parent for each in files)

    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
