"""Creating, changing and deleting projects."""

import re
import secrets
import string

import pytest

from alticheck.checking import People, Project, Reply, Scratch, Session, Untested, checks
from alticheck.dialect import kinds
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.resources.projects import PROJECT_ID, is_gone, is_listed, shows_deletion, unshown_update
from alticheck_contract import Tool
from alticheck_contract.limits import PROJECT_DESCRIPTION_CHARACTERS, PROJECT_NAME_CHARACTERS, PROJECT_SLUG_CHARACTERS

CREATE, UPDATE, DELETE = "projects.create", "projects.update", "projects.delete"
LONGEST = {
    "name": PROJECT_NAME_CHARACTERS,
    "slug": PROJECT_SLUG_CHARACTERS,
    "description": PROJECT_DESCRIPTION_CHARACTERS,
}

_RENAMED = "renamed often"
_TAKEN = re.compile(r"taken|exist|conflict|duplicate|unique|in.use|reserved", re.IGNORECASE)


@checks("project.service-id", tool=CREATE, depth="smoke")
def test_created_project_has_an_id_from_the_service(session: Session, scratch: Scratch) -> None:
    name = session.unique()

    reply = scratch.try_create({"name": name})

    assert reply.ok
    assert reply.holds(name), "the project, with its name"
    assert reply.candidates(PROJECT_ID), "a UUID as the project's id"
    project = scratch.made_by(reply)

    def exists() -> bool:
        opens = session.offers("workspaces.get") and project.details().succeeded
        return opens or is_listed(session.owner, project.id)

    assert session.pace.poll(exists, "a new project to show", 4), "a project under that id"


@checks("project.service-id", tool=CREATE)
@pytest.mark.parametrize("argument", ["projectId", "id"])
def test_caller_cannot_choose_the_id(session: Session, scratch: Scratch, project: Project, argument: str) -> None:
    name = session.unique()

    reply = scratch.try_create({"name": name, argument: session.guard.unused_id()})

    assert reply.refused
    assert not scratch.find(name), "no project to be made"


@checks("project.create-not-idempotent", tool=CREATE)
@pytest.mark.parametrize("fields", ["name", "name-slug-description"])
def test_repeat_never_returns_the_first_project(session: Session, scratch: Scratch, fields: str) -> None:
    arguments = dict.fromkeys(fields.split("-"), session.unique())
    first = scratch.made_by(scratch.try_create(arguments).require())

    repeat = scratch.try_create(arguments)

    assert repeat.refused or (repeat.ok and not repeat.holds(first.id)), "another project, or a refusal"


@checks("project.create-not-idempotent", tool=CREATE)
def test_repeat_after_an_uncertain_creation_is_no_replay(session: Session, scratch: Scratch) -> None:
    name = session.unique()
    scratch.try_create({"name": name}, mode="abandon")
    made = session.pace.poll(lambda: scratch.find(name), "an abandoned creation", 1) or []
    if not made:  # it was cancelled, so the repeat has nothing to replay
        session.credit_only(CREATE)

    repeat = scratch.try_create({"name": name})

    assert repeat.refused or (repeat.ok and not any(repeat.holds(each.id) for each in made)), "another project"


def _save(session: Session, scratch: Scratch, tool: Tool, fields: dict[str, str]) -> Reply:
    if tool.short == UPDATE:
        return scratch.shared(name=_RENAMED).call(tool, fields)
    marked = {"name": session.unique(), "slug": session.unique()}
    return scratch.try_create(marked | fields)


@checks("project.field-limits", tool=[CREATE, UPDATE])
@pytest.mark.parametrize("field", LONGEST)
def test_longest_field_is_kept_and_one_longer_is_refused(
    session: Session, scratch: Scratch, tool: Tool, field: str
) -> None:
    longest = session.unique().ljust(LONGEST[field], "x")

    _assert_is_the_limit(session, scratch, _save(session, scratch, tool, {field: longest}), field)


@checks("project.field-limits", tool=[CREATE, UPDATE])
@pytest.mark.parametrize("field", ["name", "description"])
def test_limit_counts_characters_and_not_bytes(session: Session, scratch: Scratch, tool: Tool, field: str) -> None:
    """Each of these characters is one code point and one UTF-16 unit, but three bytes. A slug's alphabet is open."""
    longest = session.unique().ljust(LONGEST[field], "回")

    reply = _save(session, scratch, tool, {field: longest})

    if reply.refused and _save(session, scratch, tool, {field: f"{session.unique()}回"}).refused:
        raise Untested(f"even a short {field} is refused unless it is ASCII", remedy="take any Unicode text")
    _assert_is_the_limit(session, scratch, reply, field)


