"""A slow linear fit of the target, and a fast one of what that misses."""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.filters.auto.context import FEW_INPUTS, PAST_TARGETS, regressor_count
from kafcore.filters.auto.records import Records, prefixed
from kafcore.filters.auto.regression import Regression, estimate, forget, include, solve, variance
from kafcore.filters.auto.scalars import TINY, fading_rate
from kafcore.filters.base import Parts

_SLOW_WINDOW, _FAST_WINDOW = 2000, 25
_FIRST_FAST_STEP = 9


class LinearExperts(NamedTuple):
    slow: Regression
    fast: Regression  # on the past targets alone if the inputs are many

    @classmethod
    def create(cls, inputs: int) -> Self:
        regressors = regressor_count(inputs)
        fast = Regression.create(regressors if inputs <= FEW_INPUTS else PAST_TARGETS)
        return cls(Regression.create(regressors), fast)

    def parts(self) -> Parts:
        return prefixed("slow", self.slow.parts()) | prefixed("fast", self.fast.parts())


@inlined
def spread(linear: LinearExperts, columns: Records, j: int) -> float:
    """A column's deviation, kept in proportion to its range while it rests or after an upset."""
    span = columns[j].high - columns[j].low
    deviation = math.sqrt(variance(linear.slow, j))
    return float(min(max(deviation, 0.03 * span), span)) if span * span > TINY else 0.0


@inlined
def likeness_to_last(linear: LinearExperts, inputs: int) -> float:
    """The highest squared correlation of an input with the last target."""
    scatter, last, highest = linear.slow.scatter, len(linear.slow.weights) - PAST_TARGETS, 0.0
    for j in range(inputs):
        shared = scatter[last, j]
        highest = max(highest, shared / (scatter[j, j] + TINY) * shared)
    return float(highest / (scatter[last, last] + TINY))


@inlined
def fast_correction(linear: LinearExperts, x: Array) -> float:
    return estimate(linear.fast, x[-len(linear.fast.weights) :])


@inlined
def train_fast(linear: LinearExperts, x: Array, missed: float, weight: float, steps: float) -> None:
    missed = missed if steps >= _FIRST_FAST_STEP else 0.0
    rate = fading_rate(_FAST_WINDOW, 1, steps)
    include(linear.fast, x[-len(linear.fast.weights) :], missed, weight, rate)


@inlined
def train_slow(linear: LinearExperts, x: Array, d: float, weight: float, steps: float) -> None:
    include(linear.slow, x, d, weight, fading_rate(_SLOW_WINDOW, 1, steps))


@inlined
def refit(linear: LinearExperts, columns: Records, steps: float, scratch: Array) -> float:
    """Solve for the weights. Returns when to do so next: the cost is cubic, so wide rows wait."""
    slow, fast, inputs = linear.slow, linear.fast, len(columns) - 1
    size = len(slow.weights)
    skipped = size - len(fast.weights)
    for j in range(size):
        unit = spread(linear, columns, j % inputs if j < size - PAST_TARGETS else -1) ** 2
        slow.gaps[j] = (0.01 + 100 / (steps * steps)) * unit
        if j >= skipped:
            fast.gaps[j - skipped] = 0.3 * unit
    solve(slow, 1e-9, scratch)
    solve(fast, 1e-9, scratch)
    return steps + max(min(steps // 8, max(8, size // 4)), size // 32)


@inlined
def forget_input(linear: LinearExperts, x: Array, j: int, inputs: int) -> None:
    """Drop what is known of an input, and of its previous value, which `x` then lacks."""
    for place in range(j, len(x) - PAST_TARGETS, inputs):
        forget(linear.slow, place)
        if inputs <= FEW_INPUTS:
            forget(linear.fast, place)
        if place > j:
            x[place] = math.nan
