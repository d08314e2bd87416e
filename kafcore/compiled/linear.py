"""Vector arithmetic. Slice the arguments to the part in use."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    absolute,
    fma,
    lane_numbers,
    load,
    load_or_infinity,
    lowest,
    splat,
    store,
    total,
    where_less,
)


@inlined
def dot(a: Array, b: Array) -> float:
    """Σ aᵢbᵢ over the length of `a`."""
    b = b[: len(a)]
    sums = splat(0.0)
    for i in range(0, len(a), WIDTH):
        sums = fma(load(a, i), load(b, i), sums)
    return float(total(sums))


@inlined
def add_scaled(target: Array, factor: float, source: Array) -> None:
    """target += factor · source"""
    source = source[: len(target)]
    for i in range(0, len(target), WIDTH):
        store(target, i, fma(factor, load(source, i), load(target, i)))


@inlined
def blend(target: Array, kept: float, added: float, source: Array) -> None:
    """target = kept · target + added · source"""
    for i in range(0, len(target), WIDTH):
        store(target, i, fma(kept, load(target, i), added * load(source, i)))


@inlined
def assign(target: Array, source: Array) -> None:
    """target[:] = source, which numba would do through a temporary array."""
    for i in range(0, len(target), WIDTH):
        store(target, i, load(source, i))


@inlined
def is_within(values: Array, bound: float) -> bool:
    """Whether every value is a number of magnitude below `bound`."""
    faults = splat(0.0)
    for i in range(0, len(values), WIDTH):
        faults = where_less(absolute(load(values, i)), bound, faults, 1.0)
    return bool(total(faults) == 0)


@inlined
def in_fours(count: int) -> int:
    """How far to go four lanes at a time, which hides each sum's latency. One lane may be left."""
    return (count + 3 * WIDTH - 1) // (4 * WIDTH) * (4 * WIDTH)


@compiled
def combine_rows(weights: Array, matrix: Array, out: Array) -> None:
    """out = weightsᵀ · matrix, over the rows and columns that `weights` and `out` cover."""
    whole = in_fours(len(out))
    for i in range(0, whole, 4 * WIDTH):
        a = b = c = d = splat(0.0)
        for j in range(len(weights)):
            row, weight = matrix[j], weights[j]
            a = fma(weight, load(row, i), a)
            b = fma(weight, load(row, i + WIDTH), b)
            c = fma(weight, load(row, i + 2 * WIDTH), c)
            d = fma(weight, load(row, i + 3 * WIDTH), d)
        store(out, i, a)
        store(out, i + WIDTH, b)
        store(out, i + 2 * WIDTH, c)
        store(out, i + 3 * WIDTH, d)
    for i in range(whole, len(out), WIDTH):
        a = splat(0.0)
        for j in range(len(weights)):
            a = fma(weights[j], load(matrix[j], i), a)
        store(out, i, a)


@compiled
def argmin(values: Array) -> int:
    """The index of the least value: the first on a tie, and 0 if none is below infinity."""
    least, where, indices = splat(math.inf), splat(0.0), lane_numbers()
    for i in range(0, len(values), WIDTH):
        candidates = load_or_infinity(values, i)
        where = where_less(candidates, least, indices, where)
        least = where_less(candidates, least, candidates, least)
        indices += WIDTH
    return int(lowest(where_less(lowest(least), least, math.inf, where)))
