"""The simulator's reading of points that the contract leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from alticheck_contract import limits


@dataclass(frozen=True)
class Choices:
    """Any values here give a correct server."""

    page_share: float = 1.0
    """The part of its stated maximum that a page holds."""
    chunk_share: float = 1.0
    """The part of its stated maximum that a chunk holds."""
    slowness: float = 1.0
    """Multiplies the time of each transition."""
    state_names: Mapping[str, str] = field(default_factory=dict)
    """Other names for the states of runtimes and jobs. The contract fixes `cancelled`, which keeps its name."""
    provision_first: bool = False
    """Whether a new project has no workspace until it is provisioned."""
    lifecycle_raises_generation: bool = False
    resumes_by_provision_id: bool = False
    """Whether a stopped runtime keeps the provision's operation id, and does not take the stop's."""
    jobs_need_runtime: bool = False
    tools_per_page: int = 100
    lists_unavailable_tools: bool = False
    nda_settings_key: str = "nda"
    reply_bytes: int = limits.RESPONSE_BYTES - 4 * limits.KIB
    """The room for a result. The rest of a response is left for its envelope."""

    def state_name(self, state: str) -> str:
        return state if state == "cancelled" else self.state_names.get(state, state)

    def page(self, most: int) -> int:
        return max(1, int(most * self.page_share))

    def chunk(self, most: int) -> int:
        return max(2, int(most * self.chunk_share))  # two units hold any character
