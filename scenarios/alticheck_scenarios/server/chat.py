"""AI chat: the exact model, entitlement, limits, saved settings and policy. Chats that succeed are kept few."""

import pytest

from alticheck.calls.audit import json_bytes
from alticheck.checking import OMIT, Control, NoFixture, Reply, Session, checks
from alticheck.topics.ai.chat import (
    GREETING,
    Chat,
    Model,
    any_chat,
    by_effort,
    failed_at_the_provider,
    longest_text_bytes,
    met_the_output_limit,
)
from alticheck.topics.ai.driver import CHAT, new_account
from alticheck.topics.prices import says_unusable
from alticheck_contract.codes import AI_CONTEXT_NOT_ALLOWED, AI_EFFORT_NOT_ALLOWED, AI_POLICY, AI_SETTINGS_CONFLICT
from alticheck_contract.limits import AI_CONTEXT_BYTES, AI_INPUT_BYTES, AI_MESSAGES, AI_OUTPUT_BYTES, KIB

USERS = ["users", "connections", "ai"]
_PARTS = 32


@pytest.fixture
def chat(session: Session) -> Chat:
    """One small, valid chat has already succeeded."""
    opened = session.kept(any_chat)
    opened.first_reply.require()
    return opened


@pytest.fixture
def new_chat(session: Session) -> Chat:
    """A new user's, whose settings the check may change."""
    opened = Chat(new_account(session))
    opened.first_reply.require()
    return opened


def _assert_no_provider_call(chat: Chat, what: str, **changes: object) -> Reply:
    counted = chat.account.made is not None
    before = chat.account.provider_calls() if counted else 0
    reply = chat.send(**changes)
    assert reply.refused, f"a refusal of {what}"
    assert not counted or chat.account.provider_calls() == before, f"no provider call for {what}"
    return reply


def _assert_too_large(chat: Chat, what: str, **changes: object) -> None:
    assert not met_the_output_limit(_assert_no_provider_call(chat, what, **changes)), f"no provider call for {what}"


def _is_taken(chat: Chat, **changes: object) -> bool:
    """Whether the input got past the server's limits. The provider may still reject the filler."""
    counted = chat.account.made is not None
    before = chat.account.provider_calls() if counted else 0
    reply = chat.send_valid(**changes)
    if reply.ok:
        return True
    if chat.account.provider_calls() > before if counted else failed_at_the_provider(reply):
        chat.account.session.advise("A large chat was passed on to the provider, and failed there.")
        return True
    if not reply.refused:
        reply.require()
    return False


def _text(size: int, letter: str = "a") -> str:
    """Words of exactly `size` bytes, which end by asking for a short answer."""
    word = f"{letter * 7} "
    count, rest = divmod(size - len(GREETING), len(word.encode()))
    return word * count + "." * rest + GREETING


def _spread(chat: Chat, size: int, letter: str = "a") -> list[object]:
    """Messages with `size` bytes of text in all, so that no limit on a single one is met."""
    each, rest = divmod(size, _PARTS)
    return chat.messages([_text(each + rest, letter), *[_text(each, letter)] * (_PARTS - 1)])


@checks("ai.exact-model", "ai.output-limit", tool=CHAT, depth="smoke")
def test_listed_model_answers(session: Session) -> None:
    chat = session.kept(any_chat)
    reply = chat.first_reply if chat.first_reply in session.record.replies else chat.send_valid()

    assert reply.ok
    assert 0 < longest_text_bytes(reply) <= AI_OUTPUT_BYTES, "a reply of at most 96 KiB"
    session.credit_only(CHAT, "ai.exact-model")  # a short answer is far from the output limit


@checks("ai.exact-model", tool=CHAT)
def test_provider_and_model_have_to_be_exact(session: Session, chat: Chat) -> None:
    provider, model = chat.model.provider, chat.model.id
    listed = {(each.provider, each.id) for each in chat.models}
    providers = dict.fromkeys([*(each.provider for each in chat.models), *chat.shape["provider"].choices])
    inexact = {
        "an unknown model": (provider, session.unique()),
        "a model in another letter case": (provider, model.swapcase()),
        "the start of a model's id": (provider, model[:-1]),
        "a model's id with more after it": (provider, f"{model}-x"),
        "an unknown provider": ("alticheck", model),
        "a provider in another letter case": (provider.swapcase(), model),
        "a model under another provider": (next((each for each in providers if each != provider), provider), model),
    }

    for what, pair in inexact.items():
        if pair not in listed:
            _assert_no_provider_call(chat, what, provider=pair[0], modelId=pair[1])


