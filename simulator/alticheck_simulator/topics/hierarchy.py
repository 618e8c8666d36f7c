"""The module hierarchy of the saved sources."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import next_offset
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.rtl.modules import MODULES, Module, modules_in
from alticheck_simulator.state.memo import Memo
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import Files

NAME_CHARACTERS = 1024
LIMITS = {
    "files": limits.SEARCH_FILES,
    "bytes": limits.SEARCH_BYTES,
    "instances": limits.HIERARCHY_INSTANCES,
    "nodes": limits.HIERARCHY_NODES,
    "depth": limits.HIERARCHY_LEVELS,
}

_MOST = LIMITS | {"modules": MODULES}

ENTRY = a.record(
    {
        "module": a.NAME,
        "instance": a.nullable(a.NAME),
        "parent": a.nullable(a.NAME),
        "depth": a.integer(0, limits.HIERARCHY_LEVELS),
        "path": a.nullable(a.PATH),
        "state": a.one_of("expanded", "repeated", "cycle", "depth-limit", "unresolved"),
    }
)

_TESTBENCH_NAME = re.compile(r"(^|_)(tb|testbench)$|^(tb|testbench)_", re.IGNORECASE)
_TESTBENCH_FOLDER = re.compile(r"(^|/)(tb|testbench|testbenches)/", re.IGNORECASE)


@dataclass
class Design:
    modules: dict[str, Module]
    """In the order of their paths. The first declaration of a name counts."""
    paths: dict[str, str]
    instantiated: set[str]


class Hierarchies(Memo[list[Json]]):
    """A project's expanded hierarchies, by manifest and root."""


@tool(
    "workspace.source.hierarchy",
    returns={
        "manifestVersion": a.SHA256,
        "root": a.nullable(a.NAME),
        "entries": a.array(ENTRY),
        "limits": a.record(dict.fromkeys(LIMITS, a.integer(1))),
        "offset": a.OFFSET,
        "nextOffset": a.nullable(a.OFFSET),
    },
)
def hierarchy(
    call: Call,
    manifest_version: str,
    root: str | None = None,
    offset: int = 0,
    limit: int = limits.HIERARCHY_PAGE_ITEMS,
) -> Result:
    files = call.project.files
    files.require_manifest(manifest_version)
    entries = call.project.state(Hierarchies).get((files.manifest_version, root), lambda: _entries(files, root))

    def page(count: int) -> Result:
        return {
            "manifestVersion": manifest_version,
            "root": entries[0]["module"] if entries else None,
            "entries": entries[offset : offset + count],
            "limits": dict(LIMITS),
            "offset": offset,
            "nextOffset": next_offset(offset + count, len(entries)),
        }

    return call.fit(page, call.cloud.choices.page(limit))


def _entries(files: Files, root: str | None) -> list[Json]:
    design = read_design(files)
    if root is not None and root not in design.modules:
        raise Refusal("ROOT_NOT_FOUND", "No saved design source declares that module.")
    return expand(design, root or choose_root(design)) if design.modules else []


def read_design(files: Files) -> Design:
    sources = {path: file for path, file in files.items() if path.endswith((".sv", ".v"))}
    _require_at_most("files", len(sources))
    _require_at_most("bytes", sum(len(file.data) for file in sources.values()))
    design, instances, modules = Design({}, {}, set()), 0, 0
    for path, file in sources.items():
        if _TESTBENCH_FOLDER.search(path) or _TESTBENCH_NAME.search(PurePosixPath(path).stem):
            continue
        for module in modules_in(file, _TESTBENCH_NAME.search):
            _require_at_most("instances", instances := instances + len(module.instances))
            _require_at_most("modules", modules := modules + 1)
            design.modules.setdefault(module.name, module)
            design.paths.setdefault(module.name, path)
            design.instantiated |= {each.module for each in module.instances} - {module.name}
    return design


def choose_root(design: Design) -> str:
    candidates = [name for name in design.modules if name not in design.instantiated] or list(design.modules)
    preferred = [name for name in candidates if f"_{name}".lower().endswith("_top") or "/top/" in design.paths[name]]
    return min(preferred, default=candidates[0])


def expand(design: Design, root: str) -> list[Json]:
    """Depth first, in the order of the source. The root has depth 0."""
    entries: list[Json] = []
    expanded: set[str] = set()

    def state_of(module: str, above: tuple[str, ...]) -> str:
        if module not in design.modules:
            return "unresolved"
        if module in expanded:
            return "cycle" if module in above else "repeated"
        return "expanded" if len(above) < limits.HIERARCHY_LEVELS else "depth-limit"

    def visit(module: str, instance: str | None, above: tuple[str, ...]) -> None:
        if max(len(module), len(instance or "")) > NAME_CHARACTERS:
            raise Refusal("HIERARCHY_TOO_COMPLEX", f"A name in a hierarchy has at most {NAME_CHARACTERS} characters.")
        state = state_of(module, above)
        place = {"parent": above[-1] if above else None, "depth": len(above), "path": design.paths.get(module)}
        entries.append({"module": module, "instance": instance, **place, "state": state})
        _require_at_most("nodes", len(entries))
        if state == "expanded":
            expanded.add(module)
            for each in design.modules[module].instances:
                visit(each.module, each.name, (*above, module))

    visit(root, None, ())
    return entries


def _require_at_most(what: str, count: int) -> None:
    if count > _MOST[what]:
        raise Refusal("HIERARCHY_TOO_COMPLEX", f"A hierarchy covers at most {_MOST[what]} {what}.")
