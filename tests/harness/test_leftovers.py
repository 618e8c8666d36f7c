"""Clean-up waits, verifies, and names what it could not remove; `cleanup` never claims more than it saw."""

import json
import os
import pty
import shlex
import signal
import time
import uuid
from pathlib import Path

import pytest

from alticheck_contract import TOOLS
from alticheck_simulator.topics import runtime
from support.command import ALTICHECK, alticheck
from support.stopping import Stopper, at_once, is_running, kill, records, scratch

TERMINALS = ("--check", "terminals/closed-terminal-is-no-longer-usable")
RELEASED_RECORD = Path(__file__).parent / "fixtures/record-1.jsonl"


def refuse(request, text):
    request.answer({"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]})
    return True


def at_a_terminal():
    return Stopper(lambda request: request.tool == "workspace.terminal.open")


def patient_for(server, seconds):
    (server.folder / "alticheck.toml").write_text(f"transition_seconds = {seconds}\n")


def stopped_first(server, request):
    project = server.cloud.world.projects.get(request.arguments.get("projectId"))
    if request.tool == "projects.delete" and project and project in scratch(server) and is_running(project):
        return refuse(request, "RUNTIME_ACTIVE: stop the runtime first")
    return None


def test_slow_stop_is_waited_for(serve, monkeypatch):
    monkeypatch.setitem(runtime.STOP_SECONDS, "force", 24)
    server = serve(stopped_first)

    ran = server.check(*TERMINALS)

    assert ran.code == 0, ran.stdout
    assert scratch(server) == records(server) == []


def test_deletion_that_is_accepted_and_fails_is_named_and_can_be_finished(serve):
    def pretend(server, request):
        if request.tool != "projects.delete" or works:
            return None
        accepted = {"accepted": True, "operationId": str(uuid.uuid4()), "state": "deleting"}
        accepted["projectId"] = request.arguments["projectId"]
        request.answer({"resultType": "complete", "content": [], "structuredContent": accepted})
        return True

    works = False
    server = serve(pretend, [at_once])
    patient_for(server, 2)

    ran = server.check(*TERMINALS)

    assert ran.code == 2
    assert scratch(server)
    assert all(each.id in ran.stdout for each in scratch(server)), ran.stdout
    assert not any(map(is_running, scratch(server)))
    assert server.run("cleanup").code == 2
    assert records(server)
    works = True
    printed = shlex.split(ran.report["run"]["problems"][0].rpartition(": alticheck ")[2])
    assert alticheck(server.folder, *printed, ALTICHECK_TOKEN=server.token).code == 0
    assert scratch(server) == records(server) == []


@pytest.mark.parametrize("workers", ["1", "2"])
def test_hang_up_cleans_up_without_a_terminal(serve, workers):
    stopper, (screen, terminal) = at_a_terminal(), pty.openpty()
    server = serve(stopper, [at_once])

    def hang_up(gate):
        os.close(screen)
        os.killpg(gate.pid, signal.SIGHUP)

    code, _ = stopper.run(server, hang_up, *TERMINALS, "-n", workers, output=terminal)

    os.close(terminal)
    assert scratch(server) == records(server) == []
    assert code == 2
    assert "interrupted" in (server.folder / "alticheck-out/summary.md").read_text()


@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGTERM])
def test_second_signal_does_not_abort_the_clean_up(serve, second):
    stopper, gates = at_a_terminal(), []

    def hook(server, request):
        if gates and request.tool == "workspace.runtime.stop":
            gates.pop().send_signal(second)
            time.sleep(0.2)
        return stopper(server, request)

    server = serve(hook, [at_once])

    code, _ = stopper.run(server, lambda gate: (gates.append(gate), gate.send_signal(signal.SIGINT)), *TERMINALS)

    assert not gates
    assert scratch(server) == []
    assert code == 2


def test_creation_that_outlasts_the_interrupt_is_found(serve):
    stopper = Stopper(lambda request: request.tool == "projects.create")
    server = serve(stopper, [at_once])

    def interrupt(gate):
        gate.send_signal(signal.SIGTERM)
        while "workspaces.list" not in server.calls:
            time.sleep(0.05)
        time.sleep(0.2)

    stopper.run(server, interrupt, *TERMINALS)

    assert "projects.delete" in server.calls
    assert scratch(server) == []


def test_interrupted_run_removes_its_projects_from_a_stdio_server(tmp_path):
    relay, log = tmp_path / "relay.py", tmp_path / "requests"
    relay.write_text(
        "import os, signal, subprocess, sys\n"
        f"server = subprocess.Popen({[*ALTICHECK, 'serve', '--stdio']}, stdin=subprocess.PIPE, bufsize=0)\n"
        "for line in sys.stdin.buffer:\n"
        f"    open({str(log)!r}, 'ab').write(line)\n"
        "    server.stdin.write(line)\n"
        "    if b'terminal.open' in line: os.kill(os.getppid(), signal.SIGTERM)\n"
    )

    ran = alticheck(tmp_path, "check", "--stdio", shlex.join([ALTICHECK[0], str(relay)]), "--allow", "all", *TERMINALS)

    assert ran.report["run"]["problems"] == ["the run was interrupted"]
    assert log.read_text().count("projects.delete") == log.read_text().count("projects.create") > 0


