"""One kept-alive HTTP/1.1 connection. It has a total deadline, reads a bounded amount and never repeats a request.

`http.client` parses the replies. The socket is handled here, because a library's timeout restarts with each byte, and
its sending cannot notice a refusal that comes before the end of a large body.
"""

import http.client
import io
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urljoin

from alticheck.targets.base import ConnectFailed
from alticheck.targets.endpoint import Address, Endpoint
from alticheck.targets.jsonrpc import MAX_BYTES, Broken, oversize

MAX_IDLE = 0.8
"""Servers close idle connections after a second or more. A request sent just then would look dropped."""
MAX_REDIRECTS = 5

_PIECE = 256 * 1024
_STALL = 0.05
_FIRST_REUSE_WAIT = 0.02
_EARLY_REFUSAL = re.compile(rb"^HTTP/1\.\d [345]", re.MULTILINE)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """Seconds that remain. Raises `Broken` if none do."""
        if (left := self._end - time.monotonic()) <= 0:
            raise self.missed()
        return left

    def missed(self) -> Broken:
        return Broken("timeout", f"no complete reply within {self._seconds:g} s")


class _Incoming(io.RawIOBase):
    """What `HTTPResponse` needs of a socket. Closing it leaves the socket open."""

    def __init__(self, sock: socket.socket, deadline: Deadline, early: bytes) -> None:
        self._socket = sock
        self._early = io.BytesIO(early)
        self.deadline = deadline

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, 64 * 1024)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._early.readinto(buffer):
            return count
        self._socket.settimeout(self.deadline.left())
        try:
            return self._socket.recv_into(buffer)
        except TimeoutError:
            raise self.deadline.missed() from None


class Reply:
    """A status and headers, with the body still to be read."""

    def __init__(self, sock: socket.socket, method: str, deadline: Deadline, early: bytes = b"") -> None:
        self._incoming = _Incoming(sock, deadline, early)
        self._response = response = http.client.HTTPResponse(cast(socket.socket, self._incoming), method=method)
        try:
            response.begin()
            while response.status < 200:
                vars(response)["headers"] = None  # lets `begin` go on to the reply that follows an interim one
                response.begin()
        except ssl.SSLError as error:
            raise Broken("dropped", f"TLS failed before the reply: {error.reason}") from None
        except OSError:
            raise Broken("dropped", "the server closed the connection with no reply") from None
        except http.client.HTTPException as error:
            raise Broken("malformed", f"the reply is not valid HTTP ({type(error).__name__})") from None
        self.status = response.status
        self.headers: dict[str, str] = {}
        for name, value in response.headers.raw_items():
            key = name.lower()
            self.headers[key] = f"{self.headers[key]}, {value}" if key in self.headers else value.strip()
        self.complete = False

    @property
    def leaves_connection_open(self) -> bool:
        # After these statuses, servers often close without saying so.
        return self.complete and not self._response.will_close and self.status not in (408, 413) and self.status < 500

    def wait_at_most(self, seconds: float) -> None:
        self._incoming.deadline = Deadline(seconds)

    def pieces(self) -> Iterator[bytes]:
        """The body as it arrives. Nothing is ever decompressed."""
        if self.headers.get("content-encoding", "").lower() not in ("", "identity"):
            raise Broken("malformed", "the reply is compressed, though the request accepted no compression")
        if (self._response.length or 0) > MAX_BYTES:
            raise oversize()
        size = 0
        with suppress(OSError, http.client.HTTPException):
            while piece := self._response.read1(_PIECE):
                if (size := size + len(piece)) > MAX_BYTES:
                    raise oversize()
                yield piece
            self.complete = not self._response.length
        if not self.complete:
            raise Broken("dropped", "the server closed the connection in the middle of its reply")

    def read(self) -> bytes:
        body = bytearray()
        for piece in self.pieces():
            body += piece
        return bytes(body)


