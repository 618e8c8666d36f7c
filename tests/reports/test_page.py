import pytest

from alticheck_reports import files
from reports.samples import check, client_run, failing_run, hostile_run, run_of
from support.browser import browser, page  # noqa: F401

pytestmark = pytest.mark.browser


@pytest.fixture
def visit(page, tmp_path):  # noqa: F811
    def open_report(report):
        files.write(report, tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return open_report


def test_search_filter_and_matrix_lead_to_checks(visit):
    shown = visit(failing_run())
    assert "Failed" in shown.inner_text("h1")
    assert "offset=2" in shown.locator("#failures .card").first.inner_text()
    assert shown.locator("#tools .entry:visible").count() == 65

    shown.keyboard.press("/")
    shown.keyboard.insert_text("altifigence.workspace.git.status")
    assert shown.locator("#tools .entry:visible b").all_inner_texts() == ["workspace.git.status"]
    assert shown.locator("#matrix tbody tr:not([hidden])").count() == 1
    shown.keyboard.press("Tab")
    shown.keyboard.press("Enter")
    assert shown.inner_text("#matches") == "1 check"

    shown.keyboard.press("Enter")
    shown.fill("#search", "")
    shown.locator("#matrix td i.fail").first.click()
    assert shown.locator("#tools li:visible code").all_inner_texts() == ["read/utf16-chunks[workspace.file.read]"]

    marks = shown.eval_on_selector_all("#matrix td i", "marks => marks.map(mark => mark.title + mark.textContent)")
    assert set(marks) == {"pass✓", "fail✕", "blocked!", "untested?"}


def test_a_clients_page_leads_with_failures_and_fits_a_phone(visit):
    shown = visit(client_run())
    assert shown.locator("h2").all_inner_texts()[:2] == ["Failures", "Clauses"]
    assert "a colleague saved the file" in shown.inner_text("#failures .timeline .fault")
    shown.set_viewport_size({"width": 360, "height": 700})
    assert shown.evaluate("document.documentElement.scrollWidth") <= 360
    backgrounds = set()
    for scheme in ("light", "dark"):
        shown.emulate_media(color_scheme=scheme)
        backgrounds.add(shown.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_servers_markup_is_shown_and_not_run(visit):
    report = hostile_run()
    report.checks[0].excuse, report.checks[0].excuse_link = "known", "javascript:alert(1)"
    shown = visit(report)
    assert "<img src=x onerror=alert(1)>" in shown.inner_text("header")
    assert shown.locator("img, [onerror], a:not([href^='#'])").count() == 0
    assert shown.locator("script").count() == 1


def test_reasons_that_share_a_remedy_share_a_card(visit):
    needs = [check(each, "untested", message=f"it needs `{each}`", remedy="a control") for each in ("nda", "clock")]
    card = visit(run_of(*needs)).locator("#not-tested .card")
    assert "it needs nda and 1 more reason" in card.inner_text()
    card.click()
    assert "1 check: it needs clock" in card.inner_text()
