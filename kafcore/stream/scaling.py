"""Standardisation: running moments of every column, and the units that the model works in.

The units follow the moments in steps, only once they are clearly off, and the model is told of
each step so that it goes on describing the same function. Inputs are also divided by the root of
their number, so that one kernel width and one step size suit any width of row.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.base import Model, Parts, Rescaling, within_reach

_WINDOW = 20_000
_CLIP = 6.0  # deviations; a lone glitch counts as no more than this
_PATIENCE = 8  # glitches in close succession that are taken for a real change
_TOLERATED_RATIO = 1.3
_TOLERATED_SHIFT = 0.5  # deviations


class Scaler(NamedTuple):
    """Each array has a place for every input, and a last one for the target."""

    enabled: bool
    unseen_input: float
    samples: Array
    mean: Array
    variance: Array
    glitches: Array
    offset: Array
    deviation: Array  # 0 while the column is constant
    factor: Array  # model units per raw unit
    gain: Array  # scratch, as is the next
    shift: Array

    @classmethod
    def create(cls, enabled: bool, unseen_input: float, inputs: int) -> Self:
        scaler = cls(enabled, unseen_input, *zeros(9, inputs + 1 if enabled else 1))
        scaler.factor[:] = 1.0
        return scaler

    def is_plausible(self) -> bool:
        lowest = min(self.samples.min(), self.variance.min(), self.deviation.min())
        return bool(lowest >= 0 and self.factor.min() > 0)

    def parts(self) -> Parts:
        names = "samples", "mean", "variance", "glitches", "offset", "deviation", "factor"
        return {name: getattr(self, name) for name in names} if self.enabled else {}


@inlined
def scale_inputs(scaler: Scaler, raw: Array, out: Array) -> None:
    if not scaler.enabled:
        for j in range(len(raw)):
            out[j] = scaler.unseen_input if math.isnan(raw[j]) else raw[j]
        return
    for j in range(len(raw)):
        z = (raw[j] - scaler.offset[j]) * scaler.factor[j]
        out[j] = 0.0 if math.isnan(z) or scaler.deviation[j] == 0 else within_reach(z)


@inlined
def scale_target(scaler: Scaler, d: float) -> float:
    if not scaler.enabled:
        return d
    return (
        within_reach((d - scaler.offset[-1]) * scaler.factor[-1]) if scaler.deviation[-1] else 0.0
    )


@inlined
def unscale_target(scaler: Scaler, y: float) -> float:
    if not scaler.enabled:
        return y
    return float(scaler.offset[-1] + y * scaler.deviation[-1])


@inlined
def unscale_variance(scaler: Scaler, variance: float) -> float:
    return (
        float(variance * scaler.deviation[-1] * scaler.deviation[-1])
        if scaler.enabled
        else variance
    )


@compiled
def track(scaler: Scaler, raw: Array, d: float) -> bool:
    """Take a sample into the moments. True if the units no longer fit them."""
    stale = False
    for j in range(len(raw) + 1):
        value = raw[j] if j < len(raw) else d
        if math.isnan(value):
            continue
        scaler.samples[j] += 1
        gap, variance = value - scaler.mean[j], scaler.variance[j]
        if scaler.samples[j] > _PATIENCE and 0 < _CLIP * _CLIP * variance < gap * gap:
            scaler.glitches[j] += 1
            if scaler.glitches[j] < _PATIENCE:
                gap = math.copysign(_CLIP * math.sqrt(variance), gap)
        else:
            scaler.glitches[j] = max(scaler.glitches[j] - 0.25, 0.0)
        # A stuck sensor says nothing about its spread, which would otherwise fade to nothing.
        rate = max(2 / (scaler.samples[j] + 1), 1 / _WINDOW)
        scaler.mean[j] += rate * gap
        if gap * gap > 1e-4 * variance or scaler.samples[j] < _WINDOW:
            variance = scaler.variance[j] = (1 - rate) * (variance + rate * gap * gap)

        in_use, drift = scaler.deviation[j] * scaler.deviation[j], scaler.mean[j] - scaler.offset[j]
        stale |= max(variance, in_use) > _TOLERATED_RATIO**2 * min(variance, in_use)
        stale |= drift * drift > _TOLERATED_SHIFT**2 * in_use
    return stale


@compiled
def adopt_moments(scaler: Scaler, model: Model) -> None:
    """Make the present moments the units, and carry the model over to them."""
    inputs = len(scaler.mean) - 1
    varying = 0
    for j in range(inputs):
        varying += scaler.variance[j] > 0
    for j in range(inputs + 1):
        deviation = math.sqrt(max(scaler.variance[j], 0.0))
        unit = deviation * math.sqrt(varying) if j < inputs else deviation
        factor = 1 / unit if unit > 0 else 1.0
        # A column that was constant has only ever shown the model 0, in any units.
        scaler.gain[j] = factor / scaler.factor[j] if scaler.deviation[j] > 0 else 1.0
        scaler.shift[j] = (scaler.offset[j] - scaler.mean[j]) * factor if unit > 0 else 0.0
        scaler.offset[j], scaler.deviation[j], scaler.factor[j] = scaler.mean[j], deviation, factor
    gain, shift = scaler.gain, scaler.shift
    model.rescale(Rescaling(gain[:inputs], shift[:inputs], gain[inputs], shift[inputs]))
