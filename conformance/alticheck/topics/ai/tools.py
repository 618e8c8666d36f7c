"""Declarations of the AI tools. A user whom the run made is given a key; a real user's key is never touched."""

from functools import partial

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.resources.session import Connection, Session
from alticheck.topics.ai.chat import own_chat
from alticheck.topics.ai.driver import CHAT, CONNECTIONS, MODELS, REMOVE, SETUP, STATUS, nothing_to_remove, own_account
from alticheck.topics.valid_calls import ValidCall, declare


@declare(MODELS)
@declare(CONNECTIONS)
def listing(session: Session) -> ValidCall:
    return ValidCall(None)


class _ValidChat(ValidCall):
    def deliver(self, arguments: Arguments, by: Connection | None, mode: Mode) -> Reply:
        """Many checks need the valid call to succeed. It costs money, so it is not resent once it went unanswered."""
        send = partial(super().deliver, arguments, by, mode)
        is_varied = arguments != self.arguments or by or mode != "normal"
        return send() if is_varied else self.session.kept(own_chat).once(self.arguments, send)


@declare(CHAT, clause="ai.entitlement", repeat="acts again")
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


@declare(SETUP, clause="ai.form-only")
def setup(session: Session) -> ValidCall:
    account = session.kept(own_account)
    sent = account.link().reply.sent  # shows that the provider's name is a real one
    return ValidCall(None, dict(sent), state=account.generations, invisible=True)


@declare(STATUS)
def status(session: Session) -> ValidCall:
    account = session.kept(own_account)
    return ValidCall(None, {"transaction": account.transaction(account.link())})


@declare(REMOVE, clause="ai.generation-conflict", repeat="harmless")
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
