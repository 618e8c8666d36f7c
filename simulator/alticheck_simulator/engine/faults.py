"""Faults as data: on the Nth call that matches, at this point, do this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from alticheck_contract import PREFIX, TOOLS, limits
from alticheck_simulator.engine.call import Call
from alticheck_simulator.state.model import Connection, NdaState, Project
from alticheck_simulator.state.paths import require_path
from alticheck_simulator.state.refusals import Dropped, Refusal, rate_limited, storage_full
from alticheck_simulator.state.store import File

Point = Literal["request", "before", "after", "reply"]
Action = Literal[
    "change-file",
    "raise-generation",
    "protect-nda",
    "unverify-nda",
    "rate-limit",
    "advance-clock",
    "refuse-storage",
    "http-error",
    "delay",
    "drop",
]
Seconds = Annotated[float, Meta(ge=0, le=10**9)]

_NEEDED_FIELDS = {
    "change-file": ("path", "content"),
    "advance-clock": ("seconds",),
    "delay": ("seconds",),
    "http-error": ("status",),
}


class Fault(msgspec.Struct, rename="camel", forbid_unknown_fields=True, frozen=True, kw_only=True):
    action: Action
    point: Point = "before"
    tool: str = "*"
    project_id: str | None = None
    user_id: str | None = None
    nth: Annotated[int, Meta(ge=1)] = 1
    times: Annotated[int, Meta(ge=1)] = 1
    path: str | None = None
    content: str | None = None
    seconds: Seconds | None = None
    status: Annotated[int, Meta(ge=500, le=599)] | None = None
    advice: bool = True

    def __post_init__(self) -> None:
        if missing := [name for name in _NEEDED_FIELDS.get(self.action, ()) if getattr(self, name) is None]:
            raise ValueError(f"the action {self.action} needs {' and '.join(missing)}")
        if not any(self.covers(name) for name in TOOLS):
            raise ValueError(f"no tool matches {self.tool[:100]!r}")
        if self.path is not None:
            try:
                require_path(self.path)
            except Refusal as refusal:
                raise ValueError(refusal.message) from None

    def covers(self, name: str) -> bool:
        return fnmatchcase(name, self.tool) or fnmatchcase(name.removeprefix(PREFIX), self.tool)


@dataclass
class Planted:
    id: str
    fault: Fault
    matches: int = 0
    fired: int = 0
    limited: set[Connection] = field(default_factory=set, repr=False)


class Faults:
    def __init__(self) -> None:
        self.planted: dict[str, Planted] = {}
        self._armed: dict[str, Planted] = {}
        self._count = 0

    def plant(self, fault: Fault) -> Planted:
        self._count += 1
        planted = Planted(f"fault-{self._count}", fault)
        self.planted[planted.id] = self._armed[planted.id] = planted
        return planted

    def remove(self, planted: Planted) -> None:
        del self.planted[planted.id]
        self._armed.pop(planted.id, None)
        for connection in planted.limited:
            del connection.limits[planted.id]

    def fire(self, point: Point, call: Call) -> None:
        """Run each fault that is due. The first one that ends the call decides how."""
        if not self._armed:
            return
        endings = []
        for planted in [each for each in self._armed.values() if _matches(each.fault, point, call)]:
            planted.matches += 1
            if planted.matches >= planted.fault.nth:
                self._record(planted, call)
                endings.append(_EFFECTS[planted.fault.action](planted.fault, call))
        if ending := next(filter(None, endings), None):
            raise ending

    def _record(self, planted: Planted, call: Call) -> None:
        planted.fired += 1
        if planted.fired == planted.fault.times:
            del self._armed[planted.id]
        if planted.fault.action == "rate-limit":
            call.connection.limits[planted.id] = call.now + limits.RATE_LIMIT_WAIT_SECONDS
            planted.limited.add(call.connection)
        fields = msgspec.to_builtins(planted.fault)
        call.faults.append({"id": planted.id, **{name: value for name, value in fields.items() if value is not None}})


def _matches(fault: Fault, point: Point, call: Call) -> bool:
    if fault.point != point or fault.user_id not in (None, call.user.id) or not fault.covers(call.name):
        return False
    return fault.project_id is None or fault.project_id.lower() == _project_id(call)


def _project_id(call: Call) -> str:
    return call.project.id if hasattr(call, "project") else str(call.arguments.get("projectId")).lower()


Effect = Callable[[Fault, Call], Refusal | Dropped | None]


def _on_project(change: Callable[[Fault, Call, Project], None]) -> Effect:
    def effect(fault: Fault, call: Call) -> None:
        if project := call.cloud.world.projects.get(_project_id(call)):
            change(fault, call, project)

    return effect


@_on_project
def _change_file(fault: Fault, call: Call, project: Project) -> None:
    project.files.put(fault.path or "", File((fault.content or "").encode()))


def _set_nda(state: NdaState) -> Effect:
    def change(fault: Fault, call: Call, project: Project) -> None:
        project.nda = state

    return _on_project(change)


def _limit_rate(fault: Fault, call: Call) -> Refusal | None:
    return rate_limited() if fault.point == "before" else None  # at the other points, a later stage meets the limit


def _delay(fault: Fault, call: Call) -> None:
    call.delay += fault.seconds or 0


def _http_error(fault: Fault, call: Call) -> Refusal:
    if fault.status == 501:
        return Refusal("NOT_IMPLEMENTED", "This server does not implement the tool.", status=501)
    return Refusal("SERVICE_ERROR", "The service failed to answer.", status=fault.status or 500)


_EFFECTS: dict[Action, Effect] = {
    "change-file": _change_file,
    "raise-generation": _on_project(lambda fault, call, project: call.cloud.raise_generation(project)),
    "protect-nda": _set_nda("protected"),
    "unverify-nda": _set_nda("unverifiable"),
    "rate-limit": _limit_rate,
    "advance-clock": lambda fault, call: call.cloud.clock.advance_up_to(fault.seconds or 0),
    "refuse-storage": lambda fault, call: storage_full(advice=fault.advice),
    "http-error": _http_error,
    "delay": _delay,
    "drop": lambda fault, call: Dropped(f"the call of {call.name} got no reply"),
}
