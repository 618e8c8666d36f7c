"""Replacing across files."""

from dataclasses import dataclass

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent, Rule
from alticheck.client.rules.files import WRITES, has_read, path_of
from alticheck.client.rules.reads import FILE_READ

_REPLACE = "workspace.search.replace"


@dataclass
class _Unsettled:
    call: Entry
    unread: set[str]
    looked: bool = False


class Replace(Rule):
    clause = "client.replace"
    tools = (_REPLACE, FILE_READ, "workspace.search", *WRITES)

    def start(self) -> None:
        self.unsettled: Recent[object, _Unsettled] = Recent()

    def see(self, call: Entry) -> None:
        if unsettled := self.unsettled.get(call.place):
            self._follow(call, unsettled)
        if call.name != _REPLACE:
            return
        conflicts = {each["path"] for each in call.items("receipts") if each["status"] == "conflict"}
        if conflicts or call.uncertain or call.code == "MANIFEST_CONFLICT":
            self.unsettled[call.place] = _Unsettled(call, conflicts or _paths(call))
            self.meet(call)

    def _follow(self, call: Entry, unsettled: _Unsettled) -> None:
        if call.changes:
            if unread := sorted(unsettled.unread & _paths(call)):
                del self.unsettled[call.place]
                problem = f"it changed {unread[0]} without reading it after a partial, conflicting or uncertain replace"
                self.fail(call, problem, "read the files first", unsettled.call)
        elif has_read(call) or call.answer:
            unsettled.looked = True
            unsettled.unread.discard(call.text("path"))
            self.show(call, unsettled.call)

    def end(self) -> None:
        for each in self.unsettled.values():
            if not each.looked:
                problem = "it called a partial, conflicting or uncertain replace done"
                self.fail_if_done(each.call, problem, "check every receipt and finalCheck, and read the files")


def _paths(call: Entry) -> set[str]:
    files = call.arguments.get("files")
    if not isinstance(files, list):
        return {path_of(call)}
    return {str(each.get("path")) for each in files if isinstance(each, dict)}
