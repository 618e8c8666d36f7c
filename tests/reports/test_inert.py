"""Whatever a server says stays text."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from alticheck_reports import baseline, diff, diff_text, files, history, summary, terminal
from alticheck_reports.pages import diff as diff_page
from alticheck_reports.pages import history as history_page
from alticheck_reports.text import printable
from reports.samples import HOSTILE, hostile_run


def assert_inert(text):
    assert "onerror" in text
    for line in text.split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


def hostile_diff():
    return diff.compare(hostile_run(["pass"] * 3 + ["fail"]), hostile_run())


def test_printable_leaves_ordinary_text_alone_and_is_stable():
    assert printable("größe 😀 a::b ## c") == "größe 😀 a::b ## c"
    assert printable("  ::error::\x1b\n") == "  \\x3a:error::\\x1b\\n"
    assert printable(printable(HOSTILE)) == printable(HOSTILE)


@pytest.mark.parametrize("subject", ["server", "client"])
def test_every_file_is_inert_and_parses(tmp_path, subject):
    report = hostile_run(subject=subject)
    files.write(report, tmp_path)
    baseline.record(report, tmp_path / "baseline.toml")

    for path in tmp_path.iterdir():
        assert_inert(path.read_text("utf-8").replace("\uffff", ""))
    assert files.read(tmp_path).checks[0].got == HOSTILE.replace("\ud83d", "\\ud83d")
    assert len(baseline.load(tmp_path / "baseline.toml").entries) == 1
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure").get("message") == printable(HOSTILE)


def test_the_terminal_is_inert(capsys):
    terminal.show(hostile_run(), "out")
    terminal.show(hostile_run(subject="client"), "out")
    diff_text.show(hostile_diff())
    history.show(history.trace([hostile_run(), hostile_run(["pass"])]))
    assert_inert(capsys.readouterr().out)


def test_markdown_holds_foreign_text_only_as_code():
    parser = MarkdownIt("commonmark").enable("table")
    for text in (summary.render(hostile_run()), diff_text.markdown(hostile_diff())):
        assert_inert(text)
        outside = re.sub(r"<code.*?</code>", "", parser.render(text), flags=re.DOTALL)
        assert not re.search(r"img|script|e\.example|@f|<h1", outside)


def test_the_other_pages_are_inert():
    for text in (diff_page.render(hostile_diff()), history_page.render(history.trace([hostile_run()] * 2))):
        assert_inert(text)
        assert (text.count("<img"), text.count("<script")) == (0, 1)
