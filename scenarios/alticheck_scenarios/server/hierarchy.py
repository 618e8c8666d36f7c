"""The module hierarchy: parsing, the choice of a root, expansion, pages and limits."""

import json
from collections.abc import Mapping
from random import Random

import pytest

from alticheck.checking import Project, Scratch, Session, Untested, checks
from alticheck.resources.existing import readable_project
from alticheck.text import sha256
from alticheck.topics.search.bulk import AT_LIMITS, DEEPEST_INSTANCE
from alticheck.topics.search.busy import first_page, one_by_one, scratch_instead
from alticheck.topics.search.designs import SURELY_SHOWN_LEVELS, Design, Module, parent, random_design, tree
from alticheck.topics.search.hierarchy import (
    HIERARCHY,
    NEXT_OFFSET,
    Hierarchy,
    hierarchy,
    hierarchy_pages,
    keep_only,
    shown_on,
    try_hierarchy,
)
from alticheck_contract.limits import HIERARCHY_INSTANCES, HIERARCHY_LEVELS, HIERARCHY_NODES, HIERARCHY_PAGE_ITEMS


def _candidates(*names: str) -> list[Module]:
    """Modules that nothing instantiates, each with an instance of its own. `name@path` also sets the module's file."""
    places = [each.partition("@") for each in names]
    return [parent(name, f"part{at}", path=path or Module("").path) for at, (name, _, path) in enumerate(places)]


def _cycle(one: str, other: str) -> list[Module]:
    return [parent(one, other), parent(other, one)]


CANDIDATES = {
    "instantiated-top": ("whole", [parent("a_top", "part"), parent("whole", "a_top", "z_top")]),
    "instantiated-in-another-file": ("whole", [parent("a_top", "part"), parent("whole", "a_top", path="rtl/z.v")]),
    "instantiates-itself": ("fractal", [*_cycle("a_top", "loop"), parent("fractal", "fractal", "part")]),
    "all-instantiated": ("m_top", [*_cycle("a_one", "a_two"), *_cycle("m_two", "m_top"), *_cycle("z_one", "z_two")]),
}
PREFERENCES = {
    "top": ("top", _candidates("alpha", "top", "zeta")),
    "top-in-capitals": ("TOP", _candidates("Alpha", "TOP", "Zeta")),
    "suffix": ("m_top", _candidates("alpha", "m_top", "zeta")),
    "suffix-in-mixed-case": ("M_ToP", _candidates("Alpha", "M_ToP", "Zeta")),
    "path": ("middle", _candidates("alpha", "middle@rtl/top/source.sv", "zeta@rtl/z.sv")),
    "look-alike-names": ("z_top", _candidates("laptop", "a_top_level", "top_level", "topology", "z_top")),
    "look-alike-paths": (
        "z_top",
        _candidates("alpha@rtl/laptop/a.sv", "beta@rtl/topology/a.sv", "gamma@rtl/top.sv", "z_top"),
    ),
    "sorted-by-name": ("b_top", _candidates("m_top@rtl/a.sv", "top", "b_top", "x_top@rtl/z.sv")),
    "path-sorts-with-names": ("beta", _candidates("m_top", "beta@rtl/top/source.sv")),
    "names-sort-with-path": ("b_top", _candidates("gamma@rtl/top/source.sv", "b_top@rtl/z.sv")),
    "none-preferred": ("alpha", _candidates("alpha", "middle", "zeta")),
}

_GHOST = "ghost u_ghost (.clk(clk));"
_REAL = "genuine u_genuine (.clk(clk));\n"
COMMON_SYNTAX = {
    "line-comment": f"// {_GHOST}\n// endmodule\n{_REAL}",
    "block-comment": f"/* old:\n{_GHOST}\nendmodule\n*/\n{_REAL}/* end */\n",
    "string": f'initial $display("; {_GHOST}");\n{_REAL}',
    "parameters": "genuine #(.WIDTH(8)) u_genuine (.clk(clk));\n",
    "after-a-block": f"always @(posedge clk) begin\nend\n{_REAL}",
    "several-lines": "genuine\r\n  u_genuine (\r\n  .clk(clk)\r\n);\r\n",
}
RARER_SYNTAX = {
    "one-statement": "genuine u_first (.clk(clk)), u_genuine (.clk(clk));\n",
    "attribute": f"(* keep = 1 *) {_REAL}",
    "nested-parameters": "genuine #(.WIDTH($clog2((4 + 4) * 2))) u_genuine (.*);\n",
    "comment-mark-in-a-string": f'initial $display("/* //");\n{_REAL}/* end */\n',
    "function": f"function automatic ghost u_ghost (input a); endfunction\n{_REAL}",
}
OPEN_SYNTAX = {
    "an `ifdef` whose macro is not defined": "`ifdef NEVER\ngenuine u_ifdef (.clk(clk));\n`endif\n",
    "a generate block": "generate if (0) begin : g\ngenuine u_generate (.clk(clk));\nend endgenerate\n",
    "an array": "genuine u_array [3:0] (.clk(clk));\n",
}


