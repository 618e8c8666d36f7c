"""Personal AI connections: slots, setup links, removal, and keys that never show."""

import time

import pytest

from alticheck.checking import Blocked, Control, Session, Untested, checks
from alticheck.dialect.fields import is_named
from alticheck.dialect.shapes import Shape
from alticheck.resources.clock import read_clock
from alticheck.topics.ai.chat import Chat, models_in
from alticheck.topics.ai.driver import (
    CHAT,
    CONNECTIONS,
    MODELS,
    REMOVE,
    SETUP,
    STATUS,
    Account,
    Link,
    any_account,
    new_account,
    nothing_to_remove,
    own_account,
)
from alticheck.topics.ai.slots import words_of
from alticheck_contract import CLAUSES, Tool, tool_named
from alticheck_contract.limits import AI_SETUP_SECONDS

USERS = ["users", "connections", "ai"]
FORM = [*USERS, "ai-form"]
_MARGIN_SECONDS = 20
_SKEW_SECONDS = 45
_KEY_ARGUMENTS = ("key", "*apikey", "providerkey", "*secret*", "credential", "credentials")


@pytest.fixture
def account(session: Session) -> Account:
    """A new user if one can be made, else the caller: then the check has to run alone."""
    return any_account(session)


@pytest.fixture
def user(session: Session) -> Account:
    return new_account(session)


def _credit(account: Account, tool: str, clauses: dict[str, object]) -> None:
    """A clause counts as tested only if the account's state let it fail."""
    account.session.credit_only(tool, *(name for name, could in clauses.items() if could))


def _connect(user: Account, link: Link) -> None:
    if not user.submit(link, signed_in=user):
        raise Blocked("the form of a new setup link did not take a key", needs=tool_named(SETUP))


@checks("ai.empty-slot", "ai.no-keys", tool=CONNECTIONS, depth="smoke")
def test_connections_are_listed(session: Session) -> None:
    account = session.kept(own_account)

    reply = account.connection.call(CONNECTIONS)

    assert reply.ok
    assert not account.shows_key(reply), "no key, and no part of one"
    assert not any(each.says_connected and each.generation == 0 for each in account.slots(reply).values()), (
        "generation 0 only for an empty slot"
    )
    _credit(account, CONNECTIONS, {"ai.no-keys": account.has_a_key(), "ai.empty-slot": account.shows_a_connection()})


@checks("ai.exact-model", "ai.no-keys", tool=MODELS, depth="smoke")
def test_models_are_listed_with_their_efforts(session: Session) -> None:
    account = session.kept(own_account)

    count = _count_valid_models(account)

    _credit(account, MODELS, {"ai.exact-model": count, "ai.no-keys": count})


def _count_valid_models(account: Account) -> int:
    reply = account.connection.call(MODELS)
    assert reply.ok
    assert not account.shows_key(reply), "no key, and no part of one"
    models = models_in(reply)
    for model in models:
        assert model.default_effort in (None, *model.efforts) or (
            not model.efforts and model.default_effort in ("", "none")
        ), "a `defaultEffort` that is one of the model's `efforts`"
    return len(models)


@checks("ai.exact-model", tool=MODELS, needs=USERS)
def test_connected_provider_offers_models(user: Account) -> None:
    user.give_key()

    assert _count_valid_models(user) >= 1


@checks("ai.empty-slot", tool=CONNECTIONS, needs=USERS, basic=True)
def test_slot_has_generation_0_until_it_holds_a_key(session: Session, user: Account) -> None:
    assert user.generations() == {}

    provider = user.give_key()

    assert list(user.generations()) == [provider], "a generation above 0 for that slot alone"
    assert new_account(session).generations() == {}, "another user's slots to stay empty"


@checks("ai.setup-link", "ai.form-only", tool=SETUP, depth="smoke", alone=True)
def test_setup_gives_a_link_and_changes_nothing(account: Account) -> None:
    before = account.generations()

    link = account.try_free_setup()

    assert link.reply.ok
    assert link.url.startswith(("https://", "http://")), "a link in `setupUrl`"
    assert account.generations() == before, "no change of any connection"
    assert not any(each.says_connected for name, each in account.slots().items() if name == link.provider), "no key yet"


