"""From a folder to counts that can be trusted."""

import csv
import io
import json

from playwright.sync_api import expect

from tests.server.page.visitor import DETECT, EMPTY_SPOT
from tests.support.pictures import BLUE_BOX, MARKS, RED_BOX, SCENE, SMALL_RED_BOX, add, encoded, scene


def test_a_folder_is_counted_and_downloaded(user, tmp_path):
    user.taught_elsewhere([{"label": "=red,1", "box": RED_BOX}, {"label": "blue", "box": BLUE_BOX}])
    (tmp_path / "day 2").mkdir()
    files = {"@a.png": SCENE, "day 2/b.png": SCENE, "c.png": b"junk", "d.jpg": b"", "notes.txt": b"", ".hidden": b""}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    expect(user.page.locator(".welcome")).to_be_visible()
    screen, dragged = (
        user.page.context.new_cdp_session(user.page),
        {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1},
    )
    for kind in ("dragEnter", "dragOver", "drop"):
        screen.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 200, "data": dragged})
    expect(user.cards).to_have_count(2)
    with user.page.expect_file_chooser() as chooser:
        user.click("Add photos", "A folder")
    chooser.value.set_files(tmp_path)  # The same again, which adds nothing.
    expect(user.page.locator(".notice")).to_contain_text("1 file that is not a photo: notes.txt")
    expect(user.page.locator(".search-line")).to_have_text("6 objects in 2 photos.")
    expect(user.page.locator(".note.bad")).to_contain_text("c.png: It is not a JPEG")
    expect(user.page.locator(".note.bad")).to_contain_text("d.jpg: The file is empty.")

    user.cards.first.click()
    user.sees_photo("@a.png")
    user.drag(EMPTY_SPOT)
    user.select(EMPTY_SPOT)
    user.click("Example", "Check and next")
    user.sees_photo("day 2/b.png")
    user.page.go_back()
    expect(user.cards.locator(".badge")).to_have_text(["Checked", "Found"])
    header, *rows = csv.reader(io.StringIO(user.download("Download", "Counts").decode("utf-8-sig")))
    assert header == ["file", "'=red,1", "blue", "total", "truncated", "status", "doubt", "error"]
    assert rows[0][:6] == ["'@a.png", "3", "1", "4", "false", "checked"]
    assert [(row[0], row[3] == "", row[5]) for row in rows[1:]] == [
        ("c.png", True, "unreadable"),
        ("d.jpg", True, "unreadable"),
        ("day 2/b.png", False, "found"),
    ]
    coco = json.loads(user.download("Download", "Boxes"))
    assert [(image["file_name"], image["width"]) for image in coco["images"]] == [("@a.png", 160), ("day 2/b.png", 160)]
    (drawn,) = [box for box in coco["annotations"] if not box["model_labelled"]]
    assert ([round(value) for value in drawn["bbox"]], drawn["image_id"]) == ([4, 80, 30, 32], 1)


def test_checking_goes_by_doubt_and_ends_in_a_report(user):
    found = {"revision": user.taught_elsewhere()["bank"]["revision"], "provisional": False}
    boxes = [
        {"label_id": id, "score": 0.9, "box": box} for id, box in ((0, RED_BOX), (0, SMALL_RED_BOX), (1, BLUE_BOX))
    ]
    with user.delayed(DETECT) as waiting:
        user.drop({f"tray-{number}.png": encoded(scene(shade=100 + number)) for number in (1, 2, 3, 4)})
        for doubt in (0.1, 3, 2, 5):
            result = {"detections": boxes, "doubt": doubt, "truncated": False}
            user.until(lambda: waiting).pop().fulfill(json=found | {"results": [result]})
        user.page.get_by_label("Order").select_option("doubt")
        expect(user.cards).to_contain_text([f"tray-{number}.png" for number in (4, 2, 3, 1)])
        user.click("Open the most doubtful")
        for number in (4, 2, 3):
            user.sees_photo(f"tray-{number}.png")
            user.press("c")
    expect(user.page.locator(".figures[data-current=true]")).to_contain_text("It finds 100% of the objects.")
    assert sorted(check["source"] for check in user.checked()) == ["tray-2.png", "tray-3.png", "tray-4.png"]


def test_a_fit_shows_its_progress_and_blocks_nothing(user):
    fitting = {"status": 503, "headers": {"Retry-After": "1"}, "json": {"progress": {"done": 40, "total": 100}}}
    user.page.route("**/report", lambda route: route.fulfill(**fitting))
    user.taught_elsewhere()
    user.open()
    expect(user.page.locator(".fitting")).to_contain_text("40%")
    user.drag(EMPTY_SPOT)
    user.until(lambda: len(user.examples()) == 3)
    expect(user.page.locator(".link")).to_be_hidden()


def test_a_check_does_not_vouch_for_a_later_label(user):
    user.open_taught(MARKS[:1])
    user.press("c")
    expect(user.cards).to_contain_text("Checked")
    add(user.http, user.bank, MARKS[1:], encoded(scene(shade=100)))
    expect(user.cards).to_contain_text("Has a new label")
    expect(user.cards.locator(".total")).to_have_text("3")


def test_the_sample_stays_apart(user):
    user.click("Try the sample")
    expect(user.cards).to_have_count(6)
    user.until(lambda: user.http.get("/banks/vino-sample").json().get("example_count") == 6)
    user.open(name="mine.png")
    expect(user.banks).to_have_value(user.bank)
    assert user.examples() == []
    user.http.delete("/banks/vino-sample")
