"""The time on the server, which in a test build need not be the real one."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from alticheck.dialect import kinds
from alticheck.dialect.fields import is_named, walk
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session

_FIRST_UNIX_SECOND = 10**9
_NEGLIGIBLE_SKEW_SECONDS = 60


def unix_seconds(value: object) -> float | None:
    """An ISO time, or Unix seconds or milliseconds."""
    if isinstance(value, int | float) and value >= _FIRST_UNIX_SECOND:
        return value / 1000 if value >= 1000 * _FIRST_UNIX_SECOND else value
    if kinds.timestamp(value):
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(value))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def read_clock(session: Session) -> float | None:
    """The server's time, from the control API or else from the date of a project made for the purpose."""
    if session.control.has("clock"):
        return float(session.control.request("clock", "GET", "/clock")["now"])
    try:
        details = session.kept(Scratch).bare().details().data
    except (Blocked, Untested):
        return None
    times = (unix_seconds(value) for path, value in walk(details) if is_named(path, ("created*", "creation*")))
    return max(filter(None, times), default=None)


def server_now(session: Session) -> int:
    """The server's approximate time. Unlike `read_clock`, this makes at most one project per worker."""
    exact = read_clock(session) if session.control.has("clock") else None
    return int(time.time() + session.kept(_skew) if exact is None else exact)


def _skew(session: Session) -> float:
    skew = (read_clock(session) or time.time()) - time.time()
    return skew if abs(skew) > _NEGLIGIBLE_SKEW_SECONDS else 0
