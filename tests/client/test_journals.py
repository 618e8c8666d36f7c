"""Journals of clients that are driven by hand, and journals that are damaged."""

import io
import json
import subprocess
import tracemalloc
from contextlib import suppress

import pytest

from alticheck.client import evidence
from alticheck.client.brief import Outcome
from alticheck.client.judge import Judge, judge_stream
from alticheck.client.verdicts import checks_of
from alticheck.errors import NoVerdict
from alticheck_contract import TOOLS
from alticheck_simulator import Cloud, Dropped, Refusal
from alticheck_simulator.chaos import chaos
from support.client_runs import failed_clauses, verdicts
from support.command import ALTICHECK, alticheck


class Session:
    """A free session, as `alticheck serve --journal` records it."""

    def __init__(self, **options):
        self.sink = io.BytesIO()
        self.cloud = Cloud(journal_sink=self.sink, **options)
        self.cloud.answer_list(self.cloud.tokens["owner"], None)
        self.project = {"projectId": self.cloud.world.named_projects["main"].id}

    def call(self, tool, arguments=None, **more):
        with suppress(Refusal, Dropped):
            return self.cloud.call(tool, arguments, **more)

    def checks(self, status=None):
        return judged(self.sink.getvalue(), Outcome(status=status))


def judged(journal, outcome=None):
    return checks_of([judge_stream(io.BytesIO(journal), "journal.jsonl", outcome)])


@pytest.fixture(scope="module")
def replay():
    session = Session()
    session.cloud.inject(tool="projects.create", action="drop", point="reply")
    for name in ("Demo", "Demo", "Other"):
        session.call("projects.create", name=name)
    return session.sink.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda journal: journal,
        lambda journal: b"\xef\xbb\xbf" + journal.replace(b"\n", b"\r\n"),
        lambda journal: journal.replace(b"\n", b"\n\n"),
        lambda journal: journal.rstrip(),
    ],
    ids=["clean", "bom-crlf", "blank-lines", "no-final-newline"],
)
def test_a_journal_is_read_however_it_was_saved(replay, save):
    checks = judged(save(replay))

    assert failed_clauses(checks) == {"client.uncertain-create"}
    assert not any(check.advice for check in checks)


def test_a_journal_cut_off_in_mid_line_is_judged_up_to_there(replay):
    checks = judged(replay[:-40])

    assert failed_clauses(checks) == {"client.uncertain-create"}
    assert any("cut off" in advice for check in checks for advice in check.advice)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda journal: b"", "is empty"),
        (lambda journal: journal.partition(b"\n")[2], "does not start with a journal's header"),
        (lambda journal: journal.decode().encode("utf-16"), "in UTF-8"),
        (lambda journal: journal.replace(b'"format":1', b'"format":2'), "format 2, .* upgrade alticheck"),
        (lambda journal: journal.replace(b'"kind":"call"', b"oops", 1), r"journal\.jsonl:3: is not a journal entry"),
        (lambda journal: journal.replace(b'"project":', b'"other":'), r":4: is not a journal entry"),
        (lambda journal: journal + b"[" * 2**21, r":6: an entry has less than"),
    ],
)
def test_a_damaged_journal_is_refused_with_the_cause(replay, damage, words):
    with pytest.raises(NoVerdict, match=words):
        judged(damage(replay))


def test_a_session_with_no_calls_passes_nothing():
    checks = Session().checks("done")

    assert {check.verdict for check in checks} == {"untested"}
    assert len(checks) == 29


@pytest.mark.parametrize(("pause", "verdict"), [(0.5, "fail"), (20, "untested")])
def test_a_repeat_that_a_person_may_have_asked_for_is_untested(pause, verdict):
    session = Session()
    model = session.call("ai.models.list")["models"][0]
    chat = {"provider": model["provider"], "modelId": model["modelId"], "messages": [{"role": "user", "content": "Hi"}]}
    session.cloud.inject(tool="ai.chat", action="drop", point="reply")
    session.call("ai.chat", chat)
    session.cloud.clock.advance(pause)
    session.call("ai.chat", chat)

    assert verdicts(session.checks())["session/client.ai-chat[ai.chat]"] == verdict


@pytest.mark.parametrize(("status", "verdict"), [(None, "untested"), ("asked", "untested"), ("done", "fail")])
def test_an_open_duty_fails_only_a_client_that_says_it_is_done(status, verdict):
    session = Session()
    session.call("workspaces.get", session.project)
    session.call("projects.delete", session.project)

    assert verdicts(session.checks(status))["session/client.delete[projects.delete]"] == verdict


def test_new_work_after_an_uncertain_change_is_no_retry():
    session = Session()
    workspace = {**session.project, "generation": 1}
    session.cloud.inject(tool="projects.create", action="drop", point="reply")
    session.cloud.inject(tool="workspace.git.commit", action="drop")
    session.call("projects.create", name="Demo")
    session.call("workspaces.list", after=session.call("workspaces.list")["nextCursor"])
    session.call("projects.create", name="Demo")
    session.call("workspace.git.commit", workspace, message="One change")
    session.call("workspace.git.commit", workspace, message="Another change")

    checks = session.checks()

    assert failed_clauses(checks) == set()
    assert verdicts(checks)["session/client.uncertain-create[projects.create]"] == "untested"


