import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cluster.fixtures import database, postgres, require  # noqa: F401

_NO_CALLS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_PATIENCE_MS = 60_000


# Playwright keeps an event loop running in this thread, so it must not outlast these modules.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    require(path, "chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_NO_CALLS_HOME)


@pytest.fixture
def visit(browser):
    """Opens a page. A script error, a breach of policy or a call elsewhere fails the test."""
    contexts, faults = [], []

    def open_page(url, may_call=(), **options):
        hosts = {urlsplit(own).netloc for own in (url, *may_call)}

        def check_address(call):
            if urlsplit(call.url.removeprefix("blob:")).netloc not in hosts:
                faults.append(f"a call to {call.url}")

        def check_message(message):
            if "Content Security Policy" in message.text or "Trusted" in message.text:
                faults.append(message.text)

        contexts.append(browser.new_context(**{"locale": "en-GB"} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("request", check_address)
        page.on("websocket", check_address)
        page.on("console", check_message)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
