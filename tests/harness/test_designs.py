"""Designs whose hierarchy is known, and how a server's entries are held to them."""

import re
from random import Random

import pytest

from alticheck.topics.search.designs import SURELY_SHOWN_LEVELS, Design, Module, parent, random_design, tree
from alticheck.topics.search.hierarchy import Hierarchy

RIVALS = Design([parent("whole", "left", "right"), parent("left", "leaf"), parent("rival", "stray")])


def test_design_declares_a_leaf_in_its_parents_file():
    design = Design([parent("whole", "left"), parent("left", "leaf", path="lib/more.v")])

    declared = {path: re.findall(r"^module (\w+)", text, re.MULTILINE) for path, text in design.files.items()}

    assert declared == {"rtl/source.sv": ["whole"], "lib/more.v": ["left", "leaf"]}
    assert design.instances_below("left") == {"u_leaf"}


def test_instances_below_end_at_the_levels_that_every_reading_shows():
    expected = {f"u_node_{each + 1}" for each in range(SURELY_SHOWN_LEVELS)}

    assert tree(12, 1).instances_below("node_0") == expected


@pytest.mark.parametrize("seed", range(3))
def test_random_design_is_shown_whole_from_its_root(seed):
    design = random_design(Random(seed), 200)

    assert len(design.modules) == 200
    assert design.instances_below("node_0") == {f"u_node_{each}" for each in range(1, 200)}


def test_source_has_each_instance_and_then_the_body():
    module = Module("whole", {"u_a": "part", "u_b": "part"}, body="  // note\n")

    assert module.source.splitlines() == [
        "module whole (input wire clk);",
        "  part u_a (.clk(clk));",
        "  part u_b (.clk(clk));",
        "  // note",
        "endmodule",
    ]


def test_tree_instantiates_each_module_but_its_root_once():
    design = tree(7, 2)

    assert sorted(design.instances.values()) == [f"node_{each}" for each in range(1, 7)]
    assert design.instances_below("node_2") == {"u_node_5", "u_node_6"}


def test_instances_below_a_ring_are_finite():
    design = Design([parent("one", "other"), parent("other", "one")])

    assert design.instances_below("one") == {"u_one", "u_other"}


def test_random_design_depends_on_its_seed_alone():
    first, again, other = (random_design(Random(seed), 30).files for seed in (1, 1, 2))

    assert first == again != other


@pytest.mark.parametrize(
    "entries",
    [
        [{"module": "left", "instance": None}, {"module": "leaf", "instance": "u_leaf"}],
        [{"name": "left", "children": [{"path": "left.u_leaf"}]}],
        [{"module": "left"}, {"module": "leaf", "parent": "left"}],
    ],
    ids=["flat", "nested", "modules-only"],
)
def test_entries_of_any_form_show_the_same_instances(entries):
    shown = Hierarchy(entries)

    assert shown.instances_of(RIVALS, "left") == {"u_leaf"}
    assert (shown.shows("u_leaf"), shown.shows("u_right"), shown.times_shown("u_leaf")) == (True, False, 1)


def test_modules_alone_show_a_missing_instance_and_a_stray_one():
    shown = Hierarchy([{"module": each} for each in ("whole", "left", "leaf", "stray")])

    assert shown.instances_of(RIVALS, "whole") == {"u_left", "u_leaf", "u_stray"}
