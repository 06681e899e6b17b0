"""When things go wrong, nothing is lost and nothing false is shown."""

from playwright.sync_api import expect

from tests.server.page.visitor import DETECT, TEACH
from tests.support.pictures import RED_BOX, SCENE, SMALL_RED_BOX, add, detect


def test_a_box_outlives_an_outage_and_a_reload(user):
    link = user.page.locator(".link")
    user.open()
    with user.failing(lambda address: "/banks" in address and "/page/" not in address):
        user.drag(RED_BOX)
        user.type("red\n")
        expect(link).to_contain_text("does not answer")
        user.reload()
        expect(link).to_contain_text("does not answer")
    expect(user.total).to_have_text("2")
    expect(link).to_be_hidden()
    assert user.labels() == ["red"]


def test_a_refused_box_is_kept_for_another_try(user):
    user.open_taught()
    with user.failing(TEACH, 413, "over the limit of 2 examples a bank (VINO_MAX_EXAMPLES); delete some"):
        user.drag(SMALL_RED_BOX)
        expect(user.badge).to_have_text("Not saved")
    expect(user.page.get_by_role("alert")).to_contain_text("over this server's limit of 2 examples a bank.")
    user.click("Try again")
    user.until(lambda: len(user.examples()) == 3)


def test_a_box_whose_reply_was_lost_can_be_undone(user):
    def lose_the_reply(route):
        add(user.http, user.bank, [{"label": "red", "box": least_sure["box"]}], SCENE, source="tray.png")
        route.abort()

    user.open_taught()
    *_, least_sure = detect(user.http, user.bank).json()["results"][0]["detections"]
    with user.routed(TEACH, lose_the_reply):
        user.select(SMALL_RED_BOX)
        user.press("e")
        user.until(lambda: len(user.examples()) == 3)
        user.press("z")
        user.until(lambda: len(user.examples()) == 2)


def test_an_old_count_is_never_shown_as_current(user):
    user.open_taught()
    with user.failing(DETECT, 429):
        user.page.get_by_label("Quality").select_option("fast")
        expect(user.page.locator(".link")).to_contain_text("busy")
        expect(user.badge).to_have_text("Out of date")
    expect(user.badge).to_have_text("Found")
    with user.failing(DETECT, 500):
        user.page.get_by_label("Quality").select_option("auto")
        expect(user.badge).to_have_text("Search failed")
    expect(user.total).not_to_have_text("3")
    expect(user.page.locator("body")).not_to_contain_text("/some/route")
    user.click("Try again")
    expect(user.total).to_have_text("3")


def test_a_slow_or_failed_switch_shows_nothing_of_the_last_bank(user):
    other, body = f"{user.bank}-other", user.page.locator("body")
    add(user.http, other, [{"label": "washer", "box": RED_BOX}])
    user.open_taught()
    with user.delayed(f"**/banks/{other}?*") as waiting:
        user.banks.select_option(other)
        expect(body).to_contain_text("Opening the bank")
        expect(user.page.locator(".label, .total")).to_have_count(0)
        user.until(lambda: waiting).pop().fulfill(status=500, body="<html>")
        expect(body).to_contain_text("This bank cannot be opened. The server failed.")
    expect(user.page.locator(".label .name")).to_have_text(["washer"])


def test_each_key_sees_only_its_own(visit, start):
    server = start(api_keys="ann:secret,bob:other")
    add(server.client("secret"), "anns-parts")
    user, name = visit(server), "it's $(here).png"
    body = user.page.locator("body")

    def sees_nothing_of_anns():
        expect(body).not_to_contain_text("anns-parts")
        expect(user.page.locator(".label, .example, .card, canvas")).to_have_count(0)

    user.answer("wrong")
    expect(user.dialog.get_by_role("alert")).to_have_text("The server does not accept that key.")
    user.answer("secret")
    user.open(name=name)
    expect(user.total).to_have_text("3")
    user.click("Bank actions", "Use it from a script")
    expect(user.dialog).to_contain_text("""-F 'image=@"it'\\''s $(here).png"'""")
    expect(user.dialog).not_to_contain_text("secret")
    user.click("Close", "API key")
    user.answer("other")
    expect(user.page.locator(".welcome")).to_be_visible()
    sees_nothing_of_anns()
    user.click("API key")
    user.answer("secret")
    user.sees_photo(name)
    with user.failing("**/banks?*", 401):
        expect(user.dialog).to_be_visible()
    sees_nothing_of_anns()
    user.answer("secret")
    user.sees_photo(name)
    user.click("API key")
    user.answer("")
    expect(body).to_contain_text("needs an API key")
    sees_nothing_of_anns()
