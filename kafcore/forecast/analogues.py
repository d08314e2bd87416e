"""Quantiles of past errors, each weighted by how like the present its circumstances were."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.compiled.lanes import (
    WIDTH,
    fma,
    load,
    load_or_infinity,
    lowest,
    splat,
    store,
    total,
    where_less,
)
from kafcore.forecast.entry import entry


@entry
def weighted_quantiles(
    errors: Array, distances: Array, past: Array, coming: Array, levels: Array, out: Array
) -> None:
    """For each row of `coming`, a row of quantiles of the sorted `errors` at the sorted `levels`.

    An error's squared distance is its own in `distances`, plus that of its column of `past` from
    the row of `coming`. The last row of `past` is scratch.
    """
    count, weights = len(errors), past[-1]
    for step in range(len(coming)):
        whole = _weigh(distances, past, coming[step], weights)
        i, below = 0, 0.0
        for k in range(len(levels)):
            wanted = levels[k] * whole
            while i + WIDTH < count and below + total(load(weights, i)) < wanted:
                i, below = i + WIDTH, below + total(load(weights, i))
            while i + 1 < count and below + weights[i] < wanted:
                i, below = i + 1, below + weights[i]
            out[step, k] = errors[i]


@inlined
def _weigh(distances: Array, past: Array, present: Array, weights: Array) -> float:
    """A rational quadratic kernel, which widens when nothing is near. Returns the sum."""
    nearest, sums = splat(math.inf), splat(0.0)
    for i in range(0, len(weights), WIDTH):
        distance = load_or_infinity(distances, i)
        for k in range(len(present)):
            gap = load(past[k], i) - present[k]
            distance = fma(gap, gap, distance)
        nearest = where_less(distance, nearest, distance, nearest)
        store(weights, i, distance)
    width = 1 + lowest(nearest)
    for i in range(0, len(weights), WIDTH):
        root = width / (load_or_infinity(weights, i) + width)
        weight = (root * root) * (root * root)
        sums += weight
        store(weights, i, weight)
    return float(total(sums))
