"""The state machines pass correct servers, and give a small, repeatable failure for the tool that has a defect."""

import os
import shlex
import time

import pytest

from alticheck.plan import PERMISSIONS, Plan, Rehearsal, Selection
from alticheck.properties.engine.budget import DEEP_SECONDS
from alticheck.properties.machines import MACHINES
from alticheck.runner.run import run
from alticheck.settings import Settings
from alticheck.targets.base import Break, Exchange
from alticheck.targets.embedded import EmbeddedChannel
from alticheck_contract import CLAUSES, TOOLS
from support.servers import typescript_server
from support.tampered import Tampered

SEED = int(os.environ.get("MACHINES_SEED", 0))
"""These tests hold for any seed. Set the variable to try another."""
MOST_WALKS, MOST_CROSSING_WALKS = 5, 40
"""A walk is a sample, and may miss a defect. One of `crossing` tries each tool in only two of its six ways."""

DEFECTS = [
    ("files", "files/crlf-saved-as-lf", "workspace.file.write", "file.round-trip"),
    ("files", "search/offsets-count-bytes", "workspace.search", "search.offsets"),
    ("files", "replace/unnamed-files-changed", "workspace.search.replace", "replace.literal"),
    ("git", "git/commit-takes-everything", "workspace.git.commit", "git.commit"),
    ("git", "git/diff-sides-swapped", "workspace.git.diff", "git.two-sides"),
    ("runtime", "terminals/five-terminals", "workspace.terminal.open", "terminal.max-four"),
    ("jobs", "jobs/repeat-runs-again", "workspace.jobs.submit", "job.idempotent"),
    ("members", "members/member-stays", "project.members.remove", "member.changes"),
    ("diagnostics", "diagnostics/conflict-overwrites", "workspace.diagnostics.append", "diagnostics.idempotent"),
    ("ai", "ai/remove-ignores-the-generation", "ai.credentials.remove", "ai.generation-conflict"),
    ("hierarchy", "hierarchy/expanded-at-every-instance", "workspace.source.hierarchy", "hierarchy.expansion"),
    ("crossing", "nda/unguarded@workspace.git.diff", "workspace.git.diff", "nda."),
]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def walk(*checks, seed=SEED, **plan):
    report = run(Plan(selection=Selection(checks=list(checks or ["machines"])), seed=seed, **plan))
    assert report.run.problems == []
    return report


def results(report, verdict=None):
    return [each for each in report.checks if each.id.startswith("machines/") and verdict in (None, each.verdict)]


def not_passed(report):
    return [(each.id, each.message, each.expected, each.got) for each in results(report) if each.verdict != "pass"]


def tools(checks):
    return {each.tool.removeprefix("altifigence.") for each in checks}


@pytest.mark.parametrize(("seed", "dialect"), [(0, []), (1, []), (2, ["2"]), (3, ["4"])])
def test_correct_simulator_passes_within_the_budget(seed, dialect):
    report = walk(seed=SEED + seed, simulator={"dialect": dialect})

    assert not_passed(report) == []
    assert len(results(report)) == sum(len(each.judges) for each in MACHINES.values())
    assert report.summary.calls <= (1350 if dialect else 1200)
    assert report.summary.billable_calls <= 16


@pytest.mark.parametrize(("machine", "defect", "tool", "clause"), DEFECTS, ids=[each[1] for each in DEFECTS])
def test_defect_is_caught_shrunk_and_found_again(machine, defect, tool, clause):
    for seed in range(SEED, SEED + (MOST_CROSSING_WALKS if machine == "crossing" else MOST_WALKS)):
        report = walk(f"machines/{machine}", seed=seed, simulator={"defects": [defect]})
        if not_passed(report):
            break

    [failure] = results(report, "fail")
    assert tools([failure]) == {tool}
    assert [each[: len(clause)] for each in failure.clauses] == [clause]
    assert failure.reproduced is True
    assert failure.tool in {step.tool for step in failure.transcript}
    assert len(failure.transcript) <= 25
    assert report.summary.calls <= 700
    words = shlex.split(failure.rerun)
    seed, check = int(words[words.index("--seed") + 1]), words[words.index("--check") + 1]
    [again] = results(walk(check, seed=seed, simulator={"defects": [defect]}))
    assert (again.verdict, again.clauses, again.message) == ("fail", failure.clauses, failure.message)


def test_defect_in_the_diff_that_judges_the_index_is_caught():
    report = walk("machines/git", simulator={"defects": ["git/diff-ignores-staged"]})

    failures = {(*tools([each]), *each.clauses) for each in results(report, "fail")}
    assert ("workspace.git.diff", "git.two-sides") in failures


