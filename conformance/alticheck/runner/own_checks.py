"""Mistakes in a user's own files of checks, which would otherwise leave a test out unnoticed."""

import ast
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from alticheck.marks import ATTRIBUTE
from alticheck.plan import Plan
from alticheck.runner.cases import Case


def mistake_in(name: str, member: object, module: str) -> str | None:
    """What is wrong with one top-level name of a module, if anything."""
    is_declared = hasattr(member, ATTRIBUTE)
    if inspect.isfunction(member) and name.startswith("test") and not is_declared:
        return f"`{name}` has no @checks(...), so nothing says which tool and clause it judges"
    if getattr(member, "__module__", None) != module:
        return None
    if inspect.isclass(member):
        holds_tests = any(key.startswith("test") or hasattr(each, ATTRIBUTE) for key, each in vars(member).items())
        return f"`{name}` is a class of tests; make each a function with @checks(...)" if holds_tests else None
    if is_declared and not name.startswith("test"):
        return f"`{name}` has @checks(...), but its name does not start with `test_`"
    if is_declared and inspect.isfunction(member) and _definitions(inspect.getfile(inspect.unwrap(member)))[name] > 1:
        return f"`{name}` is defined twice, so only the second would run"
    return None


@cache
def _definitions(file: str) -> Counter[str]:
    return Counter(each.name for each in ast.parse(Path(file).read_bytes()).body if isinstance(each, ast.FunctionDef))


def mistakes_among(plan: Plan, files: Iterable[Path], cases: Iterable[Case]) -> Iterator[tuple[str, str]]:
    """Pairs of a place and its mistake. `files` are those in which checks were found."""
    found = set(files)
    for path in plan.extra_checks:
        if not any(file.is_relative_to(path) for file in found):
            yield path, "it holds no function `test_…` with @checks(...)"
    for check_id, times in Counter(each.id for case in cases for each in case.subjects).items():
        if times > 1:
            yield "--checks", f"two checks have the id {check_id}; rename the file or the function"
