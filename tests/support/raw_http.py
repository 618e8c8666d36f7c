"""A loopback HTTP server whose every byte a test controls."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.client import parse_headers

MODERN = "2026-07-28"


class Request:
    """One request, and the means to answer it."""

    def __init__(self, handler, line):
        self.verb, self.path, _ = line.decode().split(" ")
        self.headers = parse_headers(handler.rfile)
        self.socket = handler.request
        self.peer = handler.client_address
        self.length = int(self.headers.get("content-length", 0))
        self.message = {}
        self.hung_up = False
        self._file = handler.rfile

    def read(self):
        self.message = json.loads(self._file.read(self.length) or b"{}")

    @property
    def method(self):
        return self.message.get("method")

    def response(self, result=None):
        return {"jsonrpc": "2.0", "id": self.message["id"], "result": result or {}}

    def write(self, data):
        self.socket.sendall(data)

    def head(self, status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.write(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode())

    def send(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.head(status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})})
        self.write(body)

    def answer(self, result=None, headers=None):
        self.send(200, self.response(result), headers)

    def refuse(self, status, code, message="no", **data):
        error = {"code": code, "message": message, "data": data}
        self.send(status, {"jsonrpc": "2.0", "id": self.message.get("id"), "error": error})

    def stream(self, *events, end=True):
        self.head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.events(*events, end=end)

    def events(self, *events, end=False):
        """Send messages as events, and bytes as they are."""
        raw = [event if isinstance(event, bytes) else b"data: %b\n\n" % json.dumps(event).encode() for event in events]
        self.write(b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in raw) + b"0\r\n\r\n" * end)

    def hang_up(self):
        self.hung_up = True

    def wait_for_hang_up(self):
        self.socket.recv(1)
        self.hang_up()


class RawServer(socketserver.ThreadingTCPServer):
    """Calls `handle(request)` for each request. `before_body(request)` may answer first, and then returns true."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, handle, *, tls=None, before_body=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.handle, self.tls, self.before_body = handle, tls, before_body
        self.requests = []
        self.closed_connections = threading.Semaphore(0)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/mcp"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
            super().finish_request(connection, client_address)
        self.closed_connections.release()

    def seen(self, method):
        return [request for request in self.requests if method in (request.method, request.verb)]

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while line := self.rfile.readline():
            request = Request(self, line)
            if self.server.before_body and self.server.before_body(request):
                return
            request.read()
            self.server.requests.append(request)
            self.server.handle(request)
            if request.hung_up:
                return


def mcp(on_call=Request.answer, revision=MODERN):
    """A handler that negotiates one revision properly, and leaves all else to `on_call`."""

    def handle(request):
        if request.method == "server/discover" and revision == MODERN:
            request.answer({"supportedVersions": [MODERN]})
        elif request.method == "server/discover":
            request.refuse(400, -32000, "Server not initialized")
        elif request.method == "initialize":
            agreed = {"protocolVersion": revision, "serverInfo": {"name": "raw"}}
            request.answer(agreed, {"Mcp-Session-Id": f"session-{request.message['id']}"})
        elif request.verb == "DELETE" or request.method == "notifications/initialized":
            request.send(202)
        else:
            on_call(request)

    return handle
