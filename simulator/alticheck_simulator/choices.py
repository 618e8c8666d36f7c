"""The simulator's reading of points that the contract leaves open."""

from dataclasses import dataclass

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
    tools_per_page: int = 100
    lists_unavailable_tools: bool = False
    nda_settings_key: str = "nda"
    reply_bytes: int = limits.RESPONSE_BYTES - 4 * limits.KIB
    """The room for a result. The rest of a response is left for its envelope."""

    def page(self, most: int) -> int:
        return max(1, int(most * self.page_share))

    def chunk(self, most: int) -> int:
        return max(2, int(most * self.chunk_share))  # two units hold any character
