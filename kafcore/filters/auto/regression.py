"""Ridge regression on fading moments. No inverse is carried along, so none can wind up."""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, padded, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import WIDTH, absolute, fma, load, splat, store, total, where_less
from kafcore.compiled.linear import assign
from kafcore.compiled.matrices import add_outer, cholesky, solve_factored
from kafcore.filters.auto.scalars import TINY
from kafcore.filters.base import Parts


class Regression(NamedTuple):
    """The moments have a place for each regressor, and a last one for the target."""

    mass: Array  # each column has its own, as it may have begun late
    mean: Array
    scatter: Array
    weights: Array
    gaps: Array  # scratch: the latest row less the mean; for `solve`, the ridge

    @classmethod
    def create(cls, regressors: int) -> Self:
        size = regressors + 1
        scatter = zeros(size, padded(size))
        return cls(zeros(size), zeros(size), scatter, zeros(regressors), zeros(size))

    def parts(self) -> Parts:
        scatter = self.scatter[:, : len(self.mean)]
        return {"mass": self.mass, "mean": self.mean, "scatter": scatter, "weights": self.weights}


@compiled
def estimate(fit: Regression, x: Array) -> float:
    """The output at `x`, in which NaN counts as the mean."""
    sums = splat(0.0)
    for j in range(0, len(x), WIDTH):
        gaps = load(x, j) - load(fit.mean, j)
        sums = fma(load(fit.weights, j), where_less(absolute(gaps), math.inf, gaps, 0.0), sums)
    return float(fit.mean[-1] + total(sums))


@compiled
def include(fit: Regression, x: Array, d: float, weight: float, rate: float) -> None:
    """Fade the moments by `rate`, then add a sample."""
    assign(fit.gaps, x)
    fit.gaps[-1] = d
    for j in range(0, len(fit.gaps), WIDTH):
        values, mean = load(fit.gaps, j), load(fit.mean, j)
        mass = load(fit.mass, j) * (1 - rate)
        added = where_less(absolute(values), math.inf, weight, 0.0)
        values = where_less(0.0, added, values, mean)
        mean = where_less(0.0, mass, mean, values)
        store(fit.gaps, j, values - mean)
        store(fit.mass, j, mass + added)
        store(fit.mean, j, fma(added / (mass + added + TINY), values - mean, mean))
    add_outer(fit.scatter, 1 - rate, weight * (1 - weight / (fit.mass[-1] + TINY)), fit.gaps)


@compiled
def solve(fit: Regression, relative_ridge: float, factor: Array) -> None:
    """Find the weights, with the ridge in `gaps`. `factor` is scratch for the whole matrix."""
    size = len(fit.weights)
    for i in range(size):
        if fit.scatter[i, i] < TINY:
            forget_spread(fit, i)  # before it fades into subnormal numbers, which are slow
        assign(factor[i, :size], fit.scatter[i])
        factor[i, i] += relative_ridge * factor[i, i] + fit.gaps[i] + TINY
    if cholesky(factor, fit.gaps[:size]):
        assign(fit.weights, fit.scatter[size])
        solve_factored(factor, fit.weights)


@inlined
def variance(fit: Regression, j: int) -> float:
    return float(fit.scatter[j, : len(fit.mean)][j] / (fit.mass[j] + TINY))


@compiled
def forget_spread(fit: Regression, j: int) -> None:
    for i in range(len(fit.mean)):
        fit.scatter[i, j] = fit.scatter[j, i] = 0.0
    if abs(fit.mean[j]) < math.sqrt(TINY):
        fit.mean[j] = 0.0


@inlined
def forget(fit: Regression, j: int) -> None:
    """Go on as if regressor `j` had never had a value."""
    forget_spread(fit, j)
    fit.mass[j] = fit.weights[j] = 0.0
