"""The clean-up after a run: remove all that its ledger lists, verify that, and report what is left."""

import json
import shlex
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache

from alticheck.calls.ledger import Ledger
from alticheck.calls.reply import Reply
from alticheck.errors import NoVerdict
from alticheck.plan import Plan
from alticheck.resources.files import Project
from alticheck.resources.projects import is_gone, lingers, project_pages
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
_LOOK_AGAIN_SECONDS = 3.0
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
        self._looked_at = 0.0
        self.listed: set[str] = set()
        """The run's projects that the server listed."""
        self.removed = 0

    def find(self) -> None:
        """A creation whose reply was lost shows only in the list, and one that was interrupted may show late."""
        session, self._looked_at = self._session, time.time()
        for name, connection in self._creators.items():
            if connection is None or not session.offers("workspaces.list"):
                self.unlisted[name] = "it is not offered" if connection else f"`{name}` cannot be signed in"
                continue
            for attempt in range(_LIST_ATTEMPTS):
                if self._find_by(name, connection) or session.health.lost:
                    break
                session.target.sleep(attempt / 2)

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
        while (wait := self._wait_for_creations()) > 0 and not session.health.lost:
            session.target.sleep(min(wait, _LOOK_AGAIN_SECONDS))
            self.find()
        self._take_standing(hidden)
        until(session, ask)
        retried: set[str] = set()
        if not until(session, lambda: self._verify(retried)):
            for project in self._projects.values():  # a check may have deleted it while it ran
                wind_down(project)
        if ledger.path and not self.left():
            ledger.path.unlink(missing_ok=True)

    def left(self) -> list[str]:
        left, marker = list(describe_leftovers(self._ledger)), self._session.plan.marker
        for each, due in self._ledger.unaccounted():
            if (cause := self.unlisted.get(each.caller.partition("/")[0])) or due > self._looked_at:
                why = f"the list cannot be read ({cause})" if cause else "it may yet show"
                left.append(f"perhaps a project named {each.name or marker}, as its creation is in doubt and {why}")
        if self.unlisted and not self._ledger.creators() and self._session.offers("workspaces.list"):
            left.append(f"any project named {marker}-…, as the list cannot be read ({self.unlisted['owner']})")
        return list(dict.fromkeys(left))

    def _find_by(self, name: str, connection: Connection) -> bool:
        try:
            for project_id, entry in marked_ids(connection, self._session.plan.marker).items():
                self.listed.add(adopt(connection, project_id, entry).id.lower())
        except SETUP_ERRORS as error:
            self.unlisted[name] = str(error)
            return False
        self.unlisted.pop(name, None)
        return True

    def _wait_for_creations(self) -> float:
        """How long after the last look a project may still show, in a list that can be read."""
        awaited = (
            due for each, due in self._ledger.unaccounted() if each.caller.partition("/")[0] not in self.unlisted
        )
        return max(awaited, default=0.0) - self._looked_at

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
    return details.refused and not lingers(project, details)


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
