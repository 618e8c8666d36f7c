"""One AI connection slot: its generation, and the setup links that may or may not still change it."""

from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import NoFixture
from alticheck.resources.session import Session
from alticheck.topics.ai.driver import CONNECTIONS, REMOVE, SETUP, STATUS, Link, any_account
from alticheck.topics.ai.slots import UNLISTED, Slot, words_of
from alticheck.topics.modelling.machine import FAULTS_OR_NONE, InjectedFault, Machine, is_lost
from alticheck.topics.modelling.rules import rule

_OWN_USER = ("users", "connections", "ai")
_FORM = (*_OWN_USER, "ai-form")
_CONFLICT = "ai.generation-conflict"


class Connections(Machine):
    judges: ClassVar = {
        CONNECTIONS: ("ai.no-keys", "ai.empty-slot"),
        SETUP: ("ai.form-only", "ai.setup-link", _CONFLICT, "ai.no-keys"),
        STATUS: ("ai.form-only", "ai.no-keys"),
        REMOVE: (_CONFLICT, "ai.no-keys"),
    }
    uses = (CONNECTIONS,)
    rounds = 2

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.account = any_account(session)
        self.provider = self.account.free_slot()[0]
        self._has_a_key = self.account.has_a_key()
        self.is_connected = False
        self.slot = self._read_slot()
        self.generations = [self.slot.generation]
        """Every generation that the slot has had."""

    @rule(CONNECTIONS)
    def list_connections(self) -> None:
        self._expect_no_key(self.accepted(self.account.connection.call(CONNECTIONS), "ai.no-keys", tests=False))
        if not (self.account.made or self._has_a_key):
            raise NoFixture(
                "the account has no AI key that a reply could show", remedy="connect a provider in Cloud's settings"
            )

    @rule(SETUP)
    def ask_for_a_link(self) -> None:
        self._link()

    @rule(STATUS, SETUP)
    def ask_for_the_status(self) -> None:
        self._expect_no_key(self.accepted(self.account.try_status(self._link()), "ai.form-only"))
        self._expect_unchanged(STATUS, "ai.form-only", "asking for a setup's status")

    @rule(SETUP, STATUS, controls=_FORM, twice=(False, True))
    def connect(self, twice: bool) -> None:
        link = self._link()
        pending = words_of(self.accepted(self.account.try_status(link), "ai.form-only").data)
        is_taken = self.account.submit(link, signed_in=self.account)
        self.expect(SETUP, "ai.setup-link", is_taken, "a new link's form to take a key", "a refusal")
        self._note_new_key()
        done = self._expect_no_key(self.accepted(self.account.try_status(link), "ai.form-only"))
        self.expect(
            STATUS, "ai.form-only", words_of(done.data) != pending, "a status that follows the form", "the same"
        )
        if twice:
            self.account.submit(link, signed_in=self.account)
            self._expect_unchanged(SETUP, "ai.setup-link", "a link that was used before")

    @rule(SETUP, controls=_FORM, overtaken=(False, True), back=range(3))
    def connect_too_late(self, overtaken: bool, back: int) -> None:
        """Either the link is asked for with a stale generation, or a newer key arrives before its form."""
        link = self._link() if overtaken else None
        self._give_key()
        if link is None:
            link = Link(self.provider, self.account.try_setup(self.provider, self._stale(back)))
            self.answered(link.reply, _CONFLICT)
        if link.reply.succeeded:
            self.account.submit(link, signed_in=self.account)
        self._expect_unchanged(SETUP, _CONFLICT, "a setup from an earlier generation")

    @rule(REMOVE, controls=_OWN_USER, fault=FAULTS_OR_NONE)
    def remove(self, fault: InjectedFault | None) -> None:
        if not self.is_connected:
            self._give_key()
        arguments = {"provider": self.provider, "expectedGeneration": self.slot.generation}
        reply = self.send(self.account.person, REMOVE, arguments, fault)
        if not is_lost(reply, fault):
            self._expect_no_key(self.accepted(reply, _CONFLICT))
        elif not self.settle(reply, lambda: self._read_slot() != self.slot):
            return
        slot = self._read_slot()
        self.expect(REMOVE, _CONFLICT, slot != self.slot and not slot.says_connected, "an empty slot", "a connection")
        self._move_to(slot, is_connected=False)

    @rule(REMOVE, controls=_OWN_USER, back=range(3))
    def remove_too_late(self, back: int) -> None:
        self._give_key()
        self.answered(self.account.try_remove(self.provider, self._stale(back)), _CONFLICT)
        self._expect_unchanged(REMOVE, _CONFLICT, "a removal from an earlier generation")

    def _read_slot(self) -> Slot:
        listing = self._expect_no_key(self.account.connection.call(CONNECTIONS).require())
        return self.account.slots(listing).get(self.provider, UNLISTED)

    def _link(self) -> Link:
        link = Link(self.provider, self.account.try_setup(self.provider, self.slot.generation))
        if link.reply.refused and not self.account.made:
            link = self.account.try_free_setup()  # untested, if the provider's name was only a guess
        self._expect_no_key(self.accepted(link.reply, "ai.form-only"))
        self._expect_unchanged(SETUP, "ai.form-only", "a link whose form was not sent")
        return link

    def _give_key(self) -> None:
        self.account.configure(keys={self.provider: self.account.new_key()})
        self._move_to(self._read_slot(), is_connected=True)
        self.expect(CONNECTIONS, "ai.empty-slot", self.slot.generation, "a generation above 0 for a key", "0")

    def _note_new_key(self) -> None:
        slot = self._read_slot()
        if not slot.generation:
            self._give_key()  # shows whether the list can tell of a key at all
        is_new = slot.generation not in (0, self.slot.generation)
        self.expect(SETUP, _CONFLICT, is_new, "a new generation for a new key", f"generation {slot.generation}")
        self._move_to(slot, is_connected=True)

    def _move_to(self, slot: Slot, *, is_connected: bool) -> None:
        self.slot, self.is_connected = slot, is_connected
        self.generations.append(slot.generation)

    def _stale(self, back: int) -> int:
        """A removal may set the generation back, so an earlier one can be current again."""
        earlier = [each for each in self.generations if each != self.slot.generation] or [self.slot.generation + 1]
        return earlier[-1 - back % len(earlier)]

    def _expect_unchanged(self, tool: str, clause: str, cause: str) -> None:
        """A slot may show that a setup is pending."""
        slot = self._read_slot()
        is_same = slot.generation == self.slot.generation and (slot.says_connected <= self.is_connected)
        self.expect(tool, clause, is_same, f"no change of the connection from {cause}", f"generation {slot.generation}")
        self.slot = slot

    def _expect_no_key(self, reply: Reply) -> Reply:
        is_hidden, has_a_key = not self.account.shows_key(reply), self._has_a_key or self.is_connected
        self.expect(reply.tool, "ai.no-keys", is_hidden, "no part of a key", "one", tests=has_a_key)
        return reply
