"""What `auto` remembers of earlier rows. It travels with each row, so a late label finds it again.

A row holds the inputs, the previous inputs (if they are few), three summaries of the past targets,
the vote's last errors, and places for the experts' outputs. The first three are the regressors.
"""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.filters.auto.records import Records

FEW_INPUTS = 32
PAST_TARGETS, MISSES, EXPERTS = 3, 2, 5
_LEVEL_WINDOW = 10


def regressor_count(inputs: int) -> int:
    return (2 * inputs if inputs <= FEW_INPUTS else inputs) + PAST_TARGETS


def context_size(inputs: int) -> int:
    return regressor_count(inputs) - inputs + MISSES + EXPERTS


class Memory:
    before_last: float
    level: float
    miss: float
    earlier_miss: float
    horizon: float  # outputs in a row that came back as targets, as in a forecast


@inlined
def write_context(memory: Memory, columns: Records, row: Array) -> None:
    """What is not yet known is NaN."""
    inputs, last = len(columns) - 1, len(row) - PAST_TARGETS - MISSES - EXPERTS
    for j in range(inputs, len(row)):
        row[j] = math.nan
    for j in range(last - inputs):
        if columns[j].arrivals:
            row[inputs + j] = columns[j].believed
    if columns[inputs].arrivals:
        row[last] = columns[inputs].believed
        row[last + 1], row[last + 2] = memory.before_last, memory.level
    row[last + 3], row[last + 4] = memory.miss, memory.earlier_miss


@inlined
def remember(memory: Memory, last: float, cleaned: float, miss: float) -> None:
    memory.before_last = last
    memory.level += (cleaned - memory.level) / _LEVEL_WINDOW
    memory.earlier_miss, memory.miss = memory.miss, miss


@inlined
def begin_at(memory: Memory, d: float) -> None:
    memory.before_last = memory.level = d
    memory.miss = memory.earlier_miss = 0.0
