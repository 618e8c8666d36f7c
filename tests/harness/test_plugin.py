"""Checks under a user's own `pytest`, and verdicts that do not depend on the order."""

import os
import random
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from alticheck.plan import Plan, Selection
from alticheck.runner.run import run
from support.command import environment
from support.stopping import at_once, records, scratch

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:schemathesis", "-p", "no:faker", "-p", "no:hypothesispytest"]
HEAD = """
import pytest
from alticheck.checking import Blocked, Untested, assert_refused, checks
from alticheck.outcomes import StartOver

write = checks("file.round-trip", tool="workspace.file.write")
"""
PASSES = """
@write
def test_passes(project, tmp_path):
    project.write("a.txt", "one")
"""
FAILS = """
@write
def test_fails(project):
    project.write("a.txt", "one")
    assert project.read("a.txt") == "two"
"""
UNTESTED = """
@write
def test_untested():
    raise Untested("no moon", remedy="wait for the night")
"""
OTHERS = """
@write
def test_blocked():
    raise Blocked("the set-up broke")

@write
def test_mistake(project):
    project.call("no.such.tool")  # the mistake

projects = []

@checks("file.round-trip", tool=["workspace.file.write"])
def test_starts_over(fresh_project, tool):
    projects.append(fresh_project.id)
    if len(projects) < 3:
        raise StartOver("the reply was lost")
    assert len(set(projects)) == 3
"""


def run_pytest(folder, *arguments, typed="", **variables):
    """The process, and each test's outcome and text from the JUnit file."""
    command = [*PYTEST, "--junitxml=junit.xml", *arguments]
    env = environment(folder, variables)
    done = subprocess.run(command, cwd=folder, env=env, input=typed, capture_output=True, text=True, timeout=600)
    cases = list(ElementTree.parse(folder / "junit.xml").iter("testcase"))
    done.outcomes = {case.get("name"): case[0].tag if len(case) else "passed" for case in cases}
    done.texts = {case.get("name"): "".join(case.itertext()) for case in cases}
    return done


def run_on(server, text, *arguments):
    (server.folder / "house.py").write_text(HEAD + text)
    options = ["house.py", f"--alticheck-url={server.url}", *arguments]
    return run_pytest(server.folder, *options, ALTICHECK_TOKEN=server.token)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_is_told_true_outcomes(tmp_path, workers):
    text = HEAD + PASSES + FAILS + UNTESTED + OTHERS
    (tmp_path / "house.py").write_text(text)

    ran = run_pytest(tmp_path, "house.py", "-n", workers)

    assert ran.returncode == 1
    assert ran.outcomes == {
        "test_passes": "passed",
        "test_fails": "failure",
        "test_untested": "skipped",
        "test_blocked": "failure",
        "test_mistake": "failure",
        "test_starts_over[workspace.file.write]": "passed",
    }, ran.stdout
    assert 'expected  "two"\n  got       "one"' in ran.texts["test_fails"]
    assert "no moon (wait for the night)" in ran.texts["test_untested"]
    assert "blocked: the set-up broke" in ran.texts["test_blocked"]
    line = text.partition("# the mistake")[0].count("\n") + 1
    assert f"in the check, not the server: KeyError at house.py:{line}" in ran.texts["test_mistake"]


def test_last_failed_and_pdb(tmp_path):
    (tmp_path / "test_house.py").write_text(HEAD + PASSES + FAILS)
    run_pytest(tmp_path)

    ran = run_pytest(tmp_path, "--lf", "--pdb", typed="p project.read('a.txt').upper()\nc\n")

    assert (ran.outcomes, "'ONE'" in ran.stdout) == ({"test_fails": "failure"}, True), ran.stdout


def test_shipped_suite_is_collected_by_its_package(tmp_path):
    ran = run_pytest(tmp_path, "--pyargs", "alticheck_scenarios.server", "-k", "cloud.identity or stale_file_version")

    assert (ran.returncode, len(ran.outcomes) > 5, "passed" in ran.outcomes.values()) == (0, True, True), ran.stdout


def test_checks_and_other_tests_keep_their_own_fixtures(tmp_path):
    (tmp_path / "conftest.py").write_text("import pytest\n@pytest.fixture\ndef project(): return 'mine'")
    (tmp_path / "test_house.py").write_text(HEAD + PASSES)
    (tmp_path / "test_other.py").write_text(
        "def test_own(project): assert project == 'mine'\ndef test_none(session): ..."
    )

    ran = run_pytest(tmp_path)

    assert ran.outcomes == {"test_passes": "passed", "test_own": "passed", "test_none": "error"}, ran.stdout


