"""Ways to get wrong what surrounds a handler: its schemas, its stages and its presentation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from alticheck_contract.arguments import Schema
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.kit import Condition, Mistake, always, edits
from alticheck_simulator.engine.call import Call, Result, ServedTool
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.engine.presentation import Presenter, Reply
from alticheck_simulator.state.choices import Choices
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json, Refusal

_BOUNDS = ("minLength", "maxLength", "maxItems", "minimum", "maximum")


def validates(change: Callable[[Schema], Schema]) -> Mistake:
    """Arguments are held against another schema. The listed one stays right, so it does not give the mistake away."""

    def plant(cloud: Cloud, tool: str) -> None:
        cloud.replace_tool(tool, enforced_schema=change(cloud.tools[tool].enforced_schema))
        unbounded(cloud, tool)

    return plant


def enforces(argument: str, **keywords: Any) -> Mistake:
    """One argument has these keywords in place of its own. None drops a keyword."""

    def change(schema: Schema) -> Schema:
        changed = {
            name: value for name, value in (schema["properties"][argument] | keywords).items() if value is not None
        }
        return schema | {"properties": schema["properties"] | {argument: changed}}

    return validates(change)


def unbounded(cloud: Cloud, tool: str) -> None:
    """No output schema states a bound, so the tools that show a wrongly saved value stay correct."""
    for name, served in list(cloud.tools.items()):
        cloud.replace_tool(name, output_schema=_without_bounds(served.output_schema))


def _without_bounds(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_bounds(each) for name, each in value.items() if name not in _BOUNDS}


def adds(field: str, value: Callable[[Call, Result], object]) -> Mistake:
    """The result has one more field, which its schema declares."""

    def plant(cloud: Cloud, tool: str) -> None:
        schema = cloud.tools[tool].output_schema
        cloud.replace_tool(tool, output_schema=schema | {"properties": schema["properties"] | {field: {}}})
        edits(lambda call, result: {field: value(call, result)})(cloud, tool)

    return plant


def omits(*fields: str) -> Mistake:
    """Neither the result nor its schema has these fields."""

    def without(mapping: Json) -> Json:
        return {name: value for name, value in mapping.items() if name not in fields}

    def plant(cloud: Cloud, tool: str) -> None:
        schema = cloud.tools[tool].output_schema
        kept = without(schema["properties"])
        cloud.replace_tool(tool, output_schema=schema | {"properties": kept, "required": list(kept)})
        finally_edits(lambda call, result: without(result))(cloud, tool)

    return plant


def finally_edits(change: Callable[[Call, Result], Result]) -> Mistake:
    """Replace the result once the project id and generation have been added to it."""

    def stage(call: Call, echo: Stage) -> None:
        echo(call)
        call.result = change(call, call.result or {})

    return at_stage("echo", stage)


def needs(authority: Authority) -> Mistake:
    return lambda cloud, tool: cloud.replace_tool(tool, needs=authority)


def at_stage(name: str, instead: Callable[[Call, Stage], object]) -> Mistake:
    def plant(cloud: Cloud, tool: str) -> None:
        right = cloud.pipeline[name]

        def stage(call: Call) -> None:
            if call.name == tool:
                instead(call, right)
            else:
                right(call)

        cloud.pipeline[name] = stage

    return plant


def skips(*stages: str, when: Condition = always) -> Mistake:
    def plant(cloud: Cloud, tool: str) -> None:
        for name in stages:
            at_stage(name, lambda call, stage: None if when(call) else stage(call))(cloud, tool)

    return plant


def checks_late(name: str) -> Mistake:
    """The stage refuses as it should, but the handler has run by then."""

    def plant(cloud: Cloud, tool: str) -> None:
        def stage(call: Call, check: Stage) -> None:
            try:
                check(call)
            except Refusal as refusal:
                try:
                    cloud.pipeline["handler"](call)
                finally:
                    call.result = None
                    raise refusal

        at_stage(name, stage)(cloud, tool)

    return plant


@dataclass
class _Altered(Presenter):
    """Another presenter, but for one tool."""

    inner: Presenter
    tool: str
    answer: Callable[[Call, Presenter], Reply] = lambda call, inner: inner.reply(call)
    entry: Callable[[Json], Json] = lambda entry: entry

    def reply(self, call: Call) -> Reply:
        return self.answer(call, self.inner) if call.name == self.tool else self.inner.reply(call)

    def refusal(self, refusal: Refusal) -> Reply:
        return self.inner.refusal(refusal)

    def describe(self, tool: ServedTool) -> Json:
        entry = self.inner.describe(tool)
        return self.entry(entry) if tool.contract.name == self.tool else entry


def answers(answer: Callable[[Call, Presenter], Reply]) -> Mistake:
    return lambda cloud, tool: setattr(cloud, "presenter", _Altered(cloud.presenter, tool, answer=answer))


def lists(entry: Callable[[Json], Json]) -> Mistake:
    """The tool's entry in the tool list is changed."""
    return lambda cloud, tool: setattr(cloud, "presenter", _Altered(cloud.presenter, tool, entry=entry))


@dataclass
class _Paged(_Altered):
    page: Callable[[Json], Json] = lambda page: page

    def tool_list(self, tools: list[ServedTool], cursor: str | None, choices: Choices) -> Reply:
        reply = self.inner.tool_list(tools, cursor, choices)
        reply.result = reply.result and self.page(reply.result)
        return reply


def pages_tools(page: Callable[[Json], Json]) -> Mistake:
    """Each page of the tool list is changed."""
    return lambda cloud, tool: setattr(cloud, "presenter", _Paged(cloud.presenter, tool, page=page))


def sends(change: Callable[[Json], Json]) -> Mistake:
    """A successful MCP result is changed."""

    def answer(call: Call, presenter: Presenter) -> Reply:
        reply = presenter.reply(call)
        if reply.result and not call.refusal:
            reply.result = change(reply.result)
        return reply

    return answers(answer)


def rewords(code: str, change: Callable[[Call, Refusal], Refusal]) -> Mistake:
    """A refusal with this code goes out as another."""

    def answer(call: Call, presenter: Presenter) -> Reply:
        if call.refusal and call.refusal.code == code:
            call.refusal = change(call, call.refusal)
        return presenter.reply(call)

    return answers(answer)


def miscodes(code: str, wrong: str) -> Mistake:
    return rewords(code, lambda call, refusal: Refusal(wrong, "The request was refused.", status=refusal.status))


def discloses(code: str, details: Callable[[Call], Json]) -> Mistake:
    return rewords(code, lambda call, refusal: Refusal(code, refusal.message, **refusal.details, **details(call)))
