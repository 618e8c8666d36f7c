"""Creating, changing and deleting projects, and their Git source."""

import re
from dataclasses import dataclass

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import on_deletion, tool
from alticheck_simulator.state.model import Authority, Project
from alticheck_simulator.state.paths import require_branch
from alticheck_simulator.state.refusals import Json, Refusal, invalid

DELETION_SECONDS = 0.2
REMOTE_URL_CHARACTERS = 2048

PROJECT = a.record(
    {
        "id": a.UUID,
        "organizationId": a.UUID,
        "name": a.PROJECT_NAME,
        "slug": a.SLUG,
        "description": a.nullable(a.DESCRIPTION),
        "state": a.one_of("active", "deleting"),
        "createdAt": a.text(),
    }
)
WORKSPACE = a.record({"state": a.one_of("unprovisioned", "ready", "deleting"), "generation": a.integer(1)})
SOURCE = a.record({"provider": a.GIT_PROVIDER, "executionMode": a.NAME, "remoteUrl": a.NAME, "defaultBranch": a.NAME})

_SEGMENT = r"/(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"
_REPOSITORY_URLS = {
    "github": re.compile(rf"https://github\.com(?:{_SEGMENT}){{2}}/?", re.IGNORECASE | re.ASCII),
    "gitlab": re.compile(rf"https://gitlab\.com(?:{_SEGMENT}){{2,}}/?", re.IGNORECASE | re.ASCII),
}


@dataclass
class Source:
    saved: Json | None = None


def describe_project(project: Project) -> Json:
    details = project.details
    return {
        "id": project.id,
        "organizationId": project.organization.id,
        "name": details.name,
        "slug": details.slug,
        "description": details.description,
        "state": "deleting" if project.deletion_id else "active",
        "createdAt": project.created_at,
    }


def describe_workspace(project: Project) -> Json:
    state = "ready" if project.has_workspace else "unprovisioned"
    return {"state": "deleting" if project.deletion_id else state, "generation": project.generation}


@tool("projects.create", returns={"project": PROJECT})
def create(call: Call, name: str, slug: str | None = None, description: str | None = None) -> Result:
    call.project = call.cloud.world.add_project(call.user)
    call.project.has_workspace = not call.cloud.choices.provision_first
    details = call.project.details
    details.name, details.slug, details.description = name, _slug(name) if slug is None else slug, description
    return {"project": describe_project(call.project)}


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[: limits.PROJECT_SLUG_CHARACTERS].strip("-") or "project"


@tool("projects.update", returns={"project": PROJECT})
def update(call: Call) -> Result:
    changes = {name: call.arguments[name] for name in ("name", "slug", "description") if name in call.arguments}
    if not changes:
        raise invalid("Give at least one of name, slug and description.")
    for name, value in changes.items():
        setattr(call.project.details, name, value)
    return {"project": describe_project(call.project)}


@tool(
    "projects.delete",
    returns={"projectId": a.UUID, "accepted": a.BOOLEAN, "operationId": a.UUID, "state": a.one_of("deleting")},
    needs=Authority.ADMINISTRATOR,
    while_deleting=True,
)
def delete(call: Call) -> Result:
    project, world = call.project, call.cloud.world
    if project.deletion_id:
        call.applied = False
    else:
        project.deletion_id = world.new_id()
        on_deletion.run(call.cloud, project)
        call.cloud.transition(DELETION_SECONDS, lambda: world.remove_project(project))
    return {"projectId": project.id, "accepted": True, "operationId": project.deletion_id, "state": "deleting"}


@tool("project.source.get", returns={"source": a.nullable(SOURCE)})
def get_source(call: Call) -> Result:
    return {"source": call.project.state(Source).saved}


@tool("project.source.put", returns={"source": SOURCE})
def put_source(call: Call, provider: str, execution_mode: str, remote_url: str, default_branch: str) -> Result:
    pattern = _REPOSITORY_URLS.get(provider)
    if len(remote_url) > REMOTE_URL_CHARACTERS or (pattern and not pattern.fullmatch(remote_url)):
        raise Refusal("INVALID_REMOTE_URL", f"Give the HTTPS URL of a repository at {provider}.com, with no password.")
    require_branch(default_branch)
    source = call.project.state(Source).saved = {
        "provider": provider,
        "executionMode": execution_mode,
        "remoteUrl": remote_url,
        "defaultBranch": default_branch,
    }
    return {"source": source}


@tool("project.source.delete", returns={"removed": a.BOOLEAN})
def delete_source(call: Call) -> Result:
    source = call.project.state(Source)
    removed, source.saved = source.saved is not None, None
    return {"removed": removed}
