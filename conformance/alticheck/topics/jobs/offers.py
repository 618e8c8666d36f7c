"""An estimate's offers, however they are listed, and the choice of the cheapest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import kinds
from alticheck.dialect.fields import Path, is_named
from alticheck.resources.runtime_states import places as objects
from alticheck.resources.session import Session
from alticheck.topics.prices import OFFER_TIERS, price_in, says_unusable, tier_of

ABOUT_OFFERS = ("*offer*", "*option*", "*quotes", "*plans", "*tiers", "*choices")

_PRICE = "workspace.jobs.estimate:price"


@dataclass(frozen=True)
class _Place:
    path: Path
    """The same for each item of a list."""
    value: Any
    item: object
    """The innermost list item that holds the value, or else the object that does."""
    key: str = ""
    """The item's key, where offers are the members of an object."""


def cheapest_offer(session: Session, estimate: Reply, any_offer: object) -> object:
    """The id of the cheapest offer in the list that holds `any_offer`. Each price is noted for the spending cap."""
    places = list(_places(estimate.data, (), None))
    paths = dict.fromkeys(each.path for each in places if each.value == any_offer)
    # A field such as `recommendedOfferId` repeats an id from the list.
    offers = max(([each for each in places if each.path == path] for path in paths), key=len)
    configured = session.dialect.configured.get(_PRICE)

    def price(offer: _Place) -> float | None:
        """A price may be in the offer, beside its id in another list, under its id, or anywhere for a single offer."""
        # What holds the list of offers, and names one as recommended, holds the others' prices too.
        named = (each.item for each in places if each.value == offer.value)
        items = [offer.item, *(each for each in named if not any(inner is offer.item for _, inner in objects(each)))]
        items += [{"price": each.value} for each in places if each.path[-1:] == (offer.value,)]
        items += [estimate.data] if len(offers) == 1 else []
        found = (amount for each in items if (amount := price_in(each, configured)) is not None)
        return max(found, default=price_in(offer.item, configured, by_elimination=True))

    prices = {each.value: price(each) for each in offers if kinds.scalar(each.value)}
    if set(prices.values()) == {None}:  # one price may stand for all
        prices = dict.fromkeys(prices, price_in(estimate.data, configured))
    for offer_id, credits in prices.items():
        session.spending.quote(offer_id, credits)
    if None in prices.values():
        session.advise(f'An offer\'s price cannot be read. Add under [dialect]: "{_PRICE}" = "path.in.an.offer"')

    def cost_order(offer: _Place) -> tuple[bool, bool, float, int]:
        credits, tier = prices[offer.value], tier_of([offer.key, offer.item], OFFER_TIERS)
        return says_unusable(offer.item), credits is None, credits or 0, tier

    return min((each for each in offers if kinds.scalar(each.value)), key=cost_order).value


def _places(data: object, path: Path, item: object, key: str = "", parent: object = None) -> Iterator[_Place]:
    if isinstance(data, list):
        for each in data:
            yield from _places(each, path, each)
    elif isinstance(data, dict) and _is_by_name(path, data):
        for name, each in data.items():
            yield from _places(each, (*path, "*"), each, name)
    elif isinstance(data, dict):
        for name, each in data.items():
            yield from _places(each, (*path, name), item, key, data)
    else:
        yield _Place(path, data, parent if item is None else item, key)


def _is_by_name(path: Path, data: dict[str, object]) -> bool:
    """As in `"offers": {"priority": {…}, "standard": {…}}`."""
    return len(data) > 1 and is_named(path, ABOUT_OFFERS) and all(map(kinds.mapping, data.values()))
