"""IDE and project settings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pytest

from alticheck.checking import People, Project, Scratch, Session, Untested, Violation, checks, checks_together
from alticheck.json_types import Arguments
from alticheck.resources.existing import any_project
from alticheck.topics.files import ide_settings, settings
from alticheck.topics.files.settings import GET, UPDATE
from alticheck.topics.valid_calls import ReusableCall
from alticheck_contract import Tool, tool_named
from alticheck_contract.limits import PATCH_BYTES, PATCH_LEVELS

SCOPES = ("ide", "project")

_OTHER_PATCH = {"alticheckOther": 1}


@checks("settings.scope", tool=GET, depth="smoke")
def test_both_scopes_can_be_read(session: Session) -> None:
    project = any_project(session)

    for scope in SCOPES:
        reply = settings.get(project, scope)
        assert reply.ok
        assert isinstance(reply.data, dict), "the settings, as an object"


@contextmanager
def _project_for(session: Session, people: People, scratch: Scratch, scope: str) -> Iterator[Project]:
    """The `ide` settings may apply to all of a user's projects, so act as a user that the run made if possible."""
    if scope == "ide" and not people.can_found:
        ide_settings.need_permission(session)
    with people.as_founder() if scope == "ide" and people.can_found else nullcontext():
        yield scratch.shared()


# Two checks at once would each put back what the other had changed, so those that change `ide` run alone.
@checks("settings.scope", tool=UPDATE, depth="smoke", alone=True)
@pytest.mark.parametrize("scope", SCOPES)
def test_update_is_returned_and_kept(session: Session, people: People, scratch: Scratch, scope: str) -> None:
    with _project_for(session, people, scratch, scope) as project, ide_settings.changing(project, scope) as patch:
        reply = settings.try_update(project, scope, patch)

        assert reply.ok
        assert settings.shows(reply, patch), "the updated settings"
        _assert_shown(project, scope, patch)


@checks("settings.scope", tool=GET, basic=True, alone=True)
@pytest.mark.parametrize("scope", SCOPES)
def test_saved_settings_are_shown(session: Session, people: People, scratch: Scratch, scope: str) -> None:
    with _project_for(session, people, scratch, scope) as project:
        settings.get(project, scope)  # which a cache would keep
        with ide_settings.changing(project, scope) as patch:
            settings.try_update(project, scope, patch).require()

            _assert_shown(project, scope, patch)


def _assert_shown(project: Project, scope: str, patch: Arguments) -> None:
    """If the patch does not show, a later update's reply tells whether the read or the write is wrong."""
    if settings.shows(settings.get(project, scope), patch):
        return
    may_add = settings.OWN_KEY in patch and (scope == "project" or not ide_settings.is_real_user(project))
    later = settings.try_update(project, scope, _OTHER_PATCH if may_add else {})
    culprit = GET if later.succeeded and settings.shows(later, patch) else UPDATE
    raise Violation(
        tool_named(culprit), "settings.scope", expected=f"the updated `{scope}` settings to be shown", got="others"
    )


@checks("settings.scope", tool=[GET, UPDATE], alone=True)
def test_scopes_are_kept_apart(session: Session, people: People, scratch: Scratch) -> None:
    with _project_for(session, people, scratch, "ide") as project:
        settings.need_any_key(project, "project")
        with ide_settings.changing(project, "ide") as for_ide:
            if settings.OWN_KEY not in for_ide:
                raise Untested("no key can be set in both scopes")
            patches = {"ide": for_ide, "project": settings.new_patch(project, "project")}
            for scope, patch in patches.items():
                settings.try_update(project, scope, patch).require()

            for scope, patch in patches.items():
                _assert_shown(project, scope, patch)


