"""A client's process and all that it starts: watched, bounded, and ended."""

import ctypes
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

import psutil

from alticheck_contract import limits

MARK = "ALTICHECK_CLIENT_RUN"
OUTPUT_BYTES = 64 * limits.MIB
OUTCOME_BYTES = 16 * limits.MIB
LOG_BYTES = 256 * limits.KIB
EXIT_GRACE = 3.0
KILL_ROUNDS = 20

_SET_CHILD_SUBREAPER = 36
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


@contextmanager
def adopting_orphans(on_strays: Callable[[list[str]], None]) -> Iterator[None]:
    """On Linux, a child that leaves its session and outlives the client falls to this process, which can end it.

    `on_strays` gets the names of those that are left at the end, because no client could be told to be theirs.
    """
    own = set(psutil.Process().children())
    _adopt(True)
    try:
        yield
    finally:
        if strays := _kill_all(lambda process: process not in own):
            on_strays(strays)
        _adopt(False)


def _adopt(wanted: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


def _living(belongs: Callable[[psutil.Process], bool]) -> dict[psutil.Process, str]:
    """Those of this process's own children that belong, with their names."""
    found = {}
    for process in psutil.Process().children():
        with suppress(psutil.Error, OSError):
            if process.status() != psutil.STATUS_ZOMBIE and belongs(process):
                found[process] = process.name()
    return found


def _kill_all(belongs: Callable[[psutil.Process], bool]) -> list[str]:
    """Each round hands the children of the killed to this process. Gives the names of all that were killed."""
    names: set[str] = set()
    for _ in range(KILL_ROUNDS):
        if not (living := _living(belongs)):
            break
        names.update(living.values())
        for process in living:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(living, timeout=EXIT_GRACE)
    return sorted(names)


class ClientProcess:
    """Its output goes to files, so neither a full pipe nor a child that holds one open can block anything."""

    def __init__(self, command: str, environment: Mapping[str, str]) -> None:
        self._busy: psutil.Process | None = None
        self._mark = secrets.token_hex(8)
        self._stdout, self._stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115 - see `end`
        self._child = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=self._stderr,
            env={**environment, MARK: self._mark},
            start_new_session=True,
        )

    def wait(self, seconds: float) -> int | None:
        """Its exit code, or None if it still runs after that long."""
        with suppress(subprocess.TimeoutExpired):
            return self._child.wait(seconds)
        return None

    @property
    def printed_too_much(self) -> bool:
        return sum(os.fstat(each.fileno()).st_size for each in (self._stdout, self._stderr)) > OUTPUT_BYTES

    @property
    def wants_a_core(self) -> bool:
        """Finding its descendants reads the whole process table, so the one that was last busy is asked first."""
        with suppress(psutil.Error):
            if self._busy and self._busy.status() in _BUSY:
                return True
        with suppress(psutil.Error):
            leader = psutil.Process(self._child.pid)
            tree = (leader, *leader.children(recursive=True))
            self._busy = next((each for each in tree if each.status() in _BUSY), None)
            return self._busy is not None
        return False

    def left_behind(self) -> list[str]:
        """The names of its processes that are still there a moment after it exited."""
        deadline = time.monotonic() + EXIT_GRACE
        while (alive := _living(self._started)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return sorted(set(alive.values()))

    def end(self) -> tuple[str, str]:
        """Kill all that is left of it. Gives the ends of its stdout and its stderr."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        _kill_all(self._started)
        with self._stdout, self._stderr:
            return _tail(self._stdout, OUTCOME_BYTES), _tail(self._stderr, LOG_BYTES)

    def _started(self, process: psutil.Process) -> bool:
        return os.getsid(process.pid) == self._child.pid or process.environ().get(MARK) == self._mark


def _tail(file: IO[bytes], most: int) -> str:
    file.seek(max(0, os.fstat(file.fileno()).st_size - most))
    return file.read(most).decode("utf-8-sig", errors="replace")
