"""The simulator, imported afresh from changed source that never touches the disk."""

import ast
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import CodeType
from unittest.mock import patch

from tools.mutants.scope import ROOT, is_shared, name_of

PROBE = "__reached__"
_EMBEDDING = "alticheck.targets.embedded"


@contextmanager
def simulator_from(sources: Mapping[str, str | ast.Module]) -> Iterator[None]:
    """A fresh import also redoes constants and decorators, and empties caches."""
    by_path, get_code = {str(ROOT / f"{name}.py"): each for name, each in sources.items()}, SourceFileLoader.get_code

    def changed_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if loader.path in by_path:
            return compile(by_path[loader.path], loader.path, "exec", dont_inherit=True)
        return get_code(loader, name)

    for name in [each for each in sys.modules if each.startswith((ROOT.name, _EMBEDDING))]:
        del sys.modules[name]
    with patch.object(SourceFileLoader, "get_code", changed_code):
        import_module(_EMBEDDING)
        import_module(ROOT.name).Cloud()
        yield


def with_probes(source: str, lines: Mapping[str, int]) -> tuple[ast.Module, set[str]]:
    """Call `PROBE` with each key before the statements that its line bears on. Also gives the keys that have any."""
    tree, placed = ast.parse(source), set()
    functions = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)]
    inner = [node for each in functions for top in each.body for node in ast.walk(top) if isinstance(node, ast.stmt)]
    probes: dict[ast.AST, list[ast.stmt]] = {}
    for key, line in lines.items():
        statements = [_innermost(inner, each) for each in _uses(tree, line) or [line]]
        if all(statements):
            placed.add(key)
            for statement in filter(None, statements):
                probes.setdefault(statement, []).extend(ast.parse(f"{PROBE}({key!r})").body)

    class Inserter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
            self.generic_visit(node)
            return [*probes[node], node] if node in probes else node

    Inserter().visit(tree)
    return tree, placed


def _uses(tree: ast.Module, line: int) -> list[int]:
    """The lines that read the constant which is set at `line`, if no other module does."""
    statement = _innermost(tree.body, line)
    if not isinstance(statement, ast.Assign) or is_shared(name := name_of(statement)):
        return []
    names = (each for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load))
    return [each.lineno for each in names if each.id == name]


def _innermost(statements: list[ast.stmt], line: int) -> ast.stmt | None:
    around = (each for each in statements if each.lineno <= line <= (each.end_lineno or 0))
    return max(around, key=lambda each: each.lineno, default=None)
