"""A repository that exists, to save as a project's source. From any other, a server could fetch nothing."""

import re
from collections.abc import Callable

from alticheck.dialect import Node
from alticheck.dialect.fields import is_named, walk
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import Project
from alticheck.resources.session import Session
from alticheck.topics.git.transfer import Link, Remote, new_remote
from alticheck.topics.members.driver import set_role
from alticheck.topics.projects import source
from alticheck.topics.providers.driver import ID, ITEMS, repositories

_PATH = r"[\w.-]+(?:/[\w.-]+)+"
_MODES = ("local", "altifigence_cloud")


def real_source(project: Project) -> Callable[[Project], None]:
    """Gives a function that saves such a source in a project, in each execution mode."""
    session = project.session
    remote = _remote(session)
    entry = _entry(session, remote)
    values = {"provider": remote.provider, "remoteUrl": _url(entry, remote), "defaultBranch": _default_branch(entry)}
    if remote.holder:  # a repository that the control made may be empty
        Link(project, remote, values["defaultBranch"]).commit_remotely()

    def save(target: Project) -> None:
        if remote.holder:
            set_role(target, remote.holder.user_id, "owner")
            target = target.seen_by(remote.holder.connection)
        for mode in _MODES:
            target.do(source.PUT, values | {"executionMode": mode})

    return save


def made_up_source(project: Project) -> None:
    for mode in _MODES:
        project.do(source.PUT, source.new_source(project, mode=mode))


def _remote(session: Session) -> Remote:
    if session.control.has("providers", "users", "connections"):
        return new_remote(session)
    if fixture := session.plan.settings.fixtures.repository:
        return Remote(fixture.provider, fixture.id, fixture.installation_id, fixture.page)
    raise NoFixture(
        "it needs a repository that exists",
        remedy="name one as `fixtures.repository` in alticheck.toml, or give the control `providers`",
    )


def _entry(session: Session, remote: Remote) -> Node:
    listing = repositories(remote.holder.connection if remote.holder else session.owner, remote.installation)
    entries = (each for page in listing.pages() for each in page.items(ITEMS))
    if (entry := next((each for each in entries if str(each[ID]) == remote.id), None)) is None:
        raise Untested("git.repositories.list does not show the repository", remedy="check `fixtures.repository`")
    return entry


def _url(entry: Node, remote: Remote) -> str:
    """The listed URL, or else one from the listed full name."""
    home = f"https://{remote.provider}.com/"
    texts = [(path, value) for path, value in walk(entry.data) if isinstance(value, str)]
    urls = [value for _, value in texts if re.fullmatch(re.escape(home) + _PATH, value)]
    names = [
        value for path, value in texts if is_named(path, ("*name*", "*path*", "slug")) and re.fullmatch(_PATH, value)
    ]
    if found := urls or [home + each for each in names]:
        return found[0]
    raise Untested("git.repositories.list shows no URL of the repository", remedy="list its URL or its full name")


def _default_branch(entry: Node) -> str:
    named = (value for path, value in walk(entry.data) if is_named(path, ("*branch", "*branch.name")))
    return next((each for each in named if each and isinstance(each, str)), "main")
