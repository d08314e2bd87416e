"""Five ridge regressions, each on a run of the same terms.

    a row    features | echo | previous inputs | misses | step | age | what the experts said
    terms    products | features | changes of inputs | recent targets | rest of the echo

The echo is the last targets, newest first. All after the features is the row's context, by which a
late label finds the stream as it was.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled
from kafcore.filters.auto.moments import Moments
from kafcore.filters.auto.scalars import TINY, within

# The first three experts are blind to past targets. The kernel has no regression.
PLAIN, CURVED, KERNEL, LINEAR, LONG_ECHO, FULL, TRACKER, LAST = range(8)
EXPERTS, ECHO, RECENT, MISSES = LAST + 1, 24, 3, 6
CROSSED, FEW = 10, 32  # the most features that have all their products, and any at all
_RIDGE, _EARLY_RIDGE = 0.003, 50.0


def shape(width: int) -> tuple[int, int, int]:
    """How many products, changes and terms in all there are for `width` features."""
    few = width * (width <= FEW)
    products = 2 * few + width * (width - 1) // 2 * (width <= CROSSED)
    return products, few, products + width + few + RECENT + ECHO - 2


class Regressions(NamedTuple):
    products: int
    width: int
    changes: int
    recent: int  # the place of the first recent target
    moments: Moments
    weights: Array  # a row for each expert, a column for each term
    inverse_spread: Array  # of each term and the target; 0 for one that is constant
    origin: Array  # of each feature within the products, as is the next
    scale: Array  # 0 until the feature has varied
    due: Array  # the steps at which to solve next: without the products, and with them
    terms: Array  # scratch: those of the latest row, then its target
    bases: Array  # scratch: its features as the products take them
    ridges: Array  # scratch

    @classmethod
    def create(cls, width: int) -> Self:
        products, few, count = shape(width)
        places = products, width, few, products + width + few
        fits = Moments.create(count), zeros(FULL + 1, count), zeros(count + 1)
        scratch = zeros(count + 1), zeros(few), zeros(count)
        return cls(*places, *fits, zeros(few), zeros(few), zeros(2), *scratch)

    def expand(self, u: Array) -> None:
        """Fill `terms`. What is unknown is NaN."""
        x, z, width, place = self.terms, self.bases, self.width, 0
        for j in range(width):
            x[self.products + j] = u[j]
        for j in range(self.changes):
            x[self.products + width + j] = u[j] - u[width + ECHO + j]
            z[j] = (u[j] - self.origin[j]) * self.scale[j]
            z[j] = z[j] if self.scale[j] and abs(z[j]) < 1e20 else math.nan
            for i in range(0 if width <= CROSSED else j, j + 1):
                x[place] = z[i] * z[j]
                place += 1
            x[place] = z[j] * z[j] * z[j]
            place += 1
        echo, recent, level = u[width:], x[self.recent :], 0.0
        for k in range(2, ECHO):
            recent[RECENT + k - 2] = echo[k] - echo[0]
        for k in range(1, ECHO // 2):
            level += echo[k] - echo[0]
        recent[0], recent[1], recent[2] = echo[0], echo[1] - echo[0], level

    def refit(self, steps: float, own: int, shrinkage: float, noise: float) -> None:
        """Solve what is due. The cost is cubic, so the longer runs wait longer."""
        moments, short, count = self.moments, self.recent + RECENT, len(self.ridges)
        moments.flush()
        _renew_units(self)
        unexplained = self.unexplained(noise)
        for j in range(count):
            extra = 0.3 if self.products <= j < short else shrinkage
            self.ridges[j] = _RIDGE + _EARLY_RIDGE / (steps * steps) + extra * unexplained
        for run in range(2 if self.products else 1):
            first, blind, whole = (0, CURVED, FULL) if run else (self.products, PLAIN, LONG_ECHO)
            size = count - first
            if steps >= self.due[run] and moments.factorize(first, self.ridges):
                moments.solve(first, self.weights[blind, first : self.products + own])
                moments.solve(first, self.weights[whole, first:])
                if not run:
                    moments.solve(first, self.weights[LINEAR, first:short])
            if steps >= self.due[run]:
                self.due[run] = steps + max(min(steps // 8, size * size // 40), size // 32)

    def forget(self, j: int) -> None:
        """Go on as if term `j` had never had a value."""
        self.moments.forget(j)
        self.terms[j], self.inverse_spread[j] = math.nan, 0.0
        for k in range(len(self.weights) if j < len(self.ridges) else 0):
            self.weights[k, j] = 0.0

    def unexplained(self, loss: float) -> float:
        """A mean squared error over the target's variance."""
        return within(loss * self.inverse_spread[-1] * self.inverse_spread[-1], 0.0, 1.0)


@compiled
def _renew_units(fits: Regressions) -> None:
    """Take the spreads from the moments. A feature far from its origin starts the products anew."""
    for j in range(len(fits.terms)):
        squared = fits.moments.variance(j)
        fits.inverse_spread[j] = 1 / math.sqrt(squared) if squared > TINY else 0.0
    for j in range(fits.changes):
        mean, scale = fits.moments.mean[fits.products + j], fits.inverse_spread[fits.products + j]
        is_near = abs(mean - fits.origin[j]) * scale < 10 and 0 < fits.scale[j] < 1e12 * scale
        if scale and not is_near:
            for i in range(fits.products if fits.scale[j] else 0):
                fits.moments.forget(i)
            fits.origin[j], fits.scale[j] = mean, scale
