"""Fading means that resist spikes, eight at a time. Tables have a row for each slot."""

import math

from kafcore.compiled.arrays import Array, Integers
from kafcore.compiled.jit import inlined
from kafcore.compiled.lanes import WIDTH, Lanes, absolute, fma, load, splat, store, where_less
from kafcore.forecast.entry import entry

_LEAST_MEMORY = 30.0  # in slots, of a level's usual error


@inlined
def clipped(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    x = where_less(x, low, low, x)
    return where_less(high, x, high, x)


@inlined
def _step(error: Lanes, usual: Lanes, rate: Lanes, reach: Lanes) -> tuple[Lanes, Lanes]:
    """The error, cut to `reach` times its usual size, and that size."""
    usual = fma(rate, absolute(error) - usual, usual)
    return clipped(error, 0.0 - reach * usual, reach * usual), usual


@entry
def track_levels(table: Array, spans: Array, reaches: Array) -> None:
    """Replace each column by its fading mean. A row of NaN repeats the row before."""
    span, reach = load(spans, 0), load(reaches, 0)
    kept, slowest = 1.0 - 1.0 / span, 1.0 / clipped(span, _LEAST_MEMORY, math.inf)
    level = weight = usual = splat(0.0)
    seen = 0
    for t in range(len(table)):
        if not math.isnan(table[t, 0]):
            rate = clipped(slowest, 1 / max(seen, 1), 1.0)
            error, usual = _step(load(table[t], 0) - level, usual, rate, reach)
            weight = fma(weight, kept, 1.0)
            level = fma(error, 1.0 / weight, level)
            seen += 1
        store(table[t], 0, level)


@entry
def track_shapes(
    x: Array, lags: Integers, spans: Array, reaches: Array, state: Array, shapes: Array
) -> None:
    """At each slot, fading means of x there and at the slots that `lags` lead back to."""
    kept, reach = 1.0 - 1.0 / load(spans, 0), load(reaches, 0)
    shape = splat(0.0)
    for t in range(len(x)):
        before = t - lags[t]
        weight = usual = splat(0.0)
        # Otherwise this phase was never read, and its neighbour stands in.
        if before >= 0 and state[before, 0] > 0:
            shape = load(shapes[before], 0)
            weight, usual = load(state[before], 0), load(state[before], WIDTH)
        if not math.isnan(x[t]):
            rate = 1.0 / clipped(weight, 1.0, 4.0)
            error, usual = _step(x[t] - shape, usual, rate, reach)
            weight = fma(weight, kept, 1.0)
            shape = fma(error, 1.0 / weight, shape)
        store(shapes[t], 0, shape)
        store(state[t], 0, weight)
        store(state[t], WIDTH, usual)


@entry
def blur(table: Array, rates: Array) -> None:
    """Smooth each column forwards and then backwards, which does not shift it."""
    rate, mean = load(rates, 0), load(table[0], 0)
    for turn in range(2 * len(table)):
        row = table[min(turn, 2 * len(table) - 1 - turn)]
        mean = fma(1.0 - rate, mean, rate * load(row, 0))
        store(row, 0, mean)


@entry
def split(x: Array, lags: Integers, shapes: Array, due: Array, rest: Array) -> None:
    """Divide x into what the shapes of a cycle earlier expected, and the rest."""
    for t in range(len(x)):
        expected = load(shapes[t - lags[t] if t >= lags[t] else t], 0)
        store(due[t], 0, expected)
        store(rest[t], 0, x[t] - expected)
