"""Prices and tiers, in the shapes that services give them."""

from types import SimpleNamespace

import pytest

from alticheck.dialect import Dialect
from alticheck.topics.ai.chat import by_effort, models_in
from alticheck.topics.jobs.offers import cheapest_offer
from alticheck.topics.prices import price_in


@pytest.mark.parametrize(
    ("offer", "price"),
    [
        ({"cost": 3, "durationSeconds": 1, "priority": 0}, 3),
        ({"cost": {"amount": "12.50", "currency": "USD"}, "etaMs": 2}, 12.5),
        ({"price": "50,000 credits"}, 50_000),
        ({"price": "0,125"}, 0.125),
        ({"price": "1.234,50 €"}, 1234.5),
        ({"label": "$1.20"}, 1.2),
        ({"price": "free"}, 0),
        ({"price_cents": 250, "max_runtime_minutes": 30}, 2.5),
        ({"costMicrocredits": 2_000_000}, 2),
        ({"amount": 250, "unit": "cents"}, 2.5),
        ({"value": 7, "unit": "credits", "timeout": 60}, 7),
        ({"price": {"amount": 1250, "scale": 2}}, 12.5),
        ({"price": {"units": "1", "nanos": 500_000_000}}, 1.5),
        ({"cost": {"min": 2, "max": 9}}, 9),
        ({"cost": {"compute": 4, "storage": 1}}, 5),
        ({"credits": 40, "usd": 0.4, "balanceAfter": 900}, 40),
        ({"creditsPerMinute": 1, "totalCredits": 30}, 30),
        ({"pricing": {"version": 3, "credits": 8, "validSeconds": 600}}, 8),
        ({"costs": [{"kind": "compute", "amount": 4}, {"kind": "storage", "amount": 2}]}, 6),
        ({"credits": 1, "maximumCharge": 50_000}, 50_000),
        ({"credits": 1, "minimumCharge": 500}, 500),
        ({"totalCredits": 1, "setupFee": 500}, 500),
        ({"totalCredits": 5, "maxCredits": 10}, 10),
        ({"credits": 1, "maxUsd": 500}, 500),
        ({"credits": 5, "price": {"amount": 7000, "currency": "KRW"}, "walletCredits": 900}, 5),
        ({"creditsPerHour": 60, "totalCredits": 2}, 2),
        ({"estimatedSeconds": 5, "tier": "h100"}, None),
        ({"cost": None, "priceId": "17"}, None),
    ],
)
def test_price_is_read(offer, price):
    assert price_in(offer) == price


def choose(estimate, any_offer="dear", **lines):
    quoted = {}
    session = SimpleNamespace(
        dialect=Dialect(lines), spending=SimpleNamespace(quote=quoted.__setitem__), advise=lambda advice: None
    )
    return cheapest_offer(session, SimpleNamespace(data=estimate), any_offer), quoted


DEAR, CHEAP = {"id": "dear", "credits": 500}, {"id": "cheap", "credits": 2}


@pytest.mark.parametrize(
    "estimate",
    [
        {"offers": [DEAR, CHEAP]},
        {"recommendedOfferId": "dear", "offers": [DEAR, CHEAP]},
        {"estimate": {"recommendedOfferId": "cheap", "offers": [DEAR, CHEAP]}},
        {"offers": [DEAR | {"credits": 1}, CHEAP], "ceilings": [{"id": "dear", "maximumCharge": 500}]},
        {"offers": [DEAR | {"credits": 1, "maximumCharge": 500}, CHEAP]},
        {"offers": {"a": DEAR, "b": CHEAP}},
        {"regions": [{"offers": [DEAR]}, {"offers": [CHEAP]}]},
        {"offerIds": ["dear", "cheap"], "prices": {"dear": 500, "cheap": 2}},
        {"offers": [{"id": "dear"}, {"id": "cheap"}], "costs": [DEAR, CHEAP]},
        {"offers": [{"id": "dear", "tokensDue": 1, "due": 500}, {"id": "cheap", "tokensDue": 1, "due": 2}]},
    ],
)
def test_cheapest_offer_is_chosen_and_all_are_quoted(estimate):
    assert choose(estimate) == ("cheap", {"dear": 500, "cheap": 2})


def test_price_may_stand_in_prose_or_once_for_all_offers():
    in_prose = [
        {"id": "dear", "note": "Runs at once for 1,200 credits."},
        {"id": "other", "note": "This one costs 4 credits."},
    ]
    for_all = {"offers": [{"id": "dear"}, {"id": "other"}], "cost": 6, "usagePolicy": {"maxCredits": 9000}}

    assert choose({"offers": in_prose}) == ("other", {"dear": 1200, "other": 4})
    assert choose(for_all)[1] == {"dear": 6, "other": 6}


def test_offer_that_is_not_available_is_passed_over():
    assert choose({"offers": [DEAR, CHEAP | {"available": False}]})[0] == "dear"


@pytest.mark.parametrize("line", ["a", "offers.a"])
def test_price_that_cannot_be_located_is_named_by_a_line(line):
    estimate = {"offers": [{"id": "dear", "tier": "economy", "a": 9, "b": 1}, {"id": "other", "a": 3, "b": 2}]}

    assert choose(estimate) == ("dear", {"dear": None, "other": None})
    assert choose(estimate, **{"workspace.jobs.estimate:price": line}) == ("other", {"dear": 9, "other": 3})


@pytest.mark.parametrize(
    "models",
    [
        [
            {"modelId": "gemini-pro"},
            {"modelId": "gemini"},
            {"modelId": "gemini-flash"},
            {"modelId": "gemini-flash-lite"},
        ],
        [{"modelId": "a-opus"}, {"modelId": "a-sonnet"}, {"modelId": "a-haiku"}],
        [{"modelId": "a", "costTier": "high"}, {"modelId": "b", "costTier": "low"}],
        [{"modelId": "a-405b"}, {"modelId": "a-70b"}, {"modelId": "a-8b"}],
        [
            {"modelId": "mini", "pricing": {"inputPerMillionTokens": "3", "outputPerMillionTokens": "15"}},
            {"modelId": "pro", "contextWindow": 9000, "pricing": {"inputTokens": 0.1, "outputTokens": 0.4}},
        ],
    ],
)
def test_models_come_cheapest_first(models):
    listed = [{"provider": "p", "efforts": [], **each} for each in models]
    listing = SimpleNamespace(
        data={"models": listed}, tool=SimpleNamespace(short="ai.models.list"), dialect=Dialect({})
    )

    assert [each.id for each in models_in(listing)] == [each["modelId"] for each in reversed(models)]


def test_efforts_come_lowest_first():
    assert by_effort(["xhigh", "high", "medium", "low", "minimal"]) == ["minimal", "low", "medium", "high", "xhigh"]
