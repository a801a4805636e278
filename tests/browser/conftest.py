"""Chromium, on the console of the shared server."""

import pytest

from tests.browser.support import open_chromium


@pytest.fixture(scope="module")
async def browser():
    async with open_chromium() as browser:
        yield browser


@pytest.fixture
async def complaints():
    """What pages wrote to the browser's console. A test that expects some takes them out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
async def tab(browser, postroom):
    async with await browser.new_context(base_url=postroom.addresses.console_url) as context:
        yield await context.new_page()


@pytest.fixture
async def page(tab, complaints):
    """A tab in which nothing may go wrong."""
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    return tab
