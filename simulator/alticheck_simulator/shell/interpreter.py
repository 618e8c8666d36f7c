"""Runs typed lines."""

import re
from collections.abc import Callable, Iterable
from getopt import GetoptError

from alticheck_simulator.shell.budget import Budget, Exhausted
from alticheck_simulator.shell.commands import PROGRAMS
from alticheck_simulator.shell.environment import Environment, Failure, Stream
from alticheck_simulator.shell.expansion import Expander
from alticheck_simulator.shell.syntax import Command, Pipeline, parse

VARIABLES = 32

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII)

Sink = Callable[[bytes], None]


class Interpreter:
    """Serves one write to a terminal."""

    def __init__(self, environment: Environment, show: Sink) -> None:
        self._environment = environment
        self._show = show
        self._expander = Expander(environment, self._substitute)
        self._budget = environment.budget = Budget()

    def run(self, line: str) -> None:
        for pipeline in self._due(line):
            self._budget.start_pipeline()
            try:
                self._pipeline(pipeline, self._show)
            except Exhausted:
                self._fail("sh", Failure("killed: too much output", 137))

    def _due(self, line: str) -> Iterable[Pipeline]:
        """The line's pipelines, but for those that `&&`, `||` or `exit` skip."""
        try:
            pipelines = parse(line)
        except Failure as failure:
            self._fail("sh", failure)
            return
        for pipeline in pipelines:
            skipping = "&&" if self._environment.status else "||"
            if pipeline.joined_by != skipping and not self._environment.exited:
                yield pipeline

    def _substitute(self, line: str) -> str:
        output = bytearray()
        for pipeline in self._due(line):
            self._pipeline(pipeline, output.extend)
        return output.decode(errors="replace").rstrip("\n")

    def _pipeline(self, pipeline: Pipeline, sink: Sink) -> None:
        stream: Stream = iter(())
        for command in pipeline.commands:
            stream = self._command(command, stream)
        for block in stream:
            sink(block)

    def _command(self, command: Command, stdin: Stream) -> Stream:
        self._budget.spend()
        name, targets = "sh", {}
        try:
            targets = {operator: self._expander.text(word) for operator, word in command.redirections.items()}
            if "<" in targets:
                stdin = self._environment.read(targets["<"])
            name, *arguments = self._words(command) or [":"]
            if name not in PROGRAMS:
                raise Failure("not found", 127)
            output = self._budget.meter(PROGRAMS[name](self._environment, arguments, stdin))
            if ">" in targets or ">>" in targets:
                self._save(targets.get(">", targets.get(">>", "")), output, append=">" not in targets)
            yield from output
        except (Failure, ValueError, GetoptError) as error:
            failure = error if isinstance(error, Failure) else Failure("unsupported arguments", 2)
            self._fail(name, Failure(status=failure.status) if targets.get("2>") == "/dev/null" else failure)
        else:
            self._environment.status = 0

    def _words(self, command: Command) -> list[str]:
        if len(command.words) == 1 and (assignment := _ASSIGNMENT.fullmatch(command.words[0])):
            variables = self._environment.variables
            if assignment[1] not in variables and len(variables) == VARIABLES:
                raise Failure("too many variables")
            variables[assignment[1]] = self._expander.text(assignment[2])
            return []
        return [field for word in command.words for field in self._expander.fields(word)]

    def _save(self, path: str, output: Stream, *, append: bool) -> None:
        data = b"".join(output)
        if path != "/dev/null":
            if append and (file := self._environment.file(path)):
                self._budget.spend(len(file.data))
                data = file.data + data
            self._environment.save(path, data)

    def _fail(self, name: str, failure: Failure) -> None:
        self._environment.status = failure.status
        if str(failure):
            self._show(f"{name}: {failure}\n".encode())
