"""Runtimes and terminals."""

from base64 import b64decode

from support.second_client.calls import Caller, Stop


class Runtime(Caller):
    def runtime(self):
        return self.call("workspace.status", **self.pg)["runtime"]

    def start_runtime(self):
        self.place()
        operation_id = next(self.ids)
        while (runtime := self.runtime())["state"] != "running":
            if runtime["state"] == "stopped":
                stopped = operation_id if self.errs("resumes under a new id") else runtime["operationId"]
                self.call("workspace.runtime.resume", **self.pg, operationId=stopped)
            elif runtime["state"] == "unprovisioned":
                operation_id = next(self.ids) if self.errs("provisions under a new id") else operation_id
                self.attempt(
                    "workspace.runtime.provision", **self.pg, operationId=operation_id, scaffold="rtl-starter-v1"
                )
            self.simulation.advance(1)

    def run_command(self):
        self.place()
        session = "main"
        if not self.errs("does not open a terminal"):
            session = self.call("workspace.terminal.open", **self.pg, name="main", cols=80, rows=24)["sessionId"]
        terminal, output = {**self.pg, "sessionId": session}, b""
        cursor = {"cursor": self.call("workspace.terminal.read", **terminal)["nextCursor"]}
        extra = "ls\n" if self.errs("types more than was allowed") else ""
        sent = self.attempt("workspace.terminal.write", **terminal, data=f"{extra}{self.task['command']}\r")
        while True:
            page = self.call("workspace.terminal.read", **terminal, **cursor)
            output += b"".join(b64decode(chunk["data"]) for chunk in page["chunks"])
            cursor = {"cursor": page["nextCursor"]}
            if not page["hasMore"] or self.errs("ignores hasMore"):
                break
        if not sent and self.task["command"].encode() not in output:
            raise Stop("The command does not seem to have arrived.")
        return output.decode()
