"""Git provider connections, installations and repositories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.blocks import parse_text
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import NoFixture, Untested
from alticheck.protocol.references import objects
from alticheck.resources.people import People
from alticheck.resources.session import Connection, Session
from alticheck.settings import FixtureRepository
from alticheck.topics.members.driver import new_colleague, other_accounts
from alticheck.topics.replies import values_named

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

_TOKEN = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|gloas-)[\w-]{8,}"
    r"|://[\w.~%+-]*:([\w.~%+=-]{8,})@|://(?=[\w-]*\d)([\w-]{32,})(?::[\w-]*)?@"
    r"|[?&](?:access_|private_|oauth_)token=([\w.~%+-]{8,})|\bBearer (?=[\w.~+/-]*\d)([\w.~+/-]{16,})"
)
"""Matches a token by a provider's prefix, as a URL's password, user or parameter, or after `Bearer`."""
_TOKEN_NAMES = ("*token", "*secret", "pat")
_VAGUER_NAMES = ("*tokens", "*credential", "*credentials", "*password", "*apikey", "*accesskey", "bearer", "oauth")
_VALUE_NAMES = ("value", "access", "refresh", "key")
_RANDOM = kinds.matching(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+=-]{20,}")
_CURSOR_NAMES = ("*page*", "*next*", "*cursor*", "*continu*")
_OPAQUE = kinds.matching(r"[\w.~+/=-]{8,}")
_ABOUT_A_TOKEN = re.compile(
    r"^(?:not|never|un|in)[a-z_-]*$|^[a-z_-]*(?:ed|hidden|withheld|present|absent|missing|available|expiring)$|^x+$",
    re.IGNORECASE,
)
"""What a token's field may hold without leaking it: a state such as `expired`, or a mask."""
_CONNECTED = ("connected", "active", "linked")
_NOT_CONNECTED = re.compile(r"connect|link|authori[sz]|install|integrat|configur|not.?found", re.IGNORECASE)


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
    arguments: Arguments

    def page(self, number: object = 1, **changes: object) -> Reply:
        return self.connection.call(self.tool, {**self.arguments, "page": number, **changes})

    def pages(self) -> Iterator[Reply]:
        return pages(lambda number: self.page(1 if number is OMIT else number), NEXT_PAGE, "provider.page")


def installations(connection: Connection) -> ProviderList:
    return ProviderList(connection, INSTALLATIONS, {})


def repositories(connection: Connection, installation: str | None) -> ProviderList:
    provider = "gitlab" if installation is None else "github"
    return ProviderList(connection, REPOSITORIES, {"provider": provider, "installationId": installation})


def surely_lacks(listing: ProviderList, item_id: str) -> bool:
    """Whether the list lacks the item or is refused. A refusal for lack of consent to the tool proves nothing."""
    first = listing.page()
    if first.refused:
        return not (first.error and first.error.says_unavailable)
    return not any(item_id in ids_on(page) for page in listing.pages())


def own_lists(session: Session, tool: str) -> list[ProviderList]:
    """What the caller can list with this tool. A provider that is not connected may be refused."""
    session.kept(_connect_made_caller)
    if found := _lists_of(session.owner, tool):
        return found
    raise _nothing_to_list(session, tool)


def any_lists(session: Session, tool: str) -> list[ProviderList]:
    """What the caller can list, or else another user: one of the settings, or one that the run makes."""
    try:
        return own_lists(session, tool)
    except Untested:
        for connection in other_accounts(session):
            if found := _lists_of(connection, tool):
                return found
        if session.control.has("providers") and session.kept(People).can_make:
            user = new_colleague(session)
            _connect(session, user.user_id)
            return _lists_of(user.connection, tool) or [_first_list(user.connection, tool)]
        raise


def _connect(session: Session, user_id: str) -> None:
    for provider in PROVIDERS:
        provide(session, user_id, provider)


def _connect_made_caller(session: Session) -> None:
    """A caller whom the run made starts with no provider connection. Call this through `kept`, so that it runs once."""
    if session.control.has("providers") and (user := session.kept(People).me().user_id) in session.guard.made:
        _connect(session, user)


