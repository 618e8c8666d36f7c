"""Users' provider keys, and the one-time links that take them."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from alticheck_contract import limits
from alticheck_simulator.backends.ai_provider import PROVIDERS
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import User
from alticheck_simulator.state.refusals import Refusal

SETUP_PATH = "/ai/setup/"
KEPT_SETUPS = 256
KEY_CHARACTERS = 4096

SetupState = Literal["pending", "completed", "expired", "conflict"]

_CLOSED: dict[SetupState, str] = {
    "completed": "This link has been used.",
    "expired": "This link has expired.",
    "conflict": "The connection has changed since this link was made.",
}


@dataclass
class Slot:
    key: str | None = field(default=None, repr=False)
    keys_saved: int = 0

    @property
    def generation(self) -> int:
        """0 while the slot is empty. No other value comes twice."""
        return 0 if self.key is None else self.keys_saved

    def save(self, key: str) -> None:
        self.key = key
        self.keys_saved += 1


@dataclass
class Keys:
    """Of a user."""

    slots: dict[str, Slot] = field(default_factory=lambda: {provider: Slot() for provider in PROVIDERS})
    transactions: deque[str] = field(default_factory=deque)


@dataclass
class Setup:
    transaction: str
    user: User
    provider: str
    expected_generation: int
    expires: float
    outcome: SetupState | None = None

    def state(self, now: float) -> SetupState:
        return self.outcome or ("pending" if now < self.expires else "expired")


class Setups(dict[str, Setup]):
    """Of the world, by transaction."""


def slot_of(user: User, provider: str) -> Slot:
    if slot := user.state(Keys).slots.get(provider):
        return slot
    raise Refusal("AI_UNKNOWN_PROVIDER", f"The providers are {', '.join(PROVIDERS)}.")


def begin_setup(cloud: CloudState, user: User, provider: str, expected_generation: int) -> Setup:
    setups, own = cloud.world.state(Setups), user.state(Keys).transactions
    setup = Setup(cloud.world.new_id(), user, provider, expected_generation, cloud.clock.now + limits.AI_SETUP_SECONDS)
    setups[setup.transaction] = setup
    own.append(setup.transaction)
    if len(own) > KEPT_SETUPS:
        del setups[own.popleft()]
    return setup


def pending_setup(cloud: CloudState, transaction: str) -> Setup:
    """The setup behind a link that still works. A refusal's status is the form's."""
    setup = cloud.world.state(Setups).get(transaction)
    if setup is None:
        raise Refusal("SETUP_NOT_FOUND", "There is no such link.", status=404)
    if reason := _CLOSED.get(setup.state(cloud.clock.now)):
        raise Refusal("SETUP_CLOSED", reason, status=410)
    return setup


def submit_form(cloud: CloudState, transaction: str, user: User | None, key: str) -> None:
    """Save the key that the signed-in user sent. A wrong user or a malformed key leaves the link usable."""
    cloud.journal.record("key-form", cloud.clock.now, userId=user and user.id)
    setup = pending_setup(cloud, transaction)
    if user is not setup.user:
        raise Refusal("SETUP_FORBIDDEN", "Sign in as the user who asked for this link.", status=403)
    key = key.strip()
    if not (0 < len(key) <= KEY_CHARACTERS and key.isprintable()):
        raise Refusal("INVALID_KEY", f"A key is one line of 1 to {KEY_CHARACTERS} characters.", status=400)
    slot = slot_of(setup.user, setup.provider)
    if slot.generation != setup.expected_generation:
        setup.outcome = "conflict"
        raise Refusal("SETUP_CLOSED", _CLOSED["conflict"], status=410)
    slot.save(key)
    setup.outcome = "completed"
