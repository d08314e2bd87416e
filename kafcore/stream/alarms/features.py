"""What a baseline's model explains the target by: its inputs, or else the shape of its past."""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, Integers, zeros
from kafcore.compiled.jit import compiled
from kafcore.compiled.records import Records, records
from kafcore.stream.alarms.views import median_of_three, running_mean

MOST_INPUTS = 32
_INPUT_SPANS, _MOST_SMOOTHED = (8, 32), 12  # a few inputs are also smoothed, for a slow plant
_BLOCK_ENDS = (1, 2, 4, 8, 16, 32, 64, 96, 128)  # of the past, in readings


class Pairing:
    """An input's moments with the target, by which the most telling of many are chosen."""

    count: float
    input_mean: float
    target_mean: float
    variation: float
    covariation: float
    is_chosen: float


class Features(NamedTuple):
    width: int
    kernel_inputs: int  # the leading features, which the kernel sees
    lead_in: int  # readings before there are features
    chosen: Integers  # the inputs in use
    pairings: Records  # for each input, if they are too many
    smoothed: Array  # a row of inputs for each span
    past: Array  # a series' readings, the latest first
    latest: Array  # the last two, before spikes are taken out

    @classmethod
    def create(cls, inputs: int, baseline: int) -> Self:
        ends = [end for end in _BLOCK_ENDS if not inputs and end <= baseline // 3]
        window, is_wide = max(ends, default=0), inputs > MOST_INPUTS
        chosen = np.arange(min(inputs, MOST_INPUTS))
        lead_in = baseline // 3 if is_wide else window + 2 * (window > 0)
        pairings = records(Pairing, inputs * is_wide)
        spans = _INPUT_SPANS[: max(_MOST_SMOOTHED // inputs - 1, 0)] if inputs else ()
        smoothed, own = np.full((len(spans), len(chosen)), np.nan), len(chosen) + len(ends)
        width = own + smoothed.size
        return cls(width, own, lead_in, chosen, pairings, smoothed, zeros(window), zeros(2))

    def is_plausible(self) -> bool:
        return bool((self.chosen < max(len(self.pairings), len(self.chosen))).all())


@compiled
def gather(features: Features, row: Array, count: float, out: Array) -> None:
    """The features of a row that follows `count` others of the baseline."""
    if len(features.past):
        _shape(features, row[-1], out)
    if len(features.pairings) and count < features.lead_in:
        _pair(features.pairings, row)
        if count == features.lead_in - 1:
            _choose(features)
    for j in range(len(features.chosen)):
        out[j] = row[features.chosen[j]]
    for k in range(len(features.smoothed)):
        means = features.smoothed[k]
        for j in range(len(means)):
            mean = row[j] if math.isnan(means[j]) else means[j]
            out[(k + 1) * len(means) + j] = mean = mean + (row[j] - mean) / _INPUT_SPANS[k]
            if not math.isnan(mean):
                means[j] = mean


@compiled
def _shape(features: Features, d: float, out: Array) -> None:
    """The means of blocks of the past, less that of all of it. So no drift is explained away."""
    past, latest, start, whole = features.past, features.latest, 0, 0.0
    for j in range(len(out)):
        end, total = _BLOCK_ENDS[j], 0.0
        for i in range(start, end):
            total += past[i] - past[0]
        out[j], start, whole = total / (end - start), end, whole + total
    for j in range(len(out)):
        out[j] -= whole / len(past)
    for i in range(len(past) - 1, 0, -1):
        past[i] = past[i - 1]
    past[0] = median_of_three(d, latest[0], latest[1])
    latest[0], latest[1] = d, latest[0]


@compiled
def _pair(pairings: Records, row: Array) -> None:
    for j in range(len(pairings)):
        pair, deviation = pairings[j], row[j] - pairings[j].input_mean
        if not math.isnan(deviation):
            pair.count += 1
            pair.input_mean += deviation / pair.count
            pair.target_mean = running_mean(pair.target_mean, row[-1], pair.count, math.inf)
            pair.variation += deviation * (row[j] - pair.input_mean)
            pair.covariation += deviation * (row[-1] - pair.target_mean)


@compiled
def _choose(features: Features) -> None:
    for j in range(len(features.chosen)):
        best = -1.0
        for i in range(len(features.pairings)):
            pair = features.pairings[i]
            strength = abs(pair.covariation) / math.sqrt(pair.variation) if pair.variation else 0.0
            if not pair.is_chosen and strength > best:
                features.chosen[j], best = i, strength
        features.pairings[features.chosen[j]].is_chosen = 1.0