def test_runtime_of_a_disposable_fixture_is_stopped(serve):
    def without_creation(server, request):
        if request.method != "tools/list":
            return None
        page = server.ask(request)[1]["result"]
        request.answer(page | {"tools": [each for each in page["tools"] if "projects.create" not in each["name"]]})
        return True

    server = serve(without_creation, [at_once])
    fixture = server.cloud.world.projects[server.cloud.call("projects.create", name="fixture")["project"]["id"]]
    (server.folder / "alticheck.toml").write_text(f'[fixtures.project]\nid = "{fixture.id}"\ndisposable = true\n')

    server.check(*TERMINALS)

    assert "workspace.terminal.open" in server.calls
    assert not is_running(fixture)
    assert fixture.deletion_id is None
    assert records(server) == []


@pytest.fixture
def killed(serve):
    """A server on which a killed run has left a running project. `server.hook` spoils what comes after."""
    stopper = at_a_terminal()
    server = serve(lambda server, request: stopper(server, request) or server.hook(request), [at_once])
    server.hook = lambda request: None
    stopper.run(server, kill, *TERMINALS)
    assert any(map(is_running, scratch(server)))
    return server


def test_cleanup_with_another_accounts_token_keeps_the_record(killed):
    ran = killed.run("cleanup", ALTICHECK_TOKEN=killed.cloud.tokens["outsider"])

    assert ran.code == 2
    assert "another account" in ran.stdout
    assert killed.run("cleanup").code == 0
    assert scratch(killed) == records(killed) == []


def test_cleanup_outlasts_one_503_on_the_list(killed):
    (record,), errors = records(killed), [503]
    record.write_text("".join(line for line in record.open() if '"project"' not in line))  # as if killed a call earlier
    killed.hook = lambda request: request.tool == "workspaces.list" and errors and not request.send(errors.pop())

    assert killed.run("cleanup").code == 0
    assert scratch(killed) == []


def test_cleanup_is_not_misled_by_a_reused_process_id(killed):
    (record,) = records(killed)
    entries = [json.loads(line) | {"process": os.getpid()} for line in record.read_text().splitlines()]
    record.write_text("".join(f"{json.dumps(each)}\n" for each in entries) + '{"format": 2, "ev')

    assert killed.run("cleanup").code == 0
    assert scratch(killed) == []


def test_cleanup_takes_another_name_of_the_server(killed):
    url = killed.url.replace("127.0.0.1", "localhost")

    assert alticheck(killed.folder, "cleanup", "--url", url, ALTICHECK_TOKEN=killed.token).code == 0
    assert scratch(killed) == []


def test_cleanup_on_another_server_mentions_the_record_and_keeps_it(killed, serve):
    ran = serve().run("cleanup")

    assert ran.code == 2
    assert killed.url in ran.stdout
    assert records(killed)


def test_cleanup_leaves_a_run_that_is_still_going(serve):
    stopper, ran = at_a_terminal(), []
    server = serve(stopper, [at_once])

    code, _ = stopper.run(server, lambda gate: ran.append(server.run("cleanup")), *TERMINALS)

    assert (ran[0].code, code) == (2, 0)
    assert "still going" in ran[0].stdout


def test_cleanup_puts_a_setting_back_after_a_kill(serve):
    def is_changed(request):
        return ide_settings() != before

    def ide_settings():
        aim = {"projectId": main.id, "generation": main.generation}
        return server.cloud.call("workspace.settings.get", scope="ide", **aim)["settings"]

    def one_store(server, request):
        """As where `ide` settings belong to the user: every project shows the same."""
        if request.tool.startswith("workspace.settings.") and request.arguments.get("scope") == "ide":
            aim = {name: request.arguments[name] for name in ("projectId", "generation")}
            request.arguments.update(projectId=main.id, generation=main.generation)
            return stopper(server, request) or server.rewrite(request, lambda result: result.update(aim))
        return None

    stopper = Stopper(lambda request: "patch" not in request.arguments and is_changed(request))
    server = serve(one_store, [at_once])
    main = server.cloud.world.named_projects["main"]
    aim = {"projectId": main.id, "generation": main.generation}
    server.cloud.call("workspace.settings.update", scope="ide", patch={"wordWrap": True}, **aim)
    before = ide_settings()
    stopper.run(server, kill, "--clause", "settings.scope")
    assert ide_settings() != before

    assert server.run("cleanup").code == 0
    assert {key: value for key, value in ide_settings().items() if value is not None} == before


def test_cleanup_undoes_a_change_of_the_catalogue(serve):
    def offered():
        return len(json.loads(server.endpoint.exchange(server.token, listing)[1])["result"]["tools"])

    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}).encode()
    stopper = Stopper(lambda request: offered() < len(TOOLS))
    server = serve(stopper, [at_once])
    controls = ("--control-url", server.control_url)
    stopper.run(server, kill, *controls, "--clause", "access.four-gates", "--tool", "project.source.get")
    assert offered() == 64

    assert server.run("cleanup").code == 2
    assert server.run("cleanup", *controls).code == 0
    assert offered() == len(TOOLS)


@pytest.mark.parametrize(("token", "code"), [("owner", 0), ("outsider", 2)])
def test_record_of_the_released_format_still_opens(serve, token, code):
    server = serve(modifiers=[at_once])
    text = RELEASED_RECORD.read_text()
    entries = [json.loads(line) for line in text.splitlines()]
    for entry in (each for each in entries if each["event"] == "created"):
        made = server.cloud.call("projects.create", name="alticheck-0123abcd-00000000")["project"]["id"]
        text = text.replace(entry["project"], made)
    record = server.folder / ".alticheck/0123abcd.jsonl"
    record.parent.mkdir()
    record.write_text(text.replace(entries[0]["target"], server.url))

    ran = server.run("cleanup", ALTICHECK_TOKEN=server.cloud.tokens[token])

    assert ran.code == code, ran.stdout
    assert record.exists() == bool(scratch(server)) == bool(code)
