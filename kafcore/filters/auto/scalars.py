"""Small things that the parts of `auto` and the cleaning stage share."""

from typing import Any

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.base import Parts

TINY, HUGE = 1e-200, 1e250  # bounds on squares


@inlined
def within(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    return min(value, high) if value > low else low


@inlined
def fading_rate(window: float, haste: float, steps: float) -> float:
    """1/window in the end, but faster at first, so that the untrained steps soon fade."""
    return min(1.0, max(1 / window, haste / max(steps, 1.0)))


@inlined
def is_milestone(count: float, longest_gap: int) -> bool:
    """True at powers of two, and at multiples of `longest_gap`."""
    return int(count) & (int(count) - 1) == 0 or int(count) % longest_gap == 0


@compiled
def clear(values: Array) -> None:
    for j in range(len(values)):
        values[j] = 0.0


def members(record: Any, first: str, last: str, prefix: str = "") -> Parts:
    """A run of a record's arrays, for a snapshot."""
    names = record._fields[record._fields.index(first) : record._fields.index(last) + 1]
    return {prefix + name: getattr(record, name) for name in names}
