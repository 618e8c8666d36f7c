"""What a topic module declares: tools, and hooks into the Cloud's life."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from alticheck_contract import tool_named
from alticheck_contract.arguments import WORKSPACE, Schema, record
from alticheck_simulator.engine.call import Call, Result, ServedTool
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.hooks import Hook
from alticheck_simulator.state.model import Authority, Project
from alticheck_simulator.state.refusals import Json

Handler = TypeVar("Handler", bound=Callable[..., Result])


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


seeds: Hook[[CloudState], None] = Hook()
"""Adds a topic's part to the default world."""
on_deletion: Hook[[CloudState, Project], None] = Hook()
"""Runs when a project's deletion is accepted."""
describes_token: Hook[[CloudState, str], Json] = Hook()
"""Adds fields to the reply of the `connections` control."""
