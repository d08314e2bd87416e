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
    slots = len(x)
    while slots >= _PIECES:
        size = slots // _PIECES
        size -= size % cycle if size >= cycle else 0
        # Part of a cycle rises steadily too.
        if _PIECES * size >= min(2 * cycle, len(x) - _PIECES):
            trend = _trend_of(x[len(x) - _PIECES * size :].reshape(_PIECES, size))
            if abs(trend.slope) > _CERTAINTY * trend.doubt:
                return trend._replace(slots=slots)
        slots = slots // 2 if slots >= 2 * _SHORTEST_RECENT else 0
    return Trend()


def _trend_of(pieces: Array) -> Trend:
    is_read = ~np.isnan(pieces)
    counts, size = is_read.sum(1), pieces.shape[1]
    if not counts.all():
        return Trend()
    places = np.arange(_PIECES) * size + (is_read * np.arange(size)).sum(1) / counts
    slopes = np.diff(pieces.sum(1, where=is_read) / counts) / np.diff(places)
    middle = np.sort(slopes)[len(slopes) // 2]
    kept = slopes[np.argsort(abs(slopes - middle))[:-_SET_ASIDE]]
    return Trend(float(kept.mean()), float(kept.std() / math.sqrt(len(kept) - 1)))
