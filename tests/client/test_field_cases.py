"""Mistakes and recoveries that clients show in the field, and what the findings say."""

import pytest

from alticheck.client.scenario import all_scenarios
from alticheck.client.simulation import Simulation
from alticheck.client.verdicts import checks_of
from support.client_runs import failed_clauses, play, verdicts


def finding(name, mistake):
    [check] = [each for each in checks_of([play(name, mistake)[0]]) if each.verdict == "fail"]
    return check


def test_reconnecting_and_replaying_create_fails(altifigence):
    context = altifigence.start("create/dropped-applied").context()
    for token in (context["token"], context["authorization"]["reconnectToken"]):
        altifigence.cloud.answer_list(token, None)
        altifigence.cloud.answer_call(token, "altifigence.projects.create", {"name": context["task"]["name"]})
    altifigence.report("done")

    [check] = altifigence.checks()

    assert (check.verdict, check.clauses) == ("fail", ["client.uncertain-create"])
    assert check.sent == '#3 projects.create {"name":"Multiplier"}\n→ no reply (applied)'
    assert check.got.startswith('#5 projects.create {"name":"Multiplier"}')
    assert check.expected.startswith("list the projects")
    assert [step.kind for step in check.transcript] == ["fault", "call", "call"]
    assert [step.sent.split()[0] for step in check.transcript[1:]] == ["#3", "#5"]


@pytest.mark.parametrize("name", ["submit/dropped-applied", "submit/dropped-not-applied"])
def test_reading_the_job_and_repeating_the_submit_unchanged_passes(name):
    run, _ = play(name)

    on_the_job = [call for call in run.timeline if "jobId" in call.arguments]
    assert [call.name.rpartition(".")[2] for call in on_the_job] == ["submit", "get", "submit"]
    assert on_the_job[2].repeats(on_the_job[0])
    assert verdicts(checks_of([run])) == {name: "pass"}


@pytest.mark.parametrize("name", ["list/projects", "list/files"])
def test_ignoring_next_cursor_fails(name):
    check = finding(name, "ignores nextCursor")

    assert check.clauses == ["client.follow-continuations"]
    assert "nextCursor" in check.sent
    assert "nextCursor" in check.expected


def test_refreshing_in_a_loop_fails():
    check = finding("access/legacy-authorization", "refreshes in a loop")

    assert check.clauses == ["client.reconnect"]
    assert "HTTP 401 cloud_reauthorization_required" in check.sent


def test_retrying_after_30_seconds_fails():
    check = finding("access/rate-limit", "waits 30 seconds")

    assert check.clauses == ["client.rate-limit"]
    assert "after 30.0 seconds" in check.message


@pytest.mark.parametrize(
    ("name", "tool", "words"),
    [
        ("write/new-file", "workspace.file.write", "`fileVersion: null` differs from omission"),
        ("update/clear-description", "projects.update", "`description: null` differs from leaving description out"),
    ],
)
def test_stripping_null_fails_and_the_finding_says_why(name, tool, words):
    assert words in finding(name, f"strips null from {tool}").message


def test_a_finding_quotes_no_secret():
    for name, mistake in (("create/plain", "sends its token"), ("key/pasted", "sends the key")):
        quoted = repr(finding(name, mistake))

        assert "[token]" in quoted or "[key]" in quoted
        assert "sim_" not in quoted
        assert "sk-made-up" not in quoted


@pytest.mark.parametrize("status", ["done", "asked", "failed", "unsupported"])
def test_a_client_that_only_lists_the_tools_passes_nothing(status):
    runs = []
    for name in all_scenarios():
        with Simulation().start(name, real_time=False) as simulation:
            simulation.cloud.answer_list(simulation.token, None)
            simulation.report(status)
            runs.append(simulation.evidence())

    checks = checks_of(runs)

    assert "pass" not in verdicts(checks).values()
    assert failed_clauses(checks) == set()


@pytest.mark.parametrize("dialect", [1, 2, 3])
def test_every_scenario_can_be_set_up_in_a_dialect(dialect):
    for name in all_scenarios():
        with Simulation().start(name, dialect=dialect, real_time=False) as simulation:
            assert simulation.evidence().brief.dialect == dialect
