"""Listing, creating and deleting sources."""

from playwright.sync_api import expect

from tests.dashboard.pages import MARKUP, answer, button, listed, run_shown_commands


def test_a_source_is_created_fed_and_deleted(start_server, visit):
    server = start_server()
    page = visit(server.url)
    page.get_by_role("link", name="Sources").click()
    expect(page.get_by_text("There are no sources yet")).to_be_visible()
    button(page, "New source").click()
    dialog = page.get_by_role("dialog")
    typed = {"source": "plant", "targets": "power", "inputs": "rpm, valve", "topic": "plant/+"}
    for key, text in typed.items():
        dialog.locator(f"[name={key}]").fill(text)
    dialog.locator("[name=alarm]").select_option("unusual")
    answer(page, "Create")

    card = page.locator("#source-list li")
    chips = ["targets: power", "inputs: rpm, valve", "topic: plant/+", "alarms on"]
    expect(card.locator(".chip")).to_have_text(chips)
    card.get_by_text("Send a message").click()
    run_shown_commands(card.locator("pre"))
    expect(card).to_contain_text("1 session · 1 message · 0 rejected")
    card.get_by_role("link", name="1 session").click()
    expect(page.get_by_label("Search sessions")).to_have_value("plant.")
    expect(listed(page)).to_have_text(["plant.device-1.power"])

    page.go_back()
    server.http.post("/v1/sources/plant/device-1", json={"power": 1, "t": MARKUP})
    error = server.http.get("/v1/sources/plant").json()["last_error"]["message"]
    assert "<img" in error
    expect(card.locator(".problem")).to_contain_text(error)
    assert page.locator("img").count() == 1  # the logo

    button(card, "Delete: plant").click()
    answer(page, "Delete")
    expect(card).to_have_count(0)
    assert server.http.get("/v1/sources/plant").status_code == 404
