"""The source hierarchy."""

import re
from collections.abc import Callable, Iterable

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import FULL_SIZE, Mistake, around, defaults, first, ignores, refuses
from alticheck_simulator.defects.paging import steps
from alticheck_simulator.defects.search import under_the_sent_manifest
from alticheck_simulator.defects.wiring import enforces, unbounded
from alticheck_simulator.engine.call import Call
from alticheck_simulator.rtl.modules import Module, modules_in
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File, Files
from alticheck_simulator.topics.hierarchy import Design, Hierarchies, choose_root, expand, read_design

topic = Topic("hierarchy")

HIERARCHY = "workspace.source.hierarchy"


def _builds(
    read: Callable[[Files], Design] = read_design,
    choose: Callable[[Design], str] = choose_root,
    grow: Callable[[Design, str], list[Json]] = expand,
) -> Mistake:
    """The handler finds the hierarchy ready, built with a wrong step."""

    def entries(files: Files, root: str | None) -> list[Json]:
        design = read(files)
        if root is not None and root not in design.modules:
            raise Refusal("ROOT_NOT_FOUND", "No source declares that module.")
        return grow(design, root or choose(design)) if design.modules else []

    def prepare(call: Call) -> None:
        files, root = call.project.files, call.arguments.get("root")
        call.project.state(Hierarchies).get((files.manifest_version, root), lambda: entries(files, root))

    return first(prepare)


def _sources(files: Files) -> dict[str, File]:
    return {path: file for path, file in files.items() if path.endswith((".sv", ".v"))}


def _reads_text(change: Callable[[str, str], str]) -> Mistake:
    """`change` gets each source's path and text, and gives the text that is parsed."""

    def read(files: Files) -> Design:
        read_design(files)  # for its limits
        seen = Files()
        for path, file in _sources(files).items():
            text = change(path, file.text or "")
            seen.put(path, file if text == (file.text or "") else File(text.encode()))
        return read_design(seen)

    return _builds(read)


def _design_of(modules: Iterable[tuple[str, Module]]) -> Design:
    design = Design({}, {}, set())
    for path, module in modules:
        design.modules.setdefault(module.name, module)
        design.paths.setdefault(module.name, path)
        design.instantiated |= {each.module for each in module.instances} - {module.name}
    return design


def _everything(files: Files) -> Design:
    """With testbenches, and with no limits."""
    return _design_of((path, module) for path, file in _sources(files).items() for module in modules_in(file))


def _with_testbenches(files: Files) -> Design:
    read_design(files)
    return _everything(files)


def _pooled(files: Files) -> Design:
    design = read_design(files)
    return _design_of(
        (
            path,
            Module(
                name,
                [
                    each
                    for module in modules_in(files.require(path))
                    for each in module.instances
                    if each.module != name
                ],
            ),
        )
        for name, path in design.paths.items()
    )


def _with_headers(files: Files) -> Design:
    seen = Files()
    for path, file in files.items():
        seen.put(f"{path}.v" if path.endswith((".svh", ".vh")) else path, file)
    return read_design(seen)


def _unrolled(path: str, text: str) -> str:
    loop = r"for \(genvar \w+ = 0; \w+ < (\d{1,4});[^)]*\) begin : \w+\s([^;]*;)\s*end\b"
    return re.sub(loop, lambda found: found[2] * min(int(found[1]), 64), text)


def _without_leaves(design: Design, root: str) -> list[Json]:
    leaves = {name for name, module in design.modules.items() if not module.instances} - {root}
    return [each for each in expand(design, root) if each["module"] not in leaves]


def _testbenches_instantiate(files: Files) -> Design:
    design = read_design(files)
    design.instantiated = _everything(files).instantiated
    return design


def _candidates(design: Design) -> list[str]:
    return [name for name in design.modules if name not in design.instantiated]


def _named_top(name: str) -> bool:
    return f"_{name}".lower().endswith("_top")


