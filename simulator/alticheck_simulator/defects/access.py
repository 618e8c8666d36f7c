"""The catalogue, the gates, scopes, arguments, authorizations and generations."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from alticheck_contract import Tool, codes, limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Mistake, across, edits, sent, swapped
from alticheck_simulator.defects.wiring import (
    at_stage,
    checks_late,
    enforces,
    finally_edits,
    lists,
    miscodes,
    needs,
    omits,
    rewords,
    skips,
    validates,
)
from alticheck_simulator.engine.call import Call
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import Json, Refusal, rate_limited
from alticheck_simulator.state.world import Listing

topic = Topic("access")


def changes(tool: Tool) -> bool:
    return tool.changes


def _reachable_without_its_scope(tool: Tool) -> bool:
    """A connection with no execute scope can own no terminal handle, so it is refused either way."""
    return tool.scope != "execute" or "sessionId" not in tool.input_schema["properties"]


def _optional(schema: Json) -> list[str]:
    return [name for name in schema["properties"] if name not in schema["required"]]


def _all_required(schema: Json) -> Json:
    return schema | {"required": list(schema["properties"])}


def _last_one_unlisted(schema: Json) -> Json:
    *kept, last = schema["properties"]
    required = [name for name in schema["required"] if name != last]
    return schema | {"properties": {name: schema["properties"][name] for name in kept}, "required": required}


def _without_null(schema: Json) -> Json:
    plain = {name: each | {"type": each["type"][0]} for name, each in schema["properties"].items() if _nullable(each)}
    return schema | {"properties": schema["properties"] | plain}


def _nullable(schema: Json) -> bool:
    return "null" in schema.get("type", ())


topic.family(
    "optional-arguments-listed-as-required",
    "access.catalogue",
    "The listed schema requires the optional arguments.",
    lists(lambda entry: entry | {"inputSchema": _all_required(entry["inputSchema"])}),
    listed="workspace.git.refs",
    fits=lambda tool: bool(_optional(tool.input_schema)),
    token_alone=True,
)
topic.family(
    "argument-not-listed",
    "access.catalogue",
    "The listed schema lacks the tool's last argument.",
    lists(lambda entry: entry | {"inputSchema": _last_one_unlisted(entry["inputSchema"])}),
    listed="workspace.git.history workspace.terminal.resize",
    fits=lambda tool: bool(tool.input_schema["properties"]),
    token_alone=True,
)
topic.family(
    "null-not-listed",
    "access.catalogue",
    "The listed schema rules out null where the contract allows it.",
    lists(lambda entry: entry | {"inputSchema": _without_null(entry["inputSchema"])}),
    listed="projects.update",
    fits=lambda tool: any(map(_nullable, tool.input_schema["properties"].values())),
    token_alone=True,
)


def _gate_open(opened: Callable[[Call], AbstractContextManager[None]]) -> Mistake:
    def stage(call: Call, check: Stage) -> None:
        with opened(call):
            check(call)

    return at_stage("availability", stage)


def _listing(call: Call) -> Listing:
    return call.cloud.world.catalogue.get(call.name, Listing())


topic.family(
    "release-unchecked",
    "access.four-gates",
    "The tool runs though its service is not released.",
    _gate_open(lambda call: swapped(_listing(call), released=True)),
    listed="workspace.jobs.estimate",
)
topic.family(
    "catalogue-entry-unchecked",
    "access.four-gates",
    "The tool runs though its catalogue entry is disabled.",
    _gate_open(lambda call: swapped(_listing(call), enabled=True)),
    listed="project.source.get",
)
topic.family(
    "organization-policy-unchecked",
    "access.four-gates",
    "The tool runs though the organization does not allow it.",
    _gate_open(lambda call: swapped(call.user.organization, denied_tools=frozenset())),
    listed="workspace.file.delete git.installations.list",
)
topic.family(
    "consent-unchecked",
    "access.four-gates",
    "The tool runs though the connection did not consent to it.",
    _gate_open(lambda call: swapped(call.connection, tools=None)),
    listed="cloud.identity workspace.git.unstage",
)
topic.family(
    "new-tool-on-by-default",
    "access.new-tools-off",
    "A new tool is on for existing organizations and connections.",
    _gate_open(lambda call: swapped(_listing(call), added=0)),
    listed="workspace.search workspace.activity",
)

topic.family(
    "scope-unchecked",
    "access.scope",
    "The tool runs without its scope.",
    skips("scope"),
    listed="workspaces.get projects.update workspace.git.transfer workspace.terminal.open ai.credentials.status",
    fits=_reachable_without_its_scope,
)
topic.family(
    "write-scope-executes",
    "access.scope",
    "The write scope is taken for the execute scope.",
    skips("scope", when=lambda call: "write" in call.connection.scopes),
    listed="workspace.runtime.stop",
    fits=lambda tool: tool.scope == "execute" and _reachable_without_its_scope(tool),
)
topic.family(
    "any-ai-scope-will-do",
    "access.scope",
    "One AI scope grants the others.",
    skips("scope", when=lambda call: any(scope.startswith("ai.") for scope in call.connection.scopes)),
    listed="ai.chat",
    fits=lambda tool: tool.topic == "ai",
)

plant = topic.on("cloud.identity", "access.identity", token_alone=False)
plant(
    "identity-of-the-organizations-owner",
    "Every user gets the account id of the organization's first user.",
    edits(lambda call, result: {"accountId": next(iter(call.user.organization.users))}),
)
plant = topic.on("cloud.identity", "access.identity")
plant(
    "identity-from-arguments",
    "An `accountId` or `organizationId` argument overrides the connection's.",
    validates(lambda schema: schema | {"properties": {"accountId": {}, "organizationId": {}}}),
    edits(lambda call, result: call.arguments),
)

topic.family(
    "outsider-admitted",
    "access.project",
    "A caller with no access to the project is served.",
    skips("access", "role", when=lambda call: call.authority is Authority.NONE),
    listed="workspaces.get workspace.git.commit.file workspace.jobs.result",
)
topic.family(
    "any-colleague-admitted",
    "access.project",
    "Everyone in the organization is served, member of the project or not.",
    skips(
        "access", "role", when=lambda call: call.user.organization is call.project.organization and not call.authority
    ),
    listed="workspace.file.read project.members.list",
)
topic.family(
    "viewer-may-change",
    "access.project",
    "A read-only member may make the change.",
    needs(Authority.VIEWER),
    listed="workspace.file.rename project.source.put workspace.git.commit",
    fits=changes,
)
topic.family(
    "role-checked-after-the-change",
    "access.project",
    "A read-only member is refused, but the change has been made.",
    checks_late("role"),
    listed="workspace.settings.update workspace.search.replace",
    fits=changes,
)

topic.family(
    "unknown-argument-dropped",
    "access.unknown-arguments",
    "An unknown argument is silently dropped.",
    validates(lambda schema: schema | {"additionalProperties": True}),
    listed="git.connections.list workspace.git.diff workspace.jobs.get ai.credentials.remove",
    token_alone=True,
)


def _integers(schema: Json) -> list[str]:
    return [name for name, each in schema["properties"].items() if each.get("type") == "integer"]


def _coerce_digits(call: Call, check: Stage) -> None:
    given: dict[str, Any] = {name: call.arguments.get(name) for name in _integers(call.tool.contract.input_schema)}
    check(sent(call, **{name: int(text) for name, text in given.items() if isinstance(text, str) and text.isdecimal()}))


def _crash_if_incomplete(call: Call, check: Stage) -> None:
    if not call.arguments.keys() >= set(call.tool.contract.input_schema["required"]):
        raise Refusal("INTERNAL_ERROR", "Cannot read properties of undefined", status=500)
    check(call)


topic.family(
    "digits-taken-for-an-integer",
    "access.required-arguments",
    "A string of digits is taken for an integer.",
    at_stage("arguments", _coerce_digits),
    listed="workspace.settings.get git.repositories.list",
    fits=lambda tool: bool(_integers(tool.input_schema)),
    token_alone=True,
)
topic.family(
    "generation-optional",
    "access.required-arguments",
    "A call with no `generation` gets the current one.",
    validates(lambda schema: schema | {"required": [name for name in schema["required"] if name != "generation"]}),
    skips("generation", when=lambda call: "generation" not in call.arguments),
    listed="workspace.diagnostics.list",
    fits=lambda tool: tool.takes_generation,
    token_alone=True,
)
topic.family(
    "missing-argument-crashes",
    "access.required-arguments",
    "A call that lacks a required argument gets HTTP 500.",
    at_stage("arguments", _crash_if_incomplete),
    listed="workspace.git.commit.get",
    fits=lambda tool: bool(tool.input_schema["required"]),
    token_alone=True,
)
topic.on("workspace.file.write", "access.required-arguments")(
    "missing-file-version-taken-for-null",
    "A write with no `fileVersion` creates the file.",
    at_stage("arguments", lambda call, check: check(sent(call, fileVersion=call.arguments.get("fileVersion")))),
)

topic.family(
    "legacy-unchecked",
    "access.legacy-authorization",
    "A legacy authorization is served.",
    skips("legacy"),
    listed="workspace.source.hierarchy workspace.file.write",
)
topic.family(
    "legacy-gets-http-200",
    "access.legacy-authorization",
    "A legacy authorization gets a tool error, not HTTP 401.",
    rewords(codes.REAUTHORIZE, lambda call, refusal: Refusal(refusal.code, refusal.message)),
    listed="workspace.git.status",
)
topic.family(
    "legacy-gets-another-code",
    "access.legacy-authorization",
    "A legacy authorization gets a plain `invalid_token`.",
    miscodes(codes.REAUTHORIZE, "invalid_token"),
    listed="workspace.terminal.open",
)


def _refreshed(call: Call) -> bool:
    return call.token != next(token for token, each in call.cloud.world.connections.items() if each is call.connection)


topic.on("workspace.files.list", "access.refresh-no-upgrade", token_alone=False)(
    "refresh-upgrades",
    "A refreshed legacy authorization is served.",
    across("workspace.*", skips("legacy", when=lambda call: call.connection.legacy and _refreshed(call))),
    also=("workspace.*",),
)


def _limit_for_twice_as_long(call: Call, check: Stage) -> None:
    if call.now < call.connection.limited_until + limits.RATE_LIMIT_WAIT_SECONDS:
        raise rate_limited()


plant = topic.on("workspace.file.read", "access.rate-limit", token_alone=False)
plant(
    "rate-limit-miscoded", "A request limit is `TOO_MANY_REQUESTS`.", miscodes(codes.RATE_LIMITED, "TOO_MANY_REQUESTS")
)
plant(
    "rate-limit-lasts-two-minutes",
    "The limit still holds after 60 seconds.",
    at_stage("rate", _limit_for_twice_as_long),
)

topic.family(
    "generation-unchecked",
    "generation.current",
    "Any positive generation is accepted.",
    skips("generation"),
    listed="workspace.git.worktrees workspace.terminal.write workspace.jobs.artifact.read",
    token_alone=True,
)
topic.family(
    "later-generation-accepted",
    "generation.current",
    "Only a generation below the current one is refused.",
    skips("generation", when=lambda call: call.arguments["generation"] > call.project.generation),
    listed="workspace.diagnostics.delete",
    token_alone=True,
)
topic.family(
    "earlier-generation-accepted",
    "generation.current",
    "Only a generation above the current one is refused.",
    skips("generation", when=lambda call: call.arguments["generation"] < call.project.generation),
    listed="workspace.git.stage",
)
topic.family(
    "generation-zero-accepted",
    "generation.current",
    "Generation 0 is taken for none, and is not checked.",
    enforces("generation", minimum=0),
    skips("generation", when=lambda call: not call.arguments["generation"]),
    listed="workspace.status",
    token_alone=True,
)
topic.family(
    "generation-checked-after-the-change",
    "generation.current",
    "A wrong generation is refused, but the change has been made.",
    checks_late("generation"),
    listed="workspace.file.delete workspace.diagnostics.append",
    fits=changes,
    token_alone=True,
)
topic.family(
    "generation-not-echoed",
    "generation.echo",
    "The result lacks the generation.",
    omits("generation"),
    listed="workspace.git.unstage",
    token_alone=True,
)
topic.family(
    "project-id-not-echoed",
    "generation.echo",
    "The result lacks the project id.",
    omits("projectId"),
    listed="workspace.runtime.resume",
    token_alone=True,
)
topic.family(
    "next-generation-echoed",
    "generation.echo",
    "The result has the generation after the current one.",
    finally_edits(lambda call, result: result | {"generation": call.generation + 1}),
    listed="workspace.settings.get workspace.runtime.resume",
    token_alone=True,
)
topic.family(
    "project-id-echoed-as-sent",
    "generation.echo",
    "A project id in capitals comes back as it was sent, not in its canonical form.",
    finally_edits(lambda call, result: result | {"projectId": call.arguments["projectId"]}),
    listed="workspace.git.status",
    token_alone=True,
)
