"""Starting, stopping and watching a project's runtime, whatever the server calls its states and however slow it is.

A runtime is "at rest" when it is running or down, and no lifecycle call is still taking effect.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from alticheck.calls.pace import SLOW_REMEDY
from alticheck.calls.path import NOT_BY_A_TOOL
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds
from alticheck.dialect.fields import is_named, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.projects import LIFECYCLE
from alticheck.resources.runtime_states import Phase, RuntimeState, places, state_in
from alticheck.resources.session import Session
from alticheck_contract import Tool, tool_named

GET, STATUS = "workspace.runtime.get", "workspace.status"
PROVISION, STOP, RESUME = "workspace.runtime.provision", "workspace.runtime.stop", "workspace.runtime.resume"
OPEN, READ, CLOSE = "workspace.terminal.open", "workspace.terminal.read", "workspace.terminal.close"

HANDLE = Field(
    "session",
    kinds.text,
    ("sessionid", "session.id", "*sessionid", "*handle", "terminalid", "terminal.id", "session", "id", "*id"),
    never=("projectid", "project.id", "name", "*at", "state", "status", "*cursor", "*request*", "*trace*"),
)

_GRACE_SECONDS = 10.0
_CHANGED_BY_A_START = (
    *("runtime.id", "runtimeid", "instanceid", "bootid", "runtime.startedat", "provisionedat", "resumedat"),
    *("starts", "startcount", "restartcount", "provisioncount", "resumecount"),
)


@dataclass
class _History:
    """What this worker has done to one project's runtime."""

    operation_ids: dict[str, str] = field(default_factory=dict)
    """By tool, the latest id that was made for it."""
    watched: int = 0
    """How many of the project's changes came before the runtime was last seen at rest."""


class ObservedBehaviour:
    """What this worker has learnt about the server's runtimes."""

    def __init__(self, session: Session) -> None:
        self.phases: dict[RuntimeState, Phase] = {}
        """What ambiguous states turned out to mean."""
        self.says_running = False
        """Whether the server has used an unambiguous word for a running runtime."""
        self.resumable: set[RuntimeState] = set()
        """The states in which a resume has worked, so that a stop is known to have ended in them."""
        self.resumes_with: str | None = None
        """The tool whose operation id `resume` takes, or `GET` for the id that it shows."""
        self.raising_modes = ["graceful", "force"]
        """The stop modes that may raise the generation. One is dropped when it is seen not to."""
        self.restart_has_failed = False
        self.histories: defaultdict[str, _History] = defaultdict(_History)


def _history(project: Project) -> _History:
    return project.session.kept(ObservedBehaviour).histories[project.id]


def new_operation(project: Project, tool: str, mode: str = "graceful") -> Arguments:
    """The arguments of a provision or a stop. Its id is kept, as a resume may need it."""
    operation = _history(project).operation_ids[tool] = str(uuid.uuid4())
    return {"operationId": operation, **({"mode": mode} if tool == STOP else {"scaffold": "rtl-starter-v1"})}


def witness(session: Session, other_than: str = "") -> str:
    """The tool through which to watch the runtime."""
    offered = [each for each in (GET, STATUS) if session.offers(each)]
    return next((each for each in offered if each != other_than), offered[0] if offered else GET)


def look(project: Project, via: str | None = None) -> RuntimeState:
    return state_in(project.call(via or witness(project.session)))


def phase_of(project: Project, state: RuntimeState) -> Phase:
    """An ambiguous state counts as `running` if a terminal can be opened in it."""
    session = project.session
    observed = session.kept(ObservedBehaviour)
    phases = observed.phases
    observed.says_running |= state.clear_phase == "running"
    if known := state.clear_phase or phases.get(state):
        return known
    is_new_word = not state.looks_running and all(each.words[:1] != state.words[:1] for each in phases)
    if observed.says_running and state.words and is_new_word and project.last_lifecycle_call == STOP:
        return "down"  # a terminal that opens now would be the fault of `terminal.open`
    if not (session.offers(OPEN) and session.offers(CLOSE)):
        return "running" if state.looks_running else "down"
    opened = project.call(OPEN, {"name": session.unique(), "cols": 80, "rows": 24})
    if opened.succeeded:
        project.call(CLOSE, {"sessionId": handle_in(project, opened)})
        if look(project) == state or look(project, witness(session, GET)) == state:  # it may have come up just now
            phases[state] = "running"
        return "running"
    return "running" if state.looks_running and project.last_lifecycle_call in (PROVISION, RESUME) else "down"


def phase(project: Project, via: str | None = None) -> Phase:
    return phase_of(project, look(project, via))


