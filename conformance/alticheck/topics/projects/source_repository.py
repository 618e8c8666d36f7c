"""Saving a real repository as a project's source. Only from a real one could a server wrongly fetch files."""

import re
from collections.abc import Callable

from alticheck.dialect import Node, kinds
from alticheck.dialect.fields import walk
from alticheck.outcomes import Untested
from alticheck.resources.files import Project
from alticheck.topics.git.transfer import Link, Remote, any_remote
from alticheck.topics.members.driver import set_role
from alticheck.topics.projects import source
from alticheck.topics.providers.driver import ID, ITEMS, repositories
from alticheck.topics.replies import values_named

_PATH = r"[\w.-]+(?:/[\w.-]+)+"
_MODES = ("local", "altifigence_cloud")


def real_source(project: Project) -> Callable[[Project], None]:
    """A function that saves such a source in a project, in each execution mode."""
    remote = any_remote(project.session)
    entry = _entry(remote)
    values = {"provider": remote.provider, "remoteUrl": _url(entry, remote), "defaultBranch": _default_branch(entry)}
    if remote.user_id:  # a repository that the control API made may be empty
        Link(project, remote, values["defaultBranch"]).commit_remotely()

    def save(target: Project) -> None:
        if remote.user_id:
            set_role(target, remote.user_id, "owner")
            target = target.seen_by(remote.connection)
        for mode in _MODES:
            target.do(source.PUT, values | {"executionMode": mode})

    return save


def made_up_source(project: Project) -> None:
    for mode in _MODES:
        project.do(source.PUT, source.new_source(project, mode=mode))


def _entry(remote: Remote) -> Node:
    listing = repositories(remote.connection, remote.installation)
    entries = (each for page in listing.pages() for each in page.items(ITEMS))
    if (entry := next((each for each in entries if str(each[ID]) == remote.id), None)) is None:
        raise Untested("git.repositories.list does not show the repository", remedy="check `fixtures.repository`")
    return entry


def _url(entry: Node, remote: Remote) -> str:
    """The listed URL, or else one from the listed full name."""
    home = f"https://{remote.provider}.com/"
    urls = [value for _, value in walk(entry.data) if kinds.matching(re.escape(home) + _PATH)(value)]
    names = filter(kinds.matching(_PATH), values_named(entry.data, "*name*", "*path*", "slug"))
    if found := urls or [f"{home}{each}" for each in names]:
        return str(found[0])
    raise Untested("git.repositories.list shows no URL of the repository", remedy="list its URL or its full name")


def _default_branch(entry: Node) -> str:
    named = values_named(entry.data, "*branch", "*branch.name")
    return next((each for each in named if each and isinstance(each, str)), "main")
