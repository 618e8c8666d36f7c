"""Reading a runtime's state from a reply. The contract names neither the field nor its values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds
from alticheck.dialect.fields import Path, is_named, walk

Phase = Literal["running", "moving", "down"]
"""`down` is stopped or never provisioned."""

_WORD = kinds.matching(r"(?i)(?!(?:ok|success)$)[a-z][a-z0-9_ .-]{0,40}")
_STATE_NAMES = ("state", "status", "phase", "lifecycle")
_MACHINES = ("instance", "machine", "vm", "container", "compute", "sandbox", "runner")
"""A state under one of these is the runtime's, rather than one of the workspace beside it."""
_OTHER_STATES = ("terminal*", "session*", "*operation*", "desired*", "target*", "last*", "previous*", "capabilit*")
STATE = Field(
    "state",
    lambda value: value is None or _WORD(value),
    (
        *(f"runtime{joint}{name}" for name in _STATE_NAMES for joint in (".", "")),
        "runtime",
        *(f"runtime.*{name}" for name in _STATE_NAMES),
        *(f"{machine}{joint}{name}" for machine in _MACHINES for name in _STATE_NAMES for joint in (".", "")),
        *_STATE_NAMES,
        *(f"*{name}" for name in _STATE_NAMES),
    ),
    never=(*_OTHER_STATES, *(f"{each}.*" for each in _OTHER_STATES)),
)

_RUNNING = re.compile(r"running|started|online|up")
_LIKELY_RUNNING = re.compile(r"ready|active|available|live|healthy")
_DOWN = re.compile(
    r"stopped|suspended|paused|halted|hibernated|terminated|off|offline|down|inactive|asleep|sleeping"
    r"|none|absent|missing|(?:un|not|never)(?:provisioned|started|created|running)"
)
_MOVING = re.compile(
    r"(?:provision|start|resum|stopp|boot|drain|suspend|terminat|creat|prepar|initiali[sz]|launch|wak|warm|shutt)ing"
    r"(?:up|down)?|.*requested|.*inprogress|queued"
)


@dataclass(frozen=True)
class RuntimeState:
    """What one reply says of the runtime."""

    words: tuple[str, ...]
    """The values of the state fields. The one most likely to be the runtime's own comes first."""
    rest: tuple[str, ...] = ()
    """If the words are ambiguous: the reply's other words and flags, which may differ between phases."""

    @property
    def clear_phase(self) -> Phase | None:
        """None if the words are ambiguous, as "ready" is."""
        first = self.words[0] if self.words else ""
        if _MOVING.fullmatch(first):
            return "moving"
        if _DOWN.fullmatch(first):
            return "down"
        return "running" if _RUNNING.fullmatch(first) and not self._is_mixed else None

    @property
    def looks_running(self) -> bool:
        return bool(self.words and _LIKELY_RUNNING.fullmatch(self.words[0])) and not self._is_mixed

    @property
    def _is_mixed(self) -> bool:
        return any(_MOVING.fullmatch(each) or _DOWN.fullmatch(each) for each in self.words[1:])


def state_in(reply: Reply) -> RuntimeState:
    if reply.refused:  # there may be nothing to describe until a runtime has been provisioned
        return RuntimeState(("none",))
    found = reply.candidates(STATE)
    named = [plain(value) for path, value in found if reply.knows(STATE) or is_named(path, STATE.names)]
    if RuntimeState(tuple(named)).clear_phase:
        return RuntimeState(tuple(named))
    # The named state may be the workspace's, with the runtime's own under another name or in a flag.
    others = [plain(value) for path, value in found if plain(value).isalpha() and not is_named(path, ("*id", "*name"))]
    flags = [f"{'.'.join(path)}={value}" for path, value in walk(reply.data) if isinstance(value, bool)]
    return RuntimeState(tuple(named), (*others, *flags))


def plain(word: object) -> str:
    """A state without its letter case and separators."""
    return re.sub(r"[^a-z0-9]", "", str(word).lower())


def places(data: Any) -> Iterator[tuple[Path, Any]]:
    """Every value, shallowest first. The items of a list have the list's path."""
    level: list[tuple[Path, Any]] = [((), data)]
    while level:
        yield from level
        level = [
            *(((*path, key), each) for path, value in level if isinstance(value, dict) for key, each in value.items()),
            *((path, each) for path, value in level if isinstance(value, list) for each in value),
        ]
