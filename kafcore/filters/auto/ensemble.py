"""The model behind `auto`. A step costs O(centres² + inputs²), on average.

Its experts are the last target; a slow linear fit, alone and with a fast one on its errors; a
Matérn kernel for the target; and a smoother, Gaussian one for the target's change.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, padded, zeros
from kafcore.compiled.jit import inlined
from kafcore.compiled.kernels import GAUSSIAN, MATERN32
from kafcore.filters.auto import guard as guarding
from kafcore.filters.auto.blend import MISSES, Blend, combine, fading_rate, judge, restack
from kafcore.filters.auto.columns import admit, is_milestone
from kafcore.filters.auto.guard import FEW_INPUTS, PAST_TARGETS, Guard
from kafcore.filters.auto.kernel_expert import (
    MOST_CENTRES,
    KernelExpert,
    adopt_units,
    clear,
    correction,
    train,
)
from kafcore.filters.auto.records import Records, as_table, prefixed, records
from kafcore.filters.auto.regression import (
    TINY,
    Regression,
    estimate,
    forget,
    include,
    solve,
    variance,
)
from kafcore.filters.base import Parts, Rescaling

_LAST, _SLOW, _FAST, _LEVEL, _CHANGE = _EXPERTS = range(5)
_SLOW_WINDOW, _FAST_WINDOW, _NOISE_WINDOW = 2000, 30, 100
_STEPS_PER_METRIC = 128
_LONGEST_IDLE = 256


class Progress:
    steps: float  # learnt since the last restart
    noise: float  # the recent mean squared error
    next_solve: float
    idle: float  # steps since any value changed


class Ensemble(NamedTuple):
    size: Integers  # that of `level`; `change` never has more centres
    progress: Records
    guard: Guard
    slow: Regression
    fast: Regression  # on the last of the regressors, if they are many
    level: KernelExpert
    change: KernelExpert
    blend: Blend
    spreads: Array  # scratch, as is the next
    factor: Array

    @classmethod
    def create(cls, inputs: int) -> Self:
        guard, blend = Guard.create(inputs), Blend.create(len(_EXPERTS))
        regressors = len(guard.screened)
        level = KernelExpert.create(MATERN32, MOST_CENTRES, 0.7, inputs)
        side = padded(max(regressors, len(blend.features)))
        return cls(
            level.posterior.mean.size,
            records(Progress),
            guard,
            Regression.create(regressors),
            Regression.create(regressors if inputs <= FEW_INPUTS else PAST_TARGETS),
            level,
            KernelExpert.create(GAUSSIAN, 48, 0.0, inputs),
            blend,
            zeros(regressors),
            zeros(side, side),
        )

    def recall(self, u: Array) -> None:
        guarding.write_context(self.guard, u)

    def predict(self, u: Array) -> float:
        guard, outputs, target = self.guard, self.blend.outputs, self.guard.columns[-1]
        guarding.screen(guard, u)
        x, inputs, mean = guard.screened, len(guard.columns) - 1, self.slow.mean[-1]
        last = mean if math.isnan(x[-PAST_TARGETS]) else x[-PAST_TARGETS]
        size = self.change.posterior.mean.size
        size[0] = min(size[0], self.size[0], self.change.posterior.mean.max_size)  # if restored
        outputs[_LAST] = last
        outputs[_SLOW] = estimate(self.slow, x)
        outputs[_FAST] = outputs[_SLOW] + estimate(self.fast, x[-len(self.fast.weights) :])
        outputs[_LEVEL] = mean + correction(self.level, x[:inputs])
        outputs[_CHANGE] = last + correction(self.change, x[:inputs])
        span = target.high - target.low
        low, high = min(target.low - span, last), max(target.high + span, last)
        if not span:
            low = high = last
        return combine(self.blend, u[-MISSES:], low, high)

    def observe(self, u: Array, d: float, y: float) -> float:
        return guarding.observe(self.guard, self.slow, u, d, y, self.blend.vote[0], _limit(self))

    def learn(self, u: Array, d: float, y: float) -> bool:
        _learn(self, u, d, y)
        return True

    def rescale(self, change: Rescaling) -> None:
        """Never called: the experts keep their own units."""

    def is_cramped(self) -> bool:
        return self.level.posterior.mean.is_cramped()

    def with_room(self, size: int) -> Self:
        return self._replace(level=self.level.with_room(size), change=self.change.with_room(size))

    def parts(self) -> Parts:
        size = int(self.size[0])
        return (
            self.level.parts(size)
            | prefixed("change", self.change.parts(size))
            | prefixed("slow", self.slow.parts())
            | prefixed("fast", self.fast.parts())
            | self.blend.parts()
            | self.guard.parts()
            | {"change_size": self.change.posterior.mean.size}
            | {"progress": as_table(self.progress)[0]}
        )


@inlined
def _spread(slow: Regression, columns: Records, j: int) -> float:
    """A column's deviation, kept in proportion to its range while it rests or after an upset."""
    span = columns[j].high - columns[j].low
    return float(min(max(math.sqrt(variance(slow, j)), 0.03 * span), span))


