"""What an offer or a model costs. The contract fixes no names, nesting or units, and a price may be missing."""

import re
from collections.abc import Mapping
from typing import Any

from alticheck.dialect import kinds
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.resources.runtime_states import places

_NUMBER = re.compile(r"[^\d-]{0,5}(\d[\d,._ ]*(?:[eE][-+]?\d+)?)([^\d]{0,24})")
_IN_PROSE = re.compile(r"(\d[\d,.]*) ?credits?\b", re.IGNORECASE)
_MONEY = re.compile(
    r"\b(?:\w*credit|cost|price|pricing|amount|(?:sur)?charge|fee|cent|usd|eur|dollar|money|tariff)s?\b|[$€£¥]"
)
_OTHER_MEASURES = re.compile(
    r"\b(?:ms|m?sec|(?:milli)?second|min(?:ute)?s|minute|hour|day|duration|time|timeout|eta|ttl|latency|wait|queue"
    r"|byte|[kmg]i?b|size|count|file|line|core|v?cpu|memory|token|window|priority|rank|index|order|position"
    r"|id|version|generation|at|expire|percent|scale|decimal|exponent|precision)s?\b"
)
_NOT_WHAT_IS_PAID = re.compile(
    r"\b(?:balance|remaining|available|after|budget|refund\w*|discount|saving|saved|original|included|cached?"
    r"|account|wallet|allowance|policy|term|quota|daily|monthly)s?\b"
)
_CURRENCY = re.compile(r"\b(?:cent|usd|eur|gbp|jpy|krw|cny|inr|dollar)s?\b|[$€£¥]")
_CEILING = re.compile(r"\b(?:max|maximum|upper|cap|ceiling|worst|up to|at most)\b")
_PART = re.compile(r"\b(?:min|minimum|lower|base|breakdown|items?)\b")
_NO_SUM = re.compile(r"\b(?:per|rates?|unit|list|display|formatted|label)\b")
_RATE = re.compile(r"\bper\b|^(?:input|output|prompt|completion) tokens?$")
_LABEL = re.compile(r"\b(?:id|version|at|percent|seconds?|ms)$")
_FRACTIONS = {"cent": 2, "minor": 2, "milli": 3, "micro": 6, "nano": 9}
_DECIMALS = ("scale", "decimals", "exponent", "precision")

OFFER_TIERS = {
    "free trial": -3,
    "economy eco budget cheap cheapest spot batch low slow small lite flex saver": -2,
    "basic starter shared": -1,
    "priority fast express rush high large pro plus dedicated": 1,
    "premium turbo ultra max enterprise fastest expensive": 2,
}
MODEL_TIERS = {
    "free": -4,
    "nano micro tiny lite cheap cheapest economy budget": -3,
    "mini haiku small light low": -2,
    "flash swift fast instant basic": -1,
    "reasoner reasoning thinking plus": 1,
    "opus pro ultra max large big premium flagship frontier expensive high": 2,
}
EFFORT_TIERS = {
    "none off disabled": -3,
    "minimal min minimum lowest": -2,
    "low light fast quick": -1,
    "high deep thorough extended": 1,
    "xhigh max maximum highest ultra": 2,
}


def tier_of(data: object, tiers: Mapping[str, int]) -> int:
    """How expensive the names in `data` sound: 0 is ordinary. Whole words count, so "gemini" is not "mini"."""
    names = [each for each in leaves(data) if kinds.text(each) and len(each.split()) <= 4]
    said = set(_words(" ".join(names)).split())
    return sum(rank for words, rank in tiers.items() if said.intersection(words.split()))


def says_unusable(item: object) -> bool:
    flags = ("available", "allowed", "enabled", "usable", "connected", "eligible")
    return any(value is False and is_named(path, flags) for path, value in walk(item))


