"""One user's AI connections and key setups. Only a slot that was empty when the run began is ever touched."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.dialect.shapes import Shape
from alticheck.outcomes import Blocked, NoFixture, StartOver, Untested, Violation
from alticheck.protocol.references import objects
from alticheck.resources.clock import unix_seconds
from alticheck.resources.people import People, Person
from alticheck.resources.session import Connection, Session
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
_OF_THE_SLOT = ("connection", "credential", "key", "apikey", "slot")
_KEY_IS = ("present", "set", "saved", "stored", "exists", "configured")
_HOLDS_KEY = (
    *("connected", "isconnected", "configured", "isconfigured", "has*key", "hascredential*", "hassecret"),
    *(f"{thing}{joint}{word}" for thing in ("*key", "credential") for joint in ("", ".") for word in _KEY_IS),
)
_STATES = ("state", "status", *(f"{of}{name}" for of in _OF_THE_SLOT for name in ("state", "status")))
_EMPTY_STATES = (
    *("empty", "none", "disconnected", "removed", "deleted", "cleared", "absent", "missing", "unset", "vacant"),
    *("notconnected", "unconnected", "notconfigured", "unconfigured", "notset", "notsetup", "nokey"),
)
_LEFT_BY_A_KEY = (
    "*fingerprint",
    "keyid",
    "credentialid",
    "*hint",
    "lasterror*",
    "error",
    "*verifiedat",
    "*validatedat",
)
_KEY_FIELDS = (
    *("*apikey", "*secret", "*last4*", "*lastfour*", "*lastchars", "masked*", "*keymask*"),
    *(f"*key*{part}" for part in ("hint", "fix", "preview", "fragment", "tail", "ending")),
)
_KEY_LIKE = re.compile(r"(?<![\w-])(?:sk-[\w*.…-]{4,}|AIza[\w-]{8,})|[*•]{4,}\w{3,}|^(?:\.\.\.|…|[*•]+)\w{4,8}$")
_KEY_PREFIX = "sk-"
_STOPS = (Blocked, Untested, StartOver, Violation)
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
    traces: frozenset[Path] = frozenset()
    """The fields that hold something which only a key would leave, such as its last characters."""

    @property
    def says_connected(self) -> bool:
        return any(
            (value is True and is_named(path, _HOLDS_KEY))
            or (is_named(path, ("*state", "*status")) and str(value).lower() in ("connected", "configured", "active"))
            for path, value in self.words.items()
        )

    @property
    def is_empty(self) -> bool:
        """Whether it surely has no key. A removal may leave the generation above 0, and then all else has to agree."""
        if self.says_connected or self.traces:
            return False
        own = {path: value for path, value in self.words.items() if len(path) == 1 or is_named(path[:1], _OF_THE_SLOT)}
        signs = [value is False for path, value in own.items() if is_named(path, _HOLDS_KEY)]
        signs += [is_named((str(value),), _EMPTY_STATES) for path, value in own.items() if is_named(path, _STATES)]
        return self.generation == 0 or (bool(signs) and all(signs))


def slot_in(data: Any, generation: int) -> Slot:
    traces = (
        path
        for path, value in walk(data)
        if is_named(path, (*_KEY_FIELDS, *_LEFT_BY_A_KEY))
        and value
        and not is_named(path, ("setup*", "*format*", "expected*", "requires*", "*prefix"))
        and not is_named((str(value),), _EMPTY_STATES)
    )
    return Slot(generation, words_of(data), frozenset(traces if generation else ()))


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
        self._setup_connects = False
        """Once a plain setup has filled a real user's slot, no further one is sent."""

    def slots(self, listing: Reply | None = None) -> dict[str, Slot]:
        """By provider. One that the schema names, and that the listing nowhere mentions, is empty."""
        listing = listing or self.connection.call(CONNECTIONS)
        declared = [str(each) for each in self._declared_providers()]
        slots = dict(_listed_slots(listing.data, None, declared))
        if not slots and any(value for _, value in walk(listing.data) if kinds.array(value) and any(objects(value))):
            raise listing.not_found(GENERATION)
        said = listing.exchange.body.lower() + str(listing.data).lower()
        unlisted = [each for each in declared or _USUAL_PROVIDERS if each.lower() not in said]
        has_empty = any(each.is_empty for each in slots.values())
        slots |= dict.fromkeys(unlisted if declared or not has_empty else (), _UNLISTED)
        if self._empty_at_first is None:
            self._guessing = not declared and not has_empty
            surest_first = sorted(slots.items(), key=lambda each: each[1].generation > 0)
            self._empty_at_first = {provider: slot for provider, slot in surest_first if slot.is_empty}
            self.session.guard.ai_slots.update((self.connection.account, each) for each in self._empty_at_first)
        return slots

    def generations(self) -> dict[str, int]:
        """Of the slots that are or were in use."""
        return {provider: slot.generation for provider, slot in self.slots().items() if slot.generation}

    def connected(self) -> set[str]:
        return {provider for provider, slot in self.slots().items() if not slot.is_empty}

    def has_a_key(self) -> bool:
        """Whether a reply could show one."""
        return bool(self.keys) or (self.session.offers(CONNECTIONS) and bool(self.connected()))

    def shows_a_connection(self) -> bool:
        return any(each.says_connected for each in self.slots().values())

    def generation(self, provider: str) -> int:
        return self.generations().get(provider, 0)

    def free_slot(self) -> tuple[str, int]:
        """The provider and generation of a slot that holds no key of a real user's.

        A run keeps to one slot: if what it does there leaves doubt about a key, no further one is spoilt.
        """
        slots = self.slots()
        for provider, first in list((self._empty_at_first or {}).items())[:1]:
            now = slots.get(provider, _UNLISTED)
            tells_a_state = any(is_named(path, _STATES) for path in first.words)
            looks_the_same = now.words == first.words and not now.traces
            if self.made or now.is_empty or (looks_the_same and (tells_a_state or now.generation == first.generation)):
                return provider, now.generation
        raise NoFixture(
            "no AI slot was empty when the run began, and a user's key is never touched",
            remedy="use an account with an empty slot, or give the controls `users` and `connections`",
        )

    def try_setup(self, provider: str, generation: int, **more: Any) -> Reply:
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
        if reply.refused and self._guessing:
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
            with suppress(*_STOPS):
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
        slot = after = self.slots().get(provider, _UNLISTED)
        was_filled = not slot.is_empty and (slot.generation != generation or slot.says_connected)
        if was_filled:
            self._setup_connects = not self.keys
            problems += [warning] if warning not in problems else []
            with suppress(*_STOPS):
                self.try_remove(provider, slot.generation)
                after = self.slots().get(provider, _UNLISTED)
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
            yield providers[0], slot_in(data, int(numbers[0]))
            return
        for name, value in data.items():
            yield from _listed_slots(value, name, declared)


def _connecting_setup() -> Violation:
    return Violation(tool_named(SETUP), "ai.form-only", expected="no key yet", got="a connected slot")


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
