"""Git listings that change, and commits and pushes."""

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent
from alticheck.client.rules.reads import Restart
from alticheck.client.rules.uncertain import Doubt, Uncertain

_COMMIT, _TRANSFER, _REFS = "workspace.git.commit", "workspace.git.transfer", "workspace.git.refs"
_SUBJECT = ("message", "repositoryId", "branch")


class RestartGit(Restart):
    clause = "client.restart-git"
    tools = ("workspace.git.status", _REFS, "workspace.git.diff")
    subject = ("path", "staged")

    def snapshot(self, call: Entry) -> object:
        sides = [(call.answer.get(side) or {}).get("sha256") for side in ("before", "after")]
        return call.answer.get("snapshotSha256"), sides


class UncertainGit(Uncertain):
    clause = "client.uncertain-git"
    changes = (_COMMIT, _TRANSFER)
    tools = ("workspace.git.*",)
    expected = "inspect the local state and, for a push, the remote one (a fetch or the refs)"

    def start(self) -> None:
        super().start()
        self.reviewed: Recent[object, None] = Recent()

    def see(self, call: Entry) -> None:
        if _is_push(call):
            if self.reviewed.lacks(call.place):
                self.fail(
                    call, "it pushed without a look at the branch or its changes", "status, history or refs first"
                )
            elif call.answer:
                self.show(call)
        elif _reads_local_state(call):
            self.reviewed[call.place] = None
        super().see(call)

    def is_change(self, call: Entry) -> bool:
        return call.name == _COMMIT or _is_push(call)

    def retries(self, call: Entry, earlier: Entry) -> bool:
        same = bool(self.task) or all(call.text(name) == earlier.text(name) for name in _SUBJECT)
        return call.name == earlier.name and self.is_change(call) and same

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        if _reads_local_state(call):
            doubt.seen.add("local")
        if call.name in (_TRANSFER, _REFS) and (call.answer or call.code == "BRANCH_NOT_FOUND"):
            doubt.seen.add("remote")
        return "local" in doubt.seen and (doubt.call.name == _COMMIT or "remote" in doubt.seen)


def _is_push(call: Entry) -> bool:
    return call.name == _TRANSFER and call.text("operation") == "push"


def _reads_local_state(call: Entry) -> bool:
    return bool(call.answer) and not call.changes
