"""A linear filter's batch prediction has a path of its own, which must equal that of one row."""

import numpy as np
import pytest

import kafcore
from kafcore.errors import InvalidSample
from tests.kafcore.support import LINEAR


def trained(algorithm, standardize, inputs, offset=0.0, scale=1.0):
    u = offset + scale * np.random.default_rng(inputs).normal(size=(60, inputs)) / inputs
    u[:, 1:2] = 3.0  # a constant input
    stream = kafcore.create(algorithm, standardize=standardize)
    stream.run(u, u.mean(axis=1))
    return stream, u[::-1].copy()


def assert_as_row_by_row(stream, u):
    assert stream.predict(u).tolist() == [stream.predict(row) for row in u]


@pytest.mark.parametrize("inputs", [1, 3, 8, 9, 33])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", LINEAR)
def test_any_number_of_rows(algorithm, standardize, inputs):
    stream, u = trained(algorithm, standardize, inputs)
    for count in range(30):
        assert_as_row_by_row(stream, u[:count] + 0.5)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("inputs", [1, 3, 9])
def test_an_unusual_value_anywhere(standardize, inputs):
    stream, usual = trained("rls", standardize, inputs)
    for row, column in np.ndindex(20, inputs):
        u = usual[:20].copy()
        for value in np.nan, 1e9, -1e100:
            u[row, column] = value
            assert_as_row_by_row(stream, u)
        for value in 1.1e100, -np.inf:
            u[row, column] = value
            with pytest.raises(InvalidSample, match=f"row {row}: values must be finite"):
                stream.predict(u)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1.0), (0.0, 1e-30), (9e99, 1e98)])
def test_extreme_units(offset, scale):
    stream, u = trained("nlms", True, 3, offset, scale)
    assert_as_row_by_row(stream, u)
    u[0, 0] = 1.01e100
    with pytest.raises(InvalidSample, match="row 0"):
        stream.predict(u)
