"""What "refused" means: an error that the tool gave on purpose, and no change."""

from collections.abc import Callable

from alticheck.calls.reply import Reply


def assert_refused(send: Callable[[], Reply], state: Callable[[], object], what: str = "the call") -> Reply:
    """`state` reads what the call would change."""
    before = state()
    reply = send()
    assert reply.refused, f"a refusal of {what}"
    assert state() == before, f"no change from {what}"
    return reply
