"""What a failed `assert` asked, read from its syntax tree and its frame."""

import ast
import linecache
import traceback
from dataclasses import dataclass, field
from functools import cache

from alticheck.calls.reply import Reply


@dataclass
class Assertion:
    message: str
    replies: list[Reply] = field(default_factory=list)
    """The replies that its condition used."""
    attributes: set[str] = field(default_factory=set)
    """The attributes that its condition names, such as `refused`."""


def assertion_of(error: BaseException) -> Assertion:
    frames = list(traceback.walk_tb(error.__traceback__))
    statement = _asserts_in(frames[-1][0].f_code.co_filename).get(frames[-1][1]) if frames else None
    if statement is None:
        return Assertion(str(error))
    nodes = list(ast.walk(statement.test))
    names = {each.id for each in nodes if isinstance(each, ast.Name)}
    # pytest keeps the condition's intermediate values in locals whose names are not identifiers.
    values = [value for name, value in frames[-1][0].f_locals.items() if name in names or not name.isidentifier()]
    return Assertion(
        str(error).partition("\nassert ")[0] if statement.msg else "",  # pytest appends its own explanation
        [each for each in values if isinstance(each, Reply)],
        {each.attr for each in nodes if isinstance(each, ast.Attribute)},
    )


@cache
def _asserts_in(file: str) -> dict[int, ast.Assert]:
    """By line number."""
    found = (each for each in ast.walk(ast.parse("".join(linecache.getlines(file)))) if isinstance(each, ast.Assert))
    return {line: each for each in found for line in range(each.lineno, (each.end_lineno or each.lineno) + 1)}
