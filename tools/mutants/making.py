"""Mutants, made by mutmut's operators."""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import libcst as cst
from mutmut.mutation.mutators import mutation_operators
from tools.mutants import scope

_DIFF_CONTEXT = 50


@dataclass(frozen=True)
class Mutant:
    id: str
    """It changes only if the mutated expression or the name of its top-level definition does."""
    module: str
    original: str
    statement: cst.CSTNode
    node: cst.CSTNode
    replacement: cst.CSTNode

    @cached_property
    def definition(self) -> str:
        return _code(self.statement)

    @cached_property
    def source(self) -> str:
        changed = self.statement.deep_replace(self.node, self.replacement)
        return self.original.replace(self.definition, _code(changed), 1)

    @cached_property
    def line(self) -> int:
        return self.original.count("\n", 0, _same_start(self.original, self.source)) + 1

    @property
    def diff(self) -> str:
        old, new = (" ".join(each.split("\n", self.line - 1)[-1].split()) for each in (self.original, self.source))
        start = _same_start(old, new)
        same_end = _same_start(old[start:][::-1], new[start:][::-1])
        before, after = old[:start][-_DIFF_CONTEXT:], old[len(old) - same_end :][:_DIFF_CONTEXT]
        removed, added = (each[start : len(each) - same_end][: 2 * _DIFF_CONTEXT] for each in (old, new))
        return f"{before}[-{removed}-]{{+{added}+}}{after}"


def mutants_of(module: str, source: str) -> Iterator[Mutant]:
    tree = ast.parse(source)
    left_out, seen = scope.left_out(tree), Counter[str]()
    for statement, name in zip(cst.parse_module(source).body, map(scope.name_of, tree.body), strict=True):
        if name in left_out:
            continue
        statement.visit(finder := _Finder())
        for node, replacement in finder.found:
            change = f"{name}\n{_code(node)}\n{_code(replacement)}"
            seen[change] += 1
            mutant_id = f"{scope.label(module)}:{name}:{_digest(f'{change} {seen[change]}')[:6]}"
            yield Mutant(mutant_id, module, source, statement, node, replacement)


def population(modules: list[str]) -> list[Mutant]:
    return [each for name in modules for each in mutants_of(name, (scope.ROOT / f"{name}.py").read_text("utf-8"))]


def sample(mutants: list[Mutant], size: int, seed: int) -> list[Mutant]:
    """Each id is sampled on its own, so an edit of the simulator leaves the rest of the sample as it was."""
    return sorted(mutants, key=lambda each: _digest(f"{seed} {each.id}"))[:size]


class _Finder(cst.CSTVisitor):
    """mutmut's own visitor skips constants and decorated functions, and so every tool's handler."""

    def __init__(self) -> None:
        self.found: list[tuple[cst.CSTNode, cst.CSTNode]] = []
        self._messages: set[cst.CSTNode] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        if node in self._messages or scope.is_declaration(node) or isinstance(node, cst.BaseParenthesizableWhitespace):
            return False
        if message := scope.message_of(node):
            self._messages.add(message)
        spared = [each for each in getattr(node, "args", ()) if each is message or scope.is_declaration(each)]
        for kind, _, operator in mutation_operators:
            if isinstance(node, kind):
                kept = (new for new in operator(node) if all(each in getattr(new, "args", ()) for each in spared))
                self.found += [(node, new) for new in kept]
        return True


def _same_start(one: str, other: str) -> int:
    differences = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
