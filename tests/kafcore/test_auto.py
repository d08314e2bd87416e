"""`auto` on generated streams: what it learns, and what must not upset it."""

import numpy as np
import pytest

import kafcore
from tests.kafcore.support import rms, through_json

NOISE = 0.1
LAGS = {"lags": 8}


def plant(count=3000, seed=0):
    """Three slow inputs in sensor units, and a nonlinear response with a deviation near 1."""
    random = np.random.default_rng(seed)
    z = np.sin(np.arange(count)[:, None] / [7.0, 11.3, 17.9] + [0, 1, 2])
    z += 0.2 * random.standard_normal(z.shape)
    d = 20 + z[:, 0] + 1.5 * z[:, 1] * z[:, 2] + NOISE * random.standard_normal(count)
    return z * [5, 0.01, 300] + [50, 1, 1500], d


def wave(count=3000):
    t = np.arange(count)
    noise = NOISE * np.random.default_rng(1).standard_normal(count)
    return 20 + np.sin(t / 5) + 0.7 * np.sin(t / 13) + noise


def delayed(d, lags=8):
    return np.column_stack([np.r_[np.full(k, np.nan), d[:-k]] for k in range(1, lags + 1)])


def outputs(u, d, config=None):
    return kafcore.Stream(config).run(u, d).y


def rmse(y, d, rows=slice(500, None)):
    return rms((y - d)[rows])


def spiked(d):
    random = np.random.default_rng(2)
    signs = random.choice([-1, 0, 1], len(d), p=[0.01, 0.98, 0.01])
    return d + 10 * d.std() * signs


def bursts(count, length):
    """Marks runs of `length` rows, which begin at every 700th."""
    return (np.arange(count) % 700 < length) & (np.arange(count) >= 700)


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


def test_spikes_in_the_target_are_not_learnt():
    u, d = plant()
    assert rmse(outputs(u, spiked(d)), d) < 1.1 * rmse(outputs(u, d), d)


def test_spikes_do_not_echo_through_lags():
    d = wave()
    clean = rmse(outputs(None, d, LAGS), d)
    assert rmse(outputs(None, spiked(d), LAGS), d) < 1.1 * clean
    assert rmse(outputs(delayed(spiked(d)), spiked(d)), d) < 1.2 * clean


@pytest.mark.parametrize("size", [15, 1e3, 1e30])
def test_glitches_in_inputs_give_way_to_sound_values(size):
    u, d = plant()
    u[100::97, 0] += size * u[:, 0].std()
    assert rmse(outputs(u, d), d) < 1.3 * NOISE


@pytest.mark.parametrize("code", [-9999.0, 9999.0, 3.4e38])
@pytest.mark.parametrize("length", [4, 300])
@pytest.mark.parametrize("place", ["target", "input", "both"])
def test_fault_codes_leave_no_trace(code, length, place):
    u, d = plant()
    faulty = bursts(len(d), length)
    if place != "target":
        u[faulty, 0] = code
    y = outputs(u, d if place == "input" else np.where(faulty, code, d))
    assert abs(y - d)[faulty].max() < 6
    assert rmse(y, d, ~faulty & (np.arange(len(d)) > 500)) < 1.8 * NOISE


def test_fault_codes_stay_out_of_lags():
    d = wave()
    faulty = bursts(len(d), 50)
    y = outputs(None, np.where(faulty, -9999, d), LAGS)
    assert abs(y - d)[faulty].max() < 4
    assert rmse(y, d, ~bursts(len(d), 60) & (np.arange(len(d)) > 500)) < 1.6 * NOISE


@pytest.mark.parametrize("code", [-9999.0, 3.4e38])
@pytest.mark.parametrize("rows", [slice(1), slice(60), slice(1, 2), slice(3, 6)], ids=str)
def test_a_bad_start_is_forgotten(code, rows):
    u, d = plant()
    given = d.copy()
    u[rows] = given[rows] = code
    assert rmse(outputs(u, given), d) < 1.25 * NOISE


@pytest.mark.parametrize("step", [10, -30, 1e4])
def test_a_true_level_shift_is_followed(step):
    d = wave() + step * (np.arange(3000) >= 1500)
    y = outputs(None, d, LAGS)
    assert abs(y - d)[1505:].max() < max(abs(step) / 10, 2)
    assert rmse(y, d, slice(1600, None)) < 3 * NOISE


@pytest.mark.parametrize("level", [0.0, 4.0, 35.0])
def test_a_plateau_is_no_fault(level):
    d = np.r_[wave(1000), np.full(100, level)]
    assert rmse(outputs(None, d, LAGS), d, slice(1030, None)) < 2 * NOISE


def test_a_switch_is_believed_at_once_from_the_third_time():
    d = 20 + 5.0 * bursts(6000, 20) + NOISE * np.random.default_rng(0).standard_normal(6000)
    errors = abs(outputs(None, d, LAGS) - d)[2100:]
    assert (errors > 2.5).sum() == (abs(np.diff(d[2099:])) > 2.5).sum()


def test_a_rare_event_is_learnt_from_its_input():
    u, d = plant()
    event = np.arange(len(d)) % 150 == 149
    y = outputs(np.column_stack([u, event]), d + 40 * event)
    assert abs(y - d - 40)[event][3:].max() < 5


def test_the_bounds_on_the_output_shrink_again():
    d = wave(9000)
    d[500:520] *= 5
    stream = kafcore.Stream()
    stream.run(d[:, None], d)
    assert 22 < stream.predict([35.0]) < 27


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
    stream.run(d=d[:1500])
    stream.configure({"learning": False})
    before = stream.snapshot()["state"]
    y = stream.run(d=spiked(d)[1500:]).y
    after = stream.snapshot()["state"]
    changed = {name for name in before if before[name] != after[name]}
    assert changed <= {"columns", "memory", "gate", "findings", "spikes"}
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


def test_a_snapshot_cannot_claim_more_centres_than_it_holds():
    u, d = plant(30)
    stream = kafcore.Stream()
    stream.run(u, d)
    snapshot = stream.snapshot()
    snapshot["state"]["smooth_size"] = [2**40]
    restored = kafcore.restore(snapshot)
    assert np.isfinite(restored.run(u, d).y).all()
    assert restored.snapshot()["state"]["smooth_size"][0] <= restored.size
