"""The hierarchy of generated designs, whose answer is known by construction."""

from collections.abc import Sequence
from typing import ClassVar

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.modelling.machine import Machine
from alticheck.topics.modelling.rules import Several, rule
from alticheck.topics.search.designs import INSTANCE_PREFIX, SURELY_SHOWN_LEVELS, Design, grown_tree, parent
from alticheck.topics.search.hierarchy import HIERARCHY, NEXT_OFFSET, Hierarchy, keep_only, shown_on, try_hierarchy

_ROOT = "node_0"
_PATHS = ("rtl/source0.sv", "rtl/source1.v")
_TESTBENCH = "tb/top_tb.sv"
_SHAPES = Several(range(12), 1, 9)
"""Each number picks the parent and the file of one more module."""
_DISTRACTIONS = Several(
    (
        f"  // {_ROOT} u_ghost (.clk(clk));\n",
        f"  /* 😀\r\n  {_ROOT} u_ghost (.clk(clk));\r\n  endmodule */\n",
        f'  initial $display("{_ROOT} u_ghost (.clk(clk));");\n',
        "  wire endmodule_seen;\n",
        "  always @(posedge clk) if (clk) begin end else if (!clk) begin end\n",
        '  initial $display("endmodule");\n',
        '  initial $display("// /*");\n',
        "  // module ghost; /*\n",
    ),
    1,
    4,
)
_GAPS = (" ", " #(.WIDTH(8), .DEPTH(4)) ", " #(.WIDTH(8), .DEPTH((1 + 2) * 4)) ", " /* 😀 */\r\n    ")
"""Source text between a module's name and its instance's name."""
_PREFERRED = ("chip_top", "top", "TOP", "Chip_Top")


def _design(shape: Sequence[int], distractions: Sequence[str]) -> Design:
    def place(number: int, parents: list[int]) -> tuple[int, str]:
        above, file = divmod(shape[number - 1], 2)
        return parents[-1 - above % len(parents)], _PATHS[file]

    modules = grown_tree(len(shape) + 1, SURELY_SHOWN_LEVELS - 1, _PATHS[0], place)
    for number, text in enumerate(distractions):
        modules[number % len(modules)].body += text
    return Design(reversed(modules))


