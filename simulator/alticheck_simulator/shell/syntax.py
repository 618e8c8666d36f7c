"""Splits a line into pipelines, commands and words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from alticheck_simulator.shell.environment import Failure

PIPELINE_COMMANDS = 32

ARITHMETIC = r"\$\(\((?:[^()]|\([^()]*+\))*+\)\)"
SUBSTITUTION = r"\$\([^()]*+\)"
SINGLE_QUOTED = r"'[^']*+'"
DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*+"'

_TOKEN = re.compile(
    r"[ \t]++|\#.*"
    r"|(?P<operator>&&|\|\||[;|]|2>&1|[12]?>>?|<)"
    rf"""|(?P<word>(?:{SINGLE_QUOTED}|{DOUBLE_QUOTED}|\\.|{ARITHMETIC}|{SUBSTITUTION}|[^ \t'"\\;&|<>()`])++)"""
    r"|(?P<stray>.)"
)


@dataclass
class Command:
    """Its words are as typed, with their quotes."""

    words: list[str] = field(default_factory=list)
    redirections: dict[str, str] = field(default_factory=dict)


@dataclass
class Pipeline:
    joined_by: str
    commands: list[Command] = field(default_factory=lambda: [Command()])

    @property
    def complete(self) -> bool:
        return bool(self.commands[-1].words or self.commands[-1].redirections)


def parse(line: str) -> list[Pipeline]:
    pipelines = [Pipeline(";")]
    tokens = _tokens(line)
    for kind, text in tokens:
        pipeline = pipelines[-1]
        if kind == "word":
            pipeline.commands[-1].words.append(text)
        elif text not in ("&&", "||", ";", "|"):
            _redirect(pipeline.commands[-1], text, tokens)
        elif not pipeline.complete or (text == "|" and len(pipeline.commands) == PIPELINE_COMMANDS):
            raise _unexpected(text)
        elif text == "|":
            pipeline.commands.append(Command())
        else:
            pipelines.append(Pipeline(text))
    if pipelines[-1] == Pipeline(";"):
        pipelines.pop()
    elif not pipelines[-1].complete:
        raise _unexpected("end of line")
    return pipelines


def _tokens(line: str) -> Iterator[tuple[str, str]]:
    for token in _TOKEN.finditer(line):
        if token.lastgroup == "stray":
            raise _unexpected(token[0])
        if token.lastgroup:
            yield token.lastgroup, token[0]


def _redirect(command: Command, operator: str, tokens: Iterator[tuple[str, str]]) -> None:
    if operator == "2>&1":
        return  # errors and output already share the terminal
    kind, target = next(tokens, ("", "end of line"))
    if kind != "word":
        raise _unexpected(target)
    command.redirections[operator.removeprefix("1")] = target


def _unexpected(text: str) -> Failure:
    return Failure(f"syntax error: unexpected {text}", 2)
