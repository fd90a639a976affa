"""A real browser that reaches only the test's own server. It needs Chromium on the PATH."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 180_000
"""In milliseconds."""
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """Any outside request, script error, alert or broken policy fails the test."""
    context, faults = browser.new_context(), []
    page, own = context.new_page(), ("file:", "data:", "http://127.0.0.1:")
    page.set_default_timeout(PATIENCE)
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    # A refusal's page has a status of 400 and up, which the browser logs.
    page.on("console", lambda line: "status of 4" in line.text or faults.append(line.text))
    page.on("pageerror", faults.append)

    def answer(dialog):
        if dialog.type != "confirm":
            faults.append(dialog.message)
        dialog.accept()

    page.on("dialog", answer)
    yield page
    context.close()
    assert faults == []
