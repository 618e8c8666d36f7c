"""Which clause states each constraint of the argument schemas. Breaking any other constraint is no failure."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from alticheck.topics.valid_calls import ArgumentNotes, declaration_of
from alticheck_contract import CLAUSES, Tool

TYPES = "access.required-arguments"

LOWER = ("minimum", "minLength", "minItems")
UPPER = ("maximum", "maxLength", "maxItems")
_ALL = (*LOWER, *UPPER, "enum", "pattern")


@dataclass(frozen=True)
class Rule:
    clause: str
    arguments: tuple[str, ...]
    """Of the tools that the clause binds. A nested one is written `files.fileVersion`."""
    refuses: tuple[str, ...] = _ALL
    """The schema keywords whose breach has to be refused."""
    accepts: tuple[str, ...] = ()
    """The bounds at which a value has to be accepted."""


# A family has at most one clause for each tool, so that a check of the family cites exactly that clause.
GENERATIONS = (Rule("generation.current", ("generation",)),)
MANIFESTS = (
    Rule("file.current-manifest", ("manifestVersion",)),
    Rule("search.snapshot", ("manifestVersion",)),
    Rule("job.submit-exact", ("manifestVersion",)),
)
REFERENCES = (
    Rule("file.current-version", ("fileVersion",)),
    Rule("replace.per-file", ("files.fileVersion",)),
    Rule("source.remote-url", ("remoteUrl",)),
    Rule("git.hash", ("hash",)),
    Rule("job.submit-exact", ("jobId", "estimateId", "offerId", "expectedPolicyId")),
    Rule("provider.installation", ("installationId",)),
    Rule("ai.exact-model", ("provider", "modelId")),
)
VALUES = (
    Rule("project.field-limits", ("name", "slug", "description")),
    Rule("source.values", ("provider", "executionMode")),
    Rule("settings.scope", ("scope",)),
    Rule("runtime.values", ("operationId", "scaffold", "mode")),
    Rule("git.history-page", ("limit", "offset")),
    Rule("git.offset-range", ("offset", "bodyOffset"), ("maximum", "type")),
    Rule("git.stage", ("paths",), ("minItems", "maxItems")),
    Rule("git.commit", ("message",)),
    Rule(
        "transfer.values", ("repositoryId", "installationId", "repositoryPage", "branch", "operation"), (*_ALL, "type")
    ),
    Rule("member.changes", ("role",)),
    Rule("diagnostics.entries", ("entries",)),
    Rule("terminal.values", ("name", "cols", "rows")),
    Rule("terminal.write-size", ("data",)),
    Rule("replace.limits", ("files",)),
    Rule("ai.input-limits", ("messages",)),
)
# Only limits that the tool's valid call can reach with no further set-up. A short slug may be taken.
LIMITS = (
    Rule("project.field-limits", ("name", "slug", "description"), accepts=UPPER),
    Rule("git.history-page", ("limit",), accepts=LOWER + UPPER),
    Rule("git.commit", ("message",), accepts=LOWER + UPPER),
    Rule("terminal.values", ("name", "cols", "rows"), accepts=LOWER + UPPER),
    Rule("terminal.write-size", ("data",), accepts=UPPER),
    Rule("member.page", ("limit",), accepts=UPPER),
    Rule("diagnostics.page", ("limit",), accepts=UPPER),
    Rule("search.page", ("limit",), accepts=UPPER),
    Rule("hierarchy.page", ("limit",), accepts=UPPER),
)

Family = tuple[Rule, ...]
FAMILIES = (GENERATIONS, MANIFESTS, REFERENCES, VALUES)

_OPEN_TYPES = frozenset(
    {
        *("after", "afterCandidate", "userId", "sessionId", "transaction"),
        *("estimateId", "offerId", "expectedPolicyId", "level", "code", "effort"),
    }
)
"""Arguments that the contract's schemas call strings, though its text does not."""
_WHOLE_NUMBERS = ("generation.current", "git.offset-range")


@cache
def rules_by_tool(family: Family) -> Mapping[str, Rule]:
    """By short name, the rule of each tool that has one of its arguments."""
    return {
        tool.short: rule
        for rule in family
        for tool in CLAUSES[rule.clause].tools
        if any(name.partition(".")[0] in tool.input_schema["properties"] for name in rule.arguments)
    }


def clauses_by_tool(family: Family) -> dict[str, str]:
    return {tool: rule.clause for tool, rule in rules_by_tool(family).items()}


def rules_of(tool: Tool, argument: str) -> list[Rule]:
    rules = (rules_by_tool(family).get(tool.short) for family in FAMILIES)
    return [rule for rule in rules if rule and argument in rule.arguments]


def stating(tool: Tool, argument: str, keyword: str) -> Rule | None:
    """The rule under which breaking this keyword has to be refused."""
    return next((rule for rule in rules_of(tool, argument) if keyword in rule.refuses), None)


def unstated(tool: Tool) -> set[str]:
    """The arguments with a constraint that no clause states."""
    return {
        name
        for name, schema in tool.input_schema["properties"].items()
        if any(keyword in _ALL and not stating(tool, name, keyword) for keyword in schema)
    }


def notes_on(tool: Tool, argument: str) -> ArgumentNotes:
    return declaration_of(tool).arguments.get(argument, ArgumentNotes())


def has_open_type(tool: Tool, argument: str) -> bool:
    return argument in _OPEN_TYPES or notes_on(tool, argument).open_type


def must_be_whole(tool: Tool, argument: str) -> bool:
    return any(rule.clause in _WHOLE_NUMBERS for rule in rules_of(tool, argument))


def takes_at(tool: Tool, argument: str, keyword: str) -> bool:
    """Whether a value at this bound has to be accepted."""
    rule = rules_by_tool(LIMITS).get(tool.short)
    return rule is not None and argument in rule.arguments and keyword in rule.accepts