class Designs(Machine):
    judges: ClassVar = {
        HIERARCHY: (
            *("hierarchy.parse", "hierarchy.root-candidates", "hierarchy.root-preference"),
            *("hierarchy.expansion", "hierarchy.page", "search.snapshot"),
        )
    }
    uses = ("projects.create", "workspace.files.list", "workspace.file.write", "workspace.file.delete")
    rounds = 3

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        keep_only(self.project, {})
        self.saved: dict[str, str] = {}

    @rule(HIERARCHY, shape=_SHAPES, distractions=_DISTRACTIONS, root=range(4), gap=_GAPS)
    def from_a_root(self, shape: Sequence[int], distractions: Sequence[str], root: int, gap: str) -> None:
        design = _design(shape, distractions)
        self._save(design, {path: text.replace(" u_node", f"{gap}u_node") for path, text in design.files.items()})
        name = f"node_{root % len(shape)}"
        self._judge(self._shown(root=name), design, name, "hierarchy.parse")

    @rule(HIERARCHY, shape=_SHAPES, distractions=_DISTRACTIONS, testbench=(False, True))
    def from_the_only_candidate(self, shape: Sequence[int], distractions: Sequence[str], testbench: bool) -> None:
        files = {_TESTBENCH: f"module top_tb;\n  {_ROOT} u_ghost (.clk());\nendmodule\n"} if testbench else {}
        design = self._save(_design(shape, distractions), files)
        self._judge_default_root(design, _ROOT, "hierarchy.root-candidates")

    @rule(HIERARCHY, shape=_SHAPES, name=_PREFERRED, rival=("stop", "zeta_top", "atop"), path=_PATHS)
    def from_the_preferred_candidate(self, shape: Sequence[int], name: str, rival: str, path: str) -> None:
        others = [parent(rival, "rival_part", path=_PATHS[0]), parent(name, "chosen_part", path=path)]
        design = self._save(Design([*_design(shape, ()).modules.values(), *others]))
        self._judge_default_root(design, name, "hierarchy.root-preference")

    @rule(HIERARCHY, shape=_SHAPES, pages=(2, 3))
    def with_a_module_used_twice(self, shape: Sequence[int], pages: int) -> None:
        modules = _design(shape, ()).modules
        modules[_ROOT].instances |= {"u_once": "shared", "u_again": "shared", "u_lone": "lone"}
        parents = [parent("shared", "inner", path=_PATHS[0]), parent("lone", "in_lone", path=_PATHS[0])]
        design = self._save(Design([*modules.values(), *parents]))
        shown = self._shown(root=_ROOT)
        self._judge(shown, design, _ROOT, "hierarchy.parse")
        is_once = shown.times_shown("u_inner") == shown.times_shown("u_in_lone")
        self.expect(HIERARCHY, "hierarchy.expansion", is_once, "a module to be expanded once", "more often")
        paged = self._shown(root=_ROOT, limit=len(shown.entries) // pages + 1)
        self.expect(HIERARCHY, "hierarchy.page", paged == shown, "the same entries in smaller pages", "others")

    @rule(HIERARCHY, shape=_SHAPES)
    def of_an_earlier_manifest(self, shape: Sequence[int]) -> None:
        self._save(_design(shape, ()))
        manifest = self.project.manifest
        self._save(_design([*shape, 0], ()))
        reply = try_hierarchy(self.project, manifestVersion=manifest, root=_ROOT)
        self.answered(reply, "search.snapshot")
        if reply.succeeded:
            is_earlier = f"node_{len(shape) + 1}" not in shown_on(reply).names
            self.expect(HIERARCHY, "search.snapshot", is_earlier, "that manifest's design", "a later module")

    def _save(self, design: Design, more: dict[str, str] | None = None) -> Design:
        files = dict.fromkeys(self.saved, "// empty\n") | design.files | (more or {})
        for path, text in files.items():
            if self.saved.get(path) != text:
                self.project.write(path, text)
        self.saved = files
        return design

    def _shown(self, **arguments: object) -> Hierarchy:
        def fetch(offset: object) -> Reply:
            clause = "hierarchy.parse" if "root" in arguments else "hierarchy.root-candidates"
            reply = try_hierarchy(self.project, offset=offset, **arguments)
            return self.accepted(reply, clause if offset is OMIT else "hierarchy.page")

        return shown_on(*pages(fetch, NEXT_OFFSET, "hierarchy.page", 50))

    def _judge_default_root(self, design: Design, root: str, clause: str) -> None:
        """If the result is also wrong when the root is named, the fault is in parsing and not in choosing the root."""
        shown = self._shown()
        if self._modules_in(shown, design, root) != _below(design, root):
            self._judge(self._shown(root=root), design, root, "hierarchy.parse")
        self._judge(shown, design, root, clause)

    def _judge(self, shown: Hierarchy, design: Design, root: str, clause: str) -> None:
        got, wanted = self._modules_in(shown, design, root), _below(design, root)
        self.expect(HIERARCHY, clause, got == wanted, f"below {root}: {sorted(wanted)}", str(sorted(got)))

    def _modules_in(self, shown: Hierarchy, design: Design, root: str) -> set[str]:
        """The modules that are shown, by their own name or their instance's. The root is left out."""
        names = {name.removeprefix(INSTANCE_PREFIX) for name in shown.names}
        return names & {*design.instances.values(), "ghost"} - {root}


def _below(design: Design, root: str) -> set[str]:
    return {design.instances[each] for each in design.instances_below(root, len(design.modules))}
