import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.page.visitor import PATIENCE, Visitor
from tests.support.processes import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a server's page in a new browser profile. It may raise no error, and ask no other host."""
    contexts, errors, addresses = [], [], []

    def visit(server, bank=None, **device):
        contexts.append(context := browser.new_context(**({"viewport": {"width": 1280, "height": 800}} | device)))
        context.set_default_timeout(PATIENCE * 1000)
        context.on("request", lambda request: addresses.append(request.url))
        context.on("weberror", lambda event: errors.append(event.error))
        return Visitor(context.new_page(), server, bank)

    yield visit
    for context in contexts:
        context.close()
    assert errors == []
    assert all(address.startswith(("http://127.0.0.1", "blob:", "data:")) for address in addresses)


@pytest.fixture
def user(visit, server, bank):
    """At a new bank on the shared server. Deleting it afterwards ends its fit."""
    yield visit(server, bank)
    server.http.delete(f"/banks/{bank}")
