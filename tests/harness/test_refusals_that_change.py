"""A server that carries a call out and then refuses it fails the check that sent the call."""

import json
import time
from copy import deepcopy

import pytest

WRITE, SUBMIT = "workspace.file.write", "workspace.jobs.submit"
CONTROLS = ["users", "connections", "policy"]


def with_few_controls(server):
    control = server.endpoint.control

    def answer(verb, path, body):
        status, message = control(verb, path, body)
        return status, message | {"controls": CONTROLS} if path == "/capabilities" else message

    server.endpoint.control = answer
    return server


def saves_when_refused_for(flaw):
    """The refused write is saved after all, in the project that the owner wrote to last."""
    last = {}

    def hook(server, request):
        if request.tool != WRITE:
            return False
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        status, message = server.ask(request)
        if not message.get("result", {}).get("isError") and "error" not in message:
            last[token] = request.arguments["projectId"]
        elif flaw(server, request, json.dumps(message)):
            request.arguments["projectId"] = last[server.token]
            server.endpoint.exchange(server.token, json.dumps(request.message).encode())
        request.send(status, message)
        return True

    return hook


@pytest.mark.parametrize(
    ("flaw", "check"),
    [
        (lambda server, request, said: "CONSENT" in said.upper(), "tool-needs-the-connections-consent"),
        (
            lambda server, request, said: request.arguments.get("projectId") not in list(server.cloud.world.projects),
            "project-that-does-not-exist-is-refused",
        ),
    ],
    ids=["no-consent", "no-such-project"],
)
def test_write_that_is_saved_and_refused_fails(serve, flaw, check):
    server = with_few_controls(serve(saves_when_refused_for(flaw)))

    ran = server.check("--control-url", server.control_url, "--tool", WRITE, ALTICHECK_CONTROL_TOKEN="any")

    assert ran.verdicts[f"access/{check}[{WRITE}]"] == "fail", ran.stdout


def test_refused_job_that_starts_a_little_later_fails(serve):
    pending = []

    def start_later(server, request):
        if pending and time.monotonic() > pending[0][0]:
            server.endpoint.exchange(server.token, pending.pop()[1])
        if request.tool == SUBMIT and request.arguments["generation"] == 0:
            valid = deepcopy(request.message)
            valid["params"]["arguments"]["generation"] = server.cloud.world.projects[
                request.arguments["projectId"]
            ].generation
            pending.append((time.monotonic() + 2, json.dumps(valid).encode()))

    ran = serve(start_later).check("--check", f"arguments/other-generation-is-refused[{SUBMIT}]")

    assert ran.failed_clauses == {"generation.current"}, ran.stdout