def _first_list(connection: Connection, tool: str) -> ProviderList:
    """The tool's list that needs no installation id."""
    return installations(connection) if tool == INSTALLATIONS else repositories(connection, None)


def _nothing_to_list(session: Session, tool: str) -> Untested:
    """A missing fixture only if the refusal or the connection's state says that the provider is not connected."""
    provider = "github" if tool == INSTALLATIONS else "gitlab"
    refusal = _first_list(session.owner, tool).page()
    explained = not refusal.ok and refusal.error and _NOT_CONNECTED.search(refusal.error.text)
    remedy = "connect GitHub or GitLab in Cloud's settings"
    if explained or is_connected(session.owner, provider) is False:
        return NoFixture("the account has no provider connection to list from", remedy=remedy)
    return Untested(f"{tool} is refused, and nothing says that the provider is not connected", remedy=remedy)


def _lists_of(connection: Connection, tool: str) -> list[ProviderList]:
    if tool == INSTALLATIONS:
        return [each for each in [installations(connection)] if _is_usable(each, "github")]
    first = installations(connection).page() if connection.session.offers(INSTALLATIONS) else None
    ids = (ids_on(first) if first and first.succeeded else [])[:3]
    if (fixture := fixture_of(connection)) and fixture.installation_id:
        ids = list(dict.fromkeys([fixture.installation_id, *ids]))
    gitlab = repositories(connection, None)
    return [repositories(connection, each) for each in ids] + ([gitlab] if _is_usable(gitlab, "gitlab") else [])


def fixture_of(connection: Connection) -> FixtureRepository | None:
    """The repository that the settings say this account can reach."""
    return connection.session.plan.settings.fixtures.repository if connection.account == "owner" else None


def _is_usable(listing: ProviderList, provider: str) -> bool:
    page, fixture = listing.page(), fixture_of(listing.connection)
    if not page.refused:
        return True
    if page.error and page.error.says_unavailable and listing.connection.account != "owner":
        return False
    return bool(fixture and fixture.provider == provider) or bool(is_connected(listing.connection, provider))


def is_connected(connection: Connection, provider: str) -> bool | None:
    """What the connection's state says of the provider; None if it leaves doubt."""
    if not connection.session.offers("git.connections.list"):
        return None
    reply = connection.call("git.connections.list")
    return connected_in(reply, provider) if reply.succeeded else None


def connected_in(connections: Reply, provider: str) -> bool | None:
    state = state_of(connections, provider)
    flags = [each for each in values_named(state, *_CONNECTED) if isinstance(each, bool)]
    words = [str(each).lower() in _CONNECTED for each in values_named(state, "state", "status")]
    return all(flags + words) if flags + words else None if state else False


def state_of(connections: Reply, provider: str) -> object:
    """The part of the reply that is about one provider, or None."""
    for path, value in walk(connections.data):
        if path and is_named(path, (f"{provider}*",)):
            return value
        for item in value if isinstance(value, list) else ():
            if provider in (str(each).lower() for each in leaves(item)):
                return item
    return None


def leaked_tokens(reply: Reply) -> list[str]:
    """Values that are provider tokens by their form or their name, in any part of a result or of an error."""
    message = reply.exchange.response or {}
    embedded = (parse_text(each) for each in leaves(message) if isinstance(each, str) and each[:1] in "{[")
    parts = [reply.payload, message, *embedded]
    texts = (each for each in leaves(parts) if isinstance(each, str))
    found = [match[match.lastindex or 0] for each in texts for match in _TOKEN.finditer(each)]
    for name, value in (field for part in objects(parts) for field in part.items()):
        if is_named((name,), _CURSOR_NAMES) or name == "progressToken":
            continue
        if is_named((name,), _TOKEN_NAMES) and _OPAQUE(value):
            found.append(value)
        elif is_named((name,), (*_TOKEN_NAMES, *_VAGUER_NAMES)):
            inner = [each for path, each in walk(value) if not path or is_named(path, _VALUE_NAMES)]
            found += [each for each in inner if _RANDOM(each) and not kinds.uuid(each)]
    return [each for each in found if not _ABOUT_A_TOKEN.search(each)]
