"""Symmetric matrices. The part in use is the top left corner, as large as the vectors passed.

Updates keep a matrix exactly symmetric, and leave zeros around the corner as they are.
"""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    fma,
    load,
    load_unchecked,
    splat,
    store,
    store_unchecked,
    total,
)
from kafcore.compiled.linear import add_scaled, assign, combine_rows, dot

_Rule = tuple[float, float, bool]  # kept, factor, and whether `other` counts
_CACHED_SIZE = 64  # larger matrices take longer to fetch than to multiply


@inlined
def multiply(matrix: Array, x: Array, out: Array) -> None:
    """out = matrix · x. The matrix's sides must be `padded`."""
    if len(x) <= _CACHED_SIZE:
        combine_rows(x, matrix, out[: len(x)])
    else:
        _multiply_by_half(matrix, x, out[: len(x)])


@compiled
def _multiply_by_half(matrix: Array, x: Array, out: Array) -> None:
    """Reads only the upper triangle, four rows at a time, and uses each as a column too."""
    for j in range(0, len(x), WIDTH):
        store(out, j, splat(0.0))
    for i in range(0, len(x), 4):
        diagonal, last = i - i % WIDTH, len(x) - 1
        p, q, r, s = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        xp, xq, xr, xs = x[i], x[min(i + 1, last)], x[min(i + 2, last)], x[min(i + 3, last)]
        a = b = c = d = splat(0.0)
        for j in range(diagonal, len(x), WIDTH):
            xj, pj, qj = load(x, j), load_unchecked(p, j), load_unchecked(q, j)
            rj, sj = load_unchecked(r, j), load_unchecked(s, j)
            a, b, c, d = fma(pj, xj, a), fma(qj, xj, b), fma(rj, xj, c), fma(sj, xj, d)
            if j > diagonal:
                store(out, j, fma(xp, pj, fma(xq, qj, fma(xr, rj, fma(xs, sj, load(out, j))))))
        sums = total(a), total(b), total(c), total(d)
        for k in range(min(4, len(x) - i)):
            out[i + k] += sums[k]


@compiled
def add_outer(matrix: Array, kept: float, factor: float, x: Array) -> None:
    """matrix = kept · matrix + factor · x xᵀ"""
    _update(matrix, (kept, factor, False), matrix, x)


@compiled
def blend_outer(matrix: Array, kept: float, other: Array, factor: float, x: Array) -> None:
    """matrix = kept · matrix + (1 - kept) · other + factor · x xᵀ"""
    if kept == 1:
        add_outer(matrix, kept, factor, x)
    else:
        _update(matrix, (kept, factor, True), other, x)


@inlined
def _update(matrix: Array, rule: _Rule, other: Array, x: Array) -> None:
    """Goes down wide strips of columns, so that their part of x stays in registers."""
    in_fours = len(x) // (4 * WIDTH) * (4 * WIDTH)
    for j in range(0, in_fours, 4 * WIDTH):
        a, b = load(x, j), load(x, j + WIDTH)
        c, d = load(x, j + 2 * WIDTH), load(x, j + 3 * WIDTH)
        for i in range(len(x)):
            row, other_row, xi = matrix[i], other[i], x[i]
            _update_whole(row, rule, other_row, j, xi * a)
            _update_whole(row, rule, other_row, j + WIDTH, xi * b)
            _update_whole(row, rule, other_row, j + 2 * WIDTH, xi * c)
            _update_whole(row, rule, other_row, j + 3 * WIDTH, xi * d)
    for j in range(in_fours, len(x), WIDTH):
        a = load(x, j)
        for i in range(len(x)):
            store(matrix[i], j, _updated(load(matrix[i], j), rule, load(other[i], j), x[i] * a))


@inlined
def _update_whole(row: Array, rule: _Rule, other_row: Array, j: int, products: Lanes) -> None:
    old, other = load_unchecked(row, j), load_unchecked(other_row, j)
    store_unchecked(row, j, _updated(old, rule, other, products))


@inlined
def _updated(old: Lanes, rule: _Rule, other: Lanes, products: Lanes) -> Lanes:
    kept, factor, blends = rule
    return fma(products, factor, fma(kept, old, (1 - kept) * other) if blends else kept * old)


@compiled
def set_cross(matrix: Array, index: int, x: Array) -> None:
    """Make `x` both row and column `index`."""
    for j in range(len(x)):
        matrix[j, index] = matrix[index, j] = x[j]


@compiled
def downdate(inverse: Array, index: int, scratch: Array) -> None:
    """Update K⁻¹ for the loss of K's row and column `index`, which become zero."""
    assign(scratch, inverse[index])
    add_outer(inverse, 1.0, -1 / scratch[index], scratch)
    for j in range(len(scratch)):
        inverse[j, index] = inverse[index, j] = 0.0


@inlined
def border(inverse: Array, index: int, projection: Array, novelty: float) -> None:
    """Update K⁻¹ for a new row and column k of K, at an `index` where it has zeros.

    `projection` is K⁻¹k, and is spoilt; `novelty` is the new diagonal entry less kᵀK⁻¹k.
    """
    projection[index] = -1.0
    add_outer(inverse, 1.0, 1 / novelty, projection)


@compiled
def cholesky(matrix: Array, scratch: Array) -> bool:
    """Replace A by the upper triangle U with UᵀU = A. False if A is not positive definite.

    Only the upper triangle of A counts. `scratch` has as many places as A has rows.
    """
    size = len(scratch)
    for i in range(size):
        row = matrix[i]
        for j in range(i):
            row[j] = matrix[j, i]
        combine_rows(row[:i], matrix, scratch, i - i % WIDTH)
        pivot = row[i] - scratch[i]
        if not pivot > 0:
            return False
        scale, right = 1 / math.sqrt(pivot), row[i:size]
        for j in range(0, len(right), WIDTH):
            store(right, j, (load(right, j) - load(scratch, i + j)) * scale)
        for j in range(i):
            row[j] = 0.0
    return True


@compiled
def solve_factored(factor: Array, b: Array) -> None:
    """Replace b by A⁻¹b, given the `cholesky` factor of A."""
    for i in range(len(b)):
        b[i] /= factor[i, i]
        add_scaled(b[i + 1 :], -b[i], factor[i, i + 1 :])
    for i in range(len(b) - 1, -1, -1):
        b[i] = (b[i] - dot(b[i + 1 :], factor[i, i + 1 :])) / factor[i, i]


@compiled
def invert_factored(matrix: Array, scratch: Array) -> None:
    """Replace the `cholesky` factor U of A by A⁻¹ = U⁻¹U⁻ᵀ."""
    size = len(scratch)
    for i in range(size - 1, -1, -1):
        row = matrix[i]
        combine_rows(row[i + 1 : size], matrix[i + 1 :], scratch, i - i % WIDTH)
        scale = row[i] = 1 / row[i]
        for j in range(i + 1, size):
            row[j] = -scale * scratch[j]
    for i in range(size):
        for j in range(size):
            start = j - j % WIDTH
            scratch[j] = matrix[j, i] if j < i else dot(matrix[j, start:size], matrix[i, start:])
        assign(matrix[i, :size], scratch)
