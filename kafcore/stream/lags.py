"""The delay line of past targets."""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, Integers, counter
from kafcore.compiled.jit import inlined
from kafcore.filters.base import Parts


class DelayLine(NamedTuple):
    lags: Integers
    values: Array  # a ring
    pushed: Integers

    @classmethod
    def create(cls, lags: list[int]) -> Self:
        return cls(np.array(lags, np.int64), np.zeros(max(lags, default=0)), counter())

    def parts(self) -> Parts:
        return {"values": self.values, "pushed": self.pushed} if len(self.lags) else {}


@inlined
def read_lags(line: DelayLine, out: Array) -> None:
    """Lags that reach back before the stream began repeat its first target."""
    pushed = line.pushed[0]
    if len(out) == 0:
        return
    head = pushed % len(line.values)
    for j in range(len(out)):
        out[j] = line.values[head - min(line.lags[j], pushed)] if pushed else math.nan


@inlined
def push(line: DelayLine, d: float) -> None:
    """Add a target. A missing one repeats the last."""
    pushed = line.pushed[0]
    if len(line.values) and (pushed or not math.isnan(d)):
        head = pushed % len(line.values)
        line.values[head] = line.values[head - 1] if math.isnan(d) else d
        line.pushed[0] += 1