def handle_in(project: Project, opened: Reply) -> str:
    """A new terminal's handle. If no field is named like one, it is the value that `terminal.read` accepts."""
    named = any(is_named(path, HANDLE.names[:2]) for path, _ in opened.candidates(HANDLE))
    if not named and project.session.offers(READ):
        opened.learn(HANDLE, lambda each: project.call(READ, {"sessionId": each}).succeeded)
    return str(opened[HANDLE])


def _probe(project: Project, via: str | None, wanted: Phase, *also: Phase) -> Callable[[], RuntimeState | None]:
    """Gives the state once it is in one of these phases, and records how long the last lifecycle call took to show."""
    pace, tool = project.session.pace, project.last_lifecycle_call
    began, has_lagged, has_shown = pace.slept, False, False

    def probe() -> RuntimeState | None:
        nonlocal has_lagged, has_shown
        state = look(project, via)
        now = phase_of(project, state)
        if now not in (wanted, "moving"):
            has_lagged = True
        elif tool and not has_shown:
            has_shown = True
            pace.note_start(tool, pace.slept - began if has_lagged else 0)
        return state if now in (wanted, *also) else None

    return probe


def reaches(
    project: Project, wanted: Phase, via: str | None = None, seen: RuntimeState | None = None, *, set_up: bool = True
) -> bool:
    """Wait for the runtime to come to rest in that phase. `seen` is a state that was just read.

    Pass `set_up=False` if a verdict rests on the result, so that the wait is never cut short.
    """
    resumable, pace = project.session.kept(ObservedBehaviour).resumable, project.session.pace
    arrival = _probe(project, via, wanted)

    def is_surely_stopped(state: RuntimeState) -> bool:
        return state.clear_phase == "down" or state in resumable

    if seen is None or phase_of(project, seen) != wanted:
        what = f"a runtime to be {wanted} after {project.last_lifecycle_call}, by {via or witness(project.session)}"
        seen = pace.poll(arrival, what, project.session.plan.settings.transition_seconds, set_up=set_up)
    if seen is None:
        return False
    if wanted == "down" and resumable and not is_surely_stopped(seen):  # other words may name a transition
        pace.poll(lambda: is_surely_stopped(look(project, via)), "a stop to end", _GRACE_SECONDS)
    note_rest(project)
    return True


def note_rest(project: Project) -> None:
    """Record that the runtime is at rest."""
    project.changes.append(NOT_BY_A_TOOL)  # the server may have written the scaffold's files meanwhile
    project.reread_generation(settled=True)
    _history(project).watched = len(project.changes)


def at_rest(project: Project, via: str | None = None) -> Phase:
    """The phase, once the last lifecycle call has taken effect."""
    pace = project.session.pace
    unwatched = [each for each in project.changes[_history(project).watched :] if each in LIFECYCLE]
    if unwatched:
        wanted: Phase = "down" if unwatched[-1] == STOP else "running"
        beginning = _probe(project, via, wanted, "moving")
        begun = pace.poll(beginning, "a transition to begin", max(_GRACE_SECONDS, pace.watch_seconds))
        if begun and reaches(project, wanted, via, begun):
            return wanted
    elif (now := phase(project, via)) != "moving":
        return now
    pace.wait(lambda: phase(project, via) != "moving", "the runtime to settle", needs=tool_named(GET))
    note_rest(project)
    return phase(project, via)


def ensure_running(project: Project, via: str | None = None) -> None:
    """Provision or resume the runtime if need be, and wait until it runs."""
    session = project.session
    if not session.offers(witness(session)):
        if PROVISION not in project.changes:
            project.do(PROVISION, new_operation(project, PROVISION))
        return
    if at_rest(project, via) == "running":
        return
    reply = _start(project)
    if reply.refused and phase(project, via) != "down" and at_rest(project, via) == "running":
        return  # it was starting by itself
    reply.require()
    if not reaches(project, "running", via):
        raise too_slow("running", reply.tool)


def too_slow(wanted: Phase, tool: Tool) -> Blocked:
    return Blocked(f"gave up waiting for the runtime to be {wanted}", needs=tool, remedy=SLOW_REMEDY)


def _start(project: Project) -> Reply:
    if STOP in project.changes:
        return try_resume(project, set_up=True)
    # One that stopped for being idle has to be resumed.
    if PROVISION in project.changes and project.session.offers(RESUME) and (resumed := _resume_once(project)).ok:
        return resumed
    return try_provision(project, new_operation(project, PROVISION), set_up=True)


def try_provision(project: Project, arguments: Mapping[str, object], *, set_up: bool = False) -> Reply:
    """A project that is still being created may refuse for a while."""
    replies: list[Reply] = []

    def is_settled() -> bool:
        replies.append(project.call(PROVISION, arguments))
        return not replies[-1].refused or phase(project) != "down"

    project.session.pace.poll(is_settled, "a project that can be provisioned", _GRACE_SECONDS, set_up=set_up)
    return replies[-1]