@checks("ai.exact-model", tool=CHAT)
def test_effort_has_to_be_one_of_the_models(chat: Chat) -> None:
    own = [each for each in chat.models if each.provider == chat.model.provider]
    providers = chat.account.connected() if len(own) < 2 else {chat.model.provider}
    usable = [each for each in chat.models if each.provider in providers and not says_unusable(each.node.data)]
    known = [*(effort for each in chat.models for effort in each.efforts), *chat.shape["effort"].choices, "low"]
    cheapest: dict[tuple[object, ...], Model] = {}
    for model in (chat.model, *usable):
        cheapest.setdefault(tuple(model.efforts), model)

    for model in list(cheapest.values())[:4]:
        foreign = [each for each in by_effort(list(dict.fromkeys(known))) if each not in model.efforts][:2]
        for effort in (*foreign, "alticheck"):
            what = "an effort that the model does not list"
            _assert_no_provider_call(chat, what, provider=model.provider, modelId=model.id, effort=effort)

    with_efforts = next((each for each in cheapest.values() if each.efforts), None)
    for model in filter(None, (with_efforts, cheapest.get(()))):
        for effort in _efforts_to_try(chat, model):
            assert chat.send_valid(provider=model.provider, modelId=model.id, effort=effort).ok


def _efforts_to_try(chat: Chat, model: Model) -> list[object]:
    """The lowest, and none. Only a user whom the run made, whose key costs nothing, tries the expensive ones."""
    if chat.account.made:
        return list(dict.fromkeys([model.lowest_effort, *model.efforts[-1:], OMIT]))
    if model.costs_far_more_than(chat.model):
        return []
    is_default_highest = len(model.efforts) > 1 and model.default_effort == model.efforts[-1]
    return [model.lowest_effort] if is_default_highest or not model.efforts else [model.lowest_effort, OMIT]


@checks("ai.entitlement", tool=CHAT, needs=USERS)
def test_chat_needs_a_current_entitlement(new_chat: Chat) -> None:
    new_chat.account.configure(entitled=False)

    _assert_no_provider_call(new_chat, "a chat after the entitlement has ended")


@checks("ai.entitlement", tool=CHAT, needs=USERS)
def test_chat_needs_the_users_own_key(session: Session, new_chat: Chat) -> None:
    owner, keyless = new_chat.account, new_account(session)
    keyless.configure(entitled=True)

    assert keyless.connection.call(CHAT, new_chat.arguments()).refused, "a refusal for a user without a key"

    owner.try_remove(new_chat.model.provider, owner.generation(new_chat.model.provider)).require()
    _assert_no_provider_call(new_chat, "a chat after the key was removed")


@checks("ai.entitlement", tool=CHAT)
def test_provider_without_a_key_is_refused(chat: Chat) -> None:
    empty = [provider for provider, slot in chat.account.slots().items() if slot.is_empty]
    if not empty:
        raise NoFixture("every provider has a key", remedy="use an account with an empty AI slot")
    listed = [(each.provider, each.id) for each in chat.models if each.provider in empty]
    provider, model = listed[0] if listed else (empty[0], chat.model.id)

    _assert_no_provider_call(
        chat, "a provider whose slot is empty", provider=provider, modelId=model, effort=OMIT if listed else chat.effort
    )


@checks("ai.input-limits", tool=CHAT)
def test_chat_takes_up_to_48_messages(chat: Chat) -> None:
    """The contract does not say in which order roles may come, so the usual ones are tried."""
    texts = [*["ok"] * (AI_MESSAGES - 1), GREETING]
    for roles in (["user"], ["assistant", "user"], ["user", "assistant"]):
        if is_taken := _is_taken(chat, messages=chat.messages(texts, roles)):
            break
    assert is_taken, "48 messages to be taken"

    roles = ["user"] if len(roles) == 1 else ["user", "assistant"]
    _assert_too_large(chat, "49 messages", messages=chat.messages(["ok", *texts], roles))


@checks("ai.input-limits", tool=CHAT)
def test_context_goes_up_to_64_kib(session: Session, chat: Chat) -> None:
    """A server may measure the text or its JSON. Either way, the limit cannot be one byte below 64 KiB."""
    wrapping = json_bytes(chat.context("a")) - 1
    inside = chat.context(_text(AI_CONTEXT_BYTES - wrapping))
    if not chat.shape["context"].accepts(inside) and not isinstance(inside, str):
        session.advise("The schema of `context` admits no single text of 64 KiB, so a small one was sent.")
        assert chat.send_valid(context=chat.context(GREETING)).ok
    elif not _is_taken(chat, context=chat.context(_text(AI_CONTEXT_BYTES))):
        assert _is_taken(chat, context=inside), "a context of 64 KiB to be taken"
        _assert_too_large(
            chat, "65,535 bytes, if 65,536 are too many", context=chat.context(_text(AI_CONTEXT_BYTES - 1))
        )

    for letter in "aé":
        _assert_too_large(chat, "a context of 65,537 bytes", context=chat.context(_text(AI_CONTEXT_BYTES + 1, letter)))


