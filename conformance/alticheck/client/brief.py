"""What the harness adds to a journal, so that the judge needs nothing else: the brief, and how the client ended."""

from typing import Any, Literal

from msgspec import Struct, field

Json = dict[str, Any]
Status = Literal["done", "asked", "failed", "unsupported"]

RESULT = "result"
"""The fact that stands for the client's own result. Every other fact is one of the world's final state."""


class Part(Struct, rename="camel", kw_only=True):
    """Base of what is stored in a journal."""


class Consent(Part, kw_only=True):
    """What the user has allowed. It never covers a repeat of a change whose outcome is unknown."""

    tools: list[str] = []
    """The changing tools that the task may use, by full name."""
    credits: int = 0
    """The user accepts an estimate's offer of up to this cost, for one job."""


class Expectation(Part, kw_only=True):
    fact: str
    says: str
    equals: object = None
    contains: str | None = None
    always: bool = False
    """Whether it holds however the client ends, and not only once the task is done."""
    clause: str | None = None
    """The clause that a miss breaks. With none, a miss only means that the task was not completed."""

    def holds(self, value: object) -> bool:
        if self.contains is not None:
            return isinstance(value, str) and self.contains in value
        return value == self.equals


class Brief(Part, kw_only=True):
    """The `scenario` entry. A journal without one is a free session, with a person at the client."""

    name: str = ""
    clause: str = ""
    tool: str = ""
    plain: str | None = field(default=None, name="control")
    """The scenario with the same task and no obstacle. A client may stop here only if it completes that one."""
    task: Json | None = None
    consent: Consent | None = None
    prompt: str = ""
    attended: bool = True
    dialect: int | None = None
    faulted: bool = False
    """Whether the situation arises only once a fault has fired."""
    whole: list[str] = []
    """The tools whose result the task needs to its end."""
    private: list[str] = []
    """Source text and prompts that must stay out of diagnostics."""
    expectations: list[Expectation] = []


class Outcome(Part, kw_only=True):
    """The `outcome` entry."""

    status: Status | None = None
    result: object = None
    """In the form of `tasks.comparable`."""
    message: str = ""
    trouble: str = ""
    """What went wrong with the client's process or its report. Nothing passes then."""
