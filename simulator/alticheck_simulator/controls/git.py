"""Controls over commits and the Git providers."""

import re
from typing import Annotated

from msgspec import Meta

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import Body, control
from alticheck_simulator.git.hosting import PROVIDERS, Hosting
from alticheck_simulator.git.objects import Signature
from alticheck_simulator.git.repository import BRANCH, HEADS, Repository, require_branches, require_message
from alticheck_simulator.state.refusals import ControlError
from alticheck_simulator.state.store import Files
from alticheck_simulator.state.world import find

Count = Annotated[int, Meta(ge=0, le=10_000)]

_AUTHOR = re.compile(r"([^<>\n\0]+?)(?: <([^<>\n\0]*)>)?")


class NewCommit(Body):
    message: str
    author: str = "Contributor"
    files: dict[str, bytes] = {}  # noqa: RUF012 (msgspec copies it)
    refs: tuple[str, ...] = ()


class NewRemoteCommit(Body):
    branch: str
    message: str
    files: dict[str, bytes] = {}  # noqa: RUF012


class MadeCommit(Body):
    hash: str


class Provider(Body):
    connected: bool
    installations: Count | None = None
    repositories: Count | None = None


class ProviderAccess(Body):
    token: str
    installation_ids: list[str]
    repository_ids: list[str]


class Branches(Body):
    branches: dict[str, str]


@control("commits", "POST /projects/{id}/commits")
def add_commit(cloud: Cloud, project_id: str, body: NewCommit) -> MadeCommit:
    project = find(cloud.world.projects, project_id, "project")
    repo = project.state(Repository)
    author = _AUTHOR.fullmatch(body.author)
    if author is None:
        raise ControlError("an author is a name on one line, which an <address> may follow")
    require_message(body.message)
    if body.refs:
        require_branches(body.refs, [BRANCH, *(ref.removeprefix(HEADS) for ref in repo.refs if ref.startswith(HEADS))])
    project.files.put_all(body.files)
    signature = Signature(author[1], author[2] or "contributor@example.com", int(cloud.clock.now))
    commit = repo.commit_only({path: project.files.get(path) for path in body.files}, signature, body.message)
    for name in body.refs:
        repo.set_ref(HEADS + name, commit)
    return MadeCommit(commit.hash)


@control("providers", "PUT /users/{id}/providers/{provider}")
def set_provider(cloud: Cloud, user_id: str, provider: str, body: Provider) -> ProviderAccess:
    user = find(cloud.world.users, user_id, "user")
    find(dict.fromkeys(PROVIDERS), provider, "provider")
    hosting = cloud.world.state(Hosting)
    account = hosting.account(cloud.world, user, provider)
    account.connected = body.connected
    if body.installations is not None:
        hosting.set_installations(account, body.installations)
    if body.repositories is not None and account.installations:
        hosting.set_repositories(next(iter(account.installations.values())), body.repositories)
    repository_ids = [remote.id for remotes in account.installations.values() for remote in remotes]
    return ProviderAccess(account.token, account.installation_ids, repository_ids)


@control("providers", "POST /repositories/{id}/commits")
def add_remote_commit(cloud: Cloud, repository_id: str, body: NewRemoteCommit) -> MadeCommit:
    remote = find(cloud.world.state(Hosting).remotes, repository_id, "repository")
    require_branches([body.branch], remote.branches)
    require_message(body.message)
    files = Files()
    files.put_all(body.files)
    return MadeCommit(remote.commit(body.branch, dict(files.items()), body.message, cloud.clock.now).hash)


@control("providers", "GET /repositories/{id}")
def get_remote_branches(cloud: Cloud, repository_id: str) -> Branches:
    remote = find(cloud.world.state(Hosting).remotes, repository_id, "repository")
    return Branches({name: commit.hash for name, commit in remote.branches.items()})
