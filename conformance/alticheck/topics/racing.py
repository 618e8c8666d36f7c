"""Calls that reach the server at the same time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import TypeVar

from alticheck.resources.session import Connection, Session

T = TypeVar("T")


def _twins(session: Session) -> list[Connection]:
    """Kept for the next race, as a connection stays open until the run ends."""
    return []


def twins(session: Session, count: int) -> list[Connection]:
    """Further connections with the run's own token, already connected."""
    opened = session.kept(_twins)
    while len(opened) < count:
        opened.append(session.owner.twin())
        _ = opened[-1].channel
    return opened[:count]


def race(session: Session, count: int, send: Callable[[Connection, int], T]) -> list[T]:
    """Run `send(connection, index)` on `count` connections at once. Look up ids and versions beforehand."""
    start = Barrier(count)

    def racer(connection: Connection, index: int) -> T:
        start.wait()
        return send(connection, index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(racer, twins(session, count), range(count)))
