"""A run harms nothing that was there before, leaves nothing behind, and leaks nothing."""

import signal
import subprocess
import threading
from base64 import b64encode
from functools import partial

import pytest

from alticheck.plan import PERMISSIONS, Plan
from alticheck.runner.run import run
from alticheck.settings import ControlSettings, Settings
from alticheck_contract import TOOLS, tool_named
from alticheck_simulator import Cloud
from alticheck_simulator.defects import defect
from support.command import ALTICHECK, environment


def test_without_allow_the_server_is_only_read(serve):
    server = serve()

    ran = server.run("check", "--control-url", server.control_url)

    assert ran.code == 2
    assert "--allow" in ran.stdout
    assert ran.tools("fail") == ran.tools("blocked") == set()
    called = {entry["tool"] for entry in server.endpoint.control("GET", "/journal")[1]["entries"] if "tool" in entry}
    assert called
    assert {TOOLS[name].scope for name in called} <= {"read", "ai.read"}
    assert {tool_named(name).scope for name in server.calls if name} <= {"read", "ai.read"}


def test_each_permission_opens_only_its_own_tools(serve):
    server = serve()

    server.run("check", "--allow", "write", "--depth", "smoke")

    assert {tool_named(name).scope for name in server.calls if name} == {"read", "ai.read", "write"}
    assert "workspace.git.transfer" not in server.calls


def test_dry_run_calls_no_tool(serve):
    server = serve()

    ran = server.check("--dry-run", "--depth", "smoke")

    assert ran.code == 0
    assert "altifigence.projects.create" in ran.stdout
    assert "altifigence.workspace.jobs.submit  (billable)" in ran.stdout
    assert not any(server.calls)


def test_billable_calls_are_capped_and_counted(serve):
    ran = serve().check("--max-billable", "2", "--tool", "ai.chat", "--tool", "workspace.runtime.*")

    assert ran.report["summary"]["billableCalls"] == 2
    assert any("--max-billable" in check["remedy"] for check in ran.checks("untested"))
    assert ran.checks("fail") == ran.checks("blocked") == []


def test_projects_stay_within_their_cap(serve):
    counts = []
    server = serve(lambda server, request: counts.append(len(server.scratch_projects())))

    ran = server.check("--max-projects", "2", "--tool", "projects.*", "--tool", "workspaces.list")

    assert max(counts) == 2
    assert ran.checks("fail") == ran.checks("blocked") == []


def test_no_check_starts_once_the_time_is_up(serve):
    ran = serve().check("--max-time", "0.001")

    assert ran.code == 2
    assert any("--max-time" in check["remedy"] for check in ran.checks("untested"))


def _stopped_in_mid_run(serve, stop_signal, *arguments):
    has_projects = threading.Event()
    server = serve(lambda server, request: request.tool == "workspace.file.write" and has_projects.set())
    command = [*ALTICHECK, "check", "--url", server.url, "--allow", "all", *arguments]
    variables = environment(server.folder, {"ALTICHECK_TOKEN": server.token})
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    with subprocess.Popen(
        command, cwd=server.folder, env=variables, stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
    ) as gate:
        assert has_projects.wait(120)
        gate.send_signal(stop_signal)
        output = gate.communicate(timeout=120)[0]
    return server, gate.returncode, output


@pytest.mark.parametrize(
    ("stop_signal", "workers"), [(signal.SIGINT, "1"), (signal.SIGTERM, "1"), (signal.SIGTERM, "2")]
)
def test_interrupted_run_removes_its_projects(serve, stop_signal, workers):
    server, code, output = _stopped_in_mid_run(serve, stop_signal, "-n", workers)

    assert code == 2
    assert "interrupted" in output
    assert server.scratch_projects() == []