@checks("ai.setup-link", tool=SETUP, alone=True)
def test_each_link_is_new_and_says_that_it_lasts_ten_minutes(session: Session, account: Account) -> None:
    first = account.link()
    before = read_clock(session), time.time()
    link = account.link()
    after = read_clock(session), time.time()

    are_alike = link.url == first.url
    if are_alike:
        session.advise("A second setup gives the link of the first.")
    # The expiry may go by the clock that dates projects, or by the real one.
    spans = [(link.seconds_left(end), link.seconds_left(start)) for start, end in zip(before, after, strict=True)]
    fits = [
        shortest - _SKEW_SECONDS <= AI_SETUP_SECONDS and (are_alike or longest + _SKEW_SECONDS >= AI_SETUP_SECONDS)
        for shortest, longest in spans
        if shortest is not None and longest is not None
    ]
    if not fits:
        raise Untested(
            "the setup's result does not show when its link expires",
            remedy="return the expiry, or give the controls `ai-form` and `clock`, with which the link itself is timed",
        )
    assert any(fits), "a link that lasts ten minutes"


@checks("ai.form-only", tool=STATUS, depth="smoke", alone=True)
def test_status_of_a_new_setup_is_not_completion(account: Account) -> None:
    link = account.link()

    reply = account.try_status(link)

    assert reply.ok
    states = [value for path, value in words_of(reply.data).items() if is_named(path, ("*state", "*status"))]
    finished = {"completed", "complete", "succeeded", "connected", "done", "expired"}
    assert not states or not finished.issuperset(str(each).lower() for each in states), "a setup that is still open"
    _credit(account, STATUS, {"ai.form-only": states})


@checks("ai.form-only", tool=STATUS, alone=True)
def test_reading_the_status_changes_nothing(account: Account) -> None:
    link, before = account.link(), account.generations()

    readings = [words_of(account.try_status(link).data) for _ in range(3)]

    assert readings[-1] == readings[0], "the same state while no form is sent"
    assert account.generations() == before, "no change of any connection"
    transaction = account.transaction(link)
    unknown = transaction[:-4] + "".join("1" if each == "0" else "0" for each in transaction[-4:])
    other = account.connection.call(STATUS, {"transaction": unknown})
    assert other.refused or words_of(other.data) != readings[0], "an unknown transaction not to show as an open one"


@checks("ai.form-only", "ai.no-keys", tool=STATUS, needs=FORM)
def test_status_follows_the_form(session: Session, user: Account) -> None:
    overtaken = user.link()
    waiting = words_of(user.try_status(overtaken).data)
    user.submit(overtaken, signed_in=None)
    after_failure = words_of(user.try_status(overtaken).data)
    link = user.link()

    _connect(user, link)

    done = user.try_status(link)
    assert done.ok
    assert words_of(done.data) not in (waiting, after_failure), "a state that only a successful submission gives"
    assert not user.shows_key(done), "no key, and no part of one"
    if overtaken.url != link.url and not user.submit(overtaken, signed_in=user):
        lost = user.try_status(overtaken)
        assert lost.refused or words_of(lost.data) != words_of(done.data), "no completion of a form that was refused"
    foreign = new_account(session).connection.call(STATUS, {"transaction": user.transaction(link)})
    assert foreign.refused or words_of(foreign.data) != words_of(done.data), "nothing of another user's setup"


@checks("ai.setup-link", "ai.form-only", tool=SETUP, needs=FORM)
def test_link_works_once(user: Account) -> None:
    link = user.link()

    assert user.submit(link, signed_in=user), "the form to take a key"
    connected = user.generations()
    assert list(connected) == [link.provider], "the form to fill that slot"

    assert not user.submit(link, signed_in=user), "the form to refuse a second key"
    assert user.generations() == connected, "no change"
    if user.session.offers(REMOVE) and user.try_remove(link.provider, connected[link.provider]).succeeded:
        assert not user.submit(link, signed_in=user), "a used link to stay used once the slot is empty again"


@checks("ai.setup-link", "ai.form-only", tool=SETUP, needs=FORM)
def test_form_is_only_for_the_user_who_asked_for_it(session: Session, user: Account) -> None:
    other = new_account(session)

    assert not user.submit(user.link(), signed_in=None), "the form to refuse someone who is not signed in"
    assert not user.submit(user.link(), signed_in=other), "the form to refuse another user"

    assert user.generations() == other.generations() == {}, "no change"
    _connect(user, user.link())


@checks("ai.setup-link", tool=SETUP, needs=[*FORM, "clock"], alone=True)
def test_link_lasts_ten_minutes(session: Session, user: Account, control: Control) -> None:
    late = new_account(session)
    late_link, link = late.link(), user.link()

    control.advance(AI_SETUP_SECONDS - _MARGIN_SECONDS)
    assert user.submit(link, signed_in=user), "the form to take a key within ten minutes"

    control.advance(_MARGIN_SECONDS + 1)
    assert not late.submit(late_link, signed_in=late), "the form to refuse a key after ten minutes"
    assert late.generations() == {}, "no change"