def _assert_is_the_limit(session: Session, scratch: Scratch, accepted: Reply, field: str) -> None:
    tool, longest = accepted.tool, accepted.sent[field]
    assert accepted.ok, f"a {field} of {len(longest)} characters to be accepted"
    project = scratch.made_by(accepted) if tool.short == CREATE else scratch.shared(name=_RENAMED)
    assert accepted.holds(longest) or not accepted.mentions(longest[:30]), f"the whole {field}"
    if not accepted.mentions(longest[:30]):
        details = project.details()
        assert details.holds(longest) or not details.mentions(longest[:30]), f"the whole {field} to be saved"
        if tool.short == CREATE:
            _assert_kept_if_shown(project, field, longest[:30])

    too_long = session.unique().ljust(len(longest) + 1, longest[-1])
    assert _save(session, scratch, tool, {field: too_long}).refused
    assert not scratch.find(too_long[:30]), "nothing to be saved"
    assert tool.short == CREATE or not project.details().mentions(too_long[:30]), "nothing to be saved"


def _assert_kept_if_shown(project: Project, field: str, given: str) -> None:
    """If the details show the field after an update but not after the creation, the creation dropped it."""
    if project.session.offers(UPDATE) and not project.details().mentions(given):
        other = project.session.unique()
        project.call(UPDATE, {field: other})
        assert not project.details().mentions(other), f"a new project with the {field} that it was given"


@checks("project.field-limits", tool=[CREATE, UPDATE])
@pytest.mark.parametrize("field", ["name", "slug"])
def test_one_character_is_kept_and_none_is_refused(session: Session, scratch: Scratch, tool: Tool, field: str) -> None:
    other = {"slug" if field == "name" else "name": session.unique()}
    for _ in range(4):
        accepted = _save(session, scratch, tool, {field: secrets.choice(string.ascii_lowercase), **other})
        if not (accepted.error and _TAKEN.search(accepted.error.text)):
            break
    else:
        raise Untested(f"each {field} of one character that was tried is taken")

    assert accepted.ok
    assert _save(session, scratch, tool, {field: ""}).refused


@checks("project.update", tool=UPDATE, depth="smoke")
def test_update_changes_only_what_it_names(session: Session, scratch: Scratch) -> None:
    fields = {name: session.unique() for name in LONGEST}
    project = scratch.made_by(scratch.try_create(fields).require())
    details = project.details()
    shown = [name for name, value in fields.items() if details.holds(value)]

    for name in LONGEST:
        old, fields[name] = fields[name], session.unique()
        reply = project.call(UPDATE, {name: fields[name]})

        assert reply.ok
        assert reply.holds(project.id), "the project, with its id"
        assert not reply.holds(old), f"the project as changed, not its old {name}"
        assert reply.holds(fields[name]) or name not in shown, f"the new {name}"
        details = project.details()
        if lost := [fields[each] for each in shown if not details.holds(fields[each])]:
            raise unshown_update(project, lost[0])


@checks("project.update", tool=UPDATE)
def test_update_without_a_field_is_refused(project: Project) -> None:
    project.do(UPDATE, {"description": project.session.unique()})

    assert project.call(UPDATE).refused


@checks("project.clear-description", tool=UPDATE)
def test_null_clears_the_description(project: Project) -> None:
    description = project.session.unique()
    saved = project.do(UPDATE, {"description": description})
    if not saved.holds(description) and not project.details().holds(description):
        raise Untested("no tool shows a project's description")

    reply = project.call(UPDATE, {"description": None})

    assert reply.ok
    for shown in (reply, project.details()):
        assert not any(shown.holds(each) for each in (description, "null", "None")), "no description"


@checks("project.delete-async", tool=DELETE, depth="smoke")
def test_deletion_is_accepted_and_completes(session: Session, scratch: Scratch) -> None:
    other, project = scratch.shared(), scratch.bare()
    details, again, before = project.details(), project.details(), project.states()

    reply = project.call(DELETE)

    assert reply.ok
    varying = {path for path, value in walk(details.data) if kinds.scalar(value) and not again.holds(value)}
    new = [(path, value) for path, value in walk(reply.data) if path not in varying and not details.holds(value)]
    assert any(_may_be_an_id(*each) for each in new), "an operation id"
    timeout = session.plan.settings.transition_seconds
    assert session.pace.poll(lambda: project.states() != before, "a deletion to show", timeout), "progress to show"
    is_complete = session.pace.poll(lambda: is_gone(project, before), "a deletion to complete", timeout)
    assert is_complete, f"the deletion to complete within {timeout:g} s (`transition_seconds` in alticheck.toml)"
    assert other.details().ok, "other projects to stay"


def _may_be_an_id(path: Path, value: object) -> bool:
    """Not a state, a time or a message, unless the whole result is one."""
    if not kinds.scalar(value) or kinds.timestamp(value) or (path and " " in str(value)):
        return False
    return is_named(path, ("*id", "*operation")) or bool(re.search(r"\d|[a-z][A-Z].*[A-Z]", str(value)))


@checks("project.delete-authority", tool=DELETE)
def test_editor_cannot_delete(scratch: Scratch, people: People) -> None:
    people.colleague("editor")
    project = scratch.bare()

    assert people.member(project, "editor").call(DELETE).refused
    assert not project.session.pace.watch(lambda: shows_deletion(project)), "the project to stay"
    project.do(DELETE)


@checks("project.delete-authority", tool=DELETE)
def test_administrator_can_delete(scratch: Scratch, people: People) -> None:
    administrator = people.colleague("admin").connection
    project = scratch.bare()

    assert project.seen_by(administrator).call(DELETE).ok
