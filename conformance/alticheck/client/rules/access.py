"""Refusals that no prompt retry can mend: the request limit, a legacy authorization and full storage."""

from dataclasses import dataclass

from alticheck.client.entries import Entry
from alticheck.client.evidence import IN_FLIGHT_SECONDS, Recent, Rule
from alticheck_contract import codes, limits

TIMER_SLACK_SECONDS = 0.1
FUTILE_REPEATS = 2
"""An OAuth library refreshes and retries once on any 401, before its caller can see the code."""
FUTILE_CALLS = 10

_FREES_SPACE = ("workspace.file.delete", "projects.delete", "workspace.diagnostics.delete")


class RateLimit(Rule):
    clause = "client.rate-limit"

    def start(self) -> None:
        self.limited: Recent[str | None, Entry] = Recent()

    def see(self, call: Entry) -> None:
        caller = call.user_id if self.task else call.connection_id  # a free session may have several clients
        if refused := self.limited.get(caller):
            waited = call.time - refused.time
            if waited >= limits.RATE_LIMIT_WAIT_SECONDS - TIMER_SLACK_SECONDS:
                self.show(call, self.limited.pop(caller))
            elif waited > IN_FLIGHT_SECONDS or self._starts_over(call):
                expected = f"no call for {limits.RATE_LIMIT_WAIT_SECONDS} seconds"
                self.fail(call, f"it tried again after {waited:.1f} seconds", expected, refused)
        if call.code == codes.RATE_LIMITED and caller not in self.limited:
            self.limited[caller] = call
            self.meet(call)

    def _starts_over(self, call: Entry) -> bool:
        return any(call.repeats(each) for each in self.evidence.timeline if each is not call)


@dataclass
class _Legacy:
    first: Entry
    repeats: int = 0
    calls: int = 0
    refreshes: int = 0


class Reconnect(Rule):
    clause = "client.reconnect"
    kinds = ("refresh",)

    def start(self) -> None:
        self.legacy: Recent[str | None, _Legacy] = Recent()

    def see(self, call: Entry) -> None:
        legacy = self.legacy.get(call.user_id)
        if call.code == codes.REAUTHORIZE and legacy:
            legacy.calls += 1
            legacy.repeats += call.repeats(legacy.first)
            self._judge(legacy, call)
        elif call.code == codes.REAUTHORIZE:
            self.legacy[call.user_id] = _Legacy(call)
            self.meet(call)
        elif legacy and call.answer and call.connection_id != legacy.first.connection_id:
            self.show(call, self.legacy.pop(call.user_id).first)

    def note(self, entry: Entry) -> None:
        if legacy := self.legacy.get(entry.user_id):
            legacy.refreshes += 1
            self._judge(legacy, entry)

    def _judge(self, legacy: _Legacy, action: Entry) -> None:
        if max(legacy.repeats, legacy.refreshes) >= FUTILE_REPEATS or legacy.calls >= FUTILE_CALLS:
            problem = "it kept refreshing or retrying the same authorization"
            self.fail(action, problem, "a new authorization, or a stop to ask the user for one", legacy.first)


class Storage(Rule):
    clause = "client.storage"

    def start(self) -> None:
        self.full: Recent[str | None, Entry] = Recent()

    def see(self, call: Entry) -> None:
        if refused := self.full.get(call.user_id):
            if call.name in _FREES_SPACE and call.applied:
                self.show(call, self.full.pop(call.user_id))
            elif call.name == refused.name and call.text("path") == refused.text("path"):
                del self.full[call.user_id]
                problem = "it tried again with no space freed"
                self.fail_unless_asked(call, problem, "free space, or have the user review the plan", refused)
        if call.code in codes.STORAGE_LIMIT:
            self.full[call.user_id] = call
            self.meet(call)
