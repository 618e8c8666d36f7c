"""Headless Chromium. A test module imports both fixtures and marks itself `browser`."""

import pytest

from support.requirements import require_program

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """One per module: while Playwright runs it holds the thread's event loop, which other tests need."""
    from playwright.sync_api import sync_playwright

    chromium = require_program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield running
        running.close()


@pytest.fixture
def page(browser):
    """A fresh page. An uncaught error in its scripts fails the test."""
    context = browser.new_context()
    opened = context.new_page()
    errors = []
    opened.on("pageerror", lambda error: errors.append(error.message))
    yield opened
    context.close()
    assert errors == []
