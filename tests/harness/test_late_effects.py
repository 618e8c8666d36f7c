"""Side effects that come a little after the call, and servers on which they could not be seen."""

import time

import pytest

from alticheck_contract import PREFIX
from alticheck_simulator.defects import DEFECTS
from alticheck_simulator.defects.kit import around, first, then
from alticheck_simulator.defects.runtime import runtime
from alticheck_simulator.topics.runtime import describe_runtime

SEARCH, WRITE, PUT = "workspace.search", "workspace.file.write", "project.source.put"
RESUMES = "runtime/read-of-content-resumes-no-runtime"
FETCHES = "source/saving-fetches-no-files"


def on(tool, mistake):
    return lambda cloud: mistake(cloud, PREFIX + tool)


def is_stopped(call):
    return runtime(call).state == "stopped"


def with_control(server, *arguments):
    return server.check("--control-url", server.control_url, *arguments)


def test_read_that_resumes_later_fails_and_its_neighbour_passes(serve):
    server = serve(modifiers=[DEFECTS["runtime/search-resumes-later"]])

    ran = server.check("--check", f"{RESUMES}[{SEARCH}]", "--check", f"{RESUMES}[workspace.file.read]")

    assert ran.verdicts[f"{RESUMES}[{SEARCH}]"] == "fail", ran.stdout
    assert ran.verdicts[f"{RESUMES}[workspace.file.read]"] == "pass", ran.stdout


def test_resume_on_a_real_timer_is_seen_although_the_clock_can_be_moved(serve):
    due = []

    def run_timers(server, request):
        while due and due[0][0] <= time.monotonic():
            due.pop(0)[1].enter("running")

    late = first(lambda call: due.append((time.monotonic() + 2, runtime(call))), is_stopped)

    ran = with_control(serve(run_timers, [on(SEARCH, late)]), "--check", f"{RESUMES}[{SEARCH}]")

    assert ran.tools("fail") == {SEARCH}, ran.stdout


def test_watch_lasts_as_long_as_a_resume_takes_to_show(serve):
    def resume_in(seconds, call):
        call.cloud.clock.after(seconds, lambda: is_stopped(call) and runtime(call).enter("running"))
        runtime(call).last_activity = call.now
        return {"runtime": describe_runtime(call)}

    slow = on("workspace.runtime.resume", around(lambda call, run: resume_in(5, call)))
    hidden = on(SEARCH, first(lambda call: resume_in(7, call), is_stopped))

    ran = serve(modifiers=[slow, hidden]).check("--check", f"{RESUMES}[{SEARCH}]")

    assert ran.tools("fail") == {SEARCH}, ran.stdout


@pytest.mark.parametrize(
    ("defect", "check", "tool"),
    [
        ("files/write-starts-an-analysis-later", "files/writing-starts-no-job", WRITE),
        ("projects/source-analyzed-later", "source/saving-starts-no-job", PUT),
        ("projects/real-source-fetched-later", FETCHES, PUT),
    ],
)
def test_late_effect_of_saving_fails(serve, defect, check, tool):
    ran = with_control(serve(modifiers=[DEFECTS[defect]]), "--check", check)

    assert ran.tools("fail") == {tool}, ran.stdout


@pytest.mark.parametrize("check", [FETCHES, "files/writing-saves-no-analysis"])
def test_effect_that_could_not_show_is_untested(serve, check):
    ran = serve().check("--check", check)

    assert ran.verdicts[check] == "untested", ran.stdout


@pytest.mark.parametrize(("defects", "verdict"), [([], "pass"), (["projects/real-source-fetched-later"], "fail")])
def test_fixture_repository_shows_a_fetch(serve, tmp_path, defects, verdict):
    (tmp_path / "alticheck.toml").write_text('[fixtures.repository]\nprovider = "gitlab"\nid = "100044"\n')

    ran = serve(modifiers=[DEFECTS[each] for each in defects]).check("--check", FETCHES)

    assert ran.verdicts[FETCHES] == verdict, ran.stdout


def test_project_that_starts_by_itself_fails_no_read(serve):
    def starts_soon(call):
        found = runtime(call)
        call.cloud.clock.after(3, lambda: found.state == "unprovisioned" and found.enter("running"))

    check = f"runtime/read-of-content-provisions-no-runtime[{SEARCH}]"

    ran = serve(modifiers=[on("projects.create", then(starts_soon))]).check("--check", check)

    assert ran.verdicts[check] == "untested", ran.stdout
