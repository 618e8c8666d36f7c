"""Unknown, missing and mistyped arguments, and the generation: rules for every tool that they bind."""

from collections.abc import Iterator
from typing import Any

import pytest

from alticheck.calls.audit import echoed_generations
from alticheck.checking import OMIT, Project, ReusableCall, Scratch, Session, Untested, ValidCall, checks
from alticheck.json_types import Arguments
from alticheck.protocol.schemas import Schema
from alticheck.resources import runtime
from alticheck_contract import CLAUSES, TOOLS, Tool

_ANY_OF_TYPE = {"string": "1", "integer": 1, "boolean": True, "array": ["x"], "object": {}}

pytestmark = pytest.mark.usefixtures("ide_settings_owner")


@checks("access.unknown-arguments", tool=TOOLS.values(), verifies=False)
def test_unknown_argument_is_refused(session: Session, spare: ValidCall, tool: Tool) -> None:
    declared = (session.catalogue.declared(tool) or {}).get("properties") or {}
    unknown = {"alticheckUnknown": "x", "organizationId": session.guard.unused_id()}

    for name, value in unknown.items():
        if name not in declared:
            assert spare.send({name: value}).refused, f"a refusal of the argument `{name}`"

    spare.assert_unchanged()


@checks("access.required-arguments", tool=CLAUSES["access.required-arguments"].tools, verifies=False)
def test_missing_or_mistyped_argument_is_refused(spare: ValidCall, tool: Tool) -> None:
    for flaw, reply in spare.send_each(_flawed_arguments(spare)):
        assert reply.refused, f"a refusal of a call {flaw}"


def _flawed_arguments(call: ValidCall) -> Iterator[tuple[str, Arguments]]:
    contract = call.tool.input_schema
    declared = call.session.catalogue.declared(call.tool) or {}
    live = dict(call.arguments)
    if call.project:
        live["projectId"] = call.project.id
        live["generation"] = call.project.generation if call.tool.takes_generation else None
    for name, stated in contract["properties"].items():
        if name in contract["required"]:
            yield f"without `{name}`", {name: OMIT}
        kind = stated.get("type")
        valid = live.get(name, _ANY_OF_TYPE.get(kind if isinstance(kind, str) else "string"))
        # Values that a lax server would coerce back into the valid one.
        mistyped = _disguise(valid)
        own = _own_schema(declared, name)
        if own.flaws({name: mistyped}) if own else kind is not None:
            yield f"with a wrong type for `{name}`", {name: mistyped}


def _disguise(value: object) -> object:
    if isinstance(value, bool | int):
        return str(value).lower()
    if isinstance(value, list):
        return value[0] if value and not isinstance(value[0], list) else "x"
    return [value]


def _own_schema(declared: dict[str, Any], name: str) -> Schema | None:
    """What the server's own schema says of one argument's type, if it says anything."""
    properties = declared.get("properties")
    own = properties.get(name) if isinstance(properties, dict) else None
    if not isinstance(own, dict) or own.keys().isdisjoint(("type", "anyOf", "oneOf", "enum", "const", "$ref")):
        return None
    context = {key: declared[key] for key in ("$schema", "$defs", "definitions") if key in declared}
    schema = Schema({**context, "properties": properties})
    return None if schema.problem else schema


@checks("generation.current", tool=CLAUSES["generation.current"].tools, verifies=False)
def test_other_generation_is_refused(spare: ValidCall) -> None:
    assert spare.project
    current = spare.project.current_generation()

    for generation in (current + 1, 0, current + 0.5):
        assert spare.send({"generation": generation}).refused, f"a refusal, as the generation is {current}"

    spare.assert_nothing_starts()


@checks("generation.current", tool=CLAUSES["generation.current"].tools, verifies=False)
def test_earlier_generation_is_refused(scratch: Scratch, spares: ReusableCall, spare: ValidCall, tool: Tool) -> None:
    assert spare.project
    if spare.project.current_generation() == 1:
        _raise_generation(scratch, spare.project)
        spare = spares.of(tool)
    assert spare.project
    current = spare.project.current_generation()

    assert spare.send({"generation": current - 1}).refused, f"a refusal, as the generation is {current}"
    spare.assert_unchanged()


def _raise_generation(scratch: Scratch, project: Project) -> None:
    """Without the control API it takes a restart, so only a runtime that was started anyway will do."""
    session = project.session
    if runtime.PROVISION not in project.changes:
        session.control.need("generation")
    if not session.guard.owns(project.id):
        session.guard.need("write")
        raise Untested("it needs a scratch project", remedy="offer projects.create and projects.delete")
    if not runtime.may_raise_generation(session):
        raise runtime.no_generations()
    if not runtime.try_raising_generation(project):
        scratch.retire(project)  # it may have been left stopped
        raise runtime.no_generations()


@checks("generation.echo", tool=CLAUSES["generation.echo"].tools, verifies=False)
def test_project_id_comes_back_in_canonical_form(spares: ReusableCall, call: ValidCall) -> None:
    assert call.project
    canonical = call.project.id

    reply = call.send({"projectId": canonical.swapcase()})
    if reply.refused:  # a server may take only the canonical form
        reply = call.send()

    reply.require()
    spares.note_success(call)
    assert reply.holds(canonical), "the project's id as the service gave it"
    echoed = echoed_generations(reply)
    if call.tool.changes and echoed and min(echoed) > reply.sent["generation"]:  # the change may have raised it
        call.settle()
        call.project.reread_generation()
        assert min(echoed) <= call.project.current_generation(), "a generation that the project has reached"
