"""The tokens of a source's outline: what stands outside all brackets, without its compiler directives."""

import re
from collections.abc import Iterator
from typing import NamedTuple

NAME = "name"
MACRO = "macro"
BRANCH = "branch"
"""Stands between the alternatives of an `ifdef`."""
PARENTHESES = "OpenParenthesis"
BRACKETS = "OpenBracket"

_OPENING = {PARENTHESES, BRACKETS, "OpenBrace", "ApostropheOpenBrace"}
_CLOSING = {"CloseParenthesis", "CloseBracket", "CloseBrace"}
_NEVER_IN_BRACKETS = {"ModuleKeyword", "EndModuleKeyword"}
_KINDS = {"Identifier": NAME, "Directive": MACRO}

_TAKES_LINE = {"`define", "`timescale", "`pragma", "`line"}
_TAKES_TOKEN = {"`ifdef", "`ifndef", "`elsif", "`undef", "`include", "`default_nettype", "`begin_keywords"}
_TAKES_NOTHING = {"`else", "`endif", "`resetall", "`celldefine", "`endcelldefine", "`undefineall", "`end_keywords"}
_DIRECTIVES = _TAKES_LINE | _TAKES_TOKEN | _TAKES_NOTHING
_END_OF_LINE = re.compile(rb"(?<!\\)(?<!\\\r)\n|\Z")


class Token(NamedTuple):
    kind: str
    """One of this module's kinds, or else slang's name for it."""
    text: str
    """Of a name or a macro. Brackets have "." if they start with a named connection."""
    offset: int


def outline(source: str) -> Iterator[Token]:
    """Each bracketed part, or row of dimensions, shrinks to its opening token. Every branch of an `ifdef` is kept."""
    held: Token | None = None  # the next token may still mark it as a named connection
    depth, previous = 0, ""
    depths_at_ifdef: list[int] = []
    for token in _without_arguments(_lex(source), source.encode()):
        if token.text in _DIRECTIVES:
            restart = _follow_condition(token, depth, depths_at_ifdef)
            depth = depth if restart is None else restart
            if restart == 0:
                yield from filter(None, [held])
                held = Token(BRANCH, "", token.offset)
            continue
        if token.kind in _NEVER_IN_BRACKETS:
            depth = 0
        if depth == 0 and not (held and held.kind == token.kind == BRACKETS):
            yield from filter(None, [held])
            held = token
        elif held and depth == 1 and token.kind == "Dot" and previous == PARENTHESES:
            held = held._replace(text=".")
        depth = max(0, depth + (token.kind in _OPENING) - (token.kind in _CLOSING))
        previous = token.kind
    yield from filter(None, [held])


def _follow_condition(directive: Token, depth: int, depths_at_ifdef: list[int]) -> int | None:
    """The depth at which a further branch starts: that of the first, for each may open a bracket that closes later."""
    if directive.text in ("`ifdef", "`ifndef"):
        depths_at_ifdef.append(depth)
    elif directive.text == "`endif" and depths_at_ifdef:
        depths_at_ifdef.pop()
    elif directive.text in ("`else", "`elsif") and depths_at_ifdef:
        return depths_at_ifdef[-1]
    return None


def _without_arguments(tokens: Iterator[Token], source: bytes) -> Iterator[Token]:
    resume = 0
    for token in tokens:
        if token.offset < resume:
            continue
        yield token
        if token.text in _TAKES_LINE and (end := _END_OF_LINE.search(source, token.offset)):
            resume = end.start()
        elif token.text in _TAKES_TOKEN:
            _skip_argument(tokens)


def _skip_argument(tokens: Iterator[Token]) -> None:
    depth = 0
    for token in tokens:
        depth += (token.kind in _OPENING) - (token.kind in _CLOSING)
        if depth <= 0:
            return


def _lex(source: str) -> Iterator[Token]:
    import pyslang
    from pyslang.parsing import Lexer, LexerOptions, TokenKind

    kinds = {kind: _KINDS.get(kind.name, kind.name) for kind in TokenKind}
    options = LexerOptions()
    options.maxErrors = 2**31 - 1  # or else it gives up on the rest of the file
    manager, memory, diagnostics = pyslang.SourceManager(), pyslang.BumpAllocator(), pyslang.Diagnostics()
    lexer = Lexer(manager.assignText(source), memory, diagnostics, manager, options)
    while (kind := kinds[(token := lexer.lex()).kind]) != "EndOfFile":
        text = token.valueText if kind == NAME else token.rawText if kind == MACRO else ""
        yield Token(kind, text, token.location.offset)
