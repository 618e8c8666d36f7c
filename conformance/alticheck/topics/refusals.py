"""What "refused" means: an error that the tool gave on purpose, and no change."""

from collections.abc import Callable

from alticheck.calls.reply import Reply
from alticheck.outcomes import Unequal


def assert_refused(send: Callable[[], Reply], state: Callable[[], object], what: str = "") -> Reply:
    """`state` reads what the call would change. `what` names the call in a failure's text."""
    before = state()
    reply = send()
    assert reply.refused, what and f"a refusal of {what}"
    if (after := state()) != before:
        raise Unequal(what and f"no change from {what}", got=after, expected=before)
    return reply
