"""The range that each input and the target keep to, and what to make of a value outside it.

A column's clock counts its changes, so a stuck sensor forgets nothing. The changes come in
blocks, which double in length up to a limit. The range shrinks to that of the block just ended
if that is far narrower or of full length, and part of the way at first, to shed early glitches.
"""

import math

from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.auto.scalars import is_milestone

_FIRST_BLOCK, _YOUTH, _LONGEST_BLOCK = 4, 64, 2048  # changes
_LONGEST_DROPOUT, _LONGEST_FAULT = 8, 10_000  # steps
_LEAP = 100  # margins out of range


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
    has_leapt: float


@inlined
def excess(column: Column, value: float) -> float:
    """How far `value` is out of range, in margins. A young range has a wide margin."""
    span = column.high - column.low
    beyond = max(column.low - value, value - column.high)
    return beyond / (span * (0.25 + 8 / (column.changes + 1))) if span > 0 else 0.0


@compiled
def is_fault_code(column: Column, value: float) -> bool:
    """Whether `value` is stuck out of range, as -9999 is and a true level is not.

    The less it resembles the column's values in size and sign, the longer it has to stay before it
    is believed, above all if the column seldom stands still. Zero is soon a machine at rest.
    """
    if value != column.last or not excess(column, value) > 1:
        return False
    if value == 0:
        return column.strays < _LONGEST_DROPOUT
    oddity = abs(value) / max(abs(column.low), abs(column.high))
    if value < 0 <= column.low:
        oddity = 25 * max(oddity, 1.0)
    is_lively = 4 * column.changes > column.samples
    return column.strays < min(oddity * oddity * (oddity if is_lively else 1.0), _LONGEST_FAULT)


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
    # Only once, lest a switch between two far levels be forgotten each time that it is thrown.
    has_settled = column.strays > 2 and value != 0 and not column.has_leapt
    is_leap = has_settled and excess(column, value) > _LEAP
    if is_leap:
        column.changes = column.samples = 0.0
        column.has_leapt = 1.0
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
    if changes >= _FIRST_BLOCK and is_milestone(changes, _LONGEST_BLOCK):
        span = column.block_high - column.block_low
        is_new = column.high - column.low > span * (30 if changes <= _YOUTH else 300)
        slack = span / 2 if changes <= _YOUTH else math.inf
        if is_new or changes >= _LONGEST_BLOCK:
            slack = 0.0
        column.low = max(column.low, column.block_low - slack)
        column.high = min(column.high, column.block_high + slack)
        if changes >= _LONGEST_BLOCK:
            column.has_leapt = 0.0
        column.block_low = column.block_high = value
    return is_new or is_leap
