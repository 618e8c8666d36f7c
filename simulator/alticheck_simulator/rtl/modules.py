"""The modules that a source declares, and the instances in each."""

import re
from dataclasses import dataclass, field
from itertools import islice, product
from weakref import WeakKeyDictionary

from alticheck_contract import limits
from alticheck_simulator.rtl.tokens import BRACKETS, BRANCH, MACRO, NAME, PARENTHESES, Token, outline
from alticheck_simulator.store import File

_DECLARING = {"ModuleKeyword", "MacromoduleKeyword"}
_LIFETIMES = {"AutomaticKeyword", "StaticKeyword"}
_ENDING = re.compile(r"(Begin|Fork|Join\w*|End\w*|Generate|Else|Default)Keyword")
_BEFORE_ITEM = {"Semicolon", "Colon", PARENTHESES, "OpenBrace", MACRO, BRANCH}
_END = Token("EndOfFile", "", 0)


@dataclass(frozen=True)
class Instance:
    module: str
    name: str


@dataclass
class Module:
    name: str
    instances: list[Instance] = field(default_factory=list)


_read: WeakKeyDictionary[File, list[Module]] = WeakKeyDictionary()


def modules_in(file: File) -> list[Module]:
    if file not in _read:
        _read[file] = _Reader(file.data.decode("utf-8-sig", "replace")).modules()
    return _read[file]


class _Reader:
    """At the start of an item, only an instantiation has the form `type [#(…)] name [[…]] (…)`."""

    def __init__(self, source: str) -> None:
        self._tokens = outline(source)
        self._position = 0

    def modules(self) -> list[Module]:
        declared: dict[str, Module] = {}
        enclosing: list[Module] = []
        at_item, previous = True, _END
        while (token := self._take()) is not _END:
            if token.kind in _DECLARING and previous.kind != "ExternKeyword":
                module = self._header()
                enclosing.append(declared.setdefault(module.name, module))  # an `ifdef` may declare it twice
            elif token.kind == "EndModuleKeyword" and enclosing:
                enclosing.pop()
            elif at_item and enclosing and token.kind in (NAME, MACRO):
                enclosing[-1].instances += self._instantiation(token)
            at_item, previous = self._ends_item(self._tokens[self._position - 1]), token
        return [module for module in declared.values() if module.name]

    def _ends_item(self, token: Token) -> bool:
        if not _ENDING.fullmatch(token.kind):
            return token.kind in _BEFORE_ITEM
        if token.kind != "DefaultKeyword" and self._peek().kind == "Colon":
            self._skip(2)  # a block's label
        return True

    def _header(self) -> Module:
        if self._peek().kind in _LIFETIMES:
            self._take()
        name = self._take() if self._peek().kind in (NAME, MACRO) else _END
        return Module(name.text)

    def _instantiation(self, first: Token) -> list[Instance]:
        """Never steps back, so that the time stays linear."""
        types = self._types(first) if first.kind == NAME else self._macro_type(first)
        names = []
        while types and (name := self._instance_name()):
            names.append(name)
            if self._peek().kind != "Comma":
                break
            self._take()
        pairs = islice(product(dict.fromkeys(types), names), limits.HIERARCHY_INSTANCES + 1)  # more are refused anyway
        return [Instance(module, name.text) for module, name in pairs]

    def _types(self, first: Token) -> list[str]:
        """The module, or one from each branch of an `ifdef` around it. Passes over parameters."""
        types = [first.text]
        while True:
            kind = self._peek().kind
            if kind == "Hash":
                self._skip(2)
            elif kind == BRANCH and self._peek(1).kind == NAME and self._peek(2).kind not in (PARENTHESES, BRACKETS):
                types.append(self._peek(1).text)
                self._skip(2)
            elif kind == BRANCH or (kind == MACRO and self._peek(1).kind not in (PARENTHESES, BRACKETS)):
                self._take()
            else:
                return types

    def _macro_type(self, macro: Token) -> list[str]:
        """A macro counts as a module only before named connections: other text may be a statement that follows it."""
        if self._peek().kind == "Hash":
            self._skip(2)
        return [macro.text] if self._peek().kind == NAME and self._peek(1).text == "." else []

    def _instance_name(self) -> Token | None:
        name, ahead = self._peek(), 1
        while self._peek(ahead).kind == BRACKETS:
            ahead += 1
        if name.kind not in (NAME, MACRO) or self._peek(ahead).kind != PARENTHESES:
            return None
        self._skip(ahead + 1)
        return name

    def _peek(self, ahead: int = 0) -> Token:
        index = self._position + ahead
        return self._tokens[index] if index < len(self._tokens) else _END

    def _take(self) -> Token:
        token = self._peek()
        self._skip(1)
        return token

    def _skip(self, count: int) -> None:
        self._position = min(self._position + count, len(self._tokens))
