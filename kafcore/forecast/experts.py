"""Simple forecasts, from every slot of a series: levels, recent values and seasonal shapes."""

from typing import NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array, Integers
from kafcore.compiled.lanes import WIDTH
from kafcore.forecast import smoothing
from kafcore.forecast.lookup import look_up_plain, look_up_seasonal

_LEVEL_SPANS = np.array([1.0, 2, 4, 10, 30, 100, 400, 3000])
_SPIKE = 1.0  # errors are cut to so many usual ones
_BLUR = 96  # a shape is blurred over one such part of its cycle
_BELOW_LEAST = 0.1  # where a shape's height is measured from

# Each cycle has eight experts. One takes the cycle's shape, as a fading mean over so many
# `cycles` and somewhat `blurred`, and adds what the shape left unexplained over a `span` of slots.
# That rest either stays as it is or `scales` with the shape.
_CYCLE, _NO_REST = -1, 0
_SEASONAL = np.array(
    [
        # cycles, blurred, span, scales
        (1, 0, 1, False),
        (2, 0, _NO_REST, False),
        (4, 1, 1, False),
        (4, 0.3, 12, True),
        (6, 0, 1, True),
        (12, 2, _NO_REST, False),
        (16, 0.3, 3, False),
        (40, 0.3, _CYCLE, True),
    ]
)
PLAIN = 2 * WIDTH  # experts come first that know no cycle
NAIVE = PLAIN + 1  # the one that repeats the first cycle


class Cycle(NamedTuple):
    length: int  # of its finest pattern: a day, for a week of days
    repeat: int  # after which `lags` repeat
    settling: int  # the slots that it takes to have a shape
    lags: Integers  # from each slot, and a `repeat` of coming ones, back to the last one like it


def levels_of(x: Array, spans: Array, resists_spikes: bool = True) -> Array:
    """A column with the fading mean of `x` for each of eight spans."""
    table = np.repeat(x, WIDTH).reshape(-1, WIDTH)
    smoothing.track_levels(table, spans, _reaches(spans * resists_spikes))
    return table


def _reaches(spans: Array) -> Array:
    return np.where(spans > 1, _SPIKE, 1e9)


class Experts:
    def __init__(self, x: Array, cycles: list[Cycle]) -> None:
        self.levels = levels_of(x, _LEVEL_SPANS)
        self._held = np.concatenate([np.full(WIDTH, x[0]), self.levels[:, 0]])
        self._cycles, self._zero = cycles, float(np.nanmin(x)) - _BELOW_LEAST
        self._tables = np.empty((len(cycles), 3, len(x), WIDTH))
        self._margins = []
        memories, blurs, spans, self._scales = np.ascontiguousarray(_SEASONAL.T)
        for cycle, tables in zip(cycles, self._tables, strict=True):
            shapes, due, rest = tables
            scratch = tables[1:].reshape(len(x), 2 * WIDTH)
            smoothing.track_shapes(x, cycle.lags, memories, _reaches(memories), scratch, shapes)
            width = max(cycle.length / _BLUR - 0.5, 0)
            if width:
                smoothing.blur(shapes, 1 / (1 + width * blurs))
            # Blurring carries a little of the future back, so the newest shapes are not used.
            self._margins.append(round(3 * width * blurs.max()))
            smoothing.split(x, cycle.lags, shapes, due, rest)
            slots = np.where(spans > 0, spans, cycle.length)
            for table in due, rest:
                smoothing.track_levels(table, slots, _reaches(slots))
            rest[:, spans == _NO_REST] = 0

    def forecasts(self, origins: Integers, targets: Integers) -> Array:
        """A row for each pair of slots, with a column for each expert."""
        out = np.empty((len(origins), PLAIN + WIDTH * len(self._cycles)))
        look_up_plain(self.levels, self._held, origins, out)
        for k, cycle in enumerate(self._cycles):
            way_back = cycle.lags, cycle.repeat, self._margins[k]
            scaling, pairs = (self._zero, self._scales), (origins, targets)
            look_up_seasonal(self._tables[k], *way_back, *scaling, *pairs, PLAIN + WIDTH * k, out)
        return out