def _design_project(scratch: Scratch) -> Project:
    """Checks that share this project replace all its files."""
    return scratch.shared(name="designs")


@pytest.fixture
def project(scratch: Scratch) -> Project:
    return _design_project(scratch)


def _assert_below(shown: Hierarchy, design: Design, root: str) -> None:
    """The instances below this module are shown, and no others."""
    assert sorted(shown.instances_of(design, root)) == sorted(design.instances_below(root))


def _assert_root(
    project: Project, root: str, modules: list[Module], others: Mapping[str, str] | None = None
) -> Hierarchy:
    design = Design(modules)
    keep_only(project, {**design.files, **(others or {})})
    shown = hierarchy(project)
    _assert_below(shown, design, root)
    return shown


def _with_body(body: str) -> dict[str, str]:
    real = "module genuine #(parameter WIDTH = 1) (input wire clk);\nendmodule\n"
    holder, ghost = parent("body_top", body=body), parent("ghost")
    return {holder.path: holder.source + real + ghost.source}


@checks("hierarchy.parse", tool=HIERARCHY, depth="smoke")
def test_instance_is_shown(project: Project) -> None:
    _assert_root(project, "chip_top", [parent("chip_top", "adder")])


@checks("hierarchy.page", tool=HIERARCHY)
def test_existing_project_keeps_to_its_page_sizes(session: Session, scratch: Scratch) -> None:
    try:
        first = first_page(project := readable_project(session), HIERARCHY)
    except Untested as cause:
        project = scratch_instead(cause, lambda: _design_project(scratch))
        keep_only(project, tree(5, 2).files)
        first = try_hierarchy(project)

    assert first.ok
    assert len(shown_on(first).entries) <= HIERARCHY_PAGE_ITEMS
    found = one_by_one(project, first, lambda page: shown_on(page).entries, NEXT_OFFSET)
    assert found == shown_on(first).entries[: len(found)], "the same entries whatever the size of a page"
    if len(found) < 2:
        session.credit_only(HIERARCHY)


@checks("hierarchy.parse", tool=HIERARCHY)
def test_every_module_is_read_with_its_own_instances(session: Session, project: Project) -> None:
    design = Design(
        [
            parent("ahead", "stray"),
            parent("whole", "left", "right"),
            parent("left", "inner", path="lib/deep/more.v"),
            parent("right", "other", path="lib/deep/more.v"),
            parent("behind", "unused"),
        ]
    )
    keep_only(project, design.files)
    for root in ("whole", "ahead", "left", "right", "behind"):
        _assert_below(hierarchy(project, root=root), design, root)

    design = random_design(Random(session.plan.seed), 30)
    keep_only(project, design.files)
    _assert_below(hierarchy(project), design, "node_0")


@checks("hierarchy.parse", tool=HIERARCHY)
def test_only_sv_and_v_files_are_read(project: Project) -> None:
    unread = {path: parent(f"a{at}_top").source for at, path in enumerate(("rtl/a.svh", "rtl/a.vh", "rtl/a.sv.txt"))}

    _assert_root(project, "whole", [parent("whole", "part", body='`include "a.svh"\n')], unread)


@checks("hierarchy.parse", "hierarchy.root-candidates", tool=HIERARCHY)
def test_testbench_is_left_out(project: Project) -> None:
    bench = {"tb/top_tb.sv": "module top_tb;\n  reg clk;\n  core_top u_dut (.clk(clk));\nendmodule\n"}

    _assert_root(project, "core_top", _candidates("alpha", "core_top", "zeta"), bench)
    shown = _assert_root(project, "core_top", _candidates("core_top"), bench)

    assert shown.names.isdisjoint({"top_tb", "u_dut"}), "nothing of the testbench"


