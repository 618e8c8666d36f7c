"""Controls over who may call what."""

from collections.abc import Container, Iterable
from typing import Annotated

from msgspec import Meta

from alticheck_contract import SCOPES, TOOLS
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import Body, control
from alticheck_simulator.engine.registry import describes_token
from alticheck_simulator.state import grants
from alticheck_simulator.state.model import OrganizationRole, Storage
from alticheck_simulator.state.refusals import ControlError, Json
from alticheck_simulator.state.world import Listing, find


class NewUser(Body):
    organization_id: str | None = None
    role: OrganizationRole = "member"
    devices: Annotated[int, Meta(ge=0, le=10_000)] = 0


class MadeUser(Body):
    user_id: str
    organization_id: str
    device_ids: list[str]


class NewConnection(Body):
    user_id: str
    scopes: list[str] | None = None
    tools: list[str] | None = None
    legacy: bool = False


class Refresh(Body):
    refresh_token: str


class Token(Body):
    token: str


class Policy(Body):
    denied_tools: list[str] | None = None
    storage: Storage | None = None


class CatalogueEntry(Body):
    released: bool | None = None
    enabled: bool | None = None
    new: bool | None = None


@control("users", "POST /users")
def add_user(cloud: Cloud, body: NewUser) -> MadeUser:
    world = cloud.world
    if body.organization_id is None:
        organization = world.add_organization()
    else:
        organization = find(world.organizations, body.organization_id, "organization")
    user = world.add_user(organization, body.role, body.devices)
    return MadeUser(user.id, organization.id, user.device_ids)


@control("connections", "POST /connections")
def add_connection(cloud: Cloud, body: NewConnection) -> Json:
    user = find(cloud.world.users, body.user_id, "user")
    _require_known(body.scopes or (), SCOPES, "scope")
    _require_known(body.tools or (), TOOLS, "tool")
    token = cloud.world.connect(user, SCOPES if body.scopes is None else body.scopes, body.tools, legacy=body.legacy)
    reply = {"token": token, "refreshToken": grants.add_grant(cloud.world, token, grants.CONTROL_CLIENT).refresh_token}
    for more in describes_token.run(cloud, token):
        reply |= more
    return reply


@control("refresh", "POST /refresh")
def refresh_token(cloud: Cloud, body: Refresh) -> Token:
    grant = cloud.world.state(grants.Grants).by_refresh_token.get(body.refresh_token)
    if grant is None or grant.client_id != grants.CONTROL_CLIENT:
        raise ControlError("the connections control gave no such refresh token", 404)
    return Token(grants.refresh(cloud.world, grant))


@control("policy", "PUT /organizations/{id}/policy")
def set_policy(cloud: Cloud, organization_id: str, body: Policy) -> None:
    organization = find(cloud.world.organizations, organization_id, "organization")
    if body.denied_tools is not None:
        _require_known(body.denied_tools, TOOLS, "tool")
        organization.denied_tools = frozenset(body.denied_tools)
    if body.storage is not None:
        organization.storage = body.storage


@control("catalogue", "PUT /tools/{name}")
def set_catalogue_entry(cloud: Cloud, name: str, body: CatalogueEntry) -> None:
    find(TOOLS, name, "tool")
    listing = cloud.world.catalogue.setdefault(name, Listing())
    if body.released is not None:
        listing.released = body.released
    if body.enabled is not None:
        listing.enabled = body.enabled
    if body.new is not None:
        listing.added = cloud.world.new_serial() if body.new else 0


def _require_known(names: Iterable[str], known: Container[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise ControlError(f"there is no {what} {name[:100]!r}", 404)
