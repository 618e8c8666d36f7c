"""A one-tool server on the official SDK, with an optional authorization server that consents by itself."""

import json
import secrets
import socket
import threading
import time
from contextlib import contextmanager

import anyio
import mcp_types as types
import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.auth import OAuthToken

ECHO_SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}


def echo_server():
    async def list_tools(context, params):
        return types.ListToolsResult(tools=[types.Tool(name="echo", input_schema=ECHO_SCHEMA)])

    async def call_tool(context, params):
        return types.CallToolResult(content=[types.TextContent(type="text", text=json.dumps(params.arguments))])

    return Server("sdk", on_list_tools=list_tools, on_call_tool=call_tool)


class ConsentingProvider:
    """Refresh tokens work once, as they do on servers that rotate them."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.refreshes = 0
        self.consents = True

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        granted = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **granted
        )
        outcome = {"code": code} if self.consents else {"error": "access_denied"}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **outcome)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        return self._issue(client)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@contextmanager
def serving(provider=None, certificate=None, **options):
    """Serve on loopback, and give the URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        if provider:
            options["auth_server_provider"] = options["token_verifier"] = provider
            provider.verify_token = provider.load_access_token
            options["auth"] = AuthSettings(
                issuer_url=origin,
                resource_server_url=f"{origin}/mcp",
                validate_token_resource=False,
                client_registration_options=ClientRegistrationOptions(enabled=True),
            )
        app = echo_server().streamable_http_app(**options)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ssl_certfile=certificate))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"{origin}/mcp"
        finally:
            server.should_exit = True
            thread.join(10)


async def _serve_stdio():
    server = echo_server()
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(_serve_stdio)
