"""Git provider connections, installations and repositories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from alticheck.calls.connection import OMIT, Connection
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds, stated
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.outcomes import NoFixture
from alticheck.protocol.references import objects
from alticheck.session import Session
from alticheck.workspace.paging import pages
from alticheck.workspace.people import People

PROVIDERS = ("github", "gitlab")
INSTALLATIONS = "git.installations.list"
REPOSITORIES = "git.repositories.list"

NEXT_PAGE = stated("nextPage", "provider.page", kinds.optional(kinds.integer))
ITEMS = Field("items", kinds.array, ("repositories", "installations", "repos", "items"))
ID = Field(
    "id",
    lambda value: kinds.integer(value) or kinds.matching(r"[0-9]+")(value),
    ("repositoryid", "repoid", "id", "installationid"),
    never=("account*", "account.*", "owner*", "owner.*", "app*", "namespace.*", "*count"),
)

_TOKEN = re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|gloas-)[\w-]{8,}|(?<=://)[^/\s:@]+:[^/\s@]{8,}(?=@)")
_TOKEN_NAMES = ("*token", "*secret", "pat")
_CURSOR_NAMES = ("*page*", "*next*", "*cursor*", "*continu*")
_OPAQUE = kinds.matching(r"[\w.~+/=-]{8,}")
_ABOUT_A_TOKEN = re.compile(
    r"^(?:not|never|un|in)[a-z_-]*$|^[a-z_-]*(?:ed|hidden|withheld|present|absent|missing|available|expiring)$|^x+$",
    re.IGNORECASE,
)
"""A token's field may hold its state, or a mask."""
_CONNECTED = ("connected", "active", "linked")


@dataclass(frozen=True)
class Provided:
    """What the control API gave a user at one provider."""

    token: str
    installations: list[str]
    repositories: list[str]


def provide(session: Session, user_id: str, provider: str, *, connected: bool = True, **counts: int) -> Provided:
    path = f"/users/{user_id}/providers/{provider}"
    made = session.control.request("providers", "PUT", path, {"connected": connected, **counts})
    installations, repositories = (list(map(str, made.get(key) or ())) for key in ("installationIds", "repositoryIds"))
    session.guard.made.update(repositories)
    session.guard.repositories.update(repositories)
    return Provided(session.secrets.add(made.get("token") or ""), installations, repositories)


def ids_on(page: Reply) -> list[str]:
    return [str(item[ID]) for item in page.items(ITEMS)]


@dataclass(frozen=True)
class ProviderList:
    connection: Connection
    tool: str
    arguments: dict[str, Any]

    def page(self, number: Any = 1, **changes: Any) -> Reply:
        return self.connection.call(self.tool, {**self.arguments, "page": number, **changes})

    def pages(self) -> Iterator[Reply]:
        return pages(lambda number: self.page(1 if number is OMIT else number), NEXT_PAGE, "provider.page")


def installations(connection: Connection) -> ProviderList:
    return ProviderList(connection, INSTALLATIONS, {})


def repositories(connection: Connection, installation: str | None) -> ProviderList:
    provider = "gitlab" if installation is None else "github"
    return ProviderList(connection, REPOSITORIES, {"provider": provider, "installationId": installation})


def own_lists(session: Session, tool: str) -> list[ProviderList]:
    """What the caller can list with this tool. A provider that is not connected may be refused."""
    found = session.kept(_own_installations if tool == INSTALLATIONS else _own_repositories)
    if not found:
        raise NoFixture(
            "the account has no provider connection to list from", remedy="connect GitHub or GitLab in Cloud's settings"
        )
    return found


def _connect_made_user(session: Session) -> None:
    if session.control.has("providers") and (user := session.kept(People).me().user_id) in session.guard.made:
        for provider in PROVIDERS:
            provide(session, user, provider)


def _own_installations(session: Session) -> list[ProviderList]:
    session.kept(_connect_made_user)
    listing = installations(session.owner)
    return [listing] if _is_usable(listing, "github") else []


def _own_repositories(session: Session) -> list[ProviderList]:
    session.kept(_connect_made_user)
    first = installations(session.owner).page() if session.offers(INSTALLATIONS) else None
    github = [repositories(session.owner, each) for each in (ids_on(first) if first and first.succeeded else [])[:3]]
    gitlab = repositories(session.owner, None)
    return github + ([gitlab] if _is_usable(gitlab, "gitlab") else [])


def _is_usable(listing: ProviderList, provider: str) -> bool:
    return not listing.page().refused or says_connected(listing.connection, provider)


def says_connected(connection: Connection, provider: str) -> bool:
    """Whether the connection's state leaves no doubt that the provider is connected."""
    if not connection.session.offers("git.connections.list"):
        return False
    reply = connection.call("git.connections.list")
    state = state_of(reply, provider) if reply.succeeded else None
    flags = [value for path, value in walk(state) if is_named(path, _CONNECTED) and isinstance(value, bool)]
    words = [str(value).lower() in _CONNECTED for path, value in walk(state) if is_named(path, ("state", "status"))]
    return bool(flags + words) and all(flags + words)


def state_of(connections: Reply, provider: str) -> Any:
    """The part of the reply that is about one provider, or None."""
    for path, value in walk(connections.data):
        if path and is_named(path, (f"{provider}*",)):
            return value
        for item in value if isinstance(value, list) else ():
            if provider in (str(each).lower() for each in leaves(item)):
                return item
    return None


def leaked_tokens(reply: Node) -> list[str]:
    """Values that are provider tokens by their form or their name."""
    found = [match for each in leaves(reply.data) if isinstance(each, str) for match in _TOKEN.findall(each)]
    fields = [((name,), value) for part in objects(reply.data) for name, value in part.items()]
    named = [value for path, value in fields if is_named(path, _TOKEN_NAMES) and not is_named(path, _CURSOR_NAMES)]
    return found + [each for each in named if _OPAQUE(each) and not _ABOUT_A_TOKEN.search(each)]
