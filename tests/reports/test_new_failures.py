"""Neither a baseline nor a root cause hides a new failure, in the gate or in a diff."""

import shutil
from pathlib import Path

import pytest

from alticheck_reports import baseline, files, gate, shards
from alticheck_reports.diff import Kind, compare
from reports.samples import READ, WRITE, check, run_of
from support.command import alticheck
from support.servers import simulator

FIXTURES = Path(__file__).with_name("fixtures")
NARROW = ("--depth", "smoke", "--tool", "cloud.identity", "--tool", "workspace.file.[rw][er][ai]*")
OFFSETS = ("--defect", "reads/offsets-count-code-points")


@pytest.mark.parametrize("known", ["files/write-ignores-the-manifest", "files/short-version"])
def test_broken_offsets_fail_behind_a_known_failure_of_writes(tmp_path, known):
    with simulator(tmp_path, "--defect", known) as server:
        server.check(*NARROW, "--write-baseline", "known.toml")
        assert server.check(*NARROW, "--baseline", "known.toml", "--out", "old").code == 0
    with simulator(tmp_path, "--defect", known, *OFFSETS) as server:
        ran = server.check(*NARROW, "--baseline", "known.toml")

    assert ran.code == 1
    assert alticheck(tmp_path, "diff", "old", "alticheck-out").code == 1


def test_a_released_baseline_excuses_its_failure_and_no_other(tmp_path):
    shutil.copy(FIXTURES / "released-baseline.toml", tmp_path / "known.toml")
    known = ("--defect", "files/write-ignores-the-manifest")
    with simulator(tmp_path, *known) as server:
        assert server.check(*NARROW, "--baseline", "known.toml").code == 0
    with simulator(tmp_path, *known, *OFFSETS) as server:
        ran = server.check(*NARROW, "--baseline", "known.toml")

    assert (ran.code, "workspace.file.read" in ran.tools("fail")) == (1, True)


def test_released_reports_open_and_give_up_the_failure_that_they_hid(tmp_path):
    before, hiding = (FIXTURES / f"released-report-{name}.json" for name in ("known", "hiding"))
    assert files.read(hiding).summary.exit_code == 0

    assert alticheck(tmp_path, "report", before).code == 0
    assert alticheck(tmp_path, "diff", before, before).code == 0
    assert alticheck(tmp_path, "diff", before, hiding).code == 1
    assert "workspace.file.read" in alticheck(tmp_path, "report", hiding).tools("fail")


def root(**fields):
    return check("root", "fail", WRITE, **{"clauses": ["file.versions"], "rank": 0, "symptom": "refusal", **fields})


def leaning(**fields):
    return check("other", "fail", **{"relies_on": [WRITE], "symptom": "result", **fields})


def stopped(**fields):
    return check("other", "blocked", **{"needs": WRITE, "symptom": "refusal", **fields})


@pytest.fixture
def gated(tmp_path):
    """The exit codes of the gate and the diff for a run that follows a recorded one."""

    def codes(before, after, **run):
        old, path = run_of(check("ok"), *before), tmp_path / "b.toml"
        gate.record(old, path)
        assert old.summary.exit_code == 0
        new = run_of(check("ok"), *after, baseline=baseline.load(path), **run)
        return new.summary.exit_code, compare(old, new).exit_code

    return codes


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        (leaning(), leaning(), (0, 0)),
        (stopped(), stopped(), (0, 0)),
        (check("other"), leaning(), (1, 1)),
        (check("other"), stopped(), (2, 1)),
        (stopped(), leaning(), (1, 1)),
        (leaning(), leaning(clauses=["read.snapshot"]), (1, 1)),
        (leaning(), leaning(symptom="crash"), (1, 1)),
        (leaning(expected="page 1"), leaning(expected="page 2"), (0, 0)),
        (leaning(expected="page 1"), leaning(expected="a refusal"), (1, 1)),
    ],
)
def test_a_known_failure_excuses_only_the_consequences_that_were_recorded(gated, before, after, codes):
    assert gated([root(), before], [root(), after]) == codes


@pytest.mark.parametrize("change", [{"clauses": ["file.round-trip"]}, {"symptom": "crash"}])
def test_a_known_check_that_fails_otherwise_is_a_new_failure(gated, change):
    assert gated([root()], [root(**change)]) == (1, 1)


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("a refusal", "no change", 1),
        ("a refusal of `limit` 0", "a refusal of `offset` 0", 1),
        ('"abc"', "a successful result", 1),
        ('"a \\"b\\" c"', '"d"', 0),
        ('{"a": [1, true]}', "[]", 0),
        ("each of 1,200 records once", "each of 7 records once", 0),
        ("the staged text of a/t0f1.sv in the commit", "the staged text of top.sv in the commit", 0),
        ("", "no change", 0),
    ],
)
def test_a_failure_is_known_by_its_assertion_and_not_by_its_values(gated, before, after, code):
    assert gated([root(expected=before)], [root(expected=after)]) == (code, code)


@pytest.mark.parametrize("consequence", [leaning, stopped])
def test_a_shard_without_the_root_failure_excuses_its_recorded_consequences(gated, consequence):
    assert gated([root(), consequence()], [consequence()], shard=(1, 2), known_checks=["root"])[0] == 0


def test_recording_a_part_keeps_what_is_known_of_the_rest(tmp_path):
    gate.record(run_of(check("ok"), root(), stopped()), tmp_path / "b.toml")
    gate.record(run_of(check("ok"), root(), known_checks=["other"]), tmp_path / "b.toml")

    assert baseline.load(tmp_path / "b.toml").entries["root"].blocks == ["other"]


@pytest.mark.parametrize(
    ("other", "code"),
    [
        (stopped(), 0),
        (stopped(symptom="crash"), 2),
        (stopped(symptom="file.round-trip"), 2),
        (leaning(), 1),
        (check("machines/files[w]", "fail", WRITE, clauses=["file.versions"]), 0),
        (check("machines/files[w]", "fail", WRITE, clauses=["file.round-trip"]), 1),
    ],
)
def test_an_entry_with_only_a_reason_excuses_only_what_is_like_its_failure(tmp_path, other, code):
    machine = f'checks."{other.id}".reason = "x"' if other.id.startswith("machines/") else ""
    (tmp_path / "b.toml").write_text(f'format = 1\nchecks.root.reason = "x"\n{machine}')

    report = run_of(check("ok", tool="third"), root(), other, baseline=baseline.load(tmp_path / "b.toml"))

    assert report.summary.exit_code == code


@pytest.mark.parametrize(
    ("cause", "effect", "verdict"),
    [("result", "result", "blocked"), ("acceptance", "result", "fail"), ("result", "crash", "fail")],
)
def test_a_failure_stays_one_unless_the_root_can_explain_it(cause, effect, verdict):
    assert run_of(root(symptom=cause), leaning(symptom=effect)).tools[READ].verdict == verdict


def test_a_root_cause_is_traced_across_shards():
    parts = [run_of(each, shard=(number, 2)) for number, each in enumerate([root(), leaning()], 1)]
    merged = shards.merge([(Path("shard"), each) for each in parts])

    gate.conclude(merged, None)

    assert (merged.tools[WRITE].verdict, merged.tools[READ].verdict) == ("fail", "blocked")


def test_a_diff_puts_no_new_failure_down_to_one_that_both_runs_have():
    result = compare(run_of(root(), check("other")), run_of(root(), leaning(got="b")))

    assert [each.check.got for each in result.findings(Kind.REGRESSED)] == ["b"]
