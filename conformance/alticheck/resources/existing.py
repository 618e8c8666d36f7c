"""Projects that the run did not create, for the checks that only read. One under NDA is left alone, unless named."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.dialect import Node
from alticheck.dialect.fields import Path, leaves, walk
from alticheck.errors import NoVerdict
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.files import Project
from alticheck.resources.projects import id_of, is_listed, listed_projects
from alticheck.resources.removal import aside
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck_contract import Tool
from alticheck_contract.codes import NDA_PROTECTED

_PROJECTS_TO_TRY = 12
_PROJECTS_TO_SCAN = 500
_NDA_WORD = re.compile(r"(?<![a-z])(?:nda|confidential)(?![a-z])|^protected$", re.IGNORECASE)
_NDA_KEY = re.compile(r"(?:^|[_.-])(?i:nda)(?:$|[_.-]|[A-Z])|[a-z](?:Nda|NDA)|(?<![Uu]n)(?i:protect|confidential)")
_NDA_OFF = re.compile(r"(?:(?<![A-Za-z])nda(?![a-z])|Nda|NDA)[^=]*=(?i:false|none|open|off|disabled|unprotected)$")
_SWITCHED_ON = re.compile(r"active|enabled|enforced|required|signed|on|yes|true", re.IGNORECASE)
_DENIAL = re.compile(r"^(?:no|non|not|without)[\W_]", re.IGNORECASE)


class _ExistingProject(Project):
    def call(self, tool: Tool | str, arguments: Mapping[str, object] | None = None, *, mode: Mode = "normal") -> Reply:
        reply = super().call(tool, arguments, mode=mode)
        if reply.has_code(NDA_PROTECTED):
            self.session.guard.under_nda.add(self.id.lower())
        return reply


def verify_fixtures(session: Session) -> None:
    """Raises `NoVerdict` for a project setting that the server's own answers contradict, as checks would blame it."""
    for setting in ("project", "nda_project"):
        if fixture := getattr(session.plan.settings.fixtures, setting):
            with aside(session):
                if flaw := _flaw_of(Project(session.owner, fixture.id), under_nda=setting == "nda_project"):
                    raise NoVerdict(f"`fixtures.{setting}.id` names {flaw}; correct it in alticheck.toml")


def _flaw_of(project: Project, *, under_nda: bool) -> str | None:
    session, listing = project.session, "workspace.files.list"
    tool = next(filter(session.offers, ("workspaces.get", listing)), None)
    shown = project.call(tool) if tool else None
    if shown is None or (shown.refused and not shown.has_code(NDA_PROTECTED)):
        ids = (project.id, project.id.lower())
        is_known = any(is_listed(project.home, each) for each in ids) if session.offers("workspaces.list") else not tool
        return None if is_known else "no project that this token can open or list"
    if not under_nda:
        return "a project under NDA" if project.call(listing).has_code(NDA_PROTECTED) else None
    # Unless the details say so, an open project cannot be told from a protection that does not work.
    is_off = any(_NDA_OFF.search(f"{'.'.join(path)}={value}") for path, value in walk(shown.data))
    is_open = is_off and not _hints_at_nda(shown) and project.call(listing).succeeded
    return "a project that, by its details, is not under NDA" if is_open else None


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
    return _ExistingProject(session.owner, found)


def _find_existing_project(session: Session) -> str | None:
    if fixture := session.plan.settings.fixtures.project:
        return fixture.id
    session.owner.call("workspaces.list").require()
    fallback = None
    for project in islice(other_projects(session), _PROJECTS_TO_TRY):
        if not session.offers("workspace.files.list"):
            return project.id
        listing = project.call("workspace.files.list")
        if listing.succeeded and project.paths_on(listing):
            return project.id
        if not listing.has_code(NDA_PROTECTED) and (fallback is None or listing.succeeded):
            fallback = project.id
    return fallback


def other_projects(session: Session) -> Iterator[Project]:
    """The project that the settings name, then the listed ones that no run created and that show no sign of an NDA."""
    fixtures = session.plan.settings.fixtures
    if fixtures.project:
        yield _ExistingProject(session.owner, fixtures.project.id)
    named = {each.id.lower() for each in (fixtures.project, fixtures.nda_project) if each}
    for entry in _others(session) if session.offers("workspaces.list") else ():
        if not _hints_at_nda(entry):
            project = _ExistingProject(session.owner, id_of(entry, session.owner))
            if project.id.lower() not in named | session.guard.under_nda and not _details_hint_at_nda(project):
                yield project


def protected_project(session: Session) -> Project:
    """The project under NDA that the settings name. Only its owner can say that it may be probed."""
    fixture = session.plan.settings.fixtures.nda_project
    if fixture is None:
        raise NoFixture(
            "it needs a project under NDA",
            remedy="give the control `nda` (--control-url), or name one as `fixtures.nda_project` in alticheck.toml",
        )
    return Project(session.owner, fixture.id)


def find_nda_project(session: Session) -> str | None:
    """For `init` to offer: a project whose metadata speaks of an NDA, or else the first that refuses its file list."""
    entries = list(islice(_others(session), _PROJECTS_TO_SCAN))
    ids = ((id_of(each, session.owner), each) for each in sorted(entries, key=_hints_at_nda, reverse=True))
    for project_id, entry in ids:
        listing = {"projectId": project_id}
        if _hints_at_nda(entry) or session.owner.call("workspace.files.list", listing).has_code(NDA_PROTECTED):
            return project_id
    return None


def _others(session: Session) -> Iterator[Node]:
    return (each for each in listed_projects(session.owner) if not each.mentions("alticheck-"))


def _details_hint_at_nda(project: Project) -> bool:
    """The details are exempt from the protection, and may say more than the list."""
    if not project.session.offers("workspaces.get"):
        return False
    details = project.details()
    return _hints_at_nda(details) if details.succeeded else details.has_code(NDA_PROTECTED)


def _hints_at_nda(metadata: Node) -> bool:
    words = (each for each in leaves(metadata.data) if isinstance(each, str) and not _DENIAL.match(each))
    return any(_is_nda_flag(*each) for each in walk(metadata.data)) or any(map(_NDA_WORD.search, words))


def _is_nda_flag(path: Path, value: object) -> bool:
    is_on = value is True or (isinstance(value, str) and _SWITCHED_ON.fullmatch(value) is not None)
    is_about_the_check = bool(path) and re.search("verif|check|support|availab", path[-1], re.IGNORECASE) is not None
    return is_on and not is_about_the_check and any(map(_NDA_KEY.search, path))
