"""The simulator on a loopback port, behind a hook that can spoil what goes in or out."""

import json

from alticheck_simulator import Cloud
from alticheck_simulator.embedded import Endpoint
from support.command import alticheck
from support.raw_http import RawServer


class Tampered:
    """`hook(server, request)` answers a request itself and returns true, or leaves it to the simulator."""

    def __init__(self, folder, hook=None, modifiers=()):
        self.folder = folder
        self.cloud = Cloud(modifiers=modifiers, real_time=True)
        self.endpoint = Endpoint(self.cloud)
        self.token = self.cloud.tokens["owner"]
        self.calls = []
        self._hook = hook
        self._server = RawServer(self._handle)
        self.url = self._server.url
        self.control_url = self.url.replace("/mcp", "/control")

    def run(self, command, *arguments, **variables):
        return alticheck(
            self.folder, command, "--url", self.url, *arguments, **{"ALTICHECK_TOKEN": self.token} | variables
        )

    def check(self, *arguments, **variables):
        return self.run("check", "--allow", "all", *arguments, **variables)

    def ask(self, request):
        """The simulator's status and message, or None if it drops the request."""
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        answer = self.endpoint.exchange(token, json.dumps(request.message, ensure_ascii=False).encode())
        return answer and (answer[0], json.loads(answer[1]))

    def rewrite(self, request, change):
        """Answer with the simulator's result, after `change(result)` has altered it in place."""
        status, message = self.ask(request)
        if result := message.get("result", {}).get("structuredContent"):
            change(result)
            message["result"]["content"] = [{"type": "text", "text": "See structuredContent."}]
        request.send(status, message)
        return True

    def scratch_projects(self):
        projects = self.cloud.world.projects.values()
        return [each for each in projects if "alticheck-" in f"{each.details}" and not each.deletion_id]

    def stop(self):
        self._server.stop()

    def _handle(self, request):
        self._server.requests.clear()
        if request.path.startswith("/control"):
            body = request.message if request.length else None
            return request.send(*self.endpoint.control(request.verb, request.path.removeprefix("/control"), body))
        params = request.message.get("params", {})
        request.tool = params.get("name", "").removeprefix("altifigence.")
        request.arguments = params.get("arguments", {})
        self.calls.append(request.tool)
        if self._hook and self._hook(self, request):
            return None
        answer = self.ask(request)
        return request.send(*answer) if answer else request.hang_up()
