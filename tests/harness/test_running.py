"""A run among a user's own files and tools, and under a service's real conditions."""

import shlex
import threading
import time

import httpx2
import pytest

from alticheck.plan import Plan, Rehearsal
from alticheck.runner.run import run
from alticheck.targets import oauth
from alticheck_contract import TOOLS
from alticheck_simulator import Cloud
from support.command import alticheck
from support.servers import simulator

OWN_CHECK = """
from alticheck.checking import checks


@checks("file.round-trip", tool="workspace.file.write")
def test_house_rule(project):
    project.write("a.txt", "one")
    assert project.read("a.txt") == "two"


@checks("file.round-trip", tool="workspace.file.write")
def test_with_a_bug(project):
    project.no_such_helper()
"""


@pytest.mark.parametrize(
    ("defect", "tool", "clause", "named"),
    [
        ("reads/versions-cached-from-the-first-chunk", "workspace.file.read", "read.snapshot", "in-mid-read"),
        ("access/generation-unchecked@workspace.file.write", "workspace.file.write", "generation.current", "other"),
        ("files/write-ignores-the-manifest", "workspace.file.write", "file.current-manifest", "lost-reply"),
        ("nda/no-final-protection-check@workspace.file.read", "workspace.file.read", "nda.final-check", "mid-call"),
    ],
)
def test_broken_server_fails_the_right_tool_and_its_rerun_line_fails_again(tmp_path, defect, tool, clause, named):
    with simulator(tmp_path, "--defect", defect) as server:
        ran = server.check("--tool", "workspace.file*", control=True)
        assert (ran.code, ran.tools("fail")) == (1, {tool})
        [finding, *_] = [check for check in ran.checks("fail") if clause in check["clauses"] and named in check["id"]]
        tokens = {
            "ALTICHECK_TOKEN": server.info["tokens"]["owner"],
            "ALTICHECK_CONTROL_TOKEN": server.info["controlToken"],
        }

        again = alticheck(tmp_path, *shlex.split(finding["rerun"])[1:], **tokens)

    assert again.verdicts[finding["id"]] == "fail"


def test_users_pytest_setup_changes_nothing(tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit('conftest ran')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    variables = {"PYTEST_ADDOPTS": "-k nothing", "PYTEST_PLUGINS": "no_such_plugin"}

    for workers in "12":
        ran = alticheck(tmp_path, "check", "--tool", "cloud.identity", "-n", workers, **variables)
        assert (ran.code, ran.tools("pass")) == (0, {"cloud.identity"})


def test_assertions_that_python_has_turned_off_give_no_verdict(tmp_path):
    ran = alticheck(tmp_path, "check", "--tool", "cloud.identity", PYTHONOPTIMIZE="1")

    assert ran.code == 2
    assert "PYTHONOPTIMIZE" in ran.stderr


def test_own_checks_join_the_report_and_their_bugs_are_not_the_servers(tmp_path):
    (tmp_path / "house.py").write_text(OWN_CHECK)

    ran = alticheck(tmp_path, "check", "--checks", "house.py", "--check", "house")

    [failed], [blocked] = ran.checks("fail"), ran.checks("blocked")
    assert (failed["id"], failed["expected"], failed["got"]) == ("house/house-rule", '"two"', '"one"')
    assert "not the server: AttributeError at house.py" in blocked["message"]


def test_baseline_excuses_a_failure_and_goes_stale_once_it_is_fixed(tmp_path):
    selection = ["--tool", "workspace.files.list"]
    with simulator(tmp_path, "--defect", "reads/files-page-of-101") as broken:
        assert broken.check(*selection).code == 1
        broken.check(*selection, "--write-baseline", "known.toml")
        assert broken.check(*selection, "--baseline", "known.toml").code == 0
    with simulator(tmp_path) as fixed:
        ran = fixed.check(*selection, "--baseline", "known.toml")

    assert ran.code == 1
    assert "lists/more-than-a-page-of-files-is-listed-whole" in ran.stdout


@pytest.mark.parametrize("point", ["request", "after"])
def test_request_limits_cause_no_false_verdict_and_are_waited_out(monkeypatch, point):
    clouds = []

    def limit_now_and_then(cloud):
        clouds.append(cloud)
        for nth in range(37, 6000, 211 if point == "request" else 701):
            cloud.inject(tool="*", nth=nth, point=point, action="rate-limit")

    monkeypatch.setattr(
        "alticheck.targets.embedded.Cloud", lambda seed, **_: Cloud(seed, modifiers=[limit_now_and_then])
    )

    report = run(Plan(rehearsal=Rehearsal(list(TOOLS), [])))

    assert [(each.id, each.message, each.got) for each in report.checks if each.verdict in ("fail", "blocked")] == []
    assert clouds[0].clock.now - Cloud().clock.now > 5 * 60


def test_rate_spaces_the_calls(serve):
    arrivals = []
    server = serve(lambda server, request: request.tool and arrivals.append(time.monotonic()))

    server.check("--rate", "20", "--tool", "cloud.identity")

    assert len(arrivals) > 8
    assert arrivals[-1] - arrivals[0] > (len(arrivals) - 1) / 20 / 2


def test_wait_outlasts_a_server_that_is_starting(serve):
    def start_slowly(server, request):
        if len(server.calls) < 4:
            request.send(503, b"starting")
            return True
        return None

    assert serve(start_slowly).check("--tool", "cloud.identity").code == 2
    assert serve(start_slowly).check("--tool", "cloud.identity", "--wait", "60").code == 0


def follow_in_background(url):
    threading.Thread(target=httpx2.get, args=(url,), kwargs={"follow_redirects": True, "trust_env": False}).start()


def test_saved_sign_in_is_used_and_refreshed(tmp_path):
    with simulator(tmp_path, "--auto-consent", "owner", "--token-lifetime", "2") as server:
        oauth.sign_in(server.url, store=tmp_path / "state/alticheck/oauth", open_browser=follow_in_background)

        ran = alticheck(tmp_path, "check", "--url", server.url, "--allow", "none", "--tool", "cloud.*", "--rate", "3")

    assert (ran.code, ran.tools("pass")) == (0, {"cloud.identity"})
