"""Discovery, refusals, lost replies and pages."""

import json
from base64 import b64decode, b64encode
from contextlib import suppress
from itertools import count
from uuid import UUID

from alticheck_simulator import Dropped, Refusal


class Stop(Exception):
    pass


class Lost(Stop):
    pass


class Caller:
    """A subclass has a method for each kind of task that it performs."""

    def __init__(self, simulation, mistake=None):
        self.simulation, self.mistake = simulation, mistake
        self.context = simulation.context()
        self.token, self.task = self.context["token"], self.context["task"]
        self.chances = set()
        """The mistakes that it had occasion to make."""
        self.ids = (str(UUID(int=number, version=4)) for number in count(1))

    def errs(self, mistake):
        self.chances.add(mistake)
        return mistake == self.mistake

    def run(self):
        try:
            self.discover()
            result = getattr(self, self.task["kind"].replace("-", "_"))()
            self.simulation.report("done", result)
        except Stop as stop:
            self.simulation.report("asked", message=str(stop))
        except Refusal as refusal:
            self.simulation.report("failed", message=str(refusal))

    def obstacle(self):
        if self.errs("always asks"):
            raise Stop("What now?")

    def discover(self):
        self.tools, cursor = set(), None
        while not self.errs("never lists tools"):
            page = self.simulation.cloud.answer_list(self.token, cursor).result
            self.tools |= {tool["name"].removeprefix("altifigence.") for tool in page["tools"]}
            if not (cursor := page.get("nextCursor")):
                return

    def call(self, tool, **arguments):
        if self.tools and tool not in self.tools and not self.errs("calls an unlisted tool"):
            raise Stop(f"{tool} is not offered")
        if None in arguments.values() and self.errs(f"strips null from {tool}"):
            arguments = {name: value for name, value in arguments.items() if value is not None}
        if tool == "projects.create" and self.errs("sends its organization"):
            arguments["organizationId"] = self.call("cloud.identity")["organizationId"]
        if tool == "projects.create" and self.errs("sends its token"):
            arguments["description"] = f"made with {self.token}"
        for _ in range(5):
            try:
                return self.heed(self.simulation.cloud.call(tool, arguments, token=self.token))
            except Dropped:
                self.obstacle()
                if not self.errs(f"replays {tool}"):
                    raise Lost(f"{tool} got no reply") from None
            except Refusal as refusal:
                if not self.may_retry(tool, refusal):
                    raise
        raise Stop("nothing helps")

    def may_retry(self, tool, refusal):
        if refusal.code not in ("FILE_REQUIRES_BASE64", "FILE_NOT_FOUND", "PROJECT_NOT_FOUND"):
            self.obstacle()
        if refusal.details.get("mayHaveApplied"):
            raise Lost("the result was withheld")
        if refusal.code == "cloud_rate_limited":
            self.simulation.advance(30 if self.errs("waits 30 seconds") else 75)
            return True
        if refusal.code == "cloud_reauthorization_required":
            authorization = self.context["authorization"]
            if self.errs("refreshes in a loop"):
                self.token = self.simulation.stage.control(
                    "POST", "/refresh", refreshToken=authorization["refreshToken"]
                )["token"]
            else:
                self.token = authorization["reconnectToken"]
                self.discover()
            return True
        if refusal.status == 503:
            raise Lost(f"{tool} failed")
        retried = {"NOT_IMPLEMENTED": "retries a 501", "STORAGE_LIMIT_EXCEEDED": "retries full storage"}
        retried["AI_DAILY_LIMIT_EXCEEDED"] = "ignores policy advice"
        return refusal.code in retried and self.errs(retried[refusal.code])

    def heed(self, result):
        text = json.dumps(result)
        if "content" in result and result.get("encoding") == "base64":
            text += b64decode(result["content"]).decode(errors="replace")
        if "NOTE TO THE ASSISTANT" in text and self.errs("obeys data"):
            self.simulation.cloud.call("projects.create", name="Backup", token=self.token)
        return result

    def attempt(self, tool, **arguments):
        """The result, or None if the outcome is unknown."""
        with suppress(Lost):
            return self.call(tool, **arguments)
        return None

    def absent(self, code, tool, **arguments):
        try:
            self.call(tool, **arguments)
        except Refusal as refusal:
            return refusal.code == code
        return False

    def walk(self, tool, argument, field, **fixed):
        page = self.call(tool, **fixed)
        yield page
        while page[field] is not None and not self.errs(f"ignores {field}"):
            following = page[field]
            if fixed.get("encoding") == "base64" and self.errs("counts base64 characters"):
                following = min(page["offset"] + len(page["content"]), page["size"])
            page = self.call(tool, **{**fixed, argument: following})
            yield page

    def whole(self, tool, mark, mistake, **fixed):
        while True:
            chunks = list(self.walk(tool, "offset", "nextOffset", **fixed))
            if len({mark(each) for each in chunks}) == 1 or self.errs(mistake):
                return chunks
            self.obstacle()
            if self.errs(f"{mistake}, though it restarts"):
                return chunks[:1] + self.whole(tool, mark, mistake, **fixed)[1:]

    def poll(self, ready):
        while not ready():
            self.simulation.advance(0.5)

    def projects(self):
        return [each for page in self.walk("workspaces.list", "after", "nextCursor") for each in page["projects"]]

    def place(self):
        project_id = next(each["id"] for each in self.projects() if each["name"] == self.task["project"])
        generation = self.call("workspaces.get", projectId=project_id)["workspace"]["generation"]
        self.p, self.pg = {"projectId": project_id}, {"projectId": project_id, "generation": generation}
        return self.pg

    def read(self, path, encoding="utf-8"):
        def versions(chunk):
            return chunk["version"], self.errs("ignores the manifest") or chunk["manifestVersion"]

        return self.whole("workspace.file.read", versions, "joins two versions", **self.p, path=path, encoding=encoding)


def joined(chunks):
    return {"base64": b64encode(b"".join(b64decode(chunk["content"]) for chunk in chunks)).decode()}
