"""A valid call of each tool, with live ids and versions. The rules that cut across tools vary these calls."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from alticheck.calls.guard import OutOfBounds
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck_contract import TOOLS, Tool, tool_named

T = TypeVar("T")


@dataclass
class ValidCall:
    """A call that will succeed once, if nothing else touches its project first."""

    project: Project | None
    arguments: dict[str, Any] = field(default_factory=dict)
    """All but `projectId` and `generation`. Optional ones belong here too, so that their types are probed."""
    state: Callable[[], object] | None = None
    """For a changing tool: reads what the call would change. It holds nothing that moves by itself, such as a time."""
    content: str | None = None
    """A piece of project content that a successful result holds, and that the arguments do not."""
    applied: Callable[[], int] | None = None
    """For a changing tool: how often the call has taken effect, if that can be more than once."""
    invisible: bool = False
    """For a changing tool: a success alone leaves `state` as it was."""
    verify_readers: Callable[[], None] = lambda: None
    """Raises if a tool that `state` reads is itself at fault. It is asked only before this tool would fail."""
    defuse: Callable[[dict[str, Any]], dict[str, Any]] = dict
    """Makes flawed arguments harmless to a server that carries them out, where the guard's bounds are not enough."""
    tool: Tool = field(init=False)
    session: Session = field(init=False)
    state_before: object = field(init=False, default=None)
    witness_changes: int = field(init=False, default=0)
    """How many changing calls `state` has made. They leave this call as valid as it was."""
    is_spent: bool = field(init=False, default=False)
    """It was sent, and no look has shown the state unchanged since. No other check may inherit it."""

    def assert_unchanged(self, expected: str = "no change") -> None:
        """The state is as it was before this check sent the call."""
        state = self.read_state()
        if state != self.state_before:
            self.verify_readers()
        assert state == self.state_before, expected
        self.is_spent = False

    def assert_nothing_starts(self, expected: str = "no change") -> None:
        """Like `assert_unchanged`, but a runtime or a job is given the time to show."""
        if self.tool.billable and self.tool.takes_project:
            self.session.pace.watch(lambda: self.read_state() != self.state_before)
        self.assert_unchanged(expected)

    def send_each(self, flaws: Iterable[tuple[T, Mapping[str, Any]]]) -> Iterator[tuple[T, Reply]]:
        """Send the call with each of the changes that is safe, and then look at the state.

        The check is untested if none was sent, or if one had to be left out for a reason that the user can remove.
        """
        obstacle, sent = None, 0
        for label, changes in flaws:
            try:
                reply = self.send(changes)
            except OutOfBounds:
                continue  # a lax server might aim such a call at something else
            except Untested as error:
                obstacle = error
                continue
            sent += 1
            yield label, reply
        if sent:
            self.assert_unchanged()
        if obstacle or not sent:
            remedy = "declare the types in the input schema"
            raise obstacle or Untested("no case is both ruled out and safe to send", remedy=remedy)

    def read_state(self) -> object:
        before = self.session.change_count
        state = self.state() if self.state else None
        self.witness_changes += self.session.change_count - before
        return state

    def send(
        self, changes: Mapping[str, Any] | None = None, *, by: Connection | None = None, mode: Mode = "normal"
    ) -> Reply:
        """Send the call, with some arguments replaced (or left out, by OMIT), or through another connection."""
        arguments = self.defuse({**self.arguments, **(changes or {})})
        self.is_spent = self.tool.changes
        if self.project is not None:
            return (self.project.seen_by(by) if by else self.project).call(self.tool, arguments, mode=mode)
        connection = by or self.session.owner
        if self.tool.short == "projects.create":
            return self.session.kept(Scratch).try_create(arguments, connection, mode)
        return connection.call(self.tool, arguments, mode=mode)


Recipe = Callable[[Session], ValidCall]

_RECIPES: dict[str, Recipe] = {}


def recipe(tool: str) -> Callable[[Recipe], Recipe]:
    def register(prepare: Recipe) -> Recipe:
        _RECIPES[tool_named(tool).name] = prepare
        return prepare

    return register


def valid_call(session: Session, tool: Tool) -> ValidCall:
    _load()
    if tool.name not in _RECIPES:
        raise Blocked(f"the harness has no valid call of {tool.short}")
    call = _RECIPES[tool.name](session)
    call.tool, call.session = tool, session
    return call


class ReusableCall:
    """A valid call that is only ever sent with a flaw, so that one set-up serves many checks of a tool.

    Its control is its twin: a call from the same recipe, which has to succeed first.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._controlled: set[str] = set()
        self._call: ValidCall | None = None
        self._made_at: tuple[int, int | None] = (-1, None)

    def of(self, tool: Tool) -> ValidCall:
        self.prove(tool)
        if call := self._held(tool):
            return call
        call = self._next(tool)
        call.state_before = call.read_state()
        self._hold(call)
        return call

    def take(self, tool: Tool) -> ValidCall:
        """A call whose control has succeeded, for a check that uses it up and reads no state."""
        self.prove(tool)
        return self._held(tool) or self._next(tool)

    def prove(self, tool: Tool) -> None:
        """Send the control, unless one has succeeded."""
        if tool.name not in self._controlled:
            call = valid_call(self._session, tool)
            call.send().require()
            self.note_success(call)

    def note_success(self, call: ValidCall) -> None:
        """A check's own valid call serves as the control. One that changes nothing serves as the spare as well."""
        self._controlled.add(call.tool.name)
        if not call.tool.changes:
            call.state_before = call.read_state()
            self._hold(call)

    def _next(self, tool: Tool) -> ValidCall:
        self._call = None
        return valid_call(self._session, tool)

    def _hold(self, call: ValidCall) -> None:
        self._call, self._made_at = call, self._moment(call)

    def _held(self, tool: Tool) -> ValidCall | None:
        call = self._call
        if call is None or call.tool is not tool or call.is_spent:
            return None
        return call if self._is_held(call) and self._made_at == self._moment(call) else None

    def _is_held(self, call: ValidCall) -> bool:
        project = call.project
        return (
            project is None
            or not self._session.guard.owns(project.id)
            or self._session.kept(Scratch).lease_again(project)
        )

    def _moment(self, call: ValidCall) -> tuple[int, int | None]:
        generation = call.project.current_generation() if call.project and call.tool.takes_generation else None
        return self._session.change_count - call.witness_changes, generation


@cache
def _load() -> None:
    for topic in {tool.topic for tool in TOOLS.values()}:
        import_module(f"alticheck.topics.{topic}.tools")