def _prefers(preferred: Callable[[str, str], bool], pick: Callable[[list[str]], str] = min) -> Mistake:
    def choose(design: Design) -> str:
        candidates = _candidates(design) or list(design.modules)
        return pick([name for name in candidates if preferred(name, design.paths[name])] or candidates[:1])

    return _builds(choose=choose)


def _no_fallback(design: Design) -> str:
    if not _candidates(design):
        raise Refusal("ROOT_NOT_FOUND", "Every module is instantiated.")
    return choose_root(design)


def _grows(
    levels: int = limits.HIERARCHY_LEVELS, *, once: bool = True, nodes: int = limits.HIERARCHY_NODES, cut: bool = False
) -> Mistake:
    def grow(design: Design, root: str) -> list[Json]:
        entries: list[Json] = []
        seen: set[str] = set()
        pending: list[tuple[str, str | None, tuple[str, ...]]] = [(root, None, ())]
        while pending and len(entries) < nodes:
            name, instance, above = pending.pop()
            reasons = {
                "unresolved": name not in design.modules,
                "cycle": name in above,
                "repeated": once and name in seen,
                "depth-limit": len(above) >= levels,
            }
            state = next((reason for reason, holds in reasons.items() if holds), "expanded")
            parent = above[-1] if above else None
            entries.append(
                {
                    "module": name,
                    "instance": instance,
                    "parent": parent,
                    "depth": len(above),
                    "path": design.paths.get(name),
                    "state": state,
                }
            )
            if state == "expanded":
                seen.add(name)
                pending += [
                    (each.module, each.name, (*above, name)) for each in reversed(design.modules[name].instances)
                ]
        if pending and not cut:
            raise Refusal("HIERARCHY_TOO_COMPLEX", "There are too many nodes.")
        return entries

    return _builds(grow=grow)


def _lifts(limit: str) -> Mistake:
    def read(files: Files) -> Design:
        try:
            return read_design(files)
        except Refusal as refusal:
            if not refusal.message.endswith(f"{limit}."):
                raise
        return _everything(files)

    return _builds(read)


def _instances(call: Call) -> int:
    return sum(len(module.instances) for module in read_design(call.project.files).modules.values())


topic.on(HIERARCHY, "search.snapshot")(
    "stale-manifest-gets-new-content",
    "An old manifest is answered with the present files.",
    around(under_the_sent_manifest),
)

plant = topic.on(HIERARCHY, "hierarchy.parse")
plant(
    "verilog-not-read", "`.v` files are not read.", _reads_text(lambda path, text: "" if path.endswith(".v") else text)
)
plant(
    "first-module-only",
    "Only a file's first module is read.",
    _reads_text(lambda path, text: "".join(text.partition("endmodule")[:2])),
)
plant("comments-parsed", "Code in comments is read.", _reads_text(lambda path, text: re.sub(r"//|/\*|\*/", ";", text)))
plant(
    "parameterized-instances-missed",
    "An instance with parameters is missed.",
    _reads_text(lambda path, text: re.sub(r"(?m)((?:^|;)\s*)(?!module)\w+\s*#\s*\(", r"\1assign (", text)),
)
plant(
    "instance-after-a-block-missed",
    "An instance that follows an `end` is missed.",
    _reads_text(lambda path, text: re.sub(r"\bend\b", "end assign", text)),
)
plant("instances-pooled-by-file", "Each module gets the instances of its whole file.", _builds(_pooled))
plant("testbenches-included", "Testbenches are part of the design.", _builds(_with_testbenches))
plant("headers-read", "`.svh` and `.vh` files are read too.", _builds(_with_headers))
plant("loops-unrolled", "A generate loop is unrolled, for up to 64 rounds.", _reads_text(_unrolled))
plant("leaves-left-out", "An instance of a module that has no instances is not shown.", _builds(grow=_without_leaves))

