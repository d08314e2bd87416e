"""The range that each input and the target keep to, and what to make of a value outside it.

A column's clock counts its changes, so a stuck sensor forgets nothing. The range covers the last
full block of changes and the one under way. Blocks double in length from 4 up to a limit.
"""

from kafcore.compiled.jit import compiled, inlined

_LONGEST_BLOCK = 2048
_LONGEST_FAULT = 10_000


class Column:
    # What has arrived, whether or not the model was learning.
    arrivals: float
    last: float
    believed: float  # the last value, or what stood in for it
    strays: float  # values in a row that were out of range
    # What has been learnt.
    samples: float
    changes: float
    admitted: float
    low: float
    high: float
    block_low: float
    block_high: float


@inlined
def excess(column: Column, value: float) -> float:
    """How far `value` is out of range, in margins. A young range has a wide margin."""
    span = column.high - column.low
    beyond = max(column.low - value, value - column.high)
    return beyond / (span * (0.25 + 8 / (column.changes + 1))) if span > 0 else 0.0


@compiled
def is_fault_code(column: Column, value: float) -> bool:
    """Whether `value` is stuck out of range, as -9999 is and a true level is not.

    Zero is taken for a machine at rest. A column that moves in steps may step anywhere, but the
    less its new level resembles the old ones in size, the longer it has to stay there.
    """
    if value != column.last or value == 0 or not excess(column, value) > 1:
        return False
    leap = abs(value) / max(abs(column.low), abs(column.high))
    is_lively = 4 * column.changes > column.samples
    return column.strays < (_LONGEST_FAULT if is_lively else min(leap * leap, _LONGEST_FAULT))


@inlined
def has_moved(column: Column, value: float) -> bool:
    """Whether a stray `value` is at least the third at a new level."""
    is_near_last = abs(value - column.last) < abs(value - (column.low + column.high) / 2) / 2
    return column.strays >= 2 and is_near_last and not is_fault_code(column, value)


@inlined
def note(column: Column, value: float, believed: float) -> None:
    column.strays = column.strays + 1 if excess(column, value) > 1 else 0.0
    column.arrivals += 1
    column.last, column.believed = value, believed


@compiled
def admit(column: Column, value: float) -> bool:
    """Take `value` into the range. True if the column's past has proved to be of no use."""
    previous = column.admitted if column.samples else value
    column.admitted = value
    column.samples += 1
    if value == previous and column.samples > 1:
        return False
    column.changes += value != previous
    # A first value that does not come back is a start-up value, or that of a dead sensor.
    is_new = column.changes == 2 and value != column.low and value != column.high
    if is_new or column.samples == 1:
        column.low = column.high = column.block_low = column.block_high = previous
    column.low, column.high = min(column.low, value), max(column.high, value)
    column.block_low, column.block_high = (
        min(column.block_low, value),
        max(column.block_high, value),
    )

    changes = int(column.changes)
    if changes >= 4 and is_milestone(changes, _LONGEST_BLOCK):
        shrinkage = (column.high - column.low) / (column.block_high - column.block_low)
        is_new = shrinkage > (30 if changes <= 64 else 300)
        column.low, column.high = column.block_low, column.block_high
        column.block_low = column.block_high = value
    return is_new


@inlined
def is_milestone(count: int, longest_gap: int) -> bool:
    """True at powers of two, and at multiples of `longest_gap`."""
    return count & (count - 1) == 0 or count % longest_gap == 0
