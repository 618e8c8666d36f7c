"""The modules that a source declares, and the instances in each."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, product, starmap
from weakref import WeakKeyDictionary

from alticheck_contract import limits
from alticheck_simulator.rtl.tokens import BRACKETS, BRANCH, MACRO, NAME, PARENTHESES, Token, outline
from alticheck_simulator.state.store import File

MODULES = 50_000

_DECLARING = {"ModuleKeyword", "MacromoduleKeyword"}
_LIFETIMES = {"AutomaticKeyword", "StaticKeyword"}
_ENDING = re.compile(r"(Begin|Fork|Join\w*|End\w*|Generate|Else|Default)Keyword")
_BEFORE_ITEM = {"Semicolon", "Colon", PARENTHESES, "OpenBrace", MACRO, BRANCH}
_END = Token("EndOfFile", "", 0)


@dataclass(frozen=True, slots=True)
class Instance:
    module: str
    name: str


@dataclass(slots=True)
class Module:
    name: str
    instances: list[Instance] = field(default_factory=list)


Skip = Callable[[str], object]

_read: WeakKeyDictionary[File, dict[Skip | None, list[Module]]] = WeakKeyDictionary()


def modules_in(file: File, skip: Skip | None = None) -> list[Module]:
    """All but those whose name is to `skip`. Reading ends one past the most instances or modules of a design."""
    read = _read.setdefault(file, {})
    if skip not in read:
        read[skip] = _Reader(file.data.decode("utf-8-sig", "replace")).modules(skip)
    return read[skip]


class _Reader:
    """At the start of an item, only an instantiation has the form `type [#(…)] name [[…]] (…)`."""

    def __init__(self, source: str) -> None:
        self._tokens = outline(source)
        self._ahead: deque[Token] = deque()
        self._last = _END

    def modules(self, skip: Skip | None) -> list[Module]:
        declared: dict[str, Module] = {}
        enclosing: list[Module | None] = []
        at_item, previous, room = True, _END, limits.HIERARCHY_INSTANCES + 1
        while room and len(declared) <= MODULES and (token := self._take()) is not _END:
            if token.kind in _DECLARING and previous.kind != "ExternKeyword":
                module = self._header()
                is_kept = module.name and not (skip and skip(module.name))
                # An `ifdef` may declare it twice.
                enclosing.append(declared.setdefault(module.name, module) if is_kept else None)
            elif token.kind == "EndModuleKeyword" and enclosing:
                enclosing.pop()
            elif at_item and enclosing and token.kind in (NAME, MACRO):
                instances = self._instantiation(token)
                if inner := enclosing[-1]:
                    kept = list(islice(instances, room))
                    inner.instances += kept
                    room -= len(kept)
            at_item, previous = self._ends_item(self._last), token
        return list(declared.values())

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

    def _instantiation(self, first: Token) -> Iterator[Instance]:
        """Never steps back, so that the time stays linear."""
        types = self._types(first) if first.kind == NAME else self._macro_type(first)
        names = []
        while types and (name := self._instance_name()):
            names.append(name.text)
            if self._peek().kind != "Comma":
                break
            self._take()
        return starmap(Instance, product(dict.fromkeys(types), names))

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
        name, ahead = self._peek(), 1 + (self._peek(1).kind == BRACKETS)
        if name.kind not in (NAME, MACRO) or self._peek(ahead).kind != PARENTHESES:
            return None
        self._skip(ahead + 1)
        return name

    def _peek(self, ahead: int = 0) -> Token:
        while len(self._ahead) <= ahead:
            self._ahead.append(next(self._tokens, _END))
        return self._ahead[ahead]

    def _take(self) -> Token:
        self._last = self._ahead.popleft() if self._ahead else next(self._tokens, _END)
        return self._last

    def _skip(self, count: int) -> None:
        for _ in range(count):
            self._take()
