"""What is stored is what the user meant, and no more."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.server.page.visitor import EMPTY_SPOT, TEACH
from tests.support.pictures import BLUE_BOX, MARKS, RED, RED_BOX, SMALL_RED_BOX, encoded, near, scene


def test_one_box_finds_the_rest_and_its_name_stays_text(user):
    name = "<img src=x onerror=alert(1)>"
    user.open()
    user.drag(RED_BOX)
    user.type(f"{name}\n")
    expect(user.total).to_have_text("2")
    expect(user.page.locator(".label .name")).to_have_text(name)
    expect(user.page.locator(".example img")).to_have_count(1)
    assert [(e["label"], e["box"]) for e in user.examples()] == [(name, pytest.approx(RED_BOX, abs=0.5))]


def test_corrections_reach_the_bank_when_the_photo_is_checked(user):
    user.open_taught()
    user.select(SMALL_RED_BOX)
    user.press("Delete")
    user.select(RED_BOX)
    user.drag([30, 40, 36, 44])
    user.drag([56, 64, 60, 68])
    user.press("Control+Shift+ArrowDown")
    user.press("Control+Shift+ArrowDown")
    user.press("2")
    user.select(BLUE_BOX)
    user.press("Backspace")
    user.click("Undo", "Undo", "Redo")
    expect(user.total).to_have_text("2")
    user.reload()
    user.sees_photo("tray.png")
    expect(user.badge).to_have_text("Edited")
    assert (user.checked(), len(user.examples())) == ([], 2)
    user.press("c")
    expect(user.cards).to_contain_text("Checked")
    (check,) = user.checked()
    assert (check["source"], [box["label"] for box in check["boxes"]]) == ("tray.png", ["blue", "blue"])
    assert sorted(box["box"] for box in check["boxes"]) == near([[16, 24, 60, 70], BLUE_BOX])
    user.click("Undo")
    expect(user.badge).to_have_text("Edited")
    expect(user.total).to_have_text("2")
    assert user.checked() == []
    user.click("Discard my edits")
    expect(user.total).to_have_text("3")


def test_undo_takes_back_only_the_box_being_saved(user):
    user.open_taught()
    with user.page.expect_response(lambda reply: reply.request.method == "DELETE"), user.delayed(TEACH) as waiting:
        user.drag(SMALL_RED_BOX)
        user.until(lambda: waiting)
        for _ in range(5):
            user.page.keyboard.down("z")
        user.page.keyboard.up("z")
        user.press("Control+z")
    assert [example["box"] for example in user.examples()] == [RED_BOX, BLUE_BOX]
    user.press("y")
    user.until(lambda: len(user.examples()) == 3)


def test_stray_gestures_make_no_box(user):
    user.open_taught()
    x, y = user.at(*EMPTY_SPOT[:2])
    for key in ("Alt", "Shift"):
        user.page.keyboard.down(key)
        user.mouse.move(x, y)
        user.mouse.down()
        user.mouse.move(x + 6, y + 6)
        user.mouse.up()
        user.page.keyboard.up(key)
    user.mouse.down()
    user.mouse.move(x + 80, y + 80)
    user.press("Escape")
    user.mouse.move(x + 90, y + 90)
    user.mouse.up()
    user.drag([20, -8, 60, -1])
    user.click("Click to box")
    user.mouse.click(*user.at(80, -5))
    user.click("Draw")
    user.page.get_by_label("Outline each object").check()
    user.drag(EMPTY_SPOT, holding="Space")
    expect(user.page.get_by_label("Outline each object")).to_be_checked()
    user.click("Fit")
    user.page.get_by_label("Quality").focus()
    user.drag(EMPTY_SPOT, holding="Space")
    expect(user.badge).to_have_text("Found")
    expect(user.button("Undo")).to_be_disabled()
    assert len(user.examples()) == 2


def test_a_drawn_negative_counts_against_the_box_under_it(user):
    user.open_taught()
    user.press("1")
    user.drag([96, 26, 144, 94], holding="Shift")
    user.drag(EMPTY_SPOT, holding="Shift")
    user.until(lambda: [e["label"] for e in user.examples() if e["negative"]] == ["blue", None])


def test_a_box_is_kept_however_its_name_ends(user):
    user.open()
    user.drag(RED_BOX)
    user.type("red")
    user.mouse.click(*user.at(80, 10))
    expect(user.badge).to_have_text("Found")
    user.click("New label")
    user.drag(BLUE_BOX)
    user.type("oops")
    user.press("Escape")
    user.press("c")
    expect(user.page.locator(".notice")).to_contain_text("no name yet")
    user.type("blue")
    user.click("Gallery")
    user.until(lambda: user.labels() == ["red", "blue"])
    assert user.checked() == []


def test_a_label_renamed_elsewhere_is_followed(user):
    user.open_taught(MARKS[:1])
    with user.delayed("**/banks?*"):
        user.http.patch(f"/banks/{user.bank}/labels/0", json={"name": "crimson"})
        user.drag(SMALL_RED_BOX)
    user.until(lambda: len(user.examples()) == 2)
    assert user.labels() == ["crimson", "crimson"]


@pytest.mark.parametrize("kind", ["WEBP", "TIFF", "HEIF"])
def test_a_turned_photo_is_shown_as_the_server_sees_it(user, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    user.open(encoded(scene().transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes()), f"turned.{kind}")
    shown = user.page.locator("canvas.photo").evaluate(
        """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data].slice(0, 3);
        }""",
        list(user.at(30, 40)),
    )
    assert shown == pytest.approx(RED, abs=25)
    user.click("Click to box")
    user.select(RED_BOX)
    user.page.get_by_label("Name of this object").fill("red")
    user.press("Enter")
    assert user.until(user.examples)[0]["box"] == pytest.approx(RED_BOX, abs=2)


def test_crops_and_arrows_begin_with_the_least_sure(user):
    user.open_taught()
    user.press("g")
    scores = user.page.locator(".crop-grid .tile small")
    expect(scores).to_have_count(2)
    least, most = scores.all_text_contents()
    assert float(least) < float(most)
    user.press("ArrowDown")
    user.press("x")
    expect(scores).to_have_count(1)
    (negative,) = user.until(lambda: [example for example in user.examples() if example["negative"]])
    assert (negative["label"], negative["box"]) == ("red", near(SMALL_RED_BOX))


def test_a_photo_checked_elsewhere_with_500_boxes_is_reopened_and_replaced(user):
    boxes = [[x, y, x + 60, y + 60] for x in range(20, 2500, 100) for y in range(20, 2000, 100)]
    marks, photo = [{"label": "cell", "box": box} for box in boxes], encoded(scene(size=(2600, 2100)))
    user.taught_elsewhere(marks, photo, complete=True, source="plate.png", region="[0, 0, 2550, 2050]")
    user.page.get_by_text("1 checked photo").click()
    user.page.get_by_role("button", name="plate.png").click()
    user.sees_photo("plate.png")
    user.press("g")
    expect(user.page.locator(".crop-grid .tile")).to_have_count(500)
    user.press("ArrowDown")
    user.press("Delete")
    expect(user.total).to_have_text("499")
    user.press("c")
    expect(user.cards).to_contain_text("Checked")
    (check,) = user.checked()
    assert ([box["box"] for box in check["boxes"]], check["region"]) == (boxes[1:], [0, 0, 2550, 2050])


def test_on_a_phone_one_finger_draws_and_two_zoom(visit, server, bank):
    user = visit(server, bank, viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    screen = user.page.context.new_cdp_session(user.page)

    def touch(*moments):
        for index, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if index else "touchStart"
            points = [dict(zip("xy", user.at(*finger), strict=True), id=id) for id, finger in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    user.open()
    fitted = user.page.locator(".zoom").text_content()
    touch([(70, 50)], [(60, 40)], [(60, 40), (90, 70)], [(30, 20), (130, 100)])
    expect(user.page.locator(".zoom")).not_to_have_text(fitted)
    expect(user.button("Undo")).to_be_disabled()
    user.button("Fit").tap()
    expect(user.page.locator(".zoom")).to_have_text(fitted)
    touch([RED_BOX[:2]], [(30, 40)], [RED_BOX[2:]])
    user.page.get_by_label("Name of this object").fill("red")
    user.press("Enter")
    expect(user.total).to_have_text("2")
    assert [example["box"] for example in user.examples()] == near([RED_BOX])
    assert user.page.evaluate("document.documentElement.scrollWidth") == 375