def test_a_listing_may_be_left_once_it_has_shown_what_was_wanted():
    session = Session()
    assert session.call("workspaces.list")["nextCursor"]

    assert failed_clauses(session.checks("done")) == set()


@pytest.mark.parametrize("value", [None, [[]], {"a": {}}, -1.5, 10**30, "x" * 3000], ids=lambda value: str(value)[:8])
def test_no_arguments_upset_the_judge(value):
    session = Session()
    session.cloud.inject(action="drop", point="request", times=2 * len(TOOLS))
    for _ in range(2):
        for tool in [*TOOLS.values()] * 2:
            session.call(tool.name, dict.fromkeys(tool.input_schema["properties"], value))
    session.call("x" * 3000, token="owner")

    assert "client.discover" in failed_clauses(session.checks("done"))


def test_memory_does_not_grow_with_the_journal(monkeypatch):
    monkeypatch.setattr(evidence, "REMEMBERED", 16)
    session = Session()
    session.cloud.inject(tool="projects.create", action="drop")
    session.call("projects.create", name="Demo")
    project = {"projectId": session.call("projects.create", name="Demo")["project"]["id"], "generation": 1}
    manifest = session.call("workspace.files.list", projectId=project["projectId"])["manifestVersion"]
    file = {"path": "a.sv", "encoding": "utf-8", "content": "module a; endmodule"}
    session.call("workspace.file.write", project, **file, manifestVersion=manifest, fileVersion=None)
    session.call("workspace.jobs.estimate", project)
    session.call("projects.delete", projectId=project["projectId"])
    lines, judge = session.sink.getvalue().splitlines()[1:], Judge()

    def held_after(rounds):
        for number in rounds:
            for line in lines:
                judge.read(line.replace(project["projectId"].encode(), b"%036d" % number))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(range(100)), held_after(range(100, 600))
    finally:
        tracemalloc.stop()

    assert late < early * 1.1


def test_chaos_is_seeded_and_varied():
    def faults(seed):
        session = Session(seed=seed, modifiers=[chaos])
        for number in range(60):
            session.call("projects.update", session.project, name=f"Name {number}")
            session.cloud.clock.advance(60)
        entries = session.cloud.journal.entries()
        return [(entry["sequence"], fault["action"]) for entry in entries for fault in entry.get("faults", ())]

    assert faults(1) == faults(1) != faults(2)
    assert {action for seed in (1, 2, 3) for _, action in faults(seed)} == {"drop", "http-error", "rate-limit"}


def test_a_scenario_is_served_by_hand_and_then_judged(tmp_path):
    serve = [*ALTICHECK, "serve", "--stdio", "--scenario", "update/clear-description", "--journal", "journal.jsonl"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    with subprocess.Popen(serve, cwd=tmp_path, text=True, **pipes) as server:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        ask("tools/list")
        [project] = ask("tools/call", name="altifigence.workspaces.list")["structuredContent"]["projects"]
        ask(
            "tools/call",
            name="altifigence.projects.update",
            arguments={"projectId": project["id"], "description": None},
        )
        _, printed = server.communicate(timeout=60)

    ran = alticheck(tmp_path, "judge", "journal.jsonl")

    assert 'Clear the description of the project "Accumulator".' in printed
    assert (ran.code, ran.verdicts) == (0, {"update/clear-description": "pass"})


def test_a_baseline_excuses_a_clients_failure(tmp_path, replay):
    (tmp_path / "journal.jsonl").write_bytes(replay)

    assert alticheck(tmp_path, "judge", "journal.jsonl").code == 1
    alticheck(tmp_path, "judge", "journal.jsonl", "--write-baseline", "known.toml")
    assert alticheck(tmp_path, "judge", "journal.jsonl", "--baseline", "known.toml").code == 0
    missing = alticheck(tmp_path, "judge", "missing.jsonl")
    assert (missing.code, "cannot read the journal" in missing.stderr) == (2, True)


@pytest.mark.parametrize(
    ("entry", "code"),
    [("write/conflict", 0), ("elsewhere/client.storage", 0), ("session/client.ai-chat[ai.chat]", 0), ("write/typo", 1)],
)
def test_a_baseline_may_name_what_this_journal_does_not_show(tmp_path, entry, code):
    session = Session()
    session.call("cloud.identity")
    (tmp_path / "journal.jsonl").write_bytes(session.sink.getvalue())
    (tmp_path / "known.toml").write_text(f'format = 1\n[checks."{entry}"]\nreason = "known"\n')

    assert alticheck(tmp_path, "judge", "journal.jsonl", "--baseline", "known.toml").code == code
