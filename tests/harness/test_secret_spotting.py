"""What counts as a leaked provider token or AI key, and what a correct server may show."""

from types import SimpleNamespace

import pytest

from alticheck.topics.ai.driver import CONNECTIONS, Account
from alticheck.topics.ai.slots import Slot, words_of
from alticheck.topics.providers.driver import leaked_tokens
from alticheck_contract import tool_named


def reply(data):
    return SimpleNamespace(data=data, payload=data, tool=tool_named(CONNECTIONS), exchange=SimpleNamespace(response={}))


@pytest.mark.parametrize(
    ("fields", "leaks"),
    [
        ({"accessToken": "gho_secret"}, True),
        ({"auth": [{"temp_clone_token": "AABBCCDDEEFF"}]}, True),
        ({"url": "https://oauth2:correct-horse@gitlab.example/a.git"}, True),
        ({"token": "redacted", "refreshToken": "not_returned", "secret": "********", "hasToken": True}, False),
        ({"token": "configured", "nextPageToken": "eyJwYWdlIjoyfQ=="}, False),
    ],
)
def test_provider_token(fields, leaks):
    assert bool(leaked_tokens(reply({"connections": [fields]}))) == leaks


@pytest.mark.parametrize(
    ("fields", "leaks"),
    [
        ({"apiKeyHint": "9f3a"}, True),
        ({"label": "…9f3a"}, True),
        ({"label": "Work key…", "hasApiKey": True, "apiKey": "[redacted]", "keyHint": "Starts with sk-..."}, False),
    ],
)
def test_part_of_an_ai_key(fields, leaks):
    account = Account(SimpleNamespace(session=None))

    assert bool(account.shows_key(reply({"connections": [fields]}))) == leaks


@pytest.mark.parametrize(
    ("state", "is_empty"),
    [({"connected": False}, True), ({"status": "NOT_CONNECTED"}, True), ({"status": "invalid"}, False), ({}, False)],
)
def test_slot_whose_generation_outlived_its_key(state, is_empty):
    assert Slot(3, words_of(state)).is_empty == is_empty