@checks("ai.generation-conflict", tool=SETUP, needs=FORM)
def test_stale_setup_never_overwrites_a_newer_connection(user: Account) -> None:
    """It may be refused at once, or when its form is sent."""
    overtaken = user.link()
    provider = user.give_key()
    newer = user.generations()

    assert not user.submit(overtaken, signed_in=user), "the form to refuse, as the slot was filled after the setup"
    for stale in (0, newer[provider] + 1):
        reply = user.try_setup(provider, stale)
        assert reply.refused or not user.submit(Link(provider, reply), signed_in=user), "a stale setup to be refused"
    assert user.generations() == newer, "no change"

    current = user.try_setup(provider, newer[provider])
    assert current.ok
    assert user.generations() == newer, "the key to stay until the form is sent"
    assert user.submit(Link(provider, current), signed_in=user), "the form of a current setup to take a key"
    assert user.generation(provider) not in (0, newer[provider]), "a new generation for the new key"


@checks("ai.generation-conflict", tool=REMOVE, depth="smoke", alone=True)
def test_connection_is_removed(account: Account) -> None:
    """A real user's key is never removed, and on an empty slot success and refusal are both legal."""
    if account.made:
        account.give_key()
    (provider, generation), before = account.free_slot(), account.slots()

    reply = account.try_remove(provider, generation)

    if reply.refused and not account.made:
        raise nothing_to_remove()
    assert reply.ok
    after = account.slots()
    assert provider not in after or not after[provider].says_connected, "an empty slot"
    assert not account.made or after.get(provider) != before[provider], "the connection to be gone"
    others = [each for each in before if each != provider and before[each].generation]
    assert all(after.get(each) == before[each] for each in others), "the other connections to stay"
    _credit(account, REMOVE, {"ai.generation-conflict": account.made or others})


@checks("ai.generation-conflict", tool=REMOVE, alone=True, verifies=False)
def test_stale_removal_leaves_an_empty_slot_alone(account: Account) -> None:
    """It may succeed, as there is no key to keep. But then it has to be a call that does nothing."""
    provider, earlier = account.free_slot()
    account.try_remove(provider, earlier)
    before = account.generations()
    current = before.get(provider, 0)

    for stale in sorted({earlier, current + 7} - {current}):
        reply = account.try_remove(provider, stale)
        if not reply.refused:
            assert reply.ok
            assert account.generations() == before, f"no change, as the generation is {current} and not {stale}"
            account.session.advise("A stale removal from an empty slot succeeds. See that one from a full slot fails.")


@checks("ai.generation-conflict", tool=REMOVE, needs=USERS)
def test_stale_removal_keeps_a_newer_connection(user: Account) -> None:
    provider = user.give_key()
    earlier = user.generation(provider)
    user.give_key()
    before = user.slots()
    current = before[provider].generation

    for stale in sorted({0, earlier, current + 1} - {current}):
        assert user.try_remove(provider, stale).refused, f"a refusal, as the generation is {current}"

    assert user.slots() == before, "no change"
    assert user.try_remove(provider, current).ok


@checks("ai.no-keys", tool=CLAUSES["ai.no-keys"].tools, verifies=False, calls_its_tool=False)
def test_tool_declares_no_key_argument(session: Session, tool: Tool) -> None:
    session.need_tool(tool)

    names = Shape(session.catalogue.declared(tool)).properties

    if not names and tool.input_schema["properties"]:
        raise Untested("the tool declares no arguments", remedy="describe them in its input schema")
    assert [each for each in names if is_named((each,), _KEY_ARGUMENTS)] == []


@checks("ai.no-keys", "ai.form-only", tool=SETUP, alone=True)
def test_setup_takes_no_key(session: Session, account: Account) -> None:
    if not account.made:
        session.need_tool(tool_named(REMOVE))  # a broken server keeps the key
    account.link()
    (provider, generation), before = account.free_slot(), account.generations()

    with account.kept_empty(provider, generation):
        for name in ("apiKey", "key"):
            assert account.try_setup(provider, generation, **{name: account.new_key()}).refused

        assert not session.pace.watch(lambda: account.generations() != before), "no change"


@checks("ai.no-keys", tool=CLAUSES["ai.no-keys"].tools, needs=USERS)
def test_no_part_of_a_saved_key_comes_back(session: Session, user: Account, tool: Tool) -> None:
    provider = user.give_key()
    generation = user.generation(provider)

    if tool.short == CHAT:
        chat = Chat(user)
        replies = [chat.first_reply, chat.send(modelId=session.unique())]
    elif tool.short == STATUS:
        replies = [user.try_status(user.link())]
    elif tool.short in (SETUP, REMOVE):
        send = user.try_setup if tool.short == SETUP else user.try_remove
        replies = [send(provider, generation), send(provider, generation + 5)]
    else:
        replies = [user.connection.call(tool)]

    replies[0].require()
    assert not any(map(user.shows_key, replies)), "no key, and no part of one"
