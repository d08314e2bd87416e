"""With default parameters the named filters work in any units, and follow them as they move."""

import numpy as np
import pytest

import kafcore
from tests.kafcore.support import KERNEL, LINEAR, NAMED, learnable, rms, small, smooth
from tests.kafcore.twins import kappa

UNITS = {
    "plain": lambda u, d: (u, d),
    "tiny": lambda u, d: (u * 1e-4, d * 1e-4),
    "huge": lambda u, d: (u * 1e9, d * 1e9),
    "mixed": lambda u, d: (u * [1e-4, 1, 1e9] + [5, 1e9, -1e10], d * 1e-3 + 1e6),
    "constant columns": lambda u, d: (np.column_stack([u, np.tile([0, 1e9], (len(u), 1))]), d),
}


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("algorithm", NAMED)
def test_defaults_learn_in_any_units(algorithm, units):
    u, d = UNITS[units](*learnable(algorithm, 2000))
    assert rms(kafcore.create(algorithm).run(u, d).e[1500:]) < 0.5 * d.std()


def test_it_is_the_default_unless_sigma_is_given():
    def standardizes(**params):
        return kafcore.QKLMS(**params).config.params.standardize

    assert standardizes()
    assert not standardizes(sigma=1.0)
    assert standardizes(sigma=1.0, standardize=True)


@pytest.mark.parametrize("algorithm", NAMED)
def test_the_model_is_carried_over_to_new_units(algorithm):
    u, d = learnable(algorithm, 1500)
    stream = kafcore.create(algorithm)
    stream.run(u, d)
    probes, moves = u[:200], 0
    for row in 2.5 * u[:150]:
        # Its own prediction teaches the filter nothing, so only the units move.
        before, units = stream.predict(probes), stream.snapshot(arrays=True)["scaling"]["factor"]
        stream.update(row, stream.predict(row))
        if (stream.snapshot(arrays=True)["scaling"]["factor"] != units).any():
            moves += 1
            allowed = 1e-9 if algorithm in LINEAR else 0.15
            assert rms(stream.predict(probes) - before) < allowed * d.std()
    assert moves


def level_of_target(u, d):
    d[3000:] += 100


def level_of_input(u, d):
    u[3000:, 0] += 1000


def scale_up(u, d):
    u[3000:] *= 1000


def slow_growth(u, d):
    u *= np.geomspace(1, 3, len(u))[:, None]


def stuck_sensors(u, d):
    u[300:5000], d[300:5000] = u[300], d[300]


def dead_column_wakes(u, d):
    u[:3000, 0] = 0


def bad_start(u, d):
    u[0, 0] = d[1] = -9999


@pytest.mark.parametrize(
    "disturb",
    [
        level_of_target,
        level_of_input,
        scale_up,
        slow_growth,
        stuck_sensors,
        dead_column_wakes,
        bad_start,
    ],
)
@pytest.mark.parametrize("algorithm", NAMED)
def test_filters_recover(algorithm, disturb):
    u, d = learnable(algorithm, 7000)
    spread = d.std()
    disturb(u, d)
    assert rms(kafcore.create(algorithm).run(u, d).e[6000:]) < 0.5 * spread


@pytest.mark.parametrize("algorithm", NAMED)
def test_filters_keep_up_with_tenfold_growth(algorithm):
    u, d = learnable(algorithm, 7000)
    u *= np.geomspace(1, 10, len(u))[:, None]
    assert rms(kafcore.create(algorithm).run(u, d).e[6000:]) < 0.5 * d.std()


@pytest.mark.parametrize(
    ("column", "rows", "value"), [(0, 1, 1e9), (3, 1, -9999.0), (0, 100, -9999.0)]
)
@pytest.mark.parametrize("algorithm", NAMED)
def test_a_glitch_or_fault_code_leaves_little_trace(algorithm, column, rows, value):
    table = np.column_stack(learnable(algorithm, 3000))
    clean = rms(kafcore.create(algorithm).run(table[:, :3], table[:, 3]).e[2400:])
    table[2000 : 2000 + rows, column] = value
    disturbed = rms(kafcore.create(algorithm).run(table[:, :3], table[:, 3]).e[2400:])
    assert disturbed < clean + 0.1


