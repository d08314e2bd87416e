"""Values of any size and shape can be read off the charts and the tiles."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import (
    drag,
    expect_charted,
    figure,
    height_of,
    is_cut_off,
    legend,
    number,
    value_axis,
)
from tests.dashboard.sessions import create, describe, send, wave


def charted(server, name, visit, values, **config):
    create(server, name, **config)
    reply = send(server, name, values)
    page = visit(f"{server.url}/#{name}")
    expect_charted(page, len(values))
    return page, reply


@pytest.mark.parametrize(
    ("level", "swing"), [(1013.25, 0.2), (50, 0.003), (1e12, 1000), (-3e-9, 1e-12), (1e40, 1e35)]
)
def test_digits_follow_the_range_in_view(server, name, visit, level, swing):
    values = level + swing * (wave(400) - 20) / 5
    page, reply = charted(server, name, visit, values)
    shown = [number(legend(page, label)) for label in ("Target", "Prediction")]
    shown += map(float, legend(page, "Interval").inner_text().replace(",", "").split(" to "))
    sent = [values[-1], *(reply[column][-1] for column in ("y", "lower", "upper"))]
    assert shown == pytest.approx(sent, abs=swing / 200, rel=0)
    ticks = value_axis(page)
    assert len(set(ticks)) >= 3
    assert ticks == pytest.approx([level] * len(ticks), abs=1.5 * swing, rel=0)


@pytest.mark.parametrize("width", [320, 800, 1280])
def test_tiles_show_their_whole_figures(server, name, visit, width):
    create(server, name)
    send(server, name, 1.234e-10 * wave(600))
    page = visit(f"{server.url}/#{name}", viewport={"width": width, "height": 800})
    expect(figure(page, "Recent RMSE")).to_have_text(re.compile(r"^\d\.\d+E-1\d$"))
    rmse = describe(server, name)["metrics"]["recent_rmse"]
    assert number(figure(page, "Recent RMSE")) == pytest.approx(rmse, rel=1e-3, abs=0)
    assert not is_cut_off(page.locator("#figures :is(.card, dt, b, small)"))


@pytest.mark.parametrize("spike", [520, -9999])
def test_a_spike_off_the_scale_is_an_arrow_with_its_value(server, name, visit, spike):
    page, _ = charted(server, name, visit, [*wave(400), spike])
    expect(legend(page, "Forecast")).to_be_visible()  # which the spike sends far off too
    arrow = page.locator(".mark.above" if spike > 0 else ".mark.below")
    expect(arrow).to_have_text(f"{spike:,}")
    assert number(legend(page, "Target")) == spike
    assert 0 <= min(value_axis(page)) < max(value_axis(page)) <= 40

    # A close look puts it on the scale.
    present = arrow.evaluate("mark => parseFloat(mark.style.left) / 100")
    drag(page, present - 0.05, present + 0.01)
    expect(page.locator("#link")).to_have_text("Frozen")
    expect(arrow).to_have_count(0)
    expect(page.locator(".mark")).not_to_have_count(0)


@pytest.mark.parametrize("nulls", [0, 10])
def test_predictions_made_before_any_target_do_not_set_the_scale(server, name, visit, nulls):
    page, _ = charted(server, name, visit, [None] * nulls + list(1000 + wave(100)), coverage=None)
    assert min(value_axis(page)) > 900


def test_a_constant_with_rounding_jitter_is_flat(server, name, visit):
    page, _ = charted(server, name, visit, [0.3, 0.1 + 0.2] * 150, coverage=None)
    assert height_of(page, "target") < 8
    assert min(value_axis(page)) < 0.3 < max(value_axis(page))


@pytest.mark.parametrize("values", [[5.0], [0.0] * 50, [None] * 3, [1e-9, None, 3e-9]])
def test_odd_streams_are_drawn(server, name, visit, values):
    page, _ = charted(server, name, visit, values, coverage=None)
    assert len(value_axis(page)) >= 3
    assert not re.search("NaN|undefined|null|∞", page.locator("main").inner_text())
