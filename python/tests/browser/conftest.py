import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH; scripts/test installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab. The test fails if a page logs an error, opens a dialog, or loads anything from another origin."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, troubles, origins = context.new_page(), [], set()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert troubles == []
    assert len(origins) == 1
