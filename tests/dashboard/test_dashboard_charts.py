"""One session's figures and charts, as samples arrive and as the service comes and goes."""

import re
import struct

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import (
    button,
    drag,
    expect_charted,
    figure,
    height_of,
    legend,
    number,
    point_at,
)
from tests.dashboard.sessions import create, describe, send, wave


def test_figures_and_charts_show_what_the_api_says(server, name, visit):
    create(server, name, 300, algorithm="qklms")
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 300)
    expect(page.locator("#link")).to_have_text("Live")

    reply = send(server, name, [21.25])
    expect_charted(page, 301)
    expect(figure(page, "Step")).to_have_text("301")
    session = describe(server, name)
    assert number(legend(page, "Target")) == 21.25
    assert number(legend(page, "Prediction")) == pytest.approx(reply["y"][0], rel=1e-3)
    bounds = [float(text) for text in legend(page, "Interval").inner_text().split(" to ")]
    assert bounds == pytest.approx(reply["lower"] + reply["upper"], rel=1e-3)
    assert number(legend(page, "Size", "size")) == session["size"]
    assert figure(page, "Skill").inner_text() == f"{session['metrics']['skill']:.0%}"
    assert number(figure(page, "Recent RMSE")) == pytest.approx(
        session["metrics"]["recent_rmse"], rel=1e-3
    )


def test_the_error_curves_are_root_mean_squares(server, name, visit):
    create(server, name)
    values = wave(40)
    errors = np.array(send(server, name, values)["e"][1:])
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 40)
    for label, series in ("Model", errors), ("Repeating the last value", np.diff(values)):
        expected = np.sqrt(np.mean(series**2))
        assert number(legend(page, label, "error")) == pytest.approx(expected, rel=1e-3)


def test_charts_follow_a_change_of_colour_scheme(server, name, visit):
    create(server, name, 300)
    page = visit(f"{server.url}/#{name}", color_scheme="light")
    expect_charted(page, 300)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 24)")
    send(server, name, wave(1, 300))
    expect_charted(page, 301)
    assert height_of(page, "accent") > 150


def test_the_page_follows_a_rollback_and_a_deletion_made_elsewhere(server, name, visit):
    create(server, name, 100)
    server.http.put(f"/v1/sessions/{name}/snapshots/early").raise_for_status()
    send(server, name, wave(200, 100))
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 300)

    server.http.post(f"/v1/sessions/{name}/snapshots/early/restore").raise_for_status()
    expect(page.get_by_text("Waiting for samples")).to_be_visible()
    send(server, name, wave(5, 100))
    expect_charted(page, 105)

    server.http.delete(f"/v1/sessions/{name}").raise_for_status()
    expect(page.get_by_text(f"There is no session '{name}'")).to_be_visible()
    create(server, name, 7)
    expect_charted(page, 7)


def test_the_page_outlives_a_restart(start_server, visit):
    server = start_server()
    create(server, "boiler", 100)
    page = visit(f"{server.url}/#boiler")
    expect_charted(page, 100)
    send(server, "boiler", [20])
    expect(page.locator("#updated")).to_have_text("now")
    server.kill()
    expect(page.locator("#banner")).to_contain_text("The service cannot be reached")
    expect(page.locator("#link")).to_have_text("Reconnecting")
    expect(page.locator(".age")).to_have_text([re.compile(r"\d s ago")] * 2)
    expect_charted(page, 101)

    server.start()
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#banner")).to_be_hidden()
    send(server, "boiler", wave(20, 100))
    expect_charted(page, 121)


def test_leaving_a_session_closes_its_socket(server, name, visit):
    create(server, name, 10)
    create(server, f"{name}-other", 20)
    page = visit(f"{server.url}/#{name}-other")
    expect_charted(page, 20)
    with page.expect_websocket() as opened:
        page.goto(f"{server.url}/#{name}")
    expect_charted(page, 10)
    with opened.value.expect_event("close"):
        page.go_back()
    expect_charted(page, 20)