@pytest.mark.parametrize("step_size", [0.1, 1.9, 1e6])
@pytest.mark.parametrize("algorithm", LINEAR)
def test_linear_filters_never_diverge(algorithm, step_size):
    random = np.random.default_rng(0)
    u, d = 1e6 * random.standard_cauchy((20_000, 5)), random.standard_normal(20_000)
    result = kafcore.Stream(small(algorithm, True, step_size=step_size)).run(u, d)
    assert np.median(abs(result.e[-2000:])) < 2


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", KERNEL)
def test_a_full_filter_tracks_an_abrupt_change(algorithm, standardize):
    """Both the inputs and the function move once the dictionary is full."""
    u, d = smooth(6000, inputs=2)
    u[2000:], d[2000:] = u[2000:] + 4, -d[2000:]
    # As published, these three average over all time; these parameters make them follow change.
    tracking = {
        "krls": {"forgetting": 0.999},
        "fbkrls": {"step_size": 0.1},
        "qkrls": {"most_merged": 4},
    }.get(algorithm, {})
    budget = 400 if algorithm == "norma" else 40  # it remembers no more samples than it has terms
    sizes = {"max_size": budget, "features": 100, "threshold": 0.005, "coherence": 0.8}
    result = kafcore.Stream(small(algorithm, standardize, **sizes, **tracking)).run(u, d)
    assert result.size[1999] == (0 if algorithm == "klms_rfn" else budget)
    assert rms(result.e[-1000:]) < 0.5 * d[-1000:].std()


def test_krlst_gives_its_variance_in_the_targets_units():
    u, d = smooth(4000, noise=0.1)
    result = kafcore.KRLST().run(u, 1e6 * d + 1e9)
    assert np.mean(result.e[2000:] ** 2 / result.variance[2000:]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("algorithm", KERNEL)
def test_a_plunge_that_squeezes_the_centres_causes_no_wild_swing(algorithm, seed):
    random = np.random.default_rng(seed)
    speed = np.round(63 + 3 * random.normal(size=1200))
    speed[800:815] = np.round(20 + 8 * random.normal(size=15))
    rows = np.lib.stride_tricks.sliding_window_view(speed, 9)
    y = kafcore.create(algorithm).run(rows[:, :-1], rows[:, -1]).y[700:]
    assert np.abs(y - np.clip(y, speed.min(), speed.max())).max() < np.ptp(speed) / 2


@pytest.mark.parametrize("algorithm", ["qmkrsl", "kap", "krlst", "krmc"])
def test_centres_and_coefficients_come_in_the_units_of_the_data(algorithm):
    u, d = UNITS["mixed"](*smooth(300))
    stream = kafcore.create(algorithm)
    stream.run(u, d)
    centres, coefficients = stream.dictionary, stream.coefficients
    assert (abs(centres[:, None] - u) / u.std(0)).max(2).min(1)[-10:].max() < 1e-4
    units = stream.snapshot(arrays=True)["scaling"]
    factor, sigma = units["factor"][:-1], stream.config.params.sigma
    k = kappa((centres - u[0]) * factor, ((u - u[0]) * factor)[:, None], sigma)
    np.testing.assert_allclose(units["offset"][-1] + k @ coefficients, stream.predict(u), 0, 1e-7)
    assert not (centres.flags.writeable or coefficients.flags.writeable)


def test_a_linear_filters_coefficients_are_its_slopes_and_intercept():
    u = smooth(2000)[0] * [1e-3, 1e3, 0] + [1, 2, 3]
    stream = kafcore.RLS()
    stream.run(u, u @ [500.0, 0.002, 0.0] - 7)
    assert stream.coefficients == pytest.approx([500, 0.002, 0, -7], rel=1e-3)


def test_autos_centres_are_inputs_that_it_has_seen():
    u, d = smooth(600)
    stream = kafcore.Stream()
    stream.run(1000 + 50 * u, d)
    gaps = abs(stream.dictionary[:, None, :3] - (1000 + 50 * u)).max(2).min(1)
    assert len(stream.coefficients) == len(gaps) > 0
    assert gaps.max() < 1e-6
