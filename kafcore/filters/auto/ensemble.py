"""The model behind `auto`. A step costs O(centres² + inputs²), on average.

Its experts are the last target; a slow linear fit, alone and with a fast one on its errors; a
rough, Matérn kernel; and a smooth, Gaussian one. The kernels learn the target less its mean, but
where an input repeats the last target the smooth one learns the change since then.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, padded, zeros
from kafcore.compiled.jit import inlined
from kafcore.compiled.kernels import GAUSSIAN, MATERN32
from kafcore.compiled.linear import assign
from kafcore.filters.auto import kernel_expert, linear_experts
from kafcore.filters.auto.blend import Blend, combine, demote, judge, restack
from kafcore.filters.auto.columns import Column, admit, excess, is_fault_code, note
from kafcore.filters.auto.context import (
    EXPERTS,
    MISSES,
    PAST_TARGETS,
    Memory,
    begin_at,
    remember,
    write_context,
)
from kafcore.filters.auto.gate import (
    LEAST_WEIGHT,
    Gate,
    error_limit,
    follow_up,
    let_through,
    weigh_surprise,
)
from kafcore.filters.auto.kernel_expert import MOST_CENTRES, KernelExpert
from kafcore.filters.auto.linear_experts import LinearExperts, likeness_to_last, spread
from kafcore.filters.auto.records import Records, as_table, prefixed, records
from kafcore.filters.auto.regression import estimate
from kafcore.filters.auto.scalars import TINY, fading_rate, is_milestone, within
from kafcore.filters.auto.screen import Screen, is_sound, note_spike, rarest_input, review, sift
from kafcore.filters.base import Parts, Rescaling

_LAST, _SLOW, _FAST, _ROUGH, _SMOOTH = range(EXPERTS)
_NOISE_WINDOW = 100
_FIRST_KERNEL_STEP, _STEPS_PER_METRIC = 8, 128
_LONGEST_IDLE = 256  # repeats of one row; more would only erase what is known


class Progress:
    steps: float  # learnt since the last restart
    next_fit: float
    idle: float  # steps since any value changed
    learns_change: float  # whether the smooth expert does


class Ensemble(NamedTuple):
    size: Integers  # that of `rough`; `smooth` never has more centres
    progress: Records
    columns: Records  # the inputs, then the target
    memory: Records
    gate: Records
    screen: Screen
    linear: LinearExperts
    rough: KernelExpert
    smooth: KernelExpert
    blend: Blend
    outputs: Array  # scratch, as are the next two
    spreads: Array
    factor: Array

    @classmethod
    def create(cls, inputs: int) -> Self:
        screen = Screen.create(inputs)
        rough = KernelExpert.create(MATERN32, MOST_CENTRES, 0.7, inputs)
        side = padded(max(len(screen.regressors), EXPERTS + MISSES))
        return cls(
            rough.posterior.mean.size,
            records(Progress),
            records(Column, inputs + 1),
            records(Memory),
            records(Gate),
            screen,
            LinearExperts.create(inputs),
            rough,
            KernelExpert.create(GAUSSIAN, 48, 0.0, inputs),
            Blend.create(),
            zeros(EXPERTS),
            zeros(inputs),
            zeros(side, side),
        )

    def recall(self, u: Array) -> None:
        write_context(self.memory[0], self.columns, u)

    def predict(self, u: Array) -> float:
        sift(self.screen, self.columns, u)
        x, outputs, target = self.screen.regressors, self.outputs, self.columns[-1]
        inputs, mean = x[: len(self.spreads)], self.linear.slow.mean[-1]
        has_past = not math.isnan(x[-PAST_TARGETS])
        last = outputs[_LAST] = x[-PAST_TARGETS] if has_past else mean
        span = target.high - target.low
        low = min(target.low - span, last) if span else last
        high = max(target.high + span, last) if span else last
        outputs[_SLOW] = within(estimate(self.linear.slow, x), low, high)
        outputs[_FAST] = outputs[_SLOW] + linear_experts.fast_correction(self.linear, x)
        kernel_expert.hold_size(self.smooth, self.size[0])
        outputs[_ROUGH] = mean + kernel_expert.correction(self.rough, inputs)
        baseline = last if self.progress[0].learns_change else mean
        outputs[_SMOOTH] = baseline + kernel_expert.correction(self.smooth, inputs)

        # With a late label, the experts are judged by what they said at the time.
        said = u[-EXPERTS:]
        if math.isnan(said[_LAST]) or not has_past:
            assign(said, outputs)
        y = combine(self.blend, said, u[len(x) :], low, high)
        # Fed their own outputs, the kernels stray into inputs that they know nothing of.
        horizon = self.memory[0].horizon
        return float(y + (outputs[_SLOW] - y) * horizon / (horizon + 2))

    def observe(self, u: Array, d: float, y: float) -> float:
        columns, gate, slow = self.columns, self.gate[0], self.linear.slow
        target, findings, e = columns[-1], self.screen.findings[0], d - y
        is_code = is_fault_code(target, d)
        limit = error_limit(gate, spread(self.linear, columns, -1), self.progress[0].steps)
        review(self.screen, columns, slow, u, d, math.inf if is_code else limit)
        # Feeding outputs back through a run of surprises could carry them away.
        stand_in = target.believed if gate.surprises and not is_code else y
        is_back = follow_up(gate, target, d) or (target.strays > 2 and excess(target, d) <= 0)
        if is_code or findings.was_mistaken or is_back or e * e <= limit:
            let_through(gate, 0.0 if is_code else 1.0)
        else:
            weigh_surprise(gate, target, d, e, limit, rarest_input(self.screen, columns, slow))
        gate.error = e
        self.memory[0].horizon = self.memory[0].horizon + 1 if e == 0 else 0.0
        cleaned = gate.weight * d + (1 - gate.weight) * stand_in
        if gate.surprises == 2 or (gate.surprises == 1 and excess(target, d) > 0.5):
            note_spike(self.screen, d, cleaned, gate.surprises == 1)
        miss = 0.0 if findings.was_mistaken else gate.weight * (d - self.blend.vote[0])
        remember(self.memory[0], target.believed, cleaned, miss)
        if not target.arrivals:
            begin_at(self.memory[0], d)
        note(target, d, cleaned)
        return float(cleaned)

    def learn(self, u: Array, d: float, y: float) -> bool:
        progress, gate = self.progress[0], self.gate[0]
        if gate.weight == 0 and not gate.surprises:
            return True  # a fault code
        limit = error_limit(gate, spread(self.linear, self.columns, -1), progress.steps)
        squared = min((d - y) ** 2 + TINY, limit)
        progress.idle = progress.idle + 1 if d == self.columns[-1].admitted else 0.0
        is_reshaped = _admit_inputs(self, u)
        if gate.weight > 0.5 and admit(self.columns[-1], d):
            _restart(self, d)
        if progress.idle > _LONGEST_IDLE or self.screen.findings[0].was_mistaken:
            return True

        progress.steps += 1
        rate = fading_rate(_NOISE_WINDOW, 2, progress.steps)
        gate.noise = (1 - rate) * gate.noise + rate * squared if progress.steps > 1 else TINY
        if gate.weight > 0:
            _train(self, d, squared)
        if progress.steps >= progress.next_fit:
            progress.next_fit = linear_experts.refit(
                self.linear, self.columns, progress.steps, self.factor
            )
            restack(self.blend, gate.noise, progress.steps, self.factor)
        is_due = is_reshaped or is_milestone(int(progress.steps), _STEPS_PER_METRIC)
        if is_due and progress.steps >= _FIRST_KERNEL_STEP:
            _renew_metrics(self)
        return True

    def rescale(self, change: Rescaling) -> None:
        """Never called: the experts keep their own units."""

    def is_cramped(self) -> bool:
        return self.rough.posterior.mean.is_cramped()

    def with_room(self, size: int) -> Self:
        return self._replace(rough=self.rough.with_room(size), smooth=self.smooth.with_room(size))

    def parts(self) -> Parts:
        size = int(self.size[0])
        smooth = self.smooth.parts(size) | {"size": self.smooth.posterior.mean.size}
        tables = {
            "progress": self.progress,
            "columns": self.columns,
            "memory": self.memory,
            "gate": self.gate,
            "findings": self.screen.findings,
        }
        return (
            self.rough.parts(size)
            | prefixed("smooth", smooth)
            | self.linear.parts()
            | self.blend.parts()
            | {"spikes": self.screen.spikes}
            | {name: as_table(table) for name, table in tables.items()}
        )


@inlined
def _admit_inputs(model: Ensemble, u: Array) -> bool:
    """Widen the inputs' ranges. True if that has shown some input's past to be of no use."""
    inputs, is_reshaped = len(model.spreads), False
    for j in range(inputs):
        if is_sound(model.screen, u, j):
            if u[j] != model.columns[j].admitted:
                model.progress[0].idle = 0.0
            if admit(model.columns[j], u[j]):
                linear_experts.forget_input(model.linear, model.screen.regressors, j, inputs)
                model.rough.factor[j] = model.smooth.factor[j] = 0.0
                is_reshaped = True
    return is_reshaped


@inlined
def _restart(model: Ensemble, d: float) -> None:
    """Learn afresh from this row. The averages need no clearing: a first step fades them fully."""
    model.progress[0].steps = model.progress[0].next_fit = 0.0
    begin_at(model.memory[0], d)
    for j in range(len(model.spreads)):
        model.columns[j].changes = model.columns[j].samples = 0.0
    for j in range(PAST_TARGETS):
        model.screen.regressors[-1 - j] = math.nan
    kernel_expert.clear(model.rough)
    kernel_expert.clear(model.smooth)


@inlined
def _train(model: Ensemble, d: float, squared_error: float) -> None:
    x, outputs, linear = model.screen.regressors, model.outputs, model.linear
    weight, noise, steps = model.gate[0].weight, model.gate[0].noise + TINY, model.progress[0].steps
    if steps > 1:
        judge(model.blend, d, weight, squared_error / noise, steps - 1)
    linear_experts.train_fast(linear, x, d - outputs[_SLOW], weight, steps)

    # The experts with long memories learn little from a row whose stand-ins matter.
    weight *= within(noise / (noise + 10 * model.screen.findings[0].doubt), 0.0, 1.0)
    if weight > LEAST_WEIGHT:
        unexplained = min(noise / (spread(linear, model.columns, -1) ** 2 + TINY), 1.0)
        relative_noise = (1e-3 + 0.02 * unexplained) / weight
        mean = linear.slow.mean[-1]
        baseline = outputs[_LAST] if model.progress[0].learns_change else mean
        kernel_expert.train(model.rough, d - mean, relative_noise, MOST_CENTRES)
        kernel_expert.train(model.smooth, d - baseline, relative_noise, model.size[0])
    linear_experts.train_slow(linear, x, d, weight if steps > 1 else 1.0, steps)


@inlined
def _renew_metrics(model: Ensemble) -> None:
    progress, likeness = model.progress[0], likeness_to_last(model.linear, len(model.spreads))
    if likeness < 0.7 if progress.learns_change else likeness > 0.95:
        progress.learns_change = not progress.learns_change
        kernel_expert.clear(model.smooth)
        if progress.steps > _FIRST_KERNEL_STEP:
            demote(model.blend, _SMOOTH)
    for j in range(len(model.spreads)):
        model.spreads[j] = spread(model.linear, model.columns, j)
    means, unit = model.linear.slow.mean, spread(model.linear, model.columns, -1)
    kernel_expert.adopt_units(model.rough, means, model.spreads, unit)
    kernel_expert.adopt_units(model.smooth, means, model.spreads, unit)
