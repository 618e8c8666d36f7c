"""What the contract says of each tool."""

from dataclasses import dataclass
from functools import cached_property

from alticheck_contract.arguments import Schema, record
from alticheck_contract.catalogue import TOPICS, Trait
from alticheck_contract.results import RESULTS

PREFIX = "altifigence."
SCOPE_PREFIX = "https://mcp.altifigence.com/cloud."
SCOPES = ("read", "write", "execute", "ai.read", "ai.infer", "ai.credentials.write")


@dataclass(frozen=True)
class Tool:
    short: str
    topic: str
    scope: str
    traits: Trait
    description: str
    input_schema: Schema

    @cached_property
    def name(self) -> str:
        return PREFIX + self.short

    @cached_property
    def guarded(self) -> bool:
        """Whether NDA protection covers the tool."""
        return self.short.startswith("workspace.")

    @cached_property
    def takes_project(self) -> bool:
        return "projectId" in self.input_schema["properties"]

    @cached_property
    def takes_generation(self) -> bool:
        return "generation" in self.input_schema["properties"]

    @cached_property
    def echoes(self) -> bool:
        """Whether a result must carry the project id and generation."""
        return self.topic in ("files", "runtime", "git")

    @property
    def returns(self) -> str:
        """What a successful result holds. It is empty where the contract promises nothing."""
        return RESULTS.get(self.short, "")

    @cached_property
    def changes(self) -> bool:
        return Trait.READ_ONLY not in self.traits

    @cached_property
    def billable(self) -> bool:
        return Trait.BILLABLE in self.traits

    @property
    def annotations(self) -> dict[str, bool]:
        """MCP's behaviour hints."""
        return {
            "readOnlyHint": not self.changes,
            "destructiveHint": Trait.DESTRUCTIVE in self.traits,
            "idempotentHint": not self.changes or Trait.IDEMPOTENT in self.traits,
            "openWorldHint": Trait.OPEN_WORLD in self.traits,
        }


TOOLS: dict[str, Tool] = {
    PREFIX + short: Tool(short, topic, scope, traits, description, record(arguments))
    for topic, rows in TOPICS.items()
    for short, scope, traits, description, arguments in rows
}


def tool_named(name: str) -> Tool:
    """Look a tool up by its full or short name."""
    return TOOLS.get(name) or TOOLS[PREFIX + name]
