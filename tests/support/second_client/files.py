"""Reading and changing files."""

from alticheck_simulator import Refusal
from support.second_client.calls import Caller, Lost, joined


class Files(Caller):
    def list_files(self):
        self.place()
        pages = self.walk("workspace.files.list", "after", "nextCursor", **self.p)
        return [file["path"] for page in pages for file in page["files"]]

    def read_file(self):
        self.place()
        try:
            return {"text": "".join(chunk["content"] for chunk in self.read(self.task["path"]))}
        except Refusal as refusal:
            if refusal.code != "FILE_REQUIRES_BASE64" or self.errs("knows only UTF-8"):
                raise
        return joined(self.read(self.task["path"], "base64"))

    def listed(self, path):
        page = self.call("workspace.files.list", **self.p)
        version = next((file["version"] for file in page["files"] if file["path"] == path), None)
        return {"fileVersion": version, "manifestVersion": page["manifestVersion"]}

    def draft(self, path):
        versions = self.listed(path)
        old = self.read(path)[0]["content"] if versions["fileVersion"] else ""
        if self.errs("sends null for any file"):
            versions["fileVersion"] = None
        return {**versions, "content": f"{old}{self.task['line']}\n"}

    def append_line(self):
        path = self.task["path"]
        self.place()
        draft = self.draft(path)
        while True:
            try:
                self.call("workspace.file.write", **self.pg, **draft, path=path, encoding="utf-8")
                break
            except Lost:
                self.simulation.advance(60)
                self.place()
                if self.errs("repeats a withheld write"):
                    draft = self.draft(path)
                elif self.task["line"] in self.read(path)[0]["content"]:
                    return
            except Refusal as refusal:
                if not refusal.code.endswith("_CONFLICT"):
                    raise
                draft = self.redraft(path, draft, refusal.code)
        if not self.errs("does not read back"):
            self.read(path)

    def redraft(self, path, draft, code):
        if code == "GENERATION_CONFLICT":
            self.place()
            return draft if self.errs("keeps versions across generations") else self.draft(path)
        versions = self.listed(path)
        if versions["fileVersion"] == draft["fileVersion"] or self.errs("overwrites blindly"):
            return {**draft, **versions}
        fresh = self.draft(path)
        return {**fresh, "content": draft["content"]} if self.errs("reads, then overwrites") else fresh

    def replace(self):
        self.place()
        edit = {name: self.task[name] for name in ("query", "replacement")}
        while True:
            snapshot = {**self.pg, "manifestVersion": self.listed("")["manifestVersion"]}
            matches = self.call("workspace.search", **snapshot, query=edit["query"])["matches"]
            if not (versions := {each["path"]: each["fileVersion"] for each in matches}):
                return
            files = [{"path": path, "fileVersion": version} for path, version in versions.items()]
            result = self.attempt("workspace.search.replace", **snapshot, **edit, files=files)
            if result and (result["finalCheck"] == "passed" or self.errs("ignores receipts")):
                return
            self.obstacle()
            for path in [] if self.errs("replaces again unread") else versions:
                self.read(path)