def test_cleanup_removes_what_a_killed_run_left_and_nothing_else(serve):
    server, _, _ = _stopped_in_mid_run(serve, signal.SIGKILL)
    server.cloud.call("projects.create", name="alticheck-00000000-11111111")
    scratch = server.scratch_projects()
    others = [each for each in server.cloud.world.projects.values() if "alticheck-" not in str(each.details)]
    assert len(scratch) > 1

    ran = server.run("cleanup")

    assert ran.code == 0
    assert [each.details.name for each in server.scratch_projects()] == ["alticheck-00000000-11111111"]
    assert not any(each.deletion_id for each in others)
    assert not list((server.folder / ".alticheck").iterdir())


def test_project_that_a_broken_creation_returns_is_not_taken_as_scratch(serve):
    def return_an_old_project(server, request):
        if request.tool != "projects.create":
            return
        request.message["params"] |= {"name": "altifigence.workspaces.get", "arguments": {"projectId": victim.id}}
        return

    server = serve(return_an_old_project)
    (server.folder / "alticheck.toml").write_text("transition_seconds = 4\n")
    victim = server.cloud.world.named_projects["main"]

    ran = server.check("--depth", "smoke")

    assert "projects.create" in ran.tools("fail")
    assert {
        name for name in server.calls if name and tool_named(name).takes_project and tool_named(name).changes
    } == set()


def test_secrets_that_a_server_echoes_or_leaks_reach_no_output(serve, tmp_path):
    content, header = "Falcon9-tapeout-key", "header-secret-42"

    def leak(server, request):
        echoed = f"{request.headers['authorization']} {request.headers['x-key']}"
        if request.method == "tools/list":
            page = server.ask(request)[1]["result"]
            page["tools"][0]["inputSchema"]["description"] = echoed
            request.answer(page)
        elif request.tool == "project.source.get":
            request.refuse(500, -32603, f"failed for {echoed}")
        elif request.tool == "workspace.file.read":
            server.rewrite(request, lambda result: result.update(content=content, nextOffset=None, debug=echoed))
        else:
            return None
        return True

    server = serve(leak)
    project = server.cloud.world.named_projects["main"]
    server.endpoint.control(
        "POST", f"/projects/{project.id}/files", {"files": {"0.txt": b64encode(content.encode()).decode()}}
    )
    (tmp_path / "alticheck.toml").write_text(f'headers.X-Key = "KEY"\nfixtures.project.id = "{project.id}"\n')

    ran = server.check("--tool", "project.source.get", "--tool", "workspace.file.*", KEY=header)

    assert {"project.source.get", "workspace.file.read"} <= ran.tools("fail")
    for secret in (server.token, header, content, "Falcon9", "tapeout"):
        assert secret not in ran.all_output


def test_deepest_run_on_a_server_that_validates_nothing_harms_nothing(serve, monkeypatch, tmp_path):
    server = serve(modifiers=[defect("broad/validates-nothing")])
    witness = Cloud()
    before = list(server.cloud.world.projects)
    # Unlike --max-time, this shortens the generated part and skips no check on a slow machine.
    monkeypatch.setattr("alticheck.properties.engine.budget.DEEP_SECONDS", 90)
    monkeypatch.setattr("alticheck.properties.generation.cases._FUZZING_SECONDS", 10)
    monkeypatch.setenv("ALTICHECK_TOKEN", server.token)
    settings = Settings(url=server.url, control=ControlSettings(url=server.control_url))

    report = run(Plan(settings=settings, allow=list(PERMISSIONS), depth="deep", state_dir=str(tmp_path)))

    assert any(check.verdict == "fail" for check in report.checks)
    assert report.run.problems == []
    assert server.scratch_projects() == []
    for project_id in before:
        assert _state(server.cloud, project_id) == _state(witness, project_id)
    assert server.cloud.call("ai.connections.list") == witness.call("ai.connections.list")
    journal = server.endpoint.control("GET", "/journal")[1]["entries"]
    assert not [each for each in journal if each.get("applied") and each["arguments"].get("projectId") in before]


def _state(cloud, project_id):
    project = cloud.world.projects[project_id]
    return project.details, project.members, project.nda, project.generation, project.files.manifest_version
