"""RTL designs whose hierarchy is known by construction.

Every module has a port and a neutral name, so that no server takes it for a testbench. No file is named after a
module, and no name is used twice, so that a name in a reply can only mean one thing.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from alticheck_contract.limits import HIERARCHY_LEVELS

DEFAULT_PATH = "rtl/source.sv"
INSTANCE_PREFIX = "u_"
SURELY_SHOWN_LEVELS = HIERARCHY_LEVELS - 1
"""How far below the root instances are shown, whether the root has depth 0 or 1."""


@dataclass
class Module:
    name: str
    instances: dict[str, str] = field(default_factory=dict)
    """The module of each instance, by the instance's name."""
    path: str = DEFAULT_PATH
    body: str = ""
    """Further source text, which the known hierarchy leaves out."""

    @property
    def source(self) -> str:
        lines = "".join(f"  {module} {name} (.clk(clk));\n" for name, module in self.instances.items())
        return f"module {self.name} (input wire clk);\n{lines}{self.body}endmodule\n"


def parent(name: str, *children: str, path: str = DEFAULT_PATH, body: str = "") -> Module:
    """A module with one instance of each child, called `u_CHILD`."""
    return Module(name, {INSTANCE_PREFIX + each: each for each in children}, path, body)


class Design:
    def __init__(self, modules: Iterable[Module]) -> None:
        """A module that is instantiated but not given is declared as a leaf, in its parent's file."""
        self.modules = {each.name: each for each in modules}
        for module in list(self.modules.values()):
            for child in module.instances.values():
                self.modules.setdefault(child, Module(child, path=module.path))

    @property
    def files(self) -> dict[str, str]:
        sources: dict[str, list[str]] = {}
        for module in self.modules.values():
            sources.setdefault(module.path, []).append(module.source)
        return {path: "\n".join(each) for path, each in sources.items()}

    @cached_property
    def instances(self) -> dict[str, str]:
        """The module of each instance, by the instance's name."""
        return {name: child for module in self.modules.values() for name, child in module.instances.items()}

    def instances_below(self, root: str, levels: int = SURELY_SHOWN_LEVELS) -> set[str]:
        found: set[str] = set()
        level = {root}
        for _ in range(levels):
            found.update(name for each in level for name in self.modules[each].instances)
            level = {child for each in level for child in self.modules[each].instances.values()}
        return found


def tree(modules: int, fanout: int, stem: str = "node") -> Design:
    """Modules `STEM_0`, the root, and so on, each of the others instantiated once. A fanout of 1 gives a chain."""
    names = [f"{stem}_{each}" for each in range(modules)]
    return Design(parent(name, *names[at * fanout + 1 : (at + 1) * fanout + 1]) for at, name in enumerate(names))


def grown_tree(size: int, levels: int, path: str, place: Callable[[int, list[int]], tuple[int, str]]) -> list[Module]:
    """A tree of at most `levels` under `node_0` in `path`. `place(number, parents)` picks a parent and a file."""
    modules, depths = [Module("node_0", path=path)], [0]
    for number in range(1, size):
        above, path = place(number, [at for at, depth in enumerate(depths) if depth < levels])
        modules[above].instances[f"u_node_{number}"] = f"node_{number}"
        modules.append(Module(f"node_{number}", path=path))
        depths.append(depths[above] + 1)
    return modules


def random_design(random: Random, modules: int) -> Design:
    """A tree that every legal server shows whole, declared in any order over `.sv` and `.v` files."""
    paths = [f"rtl/source{each}{random.choice(('.sv', '.v'))}" for each in range(3)]
    made = grown_tree(modules, SURELY_SHOWN_LEVELS, paths[0], lambda _, at: (random.choice(at), random.choice(paths)))
    return Design(random.sample(made, len(made)))
