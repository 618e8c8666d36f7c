"""One tool call on its way through the pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import msgspec

from alticheck_simulator.fitting import fit
from alticheck_simulator.model import Authority, Connection, Project, User
from alticheck_simulator.refusals import Json, Refusal

if TYPE_CHECKING:
    from alticheck_simulator.cloud import Cloud
    from alticheck_simulator.registry import ServedTool

Result = Json

Delivery = Literal[
    "delivered",  # the client got the call's own result or refusal
    "withheld",  # the tool ran, and the client got a refusal in place of its result
    "failed",  # the client got an HTTP 5xx
    "dropped",  # the client got nothing
]


@dataclass(eq=False)
class Call:
    """The stages set `connection`, `tool`, `project` and `generation`, so a handler can rely on those it needs."""

    cloud: "Cloud"
    token: str | None
    name: str
    arguments: Json

    journaled_arguments: msgspec.Raw = field(init=False, repr=False)
    connection: Connection = field(init=False, repr=False)
    tool: "ServedTool" = field(init=False, repr=False)
    project: Project = field(init=False, repr=False)
    generation: int = field(init=False, repr=False)
    """The generation that the final check expects."""

    result: Result | None = None
    refusal: Refusal | None = None
    applied: bool = False
    """Whether a changing tool ran. A handler clears it when it only replays an earlier call."""
    delivery: Delivery = "delivered"
    delay: float = 0.0
    faults: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.journal_arguments()

    def journal_arguments(self) -> None:
        """Have the journal record the arguments as they are now, whatever a later stage makes of them."""
        self.journaled_arguments = msgspec.Raw(msgspec.json.encode(self.arguments))

    @property
    def authenticated(self) -> bool:
        return hasattr(self, "connection")

    @property
    def user(self) -> User:
        return self.connection.user

    @property
    def authority(self) -> Authority:
        return self.project.authority_of(self.user)

    @property
    def now(self) -> float:
        return self.cloud.clock.now

    def fit(self, build: Callable[[int], Result], count: int) -> Result:
        """Build a page or chunk of `count` items or units, or of fewer if the response would be too large."""
        return fit(build, count, self.cloud.choices.reply_bytes)
