"""A real browser for the tests: the Chromium on PATH, driven by Playwright.

`page` lets through only files and loopback. `page.outside` lists every other address that the page tried, and
`page.errors` its uncaught script errors.
"""

import shutil
from urllib.parse import urlsplit

import pytest
from neo4j_server import unavailable


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other modules' tests may need
def chromium():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        unavailable("No Chromium on PATH. Install it: sudo apt install chromium")
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    context = chromium.new_context(viewport={"width": 1400, "height": 900})
    page = context.new_page()
    page.outside, page.errors = [], []

    def is_outside(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https", "ws", "wss") and parts.hostname != "127.0.0.1"

    def refuse(route):
        page.outside.append(route.request.url)
        route.abort()

    context.route(is_outside, refuse)
    page.on("websocket", lambda socket: is_outside(socket.url) and page.outside.append(socket.url))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    yield page
    context.close()
