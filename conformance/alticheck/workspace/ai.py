"""One user's AI connections and key setups. Only a slot that was empty when the run began is ever touched."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from alticheck.calls.connection import Connection
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.dialect.shapes import Shape
from alticheck.outcomes import NoFixture, Untested, Violation
from alticheck.protocol.references import objects
from alticheck.session import Session
from alticheck.workspace.clock import unix_seconds
from alticheck.workspace.people import People, Person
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
GENERATION = Field("generation", kinds.integer, ("generation", "*generation", "gen", "revision", "version", "epoch"))
PROVIDER_NAMES = ("provider", "providerid", "provider.id", "providername", "provider.name", "vendor")

_USUAL_PROVIDERS = ("openai", "anthropic")
_HOLDS_KEY = ("connected", "isconnected", "configured", "haskey", "hascredential*", "keypresent")
_EMPTY_STATES = ("empty", "none", "disconnected", "removed", "notconnected", "notconfigured", "unconfigured")
_KEY_FIELDS = (
    *("*apikey", "*secret", "*last4*", "*lastfour*", "*lastchars", "masked*", "*keymask*"),
    *(f"*key*{part}" for part in ("hint", "fix", "preview", "fragment", "tail", "ending")),
)
_KEY_LIKE = re.compile(r"(?<![\w-])(?:sk-[\w*.…-]{4,}|AIza[\w-]{8,})|[*•]{4,}\w{3,}|^(?:\.\.\.|…|[*•]+)\w{4,8}$")
_KEY_PREFIX = "sk-"
_FRAGMENT = 4
_SAME_CLOCK_SECONDS = 8 * 24 * 3600


def words_of(data: Any) -> dict[Path, object]:
    """The words and flags that tell a state, without ids, times and numbers."""
    is_word = kinds.matching(r"[A-Za-z][A-Za-z_ -]{0,40}")
    places = ((path, value) for path, value in walk(data) if not is_named(path, ("*id", "transaction")))
    return {path: value for path, value in places if kinds.boolean(value) or is_word(value)}


@dataclass(frozen=True)
class Slot:
    generation: int
    words: dict[Path, object]

    @property
    def says_connected(self) -> bool:
        return any(
            (value is True and is_named(path, _HOLDS_KEY))
            or (is_named(path, ("*state", "*status")) and str(value).lower() in ("connected", "configured", "active"))
            for path, value in self.words.items()
        )

    @property
    def is_empty(self) -> bool:
        """A removal may leave the generation above 0."""
        return self.generation == 0 or any(
            (value is False and is_named(path, _HOLDS_KEY))
            or (is_named(path, ("*state", "*status")) and is_named((str(value),), _EMPTY_STATES))
            for path, value in self.words.items()
        )


_UNLISTED = Slot(0, {})


@dataclass(frozen=True)
class Link:
    provider: str
    reply: Reply

    @property
    def url(self) -> str:
        return str(self.reply[SETUP_URL])

    def seconds_left(self, now: float | None) -> float | None:
        """How long the reply says that the link lasts. An expiry far from `now` is by some other clock."""
        for path, value in walk(self.reply.data):
            if kinds.integer(value) and is_named(path, ("expiresin*seconds", "expiresin", "ttlseconds")):
                return float(value)
            if now and is_named(path, ("expire*", "expiry", "validuntil")) and (end := unix_seconds(value)):
                return end - now if 0 < end - now < _SAME_CLOCK_SECONDS else None
        return None


class Account:
    """Plain methods are set-up, which blocks the check if it fails; `try_` ones give the reply."""

    def __init__(self, connection: Connection, made: Person | None = None) -> None:
        self.connection = connection
        self.session = connection.session
        self.made = made
        """Set if the run made this user, so that controls may be aimed at them."""
        self.keys: list[str] = []
        self._empty_at_first: dict[str, Slot] | None = None
        self._guessing = False
        self._setup_connects: bool | None = False if made else None

    def slots(self, listing: Reply | None = None) -> dict[str, Slot]:
        """By provider. One that the schema names, and that the listing nowhere mentions, is empty."""
        listing = listing or self.connection.call(CONNECTIONS)
        declared = [str(each) for each in self._declared_providers()]
        slots = dict(_listed_slots(listing.data, None, declared))
        if not slots and any(value for _, value in walk(listing.data) if kinds.array(value) and any(objects(value))):
            raise listing.not_found(GENERATION)
        said = listing.exchange.body.lower() + str(listing.data).lower()
        unlisted = [each for each in declared or _USUAL_PROVIDERS if each.lower() not in said]
        has_empty = any(each.generation == 0 for each in slots.values())
        slots |= dict.fromkeys(unlisted if declared or not has_empty else (), _UNLISTED)
        if self._empty_at_first is None:
            self._guessing = not declared and not has_empty
            self._empty_at_first = {k: v for k, v in slots.items() if v.generation == 0 and not v.says_connected}
            self.session.guard.ai_slots.update((self.connection.account, each) for each in self._empty_at_first)
        return slots

    def generations(self) -> dict[str, int]:
        """Of the slots that are or were in use."""
        return {provider: slot.generation for provider, slot in self.slots().items() if slot.generation}

    def connected(self) -> set[str]:
        return {provider for provider, slot in self.slots().items() if not slot.is_empty}

    def generation(self, provider: str) -> int:
        return self.generations().get(provider, 0)

    def free_slot(self) -> tuple[str, int]:
        """The provider and generation of a slot that holds no key of a real user's."""
        slots = self.slots()
        for provider, first in (self._empty_at_first or {}).items():
            now = slots.get(provider, _UNLISTED)
            if self.made or (now.generation == 0 and not now.says_connected):
                return provider, now.generation
            if now.words == first.words and len(first.words) > 1:  # a removal may raise an empty slot's generation
                return provider, now.generation
        raise NoFixture(
            "no AI slot was empty when the run began, and a user's key is never touched",
            remedy="use an account with an empty slot, or give the controls `users` and `connections`",
        )

    def try_setup(self, provider: str, generation: int, **more: Any) -> Reply:
        reply = self.connection.call(SETUP, {"provider": provider, "expectedGeneration": generation, **more})
        for value in leaves(reply.payload):
            if isinstance(value, str) and "://" in value:
                self.session.secrets.add(value)
        return reply

    def try_free_setup(self) -> Link:
        self._require_inert_setup()
        provider, generation = self.free_slot()
        reply = self.try_setup(provider, generation)
        if reply.succeeded and self._setup_connects is None:
            self._setup_connects = self.slots().get(provider, _UNLISTED).says_connected
            self._require_inert_setup()
        if reply.refused and self._guessing:
            raise Untested("no provider's name is known", remedy=f"list empty slots, or name them in {SETUP}'s schema")
        return Link(provider, reply)

    def _require_inert_setup(self) -> None:
        """A setup that fills its slot would use up the caller's empty ones before its own check ran."""
        if self._setup_connects:
            raise Violation(tool_named(SETUP), "ai.form-only", expected="no key yet", got="a connected slot")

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
        """No key of any provider's. Its letters keep a fragment of it from turning up by chance."""
        self.keys.append(_KEY_PREFIX + "".join(secrets.choice("GHJKQVWXZghjkqvwxz") for _ in range(40)))
        return self.session.secrets.add(self.keys[-1])

    def configure(self, **settings: Any) -> None:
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
        """Have the control send a new key through the link's form. The harness never opens a link itself."""
        user = signed_in.person.user_id if signed_in else None
        _ = self.person
        body = {"setupUrl": link.url, "key": self.new_key(), "userId": user}
        return self.session.control.request("ai-form", "POST", "/ai-form", body).get("accepted") is True

    def shows_key(self, reply: Reply) -> bool:
        """Whether a reply holds a part of a key that the run gave, or what is plainly a part of another."""
        secret_parts = [key.removeprefix(_KEY_PREFIX) for key in self.keys]
        fragments = {part[at : at + _FRAGMENT] for part in secret_parts for at in range(len(part) - _FRAGMENT + 1)}
        said = str(reply.exchange.response)
        if any(each in said for each in fragments):
            return True
        places = [(key, v) for node in objects(reply.payload) for key, v in node.items() if isinstance(v, str)]
        return reply.tool.short != CHAT and any(
            _KEY_LIKE.search(value) or (is_named((key,), _KEY_FIELDS) and re.fullmatch(r"\W*[\w-]{3,}\W*", value))
            for key, value in places
            if value.strip("[]<>").lower() not in ("redacted", "hidden", "none") and not value.endswith(("-...", "-…"))
        )

    def _declared_providers(self) -> list[Any]:
        shapes = [
            Shape(self.session.catalogue.declared(tool_named(each)))["provider"] for each in (SETUP, REMOVE, CHAT)
        ]
        return next((each.choices for each in shapes if each.choices), [])


