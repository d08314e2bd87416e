"""From the experts' outputs to one, by their recent errors."""

from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.lanes import load, load_or_infinity, lowest, store, total, where_less
from kafcore.filters.auto.scalars import TINY, fading_rate

_SHORT_WINDOW, _LONG_WINDOW = 50, 300


class Vote(NamedTuple):
    """Among up to eight experts, who fit in one set of lanes."""

    short: Array  # their mean squared errors, as is the next
    long: Array

    @classmethod
    def create(cls, experts: int) -> Self:
        return cls(zeros(experts), zeros(experts))

    def least_loss(self, experts: int) -> float:
        return float(lowest(load_or_infinity(self.long[:experts], 0)) + TINY)

    def take(self, said: Array, leap: float) -> float:
        """A share falls with the square of both losses, and with a `leap` from the last output."""
        short = load_or_infinity(self.short[: len(said)], 0) + TINY
        long = load_or_infinity(self.long[: len(said)], 0) + TINY
        steps = load(said, 0) - said[-1]
        leaps = where_less(steps * steps, 1e30 * leap, steps * steps / (leap + TINY), 1e30)
        merits = lowest(short) / short * (lowest(long) / long) / (1 + leaps)
        return float(said[-1] + total(merits * merits * steps) / (total(merits * merits) + TINY))

    def judge(self, said: Array, d: float, steps: float, cap: float) -> None:
        """Neither one wild output nor a row that all miss by far decides the vote for long."""
        misses = load_or_infinity(said, 0) - d
        squares, usual = misses * misses + TINY, self.least_loss(len(said))
        best = lowest(squares)
        shrink = min(1.0, cap * usual / best) if steps > 32 else 1.0
        most = min(cap * max(usual, shrink * best), 1e201)
        squares = where_less(squares * shrink, most, squares * shrink, most)
        for losses, window in (self.short, _SHORT_WINDOW), (self.long, _LONG_WINDOW):
            rate = fading_rate(window, 3, steps)
            store(losses, 0, load(losses, 0) * (1 - rate) + squares * rate)
