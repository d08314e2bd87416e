"""Adaptive conformal intervals, and the outlier flag.

The half-width is a multiple of the recent mean |e|. Each miss raises the logarithm of that
multiple by γ·coverage and each hit lowers it by γ·(1 - coverage), so over n steps the share of
hits is within Δlog/(γ·n) of `coverage`, whatever the errors' distribution.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.base import Parts

_SEEN, _SPREAD, _LOG_MULTIPLE, _POWER, _STREAK = range(5)
_ADAPTATION = 0.1  # γ
_SPREAD_WINDOW, _POWER_WINDOW = 20, 500
_OUTLIER_RATIO = 6.0  # to the root mean square error
_SETTLING_STEPS = 20
_LARGEST_LOG = 8.0


class Intervals(NamedTuple):
    coverage: float  # 0 for no intervals
    levels: Array

    @classmethod
    def create(cls, coverage: float | None) -> Self:
        return cls(coverage or 0.0, zeros(5))

    def is_plausible(self) -> bool:
        log_multiple = self.levels[_LOG_MULTIPLE]
        others = np.delete(self.levels, _LOG_MULTIPLE)
        return bool(abs(log_multiple) <= _LARGEST_LOG and others.min() >= 0)

    def parts(self) -> Parts:
        return {"levels": self.levels} if self.coverage else {}


@inlined
def half_width(intervals: Intervals) -> float:
    if not intervals.coverage:
        return 0.0
    # -log(1 - coverage) is the right multiple for Laplace errors, and so the place to start.
    multiple = -math.log(1 - intervals.coverage) * math.exp(intervals.levels[_LOG_MULTIPLE])
    return float(multiple * intervals.levels[_SPREAD])


@compiled
def calibrate(intervals: Intervals, e: float, width: float) -> bool:
    """Learn from an error and the half-width that was given for it. True for an outlier."""
    levels, size = intervals.levels, abs(e)
    levels[_SEEN] += 1
    seen = levels[_SEEN] - 1  # the first error is the target itself, in whatever units
    if seen < 1:
        return False
    moved = levels[_LOG_MULTIPLE] + _ADAPTATION * (intervals.coverage - (size <= width))
    levels[_LOG_MULTIPLE] = min(max(moved, -_LARGEST_LOG), _LARGEST_LOG)

    bound = max(width, _OUTLIER_RATIO * math.sqrt(levels[_POWER]))
    outlier = seen > _SETTLING_STEPS and size > bound
    levels[_STREAK] = levels[_STREAK] + 1 if outlier else 0
    if outlier and levels[_STREAK] < 3 and bound > 0:
        size = bound / 2  # a lone spike must not hide the next one
    levels[_SPREAD] += max(2 / (seen + 1), 1 / _SPREAD_WINDOW) * (size - levels[_SPREAD])
    levels[_POWER] += max(2 / (seen + 1), 1 / _POWER_WINDOW) * (size * size - levels[_POWER])
    return bool(outlier)
