"""`auto` on generated streams: what it learns."""

import numpy as np
import pytest

import kafcore
from kafcore.errors import InvalidSnapshot
from tests.kafcore.auto.streams import (
    LAGS,
    NOISE,
    outputs,
    plant,
    rmse,
    spiked,
    wave,
)
from tests.kafcore.support import through_json


def test_it_starts_from_zero_then_from_the_first_target():
    assert outputs([[1e9], [2e9]], [5e9, 6e9]).tolist() == [0.0, 5e9]


def test_a_nonlinear_plant_is_learnt_nearly_to_its_noise():
    u, d = plant()
    assert rmse(outputs(u, d), d) < 1.2 * NOISE


def test_an_exact_linear_law_is_learnt_within_dozens_of_rows():
    u = np.random.default_rng(0).random((100, 2))
    d = u @ [2, 3] + 1
    assert rmse(outputs(u, d), d, slice(50, None)) < 0.01


def test_irrelevant_inputs_cost_little():
    random = np.random.default_rng(0)
    u = random.standard_normal((3000, 10))
    d = np.sin(2 * u[:, 0]) + NOISE * random.standard_normal(3000)
    assert rmse(outputs(u, d), d, slice(1500, None)) < 2 * NOISE


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1e9, 0), (1, 1e9), (-1e90, 0)])
def test_units_do_not_matter(scale, offset):
    u, d = plant()
    y = (outputs(u * scale + offset, d * scale + offset) - offset) / scale
    assert rmse(y, d) == pytest.approx(rmse(outputs(u, d), d), rel=0.02)


@pytest.mark.parametrize("asleep", [0.0, -9999.0, np.nan])
def test_a_column_may_be_constant_or_wake_late(asleep):
    u, d = plant()
    u = np.column_stack([u + 1e9, np.full(len(d), 7e8)])
    u[:1000, 1] = asleep
    assert rmse(outputs(u, d), d, slice(2000, None)) < 2 * NOISE


def test_a_long_standstill_erases_nothing():
    u, d = plant()
    stream = kafcore.Stream()
    stream.run(u[:2000], d[:2000])
    still = stream.run(np.tile(u[1999], (200_000, 1)), np.full(200_000, d[1999]))
    assert abs(still.e[-1]) < NOISE / 10
    assert rmse(stream.run(u[2000:], d[2000:]).y, d[2000:], slice(200)) < 2 * NOISE


def late_outputs(u, d, delay):
    stream, y = kafcore.Stream(), np.empty(len(d))
    for t in range(len(d)):
        y[t] = stream.update(u[t], id=str(t)).y
        if t >= delay:
            stream.update(d=d[t - delay], id=str(t - delay))
    return y


def test_a_prompt_label_is_the_same_as_a_target():
    u, d = plant(300)
    np.testing.assert_array_equal(late_outputs(u, d, 0), outputs(u, d))


@pytest.mark.parametrize("delay", [1, 7, 50])
def test_late_labels_teach_as_well(delay):
    u, d = plant()
    assert rmse(late_outputs(u, d + 1e9, delay) - 1e9, d) < 1.3 * NOISE


def test_late_labels_do_not_flatter_quick_experts():
    d = np.random.default_rng(0).standard_normal(3000).cumsum()
    y = late_outputs(np.ones((3000, 1)), d, 20)
    assert rmse(y, d) < 1.15 * rmse(np.roll(d, 21), d)


def test_rows_without_targets_are_predicted_as_well():
    u, d = plant()
    given = np.where(np.random.default_rng(0).random(len(d)) < 0.7, np.nan, d)
    assert rmse(outputs(u, given), d, slice(1500, None)) < 1.3 * NOISE


def test_while_paused_it_learns_nothing_but_follows_the_stream():
    d, stream = wave(), kafcore.Stream(LAGS)
    stream.run(d=spiked(d)[:1500])
    stream.configure({"learning": False})
    before = stream.snapshot()["state"]
    y = stream.run(d=spiked(d)[1500:]).y
    after = stream.snapshot()["state"]
    changed = {name for name in before if before[name] != after[name]}
    assert changed <= {"previous", "misses", "age", "weight", "noise"}
    assert rmse(y, d[1500:], slice(None)) < 2 * NOISE


def test_forecasts_continue_a_wave_and_a_ramp():
    for d in 50 + np.sin(np.arange(520) / 3), 2.0 * np.arange(520):
        stream = kafcore.Stream(LAGS)
        stream.run(d=d[:500])
        np.testing.assert_allclose(stream.forecast(20), d[500:], atol=0.01 * np.ptp(d[500:]))


def test_forecasts_of_growth_stay_bounded():
    d, stream = 1.02 ** np.arange(300), kafcore.Stream(LAGS)
    stream.run(d=d)
    forecast = stream.forecast(5000)
    assert forecast[0] == pytest.approx(1.02**300, rel=0.001)
    assert abs(forecast).max() <= 2 * d[-1]


