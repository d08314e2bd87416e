"""The first screen, and alarms on a session's page."""

import re

from playwright.sync_api import expect

from tests.dashboard.pages import answer, button, expect_charted, legend, point_at
from tests.dashboard.sessions import WATCHED, create, describe, run, send


def alarms(server, **query):
    return server.http.get("/v1/alarms", params=query).json()["alarms"]


def test_an_alarm_is_seen_opened_and_accepted(start_server, visit):
    server = start_server()
    create(server, "pump", **WATCHED)
    run(server, "pump", 400)
    page = visit(server.url)
    verdict, active = page.locator("#verdict h1"), page.locator("#active-alarms li")
    expect(verdict).to_have_text("No active alarms")

    run(server, "pump", 500, offset=3)
    expect(verdict).to_have_text("1 active alarm")
    expect(page).to_have_title("(1) kafserve")
    expect(page.locator("#sessions")).to_contain_text("departure alarm")
    [alarm] = alarms(server)
    expect(active).to_contain_text(alarm["text"])

    active.get_by_role("link").click()
    began = alarm["began"]["step"]
    expect_charted(page, began + 100)
    expect(page.locator("#link")).to_have_text("Frozen")
    shade = page.locator(".shade.alarmed")
    expect(shade).to_have_text("departure")
    assert shade.evaluate("({ style }) => [style.left, style.width]") == ["50%", "50%"]
    point_at(page, 0.75)
    expect(legend(page, "Note")).to_contain_text("departure alarm")
    button(page, "Resume").click()
    page.locator("#own-active-alarms a").click()
    expect(page.locator("#link")).to_have_text("Frozen")

    page.get_by_role("link", name=re.compile("^Alarms")).click()
    button(active, "Accept as normal: pump").click()
    answer(page, "Accept")
    expect(verdict).to_have_text("No active alarms")
    expect(page.locator("#recent-alarms")).to_contain_text("pump")
    assert alarms(server, active=True) == []

    server.kill()
    expect(verdict).to_have_text("Alarms unknown")
    expect(page).to_have_title("(?) kafserve")


def test_an_alarm_from_before_a_rollback_is_not_shown_on_the_new_steps(server, name, visit):
    create(server, name, **WATCHED)
    run(server, name, 400)
    server.http.put(f"/v1/sessions/{name}/snapshots/sound").raise_for_status()
    run(server, name, 100, offset=3)
    server.http.post(f"/v1/sessions/{name}/snapshots/sound/restore").raise_for_status()
    run(server, name, 150)
    page = visit(f"{server.url}/#{name}")
    page.locator("#own-past-alarms a").click()
    expect(page.locator("#chart-notice")).to_contain_text("no longer holds that moment")
    expect_charted(page, 550)
    expect(page.locator(".shade")).to_have_count(0)


def test_a_silence_is_listed_and_shaded(server, name, visit):
    create(server, name, every=0.1, alarm=True)
    send(server, name, range(50), t=[1_700_000_000 + step / 10 for step in range(50)])
    page = visit(f"{server.url}/#{name}")
    expect(page.locator("#own-active-alarms .kind")).to_have_text("silent")
    expect(page.locator(".shade.alarmed")).to_have_text("silent")
    expect(page.get_by_text("Accept as normal")).to_have_count(0)


def test_the_form_and_the_page_turn_alarms_on_and_off(server, name, visit):
    page = visit(server.url)
    button(page, "New session").click()
    dialog = page.locator("#create-dialog")
    dialog.get_by_label("Name", exact=True).fill(name)
    dialog.locator("[name=every]").fill("5 m")
    dialog.locator("[name=alarm]").select_option("departure")
    dialog.locator("[name=sensitivity]").fill("2")
    answer(page, "Create")
    expect(page.locator("#traits")).to_contain_text("every 5 min")
    config = describe(server, name)["config"]
    assert (config["every"], config["alarm"]) == (300, {"sensitivity": 2, "baseline": 400})

    button(page, "Turn alarms off").click()
    answer(page, "Turn off")
    button(page, "Turn alarms on").click()
    expect(button(page, "Turn alarms off")).to_be_visible()
    assert describe(server, name)["config"]["alarm"] == {"sensitivity": 1, "baseline": None}
