"""The scans for many inputs at once. Each value is loaded once for four inputs, not once for each.

They add in the same order as the scans for one input, and so give the very same results.
"""

from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, padded, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import apply_kernel
from kafcore.compiled.lanes import WIDTH, Lanes, fma, load, load_unchecked, splat, store
from kafcore.compiled.linear import dot

ROWS = 4  # a block's length is a multiple of this
PANEL = 4 * WIDTH
_MOST_ROWS, _MOST_TERMS = 64, 2**17

Tile = tuple[Lanes, Lanes, Lanes, Lanes]


class Work(NamedTuple):
    """Scratch for a block of inputs."""

    inputs: Array
    terms: Array  # a row for each input
    panel: Array  # some columns of the matrix, side by side in memory

    @classmethod
    def create(cls, rows: int, width: int, terms: int) -> Self:
        """For as many of the `rows` as suit the cache."""
        rows = min(rows, _MOST_ROWS, _MOST_TERMS // max(terms, 1) + ROWS) // ROWS * ROWS
        return cls(zeros(rows, width), zeros(rows, padded(terms)), zeros(width, PANEL))


@inlined
def _add_term(sums: Lanes, columns: Lanes, value: float, as_distance: bool) -> Lanes:
    if as_distance:
        gaps = columns - value
        return fma(gaps, gaps, sums)
    return fma(value, columns, sums)


@inlined
def _add_terms(sums: Tile, columns: Tile, value: float, as_distance: bool) -> Tile:
    return (
        _add_term(sums[0], columns[0], value, as_distance),
        _add_term(sums[1], columns[1], value, as_distance),
        _add_term(sums[2], columns[2], value, as_distance),
        _add_term(sums[3], columns[3], value, as_distance),
    )


@inlined
def _load_tile(row: Array) -> Tile:
    return (
        load_unchecked(row, 0),
        load_unchecked(row, WIDTH),
        load_unchecked(row, 2 * WIDTH),
        load_unchecked(row, 3 * WIDTH),
    )


@inlined
def _store_tile(row: Array, i: int, tile: Tile) -> None:
    store(row, i, tile[0])
    store(row, i + WIDTH, tile[1])
    store(row, i + 2 * WIDTH, tile[2])
    store(row, i + 3 * WIDTH, tile[3])


@inlined
def scan_block(inputs: Array, matrix: Array, count: int, as_distance: bool, work: Work) -> None:
    """Each input's squared distance from, or product with, `count` columns of `matrix`."""
    panel, zero = work.panel, splat(0.0)
    for i in range(0, count, PANEL):
        for j in range(len(panel)):
            for offset in range(0, PANEL, WIDTH):
                store(panel[j], offset, load(matrix[j], i + offset))
        for r in range(0, len(inputs), ROWS):
            a = b = c = d = (zero, zero, zero, zero)
            p, q, s, t = inputs[r], inputs[r + 1], inputs[r + 2], inputs[r + 3]
            for j in range(len(panel)):
                columns = _load_tile(panel[j])
                a = _add_terms(a, columns, p[j], as_distance)
                b = _add_terms(b, columns, q[j], as_distance)
                c = _add_terms(c, columns, s[j], as_distance)
                d = _add_terms(d, columns, t[j], as_distance)
            _store_tile(work.terms[r], i, a)
            _store_tile(work.terms[r + 1], i, b)
            _store_tile(work.terms[r + 2], i, c)
            _store_tile(work.terms[r + 3], i, d)


@compiled
def expand_block(
    kernel: int, sigma: float, centres: Array, alpha: Array, inputs: Array, work: Work, out: Array
) -> None:
    """outᵣ = Σ αᵢ κ(cᵢ, inputsᵣ)"""
    scan_block(inputs, centres, len(alpha), True, work)
    for r in range(len(out)):
        apply_kernel(kernel, sigma, work.terms[r], work.terms[r])
        out[r] = dot(alpha, work.terms[r])
