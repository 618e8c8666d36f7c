"""Valid calls of the AI tools. A user whom the run made is given a key; a real user's key is never touched."""

from collections.abc import Mapping
from typing import Any

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.resources.session import Connection, Session
from alticheck.topics.ai.chat import own_chat
from alticheck.topics.ai.driver import CHAT, CONNECTIONS, MODELS, REMOVE, SETUP, STATUS, nothing_to_remove, own_account
from alticheck.topics.valid_calls import ValidCall, recipe


@recipe(MODELS)
@recipe(CONNECTIONS)
def listing(session: Session) -> ValidCall:
    return ValidCall(None)


class _ValidChat(ValidCall):
    def send(
        self, changes: Mapping[str, Any] | None = None, *, by: Connection | None = None, mode: Mode = "normal"
    ) -> Reply:
        """The plain call is the control of many checks. Once it has gone unanswered, none sends it again."""
        send = super().send
        if changes or by or mode != "normal":
            return send(changes, by=by, mode=mode)
        return self.session.kept(own_chat).once(self.arguments, send)


@recipe(CHAT)
def chat(session: Session) -> ValidCall:
    opened = session.kept(own_chat)
    account = opened.account
    opened.first_reply.require()
    if account.made is None:
        return _ValidChat(None, opened.arguments())
    account.give_key()  # a valid removal may have taken it
    before = account.provider_calls()
    return _ValidChat(
        None, opened.arguments(), state=account.provider_calls, applied=lambda: account.provider_calls() - before
    )


@recipe(SETUP)
def setup(session: Session) -> ValidCall:
    account = session.kept(own_account)
    sent = account.link().reply.sent  # shows that the provider's name is a real one
    return ValidCall(None, dict(sent), state=account.generations, invisible=True)


@recipe(STATUS)
def status(session: Session) -> ValidCall:
    account = session.kept(own_account)
    return ValidCall(None, {"transaction": account.transaction(account.link())})


@recipe(REMOVE)
def remove(session: Session) -> ValidCall:
    account = session.kept(own_account)
    has_key = account.made is not None and session.control.has("ai")
    if has_key:
        account.give_key()
    elif not session.kept(_removes_from_empty_slot):
        raise nothing_to_remove()
    provider, generation = account.free_slot()
    arguments = {"provider": provider, "expectedGeneration": generation}
    return ValidCall(None, arguments, state=account.generations, invisible=not has_key)


def _removes_from_empty_slot(session: Session) -> bool:
    account = session.kept(own_account)
    reply = account.try_remove(*account.free_slot())
    return not reply.refused and reply.require().ok
