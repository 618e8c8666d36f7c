"""A child process that exchanges lines, without ever blocking past a deadline or holding unbounded output."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, cast

from alticheck.targets.jsonrpc import MAX_BYTES, oversize

EXIT_GRACE = 2.0

_PIECE = 64 * 1024
_LAST_OUTPUT = 1024 * 1024
_STDERR_TAIL = 8 * 1024
_LIVENESS_INTERVAL = 0.25


class LineProcess:
    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, bufsize=0, start_new_session=True
        )
        self._stdin, self._stdout = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        os.set_blocking(self._stdin.fileno(), False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ)
        self._unsent = bytearray()
        self._unfinished = bytearray()
        self._skipping_line = False
        self._ended = False
        self._stderr_tail = b""
        self._drainer = threading.Thread(target=self._drain_stderr, daemon=True)
        self._drainer.start()
        self.lines: deque[bytes] = deque()

    @property
    def is_sending(self) -> bool:
        return bool(self._unsent)

    @property
    def is_gone(self) -> bool:
        return self._ended or self._child.poll() is not None

    def send(self, line: bytes) -> None:
        """Write what fits now; `pump` writes the rest. A process that has stopped reading is sent no more."""
        if len(self._unsent) < MAX_BYTES:
            self._unsent += line + b"\n"
        self._write()

    def pump(self, timeout: float) -> bool:
        """Move bytes both ways for one step, adding to `lines`. False means that no more output will come."""
        if self._ended:
            return False
        exited = timeout > 0 and self._child.poll() is not None
        if sending := self.is_sending:
            self._selector.register(self._stdin, selectors.EVENT_WRITE)
        try:
            ready = [key.fileobj for key, _ in self._selector.select(min(timeout, _LIVENESS_INTERVAL))]
        finally:
            if sending:
                self._selector.unregister(self._stdin)
        if self._stdin in ready:
            self._write()
        if self._stdout in ready:
            self._read()
        elif exited:  # its own child may still hold the pipe open
            self._ended = True
        return True

    def terminate(self) -> None:
        """Send SIGTERM while its input is still open."""
        if not self.is_gone:
            self._signal(signal.SIGTERM)
            self._await_exit(EXIT_GRACE)

    def stop(self, grace: float | None = None) -> None:
        """Close its input, then escalate through SIGTERM to SIGKILL, for its whole process group.

        What it writes meanwhile is added to `lines`.
        """
        if self._stdin.closed:
            return
        self._ended = True
        self._stdin.close()
        try:
            self._await_exit(EXIT_GRACE if grace is None else grace)
            self._signal(signal.SIGTERM)
            self._await_exit(EXIT_GRACE)
        finally:
            self._signal(signal.SIGKILL)
            self._child.wait()
            while len(self._unfinished) < _LAST_OUTPUT and self._keep_last_output(0):
                pass
            self.lines += bytes(self._unfinished).splitlines()
            self._selector.close()
            self._stdout.close()
        self._drainer.join(_LIVENESS_INTERVAL)

    def exit_details(self) -> tuple[str, str]:
        """End the process if need be, and give how it ended and the tail of its stderr."""
        self.stop()
        code = self._child.returncode
        how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        return how, self._stderr_tail.decode(errors="replace")

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent[:_PIECE])]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()

    def _read(self) -> None:
        piece = os.read(self._stdout.fileno(), _PIECE)
        self._ended = not piece
        *finished, rest = (piece or b"\n" * bool(self._unfinished)).split(b"\n")
        for end in finished:
            if not self._skipping_line:
                self.lines.append(bytes(self._unfinished) + end)
            self._unfinished.clear()
            self._skipping_line = False
        if not self._skipping_line:
            self._unfinished += rest
        if len(self._unfinished) > MAX_BYTES:
            self._unfinished.clear()
            self._skipping_line = True
            raise oversize()

    def _await_exit(self, seconds: float) -> None:
        """Keep reading meanwhile, since a process cannot exit while it waits to write."""
        end = time.monotonic() + seconds
        while self._child.poll() is None and time.monotonic() < end:
            if not self._keep_last_output(0.01):
                time.sleep(0.005)

    def _keep_last_output(self, timeout: float) -> bool:
        piece = os.read(self._stdout.fileno(), _PIECE) if self._selector.select(timeout) else b""
        if len(self._unfinished) < _LAST_OUTPUT:
            self._unfinished += piece
        return bool(piece)

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def _drain_stderr(self) -> None:
        with cast(IO[bytes], self._child.stderr) as stderr:
            while piece := stderr.read(_PIECE):
                self._stderr_tail = (self._stderr_tail + piece)[-_STDERR_TAIL:]
