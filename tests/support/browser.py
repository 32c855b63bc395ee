"""Fixtures for browser tests: Chromium and a loopback server."""

import os
import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from testkit.users import create_browser_session, make_user

expect.set_options(timeout=20_000)  # The default of 5 s is too short on a busy machine.


def pytest_collection_modifyitems(items):
    """Deselect the slow Postgres variants of browser tests. tests/test_whole_job.py covers both databases."""
    items[:] = [
        item
        for item in items
        if "open_page" not in item.fixturenames or item.callspec.params.get("database") != "postgres"
    ]


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped, because Playwright's event loop in this thread breaks asyncio.run() in other modules."""
    executable_path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable_path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def server_url(app):
    """Serve the app from a thread, without a worker, and yield its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def open_page(chromium, server_url):
    """`open_page(role, name)` returns a page, signed in if `role` is given. A script or CSP error fails the test."""
    contexts, errors = [], []

    def create_page(role=None, name=None, **options):
        context = chromium.new_context(base_url=server_url, **options)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        if role:
            page.actor = make_user(role, name)
            cookies, _ = create_browser_session(page.actor)
            context.add_cookies([{"name": key, "value": value, "url": server_url} for key, value in cookies.items()])
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert errors == []