def test_freezing_and_zooming_hold_the_view_and_say_so(server, name, visit):
    create(server, name, 300)
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 300)
    button(page, "Freeze").click()
    send(server, name, wave(100, 300))
    expect(figure(page, "Step")).to_have_text("400")
    expect_charted(page, 300)
    expect(page.locator("#link")).to_have_text("Frozen")
    button(page, "Resume").click()
    expect_charted(page, 400)
    expect(page.locator("#link")).to_have_text("Live")

    drag(page, 0.25, 0.32)
    expect(page.locator("#span :checked")).to_have_text(re.compile(r"^1\d steps$"))
    last = int(legend(page, "Step").inner_text().split()[0])
    point_at(page, 0.001)
    expect_charted(page, last + 1 - int(page.locator("#span :checked").inner_text().split()[0]))
    page.mouse.move(0, 0)
    button(page, "Resume").click()
    expect_charted(page, 400)
    expect(page.locator("#span :checked")).to_have_text("Last 200 steps")


def test_a_frozen_chart_tells_that_a_rollback_erased_it(server, name, visit):
    create(server, name, 100)
    server.http.put(f"/v1/sessions/{name}/snapshots/early").raise_for_status()
    send(server, name, wave(50, 100))
    page = visit(f"{server.url}/#{name}")
    button(page, "Freeze").click()
    server.http.post(f"/v1/sessions/{name}/snapshots/early/restore").raise_for_status()
    expect(page.locator("#link")).to_have_text("Frozen on steps that are now erased")
    expect_charted(page, 150)
    button(page, "Resume").click()
    expect(page.get_by_text("Waiting for samples")).to_be_visible()


def test_a_finger_zooms(server, name, visit):
    create(server, name, 300)
    page = visit(f"{server.url}/#{name}", has_touch=True, viewport={"width": 390, "height": 900})
    expect_charted(page, 300)
    area = page.locator("#prediction-chart .u-over").bounding_box()
    screen = page.context.new_cdp_session(page)
    for kind, share in ("Start", 0.2), ("Move", 0.3), ("Move", 0.4), ("End", None):
        fingers = [{"x": area["x"] + share * area["width"], "y": area["y"] + 50}] if share else []
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    expect(page.locator("#span :checked")).to_have_text(re.compile(r"^[345]\d steps$"))


def test_steps_that_outrun_the_socket_are_read_from_the_history(server, name, visit):
    create(server, name, 1)
    page = visit(f"{server.url}/#{name}")
    page.get_by_label("Steps shown").select_option("10000")
    expect(page.locator("#link")).to_have_text("Live")
    step = 1
    with server.socket(name) as socket:
        for counts in [5000], [500] * 40 + [9999]:
            for count in counts:
                values = wave(count, step)
                socket.send(struct.pack("<qq", step, 1) + values.tobytes())
                step += count
                assert struct.unpack_from("<q", socket.recv()) == (step,)
            page.mouse.move(0, 0)
            expect_charted(page, step)
            expect(legend(page, "Forecast")).to_contain_text("250 steps")  # it shifts the axis
            point_at(page, 0.2)  # a watcher is sent only the last 2,000
            expect(legend(page, "Step")).not_to_contain_text(f"{step:,}")
            back = step - int(legend(page, "Step").inner_text().split()[0].replace(",", ""))
            assert 0.7 * count < back < 0.9 * count
            assert number(legend(page, "Target")) == pytest.approx(values[-1 - back], abs=0.01)
    assert height_of(page, "target", tolerance=45) > 150  # crowded lines blend


def test_without_a_socket_the_page_polls_for_new_steps_only(server, name, visit):
    create(server, name, 3000)
    server.http.put(f"/v1/sessions/{name}/snapshots/early").raise_for_status()
    page = visit(server.url)
    page.evaluate("window.WebSocket = class { constructor() { throw new Error('blocked'); } }; 0")
    page.goto(f"{server.url}/#{name}")
    expect(page.locator("#link")).to_have_text("Polling")
    with page.expect_response("**/history*") as idle:
        pass
    assert idle.value.json()["step"] == [3000]
    send(server, name, wave(5, 3000))
    expect_charted(page, 3005)

    # A rollback is noticed even if the steps have caught up by the next look.
    server.http.post(f"/v1/sessions/{name}/snapshots/early/restore").raise_for_status()
    send(server, name, [7.5] * 5)
    expect(legend(page, "Target")).to_have_text(re.compile(r"^7\.50*$"))
