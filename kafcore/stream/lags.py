"""Delay lines: the recent past of some columns, a row for each slot."""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, Integers
from kafcore.compiled.jit import inlined
from kafcore.compiled.linear import assign


class DelayLine(NamedTuple):
    taps: Integers  # rows of a column and a lag
    values: Array  # a ring, where slot s is row s modulo its length; NaN before a first value
    spare: Array  # the ring as it was before the latest gap, in case there was none

    @classmethod
    def create(cls, taps: list[tuple[int, int]], columns: int, has_gaps: bool) -> Self:
        depth = max((lag + 1 for _, lag in taps), default=0)
        values, spare = (np.full((rows, columns), np.nan) for rows in (depth, depth * has_gaps))
        return cls(np.array(taps, np.int64).reshape(-1, 2), values, spare)


@inlined
def read_taps(line: DelayLine, taps: Integers, slot: float, out: Array) -> None:
    if len(taps):
        head = int(slot) % len(line.values)
        for j in range(len(taps)):
            out[j] = line.values[head - taps[j, 1], taps[j, 0]]


@inlined
def write(line: DelayLine, slot: float, column: int, value: float) -> None:
    """Lags that reach back before a column's first value repeat it."""
    if len(line.values) and not math.isnan(value):
        head = int(slot) % len(line.values)
        if math.isnan(line.values[head, column]):
            for i in range(len(line.values)):
                line.values[i, column] = value
        line.values[head, column] = value


@inlined
def copy_ring(target: Array, source: Array) -> None:
    if len(target) and len(source):
        assign(target.reshape(target.size), source.reshape(source.size))
