"""What a run may have spent. A call is charged before it is sent, and released only if it clearly cost nothing."""

import math
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from threading import Lock

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, CutShort
from alticheck.plan import Plan
from alticheck.protocol.schemas import Schema
from alticheck_contract import Tool, codes, tool_named

_CREATE, _SUBMIT, _CHAT = "projects.create", "workspace.jobs.submit", "ai.chat"

_UNCERTAIN = re.compile(
    r"uncertain|withheld|withhold|indeterminate|ambiguous|unconfirmed|(?:may|might|could) (?:already )?have"
    r"|unknown.?(?:outcome|result|state)|(?:outcome|result|state).{0,12}unknown|timed.?out|timeout|deadline.?exceeded"
    r"|rate.?limit|too.?many.?requests|upstream|gateway|provider.?(?:error|fail|unavail)",
    re.IGNORECASE,
)
_ABOUT_THE_ANSWER = re.compile(r"output|response|reply|answer|completion|truncat|filter", re.IGNORECASE)
_ABOUT_THE_REQUEST = re.compile(
    r"invalid|valid(?:ation)? |argument|unknown|unsupported|not.?(?:found|allowed|offered|connected|configured|enabled)"
    r"|no such|missing|require|entitle|\bkey\b|scope|consent|denied|forbid|disabled|tool|effort"
    r"|too.?(?:large|long|big|many)|at most|input",
    re.IGNORECASE,
)
_TABLES = """
    CREATE TABLE IF NOT EXISTS charges (id INTEGER PRIMARY KEY, calls INTEGER, job TEXT, credits REAL);
    CREATE TABLE IF NOT EXISTS projects_come_running (yes INTEGER);
"""
_TOTALS = """
    SELECT total(calls), total(credits) FROM (SELECT total(calls) calls, max(credits) credits FROM charges GROUP BY job)
"""


class Spending:
    """Workers on one machine share one SQLite file, whose transactions keep them from passing a bound together."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.is_shared = plan.workers > 1 and not plan.embedded and not plan.gateways
        self._file = plan.state_file("spent")
        self._lock = Lock()
        self._prices: dict[str, float | None] = {}
        self.own_calls = 0
        """This process's part of the billable calls."""

    def totals(self) -> tuple[int, float]:
        """The billable calls and the credits."""
        with self._transaction() as database:
            calls, credits = database.execute(_TOTALS).fetchone()
        return int(calls), credits

    @property
    def calls_left(self) -> float:
        return math.inf if self._plan.embedded else self._plan.max_billable - self.totals()[0]

    def quote(self, offer_id: object, credits: float | None) -> None:
        self._prices[str(offer_id)] = credits if credits is not None and 0 <= credits < math.inf else None

    @property
    def projects_come_running(self) -> bool:
        with self._transaction() as database:
            return database.execute("SELECT 1 FROM projects_come_running").fetchone() is not None

    def note_projects_come_running(self) -> None:
        with self._transaction() as database:
            database.execute("INSERT INTO projects_come_running VALUES (1)")

    def add(self, calls: int, credits: float = 0.0) -> None:
        """Count what has been spent already, whatever the bounds."""
        with self._transaction() as database:
            database.execute("INSERT INTO charges VALUES (NULL, ?, hex(randomblob(8)), ?)", (calls, credits))

    def charge(self, tool: Tool, sent: Mapping[str, object]) -> int | None:
        """Gives the id of the charge, or None for a call that is free. Raises `CutShort` if it would pass a bound."""
        if not tool.billable and not (tool.short == _CREATE and self.projects_come_running):
            return None
        job, price = "", 0.0
        if tool.short == _SUBMIT:
            job, price = ascii([sent.get("projectId"), sent.get("jobId")]), self._price(sent.get("offerId"))
        with self._transaction() as database:
            charge = database.execute("INSERT INTO charges VALUES (NULL, 1, ?, ?)", (job, price)).lastrowid
            calls, credits = database.execute(_TOTALS).fetchone()
            if not self._plan.embedded:
                self._need_room(tool, calls, credits if price else 0.0, price)
            self.own_calls += 1
        return charge

    def settle(self, charge: int, reply: Reply, *, under_nda: bool) -> None:
        with self._transaction() as database:
            if not may_have_cost(reply, under_nda=under_nda):
                database.execute("DELETE FROM charges WHERE id = ?", (charge,))
                self.own_calls -= 1
            elif reply.tool.short == _SUBMIT and reply.succeeded and str(reply.sent.get("offerId")) not in self._prices:
                highest = max(self._known_prices(), default=0.0)  # the server chose the offer
                database.execute("UPDATE charges SET credits = ? WHERE id = ?", (highest, charge))

    def close(self) -> None:
        if database := self.__dict__.pop("_database", None):
            database.close()

    def remove_file(self) -> None:
        self.close()
        self._file.unlink(missing_ok=True)

    def _need_room(self, tool: Tool, calls: int, credits: float, price: float) -> None:
        if calls > self._plan.max_billable:
            why = "new projects come running, and " if tool.short == _CREATE else ""
            raise CutShort(f"{why}the cap on billable calls was reached", remedy="raise --max-billable")
        if credits > self._plan.max_credits:
            raise CutShort(f"a job for {price:,g} credits would pass the cap on credits", remedy="raise --max-credits")

    def _price(self, offer_id: object) -> float:
        """An unknown offer id is a deliberate flaw. It is priced as the cheapest job, in case the server accepts it."""
        price = self._prices.get(str(offer_id), min(self._known_prices(), default=None if self._prices else 0.0))
        if price is None and not self._plan.embedded and self._plan.max_credits < 1e300:
            raise CutShort(
                "the price of the offer cannot be read, so the cap on credits could not be kept",
                remedy="locate the price under [dialect] in alticheck.toml, or accept any with --max-credits inf",
            )
        return price or 0.0

    def _known_prices(self) -> list[float]:
        return [each for each in self._prices.values() if each is not None]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database as database:
                yield database
        except (OSError, sqlite3.Error) as error:
            raise Blocked(f"cannot keep count of the spending in {self._file}: {error}") from error

    @cached_property
    def _database(self) -> sqlite3.Connection:
        if self.is_shared:
            self._file.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._file if self.is_shared else ":memory:", timeout=60, check_same_thread=False)
        database.executescript(f"PRAGMA synchronous = OFF; {_TABLES}")
        return database


def may_have_cost(reply: Reply, *, under_nda: bool) -> bool:
    """`under_nda`: the project was protected before the call, so that an NDA refusal is no withheld result."""
    if broken := reply.exchange.broken:
        return broken.kind not in ("unreachable", "session")
    if reply.error is None:
        return True
    if reply.error.kind == "authentication" or reply.has_code(*codes.AI_POLICY, *codes.STORAGE_LIMIT):
        return False
    if reply.has_code(codes.NDA_PROTECTED, codes.NDA_UNVERIFIED):
        return not under_nda
    said = reply.error.text[:4000]
    if not reply.refused or _UNCERTAIN.search(said):
        return True
    if _schema(reply.tool.name).flaws(dict(reply.sent)):
        return False
    if reply.tool.short == _CHAT:  # the one tool that can fail for what it has already paid for
        return bool(_ABOUT_THE_ANSWER.search(said)) or not _ABOUT_THE_REQUEST.search(said)
    # A current generation can only be refused by the final check, which comes after the work was done.
    return reply.generation_is_current and "generation" in said.lower() and "estimate" not in said.lower()


@cache
def _schema(tool: str) -> Schema:
    return Schema(tool_named(tool).input_schema)
