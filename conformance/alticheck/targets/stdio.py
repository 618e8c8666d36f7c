"""A server that runs as a child process and speaks MCP on its standard streams."""

import itertools
import os
import re
import shlex
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from alticheck.json_types import Json
from alticheck.masking import without_names
from alticheck.redaction import SECRETS
from alticheck.targets import jsonrpc, negotiation
from alticheck.targets.base import Break, ConnectFailed, Exchange, TokenSource, Transport
from alticheck.targets.jsonrpc import MODERN, Broken
from alticheck.targets.process import LineProcess

PROBE_TIMEOUT = 3.0
MIN_START_TIMEOUT = 10.0
"""Starting a process may take longer than any call."""

_IDLE_LOOK = 0.1
_MOST_WAITING_LINES = 1000
_MAX_FLAWS = 3
_STDERR_QUOTE = 400
_PLAIN_WORD = re.compile(r"-m|[\w./@][\w./@-]*")


class StdioTarget:
    """Raises `ConnectFailed` at once for a command that cannot be split, or a bad revision."""

    transport: Transport = "stdio"

    def __init__(self, command: str, *, timeout: float, run_id: str, revision: str | None = None) -> None:
        negotiation.require_known(revision)
        if os.name != "posix":
            raise ConnectFailed("stdio servers can be checked on Linux, macOS and WSL only: use a URL")
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise ConnectFailed(f"bad stdio command: {str(error).lower()}") from None
        if not self._arguments:
            raise ConnectFailed("bad stdio command: it is empty")
        if re.match(r"\w+=", self._arguments[0]):
            raise ConnectFailed("bad stdio command: no shell runs it, so put `env` before its variables")
        self.label = _label(self._arguments)
        self._timeout = timeout
        self._run_id = run_id
        self._pinned = self._revision = revision
        self._channels: list[StdioChannel] = []

    def connect(self, token: str | TokenSource | None, revision: str | None = None) -> "StdioChannel":
        token = token if isinstance(token, str | None) else token.current()
        channel = self._start(token)
        try:
            if known := revision or self._revision:
                self._greet(channel, known, revision)
            else:
                channel = self._probe(channel, token)
        except BaseException:
            channel.kill()
            raise
        if revision is None:
            self._revision = channel.revision
        return channel

    def control(self, method: str, path: str, body: object = None) -> tuple[int, Any] | None:
        return None

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()

    def _start(self, token: str | None) -> "StdioChannel":
        environment = {name: value for name, value in os.environ.items() if name != "ALTICHECK_TOKEN"}
        environment["ALTICHECK_RUN"] = self._run_id
        if token is not None:
            environment["ALTICHECK_TOKEN"] = SECRETS.add(token)
        try:
            channel = StdioChannel(LineProcess(self._arguments, environment), self._timeout)
        except (OSError, ValueError) as error:
            raise ConnectFailed(f"cannot start {self.label}: {getattr(error, 'strerror', error)}") from None
        self._channels.append(channel)
        return channel

    def _probe(self, channel: "StdioChannel", token: str | None) -> "StdioChannel":
        """Find out whether the server is modern or legacy. The channel that comes back may be a new process."""
        agreement, probe = channel.greet(MODERN, None, min(PROBE_TIMEOUT, self._timeout / 2))
        if agreement:
            return channel
        revision = negotiation.fallback_revision(probe)
        if not channel.is_gone:
            agreement, exchange = channel.greet(revision, None, self._start_timeout)
            if channel.was_discovered_late or MODERN in (negotiation.offered_revisions(exchange) or ()):
                # A slow starter has now seen both handshakes, and may have settled on either.
                revision = MODERN
            elif agreement:
                return channel
            elif not channel.is_gone:
                raise negotiation.failure(self.label, "initialize", exchange, None)
        channel.kill()
        fresh = self._start(token)
        try:
            self._greet(fresh, revision)
        except BaseException:
            fresh.kill()
            raise
        return fresh

    def _greet(self, channel: "StdioChannel", revision: str, pinned: str | None = None) -> None:
        agreement, exchange = channel.greet(revision, pinned or self._pinned, self._start_timeout)
        if agreement is None:
            method = "server/discover" if revision == MODERN else "initialize"
            raise negotiation.failure(self.label, method, exchange, self._pinned)

    @property
    def _start_timeout(self) -> float:
        return max(self._timeout, MIN_START_TIMEOUT)


