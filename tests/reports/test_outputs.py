import io
import json
from pathlib import Path

import jsonschema
import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from alticheck_reports import baseline, files, junit, schema, summary, terminal
from alticheck_reports.errors import BadFile
from alticheck_reports.gate import conclude
from alticheck_reports.model import Tool
from reports.samples import READ, WRITE, check, client_run, failing_run, full_run, read_only_run, run_of

FIXTURES = Path(__file__).with_name("fixtures")
PUBLISHED = Path(schema.__file__).with_name("report.schema.json").read_text("utf-8")


def test_the_published_schema_is_current():
    assert json.loads(PUBLISHED) == json.loads(schema.render()), "write it anew with `alticheck report --schema`"


def test_a_written_report_fits_the_schema_and_reads_back(tmp_path):
    report = client_run()
    conclude(report, baseline.load(FIXTURES / "baseline-1.toml"))
    files.write(report, tmp_path / "new")
    assert {path.name for path in (tmp_path / "new").iterdir()} == {
        "report.json",
        "junit.xml",
        "report.html",
        "summary.md",
    }
    jsonschema.validate(json.loads((tmp_path / "new/report.json").read_bytes()), json.loads(PUBLISHED))
    assert files.read(tmp_path / "new") == report


def test_files_of_format_1_keep_opening():
    report = files.read(FIXTURES / "report-1.json")
    assert (report.summary.exit_code, report.tools[WRITE].verdict, report.run.server_name) == (1, "fail", "example")
    conclude(report, baseline.load(FIXTURES / "baseline-1.toml"))
    assert (report.summary.exit_code, report.summary.excused) == (0, 3)


def test_an_endlessly_nested_schema_does_not_cost_the_report(tmp_path):
    nested = {}
    for _ in range(20_000):
        nested = {"items": nested}
    files.write(run_of(check("a"), tools={READ: Tool(input_schema=nested)}), tmp_path)
    assert files.read(tmp_path).tools[READ].verdict == "pass"


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    files.write(run_of(check("old")), tmp_path)

    def disk_full(path, content):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(BadFile, match="No space left"):
        files.write(run_of(check("new")), tmp_path)
    assert files.read(tmp_path).checks[0].id == "old"
    assert len(list(tmp_path.iterdir())) == 4


def outcomes(report):
    parsed = JUnitXml.fromstring(junit.render(report).encode())
    return parsed, {(suite.name, case.name): [type(each) for each in case.result] for suite in parsed for case in suite}


def test_junit_has_a_suite_per_tool():
    checks = [check(each, each) for each in ("pass", "fail", "blocked", "untested")]
    parsed, cases = outcomes(run_of(*checks, check("banner", "fail", ""), tools={READ: Tool(), WRITE: Tool()}))
    assert cases == {
        (READ, "pass"): [],
        (READ, "fail"): [Failure],
        (READ, "blocked"): [Error],
        (READ, "untested"): [Skipped],
        (WRITE, "tool"): [Skipped],
        ("server", "banner"): [Failure],
    }
    assert (parsed.tests, parsed.failures, parsed.errors, parsed.skipped) == (6, 2, 1, 2)


def test_junit_is_red_exactly_when_the_gate_is():
    assert outcomes(run_of(check("a"), problems=["interrupted"]))[1]["alticheck", "gate"] == [Error]
    report = files.read(FIXTURES / "report-1.json")
    conclude(report, baseline.load(FIXTURES / "baseline-1.toml"))
    parsed, _ = outcomes(report)
    assert (parsed.failures, parsed.errors, parsed.skipped) == (0, 0, 3)


def test_the_summary_fits_a_comment_however_much_failed():
    report = full_run()
    for number, each in enumerate(report.checks):
        each.id, each.verdict, each.got = str(number), ("fail", "untested")[number % 2], "😀" * 300
        each.message, each.advice = f"{number} {each.got}", [f"{number} {each.got}"]
    conclude(report, None)
    text = summary.render(report)
    assert len(text.encode()) <= 60_000
    assert text.count("```") % 2 == 0
    assert all(part in text for part in ("alticheck: Failed", "65 tools", "Not tested", "The rest is in"))


def shown(capsys, report):
    terminal.show(report, Path("out"))
    return capsys.readouterr().out


def test_a_failure_tells_its_reader_what_to_fix(capsys):
    text = shown(capsys, failing_run())
    failure = f"""\
FAIL {READ}   read.utf16-chunks
  {full_run().clauses["read.utf16-chunks"]}
  sent      offset=2 on a file that starts "😀ab"
  expected  a chunk that starts "ab"
  got       "b" (the offset seems to count code points)
  rerun     alticheck check --seed 7 --check 'read/utf16-chunks[workspace.file.read]'
  blocks    3 checks: workspace.search.replace
"""
    assert text[text.index("FAIL ") :].startswith(failure)
    assert (text.count("FAIL "), text.count("more like it"), text.count("ADVICE")) == (2, 1, 1)


def test_untested_checks_are_grouped_with_their_remedy(capsys):
    text = shown(capsys, read_only_run())
    assert (text.count("UNTESTED"), text.count("remedy    --allow write")) == (1, 1)
    assert "NO VERDICT (exit 2)" in text


def test_a_pass_says_what_it_left_out(capsys):
    report = run_of(check("a"), tools={READ: Tool(clauses=["other"]), WRITE: Tool(offered=False)})
    text = shown(capsys, report)
    assert all(part in text for part in ("1 of 2 clauses tested", "not offered", "(exit 0); 1 of 2 tools untested"))


def test_a_client_is_reported_by_clause(capsys):
    assert shown(capsys, client_run()).split()[:2] == ["pass", "client.discover"]


def test_a_clients_failure_says_what_it_did(capsys):
    assert "did       chunks of two versions joined" in shown(capsys, client_run())


def test_a_blocked_client_is_told_the_scenario_and_how_to_rerun_it(capsys):
    crashed = check("read/chunks", "blocked", message="the client crashed", rerun="alticheck client …")
    text = shown(capsys, run_of(crashed, subject="client"))
    assert "the client crashed\n  on        read/chunks\n  rerun     alticheck client …\n" in text


def test_the_summary_leaves_out_tools_that_were_not_selected():
    text = summary.render(run_of(check("a"), tools={READ: Tool(), WRITE: Tool(selected=False)}))
    assert (READ in text, WRITE in text) == (True, False)


def test_the_rerun_of_one_check_shows_only_its_tool(capsys):
    text = shown(capsys, run_of(check("a"), check("replies/form", tool=WRITE), selection=["--check=a"]))
    assert (READ in text, WRITE in text) == (True, False)


def test_progress_in_a_log_is_sparse(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now[0])
    with terminal.Progress(25) as progress:
        for now[0] in range(1, 26):
            progress.advance(check("a"))
    assert capsys.readouterr() == ("", "10 of 25 checks: 10 passed\n20 of 25 checks: 20 passed\n")


def test_progress_on_a_terminal_is_a_bar(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.Progress(2) as progress:
        progress.advance(check("a", "fail"))
    assert "1/2" in screen.getvalue()
    assert "1 failed" in screen.getvalue()
