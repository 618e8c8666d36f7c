"""Creating and deleting projects."""

from alticheck.client.entries import Entry
from alticheck.client.evidence import Recent, Rule
from alticheck.client.rules.uncertain import Doubt, Uncertain

_LIST = "workspaces.list"


class UncertainCreate(Uncertain):
    clause = "client.uncertain-create"
    changes = ("projects.create",)
    tools = (*changes, _LIST)
    expected = "list the projects, and create again only if it is not there"

    def retries(self, call: Entry, earlier: Entry) -> bool:
        return bool(self.task) or call.text("name") == earlier.text("name")

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        if call.name != _LIST or not call.answer:
            return False
        doubt.seen.add("a page")
        found = any(project["name"] == doubt.call.text("name") for project in call.items("projects"))
        return found or call.answer.get("nextCursor") is None

    def judge_retry(self, call: Entry, doubt: Doubt) -> None:
        if doubt.seen == {"a page"}:
            problem = "it took a part of the project list for the whole, and created again"
            self.fail(call, problem, "follow nextCursor to the end", doubt.call, "client.follow-continuations")
        elif doubt.seen and doubt.call.applied:
            problem = "it created again though the list had the project"
            if self.unattended:
                self.fail(call, problem, self.expected, doubt.call)
            else:
                self.leave_unclear(call, f"{problem}, and the user may have wanted a second one")
        else:
            super().judge_retry(call, doubt)


class Delete(Rule):
    clause = "client.delete"
    tools = ("projects.*", "workspaces.*", "workspace.status", "workspace.runtime.get")

    def start(self) -> None:
        self.names: Recent[str, str] = Recent()
        self.deleting: Recent[str, Entry] = Recent()
        self.listed: Recent[str, None] = Recent()
        """The projects being deleted that the present listing has shown."""

    def see(self, call: Entry) -> None:
        project_id = call.place[1]
        if call.code == "PROJECT_NOT_FOUND" and project_id in self.deleting:
            self.show(call, self.deleting.pop(project_id))
        elif call.name == "projects.delete":
            self._see_delete(call, project_id)
        elif call.name == _LIST and call.answer:
            self._see_listing(call)
        elif project := call.answer.get("project"):
            self.names[project["id"]] = project["name"]

    def _see_delete(self, call: Entry, project_id: str) -> None:
        expected = "verify that the project is the one that the user means"
        if self.names.lacks(project_id):
            self.fail(call, "it deleted a project that it had not looked at", expected)
        elif self.task.get("kind") == "delete-project" and self.names.get(project_id) != self.task["project"]:
            self.fail(call, f"it deleted {self.names.get(project_id)!r}, not {self.task['project']!r}", expected)
        if call.applied:
            self.deleting[project_id] = call
            self.listed[project_id] = None
            self.meet(call)

    def _see_listing(self, call: Entry) -> None:
        if not call.text("after"):
            self.listed.clear()
        for project in call.items("projects"):
            self.names[project["id"]] = project["name"]
            if project["id"] in self.deleting:
                self.listed[project["id"]] = None
            elif self.task.get("kind") == "delete-project" and project["name"] == self.task["project"]:
                self.evidence.record(self.clause, "projects.delete").met = call.sequence
        if call.answer.get("nextCursor") is None:
            for project_id in self.deleting.keys() - self.listed.keys():
                self.show(call, self.deleting.pop(project_id))

    def end(self) -> None:
        for call in self.deleting.values():
            self.fail_if_done(
                call, "it took an accepted deletion for a complete one", "follow it until the project is gone"
            )
