"""Models, and chats with them. A chat can cost the user money, so it takes the cheapest model and effort."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.dialect.shapes import Shape
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked, NoFixture, Untested
from alticheck.resources.session import Session
from alticheck.topics.ai.driver import CHAT, CONNECTIONS, MODELS, Account, any_account, own_account
from alticheck.topics.ai.slots import PROVIDER_NAMES
from alticheck.topics.prices import EFFORT_TIERS, MODEL_TIERS, price_in, says_unusable, tier_of
from alticheck_contract import tool_named
from alticheck_contract.codes import AI_EFFORT_NOT_ALLOWED, AI_POLICY

GREETING = "Reply with the word ok."

MODEL_ID = Field("modelId", kinds.text, ("modelid", "id", "model", "model.id", "slug", "name"), never=PROVIDER_NAMES)
PROVIDER = Field("provider", kinds.text, PROVIDER_NAMES, by_elimination=False)
EFFORTS = stated("efforts", "ai.exact-model", kinds.array)
DEFAULT_EFFORT = stated("defaultEffort", "ai.exact-model")

_NOT_FOR_THIS_ACCOUNT = re.compile(r"entitle|subscription|billing|quota|credit|payment", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(
    r"(?:output|answer|reply|response|completion).{0,40}(?:limit|too.?l|exceed|truncat|over\b)"
    r"|(?:exceed|max|truncat|incomplete|partial).{0,30}(?:output|answer|reply|response|completion)|max.?tokens",
    re.IGNORECASE,
)
_ABOUT_INPUT = re.compile(r"input|context|messages|prompt|request.{0,12}(?:too|size|exceed)", re.IGNORECASE)
_PROVIDER_FAILED = re.compile(
    r"upstream|context.?window|provider(?:.?call|.?request)?.{0,5}(?:error|fail|time|overload|returned)", re.IGNORECASE
)
_BILLIONS_OF_WEIGHTS = re.compile(r"\b(\d+(?:\.\d+)?)b\b", re.IGNORECASE)
_PRICE = f"{MODELS}:models.price"
_FAR_MORE = 10
_MODELS_TO_TRY = 4
_FORMS_TO_TRY = 6


@dataclass(frozen=True)
class Model:
    node: Node

    @property
    def provider(self) -> str:
        return str(self.node[PROVIDER])

    @property
    def id(self) -> str:
        return str(self.node[MODEL_ID])

    @property
    def efforts(self) -> list[object]:
        """Lowest first."""
        return by_effort([_effort(each) for each in self.node[EFFORTS]])

    @property
    def lowest_effort(self) -> object:
        return next(iter(self.efforts), OMIT)

    @property
    def default_effort(self) -> object:
        """A model that takes no effort may leave it out."""
        return _effort(self.node[DEFAULT_EFFORT] if self.efforts else self.node.get(DEFAULT_EFFORT))

    @property
    def price(self) -> float | None:
        return price_in(self.node.data, self.node.dialect.configured.get(_PRICE))

    @property
    def tier(self) -> int:
        about = {key: value for key, value in self.node.data.items() if not is_named((key,), ("*effort*", "provider"))}
        return tier_of({key: value for key, value in walk(about) if kinds.text(value)}, MODEL_TIERS)

    @property
    def cost_order(self) -> tuple[bool, float, int, float, bool]:
        """By price, then by name and size. A model that takes efforts reasons, which is billed as output."""
        size = _BILLIONS_OF_WEIGHTS.search(str(self.node.get(MODEL_ID)))
        return (
            self.price is None,
            self.price or 0,
            self.tier,
            float(size[1] if size else "inf"),
            bool(self.node.get(EFFORTS)),
        )

    def costs_far_more_than(self, other: "Model") -> bool:
        if self.price is None or other.price is None:
            return self.tier > max(other.tier, 1)
        return self.price > _FAR_MORE * other.price


def by_effort(efforts: Sequence[object]) -> list[object]:
    """Lowest first. Unfamiliar words keep their order, as servers mostly list efforts from low to high."""
    return sorted(
        efforts, key=lambda each: (tier_of(each, EFFORT_TIERS), int(str(each)) if str(each).isdecimal() else 0)
    )


def _effort(item: object) -> object:
    if not isinstance(item, dict):
        return item
    return next((item[key] for key in ("effort", "id", "value", "name") if key in item), next(leaves(item), None))


def models_in(listing: Reply) -> list[Model]:
    """Cheapest first."""
    models = (Model(Node(each, listing.tool, listing.dialect, {}, "models.")) for each in _models(listing.data, {}))
    return sorted(models, key=lambda each: each.cost_order)


def _models(data: object, above: Arguments, key: str = "", *, listed: bool = False) -> Iterator[Arguments]:
    """Models may be grouped by provider, in a list or a mapping."""
    if isinstance(data, list):
        for item in data:
            yield from _models(item, above, key, listed=is_named((key,), ("*models",)))
    elif isinstance(data, dict):
        is_group = any(kinds.array(value) and is_named((name,), ("*models",)) for name, value in data.items())
        is_flat = not any(isinstance(value, dict | list) for value in data.values())
        if not is_group and (data.keys() & {EFFORTS.key, DEFAULT_EFFORT.key, "modelId"} or (listed and is_flat)):
            named = any(is_named(path, PROVIDER_NAMES) for path, _ in walk(data))
            yield data if named else {"provider": above.get("provider", key), **data}
            return
        names = [v for hint in (*PROVIDER_NAMES, "id", "name") for k, v in data.items() if is_named((k,), (hint,))]
        group = {"provider": names[0] if names else key} if is_group else above
        for name, value in data.items():
            yield from _models(value, group, name)


def longest_text_bytes(reply: Reply) -> int:
    return max((len(each.encode(errors="replace")) for each in leaves(reply.data) if isinstance(each, str)), default=0)


def met_the_output_limit(reply: Reply) -> bool:
    said = reply.error.text[:2000] if reply.error else ""
    return bool(_OUTPUT_LIMIT.search(said)) and not _ABOUT_INPUT.search(said)


def failed_at_the_provider(reply: Reply) -> bool:
    """Whether the error says that the server took the input, and passed it on."""
    return met_the_output_limit(reply) or bool(reply.error and _PROVIDER_FAILED.search(reply.error.text[:2000]))


def _unanswered_chats(session: Session) -> set[str]:
    """The chats that got no answer, but may have been billed."""
    return set()


class Chat:
    """Chats of one account. A user whom the run made is given a key; anyone else needs their own."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.shape = Shape(account.session.catalogue.declared(tool_named(CHAT)))
        if account.made and account.session.control.has("ai"):
            account.give_key()
        self.models = models_in(account.connection.call(MODELS))
        self._message_form = 0
        self._has_opened = False
        self.effort: object = OMIT
        self.model, self.first_reply = self._find_a_working_model()
        """A model that answers, and its answer to one small message."""
        self._has_opened = True

    def messages(self, texts: Sequence[str], roles: Sequence[str] = ("user",)) -> list[object]:
        return [self._message_forms(text, roles[at % len(roles)])[self._message_form] for at, text in enumerate(texts)]

    def context(self, text: str) -> object:
        return next(islice(self.shape["context"].carrying(text), self._context_form, None))

    def arguments(self, **changes: object) -> Arguments:
        usual = {"provider": self.model.provider, "modelId": self.model.id, "messages": self.messages([GREETING])}
        return {name: each for name, each in (usual | {"effort": self.effort} | changes).items() if each is not OMIT}

    def send(self, **changes: object) -> Reply:
        arguments = self.arguments(**changes)
        return self.once(arguments, lambda: self.account.connection.call(CHAT, arguments))

    def once(self, arguments: Mapping[str, object], send: Callable[[], Reply]) -> Reply:
        """Send a chat, unless the same one may have been billed before without an answer."""
        session, tool = self.account.session, tool_named(CHAT)
        # Every user whom the run makes opens with the same chat.
        key = json.dumps([self._has_opened and self.account.made and self.account.made.user_id, arguments], default=str)
        if key in session.kept(_unanswered_chats):
            raise Blocked("the same chat failed before and may have been billed, so it is not sent again", needs=tool)
        earlier, reply = session.record.last_reply(tool), None
        try:
            reply = send()
        except Blocked:
            reply = session.record.last_reply(tool)
            if reply is None or reply is earlier or not met_the_output_limit(reply):
                raise
        finally:
            last = reply or session.record.last_reply(tool)
            is_free = self.account.made and last and last.interrupted  # a made-up key costs nothing
            if last and last is not earlier and _may_be_billed(last) and not is_free:
                session.kept(_unanswered_chats).add(key)
        if reply.error and reply.error.kind not in ("refusal", "crash") and not met_the_output_limit(reply):
            raise Blocked(f"a chat got {reply.describe()}, which is no refusal: it may have been billed", needs=tool)
        return reply

    def send_valid(self, **changes: object) -> Reply:
        """For a chat that has to succeed, unless a real user's policy or plan stands in its way."""
        reply = self.send(**changes)
        if self._is_ruled_out(reply):
            raise _ruled_out()
        return reply

    def _is_ruled_out(self, reply: Reply) -> bool:
        if self.account.made or reply.error is None or met_the_output_limit(reply):
            return False
        return reply.has_code(*AI_POLICY) or (reply.refused and bool(_NOT_FOR_THIS_ACCOUNT.search(reply.error.text)))

    def _message_forms(self, text: str, role: str = "user") -> list[object]:
        item = self.shape["messages"].items
        if item.properties or "string" in item.types:
            return list(islice(item.carrying(text, role), _FORMS_TO_TRY))
        parts = [{"type": "text", "text": text}]
        return [{"role": role, "content": text}, {"role": role, "text": text}, {"role": role, "content": parts}, text]

    def _usable_models(self) -> list[Model]:
        usable = [each for each in self.models if not says_unusable(each.node.data)]
        connected = self.account.connected() if self.account.session.offers(CONNECTIONS) else None
        usable = [each for each in usable if connected is None or each.provider in connected]
        if usable:
            return usable[:_MODELS_TO_TRY]
        stop = (
            Untested if self.account.was_given_a_key or (connected and self.account.shows_a_connection()) else NoFixture
        )
        raise stop(
            "no model is on offer with a key of the user's",
            remedy="connect a provider in Cloud's settings, or give the controls `users`, `connections` and `ai`",
        )

    def _find_a_working_model(self) -> tuple[Model, Reply]:
        refusals = []
        for model, form in product(self._usable_models(), range(len(self._message_forms("")))):
            self.model, self._message_form = model, form
            for self.effort in model.efforts or [OMIT]:
                if not (reply := self.send()).has_code(AI_EFFORT_NOT_ALLOWED):
                    break
            if reply.ok or _may_be_billed(reply):
                return model, reply
            refusals.append((model, reply))
        if any(self._is_ruled_out(reply) for _, reply in refusals):
            raise _ruled_out()
        if not refusals or not self.shape["messages"].items.properties:
            raise self._unknown_form("messages")
        self._message_form, self.effort = 0, refusals[0][0].lowest_effort
        return refusals[0]

    @cached_property
    def _context_form(self) -> int:
        shape = self.shape["context"]
        forms = list(islice(shape.carrying("A note."), _FORMS_TO_TRY))
        if shape.types == ["string"] or (len(forms) == 1 and shape.accepts(forms[0])):
            return 0
        for index, form in enumerate(forms):
            if shape.accepts(form) and not (reply := self.send_valid(context=form)).refused:
                reply.require()
                return index
        raise self._unknown_form("context")

    def _unknown_form(self, name: str) -> Blocked:
        return Blocked(
            f"cannot tell which form of `{name}` {CHAT} takes",
            needs=tool_named(CHAT),
            remedy="describe it in the tool's input schema",
        )


def _may_be_billed(reply: Reply) -> bool:
    return not reply.succeeded and (not reply.refused or failed_at_the_provider(reply))


def _ruled_out() -> Untested:
    return Untested("the account's AI policy or plan rules this chat out", remedy="use an account that may chat")


def own_chat(session: Session) -> Chat:
    """Use it through `session.kept`, so that its first chat is paid for once."""
    return Chat(session.kept(own_account))


def any_chat(session: Session) -> Chat:
    """Use it through `session.kept`. Checks share it, so none may change its user's settings."""
    account = any_account(session)
    return Chat(account) if account.made else session.kept(own_chat)
