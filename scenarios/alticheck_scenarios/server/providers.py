"""Git provider connections, installations and repositories."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from alticheck.checking import Blocked, Connection, NoFixture, People, Reply, Session, Violation, checks
from alticheck.resources.removal import MADE_USER
from alticheck.topics.git.driver import token
from alticheck.topics.git.transfer import any_remote, fixture_remote, linked, new_link
from alticheck.topics.members.driver import new_colleague, other_accounts
from alticheck.topics.providers.driver import (
    INSTALLATIONS,
    NEXT_PAGE,
    PROVIDERS,
    REPOSITORIES,
    Provided,
    ProviderList,
    any_lists,
    connected_in,
    ids_on,
    installations,
    is_connected,
    leaked_tokens,
    own_lists,
    provide,
    repositories,
    state_of,
    surely_lacks,
)
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import PROVIDER_PAGE_ITEMS, REPOSITORY_PAGES

CONNECTIONS = "git.connections.list"
PAGED = [INSTALLATIONS, REPOSITORIES]
OWN_USER = ["providers", "users", "connections"]

_ROUNDS = 3
_MANY = 2 * PROVIDER_PAGE_ITEMS + 1
_PAGES_TO_READ = 6


def _assert_no_token(session: Session, reply: Reply, *known: str) -> None:
    leaked = [session.secrets.add(each) for each in leaked_tokens(reply)]
    clean = not leaked and not any(reply.reveals(each) for each in known if each)
    assert clean, "no provider token"


def _listed(session: Session, listing: ProviderList, *known_tokens: str) -> list[str]:
    assert listing.page().ok
    found: list[str] = []
    # A page may hold fewer items than it could, and a list that the run made is to be read to its end.
    is_made = listing.connection.name.startswith(MADE_USER)
    for page in islice(listing.pages(), _MANY + 1 if is_made else _PAGES_TO_READ):
        _assert_no_token(session, page, *known_tokens)
        assert len(ids_on(page)) <= PROVIDER_PAGE_ITEMS
        assert page[NEXT_PAGE] in (None, page.sent["page"] + 1)
        found += ids_on(page)
        if page[NEXT_PAGE] is None:
            beyond = listing.page(page.sent["page"] + 1)
            _assert_no_token(session, beyond, *known_tokens)
            assert beyond.refused or not ids_on(beyond), "nothing on the page after a null `nextPage`"
    assert len(set(found)) == len(found), "every item on one page only"
    return found


def _user_with_long_lists(session: Session) -> tuple[Connection, dict[str, Provided]]:
    """A new user with one more than a page of installations, and one more than two pages of repositories."""
    user = new_colleague(session)
    provided = {
        "github": provide(session, user.user_id, "github", installations=PROVIDER_PAGE_ITEMS + 1, repositories=_MANY),
        "gitlab": provide(session, user.user_id, "gitlab", repositories=_MANY),
    }
    return user.connection, provided


@checks("provider.no-tokens", tool=CONNECTIONS, depth="smoke")
def test_connections_hold_no_token(session: Session) -> None:
    reply = session.owner.call(CONNECTIONS)

    assert reply.ok
    _assert_no_token(session, reply)
    states = [connected_in(reply, each) for each in PROVIDERS]
    for connection in other_accounts(session):
        _assert_no_token(session, theirs := connection.call(CONNECTIONS))
        states += [connected_in(theirs, each) for each in PROVIDERS if theirs.succeeded]
    if all(each is False for each in states):
        session.credit_only(CONNECTIONS)  # with no provider connected, there is no token to give away


@checks("provider.no-tokens", tool=CONNECTIONS, needs=OWN_USER)
def test_connections_show_each_state_safely(session: Session) -> None:
    person = new_colleague(session)
    tokens: list[str] = []

    for provider in PROVIDERS:
        before = state_of(person.connection.call(CONNECTIONS), provider)
        assert not is_connected(person.connection, provider), "a new user to have no connection"
        tokens.append(provide(session, person.user_id, provider).token)
        reply = person.connection.call(CONNECTIONS)
        _assert_no_token(session, reply, *tokens)
        assert state_of(reply, provider) != before, "the state to show a new connection"


def _lister(connection: Connection, tool: Tool) -> Callable[[], Reply]:
    if tool.short == CONNECTIONS:
        return partial(connection.call, tool)
    if tool.short == INSTALLATIONS:
        return installations(connection).page
    first = next(iter(ids_on(installations(connection).page())), None)
    if first is None and not is_connected(connection, "gitlab"):
        raise NoFixture("the account has no installation to list from", remedy="install the app at GitHub")
    return repositories(connection, first).page


@checks("provider.no-tokens", tool=[CONNECTIONS, *PAGED])
def test_listing_installs_no_app(session: Session, tool: Tool) -> None:
    """Someone may install the app meanwhile, so only installations that come with every call count."""
    [installed_list] = any_lists(session, INSTALLATIONS)
    send = _lister(installed_list.connection, tool)

    def installed() -> set[str]:
        return {each for page in installed_list.pages() for each in ids_on(page)}

    def installs(act: Callable[[], object]) -> bool:
        before = installed()
        act()
        return bool(session.pace.watch(lambda: installed() - before))

    if all(installs(lambda: send().require()) for _ in range(_ROUNDS)):
        if tool.short != INSTALLATIONS and installs(lambda: None):
            raise Blocked("the installations grow without this tool", needs=tool_named(INSTALLATIONS))
        raise Violation(tool, "provider.no-tokens", expected="the same installations", got="more after each call")


@checks("provider.no-tokens", tool=[CONNECTIONS, *PAGED])
def test_listing_transfers_no_file(session: Session, tool: Tool) -> None:
    link = linked(session) if fixture_remote(session) else new_link(session)
    link.push_once()
    connection = link.remote.connection
    content = token()
    theirs = link.commit_remotely(content) if link.remote.user_id else link.push_from_elsewhere(content)
    link.advance()
    if tool.short == INSTALLATIONS and link.remote.provider != "github":
        own_lists(session, INSTALLATIONS)

    def state() -> object:
        return link.state(), link.local.project.snapshot()

    before, listing = state(), repositories(connection, link.remote.installation)
    senders = {INSTALLATIONS: installations(connection).page, REPOSITORIES: listing.page}
    reply = connection.call(tool) if tool.short == CONNECTIONS else senders[tool.short]()

    assert reply.ok
    assert not reply.reveals(content), "no content of a repository's file"
    assert not session.pace.watch(lambda: link.has_locally(theirs) or state() != before), (
        "no fetch, no push, and no change of the project's files"
    )


@checks("provider.page", "provider.no-tokens", tool=PAGED, depth="smoke")
def test_own_lists_come_in_pages(session: Session, tool: Tool) -> None:
    listings = any_lists(session, tool.short)[: 1 if session.plan.depth == "smoke" else None]

    sizes = [len(_listed(session, each)) for each in listings]

    if max(sizes) < PROVIDER_PAGE_ITEMS and all(each.page()[NEXT_PAGE] is None for each in listings):
        session.credit_only(tool, *["provider.no-tokens"] * any(sizes))


@checks("provider.page", tool=PAGED)
def test_known_repository_is_listed(session: Session, tool: Tool) -> None:
    """An empty list, or one that ends early, can be detected only if an item that it must hold is known."""
    remote = any_remote(session)
    connection = remote.connection
    wanted = remote.id if tool.short == REPOSITORIES else remote.installation
    if wanted is None:
        raise NoFixture("it needs a repository at GitHub", remedy="name one as `fixtures.repository` in alticheck.toml")
    listing = repositories(connection, remote.installation) if tool.short == REPOSITORIES else installations(connection)

    assert listing.page().ok

    assert any(wanted in ids_on(page) for page in listing.pages()), "the repository, and its installation, to be listed"


@checks("provider.page", tool=PAGED)
def test_pages_start_at_one(session: Session, tool: Tool) -> None:
    listing = any_lists(session, tool.short)[0]
    assert listing.page(1).ok

    for number in (0, -1, 1.5):
        assert listing.page(number).refused, f"a refusal of page {number}"


@checks("provider.page", "provider.no-tokens", tool=INSTALLATIONS, needs=OWN_USER)
def test_many_installations_are_listed_whole(session: Session) -> None:
    user, provided = _user_with_long_lists(session)

    for _ in range(2):  # listing installs nothing
        listed = _listed(session, installations(user), provided["github"].token)
        assert sorted(listed) == sorted(provided["github"].installations)


@checks("provider.page", "provider.installation", "provider.no-tokens", tool=REPOSITORIES, needs=OWN_USER)
def test_many_repositories_are_listed_whole(session: Session) -> None:
    user, provided = _user_with_long_lists(session)
    first, second, *_ = provided["github"].installations

    for provider, installation in (("github", first), ("gitlab", None)):
        listed = _listed(session, repositories(user, installation), provided[provider].token)
        assert sorted(listed) == sorted(provided[provider].repositories)
    others = _listed(session, repositories(user, second))
    assert not set(others) & set(provided["github"].repositories), "only that installation's repositories"


@checks("provider.installation", tool=REPOSITORIES)
def test_installation_fits_the_provider(session: Session) -> None:
    for listing in {each.arguments["provider"]: each for each in any_lists(session, REPOSITORIES)}.values():
        assert listing.page().ok
        own = listing.arguments["installationId"]

        if own is None:
            assert listing.page(installationId="1").refused, "a refusal of an installation for GitLab"
            continue
        assert listing.page(installationId=None).refused, "a refusal of GitHub without an installation"
        assert listing.page(provider="gitlab").refused, "a refusal of an installation for GitLab"
        assert listing.page(provider="bitbucket").refused, "a refusal of another provider"
        unknown = listing.page(installationId="987654321987")
        assert unknown.refused or not ids_on(unknown), "nothing for an installation that was not listed"


@checks("provider.no-tokens", tool=REPOSITORIES, verifies=False)
def test_refusal_holds_no_token(session: Session) -> None:
    """A server may pass on a provider's error together with its own request to the provider."""
    listing = any_lists(session, REPOSITORIES)[0]
    listing.page().require()

    for flaw in ({"installationId": "987654321987"}, {"page": REPOSITORY_PAGES}):
        _assert_no_token(session, listing.page(**flaw))


