"""Banks, their labels and their settings."""

from playwright.sync_api import expect

from tests.support.pictures import SCENE, add, parting_threshold


def test_create_export_import_and_delete(user, tmp_path):
    user.taught_elsewhere()
    expect(user.page.locator(".label")).to_have_count(2)
    (tmp_path / "good.vino").write_bytes(user.download("Bank actions", "Export this bank"))
    (tmp_path / "bad.vino").write_bytes(b"{")
    user.click("Bank actions", "New bank")
    for name, refusal in (("my parts", "no spaces"), (user.bank, "already")):
        user.answer(name)
        expect(user.dialog.get_by_role("alert")).to_contain_text(refusal)
    user.answer(f"{user.bank}-new")
    expect(user.banks).to_have_value(f"{user.bank}-new")
    assert user.http.get(f"/banks/{user.bank}-new").is_success

    for file in ("bad.vino", "good.vino"):
        with user.page.expect_file_chooser() as chooser:
            user.click("Bank actions", "Import a bank")
        chooser.value.set_files(tmp_path / file)
        user.answer(f"{user.bank}-copy")
        if file == "bad.vino":
            expect(user.dialog.get_by_role("alert")).to_have_text("That file is not a whole bank exported from VINO.")
            user.click("Cancel")
    expect(user.page.locator(".example img")).to_have_count(2)
    user.click("Bank actions", "Delete this bank", "Delete")
    expect(user.banks).not_to_have_value(f"{user.bank}-copy")
    assert [user.http.get(f"/banks/{user.bank}{end}").status_code for end in ("", "-copy")] == [200, 404]


def test_examples_and_labels_are_tidied(user):
    names = user.page.locator(".label .name")
    user.open_taught()
    user.click("Delete this example")
    expect(names).to_have_text(["red"])
    user.page.locator(".notice").get_by_text("Undo").click()
    expect(names).to_have_text(["red", "blue"])
    user.click("Actions for red", "Rename")
    user.answer("blue")
    expect(user.dialog.get_by_role("alert")).to_contain_text("choose Merge")
    user.answer("part")
    expect(names).to_have_text(["part", "blue"])
    user.click("Actions for blue", "Merge into", "Merge")
    expect(names).to_have_text(["part"])
    assert user.labels() == ["part", "part"]
    user.click("Actions for part", "Delete label", "Delete")
    expect(user.badge).to_have_text("Not searched")
    assert user.examples() == []


def test_settings_belong_to_their_bank(user):
    slider, quality = user.page.get_by_label("Threshold"), user.page.get_by_label("Quality")
    add(user.http, f"{user.bank}-other")
    user.http.patch(f"/banks/{user.bank}-other/labels/0", json={"threshold": 0.95})
    user.open_taught()
    threshold = parting_threshold(user.http, user.bank)
    slider.fill(f"{threshold:g}")
    expect(user.total).to_have_text("2")
    user.until(lambda: user.http.get(f"/banks/{user.bank}").json()["labels"][0]["threshold"] == threshold)
    quality.select_option("fast")
    user.banks.select_option(f"{user.bank}-other")
    expect(slider).to_have_value("0.95")
    expect(quality).to_have_value("auto")
    user.banks.select_option(user.bank)
    user.sees_photo("tray.png")
    user.reload()
    expect(slider).to_have_value(f"{threshold:g}")
    expect(quality).to_have_value("fast")
    expect(user.total).to_have_text("2")
    slider.evaluate("slider => { slider.value = 0.15; slider.dispatchEvent(new Event('input')) }")
    expect(user.total).to_have_text("3")
    user.click("Reset")
    user.until(lambda: user.http.get(f"/banks/{user.bank}").json()["labels"][0]["threshold"] is None)
    expect(user.total).to_have_text("3")


def test_a_second_tab_takes_the_bank_over(user):
    user.open()
    other = user.page.context.new_page()
    other.goto(user.page.url)
    expect(user.page.locator("main")).to_contain_text("open in another tab")
    user.click("Use it here")
    user.sees_photo("tray.png")
    expect(other.locator("main")).to_contain_text("open in another tab")


def test_the_api_docs_send_a_detection(user):
    add(user.http, user.bank)
    page = user.page
    page.get_by_text("API docs").click()
    page.locator(".opblock-summary", has_text="/detect").click()
    page.set_input_files(".opblock input[type=file]", {"name": "tray.png", "mimeType": "image/png", "buffer": SCENE})
    page.fill("tr[data-property-name=bank] input[type=text]", user.bank)
    page.click("button.execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"red": 2')
