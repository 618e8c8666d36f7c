"""A project's membership, changed by its owner and by members in every role."""

from typing import ClassVar

from alticheck.calls.caller import OMIT
from alticheck.resources.people import People, Person
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.settings import IdentityName
from alticheck.topics.members import driver as members
from alticheck.topics.modelling.machine import FAULTS_OR_NONE, InjectedFault, Machine, is_lost
from alticheck.topics.modelling.rules import rule

LIST, ADD = "project.members.list", "project.members.add"
UPDATE, REMOVE = "project.members.update", "project.members.remove"

_COLLEAGUES: tuple[IdentityName, ...] = ("editor", "viewer")
"""These are identities, not roles: the rules give each of them any role."""
_ROLES = members.ROLES[::-1]
_CLAUSES = ("member.changes", "member.authority", "member.last-owner")


class Members(Machine):
    judges: ClassVar = {LIST: ("member.page", "member.authority"), ADD: _CLAUSES, UPDATE: _CLAUSES, REMOVE: _CLAUSES}
    uses = ("projects.create", "cloud.identity", LIST)
    rounds = 3

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).bare()
        self.me = members.sole_owner(self.project)
        self.roles = members.roles(self.project)

    @rule(ADD, who=_COLLEAGUES, role=_ROLES, fault=FAULTS_OR_NONE)
    def add(self, who: IdentityName, role: str, fault: InjectedFault | None) -> None:
        self._change(ADD, self._person(who), role, fault)

    @rule(UPDATE, ADD, who=_COLLEAGUES, role=_ROLES, fault=FAULTS_OR_NONE)
    def update(self, who: IdentityName, role: str, fault: InjectedFault | None) -> None:
        self._change(UPDATE, self._member(who), role, fault)

    @rule(REMOVE, ADD, who=_COLLEAGUES, twice=(False, True), fault=FAULTS_OR_NONE)
    def remove(self, who: IdentityName, twice: bool, fault: InjectedFault | None) -> None:
        self._change(REMOVE, self._member(who), None, fault)
        if twice:
            self._change(REMOVE, self._person(who), None, None)

    @rule(UPDATE, ADD, REMOVE, actor=_COLLEAGUES, role=_ROLES, removing=(False, True))
    def change_by_a_colleague(self, actor: IdentityName, role: str, removing: bool) -> None:
        acting, target = self._member(actor), self._person(_COLLEAGUES[actor == _COLLEAGUES[0]])
        tool = ADD if target.user_id not in self.roles else REMOVE if removing else UPDATE
        wanted = None if tool == REMOVE else role
        if self.roles[acting.user_id] == "owner":
            self._change(tool, target, wanted, None, acting)
        elif wanted != self.roles.get(target.user_id):
            arguments = {"userId": target.user_id, "role": wanted or OMIT}
            reply = self.project.seen_by(acting.connection).call(tool, arguments)
            self.refused(reply, "member.authority", "a change by a member who is no owner")
            self._verify_role(tool, "member.authority", target, self.roles.get(target.user_id))

    @rule(UPDATE, REMOVE, ADD, tool=(UPDATE, REMOVE, ADD), role=_ROLES[:2])
    def give_up_the_last_ownership(self, tool: str, role: str) -> None:
        for who in _COLLEAGUES if list(self.roles.values()).count("owner") > 1 else ():
            if self.roles.get(self._person(who).user_id) == "owner":
                self._change(UPDATE, self._person(who), role, None)
        reply = self.project.call(tool, {"userId": self.me, "role": OMIT if tool == REMOVE else role})
        self.answered(reply, "member.last-owner")
        stays = members.members(self.project).page().succeeded and members.roles(self.project).get(self.me) == "owner"
        self.expect(tool, "member.last-owner", stays, "the last owner to stay one", "a project without an owner")

    @rule(LIST, ADD, limit=(1, 2))
    def list_members(self, limit: int) -> None:
        listing = members.members(self.project)
        self._verify_candidates()
        self._member(_COLLEAGUES[0])
        self._verify_candidates()
        limit = min(limit, len(self.roles) - 1)
        first = self.accepted(listing.page(limit), "member.page")
        if not first.knows(listing.cursor):
            listing.locate_cursor(listing.page(1), listing.ids(listing.page(2))[-1])
        found = [listing.ids(page) for page in listing.pages(limit, len(self.roles) + 1)]
        self.expect(LIST, "member.page", max(map(len, found)) <= limit, f"pages of at most {limit}", "a longer one")
        paged = sorted(user for page in found for user in page)
        self.expect(LIST, "member.page", paged == sorted(self.roles), "each member once", f"{len(paged)} entries")

    def _verify_candidates(self) -> None:
        """No member may be a candidate. That says nothing of who may see candidates, so a pass credits no clause."""
        listing = members.candidates(self.project)
        if both := self.roles.keys() & listing.ids(listing.page()):
            self.expect(LIST, "member.authority", False, "no member among the candidates", f"{len(both)}")

    def _person(self, who: IdentityName) -> Person:
        return self.session.kept(People).colleague(who)

    def _member(self, who: IdentityName) -> Person:
        person = self._person(who)
        if person.user_id not in self.roles:
            self._change(ADD, person, who, None)
        return person

    def _change(
        self, tool: str, target: Person, role: str | None, fault: InjectedFault | None, by: Person | None = None
    ) -> None:
        before = self.roles.get(target.user_id)
        may_keep_role = tool == ADD and before is not None  # adding a member may or may not change their role
        may_do_nothing = may_keep_role or before == role
        project = self.project.seen_by(by.connection) if by else self.project
        fault = None if may_do_nothing else fault
        reply = self.send(project, tool, {"userId": target.user_id, "role": role or OMIT}, fault)
        if is_lost(reply, fault):
            self.settle(reply, lambda: members.roles(self.project).get(target.user_id) != before)
            self._verify_role(tool, "member.changes", target, role, before)
            return
        (self.answered if may_do_nothing else self.accepted)(reply, "member.changes")
        outcomes = [before] if reply.refused else [role, before] if may_keep_role else [role]
        self._verify_role(tool, "member.changes", target, *outcomes)
        if reply.succeeded and not (may_keep_role and self.roles.get(target.user_id) != before):
            acted = self.roles.get(target.user_id) != before
            expected = f"a reply that says that {'something' if acted else 'nothing'} changed"
            self.expect(tool, "member.changes", members.says_it_acted(reply) in (acted, None), expected, "the opposite")

    def _verify_role(self, tool: str, clause: str, target: Person, *outcomes: str | None) -> None:
        """The list must show one of `outcomes`. If not, the user's access tells if the list or `tool` is wrong."""
        listed, user = members.roles(self.project), target.user_id
        got = listed.get(user)
        if got not in outcomes and (got is None) != (outcomes[0] is None):
            has_access = members.members(self.project.seen_by(target.connection)).page().succeeded
            self.expect(LIST, "member.page", has_access == (user in listed), "the users who have access", "others")
        self.expect(tool, clause, got in outcomes, f"the user to be {outcomes[0] or 'no member'}", got or "no member")
        others = {each: role for each, role in self.roles.items() if each != user}
        is_same = others == {each: role for each, role in listed.items() if each != user}
        self.expect(tool, clause, is_same, "the other members to stay as they were")
        self.roles = listed
