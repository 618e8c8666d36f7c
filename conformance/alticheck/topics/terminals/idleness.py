"""What a server shows of a runtime's idle time, if anything."""

from dataclasses import dataclass

from alticheck.dialect import kinds
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import Project
from alticheck.resources.runtime import ensure_running
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session

ACTIVITY = "workspace.activity"

_NAMES = ("*activity*", "*lastactive*", "activeat", "*idle*", "*activity.*", "idle.*")
_COUNTS = ("*count",)
_EPOCH_SECONDS = 1_000_000_000
_PAUSE_SECONDS = 1.2
_CLOCK_STEP_SECONDS = 4


@dataclass(frozen=True)
class Idleness:
    timestamps: dict[Path, object]
    """Such as the time of the last activity, or of the idle stop: only activity moves them."""
    durations: dict[Path, float]
    """Such as the seconds that have passed, or remain: time moves them one way, and activity the other."""

    def was_reset(self, earlier: "Idleness", earliest: "Idleness") -> bool:
        """Whether activity came after `earlier`, given that only time passed between `earliest` and it."""
        return self.timestamps != earlier.timestamps or any(
            (self.durations.get(path, value) - value) * (value - earliest.durations.get(path, value)) < 0
            for path, value in earlier.durations.items()
        )

    def can_show_activity(self, earlier: "Idleness") -> bool:
        return bool(self.timestamps) or self.durations != earlier.durations


def _has_usage_control(session: Session) -> bool:
    return session.control.has("usage", "clock")


def idleness(project: Project, via: str) -> Idleness:
    """From the control API, or else as the tool `via` shows it."""
    if _has_usage_control(project.session):
        return Idleness({}, {(): project.session.control.usage(project.id).get("idleSeconds") or 0})
    shown = {
        path: value
        for path, value in walk(project.call(via).data)
        if is_named(path, _NAMES) and (kinds.timestamp(value) or type(value) in (int, float))
    }
    timestamps = {path: each for path, each in shown.items() if kinds.text(each) or each > _EPOCH_SECONDS}
    counts = {path: each for path, each in shown.items() if is_named(path, _COUNTS)}
    return Idleness(
        timestamps | counts, {path: each for path, each in shown.items() if path not in timestamps | counts}
    )


def let_time_pass(session: Session, *, patient: bool = False) -> None:
    """A `patient` pause is long enough for the late effects of earlier calls."""
    if patient:
        session.pace.watch(lambda: None)
    elif _has_usage_control(session):
        session.control.advance(_CLOCK_STEP_SECONDS)
    else:
        session.pace.sleep(_PAUSE_SECONDS)


def clock_has_moved(project: Project, via: str) -> bool:
    """Whether a new project or its runtime gets a later time than this one. A test build's clock may stand still."""

    def latest(each: Project) -> str:
        return max(filter(kinds.timestamp, leaves(each.details().data)), default="")

    new = project.session.kept(Scratch).bare()
    if latest(new) > latest(project):
        return True
    ensure_running(new)
    now, before = idleness(new, via).timestamps, idleness(project, via).timestamps
    return any(now.get(path, each) != each for path, each in before.items() if not is_named(path, _COUNTS))


def not_shown() -> Untested:
    return NoFixture("the runtime's idle time does not show", remedy="give the controls `usage` and `clock`")
