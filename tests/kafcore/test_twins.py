"""The compiled filters agree with plain NumPy at every step, before and after they fill."""

import numpy as np
import pytest

import kafcore
from tests.kafcore.support import KERNEL, LINEAR, small, smooth
from tests.kafcore.twins import ExtendedRLS, kappa, twin_of

KERNELS = ["gaussian", "laplacian", "matern32"]


def assert_twins_agree(config, inputs=3):
    u, d = smooth(400, inputs)
    stream = kafcore.Stream(config | {"inputs": inputs})
    twin = twin_of(stream.snapshot())
    expected = [twin.update(*sample) for sample in zip(u, d, strict=True)]
    np.testing.assert_allclose(stream.run(u, d).y, expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(stream.predict(u), [twin.predict(row) for row in u], 0, 1e-8)
    assert stream.size == len(twin.centres)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("max_size", [1, 21, 70])
@pytest.mark.parametrize("algorithm", KERNEL)
def test_kernel_filters(algorithm, max_size, kernel):
    sizes = {"max_size": max_size, "features": max_size}
    assert_twins_agree(small(algorithm, False, kernel=kernel, sigma=0.9, radius=0.5, **sizes))


@pytest.mark.parametrize("inputs", [1, 8, 13])
@pytest.mark.parametrize("algorithm", LINEAR)
def test_linear_filters(algorithm, inputs):
    assert_twins_agree(small(algorithm, False, step_size=0.05), inputs)


def test_fbkrls_moving_its_stored_targets():
    assert_twins_agree(small("fbkrls", False, step_size=0.2))


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("klms_nc", {"least_distance": 0.4}),
        ("klms_sc", {"abnormal": 1.0}),
        ("krls_sc", {"abnormal": 1.0}),
        ("qkrls", {"most_merged": 3, "radius": 1.0}),
        ("exkrls", {"decay": 0.99, "forgetting": 0.995, "drift": 0.1}),
    ],
)
def test_the_rules_that_defaults_leave_idle(algorithm, params):
    assert_twins_agree(small(algorithm, False, **params))


def test_exkrls_follows_the_papers_recursion_until_it_is_full():
    u, d = smooth(80)
    params = {"decay": 0.99, "forgetting": 0.995, "drift": 0.1}
    stream = kafcore.Stream(small("exkrls", False, max_size=80, **params) | {"inputs": 3})
    twin = twin_of(stream.snapshot(), ExtendedRLS)
    expected = [twin.update(*sample) for sample in zip(u, d, strict=True)]
    np.testing.assert_allclose(stream.run(u, d).y, expected, rtol=0, atol=1e-4)  # for the jitter


@pytest.mark.parametrize("kernel", KERNELS)
def test_random_frequencies_follow_the_kernels_spectrum(kernel):
    rfn = kafcore.KLMS_RFN(kernel=kernel, sigma=1.7, features=40_000, step_size=1.0)
    rfn.update([0.3, 0.0, -1.0], 1.0)  # the output is now the features' estimate of κ
    points, _ = smooth(50)
    expected = kappa(points, [0.3, 0.0, -1.0], 1.7, kernel)
    np.testing.assert_allclose(rfn.predict(points), expected, atol=0.015)


def test_the_seed_sets_the_frequencies():
    u, d = smooth(20)
    first, again, other = (kafcore.KLMS_RFN(seed=seed).run(u, d).y.tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("algorithm", sorted(set(KERNEL) - {"klms_rfn"}))
def test_a_snapshot_is_a_kernel_expansion(algorithm):
    stream = kafcore.Stream(small(algorithm, False, sigma=0.8))
    u, d = smooth(100)
    stream.run(u, d)
    state = stream.snapshot()["state"]
    expected = kappa(np.array(state["dictionary"]), u[:, None], 0.8) @ state["coefficients"]
    np.testing.assert_allclose(stream.predict(u), expected, atol=1e-10)


def test_a_sample_at_the_radius_merges_into_the_first_of_the_nearest_centres():
    qklms = kafcore.QKLMS(sigma=0.01, radius=1.0, step_size=1.0)
    qklms.run([[0.0], [2.0], [1.0]], [1.0, 1.0, 5.0])
    assert qklms.snapshot()["state"]["coefficients"] == [6.0, 1.0]


@pytest.mark.parametrize(("algorithm", "size"), [("klms", 3), ("kmc", 1), ("mkrsl", 3)])
def test_of_the_unquantised_filters_only_kmc_merges_repeats(algorithm, size):
    assert kafcore.create(algorithm, sigma=1.0).run([[1.0]] * 3, [1.0] * 3).size[-1] == size
