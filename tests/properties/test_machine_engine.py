"""Drawing and shrinking steps, without a server."""

import subprocess
import sys
from collections import Counter

import pytest

from alticheck.properties.engine.drawing import run_example
from alticheck.properties.engine.shrinking import shrink
from alticheck.topics.modelling.rules import Several, rule, rules_of


class Toy:
    @rule("workspace.file.write", weight=2, path="abc", pieces=Several("xyz", 0, 6))
    def write(self, path, pieces): ...

    @rule("workspace.file.delete", path="abc")
    def delete(self, path): ...


def drawn(seed, length=60):
    steps = []
    run_example(rules_of(Toy), seed, length, lambda step: steps.append(step) or True)
    return steps


def test_steps_follow_from_the_seed_and_reach_every_rule_and_value():
    steps = drawn("one", 9)

    assert steps == drawn("one", 9) != drawn("two", 9)
    assert Counter((each.rule.name, each.arguments["path"]) for each in steps) == {
        (name, path): times for name, times in (("write", 2), ("delete", 1)) for path in "abc"
    }


def test_exception_ends_the_example_without_a_replay():
    taken = []

    def take(step):
        taken.append(step)
        raise KeyError

    with pytest.raises(KeyError):
        run_example(rules_of(Toy), "one", 9, take)
    assert len(taken) == 1


def fails_on_deleting_a_z(steps):
    files = {}
    for count, step in enumerate(steps, 1):
        if step.rule.name == "write":
            files[step.arguments["path"]] = step.arguments["pieces"]
        elif "z" in files.get(step.arguments["path"], ()):
            return steps[:count]
    return None


def test_failure_shrinks_to_the_steps_and_pieces_that_matter():
    smallest = shrink(fails_on_deleting_a_z(drawn("one")), fails_on_deleting_a_z, lambda: True)

    assert [(each.rule.name, each.arguments.get("pieces")) for each in smallest] == [
        ("write", ("z",)),
        ("delete", None),
    ]


def test_spent_budget_leaves_one_replay():
    steps, replays = fails_on_deleting_a_z(drawn("one")), []

    assert shrink(steps, lambda each: replays.append(each) or each, lambda: False) == steps
    assert replays == [steps]


def test_declaring_the_machines_does_not_import_hypothesis():
    code = "import sys, alticheck.properties.machines, alticheck.properties.races; print('hypothesis' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
