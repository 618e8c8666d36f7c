"""One tool call on its way through the pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import jsonschema_rs
import msgspec

from alticheck_contract import Tool
from alticheck_contract.arguments import Schema
from alticheck_simulator.engine.fitting import fit
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import Authority, Connection, Project, User
from alticheck_simulator.state.refusals import Json, Refusal

Result = Json

Delivery = Literal[
    "delivered",  # the client got the call's own result or refusal
    "withheld",  # the tool ran, and the client got a refusal in place of its result
    "failed",  # the client got an HTTP 5xx
    "dropped",  # the client got nothing
]


@dataclass(frozen=True)
class ServedTool:
    """A tool as one Cloud serves it. `Cloud.replace_tool` swaps in a changed copy."""

    contract: Tool
    run: Callable[["Call"], Result]
    advertised_schema: Schema
    enforced_schema: Schema
    output_schema: Schema
    needs: Authority
    while_deleting: bool

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        return jsonschema_rs.validator_for(self.enforced_schema)


@dataclass(eq=False)
class Call:
    """The stages set `connection`, `tool`, `project` and `generation`, so a handler can rely on those it needs."""

    cloud: CloudState
    tools: Mapping[str, ServedTool] = field(repr=False)
    """Those that the Cloud serves, by full name."""
    token: str | None
    name: str
    arguments: Json

    journaled_arguments: msgspec.Raw = field(init=False, repr=False)
    connection: Connection = field(init=False, repr=False)
    tool: ServedTool = field(init=False, repr=False)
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
