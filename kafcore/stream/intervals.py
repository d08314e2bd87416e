"""Adaptive conformal intervals.

The half-width is a multiple of the recent mean |e|. Each miss raises the logarithm of that
multiple by γ·coverage and each hit lowers it by γ·(1 - coverage), so over n steps the share of
hits is within Δlog/(γ·n) of `coverage`, whatever the errors' distribution. Low and high
predictions each have their own, as a machine at rest has other errors than one at work.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.records import Records, by_field, records
from kafcore.filters.base import DIVERGED, Parts

_ADAPTATION = 0.1  # γ
_SPREAD_WINDOW, _MIDDLE_WINDOW = 20, 500
_FEW_ERRORS = 5
_LARGEST_LOG = 8.0


class Side:
    seen: float
    spread: float
    log_multiple: float


class Intervals(NamedTuple):
    coverage: float  # 0 for no intervals
    sides: Records  # for predictions up to the middle, and above it
    middle: Array  # the recent mean prediction, as `[0]`

    @classmethod
    def create(cls, coverage: float | None) -> Self:
        return cls(coverage or 0.0, records(Side, 2), zeros(1))

    def is_plausible(self) -> bool:
        sizes = [*self.sides["seen"], *self.sides["spread"], abs(self.middle[0])]
        is_bounded = abs(self.sides["log_multiple"]).max() <= _LARGEST_LOG
        return bool(is_bounded and 0 <= min(sizes) <= max(sizes) < DIVERGED)

    def parts(self) -> Parts:
        return by_field(self.sides) | {"middle": self.middle} if self.coverage else {}


@inlined
def half_width(intervals: Intervals, y: float) -> float:
    """NaN while it is unknown. A side that has seen few errors borrows from the other."""
    if not intervals.coverage:
        return math.nan
    place = int(y > intervals.middle[0])
    if intervals.sides[place].seen < min(_FEW_ERRORS, intervals.sides[1 - place].seen):
        place = 1 - place
    side = intervals.sides[place]
    if not side.spread and side.seen < _SPREAD_WINDOW:
        return math.nan
    # -log(1 - coverage) is the right multiple for Laplace errors, and so the place to start.
    return float(-math.log(1 - intervals.coverage) * math.exp(side.log_multiple) * side.spread)


@compiled
def calibrate(intervals: Intervals, y: float, e: float, width: float, size: float) -> None:
    """Learn from an error and the half-width that was given for it. It counts as of `size`."""
    side = intervals.sides[int(y > intervals.middle[0])]
    side.seen += 1
    if not math.isnan(width):
        moved = side.log_multiple + _ADAPTATION * (intervals.coverage - (abs(e) <= width))
        side.log_multiple = min(max(moved, -_LARGEST_LOG), _LARGEST_LOG)
    side.spread += max(2 / (side.seen + 1), 1 / _SPREAD_WINDOW) * (size - side.spread)
    seen = intervals.sides[0].seen + intervals.sides[1].seen
    intervals.middle[0] += max(2 / (seen + 1), 1 / _MIDDLE_WINDOW) * (y - intervals.middle[0])
