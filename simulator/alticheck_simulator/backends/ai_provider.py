"""The AI providers: their models, and a deterministic stand-in that answers and bills."""

from dataclasses import dataclass
from hashlib import sha256

import msgspec

from alticheck_simulator.state.refusals import Json

PROVIDERS = ("anthropic", "google", "openai")
TOKEN_BYTES = 4

_FILLER = "The answer goes on. "


@dataclass(frozen=True)
class Model:
    id: str
    efforts: tuple[str, ...] = ()
    default_effort: str | None = None


MODELS = {
    provider: (Model(f"sim-{provider}-reasoner", ("low", "medium", "high"), "medium"), Model(f"sim-{provider}-swift"))
    for provider in PROVIDERS
}


@dataclass(frozen=True)
class Request:
    model: str
    effort: str | None
    messages: list[Json]
    context: str
    output_limit: int
    language: str
    instructions: str | None = None
    web_search: bool = False

    @property
    def input_bytes(self) -> int:
        return len(self.context.encode()) + sum(len(message["content"].encode()) for message in self.messages)


def tokens(size: int) -> int:
    return -(-size // TOKEN_BYTES)


@dataclass
class ProviderAccount:
    """What the providers know of one user."""

    calls: int = 0
    billed_tokens: int = 0
    last_request: Request | None = None
    reply_bytes: int | None = None
    """If set, the size of every answer, whatever the output limit."""

    def answer(self, request: Request) -> str:
        """The answer quotes nothing, so a key that was pasted into a message does not come back."""
        digest = sha256(msgspec.json.encode(request)).hexdigest()[:16]
        text = f"Simulated answer {digest} of {request.model}, in the language {request.language}. "
        size = self.reply_bytes
        if size is None:
            size = min(len(text.rstrip().encode()), request.output_limit * TOKEN_BYTES)
        self.calls += 1
        self.billed_tokens += tokens(request.input_bytes) + tokens(size)
        self.last_request = request
        return (text + _FILLER * (size // len(_FILLER) + 1)).encode()[:size].decode(errors="ignore")
