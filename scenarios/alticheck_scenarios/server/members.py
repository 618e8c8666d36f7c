"""Changing a project's members, and who may."""

from functools import partial

from alticheck.checking import (
    Connection,
    NoFixture,
    People,
    Project,
    Reply,
    Scratch,
    Session,
    ValidCall,
    assert_refused,
    checks,
)
from alticheck.topics.members.driver import (
    ROLES,
    candidates,
    change,
    members,
    ordinary_user,
    role_in,
    roles,
    says_it_acted,
    second_user,
    set_role,
    sole_owner,
    without_colleagues,
)
from alticheck.topics.racing import race
from alticheck_contract import Tool

LIST = "project.members.list"
ADD = "project.members.add"
UPDATE = "project.members.update"
REMOVE = "project.members.remove"
CHANGES = [ADD, UPDATE, REMOVE]

_BEFORE_AND_AFTER = {"add": (None, "editor"), "update": ("viewer", "editor"), "remove": ("viewer", None)}


def _action(tool: Tool) -> str:
    return tool.short.rpartition(".")[2]


def _assert_did_nothing(reply: Reply) -> None:
    assert reply.refused or reply.ok
    assert reply.refused or not says_it_acted(reply), "a reply that says that nothing was changed"


@checks("member.changes", tool=CHANGES, depth="smoke")
def test_change_says_whether_it_acted(session: Session, call: ValidCall) -> None:
    assert call.project
    user, before = call.arguments["userId"], roles(call.project)

    first = call.send()

    assert first.ok
    if call.invisible:
        _assert_did_nothing(first)
        assert roles(call.project) == before
        return
    after = {**before, user: call.arguments.get("role")}
    assert says_it_acted(first) is not False, "a reply that says that something was changed"
    again = call.send()
    _assert_did_nothing(again)
    assert again.refused or again.data != first.data, "a repeat to say that it changed nothing"
    assert roles(call.project) == {each: role for each, role in after.items() if each != user or role}


@checks("member.changes", tool=[ADD, UPDATE])
def test_each_role_can_be_given(session: Session, scratch: Scratch, tool: Tool) -> None:
    user, project = ordinary_user(session).user_id, without_colleagues(scratch)

    for role in ROLES:
        set_role(project, user, None if tool.short == ADD else "editor" if role == "viewer" else "viewer")
        reply = change(project, _action(tool), user, role)
        assert reply.ok
        assert reply.holds(user) and reply.holds(role), "the member, with the new role"
        assert roles(project).get(user) == role


@checks("member.changes", tool=[ADD, UPDATE])
def test_other_roles_are_refused(session: Session, scratch: Scratch, tool: Tool) -> None:
    project, person = without_colleagues(scratch), second_user(session)
    user = person.user_id if person else sole_owner(project)
    if person:
        set_role(project, user, None if tool.short == ADD else "viewer")

    for role in ("admin", "member", "OWNER", ""):
        send = partial(change, project, _action(tool), user, role)
        assert_refused(send, partial(roles, project), f"the role `{role}`")

    valid = change(project, _action(tool), user, "editor" if person else "owner")
    if valid.refused and not person:
        raise NoFixture("it needs a second user", remedy="add [identities.editor] to alticheck.toml")
    valid.require()


@checks("member.changes", tool=CHANGES, verifies=False)
def test_unknown_user_changes_nothing(session: Session, scratch: Scratch, tool: Tool) -> None:
    project = without_colleagues(scratch)
    before = roles(project)

    _assert_did_nothing(change(project, _action(tool), session.guard.unused_id(), "viewer"))

    assert roles(project) == before


@checks("member.changes", tool=CHANGES)
def test_change_whose_reply_was_thrown_away_can_be_repeated(call: ValidCall) -> None:
    assert call.project
    user = call.arguments["userId"]
    call.send(mode="abandon")

    again = call.send()

    assert again.ok or again.refused
    listed = [role_in(each) for each in members(call.project).all() if each.holds(user)]
    if len(listed) > 1:  # the user may also stand in other entries, as the one who added them
        listed = [role for each, role in roles(call.project).items() if each == user]
    assert listed == ([call.arguments["role"]] if "role" in call.arguments else [])


@checks("member.changes", tool=ADD)
def test_racing_adds_create_one_member(session: Session, scratch: Scratch) -> None:
    user, project = ordinary_user(session).user_id, scratch.bare()

    replies = race(session, 3, lambda connection, _: change(project.seen_by(connection), "add", user, "viewer"))

    assert all(each.ok or each.refused for each in replies), "a result or a refusal for each call"
    assert any(each.ok for each in replies), "one call to succeed"
    assert sum(bool(each.succeeded and says_it_acted(each)) for each in replies) <= 1
    assert sum(each.holds(user) for each in members(project).all()) == 1


@checks("member.last-owner", tool=CHANGES, verifies=False)
def test_last_owner_stays(session: Session, scratch: Scratch, tool: Tool) -> None:
    project = scratch.bare()
    me = sole_owner(project)
    if person := second_user(session):
        set_role(project, person.user_id, "editor")

    for role in ("editor", "viewer")[: 1 if tool.short == REMOVE else None]:
        _assert_did_nothing(change(project, _action(tool), me, role))

        listing = members(project).page()
        assert listing.ok, "the last owner to keep access"
        assert roles(project).get(me) == "owner"


