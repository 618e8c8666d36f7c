"""What results hold: Git, and the providers' connections, installations and repositories."""

import re
from contextlib import suppress
from dataclasses import replace

from alticheck.checking import Blocked, Connection, People, Session, Untested, ValidCall, checks
from alticheck.dialect import parts
from alticheck.dialect.contents import CLAUSE, Leaf, Part, assert_holds, filled, leaves_of, nothing_to_show
from alticheck.dialect.parts import field, items, mentioning
from alticheck.topics.git.samples import SampleHistory, sample_or_existing
from alticheck.topics.providers import driver as providers
from alticheck.topics.providers.driver import INSTALLATIONS, PROVIDERS, REPOSITORIES
from alticheck_contract import Tool

_LET_IT_WRITE = "add `write` to --allow"
_CONNECT = "connect GitHub and GitLab in Cloud's settings, or give the controls `users`, `connections` and `providers`"


@checks(CLAUSE, tool=["workspace.git.status"], basic=True)
def test_working_tree_and_staging(call: ValidCall) -> None:
    """The run's own repository has one file that is changed in both."""
    reply = call.send()

    staged, is_the_file = r"(?<!un)(?<!not)stag|index|cached|\.x$", mentioning(call.content)
    lists = {each.within for each in leaves_of(reply) if is_the_file(each)}

    def of_a_file(leaf: Leaf) -> bool:
        return parts.listed(leaf) or bool(is_the_file(leaf))

    def is_short_status(leaf: Leaf) -> bool:
        return bool(re.match(r"(1 )?[MADRCU?][MADRCU?]( |$)", str(leaf.value)))

    def is_unstaged(leaf: Leaf) -> bool:
        return is_short_status(leaf) or (of_a_file(leaf) and leaf.value is False and leaf.is_named(staged))

    def could(leaf: Leaf) -> bool:
        is_a_mark = of_a_file(leaf) and not leaf.is_named(parts.LABELS) and not parts.digest(leaf)
        return is_a_mark or (len(lists) > 1 and bool(is_the_file(leaf)))

    working = r"work(ing|tree|dir)|(un|not)staged|untracked|dirty|modified\b|\.y$"
    if any(of_a_file(each) and each.is_named(staged) for each in leaves_of(reply)):
        # Beside a staging state, a file's plain state is that of the working tree. Alone, it may be of both.
        working += "|" + parts.apart_from(r"\.(status|change|state)$", but=staged)
    unless = None if call.content else nothing_to_show("change", _LET_IT_WRITE)
    assert_holds(
        reply,
        Part("working", "the working tree's state", working, of_a_file, is_unstaged, could, unless=unless),
        Part("staging", "the staging state", staged, of_a_file, is_short_status, could, unless=unless),
    )


@checks(CLAUSE, tool=["workspace.git.history"])
def test_commits_and_continuation(call: ValidCall) -> None:
    has_more = call.content or any(map(parts.listed, leaves_of(call.send({"limit": 1, "offset": 1}))))
    unless = None if has_more else nothing_to_show("further page", _LET_IT_WRITE)

    assert_holds(
        call.send({"limit": 1}),
        items("commits", "the commits", "commits"),
        parts.cursor("continuation", "the continuation", r"next|continu|more|cursor", unless=unless),
    )


@checks(CLAUSE, tool=["workspace.git.refs"])
def test_references(call: ValidCall) -> None:
    assert_holds(call.send(), items("refs", "the references", "refs|references|branches|heads"))


@checks(CLAUSE, tool=["workspace.git.worktrees"])
def test_worktrees(call: ValidCall) -> None:
    assert_holds(call.send(), items("worktrees", "the worktrees", "worktree|path$"))


@checks(CLAUSE, tool=["workspace.git.commit.get"])
def test_commit_details(call: ValidCall) -> None:
    names = r"subject$|summary$|message$|title$|author|committer"
    details = Part("commit", "the commit's details", names, parts.text, mentioning(call.content), parts.free_text)

    assert_holds(call.send(), details, keeping="message$")


@checks(CLAUSE, tool=["workspace.git.commit.file", "workspace.git.diff"])
def test_both_sides(session: Session, call: ValidCall) -> None:
    history, at = sample_or_existing(session), int("staged" in call.arguments)
    # In an existing repository the file may be new, deleted or empty.
    unless = None if isinstance(history, SampleHistory) else nothing_to_show("text on one side", _LET_IT_WRITE)
    texts = (
        [each.split()[0] for each in history.versions[at : at + 2]]
        if isinstance(history, SampleHistory)
        else [None, None]
    )
    labels = r"(path|encoding|type|kind|status|change|mode|side|label|name|ref)$"

    def side(key: str, names: str, text: str | None) -> Part:
        return Part(
            key, f"the {key} side", names, parts.free_text, mentioning(text), parts.free_text, labels, unless=unless
        )

    assert_holds(
        call.send(),
        side("old", r"old|before|original|left|base(?!64)|previous|parent", texts[0]),
        side("new", r"new|after|modified|right|current|target", texts[1]),
        *([Part("sides", "a side", known=lambda leaf: not leaf.is_named("offset$"))] if unless else []),
    )


def _connected_user(session: Session, people: People) -> Connection | None:
    """A new user with an installation and a repository at each provider, if the control API can make one."""
    if not (people.can_make and session.control.has("providers")):
        return None
    person = people.make(None, "owner")
    for provider in PROVIDERS:
        providers.provide(session, person.user_id, provider, installations=1, repositories=1)
    return person.connection


def _lists_something(connection: Connection, provider: str) -> bool:
    """Whether another tool shows that the provider is connected."""
    listing = providers.installations(connection) if provider == "github" else providers.repositories(connection, None)
    with suppress(Untested, Blocked):
        return bool(providers.ids_on(listing.page()))
    return False


@checks(CLAUSE, tool=["git.connections.list"])
def test_state_of_each_provider(session: Session, people: People, call: ValidCall) -> None:
    """A list of connections need not name a provider that has none."""
    made = _connected_user(session, people)

    def connection(provider: str) -> Part:
        is_connected = made or _lists_something(session.owner, provider)
        return Part(
            provider,
            f"the state of the {provider} connection",
            provider,
            lambda leaf: leaf.is_filled or not is_connected,
            known=lambda leaf: str(leaf.value).lower() == provider,
            could=lambda leaf: filled(leaf) and not leaf.is_named(r"total|count$|ur[il]$"),
            takes="list",
            unless=None if is_connected else nothing_to_show(f"{provider} connection", _CONNECT),
        )

    assert_holds(call.send(by=made), *map(connection, PROVIDERS))


@checks(CLAUSE, tool=[INSTALLATIONS, REPOSITORIES])
def test_provider_page(session: Session, people: People, tool: Tool) -> None:
    what = "installations" if tool.short == INSTALLATIONS else "repositories"
    listed = items("items", f"the {what}", f"{what}|repos")
    if made := _connected_user(session, people):
        page = (
            providers.installations(made) if tool.short == INSTALLATIONS else providers.repositories(made, None)
        ).page()
    else:
        pages = [each.page() for each in providers.own_lists(session, tool.short)]
        page = max(pages, key=lambda each: any(map(parts.listed, leaves_of(each))))
        listed = replace(listed, unless=nothing_to_show(what, _CONNECT))

    assert_holds(page, listed, field("nextPage"))
