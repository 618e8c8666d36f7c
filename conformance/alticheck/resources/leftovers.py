"""The clean-up after a run: remove all that its ledger lists, verify that, and report what is left."""

import json
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache

from alticheck.calls.ledger import Ledger
from alticheck.calls.reply import Reply
from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.resources.files import Project
from alticheck.resources.projects import is_gone, project_pages
from alticheck.resources.removal import (
    MADE_USER,
    SETUP_ERRORS,
    adopt,
    delete,
    marked_ids,
    remove,
    restore,
    uncancelled_jobs,
    until,
    wind_down,
)
from alticheck.resources.runtime import look
from alticheck.resources.session import Connection, Session
from alticheck.settings import secret

_LIST_ATTEMPTS = 4
_UNDER_WAY = re.compile(r"deleting|being|pending|progress", re.IGNORECASE)
_REACHING_OPTIONS = ("--url", "--stdio", "--control-url", "--config", "--revision", "--rate")


def cleanup_command(plan: Plan) -> str:
    pairs = zip(plan.target_options, plan.target_options[1:], strict=False)
    return shlex.join(
        ["alticheck", "cleanup", *(word for pair in pairs if pair[0] in _REACHING_OPTIONS for word in pair)]
    )


def describe_leftovers(ledger: Ledger) -> Iterator[str]:
    standing = [each.project for each in ledger.standing()]
    accepted = [each for each in standing if ledger.about(each, "deleting")]
    started = [each for each in standing if ledger.about(each, "runtime") and each not in accepted]
    groups = {
        "scratch projects whose runtime may still run": started,
        "scratch projects": [each for each in standing if each not in started and each not in accepted],
        "scratch projects whose deletion was accepted but not seen to end": accepted,
        "the runtime or jobs of the fixture project": ledger.busy_fixtures(),
    }
    yield from (f"{what}: {', '.join(ids)}" for what, ids in groups.items() if ids)
    for each in ledger.unrestored():
        keys = ", ".join(json.loads(each.patch))
        yield f"changed `ide` settings of `{each.caller}`: {keys} (the patch that restores them is in {ledger.path})"
    for request in ledger.not_undone():
        _, method, path, _ = json.loads(request)
        yield f"a change through the control API, which {method} {path} undoes"


