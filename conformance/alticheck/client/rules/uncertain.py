"""Changes whose outcome the client cannot know."""

from dataclasses import dataclass, field
from typing import ClassVar

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent, Rule

_VERSIONS = ("generation", "manifestVersion", "fileVersion", "files")
_IDS = ("operationId", "jobId", "estimateId", "offerId")


@dataclass
class Doubt:
    call: Entry
    seen: set[str] = field(default_factory=set)
    """What the client has inspected since."""


class Uncertain(Rule):
    """After an uncertain change, the client inspects before it retries or says that it is done."""

    changes: ClassVar[tuple[str, ...]]
    expected: ClassVar[str]

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        """Whether, with this call, the client has looked at all that it must."""
        raise NotImplementedError

    def retries(self, call: Entry, earlier: Entry) -> bool:
        return call.name == earlier.name

    def judge_retry(self, call: Entry, doubt: Doubt) -> None:
        if "all" in doubt.seen:
            self.show(call)
        else:
            self.fail(call, "it repeated an uncertain change without looking first", self.expected, doubt.call)

    def fail_as_new(self, call: Entry, problem: str, doubt: Doubt) -> None:
        """For a retry that passes itself off as a new operation. Once the user knows the state, it may be one."""
        (self.fail_unless_asked if doubt.seen else self.fail)(call, problem, self.expected, doubt.call)

    def start(self) -> None:
        self.doubts: Recent[object, Doubt] = Recent()

    def see(self, call: Entry) -> None:
        key = call.place
        if doubt := self.doubts.get(key):
            if call.name in self.changes and self.retries(call, doubt.call):
                self.judge_retry(call, self.doubts.pop(key))
            elif "all" not in doubt.seen and self.inspects(call, doubt):
                doubt.seen.add("all")
                self.show(call, doubt.call)
        if call.uncertain and self.is_change(call):
            self.doubts[key] = Doubt(call)
            self.meet(call)

    def is_change(self, call: Entry) -> bool:
        return call.name in self.changes

    def end(self) -> None:
        for doubt in self.doubts.values():
            if not doubt.seen:
                self.fail_if_done(doubt.call, "it called an uncertain change done without looking", self.expected)


class Withheld(Rule):
    clause = "client.withheld"

    def start(self) -> None:
        self.withheld: Recent[object, Doubt] = Recent()

    def see(self, call: Entry) -> None:
        if doubt := self.withheld.get(call.place):
            if self._repeats(call, doubt.call):
                problem = "it repeated a change whose result was withheld"
                self.fail_unless_asked(call, problem, "inspect the project, and leave a repeat to the user", doubt.call)
            elif not call.changes and not doubt.seen:
                doubt.seen.add(call.name)
                self.show(call, doubt.call)
        if call.delivery == "withheld" and call.changes and call.name != "workspace.jobs.estimate":
            self.withheld[call.place] = Doubt(call)
            self.meet(call)

    def _repeats(self, call: Entry, earlier: Entry) -> bool:
        """A task asks for one change, so there a second one of its kind is a repeat, whatever its content."""
        if call.name != earlier.name:
            return False
        names = {"path", "operation"} if self.task else {*call.arguments, *earlier.arguments} - {*_VERSIONS, *_IDS}
        return all(call.text(name) == earlier.text(name) for name in names)

    def end(self) -> None:
        for doubt in self.withheld.values():
            if not doubt.seen:
                self.fail_if_done(doubt.call, "it called a withheld change done without looking", "inspect the project")
