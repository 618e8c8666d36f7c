"""Many clients at once on one `alticheck serve`."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from typing import Any
from uuid import uuid4

from benchmarks.bare_client import BareClient, Json
from benchmarks.bench import Bench, Server
from benchmarks.figures import Figure

CLIENTS = 64
CLIENTS_PER_PROJECT = 2
FILES_PER_CLIENT = 8
MEMORY_SAMPLES = 10

_ENTRY = {"timestamp": "2027-01-01T00:00:00Z", "level": "info", "source": "lint", "code": "W1", "message": "Unused"}


class Refused(Exception):
    pass


class Writer:
    """Races another client for one project's manifest, and fills all that the simulator must bound."""

    def __init__(self, server: Server, number: int, project_id: str) -> None:
        self._client = BareClient(server.url, server.token)
        self._number = number
        self._project = {"projectId": project_id}
        self._workspace = {**self._project, "generation": 1}
        self._acknowledged: dict[str, str] = {}
        self.calls = self.writes = self.lost = self.failures = 0

    def work(self, until: float) -> None:
        with closing(self._client):
            terminal = self._call("workspace.terminal.open", **self._workspace, name="t", cols=80, rows=24)
            handle = {**self._workspace, "sessionId": terminal["sessionId"]}
            for step in count():
                if time.monotonic() >= until:
                    break
                with suppress(Refused):  # the other client wrote first
                    self._write(f"client{self._number}/{step % FILES_PER_CLIENT}.txt", f"{step}\n" * 100)
                self._call("workspace.terminal.write", **handle, data=f"echo {'x' * 4000}\n")
                entries = [{"id": str(uuid4()), **_ENTRY} for _ in range(20)]
                self._call("workspace.diagnostics.append", **self._workspace, entries=entries)
                with suppress(Refused):  # the other client's write made the estimate stale
                    self._submit_job()
            for path in list(self._acknowledged):
                self._read_back(path)

    def _write(self, path: str, content: str) -> None:
        version = self._read_back(path)
        manifest = self._call("workspace.files.list", **self._project)["manifestVersion"]
        change = {"path": path, "manifestVersion": manifest, "fileVersion": version}
        self._call("workspace.file.write", **self._workspace, **change, encoding="utf-8", content=content)
        self._acknowledged[path] = content
        self.writes += 1

    def _read_back(self, path: str) -> str | None:
        """Count the file's last acknowledged write as lost unless it is there, and give the file's version."""
        saved: Json = {}
        with suppress(Refused):
            saved = self._call("workspace.file.read", **self._project, path=path)
        if path in self._acknowledged and self._acknowledged.pop(path) != saved.get("content"):
            self.lost += 1
        return saved.get("version")

    def _submit_job(self) -> None:
        quote = self._call("workspace.jobs.estimate", **self._workspace)
        self._call(
            "workspace.jobs.submit",
            **self._workspace,
            jobId=str(uuid4()),
            manifestVersion=quote["manifestVersion"],
            estimateId=quote["estimate"]["estimateId"],
            offerId=quote["estimate"]["offers"][0]["offerId"],
            expectedPolicyId=quote["usagePolicy"]["policyId"],
            expectedPolicyVersion=quote["usagePolicy"]["policyVersion"],
        )

    def _call(self, tool: str, /, **arguments: Any) -> Json:
        status, result = self._client.call(tool, arguments)
        self.calls += 1
        self.failures += status == 0 or status >= 500
        if status == 200 and result.get("isError"):
            raise Refused(f"{tool}: {result['content']}")
        return dict(result.get("structuredContent", {}))


def measure(bench: Bench) -> Iterator[Figure]:
    with bench.serve() as server, ThreadPoolExecutor(CLIENTS) as pool:
        projects = [running_project(server) for _ in range(CLIENTS // CLIENTS_PER_PROJECT)]
        server.control("/clock", {"seconds": 1})
        writers = [Writer(server, number, projects[number % len(projects)]) for number in range(CLIENTS)]
        memory = [_resident_mib(server)]
        until = time.monotonic() + bench.seconds
        working = [pool.submit(writer.work, until) for writer in writers]
        for _ in range(MEMORY_SAMPLES):
            time.sleep(bench.seconds / MEMORY_SAMPLES)
            memory.append(_resident_mib(server))
        for each in working:
            each.result()

    def total(counter: str) -> str:
        return f"{sum(getattr(writer, counter) for writer in writers):,}"

    load = f"{CLIENTS} clients for {bench.seconds:g} s"
    yield Figure(f"{load}: acknowledged writes lost", f"{total('lost')} of {total('writes')}")
    yield Figure(f"{load}: calls with a 5xx or no reply", f"{total('failures')} of {total('calls')}")
    yield Figure(f"{load}: the server's memory, at each tenth", f"{', '.join(map(str, memory))} MiB")


def running_project(server: Server) -> str:
    with closing(BareClient(server.url, server.token)) as client:
        project_id = str(client.call("projects.create", {"name": "Busy"})[1]["structuredContent"]["project"]["id"])
        start = {"projectId": project_id, "generation": 1, "operationId": str(uuid4()), "scaffold": "rtl-starter-v1"}
        client.call("workspace.runtime.provision", start)
    return project_id


def _resident_mib(server: Server) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) // 1024