@checks_together({GET: ["settings.scope"], UPDATE: ["settings.scope"]})
def test_projects_settings_are_its_own(project: Project, scratch: Scratch) -> None:
    """The `ide` settings may be the user's, in every project."""
    settings.need_any_key(project, "project")
    other, patch = scratch.shared(name="other settings"), settings.new_patch(project, "project")
    if other.id == project.id:
        raise Untested("it needs two projects", remedy="offer projects.create and projects.delete")
    settings.try_update(project, "project", patch).require()

    if settings.shows(settings.get(other, "project").require(), patch):
        culprit = UPDATE if settings.shows(settings.try_update(other, "project", _OTHER_PATCH), patch) else GET
        raise Violation(tool_named(culprit), "settings.scope", expected="the project's own settings", got="another's")


@checks("settings.scope", tool=[GET, UPDATE])
def test_other_scope_is_refused(session: Session, people: People, scratch: Scratch, tool: Tool) -> None:
    with _project_for(session, people, scratch, "ide") if tool.short == UPDATE else nullcontext():
        spare = session.kept(ReusableCall).of(tool)

        for scope in ("user", "workspace", ""):
            assert spare.send({"scope": scope}).refused

        spare.assert_unchanged()


def _patch_of(size: int, filler: str = "x") -> Arguments:
    """A patch whose compact JSON has at least `size` bytes, and exactly that in ASCII."""
    frame: Arguments = {"alticheckA": 1, "alticheckB": 2, settings.OWN_KEY: ""}
    room = size - len(json.dumps(frame, separators=(",", ":")))
    return frame | {settings.OWN_KEY: filler * -(-room // len(filler.encode()))}


@checks("settings.patch-limits", tool=UPDATE)
def test_patch_goes_up_to_64_kib(fresh_project: Project) -> None:
    project = fresh_project
    settings.need_any_key(project, "project")
    before = settings.values(settings.get(project, "project"))

    for too_large in (_patch_of(PATCH_BYTES + 1), _patch_of(PATCH_BYTES + 1, "é")):
        assert settings.try_update(project, "project", too_large).refused
    assert settings.values(settings.get(project, "project")) == before

    full = settings.try_update(project, "project", _patch_of(PATCH_BYTES))
    if full.refused and settings.try_update(project, "project", _patch_of(PATCH_BYTES - 1)).refused:
        # Not off by one: the server measures another serialization, such as one with spaces.
        project.session.advise("A patch of exactly 64 KiB of compact JSON is refused; the server counts a longer form.")
        full = settings.try_update(project, "project", _patch_of(PATCH_BYTES - 64))
    assert full.ok, "a patch of 64 KiB to be accepted"


def _nested(levels: int, innermost: object, in_lists: bool = False) -> Arguments:
    """A patch with this many levels, itself included."""
    value = innermost
    for _ in range(levels - 2):
        value = [value] if in_lists else {"a": value}
    return {"alticheckDeep": value}


@checks("settings.patch-limits", tool=UPDATE)
def test_patch_goes_up_to_twelve_levels(fresh_project: Project) -> None:
    project = fresh_project
    settings.need_any_key(project, "project")
    before = settings.values(settings.get(project, "project"))

    # A server may or may not count the patch itself as a level, so 13 levels are not probed.
    for too_deep in (_nested(PATCH_LEVELS + 2, {"a": 1}), _nested(PATCH_LEVELS + 2, [1], in_lists=True)):
        assert settings.try_update(project, "project", too_deep).refused
    assert settings.values(settings.get(project, "project")) == before

    assert settings.try_update(project, "project", _nested(PATCH_LEVELS, {})).ok


@checks("settings.patch-limits", tool=UPDATE)
def test_patch_that_is_no_object_is_refused(project: Project) -> None:
    patch = settings.new_patch(project, "project")
    before = settings.values(settings.get(project, "project"))

    for other in ([patch], json.dumps(patch), 7, None):
        assert settings.try_update(project, "project", other).refused
    assert settings.values(settings.get(project, "project")) == before

    settings.try_update(project, "project", patch).require()
