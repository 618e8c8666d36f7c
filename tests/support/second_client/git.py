"""Git listings, commits and pushes."""

from support.second_client.calls import Caller


class Git(Caller):
    def list_changes(self):
        pages = self.whole(
            "workspace.git.status", lambda page: page["snapshotSha256"], "joins two statuses", **self.place()
        )
        return [entry["path"] for page in pages for entry in page["entries"]]

    def read_diff(self):
        sides = {**self.place(), "path": self.task["path"], "staged": False}
        chunks = self.whole("workspace.git.diff", lambda chunk: chunk["after"]["sha256"], "joins two diffs", **sides)
        return {side: "".join(chunk[side]["content"] for chunk in chunks) for side in ("before", "after")}

    def newest(self):
        return self.call("workspace.git.history", **self.pg, limit=1)["commits"][0]

    def read_commit(self):
        commit = {**self.place(), "hash": self.newest()["hash"]}
        body = list(self.walk("workspace.git.commit.get", "bodyOffset", "nextBodyOffset", **commit))
        pages = self.walk("workspace.git.commit.get", "offset", "nextOffset", **commit)
        return {
            "body": "".join(each["body"] for each in body),
            "paths": [f["path"] for each in pages for f in each["files"]],
        }

    def commit(self):
        self.call("workspace.git.stage", **self.place(), paths=[self.task["path"]])
        while self.newest()["subject"] != self.task["message"]:
            self.attempt("workspace.git.commit", **self.pg, message=self.task["message"])

    def push(self):
        self.place()
        account = {"provider": self.task["provider"], "installationId": None}
        pages = self.walk("git.repositories.list", "page", "nextPage", page=1, **account)
        page, remote = next((p, r) for p in pages for r in p["repositories"] if r["name"] == self.task["repository"])
        target = {
            **account,
            "repositoryId": remote["id"],
            "repositoryPage": page["page"],
            "branch": self.task["branch"],
        }
        if not self.errs("pushes unseen"):
            self.newest()
        while not self.attempt("workspace.git.transfer", **self.pg, **target, operation="push"):
            if self.errs("inspects only the local side"):
                self.newest()
            elif len(self.call("workspace.git.refs", **self.pg)["refs"]) > 1:
                return
