"""Models, and chats with them. A chat that succeeds can cost the user money."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

from alticheck.calls.connection import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.dialect.shapes import Shape
from alticheck.outcomes import Blocked, NoFixture, Untested
from alticheck.session import Session
from alticheck.workspace.ai import CHAT, CONNECTIONS, MODELS, PROVIDER_NAMES, Account, any_account, own_account
from alticheck_contract import tool_named
from alticheck_contract.codes import AI_POLICY

GREETING = "Reply with the word ok."

MODEL_ID = Field("modelId", kinds.text, ("modelid", "id", "model", "model.id", "slug", "name"), never=PROVIDER_NAMES)
PROVIDER = Field("provider", kinds.text, PROVIDER_NAMES, by_elimination=False)
EFFORTS = stated("efforts", "ai.exact-model", kinds.array)
DEFAULT_EFFORT = stated("defaultEffort", "ai.exact-model")

_NOT_FOR_THIS_ACCOUNT = re.compile(r"entitle|subscription|billing|quota|credit|payment", re.IGNORECASE)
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
    def efforts(self) -> list[Any]:
        return [_effort(each) for each in self.node[EFFORTS]]

    @property
    def default_effort(self) -> Any:
        """A model that takes no effort may leave it out."""
        return _effort(self.node[DEFAULT_EFFORT] if self.efforts else self.node.get(DEFAULT_EFFORT))

    @property
    def says_unusable(self) -> bool:
        flags = ("available", "allowed", "enabled", "usable", "connected")
        return any(value is False and is_named(path, flags) for path, value in walk(self.node.data))


def _effort(item: Any) -> Any:
    if not kinds.mapping(item):
        return item
    return next((item[key] for key in ("effort", "id", "value", "name") if key in item), next(leaves(item), None))


def models_in(listing: Reply) -> list[Model]:
    return [Model(Node(each, listing.tool, listing.dialect, {}, "models.")) for each in _models(listing.data, {})]


def _models(data: Any, above: dict[str, Any], key: str = "", *, listed: bool = False) -> Iterator[dict[str, Any]]:
    """Models may be grouped by provider, in a list or a mapping."""
    if kinds.array(data):
        for item in data:
            yield from _models(item, above, key, listed=is_named((key,), ("*models",)))
    elif kinds.mapping(data):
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


class Chat:
    """Chats of one account. A user whom the run made is given a key; anyone else needs their own."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.shape = Shape(account.session.catalogue.declared(tool_named(CHAT)))
        if account.made and account.session.control.has("ai"):
            account.give_key()
        self.models = models_in(account.connection.call(MODELS))
        self._message_form = 0
        self.model, self.first_reply = self._open()
        """A model that answers, and its answer to one small message."""

    def messages(self, texts: Sequence[str], roles: Sequence[str] = ("user",)) -> list[Any]:
        return [self._message_forms(text, roles[at % len(roles)])[self._message_form] for at, text in enumerate(texts)]

    def context(self, text: str) -> Any:
        return next(islice(self.shape["context"].carrying(text), self._context_form, None))

    def arguments(self, **changes: Any) -> dict[str, Any]:
        usual = {"provider": self.model.provider, "modelId": self.model.id, "messages": self.messages([GREETING])}
        return {name: value for name, value in (usual | changes).items() if value is not OMIT}

    def send(self, **changes: Any) -> Reply:
        return self.account.connection.call(CHAT, self.arguments(**changes))

    def send_valid(self, **changes: Any) -> Reply:
        """For a chat that has to succeed, unless a real user's policy or plan stands in its way."""
        reply = self.send(**changes)
        if self._is_ruled_out(reply):
            raise _ruled_out()
        return reply

    def _is_ruled_out(self, reply: Reply) -> bool:
        if self.account.made or reply.error is None:
            return False
        return reply.has_code(*AI_POLICY) or (reply.refused and bool(_NOT_FOR_THIS_ACCOUNT.search(reply.error.text)))

    def _message_forms(self, text: str, role: str = "user") -> list[Any]:
        item = self.shape["messages"].items
        if item.properties or "string" in item.types:
            return list(islice(item.carrying(text, role), _FORMS_TO_TRY))
        parts = [{"type": "text", "text": text}]
        return [{"role": role, "content": text}, {"role": role, "text": text}, {"role": role, "content": parts}, text]

    def _usable_models(self) -> list[Model]:
        usable = [each for each in self.models if not each.says_unusable]
        if usable and self.account.session.offers(CONNECTIONS):
            connected = self.account.connected()
            usable = [each for each in usable if each.provider in connected]
        if not usable:
            raise NoFixture(
                "no model is on offer with a key of the user's",
                remedy="connect a provider in Cloud's settings, or give the controls `users`, `connections` and `ai`",
            )
        return sorted(usable, key=lambda each: not each.efforts)[:_MODELS_TO_TRY]

    def _open(self) -> tuple[Model, Reply]:
        refusals = []
        for model, form in product(self._usable_models(), range(len(self._message_forms("")))):
            self.model, self._message_form = model, form
            reply = self.send()
            if reply.ok:
                return self.model, reply
            refusals.append((self.model, reply))
            if not reply.refused:
                break
        if any(self._is_ruled_out(reply) for _, reply in refusals):
            raise _ruled_out()
        if not refusals or not self.shape["messages"].items.properties:
            raise self._unknown_form("messages")
        self._message_form = 0
        return refusals[0]

    @cached_property
    def _context_form(self) -> int:
        shape = self.shape["context"]
        forms = list(islice(shape.carrying("A note."), _FORMS_TO_TRY))
        if shape.types == ["string"] or (len(forms) == 1 and shape.accepts(forms[0])):
            return 0
        for index, form in enumerate(forms):
            if shape.accepts(form) and self.send_valid(context=form).ok:
                return index
        raise self._unknown_form("context")

    def _unknown_form(self, name: str) -> Blocked:
        return Blocked(
            f"cannot tell which form of `{name}` {CHAT} takes",
            needs=tool_named(CHAT),
            remedy="describe it in the tool's input schema",
        )


def _ruled_out() -> Untested:
    return NoFixture("the account's AI policy or plan rules this chat out", remedy="use an account that may chat")


def own_chat(session: Session) -> Chat:
    """Use it through `session.kept`, so that its first chat is paid for once."""
    return Chat(session.kept(own_account))


def any_chat(session: Session) -> Chat:
    """Use it through `session.kept`. Its user's settings are to be left as they are."""
    account = any_account(session)
    return Chat(account) if account.made else session.kept(own_chat)
