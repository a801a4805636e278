from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

# Without these, Chromium calls home.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=30_000)


@asynccontextmanager
async def open_chromium(path):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        await browser.close()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def field(within, label):
    return within.get_by_label(label, exact=True)


async def tab_to(page, target):
    """Press Tab until the target has the focus, and check that a person could see that."""
    element = await target.element_handle()
    for _ in range(60):
        if await element.evaluate("element => element === document.activeElement"):
            await expect(target).to_have_css("outline-style", "solid")
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"the Tab key never reaches {target}")
