"""Changing a real user's `ide` settings, which may hold in all their projects, and putting them back."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.outcomes import Untested
from alticheck.resources.files import Project
from alticheck.resources.removal import aside
from alticheck.resources.session import Session
from alticheck.topics.files import settings
from alticheck.topics.files.settings import OWN_KEY, Merging, ObservedSettings
from alticheck_contract import tool_named

Patch = dict[str, Any]

_COSMETIC = re.compile("wrap|minimap|number|font|tab|indent|space|ruler|bracket|cursor|zoom|dark|compact|sidebar", re.I)
_HAS_CONSEQUENCES = re.compile(
    "auto|save|sync|share|public|telemetry|analytic|trust|secur|auth|confirm|delet|bill|credit|limit|idle|notif|mail",
    re.IGNORECASE,
)
_MASKED = re.compile(r"\*{3}|•|redacted", re.IGNORECASE)
_KEYS_TO_TRY = 6
_SETTLING_SECONDS = 5


def is_real_user(project: Project) -> bool:
    return project.connection.account not in project.session.guard.made_accounts


@contextmanager
def changing(project: Project, scope: str) -> Iterator[Patch]:
    """Yields a patch that changes a value, for the block to send. A real user's `ide` settings are then restored."""
    if scope == "project" or not is_real_user(project):
        yield settings.new_patch(project, scope)
        return
    need_permission(project.session)
    root = _root(project)
    before = _read(project, root)
    if learn_merging(project).null_removes_key:
        before.pop(OWN_KEY, None)  # a killed run left it
        with _putting_back(project, root, before, {OWN_KEY: None}):
            if not settings.try_update(project, "ide", {OWN_KEY: "probe"}).refused:
                yield {OWN_KEY: project.session.unique()}
                return
    path, value, restoring = _harmless_value(project, root)
    with _putting_back(project, root, before, restoring):
        yield _replaced(restoring, path, settings.changed(value))


def idle_patch(project: Project) -> Patch:
    """A patch that the server takes, and that leaves a real user's `ide` settings alone if it lands there."""
    need_permission(project.session)
    merging = learn_merging(project)
    if merging.ignores_empty_patch:
        return {}
    return {OWN_KEY: None} if merging.null_removes_key else _harmless_value(project, _root(project))[2]


def need_permission(session: Session) -> None:
    session.need_tool(tool_named(settings.UPDATE))
    session.guard.need("settings")


def learn_merging(project: Project) -> Merging:
    """The first call changes the `project` settings."""
    observed = project.session.kept(ObservedSettings)
    if observed.merging is None:
        settings.try_update(project, "project", settings.new_patch(project, "project")).require()
        before = settings.values(settings.get(project, "project"))
        root = next((path[:-1] for path in before if path[-1:] == (OWN_KEY,)), None)

        def after(patch: Patch) -> dict[Path, object] | None:
            is_taken = settings.try_update(project, "project", patch).succeeded
            return settings.values(settings.get(project, "project")) if is_taken else None

        without_key = {path: value for path, value in before.items() if OWN_KEY not in path}
        emptied = after({})
        replaces = emptied not in (None, before)
        removes = root is not None and not replaces and after({OWN_KEY: None}) == without_key
        observed.merging = Merging(root, emptied == before, replaces, removes)
    return observed.merging


def _root(project: Project) -> Path:
    """The keys that only wrap the settings in a reply."""
    if (root := learn_merging(project).root) is not None:
        return tuple(key.replace("project", "ide") for key in root)
    wrappers = ("*settings", "data", "result", "value*", "config*", "pref*", "ide")
    wrapped = [path for path, value in walk(settings.get(project, "ide").data) if isinstance(value, dict)]
    return max((path for path in wrapped if all(is_named((key,), wrappers) for key in path)), key=len, default=())


def _read(project: Project, root: Path) -> Patch:
    found = dict(walk(settings.get(project, "ide").data)).get(root) or {}
    if root:
        return dict(found)
    return {key: each for key, each in found.items() if not settings.is_metadata((key,), each)}


def _harmless_value(project: Project, root: Path) -> tuple[Path, int, Patch]:
    """A flag or a number, and a patch that restores it: the whole top-level key, as a merge may be shallow."""
    saved = _read(project, root)
    places = [(path, value) for path, value in walk(saved) if isinstance(value, int) and _can_be_sent(saved[path[0]])]
    places = [each for each in places if not (_HAS_CONSEQUENCES.search(" ".join(each[0])) or settings.is_nda(each[0]))]
    places.sort(key=lambda each: (not _COSMETIC.search(each[0][-1]), len(each[0]), type(each[1]) is int))
    for path, value in [each for each in places if not settings.is_metadata(*each)][:_KEYS_TO_TRY]:
        restoring = saved if learn_merging(project).replaces_everything else {path[0]: saved[path[0]]}
        with _putting_back(project, root, saved, restoring):
            if settings.try_update(project, "ide", restoring).ok:
                return path, value, restoring
    raise Untested(
        "the `ide` settings have no harmless value to change, and a key that is added could not be removed",
        remedy="save a flag such as word wrap in the account's IDE settings, or give the controls `users` and "
        "`connections`",
    )


def _can_be_sent(value: object) -> bool:
    """A null in a patch may remove a key, and a masked secret would replace the real one."""
    return not any(each is None or _MASKED.search(str(each)) for each in leaves(value))


def _replaced(whole: Patch, path: Path, value: object) -> Patch:
    return whole | {path[0]: _replaced(whole[path[0]], path[1:], value) if path[1:] else value}


@contextmanager
def _putting_back(project: Project, root: Path, before: Patch, restoring: Patch) -> Iterator[None]:
    session, caller = project.session, project.connection.name
    session.ledger.note("setting", caller, project.id, patch=json.dumps(restoring))
    try:
        yield
    finally:
        if _restore(project, root, before, restoring):
            session.ledger.note("restored", caller, project.id)
        else:
            key = next(iter(restoring))
            session.problems.append(f"the account's `ide` setting `{key}` was changed, and could not be put back")


def _restore(project: Project, root: Path, before: Patch, restoring: Patch) -> bool:
    """Whether the keys of the patch are as before, and no other is lost. Someone may have changed another meanwhile."""

    def is_as_before() -> bool:
        now = _read(project, root)
        is_same = all(now.get(key) == value and (key in now) == (key in before) for key, value in restoring.items())
        return is_same and before.keys() <= now.keys()

    with aside(project.session):
        settings.try_update(project, "ide", restoring)
    with aside(project.session):
        if before.keys() - _read(project, root).keys():  # a patch replaced more than it named
            settings.try_update(project, "ide", before)
        return bool(project.session.pace.poll(is_as_before, "settings to be as before", _SETTLING_SECONDS))
    return False
