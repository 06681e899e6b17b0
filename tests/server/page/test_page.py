import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pictures import RED_BOX, SCENE, add, parting_threshold
from tests.support.processes import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, errors = context.new_page(), []
        page.addresses = []
        page.on("request", lambda request: page.addresses.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []
    assert all(address.startswith(("http://127.0.0.1", "blob:", "data:")) for address in page.addresses)


def open_image(page, data=SCENE, name="tray.png"):
    page.set_input_files("#files", {"name": name, "mimeType": "image/png", "buffer": data})


def on_screen(page, x, y):
    frame = page.locator("#canvas").bounding_box()
    scale = 0.96 * min(frame["width"] / 160, frame["height"] / 120)
    return frame["x"] + frame["width"] / 2 + (x - 80) * scale, frame["y"] + frame["height"] / 2 + (y - 60) * scale


def test_draw_name_correct_and_export(page, start):
    server, name = start(), "<img src=x onerror=alert(1)>"
    page.goto(server.url)
    open_image(page)
    expect(page.locator("#welcome")).to_be_hidden()
    page.mouse.move(*on_screen(page, *RED_BOX[:2]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *RED_BOX[2:]))
    page.mouse.up()
    expect(page.locator("#status")).to_contain_text("Type a name")
    page.keyboard.type(f"{name}\n")
    expect(page.locator("#counts")).to_have_text(f"{name}2")
    assert server.http.get("/banks/my-objects").json()["examples"][0]["box"] == pytest.approx(RED_BOX, abs=0.5)

    page.addresses.clear()
    page.locator("#threshold").fill(f"{parting_threshold(server.http, 'my-objects'):g}")
    expect(page.locator("#total")).to_have_text("1")
    assert not [address for address in page.addresses if "detect" in address]

    page.locator("#threshold").fill("0.15")
    page.mouse.click(*on_screen(page, 68, 88))
    page.click("#wrong")
    expect(page.locator(".example b")).to_have_text("not this")
    expect(page.locator("#total")).to_have_text("0")
    page.keyboard.press("z")
    expect(page.locator("#total")).to_have_text("2")
    page.mouse.click(*on_screen(page, 68, 88))
    page.keyboard.press("e")
    expect(page.locator(".example img[src]")).to_have_count(2)
    page.locator(".example button").first.click()
    expect(page.locator(".example")).to_have_count(1)
    with page.expect_download() as download:
        page.click("#export")
    assert download.value.suggested_filename == "my-objects.vino"


def test_keys_errors_and_curl(page, start):
    server = start(api_keys="ann:secret")
    add(server.client("secret"), "my-objects")
    page.goto(server.url)
    page.fill("#key", "secret")
    page.keyboard.press("Enter")
    expect(page.locator(".example img[src]")).to_have_count(2)
    open_image(page, b"junk")
    expect(page.locator("#error")).to_contain_text("cannot show tray.png")
    open_image(page, name="it's $(here).png")
    expect(page.locator("#total")).to_have_text("3")
    page.click("#show-curl")
    expect(page.locator("#curl")).to_contain_text("""-F 'image=@"it'\\''s $(here).png"'""")
    expect(page.locator("#curl")).not_to_contain_text("secret")


def test_the_sample_fills_a_bank(page, start):
    page.goto(start().url)
    page.click("#sample")
    expect(page.locator(".example img[src]")).to_have_count(6)
    expect(page.locator("#images button")).to_have_count(2)


def test_the_api_docs_send_a_detection(page, server, bank):
    add(server.http, bank)
    page.goto(f"{server.url}/docs")
    page.locator(".opblock-summary", has_text="/detect").click()
    page.set_input_files(".opblock input[type=file]", {"name": "tray.png", "mimeType": "image/png", "buffer": SCENE})
    page.fill("tr[data-property-name=bank] input[type=text]", bank)
    page.click("button.execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"red": 2')
