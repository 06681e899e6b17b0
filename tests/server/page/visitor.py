"""What someone at the page can do and see."""

import re
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from tests.support.pictures import MARKS, SCENE, add

PATIENCE = 90
DETECT, TEACH = "**/detect", "**/prompts"
EMPTY_SPOT = [4, 80, 34, 112]
"""A box in the usual scene with nothing in it."""


class Visitor:
    def __init__(self, page, server, bank):
        self.page, self.http, self.bank, self.size = page, server.http, bank, (160, 120)
        self.mouse, self.press, self.type = page.mouse, page.keyboard.press, page.keyboard.type
        self.total, self.badge = page.locator(".this-photo .total"), page.locator(".title .badge")
        self.cards, self.dialog = page.locator(".card"), page.get_by_role("dialog")
        self.banks = page.get_by_label("Bank", exact=True)
        if bank:
            self.http.put(f"/banks/{bank}")
        page.goto(server.url)
        if bank:
            self.banks.select_option(bank)

    def button(self, name):
        return self.page.get_by_role("button", name=re.compile(rf"^{re.escape(name)}($|…| \()"))

    def click(self, *names):
        for name in names:
            self.button(name).last.click()

    def answer(self, text):
        self.dialog.locator("input").fill(text)
        self.press("Enter")

    def reload(self):
        """Once the browser has stored what it was given. A read waits for all earlier writes."""
        self.page.evaluate("import('/page/state/state.js').then(({state}) => state.desk?.shelf.kept()).then(() => 0)")
        self.page.reload()

    def drop(self, photos):
        """`photos` are bytes by name."""
        expect(self.page.locator(".workspace")).to_be_visible()
        self.page.evaluate(
            """photos => {
                const dataTransfer = new DataTransfer();
                for (const [name, data] of photos) dataTransfer.items.add(new File([new Uint8Array(data)], name));
                dispatchEvent(new DragEvent("drop", { dataTransfer }));
            }""",
            [[name, list(data)] for name, data in photos.items()],
        )

    def open(self, data=SCENE, name="tray.png"):
        self.drop({name: data})
        self.sees_photo(name)

    def taught_elsewhere(self, *arguments, **fields):
        """The reload only spares the wait for the page to notice."""
        reply = add(self.http, self.bank, *arguments, **fields)
        self.reload()
        return reply.json()

    def open_taught(self, marks=MARKS):
        """The usual scene, with its final result."""
        self.taught_elsewhere(marks)
        self.open()
        expect(self.badge).to_have_text("Found")

    def sees_photo(self, name):
        expect(self.page.locator(".title h2")).to_have_text(name)
        expect(self.page.locator("canvas.photo")).to_have_attribute("aria-busy", "false")
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def at(self, x, y):
        """Where a point of the fitted photo is on screen."""
        stage, (width, height) = self.page.locator("canvas.photo").bounding_box(), self.size
        scale = 0.96 * min(stage["width"] / width, stage["height"] / height)
        return (
            stage["x"] + stage["width"] / 2 + (x - width / 2) * scale,
            stage["y"] + stage["height"] / 2 + (y - height / 2) * scale,
        )

    def drag(self, box, holding=None):
        self.mouse.move(*self.at(*box[:2]))
        if holding:
            self.page.keyboard.down(holding)
        self.mouse.down()
        self.mouse.move(*self.at(*box[2:]), steps=3)
        self.mouse.up()
        if holding:
            self.page.keyboard.up(holding)

    def select(self, box):
        self.mouse.click(*self.at((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))

    def download(self, *buttons):
        with self.page.expect_download() as download:
            self.click(*buttons)
        return Path(download.value.path()).read_bytes()

    def examples(self):
        return self.http.get(f"/banks/{self.bank}").json()["examples"]

    def labels(self):
        return [example["label"] for example in self.examples()]

    def checked(self):
        return self.http.get(f"/banks/{self.bank}/checked").json()["checked"]

    def until(self, check):
        """Unlike `eventually`, it lets the routes that a test has set go on answering."""
        deadline = time.monotonic() + PATIENCE
        while not (result := check()):
            if time.monotonic() > deadline:
                pytest.fail(f"still false: line {check.__code__.co_firstlineno} of {check.__code__.co_filename}")
            self.page.wait_for_timeout(50)
        return result

    @contextmanager
    def routed(self, pattern, handler):
        self.page.route(pattern, handler)
        yield
        self.page.unroute(pattern, handler)

    def failing(self, pattern, status=None, detail="POST /some/route failed"):
        """With no status, nothing answers."""
        return self.routed(
            pattern, lambda route: route.fulfill(status=status, json={"detail": detail}) if status else route.abort()
        )

    @contextmanager
    def delayed(self, pattern):
        """Requests wait until the block ends. It gives the list of them."""
        waiting, is_open = [], False
        self.page.route(pattern, lambda route: route.continue_() if is_open else waiting.append(route))
        yield waiting
        is_open = True
        for route in waiting:
            with suppress(Error):  # The page may have given it up.
                route.continue_()
