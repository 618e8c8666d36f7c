"""Turns a typed word into text: quotes, variables, arithmetic and command substitution."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from alticheck_contract import limits
from alticheck_simulator.shell.budget import STEP_BYTES
from alticheck_simulator.shell.environment import Environment, Failure
from alticheck_simulator.shell.syntax import ARITHMETIC, DOUBLE_QUOTED, SINGLE_QUOTED, SUBSTITUTION

WORD_CHARACTERS = 32 * limits.KIB
EXPRESSION_CHARACTERS = 200

_DOLLAR = re.compile(rf"{ARITHMETIC}|{SUBSTITUTION}|\$\{{\w+\}}|\$[A-Za-z_]\w*|\$[0-9?]", re.ASCII)
_IN_QUOTES = re.compile(rf'\\[$`"\\]|{_DOLLAR.pattern}', re.ASCII)
_IN_WORD = re.compile(rf"{SINGLE_QUOTED}|{DOUBLE_QUOTED}|\\.|{_DOLLAR.pattern}", re.ASCII)
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda left, right: abs(left) // abs(right) * (-1 if left * right < 0 else 1),
    ast.Mod: lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}


@dataclass
class Expander:
    environment: Environment
    substitute: Callable[[str], str]
    """Runs a line, and gives its output."""

    def fields(self, word: str) -> list[str]:
        text = self.text(word)
        fields = text.split() if _DOLLAR.fullmatch(word) else [text]
        self.environment.budget.spend(len(fields) * STEP_BYTES)
        return fields

    def text(self, word: str) -> str:
        text = _IN_WORD.sub(self._part, word)
        if len(text) > WORD_CHARACTERS:
            raise Failure("Argument list too long")
        return text

    def _part(self, found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == "'":
            return part[1:-1]
        if part[0] == '"':
            return _IN_QUOTES.sub(self._part, part[1:-1])
        if part[0] == "\\":
            return part[1]
        if part.startswith("$(("):
            return str(self._calculate(part[3:-2]))
        if part.startswith("$("):
            return self.substitute(part[2:-1])
        value = self.environment.variable(part.strip("${}"))
        self.environment.budget.spend(len(value))
        return value

    def _calculate(self, expression: str) -> int:
        bare = re.sub(r"[${}]", "", expression).strip()
        try:
            if len(bare) > EXPRESSION_CHARACTERS or not re.fullmatch(r"[\w +*/%()-]+", bare, re.ASCII):
                raise ValueError
            return self._value(ast.parse(bare, mode="eval").body)
        except (SyntaxError, ValueError, ZeroDivisionError):
            raise Failure("bad arithmetic expression", 2) from None

    def _value(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(int(value)):
                pass
            case ast.Name(name):
                value = int(self.environment.variable(name) or 0)
            case ast.UnaryOp(ast.USub(), operand):
                value = -self._value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                value = _OPERATORS[type(sign)](self._value(left), self._value(right))
            case _:
                raise ValueError
        return (value + 2**63) % 2**64 - 2**63
