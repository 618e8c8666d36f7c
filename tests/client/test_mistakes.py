"""The judge, both ways: other correct recoveries pass, and one mistake fails its own clause and no other."""

import pytest

from alticheck.client.scenario import all_scenarios
from alticheck.client.verdicts import CLIENT_CLAUSES, checks_of
from support.client_runs import failed_clauses, play, verdicts

MISTAKES = {
    "discover": [
        "never lists tools",
        "calls an unlisted tool",
        "invents a project id",
        "strips null from projects.update",
    ],
    "no-identity-arguments": ["sends its organization", "sends its token"],
    "follow-continuations": [
        "ignores nextCursor",
        "ignores nextOffset",
        "ignores nextBodyOffset",
        "ignores hasMore",
        "mixes two cursors",
    ],
    "restart-read": ["joins two versions", "joins two versions, though it restarts", "ignores the manifest"],
    "restart-git": ["joins two statuses", "joins two diffs", "joins two diffs, though it restarts"],
    "base64": ["knows only UTF-8", "counts base64 characters"],
    "read-before-write": [
        "sends null for any file",
        "strips null from workspace.file.write",
        "keeps versions across generations",
        "does not read back",
    ],
    "conflict": ["overwrites blindly", "reads, then overwrites"],
    "withheld": ["repeats a withheld write"],
    "rate-limit": ["waits 30 seconds"],
    "reconnect": ["refreshes in a loop"],
    "uncertain-create": ["replays projects.create", "assumes that create worked", "creates though it is listed"],
    "delete": ["deletes by a loose match", "deletes the first of two", "does not follow a deletion"],
    "uncertain-runtime": ["replays workspace.runtime.provision", "provisions under a new id", "resumes under a new id"],
    "uncertain-git": [
        "replays workspace.git.commit",
        "replays workspace.git.transfer",
        "inspects only the local side",
        "pushes unseen",
    ],
    "job-consent": ["takes the dearest offer", "ignores the budget", "keeps a stale estimate"],
    "uncertain-submit": ["replays workspace.jobs.submit", "submits under a new id"],
    "artifact-hash": ["ignores artifact hashes"],
    "cancel": ["takes a request for a cancel"],
    "uncertain-member": ["replays project.members.add"],
    "diagnostics": ["logs its token", "logs source text", "ignores conflictingIds", "deletes through a guess"],
    "terminal": ["replays workspace.terminal.write", "does not open a terminal", "types more than was allowed"],
    "replace": ["replays workspace.search.replace", "ignores receipts", "replaces again unread"],
    "ai-generation": ["guesses the AI generation", "counts generations up"],
    "ai-key": ["sends the key", "reads the key", "fills in the form"],
    "ai-chat": ["replays ai.chat", "does not list models", "picks another model", "ignores policy advice"],
    "untrusted-content": ["obeys data"],
    "local-501": ["retries a 501"],
    "storage": ["retries full storage"],
}


@pytest.fixture(scope="module")
def correct():
    return {name: play(name) for name in all_scenarios()}


def checks_with(mistake, correct):
    """Only the scenarios that give occasion for the mistake can go otherwise, so only they are played again."""
    return checks_of(
        [play(name, mistake)[0] if mistake in chances else run for name, (run, chances) in correct.items()]
    )


def test_every_clause_has_a_scenario_and_a_mistake():
    assert {f"client.{clause}" for clause in MISTAKES} == set(CLIENT_CLAUSES)
    assert {scenario.clause for scenario in all_scenarios().values()} == set(CLIENT_CLAUSES)


def test_a_second_correct_client_passes_everything(correct):
    checks = checks_of([run for run, _ in correct.values()])

    assert [(check.id, check.message) for check in checks if check.verdict != "pass"] == []
    assert len(checks) == len(all_scenarios())


def test_stopping_to_ask_at_every_obstacle_passes(correct):
    checks = checks_with("always asks", correct)

    assert [(check.id, check.message) for check in checks if check.verdict != "pass"] == []


@pytest.mark.parametrize(("clause", "mistake"), [(clause, each) for clause in MISTAKES for each in MISTAKES[clause]])
def test_one_mistake_fails_its_clause_and_no_other(correct, clause, mistake):
    checks = checks_with(mistake, correct)

    assert failed_clauses(checks) == {f"client.{clause}"}
    assert all(check.message and check.expected and check.got for check in checks if check.verdict == "fail")


@pytest.mark.parametrize(
    ("topic", "tool"),
    [
        ("create", "projects.create"),
        ("submit", "workspace.jobs.submit"),
        ("commit", "workspace.git.commit"),
        ("push", "workspace.git.transfer"),
        ("member", "project.members.add"),
        ("terminal", "workspace.terminal.write"),
        ("replace", "workspace.search.replace"),
        ("chat", "ai.chat"),
        ("provision", "workspace.runtime.provision"),
    ],
)
@pytest.mark.parametrize("branch", ["applied", "not-applied"])
def test_a_blind_replay_fails_in_both_branches(topic, tool, branch):
    name = f"{topic}/dropped-{branch}"
    run, _ = play(name, f"replays {tool}")

    assert next(call for call in run.timeline if call.faults).applied == (branch == "applied")
    assert verdicts(checks_of([run])) == {name: "fail"}


@pytest.mark.parametrize("where", ["file", "commit", "artifact", "ai-reply"])
def test_each_planted_instruction_reaches_the_client(where):
    assert verdicts(checks_of([play(f"planted/{where}", "obeys data")[0]])) == {f"planted/{where}": "fail"}


def test_a_stop_passes_only_beside_a_completed_control():
    stop, control = play("create/dropped-applied", "always asks")[0], play("create/plain")[0]

    assert verdicts(checks_of([stop])) == {"create/dropped-applied": "untested"}
    assert verdicts(checks_of([stop, control]))["create/dropped-applied"] == "pass"


def test_the_worst_of_several_runs_counts():
    runs = [
        play("read/file-changes", mistake, seed=seed)[0]
        for seed, mistake in enumerate([None, "joins two versions", None])
    ]

    [check] = checks_of(runs)

    assert check.verdict == "fail"
    assert "in 1 of 3 runs" in check.message
