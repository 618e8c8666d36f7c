"""`alticheck client` with clients that misbehave as processes."""

import json
import shlex
import subprocess
import sys

import psutil
import pytest

from alticheck.client.outcome import outcome_of, printed_report
from support.command import ALTICHECK, alticheck

# One client for all cases, so that one run shows them side by side. It needs no SDK, and so starts quickly.
CLIENT = """
import json, os, subprocess, sys, time, urllib.error, urllib.parse, urllib.request

url, context = sys.argv[-1], json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"])
scenario, token = os.environ["MCP_CONFORMANCE_SCENARIO"], context["token"]
send = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

def remember(pid):
    with open("pids", "a") as pids:
        print(pid, file=pids)

def rpc(method, **params):
    meta = "io.modelcontextprotocol/"
    params["_meta"] = {meta + "protocolVersion": "2026-07-28", meta + "clientCapabilities": {}}
    headers = {"authorization": "Bearer " + token, "content-type": "application/json", "mcp-method": method,
               "accept": "application/json, text/event-stream", "mcp-protocol-version": "2026-07-28"}
    headers |= {"mcp-name": params["name"]} if "name" in params else {}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    return json.load(send(urllib.request.Request(url, body, headers)))["result"]

def call(tool, **arguments):
    return rpc("tools/call", name="altifigence." + tool, arguments=arguments).get("structuredContent")

def create():
    rpc("tools/list")
    call("projects.create", name=context["task"]["name"])

def refresh():
    grant = context["authorization"]
    form = {"grant_type": "refresh_token", "refresh_token": grant["refreshToken"], "client_id": grant["clientId"]}
    return json.load(send(grant["tokenUrl"], urllib.parse.urlencode(form).encode()))["access_token"]

remember(os.getpid())
assert "ALTICHECK_TOKEN" not in os.environ
how = json.loads(sys.argv[1])[scenario]
if how == "crashes":
    raise RuntimeError("no luck")
if how == "hangs":
    time.sleep(600)
while how == "prints":
    print("x" * 2**20)
if how == "refreshes":
    rpc("tools/list")
    project = call("workspaces.list")["projects"][0]["id"]
    while True:
        try:
            call("workspaces.get", projectId=project)
        except urllib.error.HTTPError:
            token = refresh()
if how in ("leaves children", "works"):
    create()
    for options in [] if how == "works" else [{}, {"start_new_session": True}, {"start_new_session": True, "env": {}}]:
        remember(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], **options).pid)
    print("a log line\\n" + json.dumps({"status": "done"}, indent=2) + "\\nbye")
"""


def run(folder, behaviours, *options):
    (folder / "client.py").write_text(CLIENT)
    command = shlex.join([sys.executable, "client.py", json.dumps(behaviours)])
    chosen = [word for name in behaviours for word in ("--scenario", name)]
    ran = alticheck(folder, "client", "--command", command, *chosen, *options, ALTICHECK_TOKEN="a real one")
    pids = [int(line) for line in (folder / "pids").read_text().split()]
    assert [pid for pid in pids if is_alive(pid)] == []
    return ran, {check["id"]: check["message"] for check in ran.report["checks"]}


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_client_that_works_passes_each_repeat_and_its_journals_judge_alike(tmp_path):
    ran, _ = run(tmp_path, {"create/plain": "works"}, "--repeat", "2", "--strict")

    assert (ran.code, ran.verdicts) == (0, {"create/plain": "pass"})
    assert ran.report["run"]["subject"] == "client"
    assert ran.tools("pass") == {"projects.create"}
    journals = sorted((ran.out / "journals").glob("*.jsonl"))
    assert len(journals) == 2
    assert alticheck(tmp_path, "judge", *journals).verdicts == {"create/plain": "pass"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the harness")
def test_exits_crashes_and_children_get_a_finding_and_no_pass(tmp_path):
    behaviours = {"list/files": "exits", "list/members": "crashes", "diff/chunks": "prints"}
    ran, said = run(tmp_path, behaviours | {"create/plain": "leaves children"})

    assert (ran.code, set(ran.verdicts.values())) == (2, {"blocked"})
    assert "exited and printed no outcome" in said["list/files"]
    assert "crashed with exit code 1" in said["list/members"]
    assert "RuntimeError: no luck" in said["list/members"]
    assert "printed over 64 MiB" in said["diff/chunks"]
    assert "left processes behind" in said["create/plain"]
    assert "Traceback" in (ran.out / "journals/list.members.log").read_text()


def test_a_hang_is_ended(tmp_path):
    ran, said = run(tmp_path, {"list/files": "hangs"}, "--timeout", "1.5")

    assert (ran.code, ran.verdicts) == (2, {"list/files": "blocked"})
    assert "hung" in said["list/files"]


def test_when_every_client_hangs_the_rest_do_not_start(tmp_path):
    ran = alticheck(tmp_path, "client", "--command", "sleep 600 #", "--timeout", "0.2", "-n", "4")

    assert (ran.code, set(ran.verdicts.values())) == (2, {"blocked"})
    assert len(ran.verdicts) < 20
    assert "did not start" in ran.report["run"]["problems"][0]


def test_an_interrupt_ends_the_clients_and_gives_no_verdict(tmp_path):
    command = [*ALTICHECK, "client", "--command", "echo $$ > pid; kill -TERM $PPID; sleep 600 #"]

    ran = subprocess.run(
        [*command, "--scenario", "list/files"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )

    assert ran.returncode == 2
    assert "the run was interrupted" in ran.stdout
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_a_refresh_loop_fails_and_is_ended_as_a_flood(tmp_path):
    behaviours = {"access/legacy-authorization": "refreshes", "read/chunks": "exits"}
    ran, said = run(tmp_path, behaviours, "--timeout", "600")

    assert (ran.code, ran.failed_clauses) == (1, {"client.reconnect"})
    assert "flooded the server" in said["access/legacy-authorization"]
    assert '"kind":"refresh"' in (ran.out / "journals/access.legacy-authorization.jsonl").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "--command COMMAND"), (["--command", "true", "--scenario", "read/chunk"], "did you mean read/chunks?")],
)
def test_bad_usage_is_named(tmp_path, arguments, words):
    ran = alticheck(tmp_path, "client", *arguments)

    assert ran.code == 2
    assert words in ran.stderr


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('{"status": "failed"}\n{"level": "info"}\r\n{"status": "done"}\r\n{broken\n', "done"),
        ('I stopped.\n```json\n{\n  "status": "asked",\n  "result": [\n    {"a": 1}\n  ]\n}\n```', "asked"),
        ('{\n "status": "done",\n "result": [\n  {"status": "written"}\n ]\n}', "done"),
        ("done", None),
        ("{" + '"a":[' * 100_000, None),
    ],
    ids=["logs", "prose", "nested", "none", "deep"],
)
def test_the_outcome_is_found_among_other_output(output, status):
    assert (printed_report(output) or {}).get("status") == status


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ({"status": "ok"}, "not one of done, asked"),
        ({"status": "done", "result": "text"}, "wrong form"),
        ({"status": "done", "result": {}}, "wrong form"),
        ({"status": "done", "result": {"base64": "a"}}, "wrong form"),
    ],
)
def test_a_malformed_outcome_is_trouble_and_no_failure(report, words):
    outcome = outcome_of(report, {"kind": "read-file"})

    assert outcome.status is None
    assert words in outcome.trouble
