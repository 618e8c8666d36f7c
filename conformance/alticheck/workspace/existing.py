"""Projects that the run did not create, for the checks that only read."""

import re
from collections.abc import Iterator
from itertools import islice

from alticheck.dialect import Node
from alticheck.dialect.fields import is_named, leaves, walk
from alticheck.outcomes import NoFixture, Untested
from alticheck.session import Session
from alticheck.workspace.files import Project
from alticheck.workspace.projects import id_of, listed_projects
from alticheck.workspace.scratch import Scratch
from alticheck_contract.codes import NDA_PROTECTED

_PROJECTS_TO_TRY = 12
_PROJECTS_TO_PROBE = 70
_PROJECTS_TO_SCAN = 500
_NDA_WORD = re.compile(r"(?<![a-z])nda(?![a-z])|^protected$", re.IGNORECASE)


def any_project(session: Session) -> Project:
    """The shared scratch project where the run can have one, else an existing project."""
    try:
        return session.kept(Scratch).shared()
    except Untested:
        return readable_project(session)


def readable_project(session: Session) -> Project:
    """A project that the run did not create. It is only read, and someone may edit it meanwhile."""
    found = session.kept(_find_existing_project)
    if found is None:
        raise NoFixture("no existing project can be read", remedy="name one as `fixtures.project` in alticheck.toml")
    return Project(session.owner, found)


def _find_existing_project(session: Session) -> str | None:
    if fixture := session.plan.settings.fixtures.project:
        return fixture.id
    fallback = None
    for entry in islice(_others(session), _PROJECTS_TO_TRY):
        project = Project(session.owner, id_of(entry, session.owner))
        if not session.offers("workspace.files.list"):
            return project.id
        listing = project.call("workspace.files.list")
        if listing.succeeded and project.paths_on(listing):
            return project.id
        if fallback is None or listing.succeeded:
            fallback = None if listing.has_code(NDA_PROTECTED) else project.id
    return fallback


def protected_project(session: Session) -> Project:
    """An existing project under NDA: the one that the settings name, or one that the server itself says is."""
    found = session.kept(_find_protected_project)
    if found is None:
        raise NoFixture(
            "it needs a project under NDA",
            remedy="give the control `nda` (--control-url), or name one as `fixtures.nda_project` in alticheck.toml",
        )
    return Project(session.owner, found)


def _find_protected_project(session: Session) -> str | None:
    if fixture := session.plan.settings.fixtures.nda_project:
        return fixture.id
    others = list(islice(_others(session), _PROJECTS_TO_SCAN))
    hinted = [each for each in others if _hints_at_nda(each)]
    for entry in [*hinted, *(each for each in others if each not in hinted)][:_PROJECTS_TO_PROBE]:
        project = Project(session.owner, id_of(entry, session.owner))
        # Two witnesses, in case one is the very tool that ignores the protection.
        probes = {"workspace.files.list": {}, "workspace.file.read": {"path": "README.md"}}
        if any(
            project.call(tool, sent).has_code(NDA_PROTECTED) for tool, sent in probes.items() if session.offers(tool)
        ):
            return project.id
    return None


def other_projects(session: Session) -> Iterator[Project]:
    """The project that the settings name, then the listed ones that no run created."""
    if fixture := session.plan.settings.fixtures.project:
        yield Project(session.owner, fixture.id)
    if session.offers("workspaces.list"):
        yield from (Project(session.owner, id_of(entry, session.owner)) for entry in _others(session))


def _others(session: Session) -> Iterator[Node]:
    return (each for each in listed_projects(session.owner) if not each.mentions("alticheck-"))


def _hints_at_nda(entry: Node) -> bool:
    flagged = any(
        value is True and is_named(path, ("nda*", "*nda", "*protected", "nda.*")) for path, value in walk(entry.data)
    )
    return flagged or any(isinstance(each, str) and _NDA_WORD.search(each) for each in leaves(entry.data))
