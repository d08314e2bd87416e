"""One session's figures and charts, as samples arrive and as the service comes and goes."""

import re
import struct

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import button, expect_charted, figure, height_of, legend
from tests.dashboard.sessions import create, describe, send, wave


def number(locator):
    return float(locator.inner_text().replace(",", ""))


def test_figures_and_charts_show_what_the_api_says(server, name, visit):
    create(server, name, 300)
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
    assert number(legend(page, "Size", "size")) == number(figure(page, "Size")) == session["size"]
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


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_wild_outlier_is_marked_without_flattening_the_rest(server, name, visit, scheme):
    create(server, name, 1000)
    page = visit(f"{server.url}/#{name}", color_scheme=scheme)
    expect_charted(page, 1000)
    line = height_of(page, "accent")
    assert line > 150
    assert height_of(page, "bad") == 0

    send(server, name, [-9999])
    expect(legend(page, "Outliers")).to_have_text("1 in view")
    assert number(legend(page, "Target")) == -9999
    assert height_of(page, "bad") > 5
    assert height_of(page, "accent") > 0.6 * line


def test_the_first_blind_prediction_does_not_set_the_scale(server, name, visit):
    create(server, name, coverage=None)
    send(server, name, 1000 + wave(100))
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 100)
    assert height_of(page, "target") > 80


def test_charts_follow_a_change_of_colour_scheme(server, name, visit):
    create(server, name, 300)
    page = visit(f"{server.url}/#{name}", color_scheme="light")
    expect_charted(page, 300)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 24)")
    send(server, name, wave(1, 300))
    expect_charted(page, 301)
    assert height_of(page, "accent") > 150


@pytest.mark.parametrize(
    "values", [[5.0], [5.0] * 50, [None] * 3, [1e-9, None, 3e-9], [1e12 + i for i in range(50)]]
)
def test_odd_streams_are_drawn(server, name, visit, values):
    create(server, name, coverage=None)
    send(server, name, values)
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, len(values))
    expect(legend(page, "Interval")).to_be_hidden()
    assert not re.search("NaN|undefined|null|∞", page.locator("main").inner_text())


def test_freezing_and_zooming_hold_the_view(server, name, visit):
    create(server, name, 300)
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 300)
    button(page, "Freeze").click()
    send(server, name, wave(100, 300))
    expect(figure(page, "Step")).to_have_text("400")
    expect_charted(page, 300)
    button(page, "Resume").click()
    expect_charted(page, 400)

    area = page.locator("#prediction-chart .u-over").bounding_box()
    page.mouse.move(area["x"] + area["width"] / 4, area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + 50, steps=4)
    page.mouse.up()
    page.mouse.move(0, 0)
    expect(legend(page, "Step")).to_have_text(re.compile("^30[0-2] at "))
    button(page, "Resume").click()
    expect_charted(page, 400)


def test_a_fast_stream_is_followed_to_its_end(server, name, visit):
    create(server, name, 1)
    page = visit(f"{server.url}/#{name}")
    page.get_by_label("Steps shown").select_option("10000")
    expect(page.locator("#link")).to_have_text("Live")
    # The last message is more than a watcher is sent at once, so steps are surely skipped.
    with server.socket(name) as socket:
        step = 1
        for count in [500] * 180 + [9999]:
            if count > 500:
                expect_charted(page, step)  # so that the gap starts inside the view
            socket.send(struct.pack("<qq", step, 1) + wave(count, step).tobytes())
            step += count
            assert struct.unpack_from("<q", socket.recv()) == (step,)
    expect_charted(page, 100_000)
    assert height_of(page, "target", tolerance=45) > 150  # crowded lines blend

    area = page.locator("#prediction-chart .u-over")
    area.hover(position={"x": area.bounding_box()["width"] * 0.85, "y": 50})
    expect(legend(page, "Step")).to_have_text(re.compile(r"^98,[3-6]\d\d at "))
    area.hover(position={"x": area.bounding_box()["width"] * 0.2, "y": 50})
    expect(legend(page, "Target")).to_have_text("–")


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
    page = visit(server.url)
    expect_charted(page, 100)
    server.kill()
    expect(page.locator("#banner")).to_contain_text("The service cannot be reached")
    expect(page.locator("#link")).to_have_text("Reconnecting")
    expect_charted(page, 100)

    server.start()
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#banner")).to_be_hidden()
    send(server, "boiler", wave(20, 100))
    expect_charted(page, 120)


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
