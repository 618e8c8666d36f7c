"""`alticheck report` and `alticheck diff`, as a user runs them."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from alticheck.cli import main
from alticheck_reports import files, history
from reports.samples import WRITE, check, run_of


@pytest.fixture
def alticheck(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr("sys.argv", ["alticheck", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def own_checks():
    return [check("read"), check("write", "fail", WRITE), check("read-back", "blocked", needs=WRITE)]


def write_shards():
    ids = [each.id for each in own_checks()]
    for number, (own, verdict) in enumerate(zip(own_checks(), ("pass", "fail", "untested"), strict=True), 1):
        known = [each for each in ids if each != own.id]
        report = run_of(own, check("replies/size", verdict, calls=2), shard=(number, 3), known_checks=known)
        files.write(report, f"s{number}")


def test_three_shards_give_the_verdicts_of_one_run(alticheck):
    write_shards()
    whole = run_of(*own_checks(), check("replies/size", "fail", calls=6))

    assert alticheck("report s3 s1 s2/report.json --out all")[0] == 1

    merged = files.read("all")
    assert {each.id: each for each in merged.checks} == {each.id: each for each in whole.checks}
    assert (merged.tools, merged.run, merged.summary.checks) == (whole.tools, whole.run, whole.summary.checks)


def test_a_merge_judges_with_the_shards_baseline(alticheck):
    write_shards()
    assert alticheck("report s1 s2 s3 --write-baseline b.toml")[0] == 0
    for number in "123":
        report = files.read(f"s{number}")
        report.baseline = files.read("alticheck-out").baseline
        files.write(report, f"s{number}")
    assert alticheck("report s1 s2 s3")[0] == 0


@pytest.mark.parametrize(
    ("line", "change", "message"),
    [
        ("s1 s3", {}, "missing: 2/3"),
        ("s1", {}, "missing: 2/3, 3/3"),
        ("s1 s2 s2 s3", {}, "is shard 2 of 3, and so is"),
        ("s1 s2 s3", {"seed": 9}, "its --seed is 9, not 0"),
        ("s1 s2 s3", {"label": "other"}, "--label"),
        ("s1 s2 s3", {"shard": (3, 4)}, "number of shards"),
        ("s1 s2 s3", {"shard": None}, "is a whole run"),
        ("s1 s2 s3 --out s2", {}, "would overwrite the shard"),
    ],
)
def test_a_missing_or_mismatched_shard_is_refused(alticheck, line, change, message):
    write_shards()
    last = files.read("s3")
    files.write(replace(last, run=replace(last.run, **change)), "s3")
    code, text = alticheck(f"report {line}")
    assert (code, message in text, Path("alticheck-out").exists()) == (2, True, False)


def test_a_check_run_by_two_shards_is_a_mismatch(alticheck):
    for number in (1, 2):
        files.write(run_of(check("same"), shard=(number, 2)), f"s{number}")
    code, text = alticheck("report s1 s2")
    assert (code, 'ran the check "same"' in text) == (2, True)


def test_break_record_fix(alticheck):
    files.write(run_of(check("a"), check("b")), "good")
    files.write(run_of(check("a"), check("b", "fail", got="nothing")), "bad")

    assert alticheck("report bad")[0] == 1
    assert alticheck("report bad --write-baseline b.toml")[0] == 0
    assert alticheck("report alticheck-out")[0] == 0
    code, text = alticheck("report good --baseline b.toml")
    assert (code, 'the entry "b" is stale' in text) == (1, True)
    code, text = alticheck("diff good bad --out d")
    assert (code, "Regressed" in text, "got       nothing" in text) == (1, True, True)
    assert alticheck("diff good bad --format markdown")[1] == Path("d/diff.md").read_text("utf-8")
    assert alticheck("diff bad good --format html")[0] == 0


def test_history_marks_checks_that_flip(alticheck):
    for day, (flaky, broken) in enumerate([("pass", "pass"), ("fail", "pass"), ("pass", "fail")], 1):
        files.write(run_of(check("flaky", flaky), check("broken", broken), started=f"2026-01-0{day}"), f"r{day}")
    code, text = alticheck("report r3 r1 r2")
    assert (code, "+F+  flaky  flips" in text, "++F  broken  broke" in text) == (1, True, True)
    assert "3 runs, 1 flipping check" in Path("alticheck-out/history.html").read_text("utf-8")


def test_two_results_on_one_label_are_a_flip():
    runs = [run_of(check("a", verdict), label="c0ffee") for verdict in ("pass", "fail")]
    assert history.trace(runs).turns[0].flips


@pytest.mark.parametrize("command", ["report bad.json", "diff bad.json bad.json"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        ("", "is empty"),
        ('{"format": 1,\n"tools": {', "bad.json:2: is truncated"),
        ("<html>", "is not an alticheck report"),
        ('{"name": "x"}', "is not an alticheck report"),
        ('{"format": 1, "summary": {}, "tools": {"a": {"verdict": "ok"}}, "checks": []}', "'ok'"),
        ('{"format": 2, "checks": 3}', "upgrade alticheck"),
        pytest.param('{"a":' * 100_000, "is not an alticheck report", id="deep"),
    ],
)
def test_a_bad_report_gets_one_line_and_exit_2(alticheck, command, content, message):
    if content is not None:
        Path("bad.json").write_text(content)
    code, text = alticheck(command)
    assert (code, message in text, text.count("\n")) == (2, True, 1)


def test_a_file_that_cannot_take_a_baseline_is_refused_before_the_run(alticheck):
    Path("other.toml").write_text("[project]\n")
    code, text = alticheck("check --tool cloud.identity --write-baseline other.toml")
    assert (code, "is not a baseline" in text, Path("alticheck-out").exists()) == (2, True, False)
