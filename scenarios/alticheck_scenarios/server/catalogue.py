"""The tools' definitions, against MCP and against the contract."""

from collections.abc import Iterator

from alticheck.checking import Session, Untested, checks
from alticheck.properties.generation.declared import Declared
from alticheck.properties.generation.schemas import left_open, ruled_out
from alticheck.protocol.forms import tool_flaws
from alticheck.protocol.schemas import Schema
from alticheck.topics.valid_calls import declaration_of
from alticheck_contract import CLAUSES, TOOLS, Tool

_COMPOSITION = ("$ref", "allOf", "patternProperties")


@checks("protocol.result", tool=TOOLS.values(), depth="smoke", verifies=False, calls_its_tool=False)
def test_definition_is_well_formed(session: Session, tool: Tool) -> None:
    session.need_tool(tool)

    flaws = tool_flaws(session.catalogue.definitions[tool.name], session.catalogue.revision)
    output_schema = session.catalogue.output_schema(tool)
    schemas = [output_schema, Schema(session.catalogue.declared(tool) or {}, session.catalogue.revision)]
    flaws += [each.problem for each in schemas if each and each.remote and each.problem]

    assert not flaws, f"a valid definition, but: {'; '.join(flaws)}"
    if output_schema and output_schema.problem:
        raise Untested(f"results cannot be held against the output schema: {output_schema.problem}")


@checks("access.catalogue", tool=TOOLS.values(), depth="smoke", verifies=False, calls_its_tool=False)
def test_arguments_are_those_of_the_contract(session: Session, tool: Tool) -> None:
    vanished = tool.name in session.plan.settings.tools and not session.catalogue.offers(tool)
    assert not vanished, "the tool to be offered, as `tools` in the settings says"
    session.need_tool(tool)
    declared = session.catalogue.declared(tool) or {}
    properties, required = declared.get("properties"), declared.get("required")
    names = set(properties) if isinstance(properties, dict) else set()
    stated = set(tool.input_schema["properties"])

    demanded = {str(each) for each in required} if isinstance(required, list) else set()
    assert not (more := demanded - set(tool.input_schema["required"])), f"no further required argument: {sorted(more)}"
    if stated and (not names or any(each in declared for each in _COMPOSITION)):
        session.advise("The input schema does not list the arguments at its top level, where clients look for them.")
    else:
        assert not (missing := stated - names), f"the input schema to have {', '.join(sorted(missing))}"
    if names - stated:
        session.advise("The input schema has optional arguments that the contract does not.")
    for hint in _misleading_hints(tool, session.catalogue.definitions[tool.name].get("annotations")):
        session.advise(hint)


@checks(
    "access.catalogue",
    tool=CLAUSES["access.required-arguments"].tools,
    depth="smoke",
    verifies=False,
    calls_its_tool=False,
)
def test_input_schema_admits_what_the_contract_allows(session: Session, tool: Tool) -> None:
    session.need_tool(tool)
    declared = Declared(session.catalogue.declared(tool), session.catalogue.revision)
    if declared.problem:
        raise Untested(f"the input schema cannot be held against the contract: {declared.problem}")

    if looser := list(left_open(tool, declared)):
        session.advise(f"The input schema is looser than the contract. It admits {'; '.join(looser)}.")
    stricter = list(ruled_out(tool, declared))
    assert not stricter, f"an input schema that admits {'; '.join(stricter)}"


def _misleading_hints(tool: Tool, annotations: object) -> Iterator[str]:
    """Only where the contract leaves no doubt. These hints tell clients when to ask the user, and when to retry."""
    hints = annotations if isinstance(annotations, dict) else {}
    if hints.get("readOnlyHint") is True and tool.changes:
        yield "`readOnlyHint` is true, though the tool changes state."
    if hints.get("readOnlyHint") is False and tool.scope in ("read", "ai.read"):
        yield "`readOnlyHint` is false, though the tool only reads."
    if hints.get("destructiveHint") is False and tool.short.endswith((".delete", ".remove")):
        yield "`destructiveHint` is false, though the tool deletes."
    if hints.get("idempotentHint") is True and declaration_of(tool).repeat == "acts again":
        yield "`idempotentHint` is true, though a repeat acts again."
