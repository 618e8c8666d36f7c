"""How a tool is declared, in its topic's `tools.py`. The rules across tools read that, and vary its valid call."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, TypeVar

from alticheck.calls.guard import OutOfBounds
from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import Untested
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck_contract import Tool, tool_named
from alticheck_contract.catalogue import Trait

T = TypeVar("T")


@dataclass
class ValidCall:
    """A call that will succeed once, if nothing else touches its project first."""

    project: Project | None
    arguments: dict[str, Any] = field(default_factory=dict)
    """All but `projectId` and `generation`. Optional ones belong here too, so that wrong types are tried for them."""
    state: Callable[[], object] | None = None
    """For a changing tool: reads what the call would change. It holds nothing that moves by itself, such as a time."""
    content: str | None = None
    """A piece of project content that a successful result holds, and that the arguments do not."""
    applied: Callable[[], int] | None = None
    """For a changing tool: how often the call has taken effect, if that can be more than once."""
    invisible: bool = False
    """For a changing tool: a success alone leaves `state` as it was."""
    verify_readers: Callable[[], None] = lambda: None
    """Raises if a tool that `state` calls is itself at fault. It runs only when this tool is about to fail."""
    defuse: Callable[[Arguments], Arguments] = dict
    """Makes flawed arguments harmless to a server that carries them out, where the guard's bounds are not enough."""
    settle: Callable[[], object] = lambda: None
    """Waits for the end of a transition that the call began."""
    tool: Tool = field(init=False)
    session: Session = field(init=False)
    state_before: object = field(init=False, default=None)
    state_changes: int = field(init=False, default=0)
    """How many changing calls `state` has made. They leave this call as valid as it was."""
    is_spent: bool = field(init=False, default=False)
    """It was sent, and the state has not been found unchanged since, so no other check may reuse it."""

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

    def send_each(self, flaws: Iterable[tuple[T, Mapping[str, object]]]) -> Iterator[tuple[T, Reply]]:
        """Send the call with each flaw that is safe to send, and then assert that the state is unchanged.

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
        self.state_changes += self.session.change_count - before
        return state

    def send(
        self, changes: Mapping[str, object] | None = None, *, by: Connection | None = None, mode: Mode = "normal"
    ) -> Reply:
        """Send the call, with some arguments replaced (or left out, by OMIT), or through another connection."""
        arguments = self.defuse({**self.arguments, **(changes or {})})
        self.is_spent = self.tool.changes
        return self.deliver(arguments, by, mode)

    def deliver(self, arguments: Arguments, by: Connection | None, mode: Mode) -> Reply:
        """Override this for a tool whose call takes more than sending."""
        if self.project is None:
            return (by or self.session.owner).call(self.tool, arguments, mode=mode)
        return (self.project.seen_by(by) if by else self.project).call(self.tool, arguments, mode=mode)


Prepare = Callable[[Session], ValidCall]


@dataclass(frozen=True)
class ArgumentNotes:
    """What the contract's text says of an argument, where its schema cannot."""

    open_type: bool = False
    samples: Mapping[str, object] = field(default_factory=dict)
    """Values that a server's schema must admit, by their description."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The bounds that a server's schema must admit, by schema keyword, in place of those of the contract's schema."""


@dataclass
class Declaration:
    """What the rules across tools need to know of a tool. As `@declare(...)`, it decorates `prepare`."""

    tool: str
    clause: str = ""
    """For a changing tool: the clause that says what it does."""
    repeat: Literal["harmless", "acts again"] | None = None
    """What the same call does when it is sent twice. The contract's `IDEMPOTENT` trait implies `harmless`."""
    state_proves_clause: bool = False
    """Seeing the change apply once tests `clause`, though the call cannot be repeated."""
    returns_content: bool = False
    """Its result is more than an acknowledgement, though the contract lists no fields for it."""
    viewers_may_call: bool = False
    """It is a change, but the contract leaves open whether a viewer may make it."""
    refuses_in_receipts: bool = False
    """A call may succeed as a whole, and refuse an item or a stale manifest in that item's receipt."""
    reaches_ide_settings: bool = False
    deletes_project: bool = False
    arguments: Mapping[str, ArgumentNotes] = field(default_factory=dict)
    prepare: Prepare = field(init=False)

    def __call__(self, prepare: Prepare) -> Prepare:
        tool = tool_named(self.tool)
        if tool.changes and not self.clause:
            raise ValueError(f"{tool.short} changes state, so its declaration needs a `clause`")
        if Trait.IDEMPOTENT in tool.traits:
            self.repeat = "harmless"
        self.prepare, _DECLARATIONS[tool.name] = prepare, self
        return prepare


declare = Declaration
_DECLARATIONS: dict[str, Declaration] = {}


def declaration_of(tool: Tool) -> Declaration:
    module = import_module(f"alticheck.topics.{tool.topic}.tools")
    if tool.name not in _DECLARATIONS:
        raise LookupError(f"{module.__name__} does not declare {tool.short}")
    return _DECLARATIONS[tool.name]


def valid_call(session: Session, tool: Tool) -> ValidCall:
    call = declaration_of(tool).prepare(session)
    call.tool, call.session = tool, session
    return call


class ReusableCall:
    """Keeps a spare: a valid call that is only sent with a flaw, so that one set-up serves many checks of a tool.

    A refusal proves something only if the call is valid, so another call that was prepared alike must succeed first.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._proven: set[str] = set()
        self._call: ValidCall | None = None
        self._made_at: tuple[int, int | None] = (-1, None)
        self._made_with: set[str] = set()

    def of(self, tool: Tool) -> ValidCall:
        call = self.take(tool)
        if call is not self._call:
            self._keep(call)
        return call

    def take(self, tool: Tool) -> ValidCall:
        """For a check that uses the call up, and reads no state."""
        self.prove(tool)
        if self._call is None or self._call.tool is not tool or not self._is_still_valid(self._call):
            self._call = None
            return valid_call(self._session, tool)
        self._session.record.borrowed |= self._made_with
        return self._call

    def prove(self, tool: Tool) -> None:
        """Send a valid call, unless one has succeeded."""
        if tool.name not in self._proven:
            call = valid_call(self._session, tool)
            call.send().require()
            self.note_success(call)

    def note_success(self, call: ValidCall) -> None:
        """Take a check's own successful call as the proof. One that changes nothing becomes the spare as well."""
        self._proven.add(call.tool.name)
        if not call.tool.changes:
            self._keep(call)

    def _keep(self, call: ValidCall) -> None:
        call.state_before = call.read_state()
        self._call, self._made_at = call, self._moment(call)
        self._made_with = {reply.tool.name for reply in self._session.record.replies}

    def _is_still_valid(self, call: ValidCall) -> bool:
        if call.is_spent:
            return False
        session, project = self._session, call.project
        has_project = not project or not session.guard.owns(project.id) or session.kept(Scratch).lease_again(project)
        return has_project and self._made_at == self._moment(call)

    def _moment(self, call: ValidCall) -> tuple[int, int | None]:
        """It moves on with anything that could make the call stale."""
        generation = call.project.current_generation() if call.project and call.tool.takes_generation else None
        return self._session.change_count - call.state_changes, generation
