"""Searching a project that the run did not create, in which a colleague may save at any time."""

from collections.abc import Callable
from typing import TypeVar

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import LIST_MANIFEST, Project
from alticheck.resources.scratch import Scratch
from alticheck.topics.search.hierarchy import HIERARCHY
from alticheck_contract.limits import SEARCH_FILES

T = TypeVar("T")

_ATTEMPTS = 8
_SMALL_PAGES = 3
_REMEDY = "add `write` to --allow, or name a small RTL project at rest as `fixtures.project` in alticheck.toml"


def present_manifest(project: Project) -> str:
    """From one call, which leaves less time for a save than a listing of every file."""
    return str(project.home.call("workspace.files.list", {"projectId": project.id})[LIST_MANIFEST])


def on_one_manifest(project: Project, send: Callable[[str], Reply], manifest: str | None = None) -> Reply:
    """A refusal says something of the tool only if the manifest that was sent is still the project's."""
    manifest = manifest or present_manifest(project)
    for _ in range(_ATTEMPTS):
        reply, sent = send(manifest), manifest
        if not reply.refused or (manifest := present_manifest(project)) == sent:
            return reply
    raise NoFixture("the existing project keeps changing", remedy=_REMEDY)


def first_page(project: Project, tool: str, **arguments: object) -> Reply:
    """The tool's answer for the project's present files. It may be past the tool's limits, or have no sources."""
    reply = on_one_manifest(project, lambda each: project.call(tool, {"manifestVersion": each, **arguments}))
    if reply.ok or not reply.refused:
        return reply
    paths = [each for each in project.paths() if tool != HIERARCHY or each.endswith((".sv", ".v"))]
    if not 0 < len(paths) <= SEARCH_FILES:
        raise NoFixture("the existing project has no sources that the tool takes, or too many", remedy=_REMEDY)
    raise Untested(f"{tool} refuses the existing project, which may be past a limit", remedy=_REMEDY)


def instead(cause: Untested, scratch: Scratch, prepare: Callable[[Project], object]) -> Project:
    """A scratch project, where the existing one would not do. Without one, that is why the check is untested."""
    try:
        return scratch.shared(prepare)
    except Untested:
        if isinstance(cause, NoFixture):
            raise
        raise cause from None


def one_by_one(project: Project, first: Reply, entries: Callable[[Reply], list[T]], following: Field) -> list[T]:
    """The first few entries of a page once more, from pages of one. A colleague's save may end them early."""
    due, listed = min(len(entries(first)), _SMALL_PAGES), list[T]()
    argument, continuation = "offset" if first.tool.short == HIERARCHY else "cursor", OMIT
    while len(listed) < due:
        assert continuation is not None, f"`{following.key}` while entries remain"
        page = project.call(first.tool, {**first.sent, "limit": 1, argument: continuation})
        if page.refused and present_manifest(project) != first.sent["manifestVersion"]:
            break
        assert page.ok
        assert len(entries(page)) <= 1
        if not entries(page):
            break  # a page may be short
        listed, continuation = listed + entries(page), page.get(following)
    return listed