class Sweep:
    """Sends every removal first and then waits for them together, so that slow ones overlap."""

    def __init__(self, session: Session, *, by_marker: bool = False) -> None:
        """`by_marker`: look among the caller's projects even if the ledger holds no creation."""
        self._session = session
        self._ledger = ledger = session.ledger
        ledger.reload()
        names = dict.fromkeys([*ledger.creators(), *(["owner"] if by_marker else [])])
        self._creators = {name: _connection_of(session, name) for name in names}
        self._projects: dict[str, Project] = {}
        self.unlisted: dict[str, str] = {}
        """By account, why its projects could not be listed."""
        self._late = 0
        self.listed: set[str] = set()
        """The run's projects that the server listed."""
        self.removed = 0

    def find(self) -> None:
        """A creation whose reply was lost shows only in the list, and one that was interrupted may show late."""
        session, known = self._session, len(self._ledger.standing())
        if not session.offers("workspaces.list"):
            return
        for name, connection in self._creators.items():
            if connection is None:
                self.unlisted[name] = f"`{name}` cannot be signed in"
                continue
            for attempt in range(_LIST_ATTEMPTS):
                if self._find_by(name, connection) or session.health.lost:
                    break
                session.target.sleep(attempt / 2)
        self._late = self._ledger.unanswered_creations() - (len(self._ledger.standing()) - known)

    def clear(self, hidden: Collection[str] = ()) -> None:
        """Projects that may be `hidden` from this caller are left alone, as their absence would prove nothing."""
        session, ledger = self._session, self._ledger
        for request in ledger.not_undone():
            with suppress(*SETUP_ERRORS):
                session.control.undo(request)
        fixtures = [Project(session.owner, each) for each in ledger.busy_fixtures() if session.guard.may_change(each)]
        self._take_standing(hidden)
        for setting in ledger.unrestored():  # an older patch must come after a newer one
            if not restore(self._projects.get(setting.project) or Project(session.owner, setting.project), setting):
                break

        def ask() -> bool:
            return all([*map(remove, self._projects.values()), *map(self._is_idle, fixtures)])

        ask()
        if self._late > 0:
            self._await_late_creations()
            self._take_standing(hidden)
        until(session, ask)
        retried: set[str] = set()
        if not until(session, lambda: self._verify(retried)):
            for project in self._projects.values():  # a check may have deleted it while it ran
                wind_down(project)
        if ledger.path and not self.left():
            ledger.path.unlink(missing_ok=True)

    def left(self) -> list[str]:
        left = list(describe_leftovers(self._ledger))
        if self.unlisted and not self._ledger.knows_all_creations():
            cause = next(iter(self.unlisted.values()))
            left.append(f"any other project named {self._session.plan.marker}-…, as the list cannot be read ({cause})")
        return left

    def _find_by(self, name: str, connection: Connection) -> bool:
        marker = self._session.plan.marker
        try:
            for project_id in marked_ids(connection, marker):
                self.listed.add(adopt(connection, project_id).id.lower())
        except SETUP_ERRORS as error:
            self.unlisted[name] = str(error)
            return False
        self.unlisted.pop(name, None)
        return True

    def _await_late_creations(self) -> None:
        session, known = self._session, len(self._ledger.standing())

        def have_shown() -> bool:
            for name, connection in self._creators.items():
                if connection:
                    self._find_by(name, connection)
            return len(self._ledger.standing()) - known >= self._late

        until(session, have_shown, session.plan.timeout)

    def _take_standing(self, hidden: Collection[str]) -> None:
        for entry in self._ledger.standing():
            creator = self._creators.get(entry.caller.partition("/")[0])
            if creator and entry.project not in self._projects and entry.project not in hidden:
                self._projects[entry.project] = adopt(creator, entry.project)

    def _is_idle(self, fixture: Project) -> bool:
        ledger = self._ledger
        if not ledger.about(fixture.id, "removed"):
            wind_down(fixture)
            with suppress(*SETUP_ERRORS):
                phase = look(fixture).clear_phase if ledger.about(fixture.id, "runtime") else "down"
                if phase not in ("running", "moving") and not uncancelled_jobs(fixture):
                    ledger.note("removed", fixture.home.name, fixture.id)
        return bool(ledger.about(fixture.id, "removed"))

    def _verify(self, retried: set[str]) -> bool:
        """Whether every accepted deletion has ended."""
        ledger = self._ledger

        @cache
        def pages(connection: Connection) -> list[Reply]:
            with suppress(*SETUP_ERRORS):
                return list(project_pages(connection))
            return []

        for project in [each for each in self._projects.values() if ledger.about(each.id, "deleting")]:
            with suppress(*SETUP_ERRORS):
                if _has_vanished(project, pages(project.home)) or is_gone(project):
                    ledger.note("removed", project.home.name, project.id)
                    del self._projects[project.id]
                    self.removed += 1
                elif project.id not in retried and "projects.delete" not in project.changes:
                    retried.add(project.id)  # another process asked for it, and it may have failed since
                    wind_down(project)
                    delete(project)
        return not any(ledger.about(each, "deleting") for each in self._projects)


def _has_vanished(project: Project, listing: list[Reply]) -> bool:
    """Whether it is neither listed nor shown. This is the usual case, and one listing serves all projects."""
    if any(page.holds(project.id) for page in listing) or not project.session.offers("workspaces.get"):
        return False
    details = project.details()
    return details.refused and details.error is not None and not _UNDER_WAY.search(details.error.text)


def _connection_of(session: Session, caller: str) -> Connection | None:
    if connection := session.connection_named(caller):
        return connection
    with suppress(NoVerdict, KeyError, *SETUP_ERRORS):
        if caller.startswith(MADE_USER):
            user = caller.removeprefix(MADE_USER)
            made = session.control.request("connections", "POST", "/connections", {"userId": user})
            return session.connect(caller, made["token"])
        return session.connect(caller, secret(session.plan.settings.identities[caller].token_env))
    return None
