"""Which of the simulator's source is mutated."""

import ast
from collections.abc import Iterable
from pathlib import Path

import libcst as cst

import alticheck_simulator

ROOT = Path(alticheck_simulator.__file__).parent
_MODULES = (
    *("topics/*", "git/*", "rtl/*", "shell/terminal", "backends/*", "engine/call", "engine/fitting", "engine/pipeline"),
    *("state/memo", "state/model", "state/paths", "state/refusals", "state/store", "state/world"),
)
_NOT_IN_IDS = ("backends", "engine", "state")
_MESSAGE_POSITIONS = {"Refusal": 1, "Billed": 1, "invalid": 0, "ControlError": 0}


def modules() -> list[str]:
    paths = (path for glob in _MODULES for path in ROOT.glob(f"{glob}.py") if path.stem != "__init__")
    return sorted(path.relative_to(ROOT).with_suffix("").as_posix() for path in paths)


def label(module: str) -> str:
    """The module's name in a mutant's id. Ids decide the sample, so they omit folders that only group files."""
    folder, _, name = module.partition("/")
    return name if folder in _NOT_IN_IDS else module


def is_shared(name: str) -> bool:
    """Whether a module's top-level name may be read by another."""
    return not name.startswith("_") and sum(name in path.read_text("utf-8") for path in ROOT.rglob("*.py")) > 1


def message_of(node: cst.CSTNode) -> cst.Arg | None:
    """The prose of an error, if the node makes one."""
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Name) and node.func.value in _MESSAGE_POSITIONS:
        positional = [each for each in node.args if each.keyword is None]
        return next(iter(positional[_MESSAGE_POSITIONS[node.func.value] :]), None)
    return None


def is_declaration(node: cst.CSTNode) -> bool:
    """An annotation, or a tool's output schema."""
    if isinstance(node, cst.Arg):
        return node.keyword is not None and node.keyword.value == "returns"
    return isinstance(node, cst.Annotation)


def name_of(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def left_out(module: ast.Module) -> set[str]:
    """The top-level names that serve only output schemas or seed data."""
    named = {name_of(each): each for each in module.body if name_of(each)}
    returns = [each for each in ast.walk(module) if isinstance(each, ast.keyword) and each.arg == "returns"]
    in_returns = {node for each in returns for node in ast.walk(each)}
    uses = {name: _names(set(ast.walk(each)) - in_returns) & named.keys() for name, each in named.items()}
    seeds = {name for name, each in named.items() if "seeds" in _names(getattr(each, "decorator_list", ()))}
    schemas = {name for name, each in named.items() if isinstance(each, ast.Assign) and "a" in _names(ast.walk(each))}
    reached = _reach(seeds | schemas | (_names(in_returns) & named.keys()), uses)
    # Another module may call a public function.
    doubtful = seeds | {name for name in reached if name.isupper() or name.startswith("_")}
    return doubtful - _reach(named.keys() - doubtful, uses)


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for each in nodes if isinstance(each, ast.Name)}


def _reach(names: set[str], uses: dict[str, set[str]]) -> set[str]:
    more = names.union(*(uses[name] for name in names))
    return names if more == names else _reach(more, uses)
