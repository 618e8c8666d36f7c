"""The OAuth authorization server, on the SDK's provider interface."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
    construct_redirect_uri,
)
from mcp.server.auth.routes import create_auth_routes, create_protected_resource_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken
from pydantic import AnyHttpUrl, AnyUrl
from starlette.routing import Route

from alticheck_contract import SCOPE_PREFIX, SCOPES, limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine.registry import describes_token
from alticheck_simulator.state import grants
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.grants import CONTROL_CLIENT, Grant, Grants
from alticheck_simulator.state.model import User
from alticheck_simulator.state.refusals import Json

MCP_PATH = "/mcp"
METADATA_PATH = "/.well-known/oauth-protected-resource" + MCP_PATH
CONSENT_PATH = "/consent/"

KEPT = 1024
"""Of clients, open requests, codes and grants each. One more pushes out the oldest."""
RECORD_BYTES = 16 * limits.KIB
CODE_SECONDS = 300

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_UNSAFE_SCHEMES = ("javascript", "data", "vbscript", "file", "blob")
_CONTROL_CLIENT = Client(client_id=CONTROL_CLIENT, token_endpoint_auth_method="none", grant_types=["refresh_token"])

Thing = TypeVar("Thing")


@dataclass(frozen=True)
class SignIn:
    auto_consent: str | None = None
    """The name of a token whose user consents to every request, with no page."""
    token_seconds: int | None = None
    """How long an access token from OAuth lasts, on the virtual clock."""
    anonymous: str | None = None
    """The name of a token that stands in when a request has no Authorization header."""


@dataclass(frozen=True)
class Asked:
    client: Client
    params: AuthorizationParams
    scopes: list[str]
    """Short names."""

    def redirect(self, **answer: str) -> str:
        return construct_redirect_uri(str(self.params.redirect_uri), **answer, state=self.params.state)


class Code(AuthorizationCode):
    user_id: str
    tools: frozenset[str] | None


@dataclass
class Authorizations:
    clients: dict[str, Client] = field(default_factory=dict)
    asked: dict[str, Asked] = field(default_factory=dict)
    codes: dict[str, Code] = field(default_factory=dict)
    grants: dict[str, Grant] = field(default_factory=dict)
    """By the code that each came from."""


def _keep(things: dict[str, Thing], key: str, thing: Thing) -> Thing | None:
    """Gives what had to make room."""
    things[key] = thing
    return things.pop(next(iter(things))) if len(things) > KEPT else None


def consent(cloud: Cloud, asked: Asked, user: User, scopes: Iterable[str], tools: frozenset[str] | None) -> str:
    """Where to send the browser, with a code for what the user allowed."""
    code = Code(
        **asked.params.model_dump(exclude={"state", "scopes"}),
        code=secrets.token_urlsafe(32),
        scopes=list(scopes),
        expires_at=time.time() + CODE_SECONDS,  # the SDK compares it with real time
        client_id=asked.client.client_id,
        user_id=user.id,
        tools=tools,
    )
    _keep(cloud.world.state(Authorizations).codes, code.code, code)
    return asked.redirect(code=code.code)


class Provider(OAuthAuthorizationServerProvider[Code, RefreshToken, AccessToken]):
    """The SDK checks PKCE, redirect URIs and client secrets. The state is the world's, so a reset clears it."""

    def __init__(self, cloud: Cloud, origin: str, sign_in: SignIn) -> None:
        self._cloud = cloud
        self._origin = origin
        self._sign_in = sign_in

    @property
    def _state(self) -> Authorizations:
        return self._cloud.world.state(Authorizations)

    def routes(self) -> list[Route]:
        issuer, scopes = AnyHttpUrl(self._origin), _full_names(self._offered_scopes())
        registration = ClientRegistrationOptions(enabled=True)
        resource = AnyHttpUrl(self._origin + MCP_PATH)
        return [
            *create_auth_routes(self, issuer, None, registration, RevocationOptions(enabled=True)),
            *create_protected_resource_routes(resource, [issuer], scopes, "alticheck simulator"),
        ]

    async def get_client(self, client_id: str) -> Client | None:
        with self._cloud.turn():
            return _CONTROL_CLIENT if client_id == CONTROL_CLIENT else self._state.clients.get(client_id)

    async def register_client(self, client_info: Client) -> None:
        if len(client_info.model_dump_json()) > RECORD_BYTES:
            raise RegistrationError("invalid_client_metadata", f"The metadata has over {RECORD_BYTES} characters.")
        if not all(map(_safe_redirect, client_info.redirect_uris or ())):
            raise RegistrationError("invalid_redirect_uri", "Use HTTPS, HTTP on loopback, or the app's own scheme.")
        client_info.scope = " ".join(_full_names(SCOPES))  # so that it can ask for more after a 403
        with self._cloud.turn():
            _keep(self._state.clients, client_info.client_id, client_info)

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        if len(params.model_dump_json()) > RECORD_BYTES:
            raise AuthorizeError("invalid_request", f"The request has over {RECORD_BYTES} characters.")
        if params.resource and params.resource.rstrip("/") not in (self._origin, self._origin + MCP_PATH):
            raise AuthorizeError("invalid_target", f"The only resource is {self._origin}{MCP_PATH}.")
        with self._cloud.turn():
            wanted = [each for each in SCOPES if SCOPE_PREFIX + each in (params.scopes or ())]
            asked = Asked(client, params, wanted or self._offered_scopes())
            if name := self._sign_in.auto_consent:
                return consent(self._cloud, asked, self._cloud.world.named_user(name), asked.scopes, None)
            _keep(self._state.asked, key := secrets.token_urlsafe(32), asked)
        return self._origin + CONSENT_PATH + key

    async def load_authorization_code(self, client: Client, authorization_code: str) -> Code | None:
        with self._cloud.turn():
            return self._state.codes.get(authorization_code)

    async def exchange_authorization_code(self, client: Client, authorization_code: Code) -> OAuthToken:
        code = authorization_code
        with self._cloud.turn():
            world = self._cloud.world
            if self._state.codes.pop(code.code, None) is None:
                raise TokenError("invalid_grant", "The code was used already.")
            token = world.connect(world.users[code.user_id], code.scopes, code.tools)
            grant = grants.add_grant(world, token, client.client_id)
            if oldest := _keep(self._state.grants, code.code, grant):
                grants.revoke(world, oldest)
            return self._issue(grant, token)

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        with self._cloud.turn():
            grant = self._cloud.world.state(Grants).by_refresh_token.get(refresh_token)
        if grant is None:
            return None
        return RefreshToken(token=refresh_token, client_id=grant.client_id, scopes=_full_names(grant.connection.scopes))

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        """A narrower `scopes` is ignored, as RFC 6749 section 3.3 allows: the reply states the scope."""
        with self._cloud.turn():
            grant = self._cloud.world.state(Grants).by_refresh_token.get(refresh_token.token)
            if grant is None:
                raise TokenError("invalid_grant", "The refresh token was used already.")
            who = {"connectionId": grant.connection.id, "userId": grant.connection.user.id}
            self._cloud.journal.record("refresh", self._cloud.clock.now, **who)
            return self._issue(grant, grants.refresh(self._cloud.world, grant))

    async def load_access_token(self, token: str) -> AccessToken | None:
        """Only revocation asks. The Cloud checks the tokens of MCP requests itself."""
        with self._cloud.turn():
            grant = self._grant_of(token)
        if grant is None:
            return None
        return AccessToken(token=token, client_id=grant.client_id, scopes=_full_names(grant.connection.scopes))

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        with self._cloud.turn():
            if grant := self._grant_of(token.token):
                grants.revoke(self._cloud.world, grant)

    def _grant_of(self, token: str) -> Grant | None:
        known = self._cloud.world.state(Grants).by_refresh_token
        return known.get(token) or next((each for each in known.values() if token in each.tokens), None)

    def _offered_scopes(self) -> list[str]:
        needed = {tool.contract.scope for tool in self._cloud.tools.values()}
        return [scope for scope in SCOPES if scope in needed]

    def _issue(self, grant: Grant, token: str) -> OAuthToken:
        seconds = self._sign_in.token_seconds
        if seconds is not None:
            self._cloud.world.expiries[token] = self._cloud.clock.now + seconds
        scope = " ".join(_full_names(grant.connection.scopes))
        return OAuthToken(access_token=token, refresh_token=grant.refresh_token, scope=scope, expires_in=seconds)


def _full_names(scopes: Iterable[str]) -> list[str]:
    return [SCOPE_PREFIX + scope for scope in sorted(scopes, key=SCOPES.index)]


def _safe_redirect(uri: AnyUrl) -> bool:
    return uri.host in _LOOPBACK if uri.scheme == "http" else uri.scheme not in _UNSAFE_SCHEMES


@describes_token
def name_the_token_endpoint(cloud: CloudState, token: str) -> Json:
    return {"clientId": CONTROL_CLIENT, "tokenUrl": cloud.base_url + grants.TOKEN_PATH} if cloud.on_http else {}