class StdioChannel:
    """A process that has died is not restarted, because a new one may have lost the state that a check relies on."""

    def __init__(self, process: LineProcess, timeout: float) -> None:
        self.revision = MODERN
        self.server_info: dict[str, Any] = {}
        self.handshake = Exchange()
        self.was_discovered_late = False
        self._process = process
        self._timeout = timeout
        self._last_id = 0
        self._unanswered: set[int] = set()
        self._starting = True
        self._turn = threading.RLock()

    @property
    def is_gone(self) -> bool:
        return self._process.is_gone

    def greet(self, revision: str, pinned: str | None, timeout: float) -> tuple[negotiation.Agreement | None, Exchange]:
        """Open with the handshake of `revision`. Stray output raises `ConnectFailed`."""
        self.revision = revision
        if revision == MODERN:
            exchange = self._call("server/discover", {}, timeout)
        else:
            exchange = self._call("initialize", negotiation.initialize_params(revision), timeout)
        if stray := _stray_output(exchange):
            raise ConnectFailed(stray, exchange)
        agreement = (
            negotiation.discovered(exchange) if revision == MODERN else negotiation.initialized(exchange, pinned)
        )
        if agreement:
            self.revision, self.server_info, self._starting = agreement.revision, agreement.server_info, False
            self.handshake = exchange
            if revision != MODERN and not self.is_gone:
                self._process.send(negotiation.INITIALIZED)
                threading.Thread(target=self._answer_while_idle, daemon=True).start()
        return agreement, exchange

    def request(
        self,
        method: str,
        params: Mapping[str, object],
        *,
        input_schema: Mapping[str, Json] | None = None,
        abandon: bool = False,
    ) -> Exchange:
        if self.is_gone:
            return Exchange(broken=Break("unreachable", self._exit_message()))
        exchange = self._call(method, params, self._timeout, abandon=abandon)
        if abandon and (exchange.broken is None or exchange.broken.kind != "timeout"):
            return Exchange(broken=Break("abandoned", "the reply was thrown away unread"), flaws=exchange.flaws)
        return exchange

    def close(self) -> None:
        with self._turn:
            self._process.stop()

    def shut_down(self, *, by_signal: bool) -> Exchange:
        """End the process. The exchange has the flaws of what it wrote after its last reply."""
        with self._turn:
            if by_signal:
                self._process.terminate()
            self._process.stop()
        exchange = Exchange()
        while self._process.lines:
            with suppress(Broken):  # a message that the exit cut short
                self._parse(self._process.lines.popleft(), exchange)
        exchange.flaws = [(clause, f"as it exited, {what}") for clause, what in exchange.flaws]
        return exchange

    def kill(self) -> None:
        with self._turn:
            self._process.stop(grace=0)

    def _answer_while_idle(self) -> None:
        """A server may hang up on a client that ignores its pings. Other lines wait for the next call to judge them."""
        lines = self._process.lines
        while not self.is_gone:
            time.sleep(_IDLE_LOOK)
            with self._turn, suppress(Broken):
                has_room = len(lines) < _MOST_WAITING_LINES and sum(map(len, lines)) < jsonrpc.MAX_BYTES
                if has_room and self._process.pump(0):
                    for line in [lines.popleft() for _ in range(len(lines))]:
                        if _is_call(line):
                            self._take(line, Exchange())
                        else:
                            lines.append(line)

    def _call(self, method: str, params: Mapping[str, object], timeout: float, *, abandon: bool = False) -> Exchange:
        self._last_id += 1
        self._unanswered.add(self._last_id)
        exchange = Exchange()
        try:
            with self._turn:
                self._process.send(jsonrpc.encode_request(self._last_id, method, params, self.revision))
                self._await_response(exchange, timeout, abandon)
        except Broken as broken:
            if exchange.response is None:
                exchange.broken = broken.reason
        return exchange

    def _await_response(self, exchange: Exchange, timeout: float, abandon: bool) -> None:
        process = self._process
        deadline = time.monotonic() + timeout
        while True:
            while process.lines:
                self._take(process.lines.popleft(), exchange)
            if exchange.response is not None or (self._starting and _stray_output(exchange)):
                break
            if abandon and not process.is_sending:
                deadline = min(deadline, time.monotonic() + negotiation.ABANDON_AFTER)
            if (left := deadline - time.monotonic()) <= 0:
                if process.is_sending:
                    self.kill()  # half a request is in the pipe, and nothing can follow it
                    raise Broken("timeout", f"the server did not read the request within {timeout:g} s")
                if abandon:
                    return
                raise Broken("timeout", f"no reply within {timeout:g} s")
            if not process.pump(left):
                raise Broken("dropped", self._exit_message())
        # What is already waiting belongs to this call, and would otherwise be blamed on the next.
        process.pump(0)
        while process.lines:
            self._take(process.lines.popleft(), exchange)

    def _take(self, line: bytes, exchange: Exchange) -> None:
        message = self._parse(line, exchange)
        if message is None:
            return
        if jsonrpc.is_call(message):
            if "id" in message and self.revision != MODERN and not self.is_gone:
                self._process.send(jsonrpc.encode_answer(message))
            return
        id = message.get("id")
        if type(id) is int and 0 < id < self._last_id and id in self._unanswered:
            self._unanswered.remove(id)
            self.was_discovered_late |= self._starting and bool(negotiation.discovered(Exchange(response=message)))
        elif exchange.response is not None:
            _note(exchange, "protocol.replies", "the server sent a second response")
        elif type(id) is int and 0 < id < self._last_id:
            _note(exchange, "protocol.replies", f"the server sent a second response to an earlier request (id {id})")
        else:
            exchange.response, exchange.size = jsonrpc.as_response(self._last_id, message), len(line)
            self._unanswered.discard(self._last_id)

    def _parse(self, line: bytes, exchange: Exchange) -> dict[str, Any] | None:
        """The message on a line. Anything that does not even try to be one is noted as stray output."""
        if len(line) > jsonrpc.MAX_BYTES:
            raise jsonrpc.oversize()
        try:
            message = jsonrpc.decode(line)
        except Broken:
            if line.lstrip().startswith(b"{") and (b'"jsonrpc"' in line or b'"result"' in line):
                raise
            message = None
        if isinstance(message, dict) and ("jsonrpc" in message or ("id" in message and "result" in message)):
            return message
        if len(exchange.flaws) < _MAX_FLAWS:
            quoted = negotiation.one_line(without_names(SECRETS.redact(line[:4096].decode(errors="replace"))))
            _note(exchange, "protocol.stdout", f'the server wrote to stdout what is not an MCP message: "{quoted}"')
        return None

    def _exit_message(self) -> str:
        with self._turn:
            how, stderr = self._process.exit_details()
        stderr = " ".join(" ".join(map(without_names, SECRETS.redact(stderr).splitlines())).split())
        if len(stderr) > _STDERR_QUOTE:
            stderr = "… " + stderr[-_STDERR_QUOTE:].partition(" ")[2]
        quoted = f"; its stderr ends: {negotiation.one_line(stderr, 2 * _STDERR_QUOTE)}" if stderr else ""
        return f"the server process {how}{quoted}"


def _is_call(line: bytes) -> bool:
    with suppress(Broken):
        return jsonrpc.is_call(jsonrpc.decode(line))
    return False


def _stray_output(exchange: Exchange) -> str | None:
    return next((what for clause, what in exchange.flaws if clause == "protocol.stdout"), None)


def _note(exchange: Exchange, clause: str, what: str) -> None:
    if len(exchange.flaws) < _MAX_FLAWS and (clause, what) not in exchange.flaws:
        exchange.flaws.append((clause, what))


def _label(arguments: list[str]) -> str:
    """The command up to its first option, variable or URL, any of which may be a secret."""
    shown = [arguments[0], *itertools.takewhile(_PLAIN_WORD.fullmatch, arguments[1:4])]
    return shlex.join(shown) + (" …" if len(shown) < len(arguments) else "")
