"""A Cloud on a loopback port."""

import asyncio
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.serving.app import CONTROL_PATH, TRANSPORT, App
from alticheck_simulator.serving.oauth import MCP_PATH, SignIn

# Closing an idle connection can race with its next request, which the client would take for a dropped reply.
_KEEP_ALIVE_SECONDS = 24 * 3600
_HEAD_BYTES = 1024 * 1024


class Info(msgspec.Struct, rename="camel", frozen=True):
    url: str
    control_url: str
    control_token: str
    tokens: dict[str, str]


class _DroppableProtocol(HttpToolsProtocol):
    """Hands the transport to the application, because ASGI has no way to cut a connection.

    It also bounds a request's head, which httptools would gather without end.
    """

    _head_bytes: int | None = None

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > _HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.app_state = {**self.app_state, TRANSPORT: transport}
        super().connection_made(transport)


def listen(port: int = 0) -> socket.socket:
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serve_http(
    cloud: Cloud, listener: socket.socket | None = None, *, event_stream: bool = False, sign_in: SignIn | None = None
) -> Iterator[Info]:
    """Serve from a background thread, on a free port unless a listener is given."""
    with listener or listen() as bound:
        cloud.base_url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        info = Info(cloud.base_url + MCP_PATH, cloud.base_url + CONTROL_PATH, secrets.token_hex(24), cloud.tokens)
        config = uvicorn.Config(
            App(cloud, info.control_token, event_stream=event_stream, sign_in=sign_in or SignIn()),
            http=_DroppableProtocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([bound],), name="alticheck-simulator", daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RuntimeError("the simulator's HTTP server did not start")
                time.sleep(0.002)
            yield info
        finally:
            server.should_exit = True
            thread.join()
