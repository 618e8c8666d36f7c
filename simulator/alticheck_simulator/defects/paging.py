"""Mistakes that any paged listing can have."""

from alticheck_simulator.defects.kit import Mistake, edits, shows


def skips_one(items: str, cursor: str) -> Mistake:
    """Each page after the first lacks its first item."""
    return edits(lambda call, result: {items: result[items][1:]} if call.arguments.get(cursor) else {})


def loses_the_lookahead(items: str, continuation: str) -> Mistake:
    """Each page but the last drops its last item, and the next page starts after it."""
    return edits(lambda call, result: {} if result[continuation] is None else {items: result[items][:-1]})


def steps(continuation: str, by: int) -> Mistake:
    return shows(continuation, lambda position: position + by)
