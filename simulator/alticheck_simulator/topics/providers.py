"""The caller's GitHub and GitLab connections, and what they give access to."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import seeds, tool
from alticheck_simulator.git.hosting import PROVIDERS, Account, Hosting, Remote
from alticheck_simulator.git.repository import BRANCH
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.refusals import Json, Refusal, invalid
from alticheck_simulator.state.store import File
from alticheck_simulator.state.world import World

Item = TypeVar("Item")

SAMPLE_INSTALLATIONS = 3
SAMPLE_REPOSITORIES = 35

CONNECTION = a.record({"provider": a.GIT_PROVIDER, "connected": a.BOOLEAN, "login": a.nullable(a.NAME)})
INSTALLATION = a.record({"id": a.NUMERIC, "account": a.NAME})
REPOSITORY = a.record({"id": a.NUMERIC, "name": a.NAME, "url": a.NAME, "defaultBranch": a.NAME})
PAGE = {"page": a.integer(1), "nextPage": a.nullable(a.integer(2))}


@tool("git.connections.list", returns={"connections": a.array(CONNECTION)})
def list_connections(call: Call) -> Result:
    accounts = {provider: _connected_account(call, provider) for provider in PROVIDERS}
    return {
        "connections": [
            {"provider": provider, "connected": account is not None, "login": account and account.login}
            for provider, account in accounts.items()
        ]
    }


@tool("git.installations.list", returns={"installations": a.array(INSTALLATION), **PAGE})
def list_installations(call: Call, page: int) -> Result:
    account = require_account(call, "github")
    ids, position = cut_page(call, account.installation_ids, page)
    return {"installations": [{"id": each, "account": _namespace(account, each)} for each in ids], **position}


@tool("git.repositories.list", returns={"repositories": a.array(REPOSITORY), **PAGE})
def list_repositories(call: Call, provider: str, page: int, installation_id: str | None) -> Result:
    remotes, position = cut_page(call, authorized_remotes(call, provider, installation_id), page)
    home = f"https://{provider}.com/{_namespace(require_account(call, provider), installation_id)}"
    repositories = [
        {"id": each.id, "name": each.name, "url": f"{home}/{each.name}", "defaultBranch": BRANCH} for each in remotes
    ]
    return {"repositories": repositories, **position}


def require_account(call: Call, provider: str) -> Account:
    if account := _connected_account(call, provider):
        return account
    raise Refusal("PROVIDER_NOT_CONNECTED", f"Connect {provider} in Cloud's settings first.")


def authorized_remotes(call: Call, provider: str, installation_id: str | None) -> list[Remote]:
    if (provider == "github") == (installation_id is None):
        raise invalid("installationId: GitHub needs one, and GitLab takes null")
    installations = require_account(call, provider).installations
    if installation_id not in installations:
        raise Refusal("INSTALLATION_NOT_FOUND", "Your GitHub connection has no such installation.")
    return installations[installation_id]


def cut_page(call: Call, items: Sequence[Item], page: int) -> tuple[Sequence[Item], Json]:
    size = call.cloud.choices.page(limits.PROVIDER_PAGE_ITEMS)
    following = page + 1 if page * size < len(items) else None
    return items[(page - 1) * size : page * size], {"page": page, "nextPage": following}


def _connected_account(call: Call, provider: str) -> Account | None:
    account = call.cloud.world.state(Hosting).accounts.get((call.user.id, provider))
    return account if account and account.connected else None


def _namespace(account: Account, installation_id: str | None) -> str:
    return f"team-{installation_id}" if installation_id else account.login


@seeds
def connect_the_owner(cloud: CloudState) -> None:
    cloud.world.prepare(Hosting, partial(_sample_hosting, cloud.world, cloud.clock.now))


def _sample_hosting(world: World, now: float) -> Hosting:
    hosting = Hosting()
    for provider in PROVIDERS:
        account = hosting.account(world, world.named_user("owner"), provider)
        hosting.set_installations(account, SAMPLE_INSTALLATIONS)
        for index, remotes in enumerate(account.installations.values()):
            hosting.set_repositories(remotes, 2 if index else SAMPLE_REPOSITORIES)
    for remote in hosting.remotes.values():
        remote.commit(BRANCH, {"README.md": File(f"# {remote.name}\n".encode())}, "Start the design", now)
    return hosting