@pytest.mark.parametrize(("inputs", "count", "error"), [(256, 1500, 0.15), (1024, 1600, 0.6)])
def test_wide_rows_are_learnt(inputs, count, error):
    random = np.random.default_rng(0)
    u = random.standard_normal((count, inputs))
    d = u.sum(axis=1) / np.sqrt(inputs) + NOISE * random.standard_normal(count)
    assert rmse(outputs(u, d), d, slice(-200, None)) < error


def test_accuracy_holds_over_a_million_steps():
    u, d = plant(1_000_000)
    assert rmse(outputs(u, d), d, slice(-20_000, None)) < 1.15 * NOISE


@pytest.mark.parametrize("seed", range(40))
def test_wild_values_leave_a_state_that_restores_identically(seed):
    random = np.random.default_rng(seed)
    rows = random.standard_normal((400, 4)) * 10.0 ** random.integers(-200, 99, 4)
    for _ in range(12):
        start, length = random.integers(400), random.choice([1, 3, 10, 100])
        run = rows[start : start + length, random.integers(4)]
        run[:] = random.choice([0, np.nan, 1e100, -1e100, 5e-324, 1])
        run *= random.random(len(run)) ** random.integers(2)
    whole = outputs(rows[:, :3], rows[:, 3], {"lags": 2})
    stream, pieces = kafcore.Stream({"lags": 2}), []
    for piece in np.split(rows, 8):
        pieces.append(stream.run(piece[:, :3], piece[:, 3]).y)
        stream = through_json(stream)
    assert abs(whole).max() < 1e102
    np.testing.assert_array_equal(np.concatenate(pieces), whole)


@pytest.mark.parametrize("far", [3, 10, 1e3, -1e6])
def test_a_linear_law_is_followed_far_beyond_its_inputs(far):
    random = np.random.default_rng(0)
    u = random.random((2000, 2))
    stream = kafcore.Stream()
    stream.run(u, u @ [2, 3] + random.normal(0, 0.05, 2000))
    expected = max(2 * far + 1.5, 0)  # the target has never been negative
    assert stream.predict([far, 0.5]) == pytest.approx(expected, rel=0.03)


def test_an_input_that_does_not_matter_cannot_carry_the_output_away():
    random = np.random.default_rng(0)
    stream, d = kafcore.Stream(), wave()
    stream.run(random.random((3000, 2)), d)
    assert 10 < stream.predict([1e9, 0.5]) < 30


def test_relevance_goes_to_the_inputs_that_matter():
    random = np.random.default_rng(0)
    u = random.standard_normal((2000, 3)) * [1e-3, 1, 1e6]
    stream = kafcore.Stream({"inputs": ["valve", "weather", "load"], "lags": 2, "input_lags": 1})
    assert stream.relevance is None
    stream.run(u, 2e3 * u[:, 0] + np.cos(u[:, 2] / 1e6) + random.normal(0, 0.05, 2000))
    shares = stream.relevance
    assert shares["valve"] > shares["load"] > 5 * shares["weather"]
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("config", [{"algorithm": "lms", "lags": 2}, {}])
def test_only_auto_with_inputs_has_relevance(config):
    stream = kafcore.Stream(config)
    stream.run(d=wave(100))
    assert stream.relevance is None


def test_a_target_is_predicted_negative_only_once_it_has_been():
    d = np.maximum(0, np.sin(np.arange(3000) / 4)) * np.random.default_rng(0).uniform(1, 2, 3000)
    stream = kafcore.Stream({"lags": 8, "coverage": 0.9})
    result = stream.run(d=d)
    assert np.nanmin([result.y, result.next, result.lower, result.next_lower]) == 0
    assert stream.run(d=d - 0.5).y.min() < -0.4


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("state", "steps", -1.0),
        ("state", "weight", 2.0),
        ("state", "noise", -1.0),
        ("state", "high", 1e200),
        ("cleaning", "variance", -1.0),
        ("cleaning", "power", -1.0),
        ("intervals", "middle", 1e200),
    ],
)
def test_an_absurd_state_is_refused(section, name, value):
    stream = kafcore.Stream({"coverage": 0.9})
    stream.run(*plant(50))
    snapshot = stream.snapshot()
    snapshot[section][name] = [value]
    with pytest.raises(InvalidSnapshot, match=section):
        kafcore.restore(snapshot)


@pytest.mark.parametrize("gap", [6, 30, 173, 725, 8765])
def test_a_daily_cycle_is_remembered_over_a_gap(gap):
    t = 1780002000 + 3600.0 * np.r_[np.arange(480), 480 + gap + np.arange(10)]
    d = 20 + 5 * np.sin(2 * np.pi * t / 86400) + np.random.default_rng(0).normal(0, NOISE, len(t))
    assert abs(kafcore.Stream().run(d=d, t=t).e[480:]).max() < 5 * NOISE
