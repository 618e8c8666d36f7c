"""The ways in which a check ends other than by passing. A plain `assert` fails it too."""

from alticheck_contract import Tool


class Unequal(AssertionError):
    """A failed `assert got == expected`, for the harness's own modules, whose assertions pytest does not rewrite."""

    def __init__(self, message: str, *, got: object, expected: object) -> None:
        super().__init__(message)
        self.comparison = ("==", got, expected)


class Violation(AssertionError):
    """A tool broke a clause. This fails a check of that tool, and blocks a check that only used it."""

    def __init__(self, tool: Tool, clause: str, *, expected: str, got: str) -> None:
        super().__init__(f"expected {expected}, got {got}")
        self.tool = tool
        self.clause = clause
        self.expected = expected
        self.got = got


class Finding(Violation):
    """A violation that a state machine found, and then tried to reproduce in fewer steps."""

    def __init__(self, violation: Violation, steps: int, steps_at_first: int, *, reproduced: bool) -> None:
        super().__init__(violation.tool, violation.clause, expected=violation.expected, got=violation.got)
        self.steps = steps
        self.steps_at_first = steps_at_first
        self.reproduced = reproduced


class Blocked(Exception):
    """The check should have run, but its set-up failed or a field was not found."""

    def __init__(self, cause: str, *, needs: Tool | None = None, remedy: str = "") -> None:
        super().__init__(cause)
        self.needs = needs
        self.remedy = remedy


class Crashed(Blocked):
    """A tool crashed, hung or sent no reply. This fails a check of that tool."""


class Untested(Exception):
    """The check could not be run. A tool that is left with no verdict this way leaves the run without one."""

    def __init__(self, why: str, *, remedy: str = "", permission: str | None = None) -> None:
        super().__init__(why)
        self.remedy = remedy
        self.permission = permission


class NoFixture(Untested):
    """The user gave no identity, project, repository or control that the check needs. The server is not the cause."""


class CutShort(Untested):
    """A bound of the run, such as its time or its credits, kept the check from running."""


class StartOver(Exception):
    """A change may or may not have applied, through no fault of the server's. The check reruns on new state."""