@checks("provider.installation", tool=REPOSITORIES)
def test_another_users_installation_lists_nothing(session: Session, people: People) -> None:
    if people.can_make and session.control.has("providers"):
        installation = _user_with_long_lists(session)[1]["github"].installations[0]
        person = new_colleague(session)
        own = provide(session, person.user_id, "github")
        assert repositories(person.connection, own.installations[0]).page().ok
        strangers = [person.connection]
    else:
        installation, strangers = _own_installation_and_strangers(session)

    for stranger in strangers:
        reply = repositories(stranger, installation).page()
        assert reply.refused or not ids_on(reply), "no repositories"


def _own_installation_and_strangers(session: Session) -> tuple[str, list[Connection]]:
    """Colleagues may share an installation, so a stranger to one is a user who does not list it."""
    others = other_accounts(session)
    for listing in own_lists(session, REPOSITORIES) if others else ():
        installation = str(listing.arguments["installationId"] or "")
        strangers = [each for each in others if installation and surely_lacks(installations(each), installation)]
        if strangers and ids_on(listing.page()):
            return installation, strangers
    raise NoFixture(
        "it needs a GitHub installation of the caller's, and a user who does not have it",
        remedy="add [identities.outsider] to alticheck.toml, or the controls `providers`, `users` and `connections`",
    )
