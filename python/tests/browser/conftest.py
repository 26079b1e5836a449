"""A real Chromium, and a tab that watches for trouble."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from support import cannot_run

BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome"]


@pytest.fixture(scope="session")
def browser():
    programs = [shutil.which(name) for name in BROWSER_NAMES]
    program = next(filter(None, programs), None)
    if not program:
        cannot_run("chromium is not on PATH; scripts/test installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab. The test fails if a page logs anything, opens a dialog, or loads from elsewhere."""
    troubles = []
    origins = set()

    def on_dialog(dialog):
        troubles.append(dialog.message)
        dialog.dismiss()

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("dialog", on_dialog)
        page.on("request", lambda request: origins.add(urlsplit(request.url).netloc))
        yield page
    assert troubles == []
    assert len(origins) == 1
