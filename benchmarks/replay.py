"""Recording the requests of a gate, and sending them again with a bare client."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from benchmarks.bare_client import BareClient
from benchmarks.bench import Server

_CLOCK_STEP_SECONDS = 0.02
_SET_ANEW = ("connection", "content-length", "transfer-encoding")


@dataclass(frozen=True)
class Request:
    waited: float
    """How far the server's clock moved before it."""
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    outcome: tuple[int, int] | None = None
    """The status and size of its reply."""


class Recording:
    """The server's clock must be manual. It follows real time in recorded steps, so a replay meets the same ids."""

    def __init__(self, server: Server) -> None:
        self.requests: list[Request] = []
        self._server = server
        self._client = BareClient(server.url)
        self._turn = threading.Lock()
        self._clock = time.monotonic()

    @contextmanager
    def proxy(self) -> Iterator[Server]:
        """The server, behind a port that records."""
        forward = self._forward

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(ConnectionError):  # some checks hang up on purpose
                    super().handle()

            def do_POST(self) -> None:
                forward(self)

            do_GET = do_PUT = do_DELETE = do_POST

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener, closing(self._client):
            threading.Thread(target=listener.serve_forever, daemon=True).start()
            there, here = urlsplit(self._server.url).netloc, f"127.0.0.1:{listener.server_port}"
            urls = {name: self._server.info[name].replace(there, here) for name in ("url", "controlUrl")}
            try:
                yield replace(self._server, info=self._server.info | urls)
            finally:
                listener.shutdown()

    def _forward(self, incoming: BaseHTTPRequestHandler) -> None:
        body = incoming.rfile.read(int(incoming.headers.get("content-length", 0)))
        with self._turn:
            request = Request(self._move_clock(), incoming.command, incoming.path, dict(incoming.headers), body)
            answer = self._client.send(request.method, request.path, request.headers, body)
            self.requests.append(replace(request, outcome=answer and (answer[0].status, len(answer[1]))))
        if answer is None:
            incoming.close_connection = True
            incoming.connection.shutdown(socket.SHUT_RDWR)
            return
        reply, content = answer
        if incoming.path.startswith(urlsplit(self._server.info["controlUrl"]).path):  # it names the token endpoint
            content = content.replace(urlsplit(self._server.url).netloc.encode(), incoming.headers["host"].encode())
        incoming.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in _SET_ANEW:
                incoming.send_header(name, value)
        incoming.send_header("Content-Length", str(len(content)))
        incoming.end_headers()
        incoming.wfile.write(content)

    def _move_clock(self) -> float:
        passed = time.monotonic() - self._clock
        if passed < _CLOCK_STEP_SECONDS:
            return 0
        self._clock += passed
        self._server.control("/clock", {"seconds": passed})
        return passed

    def replay(self) -> float:
        """The time of the requests alone, from the same first state. Nothing waits: the clock is moved, untimed."""
        self._server.control("/reset")
        seconds, differing = 0.0, 0
        with closing(self._client):
            for request in self.requests:
                if request.waited:
                    self._server.control("/clock", {"seconds": request.waited})
                started = time.perf_counter()
                answer = self._client.send(request.method, request.path, request.headers, request.body)
                seconds += time.perf_counter() - started
                differing += request.outcome != (answer and (answer[0].status, len(answer[1])))
        if differing > len(self.requests) / 100:
            raise RuntimeError(f"the replay is no baseline: {differing} of {len(self.requests)} replies differ")
        return seconds
