"""Finding, keeping, rolling back and deleting sessions from the page."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from service.store.interface import Write
from service.store.sqlite import FILE_NAME, SqliteStore
from tests.dashboard.pages import (
    MARKUP,
    answer,
    button,
    expect_charted,
    figure,
    is_cut_off,
    listed,
    run_shown_commands,
)
from tests.dashboard.sessions import create, describe, send, wave


def tags(server, name):
    kept = server.http.get(f"/v1/sessions/{name}/snapshots").json()["snapshots"]
    return {snapshot["tag"]: snapshot["step"] for snapshot in kept}


def test_the_empty_page_gives_commands_that_work(start_server, visit):
    page = visit(start_server().url)
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()
    run_shown_commands(page.locator("#welcome-commands"))
    expect(listed(page)).to_have_text(["boiler"])
    expect(page.locator("#welcome")).to_be_hidden()
    listed(page).click()
    expect_charted(page, 1)


def test_keeping_rolling_back_and_discarding_ask_before_any_loss(server, name, visit):
    create(server, name, 100)
    page = visit(f"{server.url}/#{name}")
    page.get_by_label("Tag").fill("good")
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots")).to_contain_text("step 100")
    send(server, name, wave(50, 100))

    page.get_by_label("Tag").fill("good")
    button(page, "Keep snapshot").click()
    answer(page, "Cancel")
    for label in "Roll back: good", "Delete: good":
        button(page, label).click()
        answer(page, "Cancel")
    expect(figure(page, "Step")).to_have_text("150")
    assert tags(server, name) == {"good": 100}

    button(page, "Roll back: good").click()
    answer(page, "Roll back")
    expect(figure(page, "Step")).to_have_text("100")
    assert tags(server, name) == {"good": 100, "before-restore": 150}
    button(page, "Delete: good").click()
    answer(page, "Delete")
    expect(page.locator("#snapshots b")).to_have_text(["before-restore"])

    page.get_by_label("Tag").clear()
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots b")).to_have_count(2)
    page.get_by_label("Tag").fill("not a tag")
    button(page, "Keep snapshot").click()
    expect(page.locator("#toast")).to_contain_text("letters, digits and _ . : -")


def test_pausing_learning(server, name, visit):
    create(server, name)
    page = visit(f"{server.url}/#{name}")
    button(page, "Pause learning").click()
    expect(page.locator("#traits")).to_contain_text("learning paused")
    assert describe(server, name)["config"]["learning"] is False
    button(page, "Resume learning").click()
    expect(button(page, "Pause learning")).to_be_visible()
    assert describe(server, name)["config"]["learning"] is True


def test_finding_and_deleting_with_the_keyboard(server, name, visit):
    names = [f"{name}-key-{letter}" for letter in "ab"]
    for each in names:
        create(server, each)
    page = visit(server.url)
    expect(listed(page).first).to_be_visible()
    page.keyboard.type(f"/{name}-KEY")
    expect(listed(page)).to_have_text(names)
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=names[1])).to_be_visible()
    send(server, names[1], [1])
    expect(page.locator("#sessions a:focus")).to_contain_text(re.compile(r"step 1(?!\d)"))

    for refusal in "Escape", "Enter":
        button(page, "Delete").press("Enter")
        page.keyboard.press(refusal)
        expect(page.get_by_role("dialog")).to_be_hidden()
    assert describe(server, names[1])["step"] == 1
    button(page, "Delete").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(names[:1])
    assert server.http.get(f"/v1/sessions/{names[1]}").status_code == 404


def test_users_text_stays_text(server, name, visit):
    create(server, name, inputs=[MARKUP])
    page = visit(f"{server.url}/#{name}")
    expect(page.locator("#traits")).to_contain_text(f"inputs: {MARKUP}")
    expect(page.locator("#config")).to_contain_text(MARKUP)
    run_shown_commands(page.locator("#sample-commands pre"))
    expect_charted(page, 1)
    assert page.locator("img").count() == 1  # the logo


def test_a_narrow_screen_shows_the_list_or_the_session(server, name, visit):
    long_name = f"{name}-".ljust(128, "w")
    create(server, long_name, 50)
    page = visit(server.url, viewport={"width": 360, "height": 700})
    page.get_by_role("link", name="Sessions", exact=True).click()
    page.get_by_label("Search sessions").fill(long_name)
    expect(listed(page)).to_have_text([long_name])
    assert not is_cut_off(listed(page))
    listed(page).click()
    expect_charted(page, 50)
    expect(page.locator("#sidebar")).to_be_hidden()
    for part in "html", "main":
        assert page.locator(part).evaluate("box => box.scrollWidth") <= 360
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(listed(page)).to_be_visible()
    expect(page.locator("#session")).to_be_hidden()


def test_ten_thousand_sessions_are_paged_and_searched(start_server, visit):
    server = start_server()
    create(server, "sensor-00000", 3)
    server.stop()
    names = [f"sensor-{number:05}" for number in range(10_000)]
    with closing(SqliteStore(server.data)) as store:
        summary, checkpoint, _ = store.load(names[0])
        store.commit([Write(n, None, 1, summary.head, checkpoint=checkpoint) for n in names[1:]])
    page = visit(server.start().url)
    expect(page.locator("#count")).to_have_text("1–50 of 10,000")
    expect(listed(page)).to_have_text(names[:50])
    button(page, "Next").click()
    expect(listed(page)).to_have_text(names[50:100])
    button(page, "Previous").click()
    expect(listed(page)).to_have_text(names[:50])

    search = page.get_by_label("Search sessions")
    search.press_sequentially("999")
    expect(listed(page)).to_have_text([name for name in names if "999" in name])
    search.fill("%")
    expect(page.locator("#count")).to_have_text("0 of 10,000 match")
    search.fill("9876")
    search.press("Enter")
    expect(page.get_by_role("heading", name="sensor-09876")).to_be_visible()
    expect(figure(page, "Step")).to_have_text("3")


def test_a_damaged_session_says_so_and_can_be_deleted(start_server, visit):
    server = start_server()
    create(server, "broken", 5)
    create(server, "sound", 9)
    server.stop()
    with closing(sqlite3.connect(server.data / FILE_NAME)) as db, db:
        db.execute("UPDATE sessions SET config = '{' WHERE name = 'broken'")
    page = visit(f"{server.start().url}/#broken")
    expect(page.locator("#damage")).to_contain_text("is damaged")
    expect(page.locator("#sessions a").first).to_contain_text("damaged")
    button(page, "Delete").click()
    answer(page, "Delete")
    expect(listed(page)).to_have_text(["sound"])


def test_enter_opens_the_session_of_exactly_that_name(server, name, visit):
    for each in f"demo-{name}", name:
        create(server, each)
    page = visit(server.url)
    page.get_by_label("Search sessions").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(name)


def test_an_address_opens_the_name_that_it_spells_or_none(server, name, visit):
    create(server, name, 5)
    create(server, f"{name}:line-2", 7)
    page = visit(f"{server.url}/#{name}%3Aline-2")
    expect_charted(page, 7)
    for wrong in f"{name}/history", f"{name}%", "..":
        page.goto(f"{server.url}/#{name}")
        expect_charted(page, 5)
        page.goto(f"{server.url}/#{wrong}")
        expect(page.locator("#unavailable")).to_contain_text("letters, digits")
        expect(page.locator("#session")).to_be_hidden()


def test_the_example_commands_warn_that_they_fix_the_inputs_and_stay_at_hand(server, name, visit):
    create(server, name)
    page = visit(f"{server.url}/#{name}")
    commands, warning = page.locator("#sample-commands pre"), page.get_by_text("inputs for good")
    expect(warning).to_be_visible()
    expect(commands).to_have_count(2)
    run_shown_commands(commands.last)
    expect(warning).to_be_hidden()
    assert describe(server, name)["config"]["inputs"] == ["rpm", "valve"]

    page.reload()
    page.get_by_text("Send a sample").click()
    run_shown_commands(commands)
    expect_charted(page, 2)


def test_a_rollback_names_the_step_that_it_reached(server, name, visit):
    create(server, name, 10)
    server.http.put(f"/v1/sessions/{name}/snapshots/good").raise_for_status()
    page = visit(f"{server.url}/#{name}")
    button(page, "Roll back: good").click()
    expect(page.get_by_role("dialog")).to_contain_text("step 10")
    send(server, name, wave(5, 10))
    server.http.put(f"/v1/sessions/{name}/snapshots/good").raise_for_status()
    answer(page, "Roll back")
    expect(page.locator("#toast")).to_have_text("Rolled back to step 15")
