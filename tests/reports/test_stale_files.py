"""The files in `--out` are those of the latest run, and trouble with them never costs a verdict."""

import pytest

from alticheck.cli.stale import replace_reports
from alticheck_reports import files
from reports.samples import check, run_of
from support.command import alticheck

IDENTITY = ("check", "--tool", "cloud.identity", "--depth", "smoke")


@pytest.fixture
def green(tmp_path):
    files.write(run_of(check("a")), tmp_path / "alticheck-out")
    return tmp_path / "alticheck-out"


def assert_no_verdict(folder):
    assert files.read(folder).summary.exit_code == 2
    assert "<error" in (folder / "junit.xml").read_text("utf-8")
    assert all("No verdict" in (folder / name).read_text("utf-8") for name in ("report.html", "summary.md"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "--stdio", "./no-such-server"),
        (*IDENTITY, "--check", "no/such-check"),
        ("judge", "missing.jsonl"),
        ("check", "--no-such-option"),
        ("check", "--config", "missing.toml"),
        (*IDENTITY, "--baseline", "missing.toml"),
        ("client",),
        ("report", "missing.json"),
    ],
    ids=" ".join,
)
def test_a_run_with_no_verdict_replaces_green_files(green, arguments):
    assert alticheck(green.parent, *arguments).code == 2

    assert_no_verdict(green)


@pytest.mark.parametrize("rest", [["missing"], ["alticheck-out", "--bad"]])
def test_a_diff_that_cannot_be_made_replaces_green_files(green, rest):
    assert alticheck(green.parent, "diff", green, green, "--out", "d").code == 0

    assert alticheck(green.parent, "diff", green, *rest, "--out", "d").code == 2

    for name in ("diff.md", "diff.html"):
        text = (green.parent / "d" / name).read_text("utf-8")
        assert ("Not comparable" in text, "No regression" in text) == (True, False)


def test_a_run_that_is_killed_leaves_no_green_files(green):
    (green.parent / "house.py").write_text("import os\nos._exit(9)")

    assert alticheck(green.parent, *IDENTITY, "--checks", "house.py").code == 9

    assert_no_verdict(green)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("check --bad --out=alticheck-out", 2),
        ("client --out alticheck-out --bad", 2),
        ("check --out elsewhere --bad", 0),
        ("check --dry-run --bad", 0),
        ("report alticheck-out --baseline missing.toml", 0),
        ("diff a b", 0),
    ],
)
def test_only_the_folder_that_the_run_would_have_written_is_replaced(green, monkeypatch, line, code):
    monkeypatch.chdir(green.parent)

    replace_reports(line.split(), "bad usage")

    assert (files.read(green).summary.exit_code, [each.name for each in green.parent.iterdir()]) == (code, [green.name])


def test_a_folder_that_cannot_take_the_files_is_refused_before_the_run(tmp_path):
    (tmp_path / "alticheck-out/summary.md").mkdir(parents=True)
    (tmp_path / "house.py").write_text("open('began', 'w')")

    ran = alticheck(tmp_path, *IDENTITY, "--checks", "house.py")

    assert (ran.code, "cannot be written" in ran.stderr, (tmp_path / "began").exists()) == (2, True, False)


@pytest.mark.parametrize(("holds", "verdict", "code"), [(True, "PASSED", 2), (False, "FAILED", 1)])
def test_a_late_write_error_still_shows_the_verdict(tmp_path, holds, verdict, code):
    (tmp_path / "house.py").write_text(
        "import pathlib, shutil\n"
        "from alticheck.checking import checks\n"
        "@checks('access.identity', tool='cloud.identity', depth='smoke')\n"
        "def test_spoils_the_folder():\n"
        "    shutil.rmtree('alticheck-out')\n"
        "    pathlib.Path('alticheck-out').touch()\n"
        f"    assert {holds}\n"
    )

    ran = alticheck(tmp_path, *IDENTITY, "--checks", "house.py")

    assert (ran.code, verdict in ran.stdout, "cannot be written" in ran.stderr) == (code, True, True)