class Connection:
    """Used by one thread at a time. Its methods raise `Broken`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._socket: socket.socket | None = None
        self._reply: Reply | None = None
        self._idle_since = 0.0
        self._sent_whole = False

    def send(
        self, method: str, headers: Mapping[str, str], body: bytes, deadline: Deadline, path: str | None = None
    ) -> Reply:
        """Follow redirects that keep the origin and the request. Call `release` when done with the reply."""
        path = path or self._endpoint.path
        for _ in range(MAX_REDIRECTS + 1):
            sock, early = self._write(method, path, headers, body, deadline)
            self._reply = reply = Reply(sock, method, deadline, early)
            if not 300 <= reply.status < 400:
                return reply
            self.close()
            path = self._redirected(path, reply)
        raise Broken("malformed", f"the server redirected more than {MAX_REDIRECTS} times")

    def abandon(self, headers: Mapping[str, str], body: bytes, deadline: Deadline, timeout: float) -> None:
        """Send a whole POST, and hang up as soon as the reply begins."""
        sock, early = self._write("POST", self._endpoint.path, headers, body, deadline)
        if not early:
            _receive(sock, timeout)
        self.close()

    def release(self) -> None:
        """Keep the connection for the next request, if it is in a state to carry one."""
        if self._reply and self._reply.leaves_connection_open and self._sent_whole:
            self._idle_since = time.monotonic()
        else:
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = self._reply = None

    def _redirected(self, path: str, reply: Reply) -> str:
        origin = self._endpoint.address.origin
        try:
            moved = Address.parse(urljoin(origin + path, reply.headers["location"]))
        except (KeyError, ValueError, ConnectFailed):
            raise Broken("malformed", f"the server answered HTTP {reply.status} with no usable Location") from None
        if moved.origin != origin:
            raise Broken(
                "malformed", f"the server redirects to another origin, {moved.origin}, which gets no credentials"
            )
        if reply.status not in (307, 308):
            raise Broken("malformed", f"the server redirects to {moved.label} with HTTP {reply.status}, not 307 or 308")
        only_a_slash = moved.path.partition("?")[0].rstrip("/") == path.partition("?")[0].rstrip("/")
        if path == self._endpoint.path and (reply.status == 308 or only_a_slash):
            self._endpoint.path = moved.path
        return moved.path

    def _write(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes, deadline: Deadline
    ) -> tuple[socket.socket, bytes]:
        """Send a request, and give any part of the reply that came meanwhile."""
        address, proxy = self._endpoint.address, self._endpoint.proxy
        if proxy and not self._endpoint.tls:
            path, headers = address.origin + path, {**headers, **_proxy_headers(proxy)}
        length = {"Content-Length": str(len(body))} if body or method in ("POST", "PUT", "PATCH") else {}
        unsent = memoryview(_head(method, path, {"Host": address.authority, **headers, **length}) + body)
        sock = self._usable_socket(deadline)
        self._reply, early = None, b""
        while unsent:
            sock.settimeout(min(deadline.left(), _STALL))
            try:
                unsent = unsent[sock.send(unsent[:_PIECE]) :]
            except TimeoutError:
                pass
            except OSError:
                break
            if unsent and len(early) < _PIECE and _EARLY_REFUSAL.search(early := early + (_receive(sock, 0) or b"")):
                break
        self._sent_whole = not unsent
        return sock, early

    def _usable_socket(self, deadline: Deadline) -> socket.socket:
        if self._socket is None or not self._is_still_open(self._socket):
            self.close()
            self._socket = _open(self._endpoint, deadline)
        return self._socket

    def _is_still_open(self, sock: socket.socket) -> bool:
        endpoint = self._endpoint
        if endpoint.keeps_alive is False or time.monotonic() - self._idle_since > MAX_IDLE:
            return False
        if endpoint.keeps_alive is None:
            # Some servers close after each reply without saying so. One short wait finds them out.
            endpoint.keeps_alive = _receive(sock, _FIRST_REUSE_WAIT) is None
            return endpoint.keeps_alive
        return _receive(sock, 0) is None


def _receive(sock: socket.socket, timeout: float) -> bytes | None:
    """What has arrived: None if nothing, and no bytes if the connection has ended."""
    sock.settimeout(timeout)
    try:
        return sock.recv(16 * 1024)
    except (BlockingIOError, TimeoutError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return None
    except OSError:
        return b""


def _head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode()


def _proxy_headers(proxy: Address) -> dict[str, str]:
    return {"Proxy-Authorization": proxy.basic_credentials} if proxy.basic_credentials else {}


def _open(endpoint: Endpoint, deadline: Deadline) -> socket.socket:
    first_hop = endpoint.proxy or endpoint.address
    sock = None
    try:
        sock = socket.create_connection((first_hop.host, first_hop.port), deadline.left())
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if endpoint.tls is None:
            return sock
        if endpoint.proxy:
            _tunnel(sock, endpoint.proxy, endpoint.address, deadline)
        sock.settimeout(deadline.left())
        return endpoint.tls.wrap_socket(sock, server_hostname=endpoint.address.host)
    except (OSError, Broken) as error:
        if sock:
            sock.close()
        peer = f"the proxy {first_hop.host_and_port}" if endpoint.proxy else first_hop.host_and_port
        raise Broken("unreachable", _why_unreachable(error, peer)) from None


def _tunnel(sock: socket.socket, proxy: Address, address: Address, deadline: Deadline) -> None:
    sock.sendall(_head("CONNECT", address.host_and_port, {"Host": address.host_and_port, **_proxy_headers(proxy)}))
    status = Reply(sock, "CONNECT", deadline).status
    if status >= 300:
        raise Broken("unreachable", f"it refused the tunnel with HTTP {status}")


def _why_unreachable(error: OSError | Broken, peer: str) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"its TLS certificate is not trusted ({error.verify_message}); a private CA needs a CA file"
        case ssl.SSLError():
            return f"the TLS handshake failed ({error.reason}); check that the server speaks https"
        case socket.gaierror():
            return f"cannot resolve the host name of {peer}"
        case ConnectionRefusedError():
            return f"connection refused by {peer}"
        case TimeoutError():
            return f"connecting to {peer} timed out"
    return f"connecting to {peer} failed: {error}"