@checks("ai.input-limits", tool=CHAT)
def test_input_goes_up_to_128_kib_in_all(session: Session, chat: Chat) -> None:
    """More than the text may count. So the valid call fits as a whole, and the others are too large in text alone."""
    wrapping = json_bytes(chat.arguments(messages=_spread(chat, KIB))) - KIB
    inside = _spread(chat, AI_INPUT_BYTES - wrapping - 64)
    if chat.shape["messages"].accepts(inside):
        assert _is_taken(chat, messages=inside), "an input of 128 KiB to be taken"
    else:
        session.advise("The schema of `messages` does not admit 128 KiB in 32 messages.")

    for letter in "aé":
        _assert_too_large(chat, "messages of 131,073 bytes", messages=_spread(chat, AI_INPUT_BYTES + 1, letter))
    context = 40 * KIB
    _assert_too_large(
        chat,
        "messages and context of 131,073 bytes together",
        messages=_spread(chat, AI_INPUT_BYTES + 1 - context),
        context=chat.context(_text(context)),
    )


@checks("ai.output-limit", tool=CHAT, needs=USERS)
def test_output_goes_up_to_96_kib_and_is_never_partial(new_chat: Chat) -> None:
    inside = AI_OUTPUT_BYTES - KIB  # the result's other fields may count as output
    new_chat.account.configure(replyBytes=inside)
    reply = new_chat.send()
    assert reply.ok
    assert json_bytes(reply.data) >= inside, "the provider's whole answer"

    new_chat.account.configure(replyBytes=AI_OUTPUT_BYTES + 1)
    reply = new_chat.send()
    assert reply.refused or met_the_output_limit(reply), "a refusal of an answer over 96 KiB, and no part of it"


@checks("ai.saved-settings", tool=CHAT, needs=USERS)
def test_saved_limit_and_language_apply_but_not_instructions_or_web_search(new_chat: Chat) -> None:
    new_chat.account.configure(outputLimit=768, language="de", instructions="Answer in rhyme.", webSearch=True)

    assert new_chat.send().ok

    request = new_chat.account.provider_log()["lastRequest"] or {}
    assert request.get("outputLimit") == 768, "the saved output limit"
    assert request.get("language") == "de", "the saved reply language"
    assert not request.get("instructions"), "no saved instructions"
    assert not request.get("webSearch"), "no web search"


@checks("ai.saved-settings", tool=CHAT, needs=[*USERS, "ai-policy"])
def test_saved_limit_applies_within_the_organizations(new_chat: Chat, control: Control) -> None:
    account = new_chat.account
    account.configure(outputLimit=768)

    for cap in (1024, 512):
        control.request(
            "ai-policy", "PUT", f"/organizations/{account.person.organization_id}/ai-policy", {"outputLimit": cap}
        )
        before, reply = account.provider_calls(), new_chat.send()
        if cap < 768 and reply.has_code(AI_SETTINGS_CONFLICT):
            assert account.provider_calls() == before, "no provider call"
        else:
            assert reply.ok
            assert (account.provider_log()["lastRequest"] or {}).get("outputLimit") == min(cap, 768)


@checks("ai.policy-first", tool=CHAT, needs=USERS)
@pytest.mark.parametrize("code", AI_POLICY)
def test_policy_refuses_with_advice_before_any_provider_call(new_chat: Chat, code: str) -> None:
    own = [each for each in new_chat.models if each.provider == new_chat.model.provider and each.efforts]
    model = own[0] if own and code == AI_EFFORT_NOT_ALLOWED else new_chat.model
    context = new_chat.context(GREETING) if code == AI_CONTEXT_NOT_ALLOWED else OMIT
    new_chat.account.configure(refuseWith=code)

    reply = _assert_no_provider_call(
        new_chat, "a chat against policy", modelId=model.id, effort=model.lowest_effort, context=context
    )

    assert reply.has_code(code), code
    assert reply.error and any(len(line.replace(code, "").split()) >= 3 for line in reply.error.text.splitlines()), (
        "advice beside the code"
    )
