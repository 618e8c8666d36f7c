"""What a defect says of itself, and how a topic file declares one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from alticheck_contract import CLAUSES, Tool, tool_named
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.kit import Mistake, Wrapper, around

Transport = Literal["embedded", "http", "stdio"]

WHOLE_SERVER = "*"


@dataclass(frozen=True)
class Defect:
    """A modifier of a Cloud. It goes after a dialect."""

    name: str
    description: str
    clauses: tuple[str, ...]
    tool: str
    """The short name of the tool to blame, or `WHOLE_SERVER`."""
    mistakes: tuple[Mistake, ...]
    also: tuple[str, ...] = ()
    """Globs of the further tools whose own behaviour it makes wrong."""
    token_alone: bool = True
    """Whether the owner's token can reveal it in the default world, changing only projects that it created."""
    transport: Transport = "embedded"
    """The simplest transport on which it shows."""

    def __call__(self, cloud: Cloud) -> None:
        name = self.tool if self.tool == WHOLE_SERVER else tool_named(self.tool).name
        if name == WHOLE_SERVER or name in cloud.tools:  # a profile may not offer the tool
            for mistake in self.mistakes:
                mistake(cloud, name)


@dataclass(frozen=True)
class Family:
    """A mistake that any tool under its clause can have. `NAME@tool` plants it on one."""

    name: str
    description: str
    clause: str
    mistakes: tuple[Mistake, ...]
    listed: tuple[str, ...]
    """The tools on which it is one of `DEFECTS`."""
    fits: Callable[[Tool], bool]
    token_alone: bool

    def forms(self) -> Iterator[Defect]:
        for tool in filter(self.fits, CLAUSES[self.clause].tools):
            name = f"{self.name}@{tool.short}"
            yield Defect(name, self.description, (self.clause,), tool.short, self.mistakes, (), self.token_alone)


@dataclass
class Topic:
    name: str
    defects: list[Defect] = field(default_factory=list)
    families: list[Family] = field(default_factory=list)

    def on(self, tool: str, *clauses: str, token_alone: bool = True) -> "Planter":
        return Planter(self, tool, clauses, token_alone)

    def family(
        self,
        name: str,
        clause: str,
        description: str,
        *mistakes: Mistake,
        listed: str,
        fits: Callable[[Tool], bool] = lambda tool: True,
        token_alone: bool = False,
    ) -> None:
        """`listed` holds short names, separated by spaces."""
        tools = tuple(listed.split())
        self.families.append(Family(f"{self.name}/{name}", description, clause, mistakes, tools, fits, token_alone))


@dataclass(frozen=True)
class Planter:
    """Declares the defects of one tool under one clause."""

    topic: Topic
    tool: str
    clauses: tuple[str, ...]
    token_alone: bool

    def __call__(
        self,
        name: str,
        description: str,
        *mistakes: Mistake,
        also: tuple[str, ...] = (),
        transport: Transport = "embedded",
    ) -> None:
        name = f"{self.topic.name}/{name}"
        self.topic.defects.append(
            Defect(name, description, self.clauses, self.tool, mistakes, also, self.token_alone, transport)
        )

    def wrapper(self, description: str, *more: Mistake, also: tuple[str, ...] = ()) -> Callable[[Wrapper], Wrapper]:
        """Declare a function that runs around the tool's handler. It gives the defect its name."""

        def declare(function: Wrapper) -> Wrapper:
            self(function.__name__.replace("_", "-"), description, around(function), *more, also=also)
            return function

        return declare
