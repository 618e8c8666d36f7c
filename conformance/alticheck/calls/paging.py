"""Following continuations to their end, within a bound."""

from collections.abc import Callable, Iterator
from typing import Any

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field
from alticheck.outcomes import Violation

_MOST_PAGES = 1000


def pages(fetch: Callable[[Any], Reply], continuation: Field, clause: str, most: int = _MOST_PAGES) -> Iterator[Reply]:
    """Call `fetch` with OMIT, then with each continuation.

    A continuation that is left out counts as null here, so that only a check of that field fails for it.
    """
    seen: list[object] = []
    while True:
        reply = fetch(seen[-1] if seen else OMIT)
        if seen and reply.refused:
            raise Violation(reply.tool, clause, expected="the next page", got=reply.describe())
        yield reply.require()
        following = reply.get(continuation)
        if following is None:
            return
        if following in seen or len(seen) >= most:
            got = "a continuation that it gave before" if following in seen else f"more than {most} pages"
            raise Violation(reply.tool, clause, expected=f"`{continuation.key}` to lead on, and end in null", got=got)
        seen.append(following)