def test_an_unrelated_run_imports_only_the_entry_point(tmp_path):
    loaded = "sorted(name for name in sys.modules if name.startswith('alticheck'))"
    expected = ["alticheck", "alticheck.client", "alticheck.client.plugin"]
    (tmp_path / "test_other.py").write_text(f"import sys\ndef test_it(): assert {loaded} == {expected}")

    assert run_pytest(tmp_path).outcomes == {"test_it": "passed"}


def test_a_run_that_skips_everything_fails(tmp_path):
    (tmp_path / "house.py").write_text(HEAD + UNTESTED)

    ran = run_pytest(tmp_path, "house.py")

    assert (ran.returncode, "every check was skipped" in ran.texts["whole-run"]) == (1, True)


def test_the_server_of_the_settings_is_only_read_without_allow(serve):
    server = serve()
    (server.folder / "alticheck.toml").write_text(f'url = "{server.url}"')
    (server.folder / "house.py").write_text(HEAD + PASSES)

    ran = run_pytest(server.folder, "house.py", ALTICHECK_TOKEN=server.token)

    assert (ran.returncode, ran.outcomes["test_passes"]) == (1, "skipped")
    assert "--alticheck-allow" in ran.texts["test_passes"] and "only read" in ran.texts["whole-run"]
    assert server.calls and "projects.create" not in server.calls


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_breach_in_any_reply_fails_the_run(serve, workers):
    def wrong_generation(server, request):
        return request.tool == "workspace.file.write" and server.rewrite(request, lambda it: it.update(generation=0))

    server = serve(wrong_generation, [at_once])

    ran = run_on(server, PASSES, "--alticheck-allow=write", "-n", workers)

    assert (ran.returncode, ran.outcomes["test_passes"]) == (1, "passed"), ran.stdout
    assert "generation.echo" in ran.texts["whole-run"]
    assert (scratch(server), records(server)) == ([], [])


def test_leftovers_fail_the_run(serve):
    def refuse_to_delete(server, request):
        refusal = {"isError": True, "content": [{"type": "text", "text": "forbidden"}]}
        if request.tool == "projects.delete":
            request.send(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": refusal})
        return request.tool == "projects.delete"

    ran = run_on(serve(refuse_to_delete, [at_once]), PASSES, "--alticheck-allow=write")

    assert (ran.returncode, "left on the server" in ran.texts["whole-run"]) == (1, True), ran.stdout


def test_exit_first_stops_and_cleans_up(serve):
    server = serve(None, [at_once])

    ran = run_on(server, FAILS + PASSES, "--alticheck-allow=write", "-x")

    assert (ran.returncode, ran.outcomes) == (1, {"test_fails": "failure"})
    assert (scratch(server), records(server)) == ([], [])


@pytest.mark.parametrize("workers", ["0", "2"])
def test_ctrl_c_cleans_up(serve, workers):
    reached = threading.Event()
    server = serve(lambda server, request: request.tool == "workspace.file.write" and reached.set(), [at_once])
    (server.folder / "house.py").write_text(HEAD + PASSES + "    __import__('time').sleep(120)")

    with subprocess.Popen(
        [*PYTEST, "house.py", f"--alticheck-url={server.url}", "--alticheck-allow=write", "-n", workers],
        cwd=server.folder,
        env=environment(server.folder, {"ALTICHECK_TOKEN": server.token}),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        start_new_session=True,
    ) as process:
        has_written = reached.wait(120)
        os.killpg(process.pid, signal.SIGINT)

    assert (has_written, process.returncode, scratch(server), records(server)) == (True, 2, [], [])


def test_assert_refused_fails_as_an_inline_assertion_does(tmp_path):
    (tmp_path / "house.py").write_text(
        HEAD + "@write\ndef test_inline(project): assert project.try_write('a', '').refused\n"
        "@write\ndef test_helper(project): assert_refused(lambda: project.try_write('b', ''), int)"
    )

    report = run(Plan(extra_checks=[str(tmp_path / "house.py")], selection=Selection(checks=["house"])))

    shown = [(each.expected, each.got.partition(":")[0], each.symptom) for each in report.checks]
    assert shown == [("a refusal", "a successful result", "acceptance")] * 2


def verdicts_of(plan):
    """In the order in which the checks ran."""
    verdicts = {}
    run(plan, on_check=lambda check: verdicts.update({check.id: check.verdict}))
    return verdicts


def test_verdicts_are_the_same_shuffled_and_alone():
    seed = int(os.environ.get("ORDER_SEED", "0"))
    ordered, shuffled = verdicts_of(Plan()), verdicts_of(Plan(shuffle=seed))
    sample = random.Random(seed).sample(sorted(ordered), 12)

    alone = {each: verdicts_of(Plan(selection=Selection(checks=[each])))[each] for each in sample}

    assert list(shuffled) != list(ordered)
    assert shuffled == ordered
    assert alone == {each: ordered[each] for each in sample}
