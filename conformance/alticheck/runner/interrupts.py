"""Signals end the checks, but not the clean-up that follows."""

import atexit
import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

_SHIELD_SECONDS = 10.0
_HANG_UP = getattr(signal, "SIGHUP", None)


class Interrupts:
    def __init__(self) -> None:
        self._first: float | None = None
        self._notice = ""
        self.cleaning_up = False

    @property
    def came(self) -> bool:
        return self._first is not None

    def handle(self, notice: str = "") -> None:
        """A signal that was ignored from the start, as under `nohup`, stays so."""
        self._notice = notice
        for number in filter(None, (signal.SIGINT, signal.SIGTERM, _HANG_UP)):
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)
                atexit.register(signal.signal, number, signal.SIG_IGN)  # Python drops its handlers as it exits

    def handle_as_worker(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self.handle()
            threading.Thread(target=_stop_when_orphaned, args=[os.getppid()], daemon=True).start()

    def _on_signal(self, number: int, frame: object) -> None:
        if self._first is None:
            self._first = time.monotonic()
            say(self._notice)
            if not self.cleaning_up:
                raise KeyboardInterrupt
        elif number == signal.SIGINT and time.monotonic() - self._first > _SHIELD_SECONDS:
            self._first = time.monotonic()  # there is still the report to write
            raise KeyboardInterrupt


INTERRUPTS = Interrupts()


def _stop_when_orphaned(parent: int) -> None:
    """A worker must not go on spending once the main process has been killed."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)


def say(line: str) -> None:
    """Write to stderr without its buffer, which the interrupted code may be holding."""
    drop_closed_outputs()
    if line:
        with suppress(OSError):
            os.write(2, f"alticheck: {line}\n".encode(errors="backslashreplace"))


def drop_closed_outputs() -> None:
    """After a hang-up every write to the terminal, or to a pipe whose reader went with it, would raise."""
    if sys.platform == "win32":
        return
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, 0)
    for descriptor, events in outputs.poll(0):
        if events & (select.POLLHUP | select.POLLERR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
