import json

import pytest

from alticheck_contract import codes, limits
from alticheck_simulator.backends import ai_keys
from alticheck_simulator.topics import ai

CHAT = {"provider": "anthropic", "modelId": "sim-anthropic-reasoner", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def owner(cloud):
    return cloud.world.named_user("owner")


@pytest.fixture
def account(control, owner):
    """Change the owner's AI account, and give what the provider has seen."""

    def change(**changes):
        control("PUT", f"/users/{owner.id}/ai", changes)
        return control("GET", f"/users/{owner.id}/ai")

    return change


@pytest.fixture
def send_form(control, owner):
    def send(setup, key="secret-key", user=owner.id):
        return control("POST", "/ai-form", {"setupUrl": setup["setupUrl"], "key": key, "userId": user})["accepted"]

    return send


def generations(cloud, token="owner"):
    return [each["generation"] for each in cloud.call("ai.connections.list", token=token)["connections"]]


def set_up(cloud, generation=0):
    return cloud.call("ai.credentials.setup", provider="openai", expectedGeneration=generation)


def state(cloud, setup, **more):
    return cloud.call("ai.credentials.status", transaction=setup["transaction"], **more)["state"]


def test_models_follow_the_users_own_keys(cloud, refused):
    assert (generations(cloud), generations(cloud, "editor")) == ([1, 0, 0], [0, 0, 0])
    assert [each["defaultEffort"] for each in cloud.call("ai.models.list")["models"]] == ["medium", None]
    assert cloud.call("ai.models.list", token="editor")["models"] == []
    with refused("AI_KEY_REQUIRED"):
        cloud.call("ai.chat", CHAT, token="editor")


@pytest.mark.parametrize(
    ("flaw", "code"),
    [
        ({"provider": "nobody"}, "INVALID_ARGUMENTS"),
        ({"modelId": "sim-openai-swift"}, "AI_UNKNOWN_MODEL"),
        ({"effort": "LOW"}, "AI_UNKNOWN_EFFORT"),
        ({"modelId": "sim-anthropic-swift", "effort": "low"}, "AI_UNKNOWN_EFFORT"),
        ({"messages": CHAT["messages"] * 49}, "INVALID_ARGUMENTS"),
        ({"context": "é" * 32_769}, "AI_INPUT_TOO_LARGE"),
        ({"context": "x" * 65_536, "messages": [{"role": "user", "content": "x" * 65_537}]}, "AI_INPUT_TOO_LARGE"),
    ],
)
def test_a_flawed_chat_reaches_no_provider(cloud, account, refused, flaw, code):
    with refused(code):
        cloud.call("ai.chat", CHAT | flaw)
    assert account()["providerCalls"] == 0


@pytest.mark.parametrize("code", codes.AI_POLICY)
def test_policy_comes_first_with_advice(cloud, account, refused, code):
    account(refuseWith=code)
    with refused(code) as caught:
        cloud.call("ai.chat", CHAT)
    assert caught.value.details["advice"]
    assert account(refuseWith=None)["providerCalls"] == 0
    cloud.call("ai.chat", CHAT)
    assert account()["providerCalls"] == 1


def test_entitlement_and_the_daily_limit(cloud, account, refused, monkeypatch):
    monkeypatch.setattr(ai, "DAILY_CHATS", 1)
    cloud.call("ai.chat", CHAT)
    with refused(codes.AI_DAILY_LIMIT):
        cloud.call("ai.chat", CHAT)
    cloud.clock.advance(ai.DAY_SECONDS)
    cloud.call("ai.chat", CHAT)
    account(entitled=False)
    with refused("AI_NOT_ENTITLED"):
        cloud.call("ai.chat", CHAT)


def test_limit_and_language_apply_but_not_instructions_or_search(cloud, account, control, owner):
    account(outputLimit=9, language="de", instructions="Rhyme.", webSearch=True)
    for cap, limit in ((None, 9), (5, 5), (50, 9)):
        control("PUT", f"/organizations/{owner.organization.id}/ai-policy", {"outputLimit": cap})
        assert cloud.call("ai.chat", CHAT)["usage"]["outputTokens"] == limit
        sent = {"outputLimit": limit, "language": "de", "instructions": None, "webSearch": False}
        assert account()["lastRequest"] == sent


def test_the_longest_reply_fits_and_a_longer_one_is_not_cut(cloud, account, endpoint, request_body, refused):
    account(replyBytes=limits.AI_OUTPUT_BYTES)
    _, body = endpoint.exchange(cloud.tokens["owner"], request_body("ai.chat", CHAT))
    assert len(json.loads(body)["result"]["structuredContent"]["message"]["content"]) == limits.AI_OUTPUT_BYTES
    assert len(body) <= limits.RESPONSE_BYTES
    account(replyBytes=limits.AI_OUTPUT_BYTES + 1)
    with refused("AI_OUTPUT_TOO_LARGE"):
        cloud.call("ai.chat", CHAT)


def test_a_link_works_once_for_its_user(cloud, send_form, refused):
    setup = set_up(cloud)
    assert not send_form(setup, user=None)
    assert not send_form(setup, user=cloud.world.named_user("admin").id)
    assert not send_form(setup, key=" ")
    assert (state(cloud, setup), generations(cloud)) == ("pending", [1, 0, 0])
    assert [send_form(setup), send_form(setup)] == [True, False]
    assert (state(cloud, setup), generations(cloud)) == ("completed", [1, 0, 1])
    with refused("SETUP_NOT_FOUND"):
        state(cloud, setup, token="admin")
    assert "secret-key" not in json.dumps(cloud.journal.entries())


def test_a_link_lasts_ten_minutes(cloud, send_form):
    setup = set_up(cloud)
    cloud.clock.advance(599)
    assert state(cloud, setup) == "pending"
    cloud.clock.advance(1)
    assert (send_form(setup), state(cloud, setup)) == (False, "expired")


def test_a_stale_generation_never_reaches_a_newer_connection(cloud, send_form, refused):
    older = set_up(cloud)
    send_form(set_up(cloud))
    assert (send_form(older), state(cloud, older)) == (False, "conflict")
    assert cloud.call("ai.credentials.remove", provider="openai", expectedGeneration=1)["connection"]["generation"] == 0
    send_form(set_up(cloud))
    for tool in ("ai.credentials.setup", "ai.credentials.remove"):
        with refused("AI_GENERATION_CONFLICT"):
            cloud.call(tool, provider="openai", expectedGeneration=1)
    assert generations(cloud) == [1, 0, 2]


def test_links_are_bounded(cloud, send_form, monkeypatch):
    monkeypatch.setattr(ai_keys, "KEPT_SETUPS", 2)
    assert [send_form(setup) for setup in [set_up(cloud) for _ in range(3)]] == [False, True, False]


def test_a_refused_control_changes_nothing(cloud, endpoint, owner):
    status, _ = endpoint.control("PUT", f"/users/{owner.id}/ai", {"entitled": False, "keys": {"nobody": "k"}})
    assert (status, generations(cloud), owner.state(ai.AiAccount).entitled) == (404, [1, 0, 0], True)
