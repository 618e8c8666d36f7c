"""Refresh tokens. A refresh gives a new token for the same connection, so a legacy one stays legacy."""

from dataclasses import dataclass, field

from alticheck_simulator.state.model import Connection
from alticheck_simulator.state.world import World

CONTROL_CLIENT = "alticheck-control"
"""The public OAuth client of the connections that the control API makes."""
TOKEN_PATH = "/token"
LIVE_TOKENS = 8


@dataclass(eq=False)
class Grant:
    connection: Connection
    client_id: str
    refresh_token: str
    tokens: list[str]
    """The newest access tokens. Older ones are no longer valid."""


@dataclass
class Grants:
    by_refresh_token: dict[str, Grant] = field(default_factory=dict)


def add_grant(world: World, token: str, client_id: str) -> Grant:
    grant = Grant(world.connections[token], client_id, world.new_secret("simrefresh"), [token])
    world.state(Grants).by_refresh_token[grant.refresh_token] = grant
    return grant


def refresh(world: World, grant: Grant) -> str:
    """Give a new access token. The refresh token rotates too, unless the control API made it."""
    token = world.new_secret("sim")
    world.connections[token] = grant.connection
    grant.tokens.append(token)
    if len(grant.tokens) > LIVE_TOKENS:
        world.forget_token(grant.tokens.pop(0))
    if grant.client_id != CONTROL_CLIENT:
        grants = world.state(Grants).by_refresh_token
        del grants[grant.refresh_token]
        grant.refresh_token = world.new_secret("simrefresh")
        grants[grant.refresh_token] = grant
    return token


def revoke(world: World, grant: Grant) -> None:
    world.state(Grants).by_refresh_token.pop(grant.refresh_token, None)
    for token in grant.tokens:
        world.forget_token(token)
