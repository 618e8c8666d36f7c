"""Reading the list of AI connections. A user has one slot for each provider, which may hold a key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from alticheck.dialect import Field, kinds
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.protocol.references import objects

GENERATION = Field("generation", kinds.integer, ("generation", "*generation", "gen", "revision", "version", "epoch"))
PROVIDER_NAMES = ("provider", "providerid", "provider.id", "providername", "provider.name", "vendor")

_SLOT_NAMES = ("connection", "credential", "key", "apikey", "slot")
_PRESENT = ("present", "set", "saved", "stored", "exists", "configured")
_HOLDS_KEY = (
    *("connected", "isconnected", "configured", "isconfigured", "has*key", "hascredential*", "hassecret"),
    *(f"{thing}{joint}{word}" for thing in ("*key", "credential") for joint in ("", ".") for word in _PRESENT),
)
_STATES = ("state", "status", *(f"{of}{name}" for of in _SLOT_NAMES for name in ("state", "status")))
_EMPTY_STATES = (
    *("empty", "none", "disconnected", "removed", "deleted", "cleared", "absent", "missing", "unset", "vacant"),
    *("notconnected", "unconnected", "notconfigured", "unconfigured", "notset", "notsetup", "nokey"),
)
_KEY_TRACES = ("*fingerprint", "keyid", "credentialid", "*hint", "lasterror*", "error", "*verifiedat", "*validatedat")
_KEY_FIELDS = (
    *("*apikey", "*secret", "*last4*", "*lastfour*", "*lastchars", "masked*", "*keymask*"),
    *(f"*key*{part}" for part in ("hint", "fix", "preview", "fragment", "tail", "ending")),
)
_KEY_LIKE = re.compile(r"(?<![\w-])(?:sk-[\w*.…-]{4,}|AIza[\w-]{8,})|[*•]{4,}\w{3,}|^(?:\.\.\.|…|[*•]+)\w{4,8}$")


def words_of(data: object) -> dict[Path, object]:
    """The words and flags that describe a state, without ids, times and numbers."""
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
        """Whether it surely has no key. After a removal the generation may be above 0: then every flag must say so."""
        if self.says_connected or self.traces:
            return False
        own = {path: value for path, value in self.words.items() if len(path) == 1 or is_named(path[:1], _SLOT_NAMES)}
        signs = [value is False for path, value in own.items() if is_named(path, _HOLDS_KEY)]
        signs += [is_named((str(value),), _EMPTY_STATES) for path, value in own.items() if is_named(path, _STATES)]
        return self.generation == 0 or (bool(signs) and all(signs))

    def looks_like(self, earlier: "Slot") -> bool:
        """Whether nothing shows that a key was added since. Without a state word, the generation has to tell."""
        has_state = any(is_named(path, _STATES) for path in earlier.words)
        return self.words == earlier.words and not self.traces and (has_state or self.generation == earlier.generation)


def slot_in(data: object, generation: int) -> Slot:
    traces = (
        path
        for path, value in walk(data)
        if is_named(path, (*_KEY_FIELDS, *_KEY_TRACES))
        and value
        and not is_named(path, ("setup*", "*format*", "expected*", "requires*", "*prefix"))
        and not is_named((str(value),), _EMPTY_STATES)
    )
    return Slot(generation, words_of(data), frozenset(traces if generation else ()))


UNLISTED = Slot(0, {})


def slots_in(data: object, declared: list[str], key: str | None = None) -> Iterator[tuple[str, Slot]]:
    """Each provider with its slot. Slots are items of a list, or values of a mapping by provider."""
    if isinstance(data, list):
        for item in data:
            yield from slots_in(item, declared)
    elif isinstance(data, dict):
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
            yield from slots_in(value, declared, name)


def holds_a_key(data: object) -> bool:
    """Whether some text looks like a key or a part of one, or stands in a field that is named so."""
    texts = [(key, value) for node in objects(data) for key, value in node.items() if isinstance(value, str)]
    return any(
        _KEY_LIKE.search(value) or (is_named((key,), _KEY_FIELDS) and re.fullmatch(r"\W*[\w-]{3,}\W*", value))
        for key, value in texts
        if value.strip("[]<>").lower() not in ("redacted", "hidden", "none") and not value.endswith(("-...", "-…"))
    )
