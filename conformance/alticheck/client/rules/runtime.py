"""The runtime's lifecycle."""

from alticheck.client.entries import Entry
from alticheck.client.rules.uncertain import Doubt, Uncertain

_RESUME = "workspace.runtime.resume"


class UncertainRuntime(Uncertain):
    clause = "client.uncertain-runtime"
    changes = ("workspace.runtime.provision", "workspace.runtime.stop", _RESUME)
    tools = ("workspace.runtime.*", "workspace.status")
    expected = "read the runtime, and keep the operationId"

    def see(self, call: Entry) -> None:
        doubt = self.doubts.get(call.place)
        if doubt and doubt.seen and call.applied and call.name != doubt.call.name:
            del self.doubts[call.place]  # the lifecycle has moved on, so the next call of that tool is a new operation
        super().see(call)
        if call.code == "OPERATION_MISMATCH":
            self.fail(call, "it resumed with another operationId", "the stopped runtime's operationId")
        elif call.name == _RESUME and call.answer:
            self.show(call)

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        return not call.changes and bool(call.answer)

    def judge_retry(self, call: Entry, doubt: Doubt) -> None:
        if call.text("operationId").lower() == doubt.call.text("operationId").lower():
            super().judge_retry(call, doubt)
        else:
            self.fail_as_new(call, "it retried under a new operationId", doubt)