def test_every_machine_has_a_defect_and_cites_clauses_of_its_tools():
    assert {each[0] for each in DEFECTS} == set(MACHINES)
    cited = {(tool, each) for kind in MACHINES.values() for tool, clauses in kind.judges.items() for each in clauses}
    assert [pair for pair in cited if pair[0] not in [each.short for each in CLAUSES[pair[1]].tools]] == []


def test_known_failure_hides_no_other():
    defects = ["files/delete-ignores-the-version", "search/case-ignored", "reads/offsets-count-bytes"]

    report = walk("machines/files", simulator={"defects": defects})

    assert tools(results(report, "fail")) == {"workspace.file.delete", "workspace.search", "workspace.file.read"}
    assert len(results(report, "pass")) == len(results(report)) - len(defects)


def test_workers_do_not_change_the_verdicts():
    def verdicts(**plan):
        report = walk("machines/files", "machines/git", simulator={"defects": ["search/case-ignored"]}, **plan)
        return [(each.id, each.verdict, each.clauses, each.message, each.expected) for each in results(report)]

    assert verdicts(workers=2) == verdicts()


@pytest.mark.parametrize("delay", [0, 3, 11, 14, 10**9])
def test_abandoned_call_may_apply_late_or_never(monkeypatch, delay):
    """The call runs only after `delay` further ones."""
    request, waiting, abandoned = EmbeddedChannel.request, [], []

    def late(channel, method, params, *, abandon=False, **options):
        for call in list(waiting):
            call[0] -= 1
            if call[0] < 0:
                waiting.remove(call)
                request(*call[1:])
        if not abandon:
            return request(channel, method, params, **options)
        waiting.append([delay, channel, method, params])
        abandoned.append(params["name"])
        return Exchange(broken=Break("abandoned", "the reply was thrown away"))

    monkeypatch.setattr(EmbeddedChannel, "request", late)
    without_faults = Rehearsal(list(TOOLS), ["users", "connections", "ai", "ai-form", "usage", "nda"])

    assert not_passed(walk(seed=SEED + delay % 7, rehearsal=without_faults)) == []
    assert len(set(abandoned)) >= 6


def test_rules_of_a_missing_tool_or_permission_are_left_out():
    offered = Rehearsal([each for each in TOOLS if not each.endswith("file.rename")], [])

    report = walk("machines/files", "machines/runtime", rehearsal=offered, allow=["write"])

    untested = results(report, "untested")
    assert tools(untested) == {"workspace.file.rename", *MACHINES["runtime"].judges}
    assert {each.withheld_permission for each in untested} == {None, "execute"}
    assert tools(results(report, "pass")) == {*MACHINES["files"].judges} - {"workspace.file.rename"}


def test_clause_that_could_not_be_judged_is_not_claimed():
    report = walk("machines/crossing", rehearsal=Rehearsal(list(TOOLS), []))

    assert {tuple(each.clauses) for each in results(report, "pass")} == {("generation.current",)}


def test_smoke_depth_runs_no_machine():
    assert results(walk(depth="smoke")) == []


@pytest.fixture
def serve(tmp_path):
    started = []
    yield lambda hook=None: started.append(Tampered(tmp_path, hook)) or started[-1]
    for server in started:
        server.stop()


def test_failure_that_does_not_come_again_is_marked_and_nothing_is_left_behind(serve, tmp_path):
    def drop_the_entries_once(server, request):
        if server.calls.count("workspace.source.hierarchy") == 3 and request.tool == "workspace.source.hierarchy":
            return server.rewrite(request, lambda result: [v.clear() for v in result.values() if isinstance(v, list)])
        return None

    server = serve(drop_the_entries_once)

    ran = server.check("--check", "machines/hierarchy")

    assert [each["reproduced"] for each in ran.checks("fail")] == [False]
    assert "ypothesis" not in ran.stdout + ran.stderr
    assert list(tmp_path.rglob(".hypothesis")) == []
    assert server.scratch_projects() == []


def test_deep_run_stays_within_the_billable_cap(serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("ALTICHECK_TOKEN", server.token)
    target = {"settings": Settings(url=server.url), "allow": list(PERMISSIONS)}

    report = walk("machines/jobs", depth="deep", began=time.time() - 0.85 * DEEP_SECONDS + 4, max_billable=42, **target)

    assert not_passed(report) == []
    assert report.summary.billable_calls <= 12


@pytest.mark.node
def test_typescript_server_passes(tmp_path):
    with typescript_server(tmp_path) as server:
        ran = server.check("--check", "machines", "--check", "races", control=True)

    assert set(ran.verdicts.values()) == {"pass"}
