"""Fading means and covariances of some terms and a target, and ridge regressions on them.

No inverse is carried along, so none can wind up. Rows queue, and enter the matrix four at a time.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, counter, padded, zeros
from kafcore.compiled.lanes import (
    WIDTH,
    absolute,
    fma,
    load,
    load_unchecked,
    store,
    store_unchecked,
    where_less,
)
from kafcore.compiled.linear import assign
from kafcore.compiled.matrices import cholesky, solve_factored
from kafcore.filters.auto.scalars import TINY, clear

_QUEUE = 4


class Moments(NamedTuple):
    """Each array has a place for every term, and a last one for the target."""

    mass: Array  # each term has its own, as it may have begun late
    mean: Array
    scatter: Array  # only its upper triangle counts
    queue: Array  # weighted gaps that the scatter has yet to take in
    queued: Integers
    faded: Array  # the share of the scatter that has faded meanwhile, as `[0]`
    gaps: Array  # scratch: the latest row less the mean, and 0 for what it lacks
    factor: Array  # scratch

    @classmethod
    def create(cls, terms: int) -> Self:
        size, room = terms + 1, padded(terms + 1)
        state = zeros(size), zeros(size), zeros(size, room), zeros(_QUEUE, room)
        return cls(*state, counter(), zeros(1), zeros(size), zeros(room, room))

    def centre(self, x: Array) -> None:
        for j in range(0, len(x), WIDTH):
            gaps = load(x, j) - load(self.mean, j)
            store(self.gaps, j, where_less(absolute(gaps), math.inf, gaps, 0.0))

    def include(self, x: Array, weight: float, rate: float) -> None:
        """Fade by `rate`, then add a row, which ends with its target. NaN counts as the mean."""
        before, row = self.mass[-1] * (1 - rate), self.queue[self.queued[0] % _QUEUE]
        share = math.sqrt(weight * before / (before + weight))
        for j in range(0, len(x), WIDTH):
            values, mean = load(x, j), load(self.mean, j)
            mass = load(self.mass, j) * (1 - rate)
            added = where_less(absolute(values), math.inf, weight, 0.0)
            values = where_less(0.0, added, values, mean)
            mean = where_less(0.0, mass, mean, values)
            store(row, j, (values - mean) * share)
            store(self.mass, j, mass + added)
            store(self.mean, j, fma(added / (mass + added + TINY), values - mean, mean))
        self.faded[0] += (1 - self.faded[0]) * rate
        self.queued[0] += 1
        if self.queued[0] >= _QUEUE:
            self.flush()

    def discount(self, kept: float) -> None:
        self.flush()
        for j in range(len(self.mass)):
            self.mass[j] *= kept
        self.faded[0] = 1 - kept

    def flush(self) -> None:
        """Empty the queue. A strip of it stays in registers all the way down the scatter."""
        a, b, c, d = self.queue[0], self.queue[1], self.queue[2], self.queue[3]
        kept, size = 1 - self.faded[0], len(self.mean)
        for j in range(0, size if self.queued[0] or kept < 1 else 0, WIDTH):
            aj, bj = load_unchecked(a, j), load_unchecked(b, j)
            cj, dj = load_unchecked(c, j), load_unchecked(d, j)
            for i in range(min(j + WIDTH, size)):
                row = self.scatter[i]
                sums = fma(b[i], bj, fma(a[i], aj, load_unchecked(row, j) * kept))
                store_unchecked(row, j, fma(d[i], dj, fma(c[i], cj, sums)))
        clear(self.queue.reshape(self.queue.size))
        self.queued[0] = self.faded[0] = 0

    def variance(self, j: int) -> float:
        """As of the last `flush`."""
        return float(max(self.scatter[j, j], 0.0) / (self.mass[j] + TINY))

    def factorize(self, first: int, ridges: Array) -> bool:
        """Prepare `solve` for the terms from `first` on. A ridge counts in samples."""
        size, factor = len(ridges) - first, self.factor
        for i in range(size):
            j = first + i
            if 0 < self.scatter[j, j] < TINY:
                self.forget(j)  # before it fades into subnormal numbers, which are slow
            assign(factor[i, i:size], self.scatter[j, j:])
            factor[i, i] += 1e-10 * factor[i, i] + ridges[j] * self.variance(j) + TINY
        return cholesky(factor, self.gaps[:size])

    def solve(self, first: int, weights: Array) -> None:
        """The fit on as many terms as there are `weights`: a corner of the factor serves."""
        for i in range(len(weights)):
            weights[i] = self.scatter[first + i, len(self.mean) - 1]
        solve_factored(self.factor, weights)

    def forget(self, j: int) -> None:
        for i in range(len(self.mean)):
            self.scatter[i, j] = self.scatter[j, i] = self.queue[i % _QUEUE, j] = 0.0
        self.mass[j] = 0.0