@checks("member.last-owner", tool=[UPDATE, REMOVE])
def test_one_of_two_owners_can_go_and_the_other_stays(session: Session, scratch: Scratch, tool: Tool) -> None:
    other, project = ordinary_user(session).user_id, scratch.bare()
    me = sole_owner(project)
    set_role(project, other, "owner")

    assert change(project, _action(tool), other, "viewer").ok
    _assert_did_nothing(change(project, _action(tool), me, "viewer"))

    assert members(project).page().ok, "the last owner to keep access"
    assert [user for user, role in roles(project).items() if role == "owner"] == [me]


@checks("member.last-owner", tool=[UPDATE, REMOVE])
def test_administrator_cannot_take_the_last_owner_away(
    session: Session, scratch: Scratch, people: People, tool: Tool
) -> None:
    admin, other, project = people.colleague("admin"), ordinary_user(session).user_id, without_colleagues(scratch)
    me, as_admin = sole_owner(project), project.seen_by(admin.connection)
    set_role(project, other, "owner")
    change(as_admin, _action(tool), other, "viewer").require()

    reply = change(as_admin, _action(tool), me, "viewer")

    kept = roles(as_admin).get(me) == "owner"
    if not kept:
        set_role(as_admin, me, "owner")  # so that the project can be removed
    assert kept, "the last owner to stay"
    _assert_did_nothing(reply)


@checks("member.last-owner", tool=[UPDATE, REMOVE])
def test_racing_changes_leave_an_owner(session: Session, scratch: Scratch, tool: Tool) -> None:
    other, project = ordinary_user(session), scratch.bare()
    owners = [sole_owner(project), other.user_id]
    set_role(project, other.user_id, "owner")

    def give_up(connection: Connection, index: int) -> Reply:
        return change(project.seen_by(connection), _action(tool), owners[index], "viewer")

    replies = race(session, 2, give_up)

    views = [each for each in (project, project.seen_by(other.connection)) if members(each).page().succeeded]
    assert views and "owner" in roles(views[0]).values(), "an owner to remain"
    if roles(views[0]).get(owners[0]) != "owner":
        set_role(views[-1], owners[0], "owner")  # so that the project can be removed
    assert all(each.ok or each.refused for each in replies), "a result or a refusal for each call"


def _sees_candidates(project: Project) -> bool:
    page = candidates(project).page()
    assert page.ok or page.refused
    return page.succeeded and bool(candidates(project).entries(page))


@checks("member.authority", tool=LIST)
def test_only_owners_see_candidates(session: Session, scratch: Scratch) -> None:
    person, candidate, project = ordinary_user(session), second_user(session, "viewer"), without_colleagues(scratch)
    set_role(project, person.user_id, "viewer")
    if candidate == person and not _sees_candidates(project):
        raise NoFixture("nobody is left to be a candidate", remedy="name both `editor` and `viewer` in alticheck.toml")

    for role in ROLES:
        set_role(project, person.user_id, role)
        assert _sees_candidates(project.seen_by(person.connection)) == (role == "owner"), (
            f"{'candidates' if role == 'owner' else 'no candidates'} for the role `{role}`"
        )


@checks("member.authority", tool=LIST)
def test_administrator_sees_candidates(session: Session, scratch: Scratch, people: People) -> None:
    ordinary_user(session)
    admin = people.colleague("admin")

    assert _sees_candidates(without_colleagues(scratch).seen_by(admin.connection)), "candidates for an administrator"


@checks("member.authority", tool=CHANGES)
def test_only_an_owner_changes_another_member(scratch: Scratch, people: People, tool: Tool) -> None:
    actor, target, project = people.colleague("editor"), people.colleague("viewer").user_id, without_colleagues(scratch)
    before, after = _BEFORE_AND_AFTER[_action(tool)]
    set_role(project, target, before)

    for role in reversed(ROLES):
        set_role(project, actor.user_id, role)
        reply = change(project.seen_by(actor.connection), _action(tool), target, after)
        assert reply.ok if role == "owner" else reply.refused, f"only an owner to succeed; this caller is {role}"
        assert roles(project).get(target) == (after if role == "owner" else before)


@checks("member.authority", tool=[ADD, UPDATE], verifies=False)
def test_member_cannot_become_an_owner_unaided(session: Session, scratch: Scratch, tool: Tool) -> None:
    actor, project = ordinary_user(session), without_colleagues(scratch)
    set_role(project, actor.user_id, "editor")

    _assert_did_nothing(change(project.seen_by(actor.connection), _action(tool), actor.user_id, "owner"))

    assert roles(project).get(actor.user_id) == "editor"


@checks("member.authority", tool=CHANGES)
def test_administrator_changes_members(session: Session, scratch: Scratch, people: People, tool: Tool) -> None:
    admin, target = people.colleague("admin"), ordinary_user(session, "viewer").user_id
    project = without_colleagues(scratch)
    before, after = _BEFORE_AND_AFTER[_action(tool)]
    set_role(project, target, before)

    assert change(project.seen_by(admin.connection), _action(tool), target, after).ok

    assert roles(project).get(target) == after