def _finds_only_the_real_instance(project: Project, body: str) -> None:
    keep_only(project, _with_body(body))
    shown = hierarchy(project, root="body_top")
    assert [each for each in ("u_genuine", "u_ghost") if shown.shows(each)] == ["u_genuine"]


@checks("hierarchy.parse", tool=HIERARCHY)
@pytest.mark.parametrize("case", COMMON_SYNTAX)
def test_instances_are_told_from_other_text(project: Project, case: str) -> None:
    _finds_only_the_real_instance(project, COMMON_SYNTAX[case])


@checks("hierarchy.parse", tool=HIERARCHY)
@pytest.mark.parametrize("case", RARER_SYNTAX)
def test_instances_are_found_in_rarer_syntax(project: Project, case: str) -> None:
    _finds_only_the_real_instance(project, RARER_SYNTAX[case])


@checks("hierarchy.parse", tool=HIERARCHY)
def test_nothing_is_elaborated(session: Session, project: Project) -> None:
    """How these constructs are counted is open, but a loop of 5,000 rounds is no 5,000 instances."""
    loop = "generate for (genvar i = 0; i < 5000; i = i + 1) begin : h\ngenuine u_loop (.clk(clk));\nend endgenerate\n"
    keep_only(project, _with_body(_REAL + loop + "".join(OPEN_SYNTAX.values())))

    shown = hierarchy(project, root="body_top")

    assert shown.shows("u_genuine"), "the plain instance"
    assert shown.times_shown("u_loop") <= shown.times_shown("u_genuine"), "a loop not to be unrolled"
    for (construct, _), name in zip(OPEN_SYNTAX.items(), ("u_ifdef", "u_generate", "u_array"), strict=True):
        if shown.names_instances and not shown.shows(name):
            session.advise(f"An instance in {construct} is not shown.")


@checks("hierarchy.root-candidates", tool=HIERARCHY)
@pytest.mark.parametrize("case", CANDIDATES)
def test_root_is_a_module_that_no_other_instantiates(project: Project, case: str) -> None:
    _assert_root(project, *CANDIDATES[case])


@checks("hierarchy.root-preference", tool=HIERARCHY)
@pytest.mark.parametrize("case", PREFERENCES)
def test_preferred_candidate_is_the_root(project: Project, case: str) -> None:
    _assert_root(project, *PREFERENCES[case])


@checks("hierarchy.expansion", tool=HIERARCHY)
def test_module_type_is_expanded_once(project: Project) -> None:
    whole = Module("whole", {"u_one": "twin", "u_two": "twin", "u_wrap": "wrap", "u_single": "single"})
    others = [parent("twin", "in_twin"), Module("wrap", {"u_three": "twin"}), parent("single", "in_single")]

    shown = _assert_root(project, "whole", [whole, *others])

    assert shown.times_shown("u_in_twin") == shown.times_shown("u_in_single"), "one expansion for three instances"


@checks("hierarchy.expansion", tool=HIERARCHY)
def test_expansion_ends_at_depth_6(session: Session, project: Project) -> None:
    """The root may have depth 0 or 1, and a module at depth 6 may still list its instances."""
    keep_only(project, tree(12, 1).files)

    shown = hierarchy(project)

    levels = [each for each in range(1, 12) if shown.shows(f"u_node_{each}")]
    assert levels == list(range(1, len(levels) + 1)), "no gap in a chain of modules"
    assert len(levels) >= SURELY_SHOWN_LEVELS
    assert len(levels) <= HIERARCHY_LEVELS + 1
    if shown.stated_depth is not None:
        assert max(shown.stated_depth, len(levels)) >= HIERARCHY_LEVELS
        if shown.stated_depth > HIERARCHY_LEVELS:
            session.advise("An entry has a depth of more than 6.")


