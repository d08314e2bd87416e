import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kafcore import signals

MEAN_AND_VARIANCE = {
    signals.gaussian_noise: (0, 0.04),
    signals.uniform_noise: (0, 0.03),
    signals.bernoulli_noise: (0.3, 0.21),
    signals.sine_noise: (0, 0.0323),
    signals.impulsive_noise: (0, 5),
}
CHANNELS = [signals.drifting_channel, signals.switching_channel]


@pytest.mark.parametrize(
    "generate", [signals.lorenz, signals.mackey_glass, *MEAN_AND_VARIANCE, *CHANNELS]
)
def test_the_seed_decides_the_signal(generate):
    first = np.array(generate(201, seed=1))
    assert 201 in first.shape
    assert_array_equal(first, generate(201, seed=np.random.default_rng(1)))
    assert not np.array_equal(first, generate(201, seed=2))


@pytest.mark.parametrize("noise", MEAN_AND_VARIANCE)
def test_noises_have_their_mean_and_variance(noise):
    values, (mean, variance) = noise(400_000), MEAN_AND_VARIANCE[noise]
    assert values.mean() == pytest.approx(mean, abs=0.01 * variance**0.5)
    assert values.var() == pytest.approx(variance, rel=0.03)


def test_lorenz_obeys_its_equations_and_visits_both_wings():
    states = signals.lorenz(3000)
    x, y, z = states[2:-2].T
    slopes = (states[:-4] - 8 * states[1:-3] + 8 * states[3:-1] - states[4:]) / (12 * 0.01)
    assert_allclose(slopes.T, [10 * (y - x), 28 * x - y - x * z, x * y - 8 * z / 3], atol=0.1)
    assert x.min() < -10 < 10 < x.max()


def test_mackey_glass_obeys_its_equation_and_keeps_moving():
    x = signals.mackey_glass(2000, period=0.5, delay=17)
    now, then = x[35:-1], x[1:-35]
    assert_allclose(x[36:] - x[34:-2], 0.2 * then / (1 + then**10) - 0.1 * now, atol=0.003)
    assert x[-500:].std() > 0.2


def test_embedding_puts_the_latest_value_first():
    u, d = signals.embed(np.arange(5.0), lags=3)
    assert u.tolist() == [[2, 1, 0], [3, 2, 1]]
    assert d.tolist() == [3, 4]


def test_equalization_targets_a_delayed_symbol():
    u, d = signals.Transmission(np.array([1.0, -1, -1]), np.array([4.0, 5, 6])).equalization(2, 1)
    assert u.tolist() == [[4, 6], [5, 4], [6, 5]]
    assert d.tolist() == [-1, 1, -1]


def test_standardize():
    assert signals.standardize(np.array([10.0, 14.0])).tolist() == [-1, 1]


def test_the_switching_channel_changes_in_its_middle_third():
    sent, received = signals.switching_channel(30_000)
    easy, hard = [0.209, 0.995, 0.209], [0.26, 0.93, 0.26]
    for third, response in zip(np.split(np.arange(30_000), 3), [easy, hard, easy], strict=True):
        x = np.convolve(sent, response)[third]
        noise = received[third] - (x + 0.2 * x**2 - 0.1 * x**3)
        assert noise.var() == pytest.approx(0.01 * received.var(), rel=0.08)


def test_the_drifting_channel_wanders_slowly():
    sent, received = signals.drifting_channel(50_000)
    x = np.convolve(sent, [0.3482, 0.8704, 0.3482])[:-2]
    drift_of_first_tap = (received - x - 0.2 * x**2) * sent

    def covariance(lag):
        return np.mean(drift_of_first_tap[lag:] * drift_of_first_tap[:-lag])

    # The filter passes 11% of the variance of 0.01, and forgets within some twenty steps.
    assert covariance(1) == pytest.approx(0.0011, rel=0.3)
    assert covariance(50) == pytest.approx(0, abs=0.0003)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: signals.embed(np.ones(3), 3), "too short for 3 lags"),
        (lambda: signals.embed(np.ones(3), 0), "at least 1 tap"),
        (lambda: signals.standardize(np.ones(3)), "constant"),
        (lambda: signals.mackey_glass(3, period=0), "at least 0.1"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