def price_in(item: object, configured: Path | None = None, *, by_elimination: bool = False) -> float | None:
    """In whole credits, or whole units of a currency. Of parts, their sum; of several amounts, the most.

    `configured` is the path from the settings' `[dialect]` table, and may start above the item.
    With `by_elimination`, a price in prose will do, or the only number that measures nothing else.
    """
    found = [
        (path, amount, _words(" ".join(path)), unit)
        for path, holder in places({"": item})
        if kinds.mapping(holder)
        for path, amount, unit in _amounts(path[1:], holder)
    ]
    if configured is not None:
        return next((amount for path, amount, _, _ in found if path and configured[-len(path) :] == path), None)
    prices = [(amount, name, unit) for path, amount, name, unit in found if _is_price(path, name, unit)]
    if ranked := [(_preference(name, unit), amount) for amount, name, unit in prices]:
        # A currency beside credits is the same price again, unless it is a ceiling.
        sums = [(amount, f"{name} {unit}") for amount, name, unit in prices if not _NO_SUM.search(name)]
        due = [amount for amount, words in sums if _CEILING.search(words) or not _CURRENCY.search(words)]
        return max([sum({amount for rank, amount in ranked if rank == min(ranked)[0]}), *due])
    said = [_number(each) for text in leaves(item) if kinds.text(text) for each in _IN_PROSE.findall(text)]
    if by_elimination and any(said):
        return max(each[0] for each in said if each)
    others = [
        amount
        for _, amount, name, unit in found
        if not (_OTHER_MEASURES.search(f"{name} {unit}") or _NOT_WHAT_IS_PAID.search(name))
    ]
    return others[0] if by_elimination and len(others) == 1 else None


def _words(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|[^A-Za-z\d$€£¥]+", " ", text).lower()


def _amounts(above: Path, holder: dict[str, Any]) -> list[tuple[Path, float, str]]:
    """The object's own numbers, in whole units, each with the words that tell its unit."""
    shared = " ".join(v for k, v in holder.items() if kinds.text(v) and is_named((k,), ("*unit", "units", "currency")))
    decimals = next((abs(holder[key]) for key in _DECIMALS if kinds.integer(holder.get(key))), 0)
    found = []
    for key, value in holder.items():
        if (number := _number(value)) is not None:
            is_bare = key.lower() in ("value", "amount", "quantity", "total") or _MONEY.search(_words(key))
            unit = _words(f"{number[1]} {shared if is_bare else ''}")
            named = _words(" ".join([*above[-1:], key, unit]))
            fraction = (n for word, n in _FRACTIONS.items() if re.search(rf"\b{word}(?:s|credits?|units?)?\b", named))
            path = (*above, key) if key else above
            found.append((path, number[0] / 10 ** min(decimals or next(fraction, 0), 18), unit))
    return found


def _number(value: object) -> tuple[float, str] | None:
    """The number in a value and the text around it, as in "50,000 credits"."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return (float(value), "") if 0 <= value < 1e300 else None
    if not isinstance(value, str) or not (match := _NUMBER.fullmatch(value)):
        return (0.0, "") if str(value).lower() == "free" else None
    digits = re.sub(r"[_ ]|(?<!^0),(?=\d{3}(?!\d))|\.(?=\d{3}[.,])", "", match[1]).replace(",", ".")
    around = f"{value[: match.start(1)]} {match[2]}"
    try:
        return (float(digits), around) if not around.strip(" ~") or _MONEY.search(_words(around)) else None
    except ValueError:
        return None


def _is_price(path: Path, name: str, unit: str) -> bool:
    own = _words(path[-1]) if path else ""
    if not _MONEY.search(f"{name} {unit}") or _NOT_WHAT_IS_PAID.search(name):
        return False
    if _RATE.search(own):
        return True
    return not _LABEL.search(own) and bool(_MONEY.search(own) or not _OTHER_MEASURES.search(own))


def _preference(name: str, unit: str) -> tuple[bool, ...]:
    """Lower is better: a whole comes before a rate or a part, credits before a currency, a ceiling before a total."""
    is_part, is_total = bool(_PART.search(name) or _NO_SUM.search(name)), re.search(r"\b(?:total|final)\b", name)
    return is_part, "credit" not in f"{name} {unit}", not _CEILING.search(name), not is_total