def ensure_stopped(project: Project, via: str | None = None, mode: str = "graceful") -> None:
    if project.last_lifecycle_call == STOP and at_rest(project, via) == "down":
        return
    ensure_running(project)
    project.do(STOP, new_operation(project, STOP, mode))
    if not reaches(project, "down", via):
        raise too_slow("down", tool_named(STOP))


def _resume_ids(project: Project, *, was_refused: bool = False) -> list[tuple[str, str]]:
    """The operation ids that may resume the runtime, likeliest first, as (the tool that it came from, id)."""
    made, known = _history(project).operation_ids, project.session.kept(ObservedBehaviour).resumes_with
    own = [(tool, made[tool]) for tool in (STOP, PROVISION) if tool in made]
    # An idle runtime stops under an id of the server's own.
    stopped_by_call = project.last_lifecycle_call == STOP and not was_refused
    if stopped_by_call and (settled := [each for each in own if each[0] == known]):
        return settled
    shown = [
        (path, value)
        for path, value in places(project.call(witness(project.session)).payload)
        if kinds.uuid(value) and value != project.id and value not in made.values()
    ]
    shown.sort(key=lambda each: not is_named(each[0], ("*operation*", "*operation*.id")))
    others = [(GET, value) for _, value in shown[:4]]
    return others + own if known == GET or (known and not stopped_by_call) else own + others


def try_resume(project: Project, *, set_up: bool = False) -> Reply:
    """Resume with whichever id the server takes. It may refuse them all until a stop has quite ended."""
    replies: list[Reply] = []

    def is_answered() -> bool:
        replies.append(_resume_once(project, was_refused=bool(replies)))
        return not replies[-1].refused

    project.session.pace.poll(is_answered, "a runtime that can be resumed", _GRACE_SECONDS, set_up=set_up)
    return replies[-1]


def _resume_once(project: Project, *, was_refused: bool = False) -> Reply:
    observed = project.session.kept(ObservedBehaviour)
    stopped_by_call = project.last_lifecycle_call == STOP
    state = look(project) if observed.resumes_with is None else None
    for source, operation in _resume_ids(project, was_refused=was_refused) or [(GET, str(uuid.uuid4()))]:
        reply = project.call(RESUME, {"operationId": operation})
        if reply.succeeded and stopped_by_call:
            observed.resumes_with = observed.resumes_with or source
            if state and look(project) != state:
                observed.resumable.add(state)
                observed.phases[state] = "down"
        if not reply.refused:
            break
    return reply


def stopped_with_id(project: Project) -> str:
    """Stop the runtime, and give the operation id with which it resumes."""
    ensure_stopped(project)
    if project.session.kept(ObservedBehaviour).resumes_with is None:
        ensure_running(project)
        ensure_stopped(project)
    return _resume_ids(project)[0][1]


def need_generations(session: Session) -> None:
    if not session.control.has("generation") and not session.kept(ObservedBehaviour).raising_modes:
        raise no_generations()


def no_generations() -> Untested:
    return NoFixture("no tool raises a project's generation", remedy="give the control `generation` (--control-url)")


def raise_generation(project: Project) -> None:
    """By the control, or else by a stop and a resume, if that raises it on this server."""
    session, before = project.session, project.current_generation()
    if session.control.has("generation"):
        session.control.raise_generation(project.id)
        return
    observed = session.kept(ObservedBehaviour)
    while observed.raising_modes:
        ensure_stopped(project, mode=observed.raising_modes[0])
        ensure_running(project)
        if project.current_generation() != before:
            return
        del observed.raising_modes[0]
    raise no_generations()


def may_raise_generation(session: Session) -> bool:
    observed = session.kept(ObservedBehaviour)
    return session.control.has("generation") or (bool(observed.raising_modes) and not observed.restart_has_failed)


def try_raising_generation(project: Project) -> bool:
    """For checks of other tools, which a broken restart must not block. Once one has failed, none is tried again."""
    session = project.session
    if not may_raise_generation(session):
        return False
    try:
        raise_generation(project)
    except (Untested, Blocked, Violation):
        if session.control.has("generation"):
            raise
        session.kept(ObservedBehaviour).restart_has_failed = True
        return False
    return True


def starts(project: Project) -> int | None:
    """How often the runtime has started, if the control API tells."""
    control = project.session.control
    return control.usage(project.id).get("runtimeStarts") if control.has("usage") else None


def run_marks(project: Project) -> object:
    """A value that only a new start changes: the control API's count, or else the runtime's id and start."""
    if (count := starts(project)) is not None:
        return count
    shown = walk(project.call(witness(project.session)).payload)
    return {path: value for path, value in shown if kinds.scalar(value) and is_named(path, _CHANGED_BY_A_START)}
