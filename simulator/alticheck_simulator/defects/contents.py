"""Results that lack what the table of tools promises. Each declares what it returns, so no schema gives it away."""

from collections.abc import Callable
from typing import Any

from alticheck_contract import Tool
from alticheck_contract import arguments as a
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Mistake
from alticheck_simulator.engine.call import Call, Result

topic = Topic("contents")

CLAUSE = "message.contents"

_MAY_BE_EMPTY = ("organization.devices.list", "ai.models.list")
"""Only the control API can tell that these lists have something to show."""


def _declares_anything(cloud: Cloud, tool: str) -> None:
    echoed = a.WORKSPACE if cloud.tools[tool].contract.takes_generation else {}
    cloud.replace_tool(tool, output_schema=a.record(dict(echoed)) | {"additionalProperties": True})


def _returns(change: Callable[[Call], Result]) -> Mistake:
    """The change comes after a dialect's stages, which rely on a whole result."""

    def plant(cloud: Cloud, tool: str) -> None:
        echo = cloud.pipeline["echo"]

        def stage(call: Call) -> None:
            if call.name == tool:
                call.result = change(call)
            echo(call)

        cloud.pipeline["echo"] = stage

    return plant


def _only_ok(call: Call) -> Result:
    return {"ok": True}


def _only_arguments(call: Call) -> Result:
    return {name: value for name, value in call.arguments.items() if len(str(value)) < 1000} | {"traceId": "7f3a9c01"}


def _shows_to_a_token(tool: Tool) -> bool:
    return tool.short not in _MAY_BE_EMPTY


topic.family(
    "only-ok",
    CLAUSE,
    'The result is only {"ok": true}.',
    _returns(_only_ok),
    _declares_anything,
    listed="workspace.jobs.result git.connections.list ai.credentials.remove workspace.runtime.stop",
    fits=_shows_to_a_token,
    token_alone=True,
)
topic.family(
    "list-left-out",
    CLAUSE,
    "A list is left out although it has entries.",
    _returns(_only_ok),
    _declares_anything,
    listed=" ".join(_MAY_BE_EMPTY),
    fits=lambda tool: not _shows_to_a_token(tool),
)
topic.family(
    "only-arguments",
    CLAUSE,
    "The result only repeats the arguments.",
    _returns(_only_arguments),
    _declares_anything,
    listed="projects.update workspace.settings.update workspace.jobs.submit",
    fits=_shows_to_a_token,
    token_alone=True,
)


def _value_without(value: Any, path: list[str]) -> Any:
    if isinstance(value, list):
        return [_value_without(each, path) for each in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    rest = {name: each for name, each in value.items() if name != path[0]}
    return value | {path[0]: _value_without(value[path[0]], path[1:])} if path[1:] else rest


def _schema_without(schema: a.Schema, path: list[str]) -> a.Schema:
    if "items" in schema:
        return schema | {"items": _schema_without(schema["items"], path)}
    properties = dict(schema["properties"])
    if path[1:]:
        return schema | {"properties": properties | {path[0]: _schema_without(properties[path[0]], path[1:])}}
    del properties[path[0]]
    return schema | {"properties": properties, "required": [each for each in schema["required"] if each != path[0]]}


def _leaves_out(path: str) -> Mistake:
    def plant(cloud: Cloud, tool: str) -> None:
        _returns(lambda call: _value_without(call.result, path.split(".")))(cloud, tool)
        cloud.replace_tool(tool, output_schema=_schema_without(cloud.tools[tool].output_schema, path.split(".")))

    return plant


# By tool: the name of each part, and its fields. A part that stands alone is a form of `only-ok`.
_PARTS = {
    "cloud.identity": {"account": "accountId", "organization": "organizationId"},
    "workspaces.list": {"projects": "projects"},
    "workspaces.get": {
        "project": "project",
        "state": "workspace.state project.state",
        "version": "workspace.generation",
    },
    "workspace.files.list": {"files": "files"},
    "workspace.file.read": {"chunk": "content", "encoding": "encoding"},
    "projects.delete": {"operation": "operationId"},
    "workspace.file.write": {"revision": "version", "manifest": "manifestVersion"},
    "workspace.file.delete": {"path": "path", "manifest": "manifestVersion"},
    "workspace.file.rename": {"file": "path version size", "manifest": "manifestVersion"},
    "workspace.runtime.get": {"state": "runtime.state", "resources": "resources", "terminals": "terminals"},
    "workspace.runtime.provision": {"state": "runtime.state"},
    "workspace.git.status": {"staging": "entries.staged", "working-tree": "entries.unstaged"},
    "workspace.git.history": {"commits": "commits", "continuation": "nextOffset hasMore"},
    "workspace.git.refs": {"refs": "refs"},
    "workspace.git.commit.file": {"old-side": "before"},
    "workspace.git.diff": {"new-side": "after"},
    "workspace.jobs.estimate": {"manifest": "manifestVersion", "offers": "estimate.offers", "policy": "usagePolicy"},
    "workspace.jobs.submit": {"manifest": "manifestVersion"},
    "workspace.jobs.get": {"state": "state", "publication": "artifactPublication"},
    "workspace.jobs.artifact.read": {"bytes": "content"},
    "workspace.jobs.cancel": {"cleanup": "cleanup", "settlement": "settlement refundedCredits"},
    "project.members.list": {
        "members": "members",
        "candidates": "candidates",
        "cursor": "nextCursor",
        "candidate-cursor": "nextCandidateCursor",
    },
    "project.members.add": {"member": "member", "created": "created"},
    "project.members.update": {"member": "member", "changed": "changed"},
    "organization.iam.get": {"users": "users", "roles": "users.role"},
    "git.installations.list": {"installations": "installations"},
    "git.repositories.list": {"repositories": "repositories"},
    "workspace.diagnostics.list": {"records": "records"},
    "workspace.diagnostics.append": {"records": "records"},
    "workspace.status": {"workspace": "workspace", "capabilities": "capabilities", "runtime": "runtime"},
    "workspace.terminal.open": {"handle": "sessionId"},
    "workspace.terminal.read": {"output": "chunks"},
    "workspace.search": {"matches": "matches"},
    "workspace.search.replace": {"receipts": "receipts"},
    "workspace.source.hierarchy": {"entries": "entries", "limits": "limits"},
    "ai.models.list": {"efforts": "models.efforts", "default-effort": "models.defaultEffort"},
    "ai.connections.list": {"state": "connections.connected", "generation": "connections.generation"},
    "ai.chat": {"answer": "message.content"},
    "ai.credentials.setup": {"transaction": "transaction"},
    "ai.credentials.status": {"state": "state"},
}
_NEEDS_MORE_THAN_A_TOKEN = (
    *("members-list-without-candidates", "members-list-without-cursor", "members-list-without-candidate-cursor"),
    *("members-add-without-member", "members-add-without-created"),
    *("installations-list-without-installations", "repositories-list-without-repositories"),
)

for _tool, _parts in _PARTS.items():
    for _part, _paths in _parts.items():
        _name = f"{'-'.join(_tool.removeprefix('workspace.').split('.')[-2:])}-without-{_part}"
        _planter = topic.on(_tool, CLAUSE, token_alone=_name not in _NEEDS_MORE_THAN_A_TOKEN)
        _planter(_name, f"The result lacks its {_part.replace('-', ' ')}.", *map(_leaves_out, _paths.split()))
