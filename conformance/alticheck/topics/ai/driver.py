"""One user's AI connections and key setups. Only a slot that was empty when the run began is ever touched."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.dialect.shapes import Shape
from alticheck.outcomes import Blocked, NoFixture, StartOver, Untested, Violation
from alticheck.protocol.references import objects
from alticheck.resources.clock import unix_seconds
from alticheck.resources.people import People, Person
from alticheck.resources.session import Connection, Session
from alticheck.topics.ai.slots import GENERATION, UNLISTED, Slot, holds_a_key, slots_in
from alticheck_contract import tool_named

MODELS = "ai.models.list"
CONNECTIONS = "ai.connections.list"
CHAT = "ai.chat"
SETUP = "ai.credentials.setup"
STATUS = "ai.credentials.status"
REMOVE = "ai.credentials.remove"

SETUP_URL = stated("setupUrl", "ai.setup-link", kinds.text)
TRANSACTION = Field(
    "transaction",
    kinds.text,
    ("transaction", "transactionid", "transaction.id", "txid", "setupid", "id", "*transaction*"),
    never=("*url", "provider*", "*status", "*state", "*at", "*message"),
)

_USUAL_PROVIDERS = ("openai", "anthropic")
_KEY_PREFIX = "sk-"
_CHECK_ENDINGS = (Blocked, Untested, StartOver, Violation)
_FRAGMENT = 4
_LONGEST_EXPIRY_SECONDS = 8 * 24 * 3600


@dataclass(frozen=True)
class Link:
    provider: str
    reply: Reply

    @property
    def url(self) -> str:
        return str(self.reply[SETUP_URL])

    def seconds_left(self, now: float | None) -> float | None:
        """How long the reply says that the link lasts. An expiry far from `now` comes from another clock."""
        for path, value in walk(self.reply.data):
            if kinds.integer(value) and is_named(path, ("expiresin*seconds", "expiresin", "ttlseconds")):
                return float(value)
            if now and is_named(path, ("expire*", "expiry", "validuntil")) and (end := unix_seconds(value)):
                return end - now if 0 < end - now < _LONGEST_EXPIRY_SECONDS else None
        return None


class Account:
    """One user's AI account. A `try_` method returns the reply; the others block the check if their call fails."""

    def __init__(self, connection: Connection, made: Person | None = None) -> None:
        self.connection = connection
        self.session = connection.session
        self.made = made
        """Set if the run made this user. Only then may the control API change their account."""
        self.keys: list[str] = []
        """Every key that the run has sent for this user, whether or not it was saved."""
        self._empty_at_first: dict[str, Slot] | None = None
        self._guesses_providers = False
        self._setup_connects = False
        """Set once a setup without a key has filled a real user's slot. No further one is sent."""

    def slots(self, listing: Reply | None = None) -> dict[str, Slot]:
        """By provider. One that the schema names, and that the listing nowhere mentions, is empty."""
        listing = listing or self.connection.call(CONNECTIONS)
        declared = [str(each) for each in self._declared_providers()]
        slots = dict(slots_in(listing.data, declared))
        if not slots and any(value for _, value in walk(listing.data) if kinds.array(value) and any(objects(value))):
            raise listing.not_found(GENERATION)
        said = listing.exchange.body.lower() + str(listing.data).lower()
        unlisted = [each for each in declared or _USUAL_PROVIDERS if each.lower() not in said]
        has_empty = any(each.is_empty for each in slots.values())
        slots |= dict.fromkeys(unlisted if declared or not has_empty else (), UNLISTED)
        if self._empty_at_first is None:
            self._guesses_providers = not declared and not has_empty
            surest_first = sorted(slots.items(), key=lambda each: each[1].generation > 0)
            self._empty_at_first = {provider: slot for provider, slot in surest_first if slot.is_empty}
            self.session.guard.ai_slots.update((self.connection.account, each) for each in self._empty_at_first)
        return slots

    def generations(self) -> dict[str, int]:
        """Of the slots that are or were in use."""
        return {provider: slot.generation for provider, slot in self.slots().items() if slot.generation}

    def connected(self) -> set[str]:
        return {provider for provider, slot in self.slots().items() if not slot.is_empty}

    @property
    def was_given_a_key(self) -> bool:
        """The run saves keys only for users that it made. Those sent for a real user were to be refused."""
        return bool(self.made and self.keys)

    def has_a_key(self) -> bool:
        """Whether there is a key that a reply could leak."""
        return self.was_given_a_key or (self.session.offers(CONNECTIONS) and bool(self.connected()))

    def shows_a_connection(self) -> bool:
        return any(each.says_connected for each in self.slots().values())

    def generation(self, provider: str) -> int:
        return self.generations().get(provider, 0)

    def free_slot(self) -> tuple[str, int]:
        """The provider and generation of a slot that holds no key of a real user's.

        A run uses only one slot, so that a broken server can spoil no more than that one.
        """
        slots = self.slots()
        for provider, first in list((self._empty_at_first or {}).items())[:1]:
            now = slots.get(provider, UNLISTED)
            if self.made or now.is_empty or now.looks_like(first):
                return provider, now.generation
        raise NoFixture(
            "no AI slot was empty when the run began, and a user's key is never touched",
            remedy="use an account with an empty slot, or give the controls `users` and `connections`",
        )

    def try_setup(self, provider: str, generation: int, **more: object) -> Reply:
        if self._setup_connects:
            raise _connecting_setup()
        with self.kept_empty(provider, generation):
            reply = self.connection.call(SETUP, {"provider": provider, "expectedGeneration": generation, **more})
            for value in leaves(reply.payload):
                if isinstance(value, str) and "://" in value:
                    self.session.secrets.add(value)
        return reply

    def try_free_setup(self) -> Link:
        provider, generation = self.free_slot()
        reply = self.try_setup(provider, generation)
        if reply.refused and self._guesses_providers:
            raise Untested("no provider's name is known", remedy=f"list empty slots, or name them in {SETUP}'s schema")
        return Link(provider, reply)

    @contextmanager
    def kept_empty(self, provider: str, generation: int) -> Iterator[None]:
        """A broken setup may fill a real user's empty slot. However the block ends, the slot is emptied again."""
        if self.made:
            yield
            return
        try:
            yield
        except BaseException:
            with suppress(*_CHECK_ENDINGS):
                self._empty_again(provider, generation)
            raise
        if self._empty_again(provider, generation):
            raise _connecting_setup()

    def _empty_again(self, provider: str, generation: int) -> bool:
        """True if there was something to remove. Until the slot is seen to be empty, the user is warned."""
        problems = self.session.problems
        warning = (
            f"a setup may have filled the AI slot `{provider}`, which was empty: remove its key in Cloud's settings"
        )
        if self.keys and warning not in problems:
            problems.append(warning)
        slot = after = self.slots().get(provider, UNLISTED)
        was_filled = not slot.is_empty and (slot.generation != generation or slot.says_connected)
        if was_filled:
            self._setup_connects = not self.keys
            problems += [warning] if warning not in problems else []
            with suppress(*_CHECK_ENDINGS):
                self.try_remove(provider, slot.generation)
                after = self.slots().get(provider, UNLISTED)
        if warning in problems and not (was_filled and (after == slot or after.says_connected)):
            problems.remove(warning)
        return was_filled

    def link(self) -> Link:
        link = self.try_free_setup()
        link.reply.require()
        return link

    def transaction(self, link: Link) -> str:
        if not link.reply.has(TRANSACTION):
            link.reply.learn(TRANSACTION, lambda each: self.connection.call(STATUS, {"transaction": each}).ok)
        return self.session.secrets.add(str(link.reply[TRANSACTION]))

    def try_status(self, link: Link) -> Reply:
        return self.connection.call(STATUS, {"transaction": self.transaction(link)})

    def try_remove(self, provider: str, generation: int) -> Reply:
        return self.connection.call(REMOVE, {"provider": provider, "expectedGeneration": generation})

    @property
    def person(self) -> Person:
        if self.made is None:
            self.session.control.need("users", "connections", "ai")
            self.session.guard.need("write")
        assert self.made
        return self.made

    def new_key(self) -> str:
        """A made-up key. Its rare letters keep a fragment of it from turning up by chance."""
        self.keys.append(_KEY_PREFIX + "".join(secrets.choice("GHJKQVWXZghjkqvwxz") for _ in range(40)))
        return self.session.secrets.add(self.keys[-1])

    def configure(self, **settings: object) -> None:
        self.session.control.request("ai", "PUT", f"/users/{self.person.user_id}/ai", settings)

    def give_key(self) -> str:
        """Connect a provider, or replace its key, and return its name."""
        provider = self.free_slot()[0]
        self.configure(entitled=True, keys={provider: self.new_key()})
        return provider

    def provider_log(self) -> dict[str, Any]:
        return self.session.control.request("ai", "GET", f"/users/{self.person.user_id}/ai")

    def provider_calls(self) -> int:
        return int(self.provider_log()["providerCalls"])

    def submit(self, link: Link, *, signed_in: "Account | None") -> bool:
        """Send a new key through the link's form, by the control API. The harness never opens a link itself."""
        user = signed_in.person.user_id if signed_in else None
        _ = self.person  # ends the check unless the run made this user
        body = {"setupUrl": link.url, "key": self.new_key(), "userId": user}
        return self.session.control.request("ai-form", "POST", "/ai-form", body).get("accepted") is True

    def shows_key(self, reply: Reply) -> bool:
        """Whether a reply holds a part of a key that the run gave, or something that looks like a part of another."""
        secret_parts = [key.removeprefix(_KEY_PREFIX) for key in self.keys]
        fragments = {part[at : at + _FRAGMENT] for part in secret_parts for at in range(len(part) - _FRAGMENT + 1)}
        said = str(reply.exchange.response)
        return any(each in said for each in fragments) or (reply.tool.short != CHAT and holds_a_key(reply.payload))

    def _declared_providers(self) -> list[object]:
        shapes = [
            Shape(self.session.catalogue.declared(tool_named(each)))["provider"] for each in (SETUP, REMOVE, CHAT)
        ]
        return next((each.choices for each in shapes if each.choices), [])


def _connecting_setup() -> Violation:
    return Violation(tool_named(SETUP), "ai.form-only", expected="no key yet", got="a connected slot")


def nothing_to_remove() -> Untested:
    return NoFixture(
        "the server removes nothing from an empty slot, and a user's key is never removed",
        remedy="give the controls `users`, `connections` and `ai` (--control-url)",
    )


def own_account(session: Session) -> Account:
    """The account of the identity that the run is acting as. Use it through `session.kept`."""
    is_made = session.owner.account != "owner" and session.kept(People).me().user_id in session.guard.made
    return Account(session.owner, session.kept(People).me() if is_made else None)


def can_make_accounts(session: Session) -> bool:
    return session.kept(People).can_make and session.control.has("ai")


def new_account(session: Session) -> Account:
    """A user with no key, in an organization of their own. This needs the control API."""
    person = session.kept(People).make(None, "owner")
    return Account(person.connection, person)


def any_account(session: Session) -> Account:
    """A new user where one can be made, so that the caller's own keys and fees are left alone."""
    return new_account(session) if can_make_accounts(session) else session.kept(own_account)
