"""Vector arithmetic. Slice the arguments to the part in use."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    absolute,
    fma,
    lane_numbers,
    load,
    load_or_infinity,
    load_unchecked,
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
def add_term(sums: Lanes, columns: Lanes, value: float, as_distance: bool) -> Lanes:
    if as_distance:
        gaps = columns - value
        return fma(gaps, gaps, sums)
    return fma(value, columns, sums)


@inlined
def scan(x: Array, matrix: Array, as_distance: bool, out: Array, first: int) -> None:
    """The squared distance of x from, or its product with, the columns `first` to `len(out)`."""
    # Four sums at once hide the latency of each. They pay unless only one would be of use.
    in_fours = min(len(out) + 3 * WIDTH - 1, matrix.shape[1])
    in_fours -= (in_fours - first) % (4 * WIDTH)
    for i in range(first, in_fours, 4 * WIDTH):
        a = b = c = d = splat(0.0)
        for j in range(len(x)):
            row, value = matrix[j], x[j]
            a = add_term(a, load_unchecked(row, i), value, as_distance)
            b = add_term(b, load_unchecked(row, i + WIDTH), value, as_distance)
            c = add_term(c, load_unchecked(row, i + 2 * WIDTH), value, as_distance)
            d = add_term(d, load_unchecked(row, i + 3 * WIDTH), value, as_distance)
        store(out, i, a)
        store(out, i + WIDTH, b)
        store(out, i + 2 * WIDTH, c)
        store(out, i + 3 * WIDTH, d)
    for i in range(in_fours, len(out), WIDTH):
        a = splat(0.0)
        for j in range(len(x)):
            a = add_term(a, load(matrix[j], i), x[j], as_distance)
        store(out, i, a)


@compiled
def combine_rows(weights: Array, matrix: Array, out: Array, first: int = 0) -> None:
    """out[first:] = weightsᵀ · matrix, over the rows and columns that `weights` and `out` cover."""
    scan(weights, matrix, False, out, first)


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
