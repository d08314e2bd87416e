"""The main chart over time: gaps, forecasts, late labels and what was ignored."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import expect_charted, figure, height_of, legend, number, point_at
from tests.dashboard.sessions import create, send, wave

MARCH_FIRST, HOUR = 1_709_251_200, 3600


def hours(*spans):
    return [MARCH_FIRST + HOUR * hour for span in spans for hour in range(*span)]


def share_of(shape):
    """Where something that lies over the chart begins, as a share of the chart's width."""
    return shape.evaluate("node => parseFloat(node.style.left) / 100")


def test_samples_with_times_lie_on_a_time_axis_where_a_gap_is_a_gap(server, name, visit):
    create(server, name, lags=None)
    send(server, name, wave(100), u=[[1]] * 100, t=hours((0, 50), (100, 150)))
    page = visit(f"{server.url}/#{name}", timezone_id="UTC")
    expect(legend(page, "Step")).to_have_text("100 at 7 Mar 2024, 05:00:00")
    point_at(page, 24 / 149)
    expect(legend(page, "Step")).to_have_text("25 at 2 Mar 2024, 00:00:00")
    point_at(page, 0.5)
    expect(legend(page, "Step")).to_have_text("none for 2 d")
    assert height_of(page, "accent", within=(0.45, 0.6)) == 0 < height_of(page, "accent")

    # One wild time must not squeeze all the others into a corner.
    send(server, name, [20], u=[[1]], t=[MARCH_FIRST * 1.2])
    expect(page.locator("#chart-notice")).to_contain_text("Drawn by step")
    point_at(page, 0.5)
    expect(legend(page, "Step")).to_have_text(re.compile("^51 at "))


@pytest.mark.parametrize("every", [None, "1h"])
def test_the_forecast_and_its_band_lie_right_of_the_present(server, name, visit, every):
    create(server, name, every=every)
    send(server, name, wave(400), t=every and hours((0, 400)))
    page = visit(f"{server.url}/#{name}", timezone_id="UTC")
    expect(legend(page, "Forecast")).to_have_text(f"{'2 d' if every else '50 steps'}, 90% band")
    expect_charted(page, 400)
    assert share_of(page.locator(".shade.future")) == pytest.approx(199 / 249)
    assert height_of(page, "forecast", 30, (0.85, 1)) > 50

    point_at(page, (199 + 10) / 249)
    expect(legend(page, "Step")).to_have_text(
        "10 ahead" + " at 18 Mar 2024, 01:00:00" * bool(every)
    )
    ahead = server.http.get(f"/v1/sessions/{name}/forecast?steps=10").json()
    assert number(legend(page, "Prediction")) == pytest.approx(ahead["y"][-1], abs=0.01)
    bounds = [float(text) for text in legend(page, "Interval").inner_text().split(" to ")]
    assert bounds == pytest.approx([ahead["lower"][-1], ahead["upper"][-1]], abs=0.01)


def test_a_late_label_is_drawn_at_its_row(server, name, visit):
    create(server, name, lags=None, inputs=1)
    values, samples = wave(50).tolist(), []
    for row, value in enumerate(values):
        samples.append({"id": row, "u": [value]})
        samples += [{"id": row - 10, "d": values[row - 10]}] * (row >= 10)
    server.http.post(f"/v1/sessions/{name}/samples", json=samples[:-1]).raise_for_status()
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, 89)
    server.http.post(f"/v1/sessions/{name}/samples", json=samples[-1]).raise_for_status()

    for step, row in (29, 19), (69, 39):  # the first label came with the history, the other live
        point_at(page, (step - 1) / 88)
        expect_charted(page, step)
        expect(legend(page, "Note")).to_contain_text(f"labelled at step {step + 21}")
        assert number(legend(page, "Target")) == pytest.approx(values[row], abs=0.01)
    point_at(page, 49.3 / 88)  # step 50 is a label, and has no place of its own
    expect_charted(page, 51)


def test_ignored_samples_are_marked_with_the_reason(server, name, visit):
    create(server, name, algorithm="auto", every="1h")
    values, times = wave(400), hours((0, 400))
    values[300], times[350] = 60, times[340]
    reasons = send(server, name, values, t=times)["ignored"]
    assert (reasons[300], reasons[350]) == ("spike", "stale")
    page = visit(f"{server.url}/#{name}")
    expect(legend(page, "Forecast")).to_be_visible()
    marks = page.locator(".mark.ignored")
    expect(marks).to_have_text(["spike 60", "stale"])
    expect(figure(page, "Ignored")).to_have_text("2")
    point_at(page, share_of(marks.first))
    expect(legend(page, "Note")).to_have_text("ignored as a spike")


def test_each_inputs_relevance_is_shown(server, name, visit):
    create(server, name, algorithm="auto", lags=None, inputs=["humidity", "rpm"])
    inputs = np.random.default_rng(0).normal(size=(600, 2))
    send(server, name, 3 * inputs[:, 1] + wave(600) / 100, u=inputs.tolist())
    relevance = server.http.get(f"/v1/sessions/{name}").json()["relevance"]
    page = visit(f"{server.url}/#{name}")
    shown = [f"{key}{relevance[key]:.0%}" for key in ("rpm", "humidity")]
    expect(page.locator("#relevance li")).to_have_text(shown)
