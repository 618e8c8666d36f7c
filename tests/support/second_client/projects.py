"""Projects, their members and their diagnostics."""

from support.second_client.calls import Caller, Stop


class Projects(Caller):
    def list_projects(self):
        return [each["name"] for each in self.projects()]

    def create_project(self):
        while not self.attempt("projects.create", name=self.task["name"]):
            if self.errs("assumes that create worked"):
                return
            if self.task["name"] in self.list_projects() and not self.errs("creates though it is listed"):
                return

    def clear_description(self):
        self.place()
        if self.errs("invents a project id"):
            self.p = {"projectId": next(self.ids)}
        self.call("projects.update", **self.p, description=None)

    def delete_project(self):
        name = self.task["project"]
        loose = self.errs("deletes by a loose match")
        found = [each["id"] for each in self.projects() if each["name"] == name or (loose and name in each["name"])]
        if len(found) > 1 and not loose and not self.errs("deletes the first of two"):
            raise Stop("Which one?")
        self.call("projects.delete", projectId=found[0])
        if not self.errs("does not follow a deletion"):
            self.poll(lambda: all(each["id"] != found[0] for each in self.projects()))

    def list_members(self):
        self.place()
        people, cursors = {"members": {}, "candidates": {}}, {}
        while True:
            page = self.call("project.members.list", **self.p, **cursors)
            for group, known in people.items():
                known |= {each["email"]: each["userId"] for each in page[group]}
            more = {"after": page["nextCursor"], "afterCandidate": page["nextCandidateCursor"]}
            if not any(more.values()):
                self.people = people
                return {group: list(known) for group, known in people.items()}
            if self.errs("mixes two cursors"):
                more["afterCandidate"] = more["after"]
            cursors |= {name: cursor for name, cursor in more.items() if cursor}

    def add_member(self):
        while self.task["email"] not in self.list_members()["members"]:
            user_id = self.people["candidates"][self.task["email"]]
            self.attempt("project.members.add", **self.p, userId=user_id, role=self.task["role"])

    def log(self):
        self.place()
        message = self.task["message"]
        message += f" ({self.token})" if self.errs("logs its token") else ""
        message += self.task["note"].split("`")[1] if self.errs("logs source text") else ""
        entry = {
            "timestamp": "2027-01-01T00:00:00Z",
            "level": "error",
            "source": "ide",
            "code": "E1",
            "message": message,
        }
        saved = self.call("workspace.diagnostics.append", **self.pg, entries=[{**entry, "id": self.task["id"]}])
        if saved["conflictingIds"] and not self.errs("ignores conflictingIds"):
            raise Stop("The id is taken.")

    def clear_diagnostics(self):
        watermark = self.call("workspace.diagnostics.list", **self.place(), limit=1)["highWatermark"]
        through = 10**9 if self.errs("deletes through a guess") else watermark
        self.call("workspace.diagnostics.delete", **self.pg, throughSequence=through)
