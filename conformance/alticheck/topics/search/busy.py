"""Searching a project that the run did not create, in which a colleague may save at any time."""

from collections.abc import Callable
from typing import TypeVar

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import LIST_MANIFEST, Project
from alticheck.topics.search.hierarchy import HIERARCHY
from alticheck_contract.limits import SEARCH_FILES

T = TypeVar("T")

_ATTEMPTS = 8
_SMALL_PAGES = 3
_REMEDY = "add `write` to --allow, or name a small RTL project at rest as `fixtures.project` in alticheck.toml"


def _current_manifest(project: Project) -> str:
    """Reads only the first page of the file list, which leaves a colleague less time to save in between."""
    return str(project.home.call("workspace.files.list", {"projectId": project.id})[LIST_MANIFEST])


def on_one_manifest(project: Project, send: Callable[[str], Reply], manifest: str | None = None) -> Reply:
    """Call `send` with the current manifest. If it is refused and the manifest has changed meanwhile, try again."""
    manifest = manifest or _current_manifest(project)
    for _ in range(_ATTEMPTS):
        reply, sent = send(manifest), manifest
        if not reply.refused or (manifest := _current_manifest(project)) == sent:
            return reply
    raise NoFixture("the existing project keeps changing", remedy=_REMEDY)


def first_page(project: Project, tool: str, **arguments: object) -> Reply:
    """The first page for the current files. A refusal is untested: the project may be too large or have no sources."""
    reply = on_one_manifest(project, lambda each: project.call(tool, {"manifestVersion": each, **arguments}))
    if reply.ok or not reply.refused:
        return reply
    paths = [each for each in project.paths() if tool != HIERARCHY or each.endswith((".sv", ".v"))]
    if not 0 < len(paths) <= SEARCH_FILES:
        raise NoFixture("the existing project has no sources that the tool takes, or too many", remedy=_REMEDY)
    raise Untested(f"{tool} refuses the existing project, which may be past a limit", remedy=_REMEDY)


def scratch_instead(cause: Untested, shared: Callable[[], Project]) -> Project:
    """A scratch project in place of an unsuitable existing one. Without one, report why that was unsuitable."""
    try:
        return shared()
    except Untested:
        if isinstance(cause, NoFixture):
            raise
        raise cause from None


def one_by_one(project: Project, first: Reply, entries: Callable[[Reply], list[T]], following: Field) -> list[T]:
    """The first few entries of a page once more, from pages of one. A colleague's save may end them early."""
    wanted, listed = min(len(entries(first)), _SMALL_PAGES), list[T]()
    argument, continuation = "offset" if first.tool.short == HIERARCHY else "cursor", OMIT
    while len(listed) < wanted:
        assert continuation is not None, f"`{following.key}` while entries remain"
        page = project.call(first.tool, {**first.sent, "limit": 1, argument: continuation})
        if page.refused and _current_manifest(project) != first.sent["manifestVersion"]:
            break
        assert page.ok
        assert len(entries(page)) <= 1
        if not entries(page):
            break  # a page may be short
        listed, continuation = listed + entries(page), page.get(following)
    return listed
