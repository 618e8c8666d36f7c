from datetime import date
from pathlib import Path

import pytest

from alticheck_reports import baseline
from alticheck_reports.errors import BadFile
from alticheck_reports.gate import conclude
from alticheck_reports.model import Entry
from reports.samples import READ, WRITE, check, run_of

KNOWN = 'format = 1\n\n[checks."known"]\nreason = "slow store"\n'


def excusing(check_id="known", **fields):
    return baseline.Baseline(Path("b.toml"), {check_id: Entry(reason="slow store", **fields)})


def test_the_tools_other_checks_still_gate():
    report = run_of(check("ok"), check("known", "fail"), baseline=excusing())
    assert (report.summary.exit_code, report.tools[READ].verdict) == (0, "fail")
    assert run_of(check("other", "fail"), check("known", "fail"), baseline=excusing()).summary.exit_code == 1


@pytest.mark.parametrize(("other", "cause"), [("known", "is stale"), ("other", "names no check")])
def test_a_stale_or_unknown_entry_is_named_for_removal(other, cause):
    summary = run_of(check(other), baseline=excusing()).summary
    assert summary.exit_code == 1
    assert f'"known" {cause}' in summary.reasons[0]
    assert summary.reasons[0].endswith("remove it")


def test_an_entry_for_a_check_that_did_not_run_is_no_complaint():
    assert run_of(check("ok"), baseline=excusing(), known_checks=["known"]).summary.exit_code == 0


@pytest.mark.parametrize(("verdict", "problems"), [("fail", []), ("pass", ["interrupted"])])
def test_a_run_that_never_got_going_condemns_no_entry(tmp_path, verdict, problems):
    (tmp_path / "b.toml").write_text(KNOWN)
    report = run_of(check("replies/connect", verdict), baseline=excusing(), problems=problems)

    baseline.record(report, tmp_path / "b.toml")

    assert not any("remove it" in reason for reason in report.summary.reasons)
    assert "known" in baseline.load(tmp_path / "b.toml").entries


@pytest.mark.parametrize(("shard", "code"), [((1, 2), 0), (None, 1)])
def test_only_a_whole_run_can_clear_a_check_on_every_reply(shard, code):
    report = run_of(check("ok"), check("replies/size"), baseline=excusing("replies/size"), shard=shard)
    assert report.summary.exit_code == code


def test_an_excuse_reaches_what_the_failure_blocks_and_nothing_else():
    chain = [check("b", "blocked", blocked_by="a"), check("a", "blocked", needs=WRITE)]
    circle = [check("x", "blocked", blocked_by="y"), check("y", "blocked", blocked_by="x")]
    report = run_of(check("ok"), check("known", "fail", WRITE), *chain, *circle, baseline=excusing())
    assert [each.excuse for each in chain + circle] == ["slow store", "slow store", None, None]
    assert report.summary.exit_code == 2


@pytest.mark.parametrize(("verdict", "code"), [("untested", 0), ("fail", 1), ("blocked", 2)])
def test_an_untested_entry_excuses_nothing_worse(verdict, code):
    report = run_of(check("ok"), check("known", verdict), baseline=excusing(verdict="untested"), strict=True)
    assert report.summary.exit_code == code


def test_a_baseline_cannot_pass_a_server_on_which_nothing_worked():
    assert run_of(check("known", "fail"), baseline=excusing()).summary.exit_code == 2


def test_an_entry_holds_through_its_last_day():
    report, known = run_of(check("ok"), check("known", "fail")), excusing(expires=date(2030, 6, 30))
    conclude(report, known, date(2030, 6, 30))
    assert report.summary.exit_code == 0
    conclude(report, known, date(2030, 7, 1))
    assert report.summary.exit_code == 1
    assert "expired on 2030-06-30" in report.summary.reasons[1]


def test_recording_keeps_what_people_wrote(tmp_path):
    path = tmp_path / "b.toml"
    kept = f'{KNOWN}link = "https://tracker.example/1"  # ask storage\nexpires = 2999-01-01\n'
    others = "".join(f'\n[checks."{name}"]\nreason = "x"\n' for name in ("fixed", "renamed", "elsewhere"))
    path.write_text(kept + others + '\n[checks.worse]\nverdict = "untested"\nreason = "mine"\n')
    failures = [check("known", "fail"), check("worse", "fail"), check("new[a.b]", "fail", message='said "no"')]
    report = run_of(check("fixed"), check("idle", "untested"), *failures, known_checks=["elsewhere"])

    baseline.record(report, path)

    loaded = baseline.load(path)
    assert path.read_text().startswith(kept)
    reasons = {name: entry.reason for name, entry in loaded.entries.items()}
    assert reasons == {"known": "slow store", "elsewhere": "x", "worse": "mine", "new[a.b]": 'said "no"'}
    conclude(report, loaded)
    assert report.summary.exit_code == 0


@pytest.mark.parametrize(
    "start",
    [
        "",
        "format = 1",
        'format = 1\nchecks."ok".reason = "x"',
        'format = 1\nchecks = {ok = {reason = "x"}}',
        'format = 1\n[checks]\nok = {reason = "x"}',
    ],
)
def test_a_strict_recording_excuses_untested_checks_in_any_layout(tmp_path, start):
    (tmp_path / "b.toml").write_text(start)
    report = run_of(check("ok"), check("idle", "untested"), check("bad", "fail"), strict=True)
    baseline.record(report, tmp_path / "b.toml")
    conclude(report, baseline.load(tmp_path / "b.toml"))
    assert (report.summary.exit_code, report.summary.excused) == (0, 2)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "b.toml").write_bytes(KNOWN.replace("\n", "\r\n").encode("utf-8-sig"))
    assert baseline.load(tmp_path / "b.toml").entries == excusing().entries


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (KNOWN + "link = none\n", r"b.toml:5: is not valid TOML"),
        (KNOWN + "expiry = 2030-01-01\n", r'b.toml:3: entry "known".*`expiry`'),
        (KNOWN + 'expires = "1/2/2030"\n', r"b.toml:3: .*YYYY-MM-DD"),
        (KNOWN.replace("slow store", " "), "the reason is empty"),
        (KNOWN.replace("checks", "check"), "b.toml:3: unexpected `check`"),
        (KNOWN.replace("= 1", "= 2"), "format 2.*upgrade"),
        ("[project]\n", "is not a baseline"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (KNOWN.replace("slow", "sl\xf6w"), "b.toml:4: is not UTF-8"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_named_and_never_overwritten(tmp_path, content, message):
    path = tmp_path / "b.toml"
    path.write_bytes(content.encode("latin-1"))
    with pytest.raises(BadFile, match=message):
        baseline.record(run_of(check("a", "fail")), path)
    assert path.read_bytes() == content.encode("latin-1")
