"""What stands between the stream and the experts: it judges each value, and remembers the past.

A row is the inputs, then its context: the previous inputs (if few), the last two cleaned targets,
their recent level, and the vote's last errors. All but those errors are the linear regressors.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.auto.blend import MISSES
from kafcore.filters.auto.columns import Column, excess, has_moved, is_fault_code, note
from kafcore.filters.auto.records import Records, as_table, records
from kafcore.filters.auto.regression import TINY, Regression, variance
from kafcore.filters.base import Parts

FEW_INPUTS = 32
PAST_TARGETS = 3
_ABSURD = 20  # margins out of range
_LEVEL_WINDOW = 10


def context_size(inputs: int) -> int:
    return (inputs if inputs <= FEW_INPUTS else 0) + PAST_TARGETS + MISSES


class Memory:
    before_last: float
    level: float
    miss: float
    earlier_miss: float
    error: float
    surprises: float  # large errors in a row that agree on a new level
    wariness: float  # near 1 if stray inputs have lately been glitches, near 0 if real
    rare_input: float  # the place of the last rare input to come with a large error
    rare_error: float
    # The verdict on the latest row.
    weight: float
    doubt: float  # the variance that stand-ins for inputs added to the prediction
    strays_are_real: float


class Guard(NamedTuple):
    columns: Records  # the inputs, then the target
    memory: Records
    screened: Array  # scratch: the latest row's regressors, with stand-ins for glitches

    @classmethod
    def create(cls, inputs: int) -> Self:
        regressors = inputs + context_size(inputs) - MISSES
        return cls(records(Column, inputs + 1), records(Memory), zeros(regressors))

    def parts(self) -> Parts:
        return {"columns": as_table(self.columns), "memory": as_table(self.memory)[0]}


@inlined
def write_context(guard: Guard, row: Array) -> None:
    columns, memory = guard.columns, guard.memory[0]
    inputs, last = len(columns) - 1, len(guard.screened) - PAST_TARGETS
    for j in range(last - inputs):
        row[inputs + j] = columns[j].believed if columns[j].arrivals else math.nan
    unknown = 0.0 if columns[inputs].arrivals else math.nan
    row[last] = columns[inputs].believed + unknown
    row[last + 1], row[last + 2] = memory.before_last + unknown, memory.level + unknown
    row[last + 3], row[last + 4] = memory.miss, memory.earlier_miss


@compiled
def screen(guard: Guard, row: Array) -> None:
    """Fill `screened`. A stray input passes unless it is absurd, stuck, or others were glitches."""
    tolerated = 1 if guard.memory[0].wariness > 0.4 else _ABSURD
    for j in range(len(guard.screened)):
        guard.screened[j] = row[j]
    for j in range(len(guard.columns) - 1):
        column = guard.columns[j]
        stray = excess(column, row[j])
        is_suspect = stray > tolerated and not has_moved(column, row[j])
        if is_suspect or (stray > 1 and is_fault_code(column, row[j])):
            guard.screened[j] = column.admitted


@compiled
def observe(
    guard: Guard, linear: Regression, row: Array, d: float, y: float, vote: float, limit: float
) -> float:
    """Follows `screen`. Give a verdict on the row, and return its cleaned target.

    `limit` is the largest squared error that is no surprise.
    """
    memory, target = guard.memory[0], guard.columns[-1]
    is_code, e = is_fault_code(target, d), d - y
    is_explained = _check_inputs(guard, linear, row, d, e, math.inf if is_code else limit)
    stand_in = target.believed if memory.surprises and not is_code else y
    memory.weight = 1.0
    if is_code:
        memory.weight = memory.surprises = 0.0
    elif is_explained or e * e <= limit or (target.strays > 2 and excess(target, d) <= 0):
        memory.surprises = 0.0
    else:
        agrees = e * memory.error > 0 and abs(d - target.last) < abs(e) / 2
        memory.surprises = memory.surprises + 1 if agrees else 1.0
        if memory.surprises < 3 and not _follows_rare_input(guard, linear, e):
            memory.weight = math.exp(1 - e * e / limit)
    if memory.weight < 1e-6:
        memory.weight = 0.0
    cleaned = memory.weight * d + (1 - memory.weight) * stand_in

    memory.error, memory.earlier_miss = e, memory.miss
    memory.miss = memory.weight * (d - vote) if target.arrivals and not is_explained else 0.0
    memory.before_last = target.believed if target.arrivals else cleaned
    memory.level += (cleaned - memory.level) / min(target.arrivals + 1, _LEVEL_WINDOW)
    note(target, d, cleaned)
    if is_explained:
        memory.doubt = math.inf
    return float(cleaned)


@inlined
def _check_inputs(
    guard: Guard, linear: Regression, row: Array, d: float, e: float, limit: float
) -> bool:
    """Let the target show whether stray inputs were real. True if `screen` misjudged them."""
    memory = guard.memory[0]
    passed = withheld = memory.doubt = 0.0  # the strays' effects on the linear prediction
    is_shared_code = False
    for j in range(len(guard.columns) - 1):
        column, value = guard.columns[j], row[j]
        if guard.screened[j] != value and not math.isnan(value):
            withheld += linear.weights[j] * (value - guard.screened[j])
            memory.doubt += linear.weights[j] ** 2 * variance(linear, j)
            is_shared_code |= value == d
        elif excess(column, value) > 1 and not has_moved(column, value):
            passed += linear.weights[j] * (value - column.admitted)
        if not math.isnan(value):
            note(column, value, guard.screened[j])

    memory.strays_are_real = 0.0
    if is_shared_code or not (passed + withheld) ** 2 > limit / 4:
        return False
    if_real, if_glitch = abs(e - withheld), abs(e + passed)
    memory.strays_are_real = if_real < if_glitch
    memory.wariness += (1 - memory.strays_are_real - memory.wariness) / 2
    return min(if_real, if_glitch) < abs(e) / 2


@inlined
def _follows_rare_input(guard: Guard, linear: Regression, e: float) -> bool:
    """Whether a rare input has now twice come with much the same error, as an event would."""
    memory = guard.memory[0]
    rarest, rarity = -1, 16.0
    for j in range(len(guard.columns) - 1):
        squared = (guard.screened[j] - linear.mean[j]) ** 2 / (variance(linear, j) + TINY)
        if squared > rarity and excess(guard.columns[j], guard.screened[j]) <= 1:
            rarest, rarity = j, squared
    if rarest < 0:
        return False
    is_again = memory.rare_input == rarest and abs(e - memory.rare_error) < abs(e) / 2
    memory.rare_input, memory.rare_error = rarest, e
    return bool(is_again)