def _listed_slots(data: Any, key: str | None, declared: list[str]) -> Iterator[tuple[str, Slot]]:
    """Slots are items of a list, or members of a mapping by provider."""
    if kinds.array(data):
        for item in data:
            yield from _listed_slots(item, None, declared)
    elif kinds.mapping(data):
        places = list(walk(data))
        named = [v for path, v in places if len(path) <= 2 and kinds.text(v) and is_named(path, PROVIDER_NAMES)]
        own = [v for name, v in data.items() if v in declared or (kinds.text(v) and name in ("id", "name"))]
        numbers = [
            v for name in GENERATION.names for path, v in places if is_named(path, (name,)) and str(v).isdecimal()
        ]
        has_own_number = any(is_named((name,), GENERATION.names) for name in data)
        is_slot = any(is_named((name,), PROVIDER_NAMES) for name in data) or any(v in declared for v in own)
        providers = [*named, *own, *([key] if key else [])] if is_slot or has_own_number else []
        if providers and numbers and not any(kinds.array(v) and any(objects(v)) and not is_slot for v in data.values()):
            yield providers[0], Slot(int(numbers[0]), words_of(data))
            return
        for name, value in data.items():
            yield from _listed_slots(value, name, declared)


def nothing_to_remove() -> Untested:
    return NoFixture(
        "the server removes nothing from an empty slot, and a user's key is never removed",
        remedy="give the controls `users`, `connections` and `ai` (--control-url)",
    )


def own_account(session: Session) -> Account:
    """The account of the run's present identity. Use it through `session.kept`."""
    is_made = session.owner.account != "owner" and session.kept(People).me().user_id in session.guard.made
    return Account(session.owner, session.kept(People).me() if is_made else None)


def can_make_accounts(session: Session) -> bool:
    return session.kept(People).can_make and session.control.has("ai")


def new_account(session: Session) -> Account:
    """A user with no key, in an organization of their own. This takes the control API."""
    person = session.kept(People).make(None, "owner")
    return Account(person.connection, person)


def any_account(session: Session) -> Account:
    """A new user where one can be made, so that the caller's own keys and fees are left alone."""
    return new_account(session) if can_make_accounts(session) else session.kept(own_account)
