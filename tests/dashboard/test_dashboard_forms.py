"""Creating sessions, and what forms and buttons do when they are hurried, slow or wrong."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import answer, button, hold
from tests.dashboard.sessions import create, describe


@pytest.fixture
def page(server, visit):
    return visit(server.url)


def new_session(page, name):
    button(page, "New session").click()
    dialog = page.locator("#create-dialog")
    dialog.get_by_label("Name", exact=True).fill(name)
    return dialog


def field(dialog, name):
    return dialog.locator(f"[name={name}], [data-parameter={name}]")


def exists(server, name):
    return server.http.get(f"/v1/sessions/{name}").status_code == 200


def test_creating_a_session(server, name, page):
    dialog = new_session(page, name)
    field(dialog, "inputs").fill("rpm, oil temp")
    field(dialog, "coverage").fill("99.9")
    dialog.get_by_text("Algorithm and parameters").click()
    field(dialog, "lags").fill("1, 24")
    field(dialog, "algorithm").select_option("qklms")
    field(dialog, "kernel").select_option("laplacian")
    field(dialog, "step_size").fill("-1")
    button(dialog, "Create").click()
    expect(dialog.get_by_role("alert")).to_have_text("step_size should be greater than 0")
    assert not exists(server, name)

    field(dialog, "step_size").fill("0.25")
    answer(page, "Create")
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    config = describe(server, name)["config"]
    assert (config["algorithm"], config["coverage"]) == ("qklms", 0.999)
    assert (config["inputs"], config["lags"]) == (["rpm", "oil temp"], [1, 24])
    assert (config["params"]["kernel"], config["params"]["step_size"]) == ("laplacian", 0.25)


def test_a_space_between_inputs_is_not_guessed_at(server, name, page):
    dialog = new_session(page, name)
    field(dialog, "inputs").fill("rpm valve")
    button(dialog, "Create").click()
    expect(field(dialog, "inputs")).to_be_focused()
    assert "commas" in field(dialog, "inputs").evaluate("input => input.validationMessage")
    assert not exists(server, name)

    field(dialog, "inputs").fill("oil temp,")
    expect(dialog.locator("output")).to_have_text("1 name: “oil temp”")
    answer(page, "Create")
    assert describe(server, name)["config"]["inputs"] == ["oil temp"]


def test_a_bad_number_that_is_folded_away_is_shown(name, page):
    dialog = new_session(page, name)
    dialog.get_by_text("Algorithm and parameters").click()
    field(dialog, "algorithm").select_option("qklms")
    field(dialog, "step_size").press_sequentially("1e")
    dialog.get_by_text("Algorithm and parameters").click()
    button(dialog, "Create").click()
    expect(field(dialog, "step_size")).to_be_focused()


def test_a_download_starts_another_session(server, name, page, tmp_path):
    create(server, name, 60)
    page.goto(f"{server.url}/#{name}")
    with page.expect_download() as download:
        button(page, "Download").click()
    snapshot = server.http.get(f"/v1/sessions/{name}/snapshot").json()
    assert download.value.suggested_filename == f"{name}.json"
    assert json.loads(download.value.path().read_text()) == snapshot

    (tmp_path / "readings.csv").write_text("t,d\n1,2\n")
    dialog = new_session(page, name)
    for file, complaint in (
        (tmp_path / "readings.csv", "This file is not a snapshot."),
        (download.value.path(), "That name is taken. Choose another."),
    ):
        field(dialog, "snapshot").set_input_files(file)
        button(dialog, "Create").click()
        expect(dialog.get_by_role("alert")).to_contain_text(complaint)
    field(dialog, "session").fill(f"{name}:copy")
    answer(page, "Create")
    expect(page.get_by_role("heading", name=f"{name}:copy")).to_be_visible()
    assert server.http.get(f"/v1/sessions/{name}:copy/snapshot").json() == snapshot


def test_a_button_acts_once_however_it_is_hurried(server, name, page):
    dialog = new_session(page, name)
    held = hold(page, f"**/sessions/{name}")
    for _ in range(2):
        button(dialog, "Create").click()
        expect(button(dialog, "Create")).to_have_attribute("aria-busy", "true")
    assert len(held) == 1
    held[0].continue_()
    page.unroute_all()
    expect(page.locator("#toast")).to_have_text(f"Created {name}")

    # The second half of a double click may come after the first has been answered.
    page.get_by_label("Tag").fill("once")
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots b")).to_have_text(["once"])
    button(page, "Keep snapshot").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("Tag").fill("then")
    button(page, "Keep snapshot").click()
    expect(page.locator("#snapshots b")).to_have_text(["once", "then"])


def test_cancel_undoes_a_creation_that_is_under_way(server, name, page):
    dialog = new_session(page, name)
    held = hold(page, f"**/sessions/{name}")
    with page.expect_request(f"**/sessions/{name}"):
        button(dialog, "Create").click()
    answer(page, "Cancel")
    dialog = new_session(page, f"{name}-other")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        held[0].continue_()
        page.unroute_all()
    assert not exists(server, name)
    expect(field(dialog, "session")).to_have_value(f"{name}-other")
    expect(page).not_to_have_url(re.compile(name))
    answer(page, "Create")
    assert exists(server, f"{name}-other")


def test_no_focused_field_is_covered_on_a_small_screen(name, page):
    page.set_viewport_size({"width": 900, "height": 420})
    dialog = new_session(page, name)
    dialog.get_by_text("Algorithm and parameters").click()
    field(dialog, "algorithm").select_option("qklms")
    field(dialog, "session").focus()
    is_on_top = """() => {
        const { x, y, width, height } = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2) === document.activeElement;
    }"""
    for _ in range(dialog.locator(":is(input, select, summary, button):visible").count() - 1):
        page.keyboard.press("Tab")
        assert page.evaluate(is_on_top)
    expect(button(dialog, "Create")).to_be_focused()