@checks("hierarchy.page", tool=HIERARCHY)
def test_pages_give_every_entry_once(project: Project) -> None:
    decoy = parent("a_top", "decoy_0")  # both preferred and first, so no default root is the one that is asked for
    design = Design([decoy, *tree(103, 6).modules.values(), *tree(60, 7, "decoy").modules.values()])
    keep_only(project, design.files)
    listings = []

    for arguments in ({}, {"limit": HIERARCHY_PAGE_ITEMS}, {"limit": 17}):
        listing = list(hierarchy_pages(project, root="node_0", **arguments))
        assert max(len(shown_on(page).entries) for page in listing) <= arguments.get("limit", HIERARCHY_PAGE_ITEMS)
        assert listing[-1][NEXT_OFFSET] is None
        _assert_below(shown_on(*listing), design, "node_0")
        listings.append([json.dumps(each, sort_keys=True) for each in shown_on(*listing).entries])
        assert len(set(listings[-1])) == len(listings[-1]), "no entry twice"

    assert all(each == listings[0] for each in listings), "the same entries whatever the size of a page"
    assert len(shown_on(try_hierarchy(project, root="node_0", limit=2)).entries) <= 2
    too_large = try_hierarchy(project, root="node_0", limit=HIERARCHY_PAGE_ITEMS + 1)
    assert too_large.refused or len(shown_on(too_large).entries) <= HIERARCHY_PAGE_ITEMS, "no page of 51 entries"


@checks("search.snapshot", "hierarchy.page", tool=HIERARCHY)
def test_hierarchy_never_answers_one_manifest_with_anothers_content(project: Project) -> None:
    _assert_root(project, "whole", [parent("whole", "early", "earlier")])
    stale = project.manifest
    _assert_root(project, "whole", [parent("whole", "late", "later")])

    for offset in (0, 1):
        reply = try_hierarchy(project, manifestVersion=stale, offset=offset)
        assert reply.refused or not any(map(shown_on(reply).shows, ("u_late", "u_later"))), (
            "nothing that was saved later"
        )
    unknown = sha256(project.session.unique().encode())
    assert try_hierarchy(project, manifestVersion=unknown).refused, "a refusal of an unknown manifest"


@checks("hierarchy.limits", tool=HIERARCHY)
@pytest.mark.parametrize("limit", AT_LIMITS)
def test_sources_go_up_to_their_limit(scratch: Scratch, limit: str) -> None:
    project = AT_LIMITS[limit].project(scratch)

    assert hierarchy(project).shows(DEEPEST_INSTANCE), "the instances of the first file and the last"

    with AT_LIMITS[limit].one_past(project):
        assert try_hierarchy(project).refused


@checks("hierarchy.limits", tool=HIERARCHY)
def test_up_to_4000_instances_are_parsed(project: Project) -> None:
    """All but one are outside the root, so that they make no nodes."""

    def sources(instances: int) -> dict[str, str]:
        names = [f"u_{each}" for each in range(instances - 1)]
        crowds = [Module(f"crowd{at}", dict.fromkeys(names[at::2], "part"), f"rtl/many{at}.sv") for at in range(2)]
        return Design([parent("small_top", "part"), *crowds]).files

    keep_only(project, sources(HIERARCHY_INSTANCES))
    assert hierarchy(project).shows("u_part"), "the root's instance"

    keep_only(project, sources(HIERARCHY_INSTANCES + 1))
    assert try_hierarchy(project).refused

    statement = "part " + ",\n".join(f"u_{each} ()" for each in range(HIERARCHY_INSTANCES)) + ";\n"
    keep_only(project, Design([parent("small_top", "part"), parent("crowd", body=statement)]).files)
    assert try_hierarchy(project).refused, "a refusal of as many instances in one statement"


@checks("hierarchy.limits", tool=HIERARCHY)
def test_hierarchy_has_up_to_2000_nodes(project: Project) -> None:
    """A small design shows what an entry is. The limit is exact only if each module, the root included, is one."""
    keep_only(project, tree(7, 2).files)
    entries = len(hierarchy(project).entries)

    if entries >= 6:  # one nested entry could not hold so many nodes within the size of a response
        keep_only(project, tree(HIERARCHY_NODES if entries <= 7 else HIERARCHY_NODES // 2, 45).files)
        assert try_hierarchy(project, limit=1).ok

    keep_only(project, tree(HIERARCHY_NODES + (1 if entries == 7 else 2), 45).files)
    assert try_hierarchy(project, limit=1).refused
