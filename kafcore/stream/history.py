"""A series' recent values, from which cycles and forecasts come."""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.compiled.records import Records, by_field, records
from kafcore.filters.base import DIVERGED, Parts
from kafcore.stream.clock import Clock, has_slots
from kafcore.stream.times import DAY

OWN_LAGS, SEASONAL_INPUTS = 8, 2  # of a series that chooses its own
_SLOTS = 4096


class Ends:
    """The latest slot stays out of the ring until a later one shows that its stamp was right."""

    closed: float  # the last slot in the ring
    slot: float
    value: float = math.nan


class History(NamedTuple):
    ends: Records
    values: Array  # a ring, NaN where nothing was read

    @classmethod
    def create(cls, is_series: bool) -> Self:
        return cls(records(Ends), np.full(_SLOTS * is_series, np.nan))

    def is_plausible(self) -> bool:
        ends = self.ends[0]
        return bool(
            0 <= ends.closed <= ends.slot < 2**53 and not (abs(self.values) > DIVERGED).any()
        )

    def parts(self) -> Parts:
        return by_field(self.ends) | {"values": self.values} if len(self.values) else {}


@inlined
def record(past: History, clock: Clock, slot: float, value: float, is_late: bool) -> None:
    """Note a slot's value. Unless it is a late label, an earlier slot disowns the latest."""
    ends, size = past.ends[0], len(past.values)
    if not size:
        return
    if slot <= ends.closed or (is_late and slot < ends.slot):
        if ends.closed - size < slot <= ends.closed:
            past.values[int(slot) % size] = value
        return
    if slot > ends.slot:
        for empty in range(int(max(ends.closed + 1, ends.slot - size)), int(ends.slot)):
            past.values[empty % size] = math.nan
        past.values[int(ends.slot) % size], ends.closed = ends.value, ends.slot
    ends.slot, ends.value = slot, value


@inlined
def value_at(past: History, slot: float) -> float:
    ends, size = past.ends[0], len(past.values)
    if slot == ends.slot:
        return float(ends.value)
    is_kept = size and max(ends.closed - size, 0) < slot <= ends.closed
    return float(past.values[int(slot) % size]) if is_kept else math.nan


@inlined
def cycle_ago(past: History, clock: Clock, slot: float) -> float:
    """The value one cycle before `slot`, or NaN."""
    if not has_slots(clock) or clock.every[0] > DAY / 2:
        return math.nan
    return value_at(past, slot - np.rint(DAY / clock.every[0]))


@inlined
def expected(past: History, clock: Clock, slot: float) -> float:
    """What stands in for a slot deep in a gap. NaN repeats the last value."""
    return cycle_ago(past, clock, slot)


@inlined
def write_seasonal(past: History, clock: Clock, slot: float, out: Array) -> None:
    """The filter's seasonal inputs for `slot`, NaN while unknown."""
    out[0], out[1] = cycle_ago(past, clock, slot), cycle_ago(past, clock, slot - 1)