plant = topic.on(HIERARCHY, "hierarchy.root-candidates")
plant(
    "instantiated-module-is-a-candidate",
    "Every module is a candidate.",
    _builds(choose=lambda design: choose_root(Design(design.modules, design.paths, set()))),
)
plant(
    "testbench-disqualifies-its-subject",
    "A module that a testbench instantiates is no candidate.",
    _builds(_testbenches_instantiate),
)
plant("no-root-in-a-cycle", "With no candidate, the call is refused.", _builds(choose=_no_fallback))
topic.on(HIERARCHY, "hierarchy.root-candidates", "hierarchy.page", "hierarchy.expansion", "hierarchy.parse")(
    "root-ignored", "`root` is ignored.", ignores("root")
)

plant = topic.on(HIERARCHY, "hierarchy.root-preference")
plant(
    "top-in-lower-case-only",
    "`TOP` and `_Top` are not preferred.",
    _prefers(lambda name, path: f"_{name}".endswith("_top") or "/top/" in path),
)
plant(
    "any-name-ending-in-top",
    "`laptop` is preferred too.",
    _prefers(lambda name, path: name.lower().endswith("top") or "/top/" in path),
)
plant(
    "top-suffix-not-preferred",
    "Only the name `top` is preferred.",
    _prefers(lambda name, path: name.lower() == "top" or "/top/" in path),
)
plant(
    "top-itself-not-preferred",
    "Only names that end in `_top` are preferred.",
    _prefers(lambda name, path: name.lower().endswith("_top") or "/top/" in path),
)
plant(
    "top-folder-not-preferred", "A path with `/top/` is not preferred.", _prefers(lambda name, path: _named_top(name))
)
plant(
    "preferred-not-sorted",
    "Of several preferred ones, the first that was read wins.",
    _prefers(lambda name, path: _named_top(name) or "/top/" in path, lambda names: names[0]),
)

plant = topic.on(HIERARCHY, "hierarchy.expansion")
plant("expanded-at-every-instance", "A module type is expanded each time.", _grows(once=False))
# Whether the root has depth 0, and whether the last level is expanded, are open: so these are off by two.
plant("depth-of-4", "Expansion stops at depth 4.", _grows(4))
plant("depth-of-8", "Expansion goes to depth 8.", unbounded, _grows(8))

plant = topic.on(HIERARCHY, "hierarchy.limits")
plant("501-files-read", "Any number of files is read.", _lifts("files"))
plant("over-16-mib-read", "Any number of bytes is read.", _lifts("bytes"))
plant("4001-instances-read", "Any number of instances is read.", _lifts("instances"))
plant("5000-nodes", "A hierarchy may have 5,000 nodes.", _grows(nodes=5000))
plant("excess-nodes-cut", "A hierarchy is cut at 2,000 nodes, not refused.", _grows(cut=True))
plant("1000-nodes-at-most", "A hierarchy may have only 1,000 nodes.", _grows(nodes=1000))
plant(
    "500-files-refused",
    "Exactly 500 files are refused.",
    refuses(lambda call: len(_sources(call.project.files)) == limits.SEARCH_FILES),
)
plant(
    "2000-instances-at-most",
    "The limit of nodes is held against the parsed instances.",
    refuses(lambda call: _instances(call) > limits.HIERARCHY_NODES),
)

plant = topic.on(HIERARCHY, "hierarchy.page")
plant("default-of-51", "The default page has 51 entries.", defaults(limit=51), FULL_SIZE)
plant("limit-51", "`limit: 51` gives 51 entries.", enforces("limit", maximum=51), FULL_SIZE)
plant("limit-ignored", "`limit` is ignored.", ignores("limit"))
plant("next-offset-skips", "`nextOffset` passes over one entry.", steps("nextOffset", 1))
plant(
    "later-pages-forget-the-root",
    "`root` is ignored after the first page.",
    ignores("root", lambda call: call.arguments.get("offset")),
)
