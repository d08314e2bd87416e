"""Batch prediction for linear models, which are quicker than a separate check of their inputs.

One pass scales, multiplies and checks eight rows at a time. Its results are those of the loop over
rows, to which it leaves any batch with a missing or an extreme value.
"""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    fma,
    load,
    load_unchecked,
    splat,
    store,
    total,
    totals,
    where_less,
)
from kafcore.compiled.linear import is_within
from kafcore.compiled.plan import Plan, follow
from kafcore.filters.base import DIVERGED, FURTHEST, LARGEST_SAMPLE
from kafcore.stream.scaling import Scaler, scale_inputs, unscale_target

_Columns = tuple[bool, Lanes, Lanes, Lanes]  # whether to scale; offsets, factors and weights


def predict_linear(plan: Plan, rows: Array, out: Array) -> bool:
    """False if it cannot. `rows` hold nothing but the model's inputs."""
    state = follow(plan)
    scaler, weights, width = state.scaler, state.model.weights, rows.shape[1]
    # Loads run on into the following rows, so the last few go one by one.
    count = max(len(rows) - math.ceil(WIDTH / width), 0) // WIDTH * WIDTH
    if scaler.enabled:
        # In such units, an input within reach is within range too.
        bound = LARGEST_SAMPLE / (FURTHEST * 2 * len(weights))
        is_usual = is_within(scaler.offset, bound) and is_within(scaler.deviation, bound)
        is_usual &= _products(True, scaler, weights, rows, out[:count]) < FURTHEST**2
    else:
        is_usual = _products(False, scaler, weights, rows, out[:count]) < LARGEST_SAMPLE**2
    for i in range(count, len(rows)):
        is_usual &= is_within(rows[i], LARGEST_SAMPLE)
        scale_inputs(scaler, rows[i], state.scaled)
        out[i] = unscale_target(scaler, state.model.predict(state.scaled))
    return is_usual and is_within(out, DIVERGED)


@inlined
def _products(scales: bool, scaler: Scaler, weights: Array, rows: Array, out: Array) -> float:
    """Fill `out`, and return the sum of the scaled inputs' squares."""
    width, values = rows.shape[1], rows.reshape(rows.size)
    p = q = r = s = splat(0.0)
    for i in range(0, len(out), WIDTH):
        a = b = c = d = e = f = g = h = splat(0.0)
        for j in range(0, width, WIDTH):
            # Lanes past the end of a row hold the next one, and have a weight of 0.
            at, columns = i * width + j, _columns(scales, scaler, weights[:width], j)
            a, p = _add(a, p, values, at, columns)
            b, q = _add(b, q, values, at + width, columns)
            c, r = _add(c, r, values, at + 2 * width, columns)
            d, s = _add(d, s, values, at + 3 * width, columns)
            e, p = _add(e, p, values, at + 4 * width, columns)
            f, q = _add(f, q, values, at + 5 * width, columns)
            g, r = _add(g, r, values, at + 6 * width, columns)
            h, s = _add(h, s, values, at + 7 * width, columns)
        y = totals(a, b, c, d, e, f, g, h) + weights[-1]
        store(out, i, scaler.offset[-1] + y * scaler.deviation[-1] if scales else y)
    return float(total(p + q + r + s))


@inlined
def _columns(scales: bool, scaler: Scaler, weights: Array, j: int) -> _Columns:
    own = load(weights, j)
    if not scales:
        return False, own, own, own
    offset, factor = load(scaler.offset, j), load(scaler.factor[: len(weights)], j)
    return True, offset, factor, where_less(0.0, load(scaler.deviation, j), own, 0.0)


@inlined
def _add(
    sums: Lanes, squares: Lanes, values: Array, at: int, columns: _Columns
) -> tuple[Lanes, Lanes]:
    scales, offset, factor, weights = columns
    u = load_unchecked(values, at)
    z = (u - offset) * factor if scales else u
    return fma(z, weights, sums), fma(z, z, squares)
