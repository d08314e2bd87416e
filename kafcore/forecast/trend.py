"""Telling a sustained trend from a level that wanders."""

import math
from typing import NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array

_PIECES, _SET_ASIDE = 12, 2  # a jump or a reset spoils two of the rises between pieces
_CERTAINTY = 9.0  # standard errors, which about one random walk in a hundred reaches
_SHORTEST_RECENT = 192


class Trend(NamedTuple):
    slope: float = 0.0  # per slot
    doubt: float = 0.0  # its standard error
    slots: int = 0  # for which it has held


def find_trend(x: Array, cycle: int) -> Trend:
    """That of the longest stretch up to now whose pieces all rise or fall by about the same."""
    read = np.flatnonzero(~np.isnan(x))
    sums = np.zeros((2, len(read) + 1))
    sums[0, 1:], sums[1, 1:] = read.cumsum(), x[read].cumsum()
    slots = len(x)
    while slots >= _PIECES:
        size = slots // _PIECES
        size -= size % cycle if size >= cycle else 0
        edges = read.searchsorted(np.arange(len(x) - _PIECES * size, len(x) + 1, size))
        counts = edges[1:] - edges[:-1]
        # Part of a cycle rises steadily too.
        if counts.all() and _PIECES * size >= min(2 * cycle, len(x) - _PIECES):
            runs, rises = np.diff((sums[:, edges[1:]] - sums[:, edges[:-1]]) / counts)
            slope, doubt = _mean_of_most((rises / runs).tolist())
            if abs(slope) > _CERTAINTY * doubt:
                return Trend(slope, doubt, slots)
        slots = slots // 2 if slots >= 2 * _SHORTEST_RECENT else 0
    return Trend()


def _mean_of_most(slopes: list[float]) -> tuple[float, float]:
    """With its standard error."""
    middle = sorted(slopes)[len(slopes) // 2]
    kept = sorted(slopes, key=lambda slope: abs(slope - middle))[:-_SET_ASIDE]
    mean = sum(kept) / len(kept)
    return mean, math.dist(kept, [mean] * len(kept)) / math.sqrt(len(kept) * (len(kept) - 1))