@inlined
def _limit(model: Ensemble) -> float:
    """The largest squared error that is no surprise."""
    progress, spread = model.progress[0], _spread(model.slow, model.guard.columns, -1)
    if progress.steps < 5 or spread == 0:
        return math.inf
    return float(max(16 * progress.noise, 2.25 * spread * spread) + TINY)


@inlined
def _learn(model: Ensemble, u: Array, d: float, y: float) -> None:
    progress, memory, x = model.progress[0], model.guard.memory[0], model.guard.screened
    weight, squared = memory.weight, (d - y) ** 2 + TINY
    if weight < 1:
        squared = min(squared, _limit(model))
    if weight == 0 and not memory.surprises:
        return  # a fault code
    is_stale = _admit_row(model, u, d)
    if progress.idle > _LONGEST_IDLE or memory.doubt == math.inf:
        return
    steps = progress.steps = progress.steps + 1
    rate = fading_rate(_NOISE_WINDOW, 2, steps)
    noise = progress.noise = (1 - rate) * progress.noise + rate * squared if steps > 1 else 0.0
    if weight == 0:
        return

    outputs, mean = model.blend.outputs, model.slow.mean[-1]
    if steps > 1:
        judge(model.blend, d, weight, squared / noise, steps - 1)
    missed = d - outputs[_SLOW] if steps > 8 else 0.0
    include(
        model.fast,
        x[-len(model.fast.weights) :],
        missed,
        weight,
        fading_rate(_FAST_WINDOW, 1, steps),
    )
    weight /= 1 + 10 * memory.doubt / (noise + TINY)
    include(model.slow, x, d, weight, fading_rate(_SLOW_WINDOW, 1, steps))
    unit = _spread(model.slow, model.guard.columns, -1)
    if weight > 1e-6:
        train(model.level, d - mean, 1e-3 / weight, True)
        may_grow = model.change.posterior.mean.size[0] < model.size[0]
        share = min(noise / (unit * unit + TINY), 1.0)
        train(model.change, d - outputs[_LAST], (1e-3 + 0.1 * share) / weight, may_grow)

    is_stale |= is_milestone(int(steps), _STEPS_PER_METRIC)
    if steps >= progress.next_solve:
        _solve(model)
    if is_stale and steps >= 8:
        spreads = model.spreads[: len(model.guard.columns) - 1]
        for j in range(len(spreads)):
            spreads[j] = _spread(model.slow, model.guard.columns, j)
        adopt_units(model.level, model.slow.mean, spreads, unit)
        adopt_units(model.change, model.slow.mean, spreads, unit)


@inlined
def _admit_row(model: Ensemble, u: Array, d: float) -> bool:
    """Widen the ranges, and drop what they show to be useless. True if the metric has changed."""
    columns, memory, progress = model.guard.columns, model.guard.memory[0], model.progress[0]
    inputs, regressors, is_stale = len(columns) - 1, len(model.slow.weights), False
    progress.idle = progress.idle + 1 if d == columns[inputs].admitted else 0.0
    for j in range(inputs):
        column = columns[j]
        is_believed = model.guard.screened[j] == u[j] and (column.strays == 0 or column.strays > 2)
        if not (is_believed or (memory.strays_are_real and not math.isnan(u[j]))):
            continue
        if u[j] != column.admitted:
            progress.idle = 0.0
        if admit(column, u[j]):
            for place in range(j, regressors - PAST_TARGETS, inputs):
                forget(model.slow, place)
                if inputs <= FEW_INPUTS:
                    forget(model.fast, place)
                    model.guard.screened[place] = u[j]
            model.level.factor[j] = model.change.factor[j] = 0.0
            is_stale = True
    if memory.weight > 0.5 and admit(columns[inputs], d):
        # The first step fades all that came before it.
        progress.steps = progress.next_solve = memory.miss = memory.earlier_miss = memory.doubt = (
            0.0
        )
        memory.level = memory.before_last = d
        for j in range(regressors - PAST_TARGETS, regressors):
            model.guard.screened[j] = math.nan
        clear(model.level)
        clear(model.change)
    return is_stale


@inlined
def _solve(model: Ensemble) -> None:
    """Solving is cubic, so wider rows do it less often."""
    progress, slow, fast = model.progress[0], model.slow, model.fast
    size, steps, inputs = len(slow.weights), progress.steps, len(model.guard.columns) - 1
    progress.next_solve = steps + max(min(steps // 8, max(8, size // 4)), size // 32)
    skipped = size - len(fast.weights)
    for j in range(size):
        spread = _spread(slow, model.guard.columns, j % inputs if j < size - PAST_TARGETS else -1)
        slow.gaps[j] = (1e-3 + 100 / (steps * steps)) * spread * spread
        if j >= skipped:
            fast.gaps[j - skipped] = 0.3 * spread * spread
    solve(slow, 1e-9, model.factor)
    solve(fast, 1e-9, model.factor)
    restack(model.blend, progress.noise, steps, model.factor)
