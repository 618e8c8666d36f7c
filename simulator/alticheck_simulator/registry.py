"""What a topic module declares: tools, and hooks into the Cloud's life."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

import jsonschema_rs

from alticheck_contract import Tool, tool_named
from alticheck_contract.arguments import WORKSPACE, Schema, record
from alticheck_simulator.call import Call, Result
from alticheck_simulator.model import Authority, Project
from alticheck_simulator.refusals import Json

if TYPE_CHECKING:
    from alticheck_simulator.cloud import Cloud

Handler = TypeVar("Handler", bound=Callable[..., Result])
Parameters = ParamSpec("Parameters")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class ServedTool:
    """A tool as one Cloud serves it. `Cloud.replace_tool` swaps in a changed copy."""

    contract: Tool
    run: Callable[[Call], Result]
    advertised_schema: Schema
    enforced_schema: Schema
    output_schema: Schema
    needs: Authority
    while_deleting: bool

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        return jsonschema_rs.validator_for(self.enforced_schema)


DECLARED_TOOLS: dict[str, ServedTool] = {}


def tool(
    short: str,
    *,
    returns: Mapping[str, Schema],
    refines: Mapping[str, Schema] | None = None,
    needs: Authority | None = None,
    while_deleting: bool = False,
) -> Callable[[Handler], Handler]:
    """Declare a tool's handler. It gets the call, and those arguments that it names, in snake case.

    `returns` holds the result's fields; the pipeline adds the echoed project id and generation. `refines` narrows
    arguments whose shape the contract leaves open. `needs` defaults to a viewer for the read scope, else an editor.
    """
    contract = tool_named(short)
    schema = {**contract.input_schema, "properties": {**contract.input_schema["properties"], **(refines or {})}}
    output = record({**(WORKSPACE if contract.takes_generation else {}), **returns})
    if needs is None:
        needs = Authority.VIEWER if contract.scope == "read" else Authority.EDITOR

    def declare(handler: Handler) -> Handler:
        run = _bind(handler, schema)
        DECLARED_TOOLS[contract.name] = ServedTool(contract, run, schema, schema, output, needs, while_deleting)
        return handler

    return declare


def _bind(handler: Callable[..., Result], schema: Schema) -> Callable[[Call], Result]:
    wanted = {name.removesuffix("_"): name for name in inspect.signature(handler).parameters}
    snake_case = {name: re.sub("([A-Z])", r"_\1", name).lower() for name in schema["properties"]}
    names = {name: wanted[snake] for name, snake in snake_case.items() if snake in wanted}

    def run(call: Call) -> Result:
        return handler(call, **{names[name]: _whole(value) for name, value in call.arguments.items() if name in names})

    return run


def _whole(value: Any) -> Any:
    """JSON Schema counts 2.0 as an integer."""
    return int(value) if type(value) is float and value.is_integer() else value


class Hook(Generic[Parameters, Answer]):
    """A decorator that collects functions, to be run in the order of their modules' names."""

    def __init__(self) -> None:
        self._functions: list[Callable[Parameters, Answer]] = []

    def __call__(self, function: Callable[Parameters, Answer]) -> Callable[Parameters, Answer]:
        self._functions.append(function)
        self._functions.sort(key=lambda each: each.__module__)
        return function

    def run(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> list[Answer]:
        return [function(*args, **kwargs) for function in self._functions]


seeds: "Hook[[Cloud], None]" = Hook()
"""Adds a topic's part to the default world."""
on_generation_rise: "Hook[[Cloud, Project], None]" = Hook()
on_deletion: "Hook[[Cloud, Project], None]" = Hook()
"""Runs when a project's deletion is accepted."""
describes_token: "Hook[[Cloud, str], Json]" = Hook()
"""Adds fields to the reply of the `connections` control."""


@cache
def discover(package: str) -> None:
    """Import each module of one of the simulator's packages, so that its decorators run."""
    parent = import_module(f"{__package__}.{package}")
    for module in pkgutil.iter_modules(parent.__path__):
        import_module(f"{parent.__name__}.{module.name}")
