import ast
import json
import subprocess
import sys
from importlib import import_module

import pytest

SOURCE = '''"""Prose."""

MOST = 4
SHAPE = {"count": a.integer(0)}
PAGE = a.integer(7)
SAMPLE_ROWS = 45


@seeds
def fill(cloud):
    cloud.rows = SAMPLE_ROWS + 1


@tool("rows.list", returns={**SHAPE, "more": a.BOOLEAN}, refines={"page": PAGE})
def rows(call: Literal["call"], count):
    if count > MOST:
        raise Refusal("TOO_MANY", "Ask for fewer.")
    return count
'''


@pytest.fixture
def making(pytestconfig, monkeypatch):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return import_module("tools.mutants.making")


def test_behaviour_is_mutated_and_prose_schemas_and_seeds_are_not(making):
    sources = [each.source for each in making.mutants_of("rows", SOURCE)]

    for changed in ("MOST = 5", "count >= MOST", "XXTOO_MANYXX", "a.integer(8)"):
        assert sum(changed in each for each in sources) == 1
    for kept in ('"Ask for fewer."', 'Literal["call"]', "a.integer(0)", '"more"', "= 45", "SAMPLE_ROWS + 1", "Prose."):
        assert all(kept in each for each in sources)
    assert len({ast.dump(ast.parse(each)) for each in [SOURCE, *sources]}) == len(sources) + 1


def test_ids_and_the_sample_hold_when_other_code_changes(making):
    before = making.sample(list(making.mutants_of("rows", SOURCE)), 5, seed=0)
    edited = list(making.mutants_of("rows", SOURCE.replace("MOST = 4", "import os\n\nMOST = 4")))

    assert [each.id for each in making.sample(edited, 5, seed=0)] == [each.id for each in before]
    assert [each.id for each in making.sample(edited, 5, seed=1)] != [each.id for each in before]


def test_the_command_fails_on_an_unexplained_survivor(making, pytestconfig, tmp_path):
    mutants = making.population(["topics/files"])
    fatal = next(each for each in mutants if "files.remove(None)" in each.source)
    harmless = next(each for each in mutants if "XXFILE_TOO_LARGEXX" in each.source)
    saved = tmp_path / "mutants.json"
    command = [sys.executable, "-m", "tools.mutants", "--json", saved, "--only", fatal.id, harmless.id]

    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)

    assert done.returncode == 1, done.stdout + done.stderr
    assert [each["verdict"] for each in json.loads(saved.read_text())["mutants"]] == ["failed", "survived"]
