"""Long idle spells, extreme parameters and extreme samples leave a state that can be restored."""

import contextlib

import numpy as np
import pytest

import kafcore
from benchmarks import endurance
from kafcore.errors import Diverged, InvalidSnapshot
from tests.kafcore.support import NAMED, rms, small, smooth, through_json


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", endurance.ALGORITHMS)
def test_accuracy_survives_constant_and_repeated_inputs(algorithm, standardize):
    start, *later = endurance.endure(algorithm, standardize, 200_000)
    assert max(later) < 1.5 * start < 0.2


@pytest.mark.parametrize("standardize", [False, True])
def test_rls_keeps_forgetting_beside_idle_and_collinear_inputs(standardize):
    x = smooth(50_000, inputs=1)[0][:, 0]
    u, d = np.column_stack([x, 2 * x, np.zeros_like(x)]), x.copy()
    d[-500:] *= -1
    result = kafcore.RLS(forgetting=0.95, standardize=standardize).run(u, d)
    assert rms(result.e[-100:]) < 1e-3


def extreme_params(algorithm, random):
    """Each real parameter at its default or at an end of its range."""
    params = {"kernel": str(random.choice(["gaussian", "laplacian", "matern32"]))}
    for name, field in kafcore.ALGORITHMS[algorithm].model_fields.items():
        if field.annotation is float:
            ends = [
                1e-300 if key == "gt" else getattr(bound, key)
                for bound in field.metadata
                for key in ("gt", "ge", "le")
                if hasattr(bound, key)
            ]
            params[name] = float(random.choice([field.default, *ends]))
    return params


def extreme_rows(random, count):
    """Runs of rows of one magnitude, with repeats and near repeats."""
    sizes = random.choice([0, 1e-300, 1e-160, 1e-8, 1, 1, 1e9, 1e100], (count // 20, 3))
    rows = random.uniform(-1, 1, (count, 3)) * np.repeat(sizes, 20, axis=0)
    for i in np.flatnonzero(random.random(count) < 0.4):
        rows[i, :2] = rows[i - 1, :2] * random.choice([1, 1 - 1e-7, 1 - 1e-3])
    return rows


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", NAMED)
def test_the_state_stays_finite(algorithm, standardize):
    for seed in range(25):
        random = np.random.default_rng(seed)
        config = small(algorithm, standardize, **extreme_params(algorithm, random) if seed else {})
        stream = kafcore.Stream(config | {"coverage": 0.9, "inputs": 2})
        for *u, d in extreme_rows(random, 600).tolist():
            with contextlib.suppress(Diverged):
                result = stream.update(u, d)
                assert np.isfinite([*result]).all(), seed
                assert not np.isinf([result.upper or 0, result.variance or 0]).any(), seed
        assert through_json(stream).step == stream.step


@pytest.mark.parametrize(
    "algorithm",
    ["klms", "qklms_fb", "klms_rfn", "knlms", "kap", "lms", "klms_nc", "klms_sc", "norma"],
)
def test_divergence_changes_nothing(algorithm):
    u, d = smooth(5000, inputs=1)
    stream = kafcore.Stream(small(algorithm, False, step_size=50.0))
    stream.run(u[:3], d[:3])
    before = stream.snapshot()
    with pytest.raises(Diverged, match=r"row \d+: the filter diverged"):
        stream.run(u, d)
    assert stream.snapshot() == before

    with pytest.raises(Diverged):
        for row, target in zip(u, d, strict=True):
            before = stream.snapshot()
            stream.update(row, target)
    assert stream.snapshot() == before


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", NAMED)
def test_an_absurd_state_is_refused(algorithm, standardize):
    stream = kafcore.Stream(small(algorithm, standardize))
    stream.run(*smooth(60))
    for name, part in stream.snapshot(arrays=True)["state"].items():
        if part.size:
            snapshot = stream.snapshot(arrays=True)
            snapshot["state"][name] = np.full(part.shape, -1e200)
            with pytest.raises(InvalidSnapshot, match="state"):
                kafcore.restore(snapshot)


@pytest.mark.parametrize("name", ["coefficients", "values", "inverse", "covariance", "prior"])
def test_matrices_that_contradict_each_other_are_refused(name):
    stream = kafcore.KRLST(max_size=21)
    stream.run(*smooth(60))
    snapshot = stream.snapshot(arrays=True)
    snapshot["state"][name].flat[1] += 0.5
    with pytest.raises(InvalidSnapshot, match="state"):
        kafcore.restore(snapshot)


def test_memory_follows_the_size_not_its_limit():
    klms = kafcore.KLMS(max_size=2**20)
    klms.run(*smooth(100, inputs=5))
    assert klms.size == 100
    assert klms.nbytes < 20_000
